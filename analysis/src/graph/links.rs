//! The edges of the graph: every way from one queue or exchange to another.

use std::cell::OnceCell;

use super::components::Ends;
use crate::budget::Budget;
use crate::keys::Keys;
use crate::routing::Router;
use crate::text::{Map, Set};
use crate::topology::{
    BindingId, Destination, ExchangeId, ExchangeKind, LinkId, Node, Presence, QueueId, Region, Shovel, ShovelId,
    Topology, VhostId,
};

/// A binding whose pattern matches the names of more queues than this is treated like one that lets any key in.
const MOST_NAMED: usize = 100;

/// The steps that matching patterns against the names of queues may take in one graph.
const STEPS_FOR_NAMES: u64 = 20_000_000;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Link {
    pub from: Node,
    pub to: Node,
    pub via: Via,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Via {
    Binding(BindingId),
    DeadLetter(QueueId),
    Alternate,
    Shovel(ShovelId),
    Federation(LinkId),
}

impl Link {
    pub fn numbers(self) -> Ends {
        Ends { from: self.from.number(), to: self.to.number() }
    }
}

impl Topology {
    /// Every route whose ends exist.
    pub(crate) fn links(&self) -> Vec<Link> {
        self.only_drawn(self.all_links())
    }

    /// Those of some regions, in the same order.
    pub(crate) fn links_in(&self, regions: &[Region]) -> Vec<Link> {
        let mut is_inside = vec![false; self.vhosts.len()];
        for vhost in regions.iter().flat_map(|region| region.vhosts(self)) {
            is_inside[vhost] = true;
        }
        self.only_drawn(self.links_from(|vhost| is_inside[vhost]))
    }

    fn only_drawn(&self, mut links: Vec<Link>) -> Vec<Link> {
        // Looking up both ends of every link misses the cache, and most topologies have nothing to leave out.
        if !self.nodes().all(|node| self.is_drawn(node)) {
            links.retain(|link| self.is_drawn(link.from) && self.is_drawn(link.to));
        }
        links
    }

    /// Also the routes that lack an end, and those to a shovel's private queue.
    pub(super) fn all_links(&self) -> Vec<Link> {
        self.links_from(|_| true)
    }

    fn links_from(&self, is_wanted: impl Fn(VhostId) -> bool) -> Vec<Link> {
        let mut linker = Linker {
            topology: self,
            router: Router::new(self),
            budget: Budget::new(STEPS_FOR_NAMES),
            feeders: OnceCell::new(),
            links: Vec::with_capacity(self.bindings.len() + self.queues.len()),
        };
        for (id, _) in self.each_exchange().filter(|(_, exchange)| is_wanted(exchange.vhost)) {
            linker.add_exchange(id);
        }
        for (id, queue) in self.each_queue().filter(|(_, queue)| is_wanted(queue.vhost)) {
            if let Some(route) = &queue.behaviour.dead_letter {
                let link = Link { from: Node::Queue(id), to: Node::Exchange(route.exchange), via: Via::DeadLetter(id) };
                linker.add_outlet(link, id, route.key.as_deref());
            }
        }
        for (id, shovel) in self.each_shovel() {
            if shovel.queue.is_some_and(|queue| is_wanted(self[queue].vhost)) {
                linker.add_shovel(id, shovel);
            }
        }
        for (id, link) in self.federation.each_link() {
            // A policy for every exchange links the built-in ones too, which would only crowd a picture.
            let is_unused = link.to.exchange().is_some_and(|to| self[to].is_built_in() && self[to].bindings.is_empty());
            if !is_unused && is_wanted(self.vhost_of(link.from)) {
                linker.links.push(Link { from: link.from, to: link.to, via: Via::Federation(id) });
            }
        }
        linker.links
    }

    pub(super) fn is_drawn(&self, node: Node) -> bool {
        !matches!(self.presence(node), Presence::Private(_) | Presence::Missing | Presence::Unseen)
    }
}

struct Linker<'a> {
    topology: &'a Topology,
    router: Router<'a>,
    budget: Budget,
    /// For each object, those that hand it a message without publishing it anew.
    feeders: OnceCell<Map<Node, Vec<Node>>>,
    links: Vec<Link>,
}

