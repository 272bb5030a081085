//! The one place that says which cluster and which vhost a URI means.

use lagomorph_core::model::{Parameter, Subject};
use lagomorph_core::rules::shovel::{ShovelEnd, Side, uris_in};
use lagomorph_core::rules::uri::{AmqpUri, VhostFault};

use super::Topology;
use super::cluster::Cluster;
use super::endpoint::{Elsewhere, Endpoint, NamedVhost, Unresolved};
use super::objects::VhostId;
use crate::text::is_placeholder;

impl Endpoint {
    pub fn of_shovel(shovel: &Parameter, side: Side, topology: &Topology) -> Self {
        let end = ShovelEnd::of(shovel, side);
        let owner = topology.owner(&shovel.origin);
        let cluster_at = |uri: &AmqpUri| if end.is_local() { Some(owner) } else { topology.cluster_at(uri, owner) };
        Self::common(end.uris().map(|uri| Self::of_uri(uri, cluster_at, |uri| end.vhost(uri))))
    }

    pub fn of_upstream(upstream: &Parameter, topology: &Topology) -> Self {
        let cluster_at = |uri: &AmqpUri| topology.cluster_at(uri, topology.owner(&upstream.origin));
        let vhost_of = |uri: &AmqpUri| uri.upstream_vhost(upstream.vhost_name());
        Self::common(uris_in(&upstream.value["uri"]).map(|uri| Self::of_uri(uri, cluster_at, vhost_of)))
    }

    fn of_uri<'a>(
        text: &str,
        cluster_at: impl Fn(&AmqpUri) -> Option<&'a Cluster>,
        vhost_of: impl Fn(&AmqpUri) -> Result<String, VhostFault>,
    ) -> Self {
        let Some(uri) = AmqpUri::parse(text) else {
            return if is_placeholder(text) {
                Self::Unconfirmed(Elsewhere::Placeholder)
            } else {
                Self::Unresolved(Unresolved::NotAmqp)
            };
        };
        match (vhost_of(&uri), cluster_at(&uri)) {
            (Err(fault), _) => Self::Unresolved(Unresolved::Vhost(fault)),
            (Ok(_), None) => Self::Unconfirmed(Elsewhere::Host(uri.authority().into())),
            (Ok(vhost), _) if is_placeholder(&vhost) => Self::Unconfirmed(Elsewhere::Placeholder),
            (Ok(vhost), Some(cluster)) => Self::Local(NamedVhost { cluster: cluster.id, name: vhost }),
        }
    }

    /// A list of alternative URIs is local only if they all are, and name the same vhost.
    fn common(alternatives: impl Iterator<Item = Self>) -> Self {
        let all: Vec<Self> = alternatives.collect();
        if let Some(doubtful) = all.iter().find(|end| !matches!(end, Self::Local(_))) {
            return doubtful.clone();
        }
        match all.first() {
            None => Self::Unresolved(Unresolved::NoUri),
            Some(first) if all.iter().all(|end| end == first) => first.clone(),
            Some(_) => Self::Unresolved(Unresolved::SeveralVhosts),
        }
    }
}

impl Topology {
    /// The vhost that one end of a shovel names, if that end is known to be in a cluster of this topology.
    pub fn vhost_of_shovel_end(&self, shovel: &Parameter, side: Side) -> Option<Subject> {
        let Endpoint::Local(named) = Endpoint::of_shovel(shovel, side, self) else { return None };
        Some(Subject::vhost(&named.name).in_cluster(self.clusters[named.cluster].name()))
    }

    /// The vhost that a URI names, if the topology has it.
    pub(crate) fn vhost_at(&self, named: &NamedVhost) -> Option<VhostId> {
        self.clusters[named.cluster].vhost_ids.get(named.name.as_str()).copied()
    }

    /// The cluster that a URI leads to, when a node of `owner` connects to it.
    fn cluster_at<'a>(&'a self, uri: &AmqpUri, owner: &'a Cluster) -> Option<&'a Cluster> {
        if uri.authority().is_empty() {
            return Some(owner);
        }
        let has_port = |cluster: &&Cluster| cluster.hosts.iter().any(|host| uri.connects_to(host));
        let has_host = |cluster: &&Cluster| {
            cluster.hosts.iter().map(String::as_str).chain(cluster.name()).any(|host| uri.is_at(host))
        };
        let named = self.clusters.iter().find(has_port).or_else(|| self.clusters.iter().find(has_host));
        // A local host, such as `localhost`, may well mean another machine to each cluster.
        named.or_else(|| owner.facts.local_hosts.iter().any(|host| uri.is_at(host)).then_some(owner))
    }
}
