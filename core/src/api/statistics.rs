//! Counters, rates and depths, which several resources report.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::model::Fields;

/// Counters of messages, with their rates. The broker sends only those that have moved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MessageStats {
    /// Messages that were published into it.
    pub publish: Option<u64>,
    /// The rate of that.
    pub publish_details: Option<Rate>,
    /// Messages that were delivered or fetched, in any way.
    pub deliver_get: Option<u64>,
    /// The rate of that.
    pub deliver_get_details: Option<Rate>,
    /// Messages that were acknowledged.
    pub ack: Option<u64>,
    /// The rate of that.
    pub ack_details: Option<Rate>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl MessageStats {
    /// The messages that are published each second. Dead letters are not counted.
    pub fn rate_in(&self) -> Option<f64> {
        self.has_rates().then(|| self.publish_details.map_or(0.0, |details| details.rate))
    }

    /// The messages that are acknowledged each second, or taken with no acknowledgement.
    pub fn rate_out(&self) -> Option<f64> {
        if !self.has_rates() {
            return None;
        }
        let acknowledged = self.ack_details.map_or(0.0, |details| details.rate);
        Some(self.untyped_rate("deliver_no_ack_details") + self.untyped_rate("get_no_ack_details") + acknowledged)
    }

    /// The messages that are handed to consumers each second, whatever those do with them.
    pub fn rate_delivered(&self) -> Option<f64> {
        self.has_rates().then(|| self.deliver_get_details.map_or(0.0, |details| details.rate))
    }

    /// Those of them that have been handed out before.
    pub fn rate_redelivered(&self) -> Option<f64> {
        self.has_rates().then(|| self.untyped_rate("redeliver_details"))
    }

    fn untyped_rate(&self, key: &str) -> f64 {
        self.extra.get(key).and_then(|details| details["rate"].as_f64()).unwrap_or(0.0)
    }

    /// With rates on, a counter that is absent has not moved.
    fn has_rates(&self) -> bool {
        self.publish_details.or(self.deliver_get_details).or(self.ack_details).is_some()
    }
}

/// How fast a counter moves.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rate {
    /// Each second, over the broker's latest sampling interval.
    pub rate: f64,
}

/// How many messages a queue holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Depth {
    /// Those that wait for a consumer.
    pub ready: u64,
    /// Those that a consumer holds.
    pub unacknowledged: u64,
    /// Dead letters that a quorum queue keeps until their destination confirms them, under `at-least-once`.
    #[serde(default)]
    pub pending_dead_letters: u64,
}

impl Depth {
    /// The depth of a queue that has no pending dead letters.
    pub fn new(ready: u64, unacknowledged: u64) -> Self {
        Self { ready, unacknowledged, pending_dead_letters: 0 }
    }

    /// Every message that would go if the queue were deleted.
    pub fn total(self) -> u64 {
        self.ready.saturating_add(self.unacknowledged).saturating_add(self.pending_dead_letters)
    }
}

impl AddAssign for Depth {
    fn add_assign(&mut self, other: Self) {
        self.ready = self.ready.saturating_add(other.ready);
        self.unacknowledged = self.unacknowledged.saturating_add(other.unacknowledged);
        self.pending_dead_letters = self.pending_dead_letters.saturating_add(other.pending_dead_letters);
    }
}
