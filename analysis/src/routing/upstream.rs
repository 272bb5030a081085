//! The objects from which some route leads to a queue, whatever the keys.

use crate::text::Set;
use crate::topology::{Destination, Node, QueueId, Topology};

/// Routes, sorted by where they lead.
pub(crate) struct Predecessors {
    routes: Vec<Route>,
}

#[derive(Clone, Copy)]
struct Route {
    from: Node,
    to: Node,
}

impl Predecessors {
    /// The routes from these objects, which are those of whole regions.
    pub fn among(topology: &Topology, nodes: impl Iterator<Item = Node>) -> Self {
        let mut routes = Vec::with_capacity(topology.bindings.len() + topology.queues.len());
        for from in nodes {
            topology.each_successor(from, |to| routes.push(Route { from, to }));
        }
        // A shovel that keeps a message's exchange may lead anywhere in its vhost, just as the default exchange does.
        for shovel in &topology.shovels {
            if let (Some(queue), Destination::Original(vhost, _)) = (shovel.queue, &shovel.destination) {
                let to = Node::Exchange(topology.vhosts[*vhost].default_exchange);
                routes.push(Route { from: Node::Queue(queue), to });
            }
        }
        routes.sort_unstable_by_key(|route| route.to.number());
        Self { routes }
    }

    /// The queue itself, and all that leads to it.
    pub fn upstream_of(&self, topology: &Topology, queue: QueueId) -> Set<Node> {
        let mut found = Set::default();
        let mut pending = vec![Node::Queue(queue)];
        while let Some(node) = pending.pop() {
            if !found.insert(node) {
                continue;
            }
            let first = self.routes.partition_point(|route| route.to.number() < node.number());
            pending.extend(self.routes[first..].iter().take_while(|route| route.to == node).map(|route| route.from));
            pending.push(Node::Exchange(topology.vhosts[topology.vhost_of(node)].default_exchange));
        }
        found
    }
}
