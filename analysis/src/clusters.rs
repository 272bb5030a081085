//! The topologies of sources that feed more than one cluster, each judged by itself.

use lagomorph_core::error::TopologyError;

use crate::topology::Topology;

/// One topology for each cluster of some sources, by name. Only manifests and Terraform plans can have more than one.
#[derive(Debug)]
pub struct Clusters(pub(crate) Vec<Topology>);

impl From<Topology> for Clusters {
    fn from(topology: Topology) -> Self {
        Self(vec![topology])
    }
}

impl Clusters {
    /// The topologies. Where there are several, each has its [`cluster_name`](Topology::cluster_name).
    pub fn topologies(&self) -> &[Topology] {
        &self.0
    }

    /// Fails, with their names, if there are several.
    pub fn into_only(mut self) -> Result<Topology, TopologyError> {
        if self.0.len() == 1
            && let Some(only) = self.0.pop()
        {
            return Ok(only);
        }
        Err(self.are_too_many())
    }

    pub(crate) fn are_too_many(&self) -> TopologyError {
        TopologyError::several_clusters(self.0.iter().filter_map(Topology::cluster_name))
    }

    /// Fails as [`Topology::require_vhost`] does, unless some cluster has the vhost.
    pub fn require_vhost(&self, name: &str) -> Result<(), TopologyError> {
        self.0.iter().map(|topology| topology.require_vhost(name)).reduce(Result::or).unwrap_or(Ok(()))
    }
}
