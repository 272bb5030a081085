//! The objects that one migration makes for itself, and removes at its end.

use sha2::{Digest, Sha256};

use super::changes::TYPE;
use crate::model::{Binding, ExchangeDefinition, ExchangeType, Policy, QueueDefinition};
use crate::rules::{DeliveryLimit, keys};

/// The name under which a migration's connections should be listed, so that it does not take them for clients.
pub const CONNECTION_NAME: &str = "lagomorph.migrate";
pub(super) const PREFIX: &str = "lagomorph.migrate.";
/// The lock that a run holds while it reads and rewrites what all the migrations of a vhost share.
pub(super) const TURN: &str = "lagomorph.migrate.turn";
/// The argument by which a gate names its queue, for those who cannot read the record.
pub(super) const GATE_OF: &str = "x-lagomorph-gate-of";
/// The two locks, the tap, its tail and the three holding queues.
pub(super) const QUEUES_AT_ONCE: u64 = 7;
/// The one that holds the locks, and the courier's.
pub(super) const CONNECTIONS_AT_ONCE: u64 = 2;
/// A policy must set something, and no queue reaches this limit.
const HARMLESS_BYTE_LIMIT: u64 = (1 << 53) - 1;

/// Whether a migration made the queue, exchange, policy, user or global parameter of this name.
pub fn is_scaffolding(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// The names follow from the queue alone, so every run finds what an earlier one has made.
#[derive(Debug, Clone)]
pub(super) struct Scaffold {
    /// The name of the record, the two shields and the courier, and the start of every other name.
    pub name: String,
    /// An exclusive queue, which keeps a second run out.
    pub lock: String,
    /// The new queue under another name, to learn in good time whether the broker takes its definition. An exchange
    /// of this name serves to try the copies of bindings.
    pub trial: String,
    /// The exchange that takes the queue's place in its bindings. Unbinding the queue from it diverts all at once.
    pub gate: String,
    /// The exchange through which messages go back with their own keys.
    pub back: String,
    /// Holds what the old queue had. It and the next two each have a fanout exchange of the same name.
    pub backlog: String,
    /// Holds what comes through the shut gate.
    pub live: String,
    /// Holds what expires in `live`, by a time to live of its own.
    pub overdue: String,
    /// Holds the broker's traces of what is published through the default exchange.
    pub tap: String,
    /// Holds those traces in the tap's place, once the new queue exists.
    pub tail: String,
    /// An exchange that routes nothing. The old queue is bound to it before a swap, so while that binding lasts, the
    /// queue has not been missing.
    pub witness: String,
}

impl Scaffold {
    pub fn of(vhost: &str, queue: &str) -> Self {
        let hash = Sha256::new().chain_update(vhost).chain_update([0]).chain_update(queue).finalize();
        let id: String = hash.iter().take(8).map(|byte| format!("{byte:02x}")).collect();
        let name = format!("{PREFIX}{id}");
        let part = |part: &str| format!("{name}.{part}");
        Self {
            lock: part("lock"),
            trial: part("trial"),
            gate: part("gate"),
            back: part("back"),
            backlog: part("backlog"),
            live: part("live"),
            overdue: part("overdue"),
            tap: part("tap"),
            tail: part("tail"),
            witness: part("witness"),
            name,
        }
    }

    /// The holding queues, in the order in which they are emptied.
    pub fn holding_queues(&self) -> [String; 3] {
        [&self.backlog, &self.overdue, &self.live].map(String::clone)
    }

    /// A policy that hides all those of a lower priority from the scaffolding.
    pub fn shield(&self, priority: i64) -> Policy {
        let pattern = format!(r"^{}\.", self.name.replace('.', r"\."));
        Policy::new(&self.name, pattern).priority(priority).set(keys::MAX_LENGTH_BYTES.name(), HARMLESS_BYTE_LIMIT)
    }

    /// It is a quorum queue, which keeps even transient messages through a restart or the loss of a node.
    pub fn queue(&self, name: &str) -> QueueDefinition {
        let mut queue = QueueDefinition::new(name);
        queue.arguments.set(TYPE, "quorum");
        queue.arguments.set(keys::DELIVERY_LIMIT.argument, DeliveryLimit::OUT_OF_REACH);
        if name == self.live {
            queue.arguments.set(keys::DEAD_LETTER_EXCHANGE.argument, self.overdue.as_str());
        }
        queue
    }

    pub fn gate_exchange(&self, queue: &str) -> ExchangeDefinition {
        fanout(&self.gate).internal().alternate_exchange(&self.live).argument(GATE_OF, queue)
    }

    /// The same route, with the gate in the queue's place.
    pub fn to_gate(&self, binding: &Binding) -> Binding {
        with_key_of(binding, Binding::to_exchange(&binding.source, &self.gate))
    }
}

pub(super) fn fanout(name: &str) -> ExchangeDefinition {
    ExchangeDefinition::new(name, ExchangeType::Fanout)
}

/// The same route, with a queue in the gate's place.
pub(super) fn to_queue(binding: &Binding, queue: &str) -> Binding {
    with_key_of(binding, Binding::to_queue(&binding.source, queue))
}

fn with_key_of(original: &Binding, ends: Binding) -> Binding {
    let Binding { vhost, routing_key, arguments, .. } = original.clone();
    Binding { vhost, routing_key, arguments, ..ends }
}
