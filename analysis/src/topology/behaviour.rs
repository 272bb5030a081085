//! Applies each object's effective settings, and draws the routes that they give it.

use lagomorph_core::rules::{Behaviour, Effective};

use super::Topology;
use super::builder::Builder;
use super::choosing::{Choosing, QueuePolicies};
use super::objects::{DeadLetter, ExchangeId, ExchangeKind, Node, Queue, QueueId};
use crate::text::Name;

impl Builder {
    /// Settles every exchange, the queues from `first_undeclared` on, and the `unsettled` among the earlier ones.
    pub(super) fn settle_the_rest(&mut self, unsettled: Vec<QueueId>, first_undeclared: usize) {
        let exchanges = (0..self.topology.exchanges.len() as u32).map(ExchangeId);
        let queues = (0..self.topology.queues.len() as u32).map(QueueId);
        let undeclared = queues.clone().skip(first_undeclared);
        self.choose_policies(undeclared.clone());
        exchanges.for_each(|id| self.add_alternate(id));
        unsettled.into_iter().chain(undeclared).for_each(|id| self.apply_settings(id));
        queues.for_each(|id| self.add_dead_letter_route(id));
    }

    /// Chooses for every exchange, and for these queues.
    fn choose_policies(&mut self, queues: impl Iterator<Item = QueueId>) {
        let topology = &self.topology;
        let mut choosing = Choosing::with_reports(topology, &mut self.choosers);
        let mut of_exchanges = Vec::new();
        for (id, exchange) in topology.each_exchange().filter(|(_, exchange)| exchange.presence.exists()) {
            of_exchanges.push((id, choosing.for_exchange(exchange.vhost, exchange.name())));
        }
        let mut of_queues = Vec::new();
        for (id, queue) in queues.map(|id| (id, &topology[id])).filter(|(_, queue)| queue.is_listed()) {
            of_queues.push((id, choosing.for_queue(queue.vhost, queue.name(), queue.kind)));
        }
        for (id, policy) in of_exchanges {
            self.topology[id].policy = policy;
        }
        for (id, policies) in of_queues {
            self.topology[id].set_policies(policies);
        }
    }

    /// Chooses the policies of an object that is added after all others, and applies its settings.
    pub(super) fn settle(&mut self, node: Node) {
        let vhost = self.topology.vhost_of(node);
        let mut choosing = Choosing::by_patterns(&self.topology, &mut self.choosers);
        match node {
            Node::Exchange(id) => {
                self.topology[id].policy = choosing.for_exchange(vhost, self.topology[id].name());
                self.add_alternate(id);
            }
            Node::Queue(id) => {
                let policies = choosing.for_queue(vhost, self.topology[id].name(), self.topology[id].kind);
                self.topology[id].set_policies(policies);
                self.apply_settings(id);
                self.add_dead_letter_route(id);
            }
        }
    }

    /// Adds a stand-in for the queue's dead-letter exchange, if that is missing.
    fn apply_settings(&mut self, id: QueueId) {
        // The exchange is there after one turn at most.
        let behaviour = loop {
            match self.topology.behaviour_of(&self.topology[id]) {
                Ok(behaviour) => break behaviour,
                Err(missing) => self.exchange(self.topology[id].vhost, &missing),
            };
        };
        self.topology[id].behaviour = behaviour;
        self.topology[id].expires_first = self.topology.expires_first(&self.topology[id]);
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

impl Queue {
    fn set_policies(&mut self, QueuePolicies { kind, policy, operator_policy, replicas }: QueuePolicies) {
        self.kind = kind;
        self.policy = policy;
        self.operator_policy = operator_policy;
        self.replicas = replicas;
    }
}

impl Topology {
    /// Fails with the name of the queue's dead-letter exchange, if that is not there yet.
    pub(super) fn behaviour_of(&self, queue: &Queue) -> Result<Behaviour<DeadLetter>, Name> {
        let behaviour = self.queue_settings(queue).behaviour();
        let vhost = &self.vhosts[queue.vhost];
        let exchange = match &behaviour.dead_letter {
            Some(route) => *vhost.exchanges.get(route.exchange).ok_or_else(|| Name::from(route.exchange))?,
            None => vhost.default_exchange,
        };
        Ok(behaviour.map_route(|route| DeadLetter { exchange, key: route.routing_key.map(Name::from) }))
    }

    pub(super) fn expires_first(&self, queue: &Queue) -> bool {
        queue.behaviour.ttl.is_some_and(|ttl| self.expiry_before(queue, ttl).is_some())
    }
}
