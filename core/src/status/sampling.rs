//! Reads the history of the queues that are in doubt, in listings that are filtered by their names.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::history::{COLUMNS, QueueHistory, Sampled};
use super::queue::QueueVitals;
use super::series::STEP;
use crate::client::Client;
use crate::error::Result;
use crate::flow::InFlow;
use crate::listing::{Listed, Listing};
use crate::operation::Operation;
use crate::rules::name::ROUTES_BESIDE_VHOSTS;

/// Samples cost the broker far more than a queue's other statistics do.
const MOST_QUEUES: usize = 200;
/// The broker refuses a request line of 8,000 bytes, and encoding can triple a pattern.
const LONGEST_PATTERN: usize = 2_000;
const LARGEST_PAGE: u32 = 500;

/// Gives the queues that are in doubt their history, and returns how many are left without.
pub(crate) async fn add_histories(client: &Client<InFlow>, queues: &mut [QueueVitals]) -> Result<usize> {
    let mut doubtful: Vec<_> = queues.iter_mut().filter(|queue| queue.doubt().is_some()).collect();
    doubtful.sort_by_cached_key(|queue| (queue.doubt(), Reverse(queue.now.messages)));
    let chosen = doubtful.len().min(MOST_QUEUES);
    doubtful[..chosen].sort_by(|a, b| a.vhost().cmp(b.vhost()));

    let mut histories = HashMap::new();
    for batch in Batch::split(&doubtful[..chosen]) {
        for sampled in batch.listing(client).page(1, LARGEST_PAGE).await?.items {
            histories.insert(sampled.identity(), QueueHistory::from(sampled));
        }
    }
    for queue in &mut doubtful {
        queue.history = histories.remove(&queue.now.identity());
    }
    Ok(doubtful.iter().filter(|queue| queue.history.is_none()).count())
}

/// The queues that one request asks for.
struct Batch {
    /// Their vhost, if they share one.
    vhost: Option<String>,
    /// A pattern for each name, joined by `|`.
    names: String,
}

impl Batch {
    fn split(queues: &[&mut QueueVitals]) -> Vec<Self> {
        let mut batches: Vec<Self> = Vec::new();
        for queue in queues {
            let name = pattern_for(&queue.now.name);
            match batches.last_mut() {
                Some(batch) if batch.names.len() + name.len() < LONGEST_PATTERN => {
                    batch.vhost.take_if(|vhost| vhost != queue.vhost());
                    batch.names += &format!("|{name}");
                }
                _ => batches.push(Self { vhost: Some(queue.vhost().to_owned()), names: name }),
            }
        }
        batches
    }

    fn listing(&self, client: &Client<InFlow>) -> Listing<InFlow, Sampled> {
        let everywhere = Operation::get(["queues"]);
        let in_vhost = self.vhost.as_ref().map(|vhost| everywhere.clone().segment_beside(vhost, ROUTES_BESIDE_VHOSTS));
        let operation = in_vhost.filter(|operation| operation.refusal.is_none()).unwrap_or(everywhere);
        let (age, step) = (QueueHistory::SPAN.as_secs(), STEP.as_secs());
        let operation = operation.query("lengths_age", age).query("lengths_incr", step);
        let operation = operation.query("msg_rates_age", age).query("msg_rates_incr", step);
        Listing::new(client, operation).columns(COLUMNS).name_matches(format!("(?s)^({})$", self.names))
    }
}

/// A pattern that matches a name, and perhaps a few others, whether the broker counts bytes or characters.
fn pattern_for(name: &str) -> String {
    let mut pattern = String::new();
    for character in name.chars() {
        match character {
            '-' | '_' => pattern.push(character),
            _ if character.is_ascii_alphanumeric() => pattern.push(character),
            _ if character.is_ascii() => pattern.push('.'),
            _ if pattern.ends_with('+') => {}
            _ => pattern.push_str(".+"),
        }
    }
    pattern
}
