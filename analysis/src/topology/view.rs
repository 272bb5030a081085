//! Which of a topology's clusters a question is about, and which one an object or an entry is in.

use std::slice;

use lagomorph_core::Version;
use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::model::{Gap, Origin, Place};

use super::Topology;
use super::cluster::Cluster;
use super::objects::VhostId;
use crate::dialect::Anchor;
use crate::text;

impl Topology {
    /// The names of the clusters that were [joined](Self::join), in order. A topology of one source has none.
    pub fn joined_clusters(&self) -> impl Iterator<Item = &str> {
        self.clusters.iter().filter_map(Cluster::name)
    }

    /// The RabbitMQ version that the sources of a joined cluster state.
    pub fn version_of(&self, cluster: &str) -> Option<Version> {
        self.cluster_called(cluster).ok()?.version()
    }

    /// Keeps questions to one of the joined clusters: names are looked up there, a trace starts there unless its
    /// publish says otherwise, and an audit or a graph shows what concerns it. Messages are still followed everywhere.
    pub fn looking_at(mut self, cluster: &str) -> Result<Self, TopologyError> {
        self.focus = Some(self.cluster_called(cluster)?.id);
        Ok(self)
    }

    /// The cluster that questions are [kept to](Self::looking_at).
    pub fn looked_at(&self) -> Option<&str> {
        self.clusters[self.focus?].name()
    }

    pub(crate) fn is_joined(&self) -> bool {
        self.clusters[0].name.is_some()
    }

    /// The clusters that a question is about if it names none.
    pub(crate) fn in_view(&self) -> &[Cluster] {
        self.focus.map_or(&self.clusters, |id| slice::from_ref(&self.clusters[id]))
    }

    /// The first of those, for the questions that are asked of one cluster alone.
    pub(crate) fn home(&self) -> &Cluster {
        &self.in_view()[0]
    }

    /// The cluster that is in view, unless there are several.
    pub(crate) fn only_in_view(&self) -> Option<&Cluster> {
        if let [only] = self.in_view() { Some(only) } else { None }
    }

    /// The cluster of this name, or with `None` those in view.
    pub(crate) fn within(&self, cluster: Option<&str>) -> Result<&[Cluster], TopologyError> {
        cluster.map_or(Ok(self.in_view()), |name| self.cluster_called(name).map(slice::from_ref))
    }

    /// A topology of one source also goes by the name that the source gives its cluster.
    pub(crate) fn cluster_called(&self, name: &str) -> Result<&Cluster, TopologyError> {
        let is_it = |cluster: &&Cluster| cluster.name().or(cluster.facts.cluster_name.as_deref()) == Some(name);
        self.clusters.iter().find(is_it).ok_or_else(|| {
            let known = if self.is_joined() {
                format!("The clusters are {}.", text::list(self.joined_clusters()))
            } else {
                "No clusters are joined.".into()
            };
            TopologyError::new(TopologyErrorKind::Analysis, format!("there is no cluster `{name}`. {known}"))
        })
    }

    pub(crate) fn cluster_of(&self, vhost: VhostId) -> &Cluster {
        &self.clusters[self.vhosts[vhost].cluster]
    }

    /// The cluster that an entry belongs to.
    pub(crate) fn owner(&self, origin: &Origin) -> &Cluster {
        let id = self.clusters.binary_search_by(|cluster| cluster.name().cmp(&origin.cluster.as_deref()));
        &self.clusters[id.unwrap_or_default()]
    }

    /// The resource that an entry was made from, if it was made from one.
    pub(crate) fn anchor(&self, place: Option<Place>) -> Option<&Anchor> {
        self.clusters.iter().find_map(|cluster| cluster.facts.anchor(place))
    }

    /// The gap that hides some of a section in a vhost.
    pub(crate) fn gap_in(&self, section: &str, vhost: VhostId) -> Option<&Gap> {
        self.cluster_of(vhost).gap(section, Some(&self.vhosts[vhost].name))
    }
}
