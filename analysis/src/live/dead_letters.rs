//! Which queues get the dead letters of which.

use lagomorph_core::model::Fields;
use lagomorph_core::rules::has_wildcard;

use crate::routing::Router;
use crate::text::{Groups, Map, Name, Set};
use crate::topology::{ExchangeId, ExchangeKind, Node, Queue, QueueId, Topology};

/// The dead-letter routes of a topology. Queues that dead-letter alike share one, which is followed once.
#[derive(Default)]
pub(crate) struct DeadLetterRoutes {
    routes: Vec<Route>,
    from: Map<QueueId, usize>,
    into: Map<QueueId, Vec<usize>>,
}

struct Route {
    sources: Vec<QueueId>,
    targets: Vec<QueueId>,
}

/// How dead letters set out.
#[derive(PartialEq, Eq, Hash)]
struct Start {
    exchange: ExchangeId,
    /// `None` if they can have any key.
    keys: Option<Vec<Name>>,
}

impl DeadLetterRoutes {
    pub fn of(router: &Router<'_>) -> Self {
        let mut by_start = Groups::default();
        for (id, queue) in router.topology.each_queue() {
            if let Some(start) = Start::of(router.topology, queue) {
                by_start.entry(start).or_default().push(id);
            }
        }
        let mut all = Self::default();
        for (position, (start, sources)) in by_start.into_iter().enumerate() {
            let targets = start.targets(router);
            all.from.extend(sources.iter().map(|&source| (source, position)));
            for &target in &targets {
                all.into.entry(target).or_default().push(position);
            }
            all.routes.push(Route { sources, targets });
        }
        all
    }

    /// The queues that may get this one's dead letters.
    pub fn targets_of(&self, queue: QueueId) -> &[QueueId] {
        self.from.get(&queue).map(|&route| self.routes[route].targets.as_slice()).unwrap_or_default()
    }

    /// The other queues whose dead letters this one may get.
    pub fn sources_of(&self, queue: QueueId) -> impl Iterator<Item = QueueId> + '_ {
        let routes = self.into.get(&queue).into_iter().flatten();
        routes.flat_map(|&route| &self.routes[route].sources).copied().filter(move |source| *source != queue)
    }
}

impl Start {
    fn of(topology: &Topology, queue: &Queue) -> Option<Self> {
        let route = queue.behaviour.dead_letter.as_ref()?;
        let keys = match &route.key {
            Some(key) => Some(vec![key.clone()]),
            // Every key goes the same way from a fanout, so all the queues that use one can share a route.
            None if topology[route.exchange].kind == ExchangeKind::Fanout => None,
            None => arriving_keys(topology, queue),
        };
        Some(Self { exchange: route.exchange, keys })
    }

    fn targets(&self, router: &Router<'_>) -> Vec<QueueId> {
        let topology = router.topology;
        let mut targets = Vec::new();
        let mut visited = Set::default();
        let mut pending = vec![self.exchange];
        while let Some(id) = pending.pop() {
            if !visited.insert(id) {
                continue;
            }
            let exchange = &topology[id];
            if exchange.kind == ExchangeKind::Default {
                targets.extend(self.keys.iter().flatten().filter_map(|name| topology.queue_in(exchange.vhost, name)));
            }
            let bindings = match &self.keys {
                Some(keys) if exchange.kind.routes_by_key() => router.matching(id, keys, &Fields::default()),
                _ => exchange.bindings.clone(),
            };
            if bindings.is_empty() {
                pending.extend(exchange.alternate);
            }
            for binding in bindings {
                match topology[binding].destination {
                    Node::Queue(queue) => targets.push(queue),
                    Node::Exchange(next) => pending.push(next),
                }
            }
        }
        targets.sort_unstable();
        targets.dedup();
        targets
    }
}

/// The keys with which messages come to a queue, if its bindings spell them all out.
fn arriving_keys(topology: &Topology, queue: &Queue) -> Option<Vec<Name>> {
    let mut keys = vec![Name::from(queue.name())];
    for binding in queue.inbound.iter().map(|&id| &topology[id]) {
        let is_exact = match topology[binding.source].kind {
            ExchangeKind::Direct => true,
            ExchangeKind::Topic => !has_wildcard(&binding.key),
            _ => false,
        };
        if !is_exact {
            return None;
        }
        keys.push(binding.key.clone());
    }
    Some(keys)
}
