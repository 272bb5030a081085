//! The objects that an audit judges.

use crate::text::Set;
use crate::topology::{Cluster, QueueId, Region, Regions, Topology, VhostId};

pub(super) struct Purview {
    /// Those in which keys are followed.
    pub regions: Vec<Region>,
    /// For each cluster, the queues that exist under a name of their own, outside the spared vhosts.
    queues: Vec<Vec<QueueId>>,
    /// For each vhost, whether it is spared.
    is_spared: Vec<bool>,
}

impl Purview {
    /// Keys are followed only `around` one vhost if that is given. Nothing reliable is said of the `spared` vhosts.
    pub fn new(topology: &Topology, around: Option<&str>, spared: &Set<&str>) -> Self {
        let is_spared = Vec::from_iter(topology.vhosts.iter().map(|vhost| spared.contains(vhost.name.as_str())));
        let mut regions = Regions::around(topology, around);
        regions.retain(|region| !region.is_within(topology, spared));
        let is_judged = |&id: &QueueId| topology[id].is_listed() && !is_spared[topology[id].vhost];
        let of_cluster = |cluster: &Cluster| cluster.queues.iter().copied().filter(is_judged).collect();
        Self { regions, queues: topology.clusters.iter().map(of_cluster).collect(), is_spared }
    }

    /// For rules that follow no keys.
    pub fn without_regions(topology: &Topology) -> Self {
        Self { regions: Vec::new(), ..Self::new(topology, None, &Set::default()) }
    }

    pub fn queues_of(&self, cluster: &Cluster) -> &[QueueId] {
        &self.queues[cluster.id]
    }

    pub fn spares(&self, vhost: VhostId) -> bool {
        self.is_spared[vhost]
    }
}
