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
        let mut links = Vec::with_capacity(self.bindings.len() + self.queues.len());
        self.each_drawn_link(|_| true, |link| links.push(link));
        links
    }

    /// Hands over those of some regions, in the same order.
    pub(crate) fn each_link_in(&self, regions: &[Region], take: impl FnMut(Link)) {
        let mut is_inside = vec![false; self.vhosts.len()];
        for vhost in regions.iter().flat_map(|region| region.vhosts(self)) {
            is_inside[vhost] = true;
        }
        self.each_drawn_link(|vhost| is_inside[vhost], take);
    }

    fn each_drawn_link(&self, is_wanted: impl Fn(VhostId) -> bool, mut take: impl FnMut(Link)) {
        // Looking up both ends of every link misses the cache, and most topologies have nothing to leave out.
        let is_all_drawn = self.nodes().all(|node| self.is_drawn(node));
        self.each_link(is_wanted, &mut |link| {
            if is_all_drawn || (self.is_drawn(link.from) && self.is_drawn(link.to)) {
                take(link);
            }
        });
    }

    /// Hands over every route from the wanted vhosts, even one that lacks an end or leads to a shovel's private queue.
    pub(super) fn each_link(&self, is_wanted: impl Fn(VhostId) -> bool, take: &mut dyn FnMut(Link)) {
        let budget = Budget::new(STEPS_FOR_NAMES);
        let mut linker = Linker { topology: self, router: Router::new(self), budget, feeders: OnceCell::new(), take };
        for (id, _) in self.each_exchange().filter(|(_, exchange)| is_wanted(exchange.vhost)) {
            self.links_of_exchange(id).for_each(|link| linker.add(link));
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
                linker.add(Link { from: link.from, to: link.to, via: Via::Federation(id) });
            }
        }
    }

    /// Its bindings and its alternate.
    fn links_of_exchange(&self, id: ExchangeId) -> impl Iterator<Item = Link> {
        let from = Node::Exchange(id);
        let bindings = self.own_bindings_of(id).iter().chain(&self[id].dangling);
        let bound =
            bindings.map(move |&binding| Link { from, to: self[binding].destination, via: Via::Binding(binding) });
        bound.chain(self[id].alternate.map(|alternate| Link {
            from,
            to: Node::Exchange(alternate),
            via: Via::Alternate,
        }))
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
    take: &'a mut dyn FnMut(Link),
}

impl Linker<'_> {
    fn add(&mut self, link: Link) {
        (self.take)(link);
    }

    fn add_shovel(&mut self, id: ShovelId, shovel: &Shovel) {
        let Some(queue) = shovel.queue else { return };
        let from = shovel.source_exchange.map_or(Node::Queue(queue), Node::Exchange);
        let link_to = |to| Link { from, to, via: Via::Shovel(id) };
        match &shovel.destination {
            Destination::Queue(to) => self.add(link_to(Node::Queue(*to))),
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
            return self.add(link);
        }
        let vhost = topology.vhost_of(link.to);
        if let Some(key) = key {
            return self.add(Link { to: topology.queue_in(vhost, key).map_or(link.to, Node::Queue), ..link });
        }
        let mut ends = self.named_by_own_keys(queue, vhost);
        if ends.is_empty() {
            ends.push(link.to);
        }
        ends.into_iter().for_each(|to| self.add(Link { to, ..link }));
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
            for link in topology.each_exchange().flat_map(|(id, _)| topology.links_of_exchange(id)) {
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
