//! The part of a region that decides what comes to one queue.

use crate::routing::Predecessors;
use crate::text::Set;
use crate::topology::{Node, QueueId, Region, Topology};

/// A flow that is kept to this has all that the whole region's has for the queue, and for every way into it.
pub(crate) struct Catchment {
    /// Every object from which a message may get to the queue, and perhaps some more.
    pub(super) upstream: Region,
    /// Those, and the objects that a flow must enter to tell where clients are expected to publish.
    pub(super) within: Set<Node>,
}

impl Catchment {
    pub fn of(topology: &Topology, region: &Region, queue: QueueId) -> Self {
        let mut within = Predecessors::among(topology, region.nodes()).upstream_of(topology, queue);
        let upstream = Region {
            exchanges: region.exchanges.iter().copied().filter(|&id| within.contains(&Node::Exchange(id))).collect(),
            queues: region.queues.iter().copied().filter(|&id| within.contains(&Node::Queue(id))).collect(),
        };
        // Whether clients publish to an exchange that routes lead into depends on all of its bindings.
        for &exchange in upstream.exchanges.iter().filter(|&&id| topology[id].is_fed) {
            within.extend(topology.onward(exchange));
        }
        Self { upstream, within }
    }
}
