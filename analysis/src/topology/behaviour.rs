//! Chooses each object's policies, and draws the routes that its effective settings give it.

use std::sync::Arc;

use lagomorph_core::model::AppliedPolicy;
use lagomorph_core::rules::{Behaviour, Chooser, DeadLetterRoute, Effective, QueueKind};

use super::Topology;
use super::builder::Builder;
use super::objects::{DeadLetter, ExchangeId, ExchangeKind, Node, Queue, QueueId, Replicas, Vhost};
use crate::facts::{Observation, Observed};
use crate::text::{Map, Name};

/// What a queue does, with its dead-letter exchange still a name.
type UnresolvedBehaviour = Behaviour<DeadLetterRoute<Name>>;

/// What chooses among the policies of one vhost.
struct Choosers {
    policies: Chooser,
    operator_policies: Chooser,
}

impl Builder {
    pub(super) fn choose_policies(&mut self) {
        let mut choosers: Vec<_> = self.topology.vhosts.iter().map(|vhost| self.topology.choosers(vhost)).collect();
        let Topology { declared, clusters, vhosts, exchanges, queues, .. } = &mut self.topology;
        let policies = &declared.policies;
        let mut observations: Vec<Map<Observed<'_>, &Observation>> = Vec::new();
        for cluster in clusters.iter() {
            observations.push(cluster.facts.observations.iter().map(|seen| (seen.key(), seen)).collect());
        }

        for exchange in exchanges.iter_mut().filter(|exchange| exchange.presence.exists()) {
            let name = exchange.name();
            let seen = observations[vhosts[exchange.vhost].cluster]
                .get(&Observed { vhost: exchange.vhost(), name, is_exchange: true })
                .copied();
            let chooser = &mut choosers[exchange.vhost].policies;
            exchange.policy =
                chooser.choose_shared(policies, name, None, seen.map_or(&AppliedPolicy::Unknown, |seen| &seen.policy));
        }
        for queue in queues {
            if !queue.is_listed() {
                continue;
            }
            let name = &*queue.entry.name;
            let seen = observations[vhosts[queue.vhost].cluster]
                .get(&Observed { vhost: queue.entry.vhost_name(), name, is_exchange: false })
                .copied();
            if let Some(seen) = seen {
                queue.kind = seen.kind.as_deref().map_or(queue.kind, QueueKind::named);
                queue.replicas = seen.members.map(|members| Box::new(Replicas { members, online: seen.online }));
            }
            let own = &mut choosers[queue.vhost];
            let said = seen.map_or(&AppliedPolicy::Unknown, |seen| &seen.policy);
            queue.policy = own.policies.choose_shared(policies, name, Some(queue.kind), said);
            let said = seen.map_or(&AppliedPolicy::Unknown, |seen| &seen.operator_policy);
            queue.operator_policy = own.operator_policies.choose_shared(policies, name, Some(queue.kind), said);
        }
    }

    pub(super) fn apply_settings(&mut self) {
        for id in (0..self.topology.exchanges.len() as u32).map(ExchangeId) {
            self.add_alternate(id);
        }
        let mut unresolved = Behaviour::plain();
        for position in 0..self.topology.queues.len() {
            let queues = &self.topology.queues;
            // Queues are in name order, so those that one program declares alike come in runs.
            if position == 0 || !have_same_settings(&queues[position - 1], &queues[position]) {
                unresolved = self.topology.unresolved_behaviour(&queues[position]);
            }
            self.set_behaviour(QueueId(position as u32), unresolved.clone());
        }
    }

