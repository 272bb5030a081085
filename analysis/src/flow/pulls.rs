//! Which links between queues take messages, by what is supposed of the queues' consumers.

use lagomorph_core::rules::federation::Demand;

use super::class::Class;
use crate::topology::{LinkId, Node, QueueId, Topology};

/// What a question supposes of consumers, which no topology shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Consumers {
    /// They keep up, and a queue that kills by itself has none. This is for what is expected to happen.
    Usual,
    /// Any queue may have some, and they may fall behind. This is for what can happen.
    Any,
}

/// A link that takes messages out of a queue.
pub(crate) struct Pull {
    pub link: LinkId,
    pub to: QueueId,
}

impl Consumers {
    /// The links that take a class of messages out of a queue.
    pub fn pulls(self, topology: &Topology, from: QueueId, class: &Class) -> Vec<Pull> {
        let links = topology.federation.leaving(Node::Queue(from));
        let mut pulls = Vec::new();
        if links.is_empty() || !self.at_upstream(topology, from, class).leaves_messages() {
            return pulls;
        }
        for &link in links {
            if let Some(to) = topology.federation[link].to.queue()
                && self.at_downstream(topology, to).draws()
            {
                pulls.push(Pull { link, to });
            }
        }
        pulls
    }

    fn at_upstream(self, topology: &Topology, queue: QueueId, class: &Class) -> Demand {
        let is_consumed = class.is_pulled || !topology[queue].shovels.is_empty();
        match self {
            _ if !is_consumed => Demand::Absent,
            Self::Usual => Demand::KeepsUp,
            Self::Any => Demand::FallsBehind,
        }
    }

    fn at_downstream(self, topology: &Topology, queue: QueueId) -> Demand {
        match self {
            Self::Usual if topology[queue].kills_by_itself() => Demand::Absent,
            Self::Usual => Demand::KeepsUp,
            Self::Any => Demand::FallsBehind,
        }
    }
}
