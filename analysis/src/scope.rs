//! How much of a topology an answer is about.

use lagomorph_core::model::Gap;

use crate::topology::{Topology, VhostId};

/// How many objects somebody declared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Census {
    /// The queues.
    pub queues: usize,
    /// The exchanges, without those that every vhost has.
    pub exchanges: usize,
}

impl Topology {
    /// Counts the objects of this vhost, or with `None` of all.
    pub fn census(&self, vhost: Option<&str>) -> Census {
        let is_counted = |own: VhostId| self.is_asked_about(own, vhost);
        let queues = self.queues().filter(|queue| is_counted(queue.vhost));
        let exchanges = self.exchanges().filter(|exchange| !exchange.is_built_in() && is_counted(exchange.vhost));
        Census { queues: queues.count(), exchanges: exchanges.count() }
    }

    /// Whether a vhost is in view, and has this name if there is one.
    pub(crate) fn is_asked_about(&self, id: VhostId, name: Option<&str>) -> bool {
        let vhost = &self.vhosts[id];
        name.is_none_or(|name| vhost.name == name) && self.only_in_view().is_none_or(|only| only.id == vhost.cluster)
    }

    /// The vhost that a question means if it names none: the only one, as in a per-vhost export, or else `/`.
    pub fn default_vhost(&self) -> &str {
        let mut vhosts = self.vhosts();
        match (vhosts.next(), vhosts.next()) {
            (Some(only), None) => only,
            _ => "/",
        }
    }

    /// The [gaps](Self::routing_gaps) that may hide an effect from a diff with a later topology, each once.
    pub fn diff_gaps<'a>(&'a self, later: &'a Self, vhost: Option<&str>) -> Vec<&'a Gap> {
        routing_gaps_of([self, later], vhost)
    }
}

/// The routing gaps of some topologies, each once.
pub(crate) fn routing_gaps_of<'a>(
    topologies: impl IntoIterator<Item = &'a Topology>,
    vhost: Option<&str>,
) -> Vec<&'a Gap> {
    let mut gaps = Vec::from_iter(topologies.into_iter().flat_map(|topology| topology.routing_gaps(vhost)));
    gaps.sort_by_key(|gap| (&gap.cluster, &gap.section, &gap.vhost, &gap.reason));
    gaps.dedup();
    gaps
}
