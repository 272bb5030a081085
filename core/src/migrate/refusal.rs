//! Why a migration does not start, or does not go on.

use std::fmt;

use super::amqp::Publisher;
use crate::rules::{Flaw, QueueKind};
use crate::text::{self, list};

/// Why a queue is not migrated. It displays as a sentence about "it", and [`fix`](Self::fix) says what to do.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// It is, or is to become, a stream or a queue of a plugin's type.
    Unmovable(QueueKind),
    /// It is, or is to become, exclusive or auto-delete.
    Temporary,
    /// The broker would refuse the new definition.
    Invalid(Flaw),
    /// Another queue has the new name.
    NameTaken(String),
    /// It would lose its dead-letter exchange, with this policy.
    LosesDeadLetterRoute(String),
    /// Its messages, or their bytes, do not fit in the new limit.
    OverLimit {
        /// The setting.
        setting: &'static str,
        /// Its new value.
        limit: u64,
        /// What the queue holds.
        held: u64,
    },
    /// It is at its length limit, and its consumers do not keep up, so what is held meanwhile would never fit.
    AlwaysFull,
    /// A time to live, in milliseconds, would drop its backlog: it is new and short, or its dead-letter route goes.
    ShortLife(u64),
    /// Its delivery limit is 0, so a run that is cut off would destroy the messages in hand.
    NoReturns,
    /// The vhost's limit on queues leaves no room for this many more, which a migration needs for the time.
    TooManyQueues(u64),
    /// The vhost's limit on connections leaves no room for this many more.
    TooManyConnections(u64),
    /// This user, who runs it, may not make the migration's locks.
    NotPermitted(String),
    /// A binding from this exchange has a key or an argument that the management API does not show as it is.
    UncopyableBinding(String),
    /// A node lacks the disk for a second copy of its messages.
    TooLittleDisk {
        /// The bytes that are needed.
        needed: u64,
        /// Those that the fullest node has, above its alarm.
        free: u64,
    },
    /// It is bound to this exchange, whose type cannot route through a gate.
    Undivertable(String),
    /// Federation publishes to it by its name.
    Federated,
    /// This queue dead-letters to it by its name.
    DeadLettersByName {
        /// The queue.
        feeder: String,
        /// Whether pausing clients would hold those off.
        can_pause: bool,
    },
    /// This shovel publishes to it by its name.
    ShovelByName {
        /// The shovel.
        shovel: String,
        /// Whether pausing clients would divert it.
        can_pause: bool,
    },
    /// This shovel sends each message on to the exchange that it came through, which a move does not keep.
    ShovelKeepsExchange(String),
    /// This shovel or dead-letter route uses the old name, and a rename would break it.
    UsesOldName(String),
    /// These clients publish to it by its name.
    PublishersByName(Vec<Publisher>),
    /// These clients may publish to it by its name, from nodes that cannot be tapped, and would not obey a fence.
    UnseenPublishers(Vec<Publisher>),
    /// These clients are on nodes that cannot be tapped, and their permissions are not the broker's to change.
    UnfencedUsers(Vec<Publisher>),
    /// Messages kept coming after its bindings were diverted.
    StillArriving,
    /// Its messages stay with consumers that could not be closed, or are pending as dead letters.
    StillHeld,
    /// This queue, which dead-letters to it by its name, did not run empty.
    FeederStillBusy(String),
    /// These channels keep a transaction open, whose messages may be routed to a queue that is to be deleted.
    OpenTransactions(Vec<String>),
    /// A client declares it again each time that it is deleted.
    Redeclared,
    /// A client binds it again and again, which would double each publish during the move.
    Rebound,
    /// The queue has no room for the messages that are held for it.
    NoRoom,
    /// Another run is working on it.
    Locked,
    /// A migration to another definition is unfinished.
    OtherUnfinished,
    /// It has changed since the plan was made.
    Stale,
    /// The new queue has taken its place, so there is no going back.
    TooLate,
}

