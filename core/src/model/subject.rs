//! How findings, traces and graphs refer to an object.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An object in a broker, by name. The alternate form, `{:#}`, also says which cluster it is in, if it has one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Subject {
    /// What it is.
    pub kind: SubjectKind,
    /// Its vhost. Users, vhosts and nodes have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vhost: Option<String>,
    /// Its name. The default exchange's is empty.
    pub name: String,
    /// Its cluster, where several are joined.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
}

/// The kinds of [`Subject`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SubjectKind {
    /// A queue or a stream.
    Queue,
    /// An exchange.
    Exchange,
    /// A policy.
    Policy,
    /// An operator policy.
    OperatorPolicy,
    /// A dynamic shovel.
    Shovel,
    /// Any other runtime parameter.
    Parameter,
    /// A user.
    User,
    /// A virtual host.
    Vhost,
    /// A member of the cluster.
    Node,
}

impl Subject {
    /// A reference to an object. The vhost is ignored for a user, a vhost or a node.
    pub fn new(kind: SubjectKind, vhost: &str, name: &str) -> Self {
        let has_vhost = !matches!(kind, SubjectKind::User | SubjectKind::Vhost | SubjectKind::Node);
        Self { kind, vhost: has_vhost.then(|| vhost.to_owned()), name: name.to_owned(), cluster: None }
    }

    /// The object of this name in a cluster, or with `None` in whichever is being looked at.
    #[must_use]
    pub fn in_cluster(self, cluster: Option<&str>) -> Self {
        Self { cluster: cluster.map(Into::into), ..self }
    }

    /// The vhost that it is in, or that it is. A user has none.
    pub fn home(&self) -> Option<&str> {
        if self.kind == SubjectKind::Vhost { Some(&self.name) } else { self.vhost.as_deref() }
    }

    /// A reference to a user.
    pub fn user(name: &str) -> Self {
        Self::new(SubjectKind::User, "", name)
    }

    /// A reference to a vhost.
    pub fn vhost(name: &str) -> Self {
        Self::new(SubjectKind::Vhost, "", name)
    }
}

impl fmt::Display for SubjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Queue => "queue",
            Self::Exchange => "exchange",
            Self::Policy => "policy",
            Self::OperatorPolicy => "operator policy",
            Self::Shovel => "shovel",
            Self::Parameter => "parameter",
            Self::User => "user",
            Self::Vhost => "vhost",
            Self::Node => "node",
        })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            SubjectKind::Exchange if self.name.is_empty() => f.write_str("the default exchange")?,
            kind => write!(f, "{kind} `{}`", self.name)?,
        }
        match &self.cluster {
            Some(cluster) if f.alternate() => write!(f, " in cluster `{cluster}`"),
            _ => Ok(()),
        }
    }
}
