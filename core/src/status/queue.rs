//! One queue's statistics, and whether they leave a doubt that only its history can settle.

use super::history::QueueHistory;
use crate::api::{Depth, MessageStats, Queue, QueueType};
use crate::model::{DEFAULT_VHOST, Subject, SubjectKind};
use crate::rules::{Key, keys};

/// The fields that are asked for. The others would only lengthen the answer.
pub(super) const COLUMNS: [&str; 17] = [
    "type",
    "state",
    "node",
    "members",
    "online",
    "arguments",
    "policy",
    "operator_policy",
    "effective_policy_definition",
    "consumers",
    "messages",
    "messages_ready",
    "messages_unacknowledged",
    "messages_ready_details",
    "message_bytes",
    "message_bytes_ready",
    "message_stats",
];

/// A queue now, and over the last minutes if it is in doubt.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct QueueVitals {
    /// Its entry in the listing, which lacks the fields that nothing here needs.
    pub now: Queue,
    /// Its samples, if its present numbers could be those of a queue in trouble.
    pub history: Option<QueueHistory>,
}

impl QueueVitals {
    /// Its vhost.
    pub fn vhost(&self) -> &str {
        self.now.vhost.as_deref().unwrap_or(DEFAULT_VHOST)
    }

    pub(super) fn subject(&self) -> Subject {
        Subject::new(SubjectKind::Queue, self.vhost(), &self.now.name)
    }

    /// Whether it is a stream, whose messages stay when they are read.
    pub fn is_stream(&self) -> bool {
        self.now.kind == Some(QueueType::Stream)
    }

    /// Whether the broker says that it is out of service.
    pub fn is_down(&self) -> bool {
        matches!(self.now.state.as_deref(), Some("down" | "stopped" | "crashed"))
    }

    /// The size of the bodies of all its messages.
    pub fn bytes(&self) -> Option<u64> {
        self.now.extra["message_bytes"].as_u64()
    }

    /// The size of the bodies of its ready messages, which is what a limit counts.
    pub fn ready_bytes(&self) -> Option<u64> {
        self.now.extra["message_bytes_ready"].as_u64()
    }

    /// The messages that are published to it each second. Dead letters are not counted.
    pub fn rate_in(&self) -> Option<f64> {
        self.now.message_stats.as_ref().and_then(MessageStats::rate_in)
    }

    /// The messages that consumers are done with each second.
    pub fn rate_out(&self) -> Option<f64> {
        self.now.message_stats.as_ref().and_then(MessageStats::rate_out)
    }

    /// How many ready messages it has gained each second of late, dead letters included.
    pub fn growth(&self) -> f64 {
        let by_length = self.now.extra["messages_ready_details"]["rate"].as_f64().unwrap_or_default();
        by_length.max(self.rate_in().unwrap_or_default() - self.rate_out().unwrap_or_default())
    }

    /// Whether a consumer has acknowledged a message since the broker began to count.
    pub fn has_acknowledged(&self) -> bool {
        self.now.message_stats.as_ref().is_some_and(|stats| stats.ack > Some(0))
    }

    /// Whether a client has ever fetched from it without subscribing.
    pub fn has_been_polled(&self) -> bool {
        let Some(stats) = &self.now.message_stats else { return false };
        ["get", "get_no_ack"].into_iter().any(|counter| stats.extra[counter].as_u64() > Some(0))
    }

    fn is_redelivering(&self) -> bool {
        self.now.message_stats.as_ref().and_then(MessageStats::rate_redelivered) > Some(0.0)
    }

    /// Whether its arguments or its policies name a setting, whichever of them wins.
    pub(super) fn mentions(&self, key: &Key) -> bool {
        let by_policy = self.now.effective_policy_definition.as_ref().is_some_and(|own| own.contains_key(key.name()));
        by_policy || self.now.arguments.contains_key(key.argument)
    }

    /// Whether it has messages to deliver and, by its own count, no consumer.
    pub(super) fn seems_unconsumed(&self) -> bool {
        self.now.consumers == Some(0) && !self.is_stream() && self.now.depth().is_some_and(|depth| depth.ready > 0)
    }

    /// Whether messages lie in it that no consumer will take.
    pub(super) fn has_idle_messages(&self) -> bool {
        let is_consumed = self.now.consumers > Some(0);
        let is_idle = |depth: Depth| depth.pending_dead_letters > 0 || (depth.ready > 0 && !is_consumed);
        !self.is_stream() && self.now.depth().is_some_and(is_idle)
    }

    /// Why one moment is not enough to judge it, if it is not.
    pub(super) fn doubt(&self) -> Option<Doubt> {
        let depth = self.now.depth().filter(|depth| depth.total() > 0 && !self.is_stream())?;
        let is_limited = || self.mentions(keys::MAX_LENGTH) || self.mentions(keys::MAX_LENGTH_BYTES);
        if depth.pending_dead_letters > 0 {
            Some(Doubt::PendingDeadLetters)
        } else if self.is_redelivering() {
            Some(Doubt::Redelivering)
        } else if self.now.consumers == Some(0) && self.has_been_polled() {
            Some(Doubt::Polled)
        } else if depth.unacknowledged > 0 && self.rate_out() == Some(0.0) {
            Some(Doubt::Holding)
        } else if depth.ready > 0 && is_limited() && self.growth() > 0.0 {
            Some(Doubt::Growing)
        } else {
            None
        }
    }
}

/// From the most pressing to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    PendingDeadLetters,
    Redelivering,
    Holding,
    Growing,
    Polled,
}