    /// Chooses the policies of an object that is added after all others, and applies its settings.
    pub(super) fn settle(&mut self, node: Node) {
        let topology = &mut self.topology;
        let mut own = topology.choosers(&topology.vhosts[topology.vhost_of(node)]);
        let Topology { declared, exchanges, queues, .. } = topology;
        let (policies, unknown) = (&declared.policies, &AppliedPolicy::Unknown);
        match node {
            Node::Exchange(id) => {
                let exchange = &mut exchanges[id.0 as usize];
                exchange.policy = own.policies.choose_shared(policies, exchange.name(), None, unknown);
                self.add_alternate(id);
            }
            Node::Queue(id) => {
                let queue = &mut queues[id.0 as usize];
                let kind = Some(queue.kind);
                queue.policy = own.policies.choose_shared(policies, queue.name(), kind, unknown);
                queue.operator_policy = own.operator_policies.choose_shared(policies, queue.name(), kind, unknown);
                let unresolved = self.topology.unresolved_behaviour(&self.topology[id]);
                self.set_behaviour(id, unresolved);
            }
        }
    }

    fn set_behaviour(&mut self, id: QueueId, unresolved: UnresolvedBehaviour) {
        self.topology[id].behaviour =
            unresolved.map_route(|route| self.add_dead_letter_route(id, &route.exchange, route.routing_key));
        let queue = &self.topology[id];
        self.topology[id].expires_first =
            queue.behaviour.ttl.is_some_and(|ttl| self.topology.expiry_before(queue, ttl).is_some());
    }

    fn add_alternate(&mut self, id: ExchangeId) {
        let exchange = &self.topology[id];
        match self.topology.exchange_settings(exchange).alternate_exchange().map(Name::from) {
            Effective::Unset => {}
            Effective::Unknown => self.topology[id].alternate_is_unknown = exchange.kind != ExchangeKind::Default,
            Effective::Set(name) => {
                let alternate = self.exchange(exchange.vhost, &name);
                self.topology[id].alternate = Some(alternate);
                self.topology[alternate].is_fed |= alternate != id;
            }
        }
    }

    fn add_dead_letter_route(&mut self, from: QueueId, exchange: &Name, key: Option<Name>) -> DeadLetter {
        let vhost = self.topology[from].vhost;
        let exchange = self.exchange(vhost, exchange);
        self.topology[exchange].is_fed = true;
        self.topology[exchange].dead_letters_from.push(from);
        if self.topology[exchange].kind == ExchangeKind::Default
            && let Some(named) = key.as_ref().and_then(|name| self.topology.queue_in(vhost, name))
        {
            self.topology[named].is_named = true;
        }
        DeadLetter { exchange, key }
    }
}

fn have_same_settings(a: &Queue, b: &Queue) -> bool {
    a.kind == b.kind
        && a.entry.origin.cluster == b.entry.origin.cluster
        && Arc::ptr_eq(&a.policy, &b.policy)
        && Arc::ptr_eq(&a.operator_policy, &b.operator_policy)
        && a.entry.arguments == b.entry.arguments
}

impl Topology {
    fn unresolved_behaviour(&self, queue: &Queue) -> UnresolvedBehaviour {
        self.queue_settings(queue).behaviour().map_route(|route| DeadLetterRoute {
            exchange: Name::from(route.exchange),
            routing_key: route.routing_key.map(Name::from),
        })
    }

    fn choosers(&self, vhost: &Vhost) -> Choosers {
        let policies = &self.declared.policies;
        let cluster = &self.clusters[vhost.cluster];
        let of_cluster = cluster.positions(policies);
        let (start, of_cluster) = (of_cluster.start, &policies[of_cluster]);
        let first = start + of_cluster.partition_point(|policy| policy.vhost_name() < vhost.name.as_str());
        let end = start + of_cluster.partition_point(|policy| policy.vhost_name() <= vhost.name.as_str());
        let chooser = |section, operator| {
            let own = (first..end).filter(|&id| policies[id].is_operator == operator);
            Chooser::new(cluster.rules_version, policies, own)
                .partial(cluster.gap(section, Some(&vhost.name)).is_some())
        };
        Choosers { policies: chooser("policies", false), operator_policies: chooser("operator_policies", true) }
    }
}
