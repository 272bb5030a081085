//! What a dead letter's headers say about where it has been.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::rules::routing::is_death_header;

/// The deaths of one message in one queue for one reason: an entry of its `x-death` header.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Death {
    /// The queue.
    pub queue: String,
    /// `rejected`, `expired`, `maxlen` or `delivery_limit`.
    pub reason: String,
    /// How many times.
    pub count: Option<u64>,
    /// The exchange that the message had come through.
    pub exchange: Option<String>,
    /// Its routing key, then its CC keys.
    #[serde(default, alias = "routing-keys")]
    pub routing_keys: Vec<String>,
    /// When it first happened, in seconds since 1970.
    pub time: Option<u64>,
}

impl Death {
    /// Every [reason](Self::reason) that the broker gives.
    pub const REASONS: [&str; 4] = ["rejected", "expired", "maxlen", "delivery_limit"];

    /// Whether the broker records deaths in this header, as in `x-death` or `x-first-death-queue`.
    pub fn is_header(name: &str) -> bool {
        is_death_header(name)
    }
}

/// A message's deaths, latest first.
///
/// ```
/// # use lagomorph_core::dead_letter::History;
/// let ring = serde_json::json!([{"queue": "wait", "reason": "expired"}, {"queue": "work", "reason": "rejected"}]);
/// assert_eq!(History::from_header(&ring).origin().unwrap().queue, "work");
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct History(Vec<Death>);

impl History {
    /// Reads an `x-death` header. Any publisher can set that, so what is not a death is passed over.
    pub fn from_header(header: &Value) -> Self {
        let Some(entries) = header.as_array() else { return Self::default() };
        Self(entries.iter().filter_map(|entry| Death::deserialize(entry).ok()).collect())
    }

    /// The deaths.
    pub fn deaths(&self) -> &[Death] {
        &self.0
    }

    /// The death in the queue that the message belongs to.
    ///
    /// A wait queue expires messages by design, so this is the latest death that is no expiry, or else the first.
    pub fn origin(&self) -> Option<&Death> {
        self.0.iter().find(|death| death.reason != "expired").or(self.0.last())
    }

    /// How often a queue's consumers have rejected the message.
    pub fn rejections_in(&self, queue: &str) -> u64 {
        let rejection = self.0.iter().find(|death| death.queue == queue && death.reason == "rejected");
        rejection.map_or(0, |death| death.count.unwrap_or(1))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("wait:expired work:rejected", "work")]
    #[case("work:rejected wait:expired", "work")]
    #[case("work:maxlen delay:expired", "work")]
    #[case("triage:delivery_limit work:rejected", "triage")]
    #[case("wait:expired work:expired", "work")]
    fn finds_the_origin(#[case] latest_first: &str, #[case] origin: &str) {
        let deaths = latest_first.split(' ').filter_map(|death| death.split_once(':'));
        let deaths = deaths.map(|(queue, reason)| json!({"queue": queue, "reason": reason}));
        assert_eq!(History::from_header(&deaths.chain([json!(7)]).collect()).origin().unwrap().queue, origin);
    }
}
