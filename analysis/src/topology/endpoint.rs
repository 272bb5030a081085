//! Where the URIs of a shovel or a federation upstream point.

use std::fmt;

use lagomorph_core::rules::uri::VhostFault;

use super::cluster::ClusterId;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Endpoint {
    /// A cluster of this topology, which need not be the one that holds the URI.
    Local(NamedVhost),
    /// A host that is not known to be any of them.
    Unconfirmed(Elsewhere),
    Unresolved(Unresolved),
}

/// A vhost that a URI names, whether or not it exists.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct NamedVhost {
    pub cluster: ClusterId,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Elsewhere {
    Host(String),
    /// A template fills in the URI, or its vhost, later.
    Placeholder,
}

/// Why no vhost can be told, or exist.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Unresolved {
    NoUri,
    NotAmqp,
    SeveralVhosts,
    Vhost(VhostFault),
}

impl fmt::Display for Elsewhere {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(host) => write!(f, "`{host}`"),
            Self::Placeholder => f.write_str("a placeholder"),
        }
    }
}

impl fmt::Display for Unresolved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoUri => f.write_str("it has no URI"),
            Self::NotAmqp => f.write_str("its URI does not start with amqp:// or amqps://"),
            Self::SeveralVhosts => f.write_str("its URIs name different vhosts"),
            Self::Vhost(fault) => fault.fmt(f),
        }
    }
}
