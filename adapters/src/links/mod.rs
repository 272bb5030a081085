//! The transports, each behind its feature, and the choice among them by a URL's scheme.

#[cfg(feature = "memory")]
pub(crate) mod memory;
#[cfg(feature = "amqp")]
mod rabbitmq;
#[cfg(feature = "redis")]
mod redis;
#[cfg(any(feature = "amqp", feature = "redis"))]
mod tls;

use std::sync::Arc;

use lagomorph_core::{Error, Result};

use crate::channel::Node;

/// The node that a URL names. No error quotes the URL, which may hold a password.
pub(crate) fn node_at(url: &str) -> Result<Arc<dyn Node>> {
    match scheme_of(url).as_str() {
        #[cfg(feature = "amqp")]
        "amqp" | "amqps" => Ok(Arc::new(rabbitmq::RabbitMqNode::new(url)?)),
        #[cfg(feature = "memory")]
        "memory" => Ok(Arc::new(memory::MemoryNode::new(url)?)),
        #[cfg(feature = "redis")]
        "redis" | "rediss" => Ok(Arc::new(self::redis::RedisNode::new(url)?)),
        other => Err(no_transport_for(other)),
    }
}

/// The start of a URL, in lower case. It is empty if there is none.
pub(crate) fn scheme_of(url: &str) -> String {
    let (scheme, _rest) = url.split_once("://").unwrap_or_default();
    scheme.to_ascii_lowercase()
}

fn no_transport_for(scheme: &str) -> Error {
    let feature = match scheme {
        "amqp" | "amqps" => "amqp",
        "memory" => "memory",
        "redis" | "rediss" => "redis",
        _ => {
            let problem = "the URL is not like amqp://user:password@host:5672/vhost, redis://host:6379/0 or memory://";
            return Error::InvalidInput(problem.into());
        }
    };
    Error::InvalidInput(format!("a URL that starts with {scheme}:// needs the `{feature}` feature of `lagomorph`"))
}
