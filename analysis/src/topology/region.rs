//! The vhosts that a question about one vhost has to look at.

use std::collections::BTreeSet;
use std::mem;

use lagomorph_core::model::Gap;
use petgraph::unionfind::UnionFind;

use super::{Destination, ExchangeId, Node, QueueId, Topology, VhostId};
use crate::text::Set;

/// The exchanges and queues of some vhosts that no shovel or federation link connects with any other.
#[derive(Debug, Default)]
pub(crate) struct Region {
    pub exchanges: Vec<ExchangeId>,
    pub queues: Vec<QueueId>,
}

impl Region {
    pub fn size(&self) -> usize {
        self.exchanges.len() + self.queues.len()
    }

    /// The exchanges, then the queues.
    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        self.exchanges.iter().copied().map(Node::Exchange).chain(self.queues.iter().copied().map(Node::Queue))
    }

    /// Its vhosts, each at least once. Every vhost has exchanges.
    pub fn vhosts(&self, topology: &Topology) -> impl Iterator<Item = VhostId> {
        self.exchanges.iter().map(|&id| topology[id].vhost)
    }

    /// Whether all its vhosts are among those with these names.
    pub fn is_within(&self, topology: &Topology, names: &Set<&str>) -> bool {
        self.vhosts(topology).all(|vhost| names.contains(topology.vhosts[vhost].name.as_str()))
    }
}

/// A topology, divided so that no message passes from one region to another.
pub(crate) struct Regions {
    /// One for each vhost. A region is kept at its leader, and those of its other vhosts are empty.
    all: Vec<Region>,
    /// For each vhost, the one that stands for its region.
    leaders: Vec<VhostId>,
}

impl Regions {
    pub fn new(topology: &Topology) -> Self {
        let leaders = leaders(topology);
        let mut all: Vec<_> = leaders.iter().map(|_| Region::default()).collect();
        for (id, exchange) in topology.each_exchange() {
            all[leaders[exchange.vhost]].exchanges.push(id);
        }
        for (id, queue) in topology.each_queue() {
            all[leaders[queue.vhost]].queues.push(id);
        }
        Self { all, leaders }
    }

    /// A number below that of the vhosts, which is the same for the vhosts of one region.
    pub fn number(&self, vhost: VhostId) -> usize {
        self.leaders[vhost]
    }

    pub fn iter(&self) -> impl Iterator<Item = &Region> {
        self.all.iter()
    }

    pub fn of(&self, vhost: VhostId) -> &Region {
        &self.all[self.number(vhost)]
    }

    /// The regions of the vhosts that have this name, or with `None` all regions.
    pub fn around(topology: &Topology, vhost: Option<&str>) -> Vec<Region> {
        let mut regions = Self::new(topology);
        let Some(name) = vhost else { return regions.all };
        let wanted: BTreeSet<_> = topology.vhosts_called(name).map(|vhost| regions.leaders[vhost]).collect();
        wanted.into_iter().map(|leader| mem::take(&mut regions.all[leader])).collect()
    }
}

/// The vhosts of each region.
pub(crate) struct LinkedVhosts {
    leaders: Vec<VhostId>,
    /// By their leader.
    members: Vec<Vec<VhostId>>,
}

impl LinkedVhosts {
    pub fn new(topology: &Topology) -> Self {
        let leaders = leaders(topology);
        let mut members = vec![Vec::new(); leaders.len()];
        for (vhost, &leader) in leaders.iter().enumerate() {
            members[leader].push(vhost);
        }
        Self { leaders, members }
    }

    /// This vhost, and the others of its region.
    pub fn with(&self, vhost: VhostId) -> &[VhostId] {
        &self.members[self.leaders[vhost]]
    }
}

/// For each vhost, the one that stands for its region.
fn leaders(topology: &Topology) -> Vec<VhostId> {
    let mut joined = UnionFind::new(topology.vhosts.len());
    for shovel in &topology.shovels {
        let to = match shovel.destination {
            Destination::Queue(queue) => topology[queue].vhost,
            Destination::Exchange(exchange, _) => topology[exchange].vhost,
            Destination::Original(vhost, _) => vhost,
            Destination::Elsewhere(_)
            | Destination::MissingVhost(_)
            | Destination::Unresolved(_)
            | Destination::Unusable(_)
            | Destination::Keyless => continue,
        };
        let from = shovel.queue.map(|queue| topology[queue].vhost);
        // A finding about a shovel also concerns the vhost that owns it.
        let owner = topology.owner(&shovel.entry.origin).vhost_ids.get(shovel.entry.vhost_name()).copied();
        for vhost in from.into_iter().chain(owner) {
            joined.union(vhost, to);
        }
    }
    for link in &topology.federation.links {
        joined.union(topology.vhost_of(link.from), topology.vhost_of(link.to));
    }
    joined.into_labeling()
}

impl Topology {
    /// The gaps that can bear on this vhost's region, or with `None` all.
    pub(crate) fn gaps_around(&self, vhost: Option<&str>) -> Vec<&Gap> {
        if vhost.is_none() || self.gaps().is_empty() {
            return self.gaps().iter().collect();
        }
        let leaders = leaders(self);
        let regions_of = |name: Option<&str>| {
            BTreeSet::from_iter(name.into_iter().flat_map(|name| self.vhosts_called(name)).map(|id| leaders[id]))
        };
        let asked = regions_of(vhost);
        let can_bear = |gap: &&Gap| {
            // A shovel can take messages from any vhost, whichever vhost it is in.
            gap.concerns(vhost) || gap.section == "parameters" || !regions_of(gap.vhost.as_deref()).is_disjoint(&asked)
        };
        self.gaps().iter().filter(can_bear).collect()
    }
}
