//! What will differ for a queue's clients and messages, during a migration or after it.

use std::fmt;

use crate::text::{self, list};

/// Something that a migration changes besides what was asked for. It displays as a sentence about "it".
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Difference {
    /// Another policy or operator policy will apply, or none.
    Policy {
        /// The one that applies now.
        old: Option<String>,
        /// The one that will.
        new: Option<String>,
        /// The key for which the new type skips the old one, if that is the cause.
        skipped_for: Option<&'static str>,
        /// The keys of the old one that the new queue could use, and will not get.
        lost: Vec<String>,
    },
    /// It gets the broker's default delivery limit.
    DeliveryLimit {
        /// How often a message may return.
        returns: u64,
        /// Whether that comes only with the upgrade to RabbitMQ 4.
        after_upgrade: bool,
        /// Whether a message past the limit is dead-lettered.
        is_dead_lettered: bool,
    },
    /// Its time to live, of this many milliseconds, starts again for each moved message.
    TtlRestarts(u64),
    /// It is deleted after this many milliseconds with no consumer.
    Expires(u64),
    /// From RabbitMQ 4.0, the next death of a moved message replaces its `x-death`.
    DeathsRestart,
    /// A pause closes connections, and has requests refused.
    Paused,
    /// It will no longer order its messages by up to this many priorities.
    LosesPriorities,
    /// A quorum queue takes `reject-publish-dlx` for `drop-head`.
    DropsHeadInstead,
    /// It will outlast a restart.
    BecomesDurable,
    /// This many consumers will be cancelled.
    ConsumersCancelled(usize),
    /// The consumers of these users set a prefetch for their whole channel, which a quorum queue refuses.
    GlobalQos(Vec<String>),
    /// The consumers of these users have no prefetch of their own, and the broker does not show that of a whole channel.
    PerhapsGlobalQos(Vec<String>),
    /// The consumers of these users are exclusive, which a quorum queue ignores.
    ExclusiveConsumers(Vec<String>),
    /// A declaration of the old definition will fail with 406.
    Redeclarations {
        /// The arguments and flags that differ.
        properties: Vec<String>,
        /// The users who consume from it now.
        users: Vec<String>,
    },
    /// A client that uses the old name will reach nothing.
    OldNameGone,
    /// Binding again to this hashing exchange moves keys between its queues.
    KeysMove(String),
    /// The vhost states no default queue type, and will if a busy client has to be tapped.
    DefaultTypeStated,
    /// Each node needs this many more bytes of disk for the time. Without statistics, the size is unknown.
    Disk(Option<u64>),
}