impl Refusal {
    /// Whether [pausing clients](super::Changes::pause_clients) would lift it.
    pub fn yields_to_a_pause(&self) -> bool {
        match self {
            Self::DeadLettersByName { can_pause, .. } | Self::ShovelByName { can_pause, .. } => *can_pause,
            Self::PublishersByName(_) | Self::UnseenPublishers(_) | Self::StillArriving | Self::StillHeld => true,
            _ => false,
        }
    }

    /// What to do about it, as a sentence.
    pub fn fix(&self) -> String {
        let fix = match self {
            Self::Invalid(Flaw::ForeignArgument(_, argument)) => return format!("Unset `{argument}`."),
            Self::Invalid(flaw) => return flaw.help(),
            Self::Unmovable(_) => "Declare a new queue beside it, and move its clients over.",
            Self::Temporary => "Change the declaration in the client that declares it.",
            Self::NameTaken(_) => "Choose another name, or delete that queue.",
            Self::LosesDeadLetterRoute(_) => {
                "Add a policy with the same settings that the new queue takes, or set `x-dead-letter-exchange`."
            }
            Self::OverLimit { .. } => "Let consumers shorten the queue first, or choose a higher limit.",
            Self::AlwaysFull => {
                "Raise its limit in the same migration, add consumers, or stop its publishers until the migration is done."
            }
            Self::ShortLife(_) => "Let consumers empty it first, or give it a dead-letter exchange.",
            Self::NoReturns => "Raise the delivery limit, or let consumers empty it first.",
            Self::TooManyQueues(_) => "Raise `max-queues` until the migration is done.",
            Self::TooManyConnections(_) => "Raise `max-connections` until the migration is done.",
            Self::NotPermitted(_) => "Let that user configure and read `lagomorph.migrate.*` in the vhost.",
            Self::UncopyableBinding(_) => {
                "Bind it with only text, whole numbers or booleans, or through an exchange of its own."
            }
            Self::TooLittleDisk { .. } => "Free some disk, or let consumers shorten the queue first.",
            Self::Undivertable(_) => {
                "Stop that exchange's publishers, and remove the binding until the migration is done."
            }
            Self::Federated => "Take the federation keys out of its policy until the migration is done.",
            Self::DeadLettersByName { can_pause: true, .. } => "Pause clients, or dead-letter through an exchange.",
            Self::DeadLettersByName { .. } => {
                "First migrate that queue to dead-letter through an exchange, or as a quorum queue with `at-least-once`."
            }
            Self::ShovelByName { can_pause: true, .. } => "Pause clients, which restarts the shovel twice.",
            Self::ShovelByName { .. } => "Have it publish to an exchange, since restarting it could lose messages.",
            Self::ShovelKeepsExchange(_) => "Give it a `dest-exchange` or a `dest-queue`.",
            Self::UsesOldName(_) => "Route it through an exchange first, or remove it until the migration is done.",
            Self::PublishersByName(_) | Self::StillArriving => {
                "Stop them, have them publish through an exchange, or pause clients."
            }
            Self::UnseenPublishers(_) => {
                "Give the management URL of every node, or pause clients, which closes those connections once."
            }
            Self::UnfencedUsers(_) => {
                "Give the management URL of every node, or stop those clients until the migration is done."
            }
            Self::StillHeld => "Let its consumers finish, or pause clients, which closes their connections.",
            Self::FeederStillBusy(_) => "Stop that queue's consumers, and run it again when that queue is empty.",
            Self::OpenTransactions(_) => "Run the migration again when those are committed.",
            Self::Redeclared => "Stop that client until the migration is done, or change its declaration.",
            Self::Rebound => "Stop that client until the migration is done, or have it bind only when it connects.",
            Self::NoRoom => "Start a consumer, or raise the limit if a policy sets it, and run it again.",
            Self::Locked => "Wait for that run. One that is frozen loses its lock after three heartbeats.",
            Self::OtherUnfinished => {
                "Finish that one with `lagomorph migrate --queue NAME` and no change, or add --abort to undo it."
            }
            Self::Stale => "Run the migration again, which plans afresh.",
            Self::TooLate => "Finish the migration, and then migrate back.",
        };
        fix.into()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unmovable(kind) => write!(f, "messages cannot be moved out of or into a {kind}"),
            Self::Temporary => f.write_str("an exclusive or auto-delete queue is deleted when its clients leave"),
            Self::Invalid(flaw) => flaw.fmt(f),
            Self::NameTaken(name) => write!(f, "queue `{name}` exists already"),
            Self::LosesDeadLetterRoute(policy) => {
                write!(f, "policy `{policy}` would no longer apply, so its dead letters would be dropped")
            }
            Self::OverLimit { setting, limit, held } => write!(f, "it holds {held}, and `{setting}` would be {limit}"),
            Self::AlwaysFull => f.write_str(
                "it is at its length limit and fills faster than it empties, so what is published during the move would never fit",
            ),
            Self::ShortLife(millis) => write!(f, "its backlog would expire after {millis} ms, and go nowhere"),
            Self::NoReturns => f.write_str("its delivery limit is 0, so a run that is cut off would destroy messages"),
            Self::TooManyQueues(needed) => {
                write!(f, "the vhost's `max-queues` leaves no room for {needed} more queues")
            }
            Self::TooManyConnections(needed) => {
                write!(f, "the vhost's `max-connections` leaves no room for {needed} more connections")
            }
            Self::NotPermitted(user) => write!(f, "`{user}` may not make the queues that a migration locks it with"),
            Self::UncopyableBinding(exchange) => {
                write!(f, "a binding from `{exchange}` has a key or an argument whose AMQP type the broker does not show")
            }
            Self::TooLittleDisk { needed, free } => {
                write!(
                    f,
                    "it needs {} of disk, and a node has only {} left before its disk alarm",
                    text::bytes(*needed),
                    text::bytes(*free)
                )
            }
            Self::Undivertable(exchange) => {
                write!(f, "it is bound to `{exchange}`, whose type may not route the same way once the binding is diverted")
            }
            Self::Federated => f.write_str("federation publishes to it by its name, which cannot be diverted"),
            Self::DeadLettersByName { feeder, .. } => {
                write!(f, "queue `{feeder}` dead-letters to it by its name, which cannot be diverted")
            }
            Self::ShovelByName { shovel, .. } => {
                write!(f, "shovel `{shovel}` publishes to it by its name")
            }
            Self::ShovelKeepsExchange(shovel) => {
                write!(f, "shovel `{shovel}` needs the exchange that each message came through, which a move changes")
            }
            Self::UsesOldName(user) => write!(f, "`{user}` uses its old name"),
            Self::PublishersByName(clients) => {
                write!(f, "publishes by its name, which cannot be diverted, come from {}", some_of(clients))
            }
            Self::UnseenPublishers(clients) => write!(
                f,
                "the default exchange is in use, and a busy channel keeps its permissions, so a publish by name could be \
                 dropped. Nothing shows what these publish to: {}",
                some_of(clients)
            ),
            Self::UnfencedUsers(clients) => {
                write!(f, "a message published by the queue's name during the swap could be lost if it came from {}", some_of(clients))
            }
            Self::StillArriving => f.write_str("messages keep arriving by its name, which cannot be diverted"),
            Self::StillHeld => f.write_str("clients still hold its messages, or its dead letters are pending"),
            Self::FeederStillBusy(feeder) => {
                write!(f, "queue `{feeder}`, which dead-letters to it by its name, still has messages or consumers")
            }
            Self::OpenTransactions(channels) => {
                write!(f, "channel {} has publishes that are not committed", list(channels))
            }
            Self::Redeclared => f.write_str("a client declares it again each time that it is deleted"),
            Self::Rebound => f.write_str("a client keeps binding it, so each publish would arrive twice"),
            Self::NoRoom => f.write_str("it is at its limit, and has no room for the messages that are held for it"),
            Self::Locked => f.write_str("another run is migrating it"),
            Self::OtherUnfinished => f.write_str("its migration to another definition is unfinished"),
            Self::Stale => f.write_str("it has changed since the plan was made"),
            Self::TooLate => f.write_str("the new queue has taken its place, so the migration cannot be aborted"),
        }
    }
}

fn some_of(clients: &[Publisher]) -> String {
    list(clients.iter().map(|client| format!("{} at {}", client.user, client.connection)))
}
