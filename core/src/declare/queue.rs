//! A queue as a value.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::exchange::{Binding, Destination, Exchange};
use super::{is_default, yes};
use crate::api::{Fields, QueueDefinition, QueueType, whole};

/// A queue, with its bindings and how it is consumed. It is classic and durable unless it says otherwise.
///
/// In config, a duration has a unit, as in `30s` or `1h 30m`. A typed setting beats the same one in `arguments`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Queue {
    /// The name. Over AMQP, `""` lets the broker choose one.
    pub name: String,
    /// The type, which config calls `type`. With none it is that in `arguments`, or else classic.
    #[serde(rename = "type", default, skip_serializing_if = "is_default")]
    pub kind: Option<QueueType>,
    /// Whether it survives a restart.
    #[serde(default = "yes")]
    pub durable: bool,
    /// Whether it belongs to one AMQP connection, and goes with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exclusive: bool,
    /// Whether it goes when its last consumer does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub auto_delete: bool,
    /// The exchange that it is bound to, and that commands for it are sent through.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exchange: Option<Exchange>,
    /// The key of that binding.
    #[serde(default, skip_serializing_if = "is_default")]
    pub routing_key: String,
    /// The arguments of that binding.
    #[serde(default, skip_serializing_if = "is_default")]
    pub binding_arguments: Fields,
    /// What unbinding from that exchange sends in their place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unbind_arguments: Option<Fields>,
    /// Any further bindings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bindings: Vec<Binding>,
    /// Queue arguments by the broker's names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub arguments: Fields,
    /// The arguments of its consumers, such as `x-priority`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub consumer_arguments: Fields,
    /// A message leaves it as its handler begins, so a crash or a failed handler loses them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_ack: bool,
    /// Somebody else declares it and its bindings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_declare: bool,
    /// It is deleted, with its messages, when it has been unused for this long.
    #[serde(default, skip_serializing_if = "is_default", with = "humantime_serde")]
    pub expires: Option<Duration>,
    /// A message expires after this long in it.
    #[serde(default, skip_serializing_if = "is_default", with = "humantime_serde")]
    pub message_ttl: Option<Duration>,
    /// The most ready messages.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_length: Option<u64>,
    /// The most bytes of ready messages.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_length_bytes: Option<u64>,
    /// The highest priority that a classic queue tells apart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_priority: Option<u8>,
    /// Where rejected, expired and dropped messages go. Naming it here does not declare it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dead_letter_exchange: Option<String>,
    /// The key that they go with, in place of their own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dead_letter_routing_key: Option<String>,
}

