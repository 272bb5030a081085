//! Where an object comes from: its cluster, and its place in a file.

use std::ops::Deref;
use std::sync::Arc;

/// The vhost of an object that names none, unless its reader is told of another.
pub const DEFAULT_VHOST: &str = "/";

/// Where an object comes from. It is no part of RabbitMQ's format, so it is neither sent nor serialised.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Origin {
    /// The cluster that it is in. With none, it is in whichever cluster is being looked at.
    pub cluster: Option<ClusterName>,
    /// The entry that it was read from.
    pub place: Option<Place>,
}

impl Origin {
    /// The origin of an object that was read from this entry.
    pub fn at(place: Place) -> Self {
        Self { cluster: None, place: Some(place) }
    }
}

/// An object is the same wherever it is written down, so the place does not count.
impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        self.cluster == other.cluster
    }
}

/// The name of a cluster, which all its objects share.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClusterName(Arc<String>);

impl From<&str> for ClusterName {
    fn from(name: &str) -> Self {
        Self(Arc::new(name.into()))
    }
}

impl Deref for ClusterName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// An entry of a source. It becomes a line and a column only when something is said about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The position of the source among those that were read together.
    pub source: u32,
    /// The entry's section. `None` stands for the document itself.
    pub section: Option<Section>,
    /// The position of the entry in its section.
    pub index: u32,
}

/// One of the lists of a definitions file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "Each is named after its key in the file.")]
pub enum Section {
    Vhosts,
    Users,
    Permissions,
    TopicPermissions,
    Exchanges,
    Queues,
    Bindings,
    Policies,
    Parameters,
    GlobalParameters,
}

impl Section {
    /// Every section.
    pub const ALL: [Self; 10] = [
        Self::Vhosts,
        Self::Users,
        Self::Permissions,
        Self::TopicPermissions,
        Self::Exchanges,
        Self::Queues,
        Self::Bindings,
        Self::Policies,
        Self::Parameters,
        Self::GlobalParameters,
    ];

    /// The section with this key.
    pub fn named(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|section| section.key() == key)
    }

    /// Its key in a file.
    pub fn key(self) -> &'static str {
        match self {
            Self::Vhosts => "vhosts",
            Self::Users => "users",
            Self::Permissions => "permissions",
            Self::TopicPermissions => "topic_permissions",
            Self::Exchanges => "exchanges",
            Self::Queues => "queues",
            Self::Bindings => "bindings",
            Self::Policies => "policies",
            Self::Parameters => "parameters",
            Self::GlobalParameters => "global_parameters",
        }
    }
}
