//! A look into a vhost, which changes nothing.

use std::collections::BTreeMap;

use super::state::Vhost;
use crate::channel::{Arrival, DIRECT_REPLY_TO};

/// What is in a queue. The messages have no tags, since nobody can settle these copies.
pub struct Contents {
    /// In the order in which they would be delivered.
    pub ready: Vec<Arrival>,
    /// In the order in which they came to the queue.
    pub held: Vec<Arrival>,
    pub stranded: usize,
    pub consumers: usize,
}

const NO_TAG: u64 = 0;

impl Vhost {
    /// The names of its queues, in order.
    pub fn queue_names(&self) -> Vec<String> {
        let mut names: Vec<_> =
            self.queue_ids.keys().filter(|name| !name.starts_with(DIRECT_REPLY_TO)).cloned().collect();
        names.sort();
        names
    }

    pub fn contents_of(&self, name: &str) -> Option<Contents> {
        let queue = self.queue_named(name)?;
        let mut held = BTreeMap::new();
        for message in self.channels.values().flat_map(|channel| channel.held.values()) {
            if message.queue == queue.id {
                held.insert(message.entry.number, message.entry.to_arrival(NO_TAG, queue.kind));
            }
        }
        Some(Contents {
            ready: queue.ready.in_order().map(|entry| entry.to_arrival(NO_TAG, queue.kind)).collect(),
            held: held.into_values().collect(),
            stranded: queue.stranded.len() as usize,
            consumers: queue.consumers.len(),
        })
    }

    pub fn connection_count(&self) -> usize {
        self.connections.len()
    }
}
