//! From a topology back to the model that it was built from.

use lagomorph_core::model::{self, Definitions, ExchangeDefinition, QueueDefinition};

use super::Topology;
use super::cluster::Cluster;
use super::objects::{Binding, Node, Presence};
use crate::facts::Reading;

impl Topology {
    /// All that it was built from. Of joined clusters, that is the first in view, by itself.
    pub(crate) fn to_reading(&self) -> Reading {
        let mut reading = self.reading_of(self.home());
        if self.is_joined() {
            reading.move_to(None, 0);
        }
        reading
    }

    pub(super) fn reading_of(&self, cluster: &Cluster) -> Reading {
        let declared = &self.declared;
        let mut definitions = Definitions::default();
        definitions.rabbit_version = cluster.stated_version.clone();
        definitions.extra = declared.extra.clone();
        definitions.vhosts = cluster.own(&declared.vhosts).to_vec();
        definitions.users = cluster.own(&declared.users).to_vec();
        definitions.permissions = cluster.own(&declared.permissions).to_vec();
        definitions.topic_permissions = cluster.own(&declared.topic_permissions).to_vec();
        definitions.policies = cluster.own(&declared.policies).to_vec();
        definitions.parameters = cluster.own(&declared.parameters).to_vec();
        definitions.global_parameters = cluster.own(&declared.global_parameters).to_vec();
        definitions.exchanges = self.exchange_entries(cluster).cloned().collect();
        definitions.queues = self.queue_entries(cluster).cloned().collect();
        definitions.bindings = self.binding_entries(cluster, |_| true).collect();
        Reading { definitions, facts: cluster.facts.clone() }
    }

    /// The entry of each declared exchange, with those that name a built-in one.
    pub(crate) fn exchange_entries<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a ExchangeDefinition> {
        let all = cluster.exchanges.iter().map(|&id| &self[id]);
        let made = all.filter(|exchange| exchange.presence == Presence::Declared);
        cluster.own(&self.declared.exchanges).iter().chain(made.map(|exchange| &exchange.entry))
    }

    /// The entry of each declared queue.
    pub(crate) fn queue_entries<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a QueueDefinition> {
        let all = cluster.queues.iter().map(|&id| &self[id]);
        all.filter(|queue| queue.presence == Presence::Declared).map(|queue| &queue.entry)
    }

    /// A cluster's bindings, without those that federation links make.
    pub(crate) fn bindings_in<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Binding> {
        cluster.bindings.iter().flat_map(|run| &self.bindings[run.clone()])
    }

    /// The entries of the declared bindings that pass a test, and of all those that the broker would skip.
    pub(crate) fn binding_entries<'a>(
        &'a self,
        cluster: &'a Cluster,
        wanted: impl Fn(&Binding) -> bool,
    ) -> impl Iterator<Item = model::Binding> {
        let made = self.bindings_in(cluster).filter(move |binding| wanted(binding));
        let skipped = cluster.own(&self.declared.bindings).iter().cloned();
        skipped.chain(made.filter_map(|binding| self.binding_entry(binding)))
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
        entry.origin.cluster = source.origin.cluster.clone();
        entry.origin.place = binding.place;
        Some(entry)
    }
}
