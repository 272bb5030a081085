use serde::Serialize;
use std::fmt;

/// The kinds of object that a plan manages. Each may depend only on those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ObjectKind {
    /// A virtual host.
    Vhost,
    /// A user.
    User,
    /// One limit of a user.
    UserLimit,
    /// A user's rights in a vhost.
    Permission,
    /// A user's rights on a topic exchange.
    TopicPermission,
    /// A parameter of the cluster.
    GlobalParameter,
    /// One limit of a vhost.
    VhostLimit,
    /// An exchange.
    Exchange,
    /// A queue or a stream.
    Queue,
    /// A binding.
    Binding,
    /// A policy. It comes after the bindings, so that the dead letters that it causes have somewhere to go.
    Policy,
    /// An operator policy.
    OperatorPolicy,
    /// A shovel, a federation upstream or any other parameter of a vhost.
    Parameter,
}

/// What tells one object from all others.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub struct ObjectId {
    /// What it is.
    pub kind: ObjectKind,
    /// The vhost that it is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Option<String>,
    /// Its name. For a permission or a user's limit that is the user, and for a binding the source.
    pub name: String,
    /// A parameter's component, a limit's name, a topic permission's exchange, or the rest of a binding in words.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub qualifier: String,
}

impl ObjectId {
    pub(super) fn new(kind: ObjectKind, vhost: Option<&str>, name: &str) -> Self {
        Self { kind, vhost: vhost.map(Into::into), name: name.into(), qualifier: String::new() }
    }

    pub(super) fn qualified(self, qualifier: impl Into<String>) -> Self {
        Self { qualifier: qualifier.into(), ..self }
    }

    pub(super) fn sibling(&self, kind: ObjectKind, name: &str) -> Self {
        Self::new(kind, self.vhost.as_deref(), name)
    }

    pub(super) fn vhost(&self) -> &str {
        self.vhost.as_deref().unwrap_or_default()
    }

    pub(super) fn is_policy(&self) -> bool {
        matches!(self.kind, ObjectKind::Policy | ObjectKind::OperatorPolicy)
    }

    pub(super) fn is_shovel(&self) -> bool {
        self.kind == ObjectKind::Parameter && self.qualifier == "shovel"
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, vhost, name, qualifier } = self;
        match kind {
            ObjectKind::Vhost => write!(f, "vhost `{name}`"),
            ObjectKind::User => write!(f, "user `{name}`"),
            ObjectKind::UserLimit => write!(f, "limit `{qualifier}` of user `{name}`"),
            ObjectKind::Permission => write!(f, "permission of `{name}`"),
            ObjectKind::TopicPermission => write!(f, "topic permission of `{name}` on `{qualifier}`"),
            ObjectKind::GlobalParameter => write!(f, "global parameter `{name}`"),
            ObjectKind::VhostLimit => write!(f, "limit `{name}`"),
            ObjectKind::Exchange => write!(f, "exchange `{name}`"),
            ObjectKind::Queue => write!(f, "queue `{name}`"),
            ObjectKind::Binding => write!(f, "binding of `{name}` {qualifier}"),
            ObjectKind::Policy => write!(f, "policy `{name}`"),
            ObjectKind::OperatorPolicy => write!(f, "operator policy `{name}`"),
            ObjectKind::Parameter => write!(f, "{qualifier} `{name}`"),
        }?;
        vhost.iter().try_for_each(|vhost| write!(f, " in `{vhost}`"))
    }
}
