//! The table of settings: what values they take, and which queue types accept them from where.

use super::key::{Conflict, Key};
use super::queue_kind::QueueKind::{self, Classic, Quorum, Stream};
use super::values::Values;
use super::versions::V4_3;
use crate::Version;

const ALL: &[QueueKind] = &[Classic, Quorum, Stream];
const QUEUES: &[QueueKind] = &[Classic, Quorum];
const INTEGER: Values = Values::Between(i64::MIN, i64::MAX);
const COUNT: Values = Values::Between(0, i64::MAX);
const POSITIVE: Values = Values::Between(1, i64::MAX);
const TEN_YEARS: i64 = 315_360_000_000;

/// A setting that these types take alike from an argument and from a policy.
const fn setting(argument: &'static str, values: Values, types: &'static [QueueKind], conflict: Conflict) -> Key {
    Key {
        argument,
        name: argument.split_at("x-".len()).1,
        for_operators: false,
        since: Version::new(0, 0, 0),
        in_policy: values,
        in_argument: values,
        argument_types: types,
        policy_types: types,
        conflict,
    }
}

/// A setting that an operator policy can cap, and of which the smallest value holds.
const fn limit(argument: &'static str, values: Values, types: &'static [QueueKind]) -> Key {
    Key { for_operators: true, ..setting(argument, values, types, Conflict::Smaller) }
}

const fn argument_only(argument: &'static str, values: Values, types: &'static [QueueKind]) -> Key {
    Key { policy_types: &[], ..setting(argument, values, types, Conflict::Argument) }
}

/// A setting of quorum queues that came with 4.3. Whether other types refuse it is not known, so they are taken not to.
const fn new_in_4_3(argument: &'static str, values: Values, conflict: Conflict) -> Key {
    Key { since: V4_3, in_argument: Values::Unchecked, ..setting(argument, values, ALL, conflict) }
}

/// A quorum queue has this from RabbitMQ 4.0, unless it sets another.
pub const DEFAULT_DELIVERY_LIMIT: u64 = 20;

/// How long a message may wait, in milliseconds.
pub const MESSAGE_TTL: &Key =
    &Key { in_argument: Values::Between(0, TEN_YEARS), ..limit("x-message-ttl", COUNT, QUEUES) };

/// How long the queue may go unused before it is deleted, in milliseconds.
pub const EXPIRES: &Key = &Key { in_argument: Values::Between(1, TEN_YEARS), ..limit("x-expires", POSITIVE, QUEUES) };

/// The most ready messages.
pub const MAX_LENGTH: &Key = &limit("x-max-length", COUNT, QUEUES);

/// The most bytes of ready messages.
pub const MAX_LENGTH_BYTES: &Key = &limit("x-max-length-bytes", COUNT, ALL);

/// How long a stream keeps messages.
pub const MAX_AGE: &Key = &setting("x-max-age", Values::Age, &[Stream], Conflict::Policy);

/// How long a client may hold a message without settling it.
pub const CONSUMER_TIMEOUT: &Key =
    &Key { in_argument: Values::Unchecked, ..setting("x-consumer-timeout", COUNT, ALL, Conflict::Smaller) };

/// How often a message may return to a quorum queue.
pub const DELIVERY_LIMIT: &Key =
    &Key { in_argument: Values::Unchecked, ..limit("x-delivery-limit", INTEGER, &[Quorum]) };

/// What a full queue does.
pub const OVERFLOW: &Key = &Key {
    for_operators: true,
    ..setting(
        "x-overflow",
        Values::OneOf(&["drop-head", "reject-publish", "reject-publish-dlx"]),
        QUEUES,
        Conflict::Argument,
    )
};

/// Where dead letters go.
pub const DEAD_LETTER_EXCHANGE: &Key = &setting("x-dead-letter-exchange", Values::Text, QUEUES, Conflict::Argument);

/// The routing key that dead letters get in place of their own.
pub const DEAD_LETTER_KEY: &Key = &setting("x-dead-letter-routing-key", Values::Text, QUEUES, Conflict::Argument);

/// Whether a quorum queue keeps a dead letter until its targets confirm it.
pub const DEAD_LETTER_STRATEGY: &Key = &setting(
    "x-dead-letter-strategy",
    Values::OneOf(&["at-most-once", "at-least-once"]),
    &[Quorum],
    Conflict::Argument,
);

/// An exchange's only setting. Its argument has no `x-`.
pub const ALTERNATE_EXCHANGE: &Key = &Key {
    argument: "alternate-exchange",
    argument_types: &[],
    ..setting("x-alternate-exchange", Values::Text, ALL, Conflict::Argument)
};

