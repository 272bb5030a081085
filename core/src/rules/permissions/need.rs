//! One right on one thing.

use std::fmt;

use crate::model::Right;
use crate::rules::built_in;

/// What a right is checked on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    /// A queue. The empty name stands for one that the broker will make up.
    Queue(String),
    /// An exchange. The empty name is the default exchange.
    Exchange(String),
    /// A routing key or a binding's key, on a topic exchange.
    Topic {
        /// The exchange.
        exchange: String,
        /// The key. In a binding's, `*` and `#` are plain text to the permission.
        key: String,
    },
}

impl Resource {
    /// The text that a pattern is held against. For a queue that has no name yet, it is how that name will start.
    pub fn name(&self) -> &str {
        match self {
            Self::Queue(name) if name.is_empty() => built_in::SERVER_NAME_PREFIX,
            Self::Queue(name) => name,
            Self::Exchange(name) => built_in::spelt_out(name),
            Self::Topic { key, .. } => key,
        }
    }

    /// The broker's word for it: `queue`, `exchange` or `topic`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Queue(_) => "queue",
            Self::Exchange(_) => "exchange",
            Self::Topic { .. } => "topic",
        }
    }

    /// Whether it is a queue whose name the broker makes up, and so differs each time.
    pub fn is_server_named(&self) -> bool {
        matches!(self, Self::Queue(name) if name.is_empty() || built_in::is_server_named(name))
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(name) if name.is_empty() => f.write_str("a server-named queue"),
            Self::Topic { exchange, key } => write!(f, "key `{key}` of exchange `{exchange}`"),
            _ => write!(f, "{} `{}`", self.kind(), self.name()),
        }
    }
}

/// A right that the broker checks.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Need {
    /// Which of the user's patterns must match.
    pub right: Right,
    /// What it must match.
    pub resource: Resource,
}

impl Need {
    /// A right on a queue.
    pub fn on_queue(right: Right, queue: &str) -> Self {
        Self { right, resource: Resource::Queue(queue.into()) }
    }

    /// A right on an exchange.
    pub fn on_exchange(right: Right, exchange: &str) -> Self {
        Self { right, resource: Resource::Exchange(exchange.into()) }
    }

    /// A right on a key of a topic exchange.
    pub fn on_topic(right: Right, exchange: &str, key: &str) -> Self {
        Self { right, resource: Resource::Topic { exchange: exchange.into(), key: key.into() } }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.right.name(), self.resource)
    }
}
