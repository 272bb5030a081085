//! What publishers do: the rates of each vhost, and how fast connections come and go.

use std::time::Duration;

use serde::Deserialize;

use super::series::{STEP, Series};
use crate::api::Overview;
use crate::client::{Call, Client};
use crate::operation::Operation;

/// Three steps, so that one late report of a channel does not hide its traffic.
const RECENT: Duration = Duration::from_secs(15);

/// What was published to a vhost in the last seconds, by open channels and by closed ones.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "Entry")]
#[non_exhaustive]
pub struct VhostTraffic {
    /// The vhost.
    pub vhost: String,
    /// The count of publishes.
    pub published: Series,
    /// The count of those that reached no queue, and were not returned.
    pub dropped: Series,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    #[serde(default)]
    message_stats: Counters,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counters {
    publish_details: Series,
    drop_unroutable_details: Series,
}

impl From<Entry> for VhostTraffic {
    fn from(Entry { name, message_stats }: Entry) -> Self {
        Self { vhost: name, published: message_stats.publish_details, dropped: message_stats.drop_unroutable_details }
    }
}

impl VhostTraffic {
    /// Only an administrator may ask for one vhost, so this lists them all.
    pub(super) fn list<X>(client: &Client<X>) -> Call<X, Vec<Self>> {
        let operation = Operation::get(["vhosts"]).query("columns", "name,message_stats");
        client.list(operation.query("msg_rates_age", RECENT.as_secs()).query("msg_rates_incr", STEP.as_secs()))
    }
}

/// How many connections and channels are both opened and closed each second. A wave of reconnections only opens them.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Churn {
    /// Connections.
    pub connections: f64,
    /// Channels, with those of these connections.
    pub channels: f64,
}

impl Churn {
    /// Fewer channels than this each second cost a broker nothing.
    const NOTABLE: f64 = 2.0;

    pub(super) fn of(overview: &Overview) -> Option<Self> {
        let rate = |counter: &str| overview.extra["churn_rates"][format!("{counter}_details")]["rate"].as_f64();
        Some(Self {
            connections: rate("connection_created")?.min(rate("connection_closed")?),
            channels: rate("channel_created")?.min(rate("channel_closed")?),
        })
    }

    /// Whether it is enough to look for its cause.
    pub fn is_notable(self) -> bool {
        self.channels >= Self::NOTABLE
    }
}