/// Every setting of a queue.
pub const QUEUE_KEYS: &[&Key] = &[
    DEAD_LETTER_EXCHANGE,
    DEAD_LETTER_KEY,
    MESSAGE_TTL,
    MAX_LENGTH,
    MAX_LENGTH_BYTES,
    OVERFLOW,
    DELIVERY_LIMIT,
    DEAD_LETTER_STRATEGY,
    EXPIRES,
    &limit("x-max-in-memory-length", COUNT, &[Quorum]),
    &limit("x-max-in-memory-bytes", COUNT, &[Quorum]),
    MAX_AGE,
    &Key {
        in_argument: COUNT,
        ..setting("x-stream-max-segment-size-bytes", Values::Between(0, 3_000_000_000), &[Stream], Conflict::Policy)
    },
    &Key { in_argument: POSITIVE, ..setting("x-initial-cluster-size", COUNT, &[Stream], Conflict::Policy) },
    &setting("x-queue-mode", Values::OneOf(&["default", "lazy"]), &[Classic], Conflict::Argument),
    &Key {
        in_argument: Values::OneOf(&["client-local", "balanced", "random", "least-leaders", "min-masters"]),
        ..setting(
            "x-queue-leader-locator",
            Values::OneOf(&["client-local", "balanced", "random", "least-leaders"]),
            ALL,
            Conflict::Policy,
        )
    },
    CONSUMER_TIMEOUT,
    &Key {
        in_argument: Values::Unchecked,
        ..setting("x-stream-filter-size-bytes", Values::Between(16, 255), ALL, Conflict::Policy)
    },
    &Key {
        for_operators: true,
        in_argument: Values::Unchecked,
        ..setting(
            "x-queue-master-locator",
            Values::OneOf(&["client-local", "balanced", "random", "min-masters"]),
            &[Classic],
            Conflict::Policy,
        )
    },
    &Key {
        policy_types: ALL,
        for_operators: true,
        ..setting("x-queue-version", Values::Between(1, 2), &[Classic], Conflict::Argument)
    },
    &Key {
        argument: "x-quorum-target-group-size",
        argument_types: ALL,
        in_argument: Values::Unchecked,
        conflict: Conflict::Larger,
        ..limit("x-target-group-size", POSITIVE, &[Quorum])
    },
    &Key {
        for_operators: true,
        ..new_in_4_3(
            "x-delayed-retry-type",
            Values::OneOf(&["disabled", "all", "failed", "returned"]),
            Conflict::Policy,
        )
    },
    &Key { for_operators: true, ..new_in_4_3("x-delayed-retry-min", POSITIVE, Conflict::Smaller) },
    &Key { for_operators: true, ..new_in_4_3("x-delayed-retry-max", POSITIVE, Conflict::Smaller) },
    &new_in_4_3("x-consumer-disconnected-timeout", COUNT, Conflict::Smaller),
    &argument_only("x-queue-type", Values::Text, ALL),
    &argument_only("x-max-priority", Values::Between(0, 255), &[Classic]),
    &argument_only("x-single-active-consumer", Values::Flag, QUEUES),
    &argument_only("x-quorum-initial-group-size", POSITIVE, &[Quorum]),
];

/// Policy keys that bundled or well-known plugins add.
pub const PLUGIN_KEYS: &[&str] = &[
    "federation-upstream",
    "federation-upstream-set",
    "federation-upstream-pattern",
    "shards-per-node",
    "routing-key",
    "x-message-deduplication",
    "x-cache-size",
    "x-cache-ttl",
    "x-cache-persistence",
];

/// Classic queue mirroring, which 4.0 removed.
pub const MIRRORING_KEYS: &[&str] =
    &["ha-mode", "ha-params", "ha-sync-mode", "ha-sync-batch-size", "ha-promote-on-shutdown", "ha-promote-on-failure"];

impl Key {
    /// The setting of a queue that this argument gives.
    pub fn of_argument(argument: &str) -> Option<&'static Self> {
        QUEUE_KEYS.iter().copied().find(|key| key.argument == argument)
    }

    /// The setting that this key of a policy gives.
    pub fn of_policy(name: &str) -> Option<&'static Self> {
        Self::for_policies().find(|key| key.name() == name)
    }

    /// Every setting that a policy can give.
    pub fn for_policies() -> impl Iterator<Item = &'static Self> {
        QUEUE_KEYS.iter().copied().chain([ALTERNATE_EXCHANGE]).filter(|key| key.is_for_policies())
    }
}

/// The first of a policy's keys that makes a queue of this type skip the whole policy.
pub fn disqualifying_key<'a>(
    names: impl IntoIterator<Item = &'a str>,
    kind: QueueKind,
    version: Version,
) -> Option<&'static str> {
    if kind == QueueKind::Other {
        return None;
    }
    for name in names {
        if let Some(key) = Key::of_policy(name)
            && !key.fits_in_policy(kind, version)
        {
            return Some(key.name());
        }
        // From 4.0 such a policy cannot be made, but one that outlived an upgrade is skipped in the same way.
        if kind != Classic
            && let Some(mirroring) = MIRRORING_KEYS.iter().find(|mirroring| **mirroring == name)
        {
            return Some(mirroring);
        }
    }
    None
}
