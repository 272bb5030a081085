//! What the broker refuses to everybody, with the same `ACCESS_REFUSED` as for a missing right.

use std::fmt;

use super::activity::Activity;
use super::need::Resource;
use crate::rules::built_in;

/// Why no permission allows something.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ban {
    /// It publishes to an internal exchange.
    InternalExchange,
    /// It binds, declares or deletes the default exchange.
    DefaultExchange,
    /// It creates an object, or deletes an exchange, whose name starts with `amq.`.
    ReservedName,
}

impl Activity {
    /// Why nobody may do this, given whether its [`keyed_exchange`](Self::keyed_exchange) is internal.
    pub fn ban(&self, is_internal: bool) -> Option<Ban> {
        match self {
            Self::Publish { .. } => is_internal.then_some(Ban::InternalExchange),
            Self::Bind { source, destination, .. } => {
                let is_default = source.is_empty() || *destination == Resource::Exchange(String::new());
                is_default.then_some(Ban::DefaultExchange)
            }
            Self::DeclareExchange { exchange, .. } | Self::Delete(Resource::Exchange(exchange)) => {
                let reserved = built_in::is_reserved(exchange).then_some(Ban::ReservedName);
                if exchange.is_empty() { Some(Ban::DefaultExchange) } else { reserved }
            }
            Self::DeclareQueue { queue, .. } => built_in::is_reserved(queue).then_some(Ban::ReservedName),
            Self::Consume { .. } | Self::Delete(_) => None,
        }
    }
}

impl fmt::Display for Ban {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InternalExchange => "the exchange is internal, so no client may publish to it",
            Self::DefaultExchange => "no client may bind, declare or delete the default exchange",
            Self::ReservedName => "names that start with `amq.` are the broker's own",
        })
    }
}
