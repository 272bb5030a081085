//! The simulated clients that the broker lists: a consumer, one that binds past the fence, and one with a transaction.

use std::collections::BTreeSet;
use std::time::Duration;

use lagomorph_core::migrate::CONNECTION_NAME;
use lagomorph_core::model::Binding;
use serde_json::{Value, json};

use crate::broker::State;

/// The longest that statistics trail.
const LAG: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Clients {
    pub consumer: Option<Consumer>,
    /// How many of the queue's first messages the migration has in hand.
    pub held_from_consumer: usize,
    pub binder: Option<Binder>,
    /// For how long in all a binding has doubled the publishes.
    pub doubled_for: Duration,
    pub transaction: Option<Transaction>,
    last_acted_at: Duration,
}

/// It takes whatever the queue has.
#[derive(Default)]
pub struct Consumer {
    pub received: Vec<u64>,
    pub longest_wait: Duration,
    last_served_at: Duration,
}

/// A channel that remembers its right to bind the queue.
#[derive(Clone, Copy, PartialEq)]
pub enum Binder {
    Constant,
    /// It binds the new queue once, and not before this many turns of the clients have passed.
    AfterTheSwap(u32),
    /// It binds the old queue once, when the gate has been shut for this long.
    BehindTheGate(Duration),
    Done,
}

/// The vhost's first, which begins at the last moment before the gate shuts.
#[derive(Debug, Clone, PartialEq)]
pub enum Transaction {
    Planned,
    Open { since: Duration, routed_to: BTreeSet<String> },
    Committed,
    Failed,
}

impl Clients {
    pub fn connections(&self) -> Value {
        if self.consumer.is_none() && self.binder.is_none() && self.transaction.is_none() {
            return json!([]);
        }
        json!([
            {"name": "lock", "vhost": "/", "user": "guest", "user_provided_name": CONNECTION_NAME},
            {"name": "app", "vhost": "/", "user": "app"},
        ])
    }

    pub fn channels(&self, now: Duration) -> Value {
        let mut channels = vec![json!({"name": "app (1)", "connection_details": {"name": "app"}, "confirm": true})];
        if matches!(self.transaction, Some(Transaction::Open { since, .. }) if now >= since + LAG) {
            channels.push(json!({"name": "app (2)", "transactional": true, "messages_uncommitted": 1}));
        }
        json!(channels)
    }

    pub fn note_deletion(&mut self, queue: &str) {
        if matches!(&self.transaction, Some(Transaction::Open { routed_to, .. }) if routed_to.contains(queue)) {
            self.transaction = Some(Transaction::Failed);
        }
    }
}

impl State {
    pub fn let_connected_clients_act(&mut self) {
        let reached = self.reached_from("events");
        if reached.contains("orders") && reached.iter().any(|queue| queue.ends_with("live")) {
            self.clients.doubled_for += self.clock - self.clients.last_acted_at;
        }
        if let Some(Binder::BehindTheGate(left)) = self.clients.binder
            && !reached.contains("orders")
        {
            let left = left.saturating_sub(self.clock - self.clients.last_acted_at);
            self.clients.binder = Some(Binder::BehindTheGate(left));
        }
        self.clients.last_acted_at = self.clock;
        self.consume();
        self.bind_past_the_fence();
        self.transact(reached);
    }

    fn consume(&mut self) {
        let (Some(consumer), Some(queue)) = (&mut self.clients.consumer, self.queues.get_mut("orders")) else { return };
        if queue.messages.len() > self.clients.held_from_consumer {
            consumer.received.extend(queue.messages.drain(self.clients.held_from_consumer..));
            consumer.longest_wait = consumer.longest_wait.max(self.clock - consumer.last_served_at);
            consumer.last_served_at = self.clock;
        }
    }

    fn bind_past_the_fence(&mut self) {
        match self.clients.binder {
            Some(Binder::Constant) if self.queues.contains_key("orders") => {}
            Some(Binder::BehindTheGate(Duration::ZERO)) => self.clients.binder = Some(Binder::Done),
            Some(Binder::AfterTheSwap(0)) if self.is_swapped() => self.clients.binder = Some(Binder::Done),
            Some(Binder::AfterTheSwap(turns)) if self.is_swapped() => {
                self.clients.binder = Some(Binder::AfterTheSwap(turns - 1));
                return;
            }
            _ => return,
        }
        self.bind(Binding::to_queue("events", "orders"));
    }

    fn transact(&mut self, reached: BTreeSet<String>) {
        let is_draining = self.objects.documents.values().any(|own| own["value"]["phase"] == "draining");
        match self.clients.transaction.clone() {
            Some(Transaction::Planned) if is_draining => {
                assert!(reached.contains("orders"));
                self.clients.transaction = Some(Transaction::Open { since: self.clock, routed_to: reached });
            }
            Some(Transaction::Open { since, routed_to }) if self.clock >= since + 3 * LAG => {
                let message = self.next_message();
                routed_to.iter().for_each(|queue| self.enqueue(queue, message));
                self.clients.transaction = Some(Transaction::Committed);
            }
            _ => {}
        }
    }
}
