//! What each cluster of a topology has for itself: its version, its sources' facts, and its names.

use std::collections::BTreeMap;
use std::ops::Range;

use lagomorph_core::Version;
use lagomorph_core::model::{self, ClusterName, Gap, Origin};

use super::objects::{ExchangeId, QueueId, VhostId};
use crate::facts::{Facts, Form};
use crate::text::Name;

/// A position among the clusters of a topology, which are in name order.
pub(crate) type ClusterId = usize;

#[derive(Debug)]
pub(crate) struct Cluster {
    pub id: ClusterId,
    /// Only a joined cluster has one. Each of its entries has the same in its `origin`.
    pub name: Option<ClusterName>,
    /// The hosts by which the URIs of any cluster name it, besides its name.
    pub hosts: Vec<String>,
    /// The version that its sources state.
    pub stated_version: Option<String>,
    /// The version whose rules gave its objects their settings.
    pub rules_version: Version,
    pub facts: Facts,
    pub vhost_ids: BTreeMap<Name, VhostId>,
    pub exchanges: Vec<ExchangeId>,
    pub queues: Vec<QueueId>,
    /// The runs of the topology's bindings that are its own.
    pub bindings: Vec<Range<usize>>,
}

/// An entry of the model, which knows its cluster.
pub(crate) trait Entry {
    fn origin(&self) -> &Origin;
}

macro_rules! entries {
    ($($kind:ident),*) => {$(
        impl Entry for model::$kind {
            fn origin(&self) -> &Origin {
                &self.origin
            }
        }
    )*};
}

entries!(Vhost, User, Permission, TopicPermission, Policy, Parameter, GlobalParameter, ExchangeDefinition, Binding);

impl Cluster {
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn version(&self) -> Option<Version> {
        self.stated_version.as_ref()?.parse().ok()
    }

    /// Its own among the entries of one section of `Topology::declared`.
    pub fn own<'a, T: Entry>(&self, entries: &'a [T]) -> &'a [T] {
        &entries[self.positions(entries)]
    }

    /// The positions of those.
    pub fn positions<T: Entry>(&self, entries: &[T]) -> Range<usize> {
        let first = entries.partition_point(|entry| entry.origin().cluster.as_deref() < self.name());
        first..entries.partition_point(|entry| entry.origin().cluster.as_deref() <= self.name())
    }

    pub fn vhosts(&self) -> impl Iterator<Item = &str> {
        self.vhost_ids.keys().map(|name| &**name)
    }

    /// The gap that hides some of a section, in one of its vhosts or in any.
    pub fn gap(&self, section: &str, vhost: Option<&str>) -> Option<&Gap> {
        self.facts.gaps.iter().find(|gap| gap.hides(section, vhost))
    }

    /// Whether its objects were read from a running broker, which therefore accepted them.
    pub fn is_from_broker(&self) -> bool {
        self.facts.form != Form::HandWritten
    }

    /// The words that follow something of its own in a sentence. There are none unless it is joined.
    pub fn suffix(&self) -> String {
        self.name().map(|name| format!(" in cluster `{name}`")).unwrap_or_default()
    }
}
