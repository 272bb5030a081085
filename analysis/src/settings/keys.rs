//! The settings that RabbitMQ knows: what values they take, and which queue types accept them from where.

use serde_json::Value;

use super::QueueKind::{self, Classic, Quorum, Stream};

/// A setting. A policy spells it as `name`, and a queue as `argument`.
#[derive(Debug, PartialEq)]
pub(crate) struct Key {
    pub argument: &'static str,
    pub values: Values,
    /// What a declaration accepts, where that is not what a policy accepts.
    in_argument: Option<Values>,
    /// The types that accept the argument. The others refuse the declaration.
    pub as_argument: &'static [QueueKind],
    /// The types that accept a policy with this key. The others skip that policy whole.
    pub in_policy: &'static [QueueKind],
    pub for_operators: bool,
    pub conflict: Conflict,
}

/// Who wins between an argument and a policy.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Conflict {
    Smaller,
    Larger,
    Argument,
    Policy,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Values {
    Between(i64, i64),
    OneOf(&'static [&'static str]),
    Text,
    Flag,
    Age,
    /// The broker stores it unread.
    Unchecked,
}

const ALL: &[QueueKind] = &[Classic, Quorum, Stream];
const QUEUES: &[QueueKind] = &[Classic, Quorum];
const COUNT: Values = Values::Between(0, i64::MAX);
const POSITIVE: Values = Values::Between(1, i64::MAX);
const TEN_YEARS: i64 = 315_360_000_000;

const fn setting(argument: &'static str, values: Values, types: &'static [QueueKind], conflict: Conflict) -> Key {
    Key { argument, values, in_argument: None, as_argument: types, in_policy: types, for_operators: false, conflict }
}

const fn limit(argument: &'static str, values: Values, types: &'static [QueueKind]) -> Key {
    Key { for_operators: true, ..setting(argument, values, types, Conflict::Smaller) }
}

const fn argument_only(argument: &'static str, values: Values, types: &'static [QueueKind]) -> Key {
    Key { in_policy: &[], ..setting(argument, values, types, Conflict::Argument) }
}

const fn declared_with(values: Values, key: Key) -> Key {
    Key { in_argument: Some(values), ..key }
}

/// A quorum queue has this from RabbitMQ 4.0, unless it sets another.
pub const DEFAULT_DELIVERY_LIMIT: u64 = 20;

pub(crate) const MESSAGE_TTL: &Key =
    &declared_with(Values::Between(0, TEN_YEARS), limit("x-message-ttl", COUNT, QUEUES));
pub(crate) const MAX_LENGTH: &Key = &limit("x-max-length", COUNT, QUEUES);
pub(crate) const MAX_LENGTH_BYTES: &Key = &limit("x-max-length-bytes", COUNT, ALL);
pub(crate) const DELIVERY_LIMIT: &Key =
    &declared_with(Values::Unchecked, limit("x-delivery-limit", Values::Between(i64::MIN, i64::MAX), &[Quorum]));
pub(crate) const OVERFLOW: &Key = &Key {
    for_operators: true,
    ..setting(
        "x-overflow",
        Values::OneOf(&["drop-head", "reject-publish", "reject-publish-dlx"]),
        QUEUES,
        Conflict::Argument,
    )
};
pub(crate) const DEAD_LETTER_EXCHANGE: &Key =
    &setting("x-dead-letter-exchange", Values::Text, QUEUES, Conflict::Argument);
pub(crate) const DEAD_LETTER_KEY: &Key =
    &setting("x-dead-letter-routing-key", Values::Text, QUEUES, Conflict::Argument);
pub(crate) const DEAD_LETTER_STRATEGY: &Key = &setting(
    "x-dead-letter-strategy",
    Values::OneOf(&["at-most-once", "at-least-once"]),
    &[Quorum],
    Conflict::Argument,
);

/// An exchange's only setting. Its argument has no `x-`.
pub(crate) const ALTERNATE_EXCHANGE: &Key =
    &Key { as_argument: &[], ..setting("alternate-exchange", Values::Text, ALL, Conflict::Argument) };

