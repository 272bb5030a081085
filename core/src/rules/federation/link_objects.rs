//! The exchange, the queue and the bindings that a link between exchanges keeps at its upstream.

use crate::model::ExchangeDefinition;

/// The type of a link's exchange.
pub const LINK_TYPE: &str = "x-federation-upstream";

/// The argument that a link adds to each binding that it makes.
pub const BOUND_FROM: &str = "x-bound-from";

const PREFIX: &str = "federation: ";

/// Whether a queue or an exchange has the name of one that a link keeps.
pub fn is_link_object(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// The `max-hops` that a link's exchange enforces, if it says.
pub fn max_hops_of(exchange: &ExchangeDefinition) -> Option<u64> {
    exchange.arguments.get("x-max-hops")?.as_u64()
}

/// All that goes into the names of a link's objects, apart from the name of the downstream's cluster.
#[derive(Debug, Clone, Copy)]
pub struct LinkName<'a> {
    /// The upstream's vhost.
    pub upstream_vhost: &'a str,
    /// The upstream exchange.
    pub upstream: &'a str,
    /// The downstream's vhost.
    pub downstream_vhost: &'a str,
    /// The downstream exchange.
    pub downstream: &'a str,
}

impl LinkName<'_> {
    /// How the names begin for every link from this upstream.
    pub fn start(self) -> String {
        format!("{PREFIX}{} -> ", self.upstream)
    }

    /// The name of the cluster from which such a link would keep an exchange with this name, if any would.
    pub fn cluster_in(self, exchange: &str) -> Option<&str> {
        // A link that starts again takes the other letter, so that no message is missed in between.
        let queue = exchange.strip_suffix(" A").or(exchange.strip_suffix(" B"))?;
        let target = queue.strip_prefix(&self.start())?;
        if self.upstream_vhost != self.downstream_vhost {
            target.strip_suffix(&format!(":{}:{}", self.downstream_vhost, self.downstream))
        } else if self.upstream != self.downstream {
            target.strip_suffix(&format!(":{}", self.downstream))
        } else {
            Some(target)
        }
    }
}
