//! Makes one topology of several clusters.

use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::model::ClusterName;

use super::Topology;
use super::builder::Member;
use crate::facts::Contents;
use crate::kept_source::KeptSource;
use crate::text::Map;

/// All that was read of one cluster, ready to be [joined](Topology::join) with others.
///
/// A [`Loader`](crate::Loader) makes it.
#[derive(Debug)]
#[must_use]
pub struct NamedCluster {
    name: String,
    hosts: Vec<String>,
    contents: Contents,
    sources: Vec<KeptSource>,
}

impl NamedCluster {
    pub(crate) fn new(name: &str, contents: Contents, sources: Vec<KeptSource>) -> Self {
        Self { name: name.into(), hosts: Vec::new(), contents, sources }
    }

    /// Adds a `host` or a `host:port` by which the URIs of any cluster name this one. Its name is such a host already.
    ///
    /// Where one cluster has a host and another has that host with a port, the port decides.
    pub fn host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Whether this can name a cluster: it has letters, digits, `.`, `_` and `-`, as a host does.
    pub fn is_name(text: &str) -> bool {
        text.starts_with(char::is_alphanumeric) && text.chars().all(|c| c.is_alphanumeric() || ".-_".contains(c))
    }
}

impl Topology {
    /// Joins clusters, so that messages are followed from one to another. No URI is contacted.
    ///
    /// Each keeps its own version, policies, users and vhosts. It fails if two have the same name or the same host.
    ///
    /// ```
    /// # use lagomorph_analysis::{Loader, Publish, Source, Topology};
    /// let eu = "parameters:
    ///   - {component: shovel, name: out, value: {src-uri: 'amqp://', src-queue: orders,
    ///                                            dest-uri: 'amqp://mq.us.example', dest-queue: orders}}";
    /// let topology = Topology::join([
    ///     Loader::new().read_cluster("eu", [Source::text("eu.yaml", eu)])?,
    ///     Loader::new().read_cluster("us", [Source::text("us.yaml", "queues: [{name: orders}]")])?.host("mq.us.example"),
    /// ])?;
    /// let trace = topology.trace(&Publish::new("", "orders").cluster("eu"))?;
    /// assert_eq!(trace.rests_in[0].cluster.as_deref(), Some("us"));
    /// # Ok::<(), lagomorph_core::Error>(())
    /// ```
    pub fn join(clusters: impl IntoIterator<Item = NamedCluster>) -> Result<Self, TopologyError> {
        let mut clusters = Vec::from_iter(clusters);
        clusters.sort_by(|a, b| a.name.cmp(&b.name));
        check_names(&clusters)?;
        let mut all_sources = Vec::new();
        let mut members = Vec::new();
        for NamedCluster { name, hosts, mut contents, sources } in clusters {
            let name = ClusterName::from(name.as_str());
            contents.reading.move_to(Some(&name), all_sources.len() as u32);
            contents.packed.move_after(all_sources.len() as u32);
            all_sources.extend(sources);
            members.push(Member { name: Some(name), hosts, ..Member::of(contents) });
        }
        Ok(Self::build_of(members, all_sources))
    }
}

fn check_names(clusters: &[NamedCluster]) -> Result<(), TopologyError> {
    let invalid = |message: String| Err(TopologyError::new(TopologyErrorKind::Validation, message));
    if clusters.is_empty() {
        return invalid("there is no cluster to join".into());
    }
    // Neither is quoted, since what is wrong with it may be that it is a URI with a login.
    if !clusters.iter().all(|cluster| NamedCluster::is_name(&cluster.name)) {
        return invalid("a cluster's name has only letters, digits, `.`, `_` and `-`".into());
    }
    if let Some(cluster) = clusters.iter().find(|cluster| cluster.hosts.iter().any(|host| host.contains(['/', '@']))) {
        return invalid(format!("a host of cluster `{}` is a URI; it must be a host or host:port", cluster.name));
    }
    if let Some(pair) = clusters.windows(2).find(|pair| pair[0].name == pair[1].name) {
        return invalid(format!("two clusters are named `{}`", pair[0].name));
    }
    let mut owners = Map::default();
    for NamedCluster { name, hosts, .. } in clusters {
        for host in hosts.iter().chain([name]) {
            let owner = *owners.entry(host.trim_matches(['[', ']']).to_ascii_lowercase()).or_insert(name);
            if owner != name {
                return invalid(format!("the host `{host}` is claimed by two clusters, `{owner}` and `{name}`"));
            }
        }
    }
    Ok(())
}
