//! Chooses each object's policies, and draws the routes that its effective settings give it.

use std::mem;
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
        let threads = self.topology.threads();
        let mut queues = mem::take(&mut self.topology.queues);
        let middle = queues.len() / 2;
        let (earlier, later) = queues.split_at_mut(middle);
        let topology = &self.topology;
        let (earlier_left, later_left) =
            threads.join(|| topology.set_behaviours(earlier, 0), || topology.set_behaviours(later, middle));
        self.topology.queues = queues;
        for id in (0..self.topology.queues.len() as u32).map(QueueId) {
            self.add_dead_letter_route(id);
        }
        for id in earlier_left.into_iter().chain(later_left) {
            self.set_behaviour(id);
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
                self.set_behaviour(id);
            }
        }
    }

    /// Adds a stand-in for the queue's dead-letter exchange, if that is missing.
    fn set_behaviour(&mut self, id: QueueId) {
        let vhost = self.topology[id].vhost;
        let unresolved = self.topology.unresolved_behaviour(&self.topology[id]);
        self.topology[id].behaviour = unresolved
            .map_route(|route| DeadLetter { exchange: self.exchange(vhost, &route.exchange), key: route.routing_key });
        self.topology[id].expires_first = self.topology.expires_first(&self.topology[id]);
        self.add_dead_letter_route(id);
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

    /// Notes a queue's dead-letter route at the objects that it leads to.
    fn add_dead_letter_route(&mut self, from: QueueId) {
        let topology = &mut self.topology;
        let Queue { behaviour: Behaviour { dead_letter: Some(route), .. }, vhost, .. } = &topology[from] else {
            return;
        };
        let exchange = route.exchange;
        let name = route.key.as_ref().filter(|_| topology[exchange].kind == ExchangeKind::Default);
        if let Some(named) = name.and_then(|name| topology.queue_in(*vhost, name)) {
            topology[named].is_named = true;
        }
        topology[exchange].is_fed = true;
        topology[exchange].dead_letters_from.push(from);
    }
}

fn have_same_settings(a: &Queue, b: &Queue) -> bool {
    a.kind == b.kind
        && a.vhost == b.vhost
        && Arc::ptr_eq(&a.policy, &b.policy)
        && Arc::ptr_eq(&a.operator_policy, &b.operator_policy)
        && a.entry.arguments == b.entry.arguments
}

impl Topology {
    /// Sets the behaviour of a run of queues, which starts at `first`. It returns those whose exchange it lacks.
    fn set_behaviours(&self, queues: &mut [Queue], first: usize) -> Vec<QueueId> {
        let mut left = Vec::new();
        let mut next = first as u32;
        // Queues are in name order, so those that one program declares alike come in runs.
        for run in queues.chunk_by_mut(have_same_settings) {
            let ids = next..next + run.len() as u32;
            next = ids.end;
            let Some(behaviour) = self.known_behaviour(&run[0]) else {
                left.extend(ids.map(QueueId));
                continue;
            };
            for queue in run {
                queue.behaviour = behaviour.clone();
                queue.expires_first = self.expires_first(queue);
            }
        }
        left
    }

    /// `None` if the queue's dead-letter exchange is not there yet.
    fn known_behaviour(&self, queue: &Queue) -> Option<Behaviour<DeadLetter>> {
        let behaviour = self.queue_settings(queue).behaviour();
        let vhost = &self.vhosts[queue.vhost];
        let exchange = match &behaviour.dead_letter {
            Some(route) => *vhost.exchanges.get(route.exchange)?,
            None => vhost.default_exchange,
        };
        Some(behaviour.map_route(|route| DeadLetter { exchange, key: route.routing_key.map(Name::from) }))
    }

    fn expires_first(&self, queue: &Queue) -> bool {
        queue.behaviour.ttl.is_some_and(|ttl| self.expiry_before(queue, ttl).is_some())
    }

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
