//! The objects that the broker and its plugins make for themselves.

use super::federation::is_link_object;
use crate::model::{ExchangeDefinition, ExchangeType};

/// The exchanges that every vhost has. The first is the default exchange.
pub const EXCHANGES: [&str; 7] =
    ["", "amq.direct", "amq.fanout", "amq.headers", "amq.match", "amq.rabbitmq.trace", "amq.topic"];

/// How the name starts that the broker makes up for a queue.
pub const SERVER_NAME_PREFIX: &str = "amq.gen-";

/// The exchange of this name, if the broker makes it. Those for events and for the log exist when their feature is on.
pub fn exchange(name: &str) -> Option<ExchangeDefinition> {
    let kind = match name {
        "" | "amq.direct" => ExchangeType::Direct,
        "amq.fanout" => ExchangeType::Fanout,
        "amq.headers" | "amq.match" => ExchangeType::Headers,
        "amq.topic" | "amq.rabbitmq.trace" | "amq.rabbitmq.event" | "amq.rabbitmq.log" => ExchangeType::Topic,
        _ => return None,
    };
    Some(ExchangeDefinition { internal: name.starts_with("amq.rabbitmq."), ..ExchangeDefinition::new(name, kind) })
}

/// Whether only the broker may give a queue or an exchange this name.
pub fn is_reserved(name: &str) -> bool {
    name.starts_with("amq.")
}

/// Whether the broker made up this name, for a queue that a client declared without one.
pub fn is_server_named(queue: &str) -> bool {
    queue.starts_with(SERVER_NAME_PREFIX)
}

/// Whether federation, MQTT or STOMP keeps a queue or an exchange of this name for its own use.
pub fn is_a_plugins(name: &str) -> bool {
    is_link_object(name) || ["mqtt-subscription-", "stomp-subscription-"].iter().any(|prefix| name.starts_with(prefix))
}

/// The name of an exchange in a permission or in a path, where the empty one cannot be written.
pub fn spelt_out(exchange: &str) -> &str {
    if exchange.is_empty() { "amq.default" } else { exchange }
}
