//! What AMQP does not show about a vhost.

use std::fmt::Debug;
use std::time::Duration;

use serde_json::{Map, Value};

use super::obstacle::Obstacle;
use super::way::Way;
use crate::model::Fields;
use crate::rules::{DeliveryLimit, Effective, Overflow, QueueKind, QueueSettings};

/// The argument of a short-lived exchange that names the queue whose messages are sent through it.
pub const PRIVATE_TO: &str = "x-lagomorph-private-to";

/// The limits and routes of one vhost. `Recovery`, of the analysis crate, reads them from the management API.
///
/// A bare [`DeliveryLimit`] is a survey too. It is enough for a peek, and says nothing of where a replay would go.
pub trait Survey: Debug + Send + Sync {
    /// How often a message may go back to this queue.
    fn delivery_limit(&self, queue: &str) -> DeliveryLimit {
        self.queue(queue).map_or(DeliveryLimit::Unknown, |facts| facts.settings.delivery_limit)
    }

    /// One queue, if it was seen.
    fn queue(&self, name: &str) -> Option<QueueFacts>;

    /// Where a copy would go by itself, or why a second death in its destination would lose it.
    fn way(&self, sending: Sending<'_>) -> Result<Way, Obstacle>;

    /// The queues that a publish reaches or may reach, in the order of their names. It is empty if that is unknown.
    fn subscribers(&self, _exchange: &str, _routing_key: &str, _headers: &Fields) -> Vec<String> {
        Vec::new()
    }

    /// The exchanges that are [private to](PRIVATE_TO) this queue, such as a killed run leaves behind.
    fn private_exchanges(&self, _queue: &str) -> Vec<String> {
        Vec::new()
    }

    /// The consumer timeout that a policy would give a new classic queue of this name.
    fn consumer_timeout_by_policy(&self, _queue: &str) -> Option<Duration> {
        None
    }
}

/// A copy of a dead letter that is to be sent to one queue.
#[derive(Debug, Clone, Copy)]
pub struct Sending<'a> {
    /// The queue that holds the dead letter. A copy that comes back there takes its original's place.
    pub from: &'a str,
    /// The destination.
    pub to: &'a str,
    /// The routing key that it keeps, by going through a private exchange. With none, it goes by the queue's name.
    pub kept_key: Option<&'a str>,
    /// Whether the destination has had the message with this key, which is then as good as that of any other there.
    pub is_usual_key: bool,
    /// The copy's headers.
    pub headers: &'a Map<String, Value>,
    /// Whether its own time to live is short.
    pub expires_soon: bool,
    /// Whether it may die in the destination by time, and not only by a rejection.
    pub may_expire: bool,
}

impl Survey for DeliveryLimit {
    fn delivery_limit(&self, _: &str) -> DeliveryLimit {
        *self
    }

    fn queue(&self, _: &str) -> Option<QueueFacts> {
        None
    }

    fn way(&self, _: Sending<'_>) -> Result<Way, Obstacle> {
        Err(Obstacle::UnknownLimits)
    }
}

/// What a [`Survey`] knows of a queue.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueFacts {
    /// Its type.
    pub kind: QueueKind,
    /// The settings in force.
    pub settings: QueueSettings,
    /// What it held at the time of its latest statistics.
    pub contents: Option<Contents>,
    /// If not every shovel could be read, how many of its consumers are accounted for. Any other may be such a shovel.
    pub known_consumers: Option<u64>,
}

/// A queue's ready messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Contents {
    /// Their number.
    pub messages: u64,
    /// The size of their bodies.
    pub bytes: u64,
}

impl QueueFacts {
    /// Facts from their parts.
    pub fn new(kind: QueueKind, settings: QueueSettings, contents: Option<Contents>) -> Self {
        Self { kind, settings, contents, known_consumers: None }
    }

    /// Whether it would refuse a copy of a message even after that message was taken from it.
    ///
    /// A quorum queue takes a publish while it is not past its limit, and dead letters however far past it is.
    pub fn is_too_full_for_copies(&self, ready: u64) -> bool {
        let settings = &self.settings;
        let has_too_many = settings.max_length.set().is_some_and(|most| ready.saturating_sub(1) > most);
        let has_too_much = match (settings.max_length_bytes.set(), self.contents) {
            (Some(most), Some(Contents { messages: messages @ 1.., bytes })) => {
                (bytes / messages).saturating_mul(ready.saturating_sub(1)) > most
            }
            _ => false,
        };
        settings.overflow == Effective::Set(Overflow::Refuse) && (has_too_many || has_too_much)
    }
}
