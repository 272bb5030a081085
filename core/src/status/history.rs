//! The last ten minutes of a queue. One moment cannot tell a slow consumer from a stuck one.

use std::time::Duration;

use serde::Deserialize;

use super::series::Series;
use crate::listing::{Identity, Listed};

/// The fields of a listing that [`Sampled`] reads.
pub(super) const COLUMNS: [&str; 8] = [
    "messages_details.samples",
    "messages_ready_details.samples",
    "messages_unacknowledged_details.samples",
    "message_stats.ack_details.samples",
    "message_stats.deliver_details.samples",
    "message_stats.redeliver_details.samples",
    "message_stats.get_details.samples",
    "message_stats.get_no_ack_details.samples",
];

/// A queue's lengths and counters over time. A counter that the broker does not keep has no samples.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct QueueHistory {
    /// The messages that waited for a consumer.
    pub ready: Series,
    /// The messages that consumers held.
    pub unacknowledged: Series,
    /// The dead letters that waited for their destination.
    pub pending_dead_letters: Series,
    /// The count of acknowledgements.
    pub acknowledged: Series,
    /// The count of deliveries to consumers that acknowledge.
    pub delivered: Series,
    /// The count of deliveries that were not a message's first.
    pub redelivered: Series,
    /// The count of fetches by clients that acknowledge.
    pub fetched: Series,
    /// The count of fetches by clients that do not.
    pub fetched_for_good: Series,
}

impl QueueHistory {
    /// How far back it goes. The broker keeps older samples only for each minute.
    pub const SPAN: Duration = Duration::from_secs(600);
}

#[derive(Deserialize)]
pub(super) struct Sampled {
    name: String,
    vhost: Option<String>,
    #[serde(default)]
    messages_details: Series,
    #[serde(default)]
    messages_ready_details: Series,
    #[serde(default)]
    messages_unacknowledged_details: Series,
    #[serde(default)]
    message_stats: Counters,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counters {
    ack_details: Series,
    deliver_details: Series,
    redeliver_details: Series,
    get_details: Series,
    get_no_ack_details: Series,
}

impl Listed for Sampled {
    fn identity(&self) -> Identity {
        Identity { vhost: self.vhost.clone(), name: self.name.clone() }
    }
}

impl From<Sampled> for QueueHistory {
    fn from(sampled: Sampled) -> Self {
        let ready = sampled.messages_ready_details;
        let unacknowledged = sampled.messages_unacknowledged_details;
        let counters = sampled.message_stats;
        Self {
            pending_dead_letters: sampled.messages_details.minus(&ready).minus(&unacknowledged),
            ready,
            unacknowledged,
            acknowledged: counters.ack_details,
            delivered: counters.deliver_details,
            redelivered: counters.redeliver_details,
            fetched: counters.get_details,
            fetched_for_good: counters.get_no_ack_details,
        }
    }
}
