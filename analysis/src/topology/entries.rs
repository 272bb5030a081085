//! From a topology back to the model that it was built from.

use lagomorph_core::model::{self, ExchangeDefinition, Origin, QueueDefinition};

use super::Topology;
use super::objects::{Binding, Node, Presence};
use crate::facts::Reading;

impl Topology {
    /// All that it was built from.
    pub(crate) fn to_reading(&self) -> Reading {
        let mut definitions = self.declared.clone();
        definitions.exchanges = self.exchange_entries().cloned().collect();
        definitions.queues = self.queue_entries().cloned().collect();
        definitions.bindings = self.binding_entries(|_| true).collect();
        Reading { definitions, facts: self.facts.clone() }
    }

    /// The entry of each declared exchange, with those that name a built-in one.
    pub(crate) fn exchange_entries(&self) -> impl Iterator<Item = &ExchangeDefinition> {
        let made = self.exchanges.iter().filter(|exchange| exchange.presence == Presence::Declared);
        self.declared.exchanges.iter().chain(made.map(|exchange| &exchange.entry))
    }

    /// The entry of each declared queue.
    pub(crate) fn queue_entries(&self) -> impl Iterator<Item = &QueueDefinition> {
        self.queues.iter().filter(|queue| queue.presence == Presence::Declared).map(|queue| &queue.entry)
    }

    /// The entries of the declared bindings that pass a test, and of all those that the broker would skip.
    pub(crate) fn binding_entries(&self, wanted: impl Fn(&Binding) -> bool) -> impl Iterator<Item = model::Binding> {
        let made = self.own_bindings().iter().filter(move |binding| wanted(binding));
        self.declared.bindings.iter().cloned().chain(made.filter_map(|binding| self.binding_entry(binding)))
    }

    /// `None` for the binding of a shovel's private queue, which nobody declared.
    fn binding_entry(&self, binding: &Binding) -> Option<model::Binding> {
        let source = &self[binding.source].entry;
        let mut entry = match binding.destination {
            Node::Queue(id) if matches!(self[id].presence, Presence::Private(_)) => return None,
            Node::Queue(id) => model::Binding::to_queue(&source.name, self[id].name()),
            Node::Exchange(id) => model::Binding::to_exchange(&source.name, self[id].name()),
        };
        entry.vhost = source.vhost.clone();
        entry.routing_key = binding.key.to_string();
        entry.arguments = binding.arguments.clone();
        entry.origin = binding.place.map(Origin::at).unwrap_or_default();
        Some(entry)
    }
}