pub(crate) const QUEUE_KEYS: &[&Key] = &[
    DEAD_LETTER_EXCHANGE,
    DEAD_LETTER_KEY,
    MESSAGE_TTL,
    MAX_LENGTH,
    MAX_LENGTH_BYTES,
    OVERFLOW,
    DELIVERY_LIMIT,
    DEAD_LETTER_STRATEGY,
    &declared_with(Values::Between(1, TEN_YEARS), limit("x-expires", POSITIVE, QUEUES)),
    &limit("x-max-in-memory-length", COUNT, &[Quorum]),
    &limit("x-max-in-memory-bytes", COUNT, &[Quorum]),
    &setting("x-max-age", Values::Age, &[Stream], Conflict::Policy),
    &declared_with(
        COUNT,
        setting("x-stream-max-segment-size-bytes", Values::Between(0, 3_000_000_000), &[Stream], Conflict::Policy),
    ),
    &declared_with(POSITIVE, setting("x-initial-cluster-size", COUNT, &[Stream], Conflict::Argument)),
    &setting("x-queue-mode", Values::OneOf(&["default", "lazy"]), &[Classic], Conflict::Argument),
    &declared_with(
        Values::OneOf(&["client-local", "balanced", "random", "least-leaders", "min-masters"]),
        setting(
            "x-queue-leader-locator",
            Values::OneOf(&["client-local", "balanced", "random", "least-leaders"]),
            ALL,
            Conflict::Argument,
        ),
    ),
    &declared_with(Values::Unchecked, setting("x-consumer-timeout", COUNT, ALL, Conflict::Argument)),
    &declared_with(
        Values::Unchecked,
        setting("x-stream-filter-size-bytes", Values::Between(16, 255), ALL, Conflict::Argument),
    ),
    &Key {
        for_operators: true,
        in_argument: Some(Values::Unchecked),
        ..setting(
            "x-queue-master-locator",
            Values::OneOf(&["client-local", "balanced", "random", "min-masters"]),
            &[Classic],
            Conflict::Argument,
        )
    },
    &Key {
        in_policy: ALL,
        for_operators: true,
        ..setting("x-queue-version", Values::Between(1, 2), &[Classic], Conflict::Argument)
    },
    &Key {
        as_argument: ALL,
        in_argument: Some(Values::Unchecked),
        conflict: Conflict::Larger,
        ..limit("x-target-group-size", POSITIVE, &[Quorum])
    },
    &argument_only("x-queue-type", Values::Text, ALL),
    &argument_only("x-max-priority", Values::Between(0, 255), &[Classic]),
    &argument_only("x-single-active-consumer", Values::Flag, QUEUES),
    &argument_only("x-quorum-initial-group-size", POSITIVE, &[Quorum]),
];

/// Policy keys that bundled or well-known plugins add.
pub(crate) const PLUGIN_KEYS: &[&str] = &[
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
pub(crate) const MIRRORING_KEYS: &[&str] =
    &["ha-mode", "ha-params", "ha-sync-mode", "ha-sync-batch-size", "ha-promote-on-shutdown", "ha-promote-on-failure"];

impl Key {
    pub fn name(&self) -> &'static str {
        self.argument.strip_prefix("x-").unwrap_or(self.argument)
    }

    /// The values with which a queue can be declared.
    pub fn argument_values(&self) -> &Values {
        self.in_argument.as_ref().unwrap_or(&self.values)
    }

    /// Whether an argument with this value is both accepted and understood.
    pub fn heeds_argument(&self, value: &Value) -> bool {
        match self.argument_values() {
            Values::Unchecked => self.values.allow(value),
            checked => checked.allow(value),
        }
    }

    pub fn of_argument(argument: &str) -> Option<&'static Self> {
        QUEUE_KEYS.iter().copied().find(|key| key.argument == argument)
    }

    pub fn of_policy(name: &str) -> Option<&'static Self> {
        Self::for_policies().find(|key| key.name() == name)
    }

    pub fn for_policies() -> impl Iterator<Item = &'static Self> {
        QUEUE_KEYS.iter().copied().chain([ALTERNATE_EXCHANGE]).filter(|key| !key.in_policy.is_empty())
    }

    pub fn conflict_for(&self, kind: QueueKind) -> Conflict {
        match (kind, self.name()) {
            (Quorum, "overflow") | (Stream, "max-length-bytes") => Conflict::Policy,
            _ => self.conflict,
        }
    }
}

impl Values {
    pub fn allow(&self, value: &Value) -> bool {
        match *self {
            Self::Between(least, most) => value.as_i64().is_some_and(|number| (least..=most).contains(&number)),
            Self::OneOf(choices) => value.as_str().is_some_and(|text| choices.contains(&text)),
            Self::Text => value.is_string(),
            Self::Flag => value.is_boolean(),
            Self::Age => value
                .as_str()
                .and_then(|age| age.strip_suffix(['Y', 'M', 'D', 'h', 'm', 's']))
                .is_some_and(|count| count.parse::<u64>().is_ok_and(|count| count > 0)),
            Self::Unchecked => true,
        }
    }

    pub fn describe(&self) -> String {
        match *self {
            Self::Between(i64::MIN, _) => "a whole number, without quotes".into(),
            Self::Between(least, i64::MAX) => format!("a whole number from {least}, without quotes"),
            Self::Between(least, most) => format!("a whole number from {least} to {most}, without quotes"),
            Self::OneOf(choices) => format!("one of {}", crate::text::list(choices)),
            Self::Text => "a string".into(),
            Self::Flag => "`true` or `false`, without quotes".into(),
            Self::Age => "a number from 1 and one of the units Y, M, D, h, m or s, such as `7D`".into(),
            Self::Unchecked => "any value".into(),
        }
    }
}
