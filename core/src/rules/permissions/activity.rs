//! What a client does, and the rights that it takes.

use std::fmt;

use super::need::{Need, Resource};
use crate::Version;
use crate::model::{Binding, DestinationType, ExchangeDefinition, Fields, Right};
use crate::rules::keys;
use crate::rules::versions::checks_copy_keys;

/// The name that a client consumes from to get direct replies. It is no queue, and takes no right.
const DIRECT_REPLIES: &str = "amq.rabbitmq.reply-to";

/// Something that a client does in a vhost.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Activity {
    /// Publishing. Nothing is checked on the exchanges and queues that the message then passes.
    Publish {
        /// The exchange.
        exchange: String,
        /// The routing key, and then any in the `CC` and `BCC` headers. There is none if they are not known.
        keys: Vec<String>,
    },
    /// Consuming from a queue, getting one message from it, or purging it.
    Consume {
        /// The queue.
        queue: String,
    },
    /// Creating a queue. To declare one that exists takes only the first of its needs.
    DeclareQueue {
        /// Its name, or the empty one for the broker to choose.
        queue: String,
        /// The one in its arguments. One that a policy gives takes no right.
        dead_letter_exchange: Option<String>,
    },
    /// Creating an exchange. To declare one that exists takes only the first of its needs.
    DeclareExchange {
        /// Its name.
        exchange: String,
        /// The one in its arguments.
        alternate_exchange: Option<String>,
    },
    /// Deleting a queue or an exchange.
    Delete(Resource),
    /// Adding a binding, or removing one.
    Bind {
        /// The exchange that it leads from.
        source: String,
        /// The queue or the exchange that it leads to.
        destination: Resource,
        /// Its key.
        key: String,
    },
}

impl Activity {
    /// Publishing with one key.
    pub fn publish(exchange: &str, routing_key: &str) -> Self {
        Self::Publish { exchange: exchange.into(), keys: vec![routing_key.into()] }
    }

    /// Creating a queue with these arguments.
    pub fn declare_queue(queue: &str, arguments: &Fields) -> Self {
        let dead_letter_exchange = arguments.text(keys::DEAD_LETTER_EXCHANGE.argument).map(String::from);
        Self::DeclareQueue { queue: queue.into(), dead_letter_exchange }
    }

    /// Creating this exchange.
    pub fn declare_exchange(exchange: &ExchangeDefinition) -> Self {
        let alternate_exchange = exchange.arguments.text(keys::ALTERNATE_EXCHANGE.argument).map(String::from);
        Self::DeclareExchange { exchange: exchange.name.clone(), alternate_exchange }
    }

    /// Adding or removing this binding.
    pub fn bind(binding: &Binding) -> Self {
        let destination = match binding.destination_type {
            DestinationType::Exchange => Resource::Exchange(binding.destination.clone()),
            _ => Resource::Queue(binding.destination.clone()),
        };
        Self::Bind { source: binding.source.clone(), destination, key: binding.routing_key.clone() }
    }

    /// The rights on queues and exchanges that it takes, in the order that the broker checks them.
    pub fn needs(&self) -> Vec<Need> {
        match self {
            Self::Publish { exchange, .. } => vec![Need::on_exchange(Right::Write, exchange)],
            Self::Consume { queue } if queue == DIRECT_REPLIES => Vec::new(),
            Self::Consume { queue } => vec![Need::on_queue(Right::Read, queue)],
            Self::DeclareQueue { queue, dead_letter_exchange } => {
                needs_to_create(Resource::Queue(queue.clone()), dead_letter_exchange.as_deref())
            }
            Self::DeclareExchange { exchange, alternate_exchange } => {
                needs_to_create(Resource::Exchange(exchange.clone()), alternate_exchange.as_deref())
            }
            Self::Delete(resource) => vec![Need { right: Right::Configure, resource: resource.clone() }],
            Self::Bind { source, destination, .. } => vec![
                Need { right: Right::Write, resource: destination.clone() },
                Need::on_exchange(Right::Read, source),
            ],
        }
    }

    /// The exchange that it publishes to or binds from.
    pub fn keyed_exchange(&self) -> Option<&str> {
        match self {
            Self::Publish { exchange, .. } | Self::Bind { source: exchange, .. } => Some(exchange),
            _ => None,
        }
    }

    /// Its [`needs`](Self::needs), and its [`topic_needs`](Self::topic_needs) if `is_topic` holds for its exchange.
    pub fn all_needs(&self, version: Version, is_topic: impl FnOnce(&str) -> bool) -> Vec<Need> {
        let mut needs = self.needs();
        if self.keyed_exchange().is_some_and(is_topic) {
            needs.extend(self.topic_needs(version));
        }
        needs
    }

    /// The further rights that it takes if its [`keyed_exchange`](Self::keyed_exchange) is of the type `topic`.
    pub fn topic_needs(&self, version: Version) -> Vec<Need> {
        match self {
            Self::Publish { exchange, keys } => {
                let checked = if checks_copy_keys(version) { keys.len() } else { 1 };
                keys.iter().take(checked).map(|key| Need::on_topic(Right::Write, exchange, key)).collect()
            }
            Self::Bind { source, key, .. } => vec![Need::on_topic(Right::Read, source, key)],
            _ => Vec::new(),
        }
    }
}

/// An outlet takes messages out of the new object and publishes them, so its creator must be allowed both.
fn needs_to_create(resource: Resource, outlet: Option<&str>) -> Vec<Need> {
    let mut needs = vec![Need { right: Right::Configure, resource: resource.clone() }];
    if let Some(exchange) = outlet {
        needs.extend([Need { right: Right::Read, resource }, Need::on_exchange(Right::Write, exchange)]);
    }
    needs
}

/// It completes "may ...".
impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Publish { exchange, keys } => {
                write!(f, "publish to {}", Resource::Exchange(exchange.clone()))?;
                keys.first().map_or(Ok(()), |key| write!(f, " with key `{key}`"))
            }
            Self::Consume { queue } => write!(f, "consume from {}", Resource::Queue(queue.clone())),
            Self::DeclareQueue { queue, .. } => write!(f, "declare {}", Resource::Queue(queue.clone())),
            Self::DeclareExchange { exchange, .. } => write!(f, "declare {}", Resource::Exchange(exchange.clone())),
            Self::Delete(resource) => write!(f, "delete {resource}"),
            Self::Bind { source, destination, key } => {
                write!(f, "bind {destination} to {} with key `{key}`", Resource::Exchange(source.clone()))
            }
        }
    }
}