impl Queue {
    /// A durable classic queue.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            kind: None,
            durable: true,
            exclusive: false,
            auto_delete: false,
            exchange: None,
            routing_key: String::new(),
            binding_arguments: Fields::default(),
            unbind_arguments: None,
            bindings: Vec::new(),
            arguments: Fields::default(),
            consumer_arguments: Fields::default(),
            no_ack: false,
            no_declare: false,
            expires: None,
            message_ttl: None,
            max_length: None,
            max_length_bytes: None,
            max_priority: None,
            dead_letter_exchange: None,
            dead_letter_routing_key: None,
        }
    }

    /// A quorum queue.
    pub fn quorum(name: impl Into<String>) -> Self {
        Self { kind: Some(QueueType::Quorum), ..Self::new(name) }
    }

    /// An exclusive queue whose name the broker chooses.
    pub fn server_named() -> Self {
        Self::new("").exclusive()
    }

    /// Ties it to the AMQP connection that declares it.
    pub fn exclusive(self) -> Self {
        Self { exclusive: true, durable: false, ..self }
    }

    /// Lets it go when its last consumer does.
    pub fn auto_delete(self) -> Self {
        Self { auto_delete: true, ..self }
    }

    /// Binds it to this exchange.
    pub fn exchange(self, exchange: impl Into<Exchange>) -> Self {
        Self { exchange: Some(exchange.into()), ..self }
    }

    /// Sets the key of the binding to its [exchange](Self::exchange()).
    pub fn routing_key(self, key: impl Into<String>) -> Self {
        Self { routing_key: key.into(), ..self }
    }

    /// Adds a further binding.
    pub fn binding(mut self, binding: Binding) -> Self {
        self.bindings.push(binding);
        self
    }

    /// Sets any argument by the broker's name for it.
    pub fn argument(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.arguments.set(key, value);
        self
    }

    /// Sets an argument of its consumers.
    pub fn consumer_argument(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.consumer_arguments.set(key, value);
        self
    }

    /// Lets a message leave it as its handler begins.
    pub fn no_ack(self) -> Self {
        Self { no_ack: true, ..self }
    }

    /// Leaves declaring it to somebody else.
    pub fn no_declare(self) -> Self {
        Self { no_declare: true, ..self }
    }

    /// Has it deleted when it has been unused for this long.
    pub fn expires(self, idle: Duration) -> Self {
        Self { expires: Some(idle), ..self }
    }

    /// Expires a message after this long in it.
    pub fn message_ttl(self, ttl: Duration) -> Self {
        Self { message_ttl: Some(ttl), ..self }
    }

    /// Limits the number of ready messages.
    pub fn max_length(self, messages: u64) -> Self {
        Self { max_length: Some(messages), ..self }
    }

    /// Limits their total size.
    pub fn max_length_bytes(self, bytes: u64) -> Self {
        Self { max_length_bytes: Some(bytes), ..self }
    }

    /// Orders messages by their priority, from 0 up to this one.
    pub fn max_priority(self, priority: u8) -> Self {
        Self { max_priority: Some(priority), ..self }
    }

    /// Has a quorum queue drop or dead-letter a message that has been returned more often than this.
    pub fn delivery_limit(self, returns: u32) -> Self {
        self.argument("x-delivery-limit", returns)
    }

    /// Sends dead letters to this exchange. The default exchange is `""`.
    pub fn dead_letter_exchange(self, exchange: impl Into<String>) -> Self {
        Self { dead_letter_exchange: Some(exchange.into()), ..self }
    }

    /// Dead-letters with this key instead of the message's own.
    pub fn dead_letter_routing_key(self, key: impl Into<String>) -> Self {
        Self { dead_letter_routing_key: Some(key.into()), ..self }
    }

    /// Every binding that declaring it makes: that to its exchange, then the further ones.
    pub fn all_bindings(&self) -> Vec<Binding> {
        let mut bindings = Vec::new();
        if let Some(exchange) = &self.exchange {
            bindings.push(Binding {
                arguments: self.binding_arguments.clone(),
                unbind_arguments: self.unbind_arguments.clone(),
                ..Binding::new(exchange, &self.routing_key)
            });
        }
        bindings.extend_from_slice(&self.bindings);
        // The default exchange has every queue, and takes no binding.
        bindings.retain(|binding| !binding.exchange.name.is_empty());
        bindings
    }

    pub(super) fn needs_a_connection(&self) -> bool {
        self.exclusive || self.name.is_empty()
    }
}

impl From<&Queue> for QueueDefinition {
    fn from(queue: &Queue) -> Self {
        let milliseconds = |duration| whole(duration, Duration::from_millis(1)).into();
        let typed = [
            ("x-queue-type", queue.kind.as_ref().map(|kind| kind.as_str().into())),
            ("x-expires", queue.expires.map(milliseconds)),
            ("x-message-ttl", queue.message_ttl.map(milliseconds)),
            ("x-max-length", queue.max_length.map(Value::from)),
            ("x-max-length-bytes", queue.max_length_bytes.map(Value::from)),
            ("x-max-priority", queue.max_priority.map(Value::from)),
            ("x-dead-letter-exchange", queue.dead_letter_exchange.clone().map(Value::from)),
            ("x-dead-letter-routing-key", queue.dead_letter_routing_key.clone().map(Value::from)),
        ];
        let mut arguments = queue.arguments.clone();
        for (key, value) in typed {
            if let Some(value) = value {
                arguments.set(key, value);
            }
        }
        if !arguments.contains_key("x-queue-type") {
            arguments.set("x-queue-type", QueueType::Classic.as_str());
        }
        Self { durable: queue.durable, auto_delete: queue.auto_delete, arguments, ..Self::new(&queue.name) }
    }
}

impl From<&Queue> for Queue {
    fn from(queue: &Queue) -> Self {
        queue.clone()
    }
}

impl From<String> for Queue {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

impl From<&String> for Queue {
    fn from(name: &String) -> Self {
        Self::new(name)
    }
}

impl From<&str> for Queue {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl<'a> From<&'a Queue> for Destination<'a> {
    fn from(queue: &'a Queue) -> Self {
        Self::Queue(&queue.name)
    }
}
