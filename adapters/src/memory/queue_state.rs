//! What a test sees in a queue.

use crate::amqp::{Delivery, Message};
use crate::channel::Arrival;
use crate::links::memory::Contents;

/// What a queue held at one moment. Looking changes nothing, and counts toward no limit.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct QueueState {
    /// The messages that wait, in the order in which they would be delivered.
    pub ready: Vec<Delivery>,
    /// The messages that clients have been given and have not settled, oldest first.
    pub held: Vec<Delivery>,
    /// How many dead letters it keeps because no queue has taken them, under the strategy `at-least-once`.
    pub stranded: usize,
    /// How many consumers it has.
    pub consumers: usize,
}

impl QueueState {
    pub(super) fn new(contents: Contents) -> Self {
        Self {
            ready: contents.ready.into_iter().map(delivery_of).collect(),
            held: contents.held.into_iter().map(delivery_of).collect(),
            stranded: contents.stranded,
            consumers: contents.consumers,
        }
    }

    /// Whether it has no message at all, so that all which came to it have been dealt with.
    pub fn is_empty(&self) -> bool {
        self.ready.is_empty() && self.held.is_empty() && self.stranded == 0
    }
}

fn delivery_of(arrival: Arrival) -> Delivery {
    let mut message = Message::new(arrival.body);
    message.properties = arrival.properties;
    Delivery::new(message, arrival.exchange, arrival.routing_key, arrival.redelivered)
}