impl Difference {
    /// What to do about it, as a sentence.
    pub fn fix(&self) -> &'static str {
        match self {
            Self::Policy { lost, .. } if lost.is_empty() => {
                "Check that no client relies on the old policy's other keys."
            }
            Self::Policy { .. } => "Before you migrate, add a policy with those keys that applies to the new queue.",
            Self::DeliveryLimit { is_dead_lettered: true, .. } => {
                "Set `x-delivery-limit` if consumers retry more often."
            }
            Self::DeliveryLimit { .. } => "Set `x-dead-letter-exchange`, or a higher `x-delivery-limit`.",
            Self::TtlRestarts(_) => "If messages must not outlive their TTL, migrate when the queue is short.",
            Self::Expires(_) => "See that a consumer is back by then, and resume at once if the run is cut off.",
            Self::DeathsRestart => "If consumers limit retries by that count, expect more retries of those messages.",
            Self::Paused => "Restart the clients that do not reconnect by themselves.",
            Self::LosesPriorities => "Use one queue for each priority, if consumers rely on them.",
            Self::DropsHeadInstead => "Set `x-overflow` to `reject-publish`.",
            Self::BecomesDurable => "Have its clients declare it durable.",
            Self::ConsumersCancelled(_) => "Restart those that do not subscribe again by themselves.",
            Self::GlobalQos(_) | Self::PerhapsGlobalQos(_) => {
                "Have them set the prefetch for each consumer, with `global` false."
            }
            Self::ExclusiveConsumers(_) => "Set `x-single-active-consumer` to true.",
            Self::Redeclarations { .. } => "Have them declare the new definition, or declare passively.",
            Self::OldNameGone => "Move its consumers, and whatever publishes by name, to the new name.",
            Self::KeysMove(_) => "If the order within a key matters, let the other queues run empty first.",
            Self::DefaultTypeStated => {
                "Set the vhost's `default_queue_type` yourself, which also shortens the swap by 11 s."
            }
            Self::Disk(_) => "Let consumers shorten the queue first, if that is too much disk.",
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Policy { old, new, skipped_for, lost } => {
                match (old, skipped_for) {
                    (Some(old), Some(key)) => write!(f, "it will skip policy `{old}` for its key `{key}`, and ")?,
                    (Some(old), None) => write!(f, "policy `{old}` will no longer apply, and ")?,
                    (None, _) => {}
                }
                match new {
                    Some(new) => write!(f, "policy `{new}` will apply")?,
                    None => f.write_str("no other will")?,
                }
                if lost.is_empty() { Ok(()) } else { write!(f, ", so it loses {}", list(lost)) }
            }
            Self::DeliveryLimit { returns, after_upgrade, is_dead_lettered } => {
                let when = if *after_upgrade { "from RabbitMQ 4.0, " } else { "" };
                let fate = if *is_dead_lettered { "dead-lettered" } else { "dropped" };
                write!(f, "{when}it gets the default delivery limit: a message is {fate} after {returns} returns")
            }
            Self::TtlRestarts(millis) => write!(f, "its TTL of {millis} ms starts again for each moved message"),
            Self::Expires(millis) => write!(f, "it is deleted with its messages after {millis} ms without a consumer"),
            Self::DeathsRestart => f.write_str("the counts in `x-death` start again when a moved message next dies"),
            Self::Paused => f.write_str(
                "in the pause, its consumers and all of the vhost's publishers by name may be disconnected or get a 403",
            ),
            Self::LosesPriorities => {
                f.write_str("it loses its priorities; a quorum queue has two from RabbitMQ 4.0, and none before")
            }
            Self::DropsHeadInstead => f.write_str("when full, it drops its oldest messages: a quorum queue treats `reject-publish-dlx` as `drop-head`"),
            Self::BecomesDurable => f.write_str("it becomes durable"),
            Self::ConsumersCancelled(1) => f.write_str("its consumer is cancelled when the old queue is deleted"),
            Self::ConsumersCancelled(count) => {
                write!(f, "its {count} consumers are cancelled when the old queue is deleted")
            }
            Self::GlobalQos(users) => {
                write!(f, "consumers of user {} use global QoS, and a quorum queue refuses those", list(users))
            }
            Self::PerhapsGlobalQos(users) => write!(
                f,
                "consumers of user {} have no prefetch, or use global QoS, which a quorum queue refuses",
                list(users)
            ),
            Self::ExclusiveConsumers(users) => {
                write!(f, "consumers of user {} are exclusive, which a quorum queue ignores", list(users))
            }
            Self::Redeclarations { properties, users } => {
                write!(f, "an application that declares it as before gets a 406 PRECONDITION_FAILED, because of {}", list(properties))?;
                if users.is_empty() { Ok(()) } else { write!(f, "; user {} consumes from it", list(users)) }
            }
            Self::OldNameGone => f.write_str("a publish by the old name will be confirmed and dropped"),
            Self::KeysMove(exchange) => write!(f, "binding it again to `{exchange}` may move every key to another of its queues"),
            Self::DefaultTypeStated => f.write_str(
                "to see what a busy client publishes to, the migration may have to set the vhost's \
                 default queue type to the one that it has in effect now",
            ),
            Self::Disk(None) => f.write_str("each node needs disk for twice its messages, whose size is not known yet"),
            Self::Disk(Some(bytes)) => {
                write!(f, "each node needs up to {} more disk during the migration", text::bytes(*bytes))
            }
        }
    }
}
