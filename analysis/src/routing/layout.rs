//! The coarse shape of a topology, whatever the keys: which objects hang together, and what comes before what.

use petgraph::unionfind::UnionFind;

use crate::threads::Threads;
use crate::topology::{Destination, ExchangeId, ExchangeKind, Node, Queue, Region, Topology};

/// A position among the parts of a topology.
pub(crate) type PartId = usize;

/// Stands for the part of a number that no object has, or of an object that the layout leaves out.
const NO_PART: u32 = u32::MAX;

/// Divides a topology into parts: the sets of queues and exchanges that routes connect.
///
/// The default exchange would tie a whole vhost together, so it is a part of its own.
pub(crate) struct Layout {
    /// By [`Node::number`].
    parts: Vec<u32>,
    /// For each part, how many objects and routes it has.
    sizes: Vec<usize>,
    /// By [`Node::number`]. Every route leads to a higher rank, unless it closes a cycle.
    ranks: Vec<u32>,
}

impl Layout {
    pub fn new(topology: &Topology) -> Self {
        Self::among(topology, &Vec::from_iter(topology.nodes()))
    }

    /// A layout that knows nothing of the objects outside one region.
    pub fn of_region(topology: &Topology, region: &Region) -> Self {
        Self::among(topology, &Vec::from_iter(region.nodes()))
    }

    fn among(topology: &Topology, nodes: &[Node]) -> Self {
        let graph = Successors::new(topology, nodes);
        let (unranked, ranks) = Threads::for_objects(nodes.len())
            .join(|| Self::unranked(topology, nodes, &graph), || graph.ranks(topology, nodes));
        Self { ranks, ..unranked }
    }

    fn unranked(topology: &Topology, nodes: &[Node], graph: &Successors) -> Self {
        let mut joined = UnionFind::<u32>::new(topology.node_numbers());
        for &node in nodes.iter().filter(|&&node| !topology.is_default_exchange(node)) {
            for &next in graph.of(node).iter().filter(|&&next| !topology.is_default_exchange(next)) {
                joined.union(node.number(), next.number());
            }
        }
        let mut parts = vec![NO_PART; topology.node_numbers()];
        let mut sizes = Vec::new();
        for &node in nodes {
            let leader = joined.find_mut(node.number()) as usize;
            if parts[leader] == NO_PART {
                parts[leader] = sizes.len() as u32;
                sizes.push(0);
            }
            let part = parts[leader];
            parts[node.number() as usize] = part;
            sizes[part as usize] += 1 + graph.of(node).len();
            if topology.is_default_exchange(node) {
                // It has a route to every queue.
                sizes[part as usize] += topology.vhosts[topology.vhost_of(node)].queues.len();
            }
        }
        Self { parts, sizes, ranks: Vec::new() }
    }

    pub fn part(&self, node: Node) -> PartId {
        self.parts[node.number() as usize] as PartId
    }

    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    pub fn rank(&self, node: Node) -> u32 {
        self.ranks[node.number() as usize]
    }
}

impl Topology {
    /// The exchanges and queues that one binding or the alternate of an exchange leads to.
    pub(crate) fn onward(&self, id: ExchangeId) -> impl Iterator<Item = Node> {
        let bound = self[id].bindings.iter().map(|&binding| self[binding].destination);
        bound.chain(self[id].alternate.map(Node::Exchange))
    }

    /// Hands over the end of each route from an object.
    pub(super) fn each_successor(&self, node: Node, take: impl FnMut(Node)) {
        match node {
            Node::Exchange(id) => self.onward(id).for_each(take),
            Node::Queue(id) => {
                let pulling = self.federation.leaving(node).iter().map(|&link| self.federation[link].to);
                ways_out(self, &self[id]).chain(pulling).for_each(take);
            }
        }
    }
}

/// For each node, the nodes that one route leads to.
struct Successors {
    all: Vec<Node>,
    /// By [`Node::number`].
    ranges: Vec<std::ops::Range<u32>>,
}

impl Successors {
    fn new(topology: &Topology, nodes: &[Node]) -> Self {
        let mut all = Vec::with_capacity(topology.bindings.len() + topology.queues.len());
        let mut ranges = vec![0..0; topology.node_numbers()];
        for &node in nodes {
            let first = all.len() as u32;
            topology.each_successor(node, |next| all.push(next));
            ranges[node.number() as usize] = first..all.len() as u32;
        }
        Self { all, ranges }
    }

    fn of(&self, node: Node) -> &[Node] {
        let range = &self.ranges[node.number() as usize];
        &self.all[range.start as usize..range.end as usize]
    }

    /// The reverse of the order in which a depth-first walk leaves the nodes.
    fn ranks(&self, topology: &Topology, nodes: &[Node]) -> Vec<u32> {
        let mut ranks = vec![0; topology.node_numbers()];
        let mut is_seen = vec![false; topology.node_numbers()];
        let mut next_rank = topology.node_numbers() as u32;
        let mut path = Vec::new();
        let is_fed = |node: &&Node| !matches!(node, Node::Exchange(id) if !topology[*id].is_fed);
        // The walk starts where clients publish, so a cycle is closed by the route that leads back towards them.
        for &root in nodes.iter().filter(|node| !is_fed(node)).chain(nodes.iter().filter(is_fed)) {
            if !std::mem::replace(&mut is_seen[root.number() as usize], true) {
                path.push((root, self.of(root).iter()));
            }
            while let Some((node, untried)) = path.last_mut() {
                // From the last to the first, so that siblings end up in their own order.
                let Some(&next) = untried.next_back() else {
                    ranks[node.number() as usize] = next_rank;
                    next_rank -= 1;
                    path.pop();
                    continue;
                };
                if !std::mem::replace(&mut is_seen[next.number() as usize], true) {
                    path.push((next, self.of(next).iter()));
                }
            }
        }
        ranks
    }
}

/// Where a queue's dead letters and shovels lead.
fn ways_out<'a>(topology: &'a Topology, queue: &'a Queue) -> impl Iterator<Item = Node> + 'a {
    let end = |exchange: ExchangeId, key: Option<&str>| {
        let name = key.filter(|_| topology[exchange].kind == ExchangeKind::Default);
        let named = name.and_then(|name| topology.queue_in(topology[exchange].vhost, name));
        named.map_or(Node::Exchange(exchange), Node::Queue)
    };
    let dead_letters = queue.behaviour.dead_letter.as_ref().map(|route| end(route.exchange, route.key.as_deref()));
    let shovelled = queue.shovels.iter().filter_map(move |&id| match &topology.shovels[id].destination {
        Destination::Queue(to) => Some(Node::Queue(*to)),
        Destination::Exchange(to, key) => Some(end(*to, key.as_deref())),
        _ => None,
    });
    dead_letters.into_iter().chain(shovelled)
}
