//! What a shovel does where one of its ends speaks AMQP 1.0.
//!
//! RabbitMQ 3.13 speaks it through a plugin, which knows only the first version of addresses. From 4.0 the broker
//! itself speaks it, and from 4.2 a shovel converts messages as the broker does.

use std::fmt;

use percent_encoding::percent_decode_str;

use crate::Version;

/// What the address of an end names.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Address {
    /// The queue or the exchange.
    pub target: Target,
    /// Whether it is of the second version: `/queues/…` or `/exchanges/…`.
    pub is_v2: bool,
}

/// The object at an [`Address`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    /// A queue.
    Queue {
        /// Its name.
        name: String,
        /// Whether the broker declares it, as it does for `/queue/NAME` and for a bare name.
        is_declared: bool,
    },
    /// An exchange.
    Exchange {
        /// Its name.
        name: String,
        /// What a source binds with, or a destination publishes with. A message's own key is never used.
        key: String,
    },
}

impl Address {
    /// `None` for an address that names nothing which a shovel can reach.
    pub fn parse(text: &str) -> Option<Self> {
        let v1 = |part: &str| part.replace("%2F", "/");
        let v2 = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let parts: Vec<&str> = text.split('/').collect();
        let target = match parts[..] {
            [name] | ["", "queue", name] => Target::Queue { name: v1(name), is_declared: true },
            ["", "amq", "queue", name] => Target::Queue { name: v1(name), is_declared: false },
            ["", "topic", key] => Target::Exchange { name: "amq.topic".into(), key: v1(key) },
            ["", "exchange", name] => Target::Exchange { name: v1(name), key: String::new() },
            ["", "exchange", name, key] => Target::Exchange { name: v1(name), key: v1(key) },
            ["", "queues", name] => Target::Queue { name: v2(name), is_declared: false },
            ["", "exchanges", name] => Target::Exchange { name: v2(name), key: String::new() },
            ["", "exchanges", name, key] => Target::Exchange { name: v2(name), key: v2(key) },
            _ => return None,
        };
        let is_reachable = match &target {
            Target::Queue { name, .. } => !name.is_empty(),
            Target::Exchange { name, .. } => !name.is_empty() && name != "amq.default",
        };
        is_reachable.then(|| Self { target, is_v2: text.starts_with("/queues/") || text.starts_with("/exchanges/") })
    }

    /// Why a broker of this version does not let a shovel consume here.
    pub fn fault_as_source(&self, broker: Version) -> Option<Fault> {
        match self.target {
            _ if self.is_v2 && has_plugin(broker) => Some(Fault::AddressTooNew),
            Target::Exchange { .. } if self.is_v2 => Some(Fault::NoSuchAddress),
            _ => None,
        }
    }

    /// Why a broker of this version does not let a shovel publish here.
    pub fn fault_as_destination(&self, broker: Version) -> Option<Fault> {
        match &self.target {
            _ if !has_plugin(broker) => None,
            _ if self.is_v2 => Some(Fault::AddressTooNew),
            Target::Exchange { key, .. } if key.is_empty() => Some(Fault::AddressWithoutKey),
            _ => None,
        }
    }
}

/// Whether a broker speaks AMQP 1.0 through the plugin. That declares a queue even if it exists, with no arguments.
pub fn has_plugin(broker: Version) -> bool {
    broker.major < 4
}

/// Why a shovel with an AMQP 1.0 end moves nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// The address has no form that the broker knows at that end.
    NoSuchAddress,
    /// The address is of the second version, and the broker is older than 4.0.
    AddressTooNew,
    /// The plugin cannot publish to an exchange with no key.
    AddressWithoutKey,
    /// The plugin declares a queue that exists with arguments.
    QueueHasArguments,
    /// The plugin cannot declare the queue through which it reads an exchange, unless the vhost makes classic ones.
    NoPrivateQueue,
    /// A message from an AMQP 1.0 source has no exchange and no key, and the destination does not give it both.
    NoKey,
}

/// What becomes of a message's headers and of its own TTL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conversion {
    /// They are kept, with `CC` and the headers that name the first and the last death.
    Whole,
    /// No binding sees a header afterwards.
    Stripped {
        /// Whether the TTL is kept.
        keeps_ttl: bool,
        /// Whether the shovel stops at a header that is a list, such as `CC` or a dead letter's `x-death`.
        stops_at_lists: bool,
    },
    /// It is not known for these versions.
    Unknown,
}

impl Conversion {
    /// For a shovel that runs on one version, with the version of the broker at each end that speaks AMQP 1.0.
    pub fn of(runs_on: Version, source: Option<Version>, destination: Option<Version>) -> Self {
        let mut ends = source.into_iter().chain(destination).peekable();
        if ends.peek().is_none() || (converts_as_the_broker(runs_on) && !ends.clone().any(has_plugin)) {
            Self::Whole
        } else if has_plugin(runs_on) && ends.all(has_plugin) {
            Self::Stripped { keeps_ttl: destination.is_none(), stops_at_lists: source.is_none() }
        } else {
            Self::Unknown
        }
    }
}

fn converts_as_the_broker(version: Version) -> bool {
    (version.major, version.minor) >= (4, 2)
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoSuchAddress => "its AMQP 1.0 address names nothing that a shovel can use at that end",
            Self::AddressTooNew => "an address that starts with `/queues/` or `/exchanges/` needs RabbitMQ 4.0",
            Self::AddressWithoutKey => "before RabbitMQ 4.0, the address of an exchange needs a key",
            Self::QueueHasArguments => {
                "before RabbitMQ 4.0, its address declares the queue without its arguments, unlike `/amq/queue/NAME`"
            }
            Self::NoPrivateQueue => {
                "before RabbitMQ 4.0, AMQP 1.0 reads an exchange only where the default queue type is classic"
            }
            Self::NoKey => "a message from an AMQP 1.0 source has no routing key, and its destination gives it none",
        })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn queue(name: &str, is_declared: bool) -> Option<Target> {
        Some(Target::Queue { name: name.into(), is_declared })
    }

    fn exchange(name: &str, key: &str) -> Option<Target> {
        Some(Target::Exchange { name: name.into(), key: key.into() })
    }

    #[rstest]
    #[case("jobs", queue("jobs", true))]
    #[case("/queue/jobs", queue("jobs", true))]
    #[case("/amq/queue/jobs", queue("jobs", false))]
    #[case("/queues/a%20b", queue("a b", false))]
    #[case("/topic/a.b", exchange("amq.topic", "a.b"))]
    #[case("/exchange/x/k%2Ea", exchange("x", "k%2Ea"))]
    #[case("/exchanges/x/k%2Ea", exchange("x", "k.a"))]
    #[case("/exchanges/x", exchange("x", ""))]
    #[case("/exchanges/amq.default/jobs", None)]
    #[case("/exchange/x/a/b", None)]
    #[case("/queue", None)]
    #[case("", None)]
    fn an_address_names_a_queue_or_an_exchange(#[case] text: &str, #[case] target: Option<Target>) {
        assert_eq!(Address::parse(text).map(|address| address.target), target);
    }
}
