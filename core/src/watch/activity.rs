//! One reading of one queue.

use serde::Serialize;

use super::condition::Condition;
use crate::api::{Depth, MessageStats, QueueCount, QueueId};
use crate::model::QueueType;

/// One queue at one moment. `None` is unknown.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Activity {
    /// The vhost.
    pub vhost: String,
    /// The queue.
    pub name: String,
    /// Whether it exists.
    pub exists: bool,
    /// Its type.
    #[serde(rename = "type")]
    pub kind: Option<QueueType>,
    /// Messages that wait for a consumer, or all that a stream holds.
    pub ready: Option<u64>,
    /// Messages that a consumer holds.
    pub unacknowledged: Option<u64>,
    /// Dead letters that it keeps until their destination confirms them.
    pub pending_dead_letters: Option<u64>,
    /// Consumers.
    pub consumers: Option<u64>,
    /// Messages published into it each second.
    pub rate_in: Option<f64>,
    /// Messages consumed from it each second.
    pub rate_out: Option<f64>,
    /// Messages handed to consumers each second, whatever those do with them.
    pub rate_delivered: Option<f64>,
    /// Those of them that have been handed out before.
    pub rate_redelivered: Option<f64>,
    /// For how long its consumers have held messages and acknowledged none, if they have.
    pub stalled_seconds: Option<u64>,
    /// How it is doing.
    pub state: Condition,
}

impl Activity {
    /// Ready messages, unacknowledged ones and pending dead letters together.
    pub fn depth(&self) -> Option<u64> {
        let pending = self.pending_dead_letters.unwrap_or_default();
        Some(self.ready?.saturating_add(self.unacknowledged?).saturating_add(pending))
    }

    /// The seconds until it is empty at these rates: infinite if it is not draining. A stream never has one.
    pub fn seconds_to_drain(&self) -> Option<f64> {
        if self.is_stream() {
            return None;
        }
        match self.depth()? {
            0 => Some(0.0),
            depth => Some(depth as f64 / (self.rate_out? - self.rate_in?).max(0.0)),
        }
    }

    pub(super) fn is_stream(&self) -> bool {
        self.kind == Some(QueueType::Stream)
    }

    /// What waits to be consumed, as a number to sort by.
    pub(super) fn backlog(&self) -> u64 {
        self.depth().filter(|_| !self.is_stream()).unwrap_or_default()
    }

    pub(crate) fn of(count: QueueCount) -> Self {
        let depth = count.depth.or(count.retained.map(|retained| Depth::new(retained, 0)));
        let stats = count.message_stats.as_ref();
        Self {
            vhost: count.vhost,
            name: count.name,
            exists: true,
            kind: count.kind,
            ready: depth.map(|depth| depth.ready),
            unacknowledged: depth.map(|depth| depth.unacknowledged),
            pending_dead_letters: depth.map(|depth| depth.pending_dead_letters),
            consumers: count.consumers,
            rate_in: stats.and_then(MessageStats::rate_in),
            rate_out: stats.and_then(MessageStats::rate_out),
            rate_delivered: stats.and_then(MessageStats::rate_delivered),
            rate_redelivered: stats.and_then(MessageStats::rate_redelivered),
            stalled_seconds: None,
            state: Condition::Unknown,
        }
    }

    pub(super) fn id(&self) -> QueueId {
        QueueId { vhost: self.vhost.clone(), name: self.name.clone() }
    }

    /// Messages in and out each second, as a whole number to sort by.
    pub(super) fn traffic(&self) -> u64 {
        (self.rate_in.unwrap_or_default() + self.rate_delivered.unwrap_or_default()).ceil() as u64
    }
}