impl Linker<'_> {
    fn add_exchange(&mut self, id: ExchangeId) {
        let exchange = &self.topology[id];
        let from = Node::Exchange(id);
        for &binding in self.topology.own_bindings_of(id).iter().chain(&exchange.dangling) {
            self.links.push(Link { from, to: self.topology[binding].destination, via: Via::Binding(binding) });
        }
        if let Some(alternate) = exchange.alternate {
            self.links.push(Link { from, to: Node::Exchange(alternate), via: Via::Alternate });
        }
    }

    fn add_shovel(&mut self, id: ShovelId, shovel: &Shovel) {
        let Some(queue) = shovel.queue else { return };
        let from = shovel.source_exchange.map_or(Node::Queue(queue), Node::Exchange);
        let link_to = |to| Link { from, to, via: Via::Shovel(id) };
        match &shovel.destination {
            Destination::Queue(to) => self.links.push(link_to(Node::Queue(*to))),
            Destination::Exchange(to, key) => self.add_outlet(link_to(Node::Exchange(*to)), queue, key.as_deref()),
            Destination::Original(vhost, key) => {
                for to in self.original_exchanges(queue, *vhost) {
                    self.add_outlet(link_to(Node::Exchange(to)), queue, key.as_deref());
                }
            }
            _ => {}
        }
    }

    /// Adds the link by which a queue's messages are sent to an exchange, with `key` or else with their own keys.
    ///
    /// As one node, the default exchange would tie all of a vhost's queues into one component. So a route through it
    /// goes to the queues that its keys name. It ends at the exchange if they name none, or may name any.
    fn add_outlet(&mut self, link: Link, queue: QueueId, key: Option<&str>) {
        let topology = self.topology;
        if !topology.is_default_exchange(link.to) {
            return self.links.push(link);
        }
        let vhost = topology.vhost_of(link.to);
        let mut ends = match key {
            Some(key) => Vec::from_iter(topology.queue_in(vhost, key).map(Node::Queue)),
            None => self.named_by_own_keys(queue, vhost),
        };
        if ends.is_empty() {
            ends.push(link.to);
        }
        self.links.extend(ends.into_iter().map(|to| Link { to, ..link }));
    }

    /// The queues of a vhost that the keys in a queue can name, and its default exchange if those are too many to list.
    fn named_by_own_keys(&self, id: QueueId, vhost: VhostId) -> Vec<Node> {
        let topology = self.topology;
        let queue = &topology[id];
        let any_queue = Node::Exchange(topology.vhosts[vhost].default_exchange);
        let mut ends = Vec::new();
        for &binding in &queue.inbound {
            match self.named_by_binding(binding, vhost) {
                Some(named) => ends.extend(named.into_iter().map(Node::Queue)),
                None => ends.push(any_queue),
            }
        }
        if self.is_addressed_by_name(id) {
            ends.extend(topology.queue_in(vhost, queue.name()).map(Node::Queue));
        }
        // A `local` shovel leaves a message the key that it had.
        if queue.is_named && self.feeders_of(Node::Queue(id)).iter().any(|feeder| feeder.queue().is_some()) {
            ends.push(any_queue);
        }
        ends.sort();
        ends.dedup();
        ends
    }

    /// The queues whose names pass a binding. `None` if nearly any name may.
    fn named_by_binding(&self, binding: BindingId, vhost: VhostId) -> Option<Vec<QueueId>> {
        let topology = self.topology;
        let keys = self.router.bound_keys(binding);
        let Keys::Matching(pattern) = &keys else { return None };
        if let Some(key) = pattern.as_exact() {
            return Some(Vec::from_iter(topology.queue_in(vhost, key)));
        }
        if !pattern.names_a_word() {
            return None;
        }
        let mut named = self.router.named_candidates(vhost, &keys, &self.budget).ok()?;
        self.budget.spend(named.len()).ok()?;
        named.retain(|&queue| pattern.matches(topology[queue].name()));
        (named.len() <= MOST_NAMED).then_some(named)
    }

    /// A client can publish to any queue by its name, but the graph supposes that only where the audit does.
    fn is_addressed_by_name(&self, queue: QueueId) -> bool {
        self.topology[queue].inbound.is_empty() || self.topology[queue].is_named
    }

    /// The namesakes, in a vhost, of the exchanges that the messages in a queue can have been published to.
    fn original_exchanges(&self, queue: QueueId, vhost: VhostId) -> Vec<ExchangeId> {
        let topology = self.topology;
        let mut found = Vec::new();
        let mut pending = vec![Node::Queue(queue)];
        let mut seen = Set::from_iter([Node::Queue(queue)]);
        while let Some(node) = pending.pop() {
            match node {
                Node::Queue(id) if self.is_addressed_by_name(id) => found.push(topology.vhosts[vhost].default_exchange),
                Node::Exchange(id) if topology[id].kind != ExchangeKind::Default => {
                    found.extend(topology.exchange_in(vhost, topology[id].name()));
                }
                _ => {}
            }
            pending.extend(self.feeders_of(node).iter().filter(|&&feeder| seen.insert(feeder)));
        }
        found.sort();
        found.dedup();
        found
    }

    fn feeders_of(&self, node: Node) -> &[Node] {
        let topology = self.topology;
        let feeders = self.feeders.get_or_init(|| {
            let mut feeders = Map::<Node, Vec<Node>>::default();
            for link in self.links.iter().filter(|link| matches!(link.via, Via::Binding(_) | Via::Alternate)) {
                feeders.entry(link.to).or_default().push(link.from);
            }
            for shovel in topology.shovels.iter().filter(|shovel| shovel.delivers_locally()) {
                if let (Some(from), Destination::Queue(to)) = (shovel.queue, &shovel.destination) {
                    feeders.entry(Node::Queue(*to)).or_default().push(Node::Queue(from));
                }
            }
            feeders
        });
        feeders.get(&node).map_or(&[], Vec::as_slice)
    }
}
