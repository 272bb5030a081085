//! Where the URIs of a shovel or a federation upstream point.

use std::fmt;

use lagomorph_core::model::Parameter;
use lagomorph_core::rules::shovel::{ShovelEnd, uris_in};
use lagomorph_core::rules::uri::{AmqpUri, VhostFault};

use crate::text::is_placeholder;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Endpoint {
    /// This cluster, in this vhost.
    Local(String),
    /// A host that is not known to be this cluster.
    Unconfirmed(Elsewhere),
    Unresolved(Unresolved),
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

impl Endpoint {
    pub fn of_shovel(end: ShovelEnd<'_>, local_hosts: &[String]) -> Self {
        let is_here = |uri: &AmqpUri| end.is_local() || is_at_any(uri, local_hosts);
        Self::common(end.uris().map(|uri| Self::of_uri(uri, is_here, |uri| end.vhost(uri))))
    }

    pub fn of_upstream(upstream: &Parameter, local_hosts: &[String]) -> Self {
        let is_here = |uri: &AmqpUri| is_at_any(uri, local_hosts);
        let vhost_of = |uri: &AmqpUri| uri.upstream_vhost(upstream.vhost_name());
        Self::common(uris_in(&upstream.value["uri"]).map(|uri| Self::of_uri(uri, is_here, vhost_of)))
    }

    fn of_uri(
        text: &str,
        is_here: impl Fn(&AmqpUri) -> bool,
        vhost_of: impl Fn(&AmqpUri) -> Result<String, VhostFault>,
    ) -> Self {
        let Some(uri) = AmqpUri::parse(text) else {
            return if is_placeholder(text) {
                Self::Unconfirmed(Elsewhere::Placeholder)
            } else {
                Self::Unresolved(Unresolved::NotAmqp)
            };
        };
        match vhost_of(&uri) {
            Err(fault) => Self::Unresolved(Unresolved::Vhost(fault)),
            Ok(_) if !is_here(&uri) => Self::Unconfirmed(Elsewhere::Host(uri.authority().into())),
            Ok(vhost) if is_placeholder(&vhost) => Self::Unconfirmed(Elsewhere::Placeholder),
            Ok(vhost) => Self::Local(vhost),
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

fn is_at_any(uri: &AmqpUri, hosts: &[String]) -> bool {
    uri.authority().is_empty() || hosts.iter().any(|host| uri.is_at(host))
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
