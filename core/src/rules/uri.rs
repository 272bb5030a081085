//! How the broker reads the AMQP URI of a shovel or a federation upstream.

use std::collections::BTreeSet;
use std::fmt;

use percent_encoding::percent_decode_str;

use crate::model::DEFAULT_VHOST;
use crate::redact;

/// An AMQP URI without its login.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AmqpUri {
    authority: String,
    path: Option<String>,
    query: String,
    has_login: bool,
    uses_tls: bool,
}

/// Why a URI names no vhost that can exist.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum VhostFault {
    /// The URI ends in `/`, which names the vhost with the empty name.
    Empty,
    /// The vhost has a `/` that is not percent-encoded.
    RawSlash,
    /// The vhost is not UTF-8 once it is decoded.
    NotUtf8,
}

impl AmqpUri {
    /// Reads a URI, unless it starts with neither `amqp://` nor `amqps://`.
    pub fn parse(uri: &str) -> Option<Self> {
        let without_login = redact::uri(uri);
        let rest = without_login.strip_prefix("amqp://").or(without_login.strip_prefix("amqps://"))?;
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = match address.split_once('/') {
            Some((authority, path)) => (authority, Some(path.to_owned())),
            None => (address, None),
        };
        let uses_tls = without_login.starts_with("amqps://");
        Some(Self { authority: authority.into(), path, query: query.into(), has_login: uri.contains('@'), uses_tls })
    }

    /// The host with its port. If it is empty, the URI means the broker that holds it.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    /// Whether it names this `host` or `host:port`.
    pub fn is_at(&self, address: &str) -> bool {
        let host = match self.authority.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => host,
            _ => &self.authority,
        };
        [&self.authority, host, host.trim_matches(['[', ']'])].iter().any(|own| own.eq_ignore_ascii_case(address))
    }

    /// Whether it connects to this `host:port`. A URI that names no port has that of its scheme.
    pub fn connects_to(&self, address: &str) -> bool {
        let Some((host, port)) = address.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) else {
            return false;
        };
        let usual_port = if self.uses_tls { "5671" } else { "5672" };
        self.authority.eq_ignore_ascii_case(address)
            || (port == usual_port && self.authority.eq_ignore_ascii_case(host))
    }

    /// Whether its host is the machine of whichever node reads it.
    pub fn is_loopback(&self) -> bool {
        OwnAddresses::LOOPBACK.iter().any(|host| self.is_at(host))
    }

    /// Whether it names neither a host nor a login, and so connects as the user who sets it.
    pub fn connects_as_its_author(&self) -> bool {
        self.authority.is_empty() && !self.has_login
    }

    /// The vhost that it names in AMQP 0-9-1, which is its path.
    pub fn vhost(&self) -> Result<String, VhostFault> {
        match self.path.as_deref() {
            None => Ok(DEFAULT_VHOST.into()),
            Some("") => Err(VhostFault::Empty),
            Some(path) if path.contains('/') => Err(VhostFault::RawSlash),
            Some(path) => decoded(path),
        }
    }

    /// The vhost that it names for a federation upstream. With no path that is the upstream's own vhost, and not `/`.
    pub fn upstream_vhost(&self, own: &str) -> Result<String, VhostFault> {
        if self.path.is_none() { Ok(own.into()) } else { self.vhost() }
    }

    /// The vhost that it names in AMQP 1.0, which is in its query.
    pub(super) fn amqp10_vhost(&self) -> Result<String, VhostFault> {
        let named = self.query.split('&').find_map(|pair| pair.strip_prefix("hostname=vhost:"));
        named.map_or(Ok(DEFAULT_VHOST.into()), decoded)
    }
}

/// The addresses by which a URI, which a node connects to, leads back to that node's own cluster.
#[derive(Debug, Clone, Default)]
pub(crate) struct OwnAddresses {
    /// The hosts that the client talks to.
    pub hosts: Vec<String>,
    /// The ports that the nodes listen on. Empty where they are not known.
    pub ports: BTreeSet<u16>,
}

impl OwnAddresses {
    const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
    /// Those of AMQP, without and with TLS.
    const DEFAULT_PORTS: [u16; 2] = [5672, 5671];

    /// The host must be one of these or the node's loopback, and a port that no node listens on is another broker's.
    pub fn include(&self, uri: &AmqpUri) -> bool {
        let is_own_host = self.hosts.iter().any(|host| uri.is_at(host));
        if self.ports.is_empty() {
            return is_own_host;
        }
        let is_own_port = match uri.authority().rsplit_once(':').and_then(|(_, port)| port.parse().ok()) {
            Some(port) => self.ports.contains(&port),
            None => Self::DEFAULT_PORTS.iter().any(|port| self.ports.contains(port)),
        };
        is_own_port && (is_own_host || uri.is_loopback())
    }
}

fn decoded(vhost: &str) -> Result<String, VhostFault> {
    percent_decode_str(vhost).decode_utf8().map(Into::into).map_err(|_| VhostFault::NotUtf8)
}

impl fmt::Display for VhostFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "its URI ends in `/`, which names the empty vhost; `/%2f` names `/`",
            Self::RawSlash => "its URI has a `/` in the vhost, which must be written `%2f`",
            Self::NotUtf8 => "the vhost in its URI is not UTF-8",
        })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("amqp://", Ok("/"))]
    #[case("amqp:///%2F", Ok("/"))]
    #[case("amqp:///a%20b?heartbeat=5", Ok("a b"))]
    #[case("amqps://app:s3cret@MQ:5671/shop", Ok("shop"))]
    #[case("amqp://mq/", Err(VhostFault::Empty))]
    #[case("amqp://mq//", Err(VhostFault::RawSlash))]
    #[case("amqp:///%ff", Err(VhostFault::NotUtf8))]
    fn the_vhost_is_the_path(#[case] uri: &str, #[case] vhost: Result<&str, VhostFault>) {
        assert_eq!(AmqpUri::parse(uri).unwrap().vhost(), vhost.map(String::from));
    }

    #[rstest]
    #[case("amqps://app:s3cret@MQ:5671/shop", "mq", true)]
    #[case("amqp://mq:5672", "mq:5672", true)]
    #[case("amqp://mq:5672", "mq:5673", false)]
    #[case("amqp://[::1]:5672", "::1", true)]
    #[case("amqp://[::1]", "::1", true)]
    #[case("amqp://localhost", "mq", false)]
    fn a_host_is_named_with_or_without_its_port(#[case] uri: &str, #[case] address: &str, #[case] is_at: bool) {
        assert_eq!(AmqpUri::parse(uri).unwrap().is_at(address), is_at);
    }
}
