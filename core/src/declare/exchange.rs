//! Exchanges and bindings as values.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{is_default, yes};
use crate::api::{self, ExchangeDefinition, ExchangeType, Fields};
use crate::rules::built_in;

/// An exchange. It is direct and durable unless it says otherwise, and in config it may be just its name.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
#[must_use]
pub struct Exchange {
    /// The name. The default exchange is `""`.
    pub name: String,
    /// The type, which config calls `type`.
    #[serde(rename = "type")]
    pub kind: ExchangeType,
    /// Whether it survives a restart.
    pub durable: bool,
    /// Whether it goes when its last binding does.
    #[serde(skip_serializing_if = "is_default")]
    pub auto_delete: bool,
    /// Whether it refuses messages from clients.
    #[serde(skip_serializing_if = "is_default")]
    pub internal: bool,
    /// Arguments, such as `alternate-exchange`.
    #[serde(skip_serializing_if = "is_default")]
    pub arguments: Fields,
    /// The delivery mode of messages that are published through this value and have none.
    #[serde(skip_serializing_if = "is_default")]
    pub delivery_mode: Option<DeliveryMode>,
    /// Bindings from other exchanges to this one.
    #[serde(skip_serializing_if = "is_default")]
    pub bindings: Vec<Binding>,
    /// Somebody else declares it and its bindings.
    #[serde(skip_serializing_if = "is_default")]
    pub no_declare: bool,
}

/// Whether a durable queue keeps a message over a restart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeliveryMode {
    /// It need not.
    Transient = 1,
    /// It does.
    Persistent = 2,
}

/// A binding from an exchange, to whatever holds it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Binding {
    /// Where messages come from.
    pub exchange: Exchange,
    /// The key or pattern.
    #[serde(default, skip_serializing_if = "is_default")]
    pub routing_key: String,
    /// The arguments, which a headers exchange matches on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub arguments: Fields,
    /// What unbinding sends in place of `arguments`. The broker removes only a binding that has exactly these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unbind_arguments: Option<Fields>,
}

/// What a [`Binding`] leads to. A `&Queue` and an `&Exchange` both convert to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Destination<'a> {
    /// The queue of this name.
    Queue(&'a str),
    /// The exchange of this name.
    Exchange(&'a str),
}

fn direct() -> ExchangeType {
    ExchangeType::Direct
}

impl Exchange {
    /// A durable direct exchange.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            kind: direct(),
            durable: true,
            auto_delete: false,
            internal: false,
            arguments: Fields::default(),
            delivery_mode: None,
            bindings: Vec::new(),
            no_declare: false,
        }
    }

    /// A durable fanout exchange.
    pub fn fanout(name: impl Into<String>) -> Self {
        Self { kind: ExchangeType::Fanout, ..Self::new(name) }
    }

    /// A durable direct exchange, which is also what [`new`](Self::new) gives.
    pub fn direct(name: impl Into<String>) -> Self {
        Self::new(name)
    }

    /// A durable topic exchange.
    pub fn topic(name: impl Into<String>) -> Self {
        Self { kind: ExchangeType::Topic, ..Self::new(name) }
    }

    /// A durable headers exchange.
    pub fn headers(name: impl Into<String>) -> Self {
        Self { kind: ExchangeType::Headers, ..Self::new(name) }
    }

    /// Lets it go when the broker restarts.
    pub fn transient(self) -> Self {
        Self { durable: false, ..self }
    }

    /// Lets it go when its last binding does.
    pub fn auto_delete(self) -> Self {
        Self { auto_delete: true, ..self }
    }

    /// Sets the delivery mode of messages that have none.
    pub fn delivery_mode(self, mode: DeliveryMode) -> Self {
        Self { delivery_mode: Some(mode), ..self }
    }

    /// Sets any argument by the broker's name for it.
    pub fn argument(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.arguments.set(key, value);
        self
    }

    /// Adds a binding from another exchange.
    pub fn binding(mut self, binding: Binding) -> Self {
        self.bindings.push(binding);
        self
    }

    /// Leaves declaring it to somebody else.
    pub fn no_declare(self) -> Self {
        Self { no_declare: true, ..self }
    }

    /// Whether the broker has it already: the default exchange, or one whose name starts with `amq.`.
    pub fn is_built_in(&self) -> bool {
        self.name.is_empty() || built_in::is_reserved(&self.name)
    }

    pub(super) fn is_bare_name(&self) -> bool {
        *self == Self::new(&self.name)
    }
}

impl From<String> for Exchange {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

impl From<&String> for Exchange {
    fn from(name: &String) -> Self {
        Self::new(name)
    }
}

impl From<&str> for Exchange {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<&Exchange> for Exchange {
    fn from(exchange: &Exchange) -> Self {
        exchange.clone()
    }
}

impl From<&Exchange> for ExchangeDefinition {
    fn from(exchange: &Exchange) -> Self {
        let Exchange { name, kind, durable, auto_delete, internal, arguments, .. } = exchange.clone();
        Self { durable, auto_delete, internal, arguments, ..Self::new(name, kind) }
    }
}

impl<'a> From<&'a Exchange> for Destination<'a> {
    fn from(exchange: &'a Exchange) -> Self {
        Self::Exchange(&exchange.name)
    }
}

/// An exchange that is written out in full.
#[derive(Deserialize)]
#[serde(remote = "Exchange", deny_unknown_fields)]
struct Table {
    name: String,
    #[serde(rename = "type", default = "direct")]
    kind: ExchangeType,
    #[serde(default = "yes")]
    durable: bool,
    #[serde(default)]
    auto_delete: bool,
    #[serde(default)]
    internal: bool,
    #[serde(default)]
    arguments: Fields,
    delivery_mode: Option<DeliveryMode>,
    #[serde(default)]
    bindings: Vec<Binding>,
    #[serde(default)]
    no_declare: bool,
}

impl<'de> Deserialize<'de> for Exchange {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        // An untagged enum would hide which field is wrong.
        struct NameOrTable;

        impl<'de> Visitor<'de> for NameOrTable {
            type Value = Exchange;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an exchange, or its name")
            }

            fn visit_str<E>(self, name: &str) -> Result<Exchange, E> {
                Ok(Exchange::new(name))
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Exchange, A::Error> {
                Table::deserialize(MapAccessDeserializer::new(table))
            }
        }
        from.deserialize_any(NameOrTable)
    }
}

impl Binding {
    /// A binding from this exchange, with this key or pattern.
    pub fn new(exchange: impl Into<Exchange>, routing_key: impl Into<String>) -> Self {
        Self {
            exchange: exchange.into(),
            routing_key: routing_key.into(),
            arguments: Fields::default(),
            unbind_arguments: None,
        }
    }

    /// Sets an argument, such as `x-match` or a header to match.
    pub fn argument(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.arguments.set(key, value);
        self
    }

    /// The binding with both of its ends, as in a definitions file.
    pub fn to(&self, destination: Destination<'_>) -> api::Binding {
        let ends = match destination {
            Destination::Queue(name) => api::Binding::to_queue(&self.exchange.name, name),
            Destination::Exchange(name) => api::Binding::to_exchange(&self.exchange.name, name),
        };
        api::Binding { arguments: self.arguments.clone(), ..ends.routing_key(&self.routing_key) }
    }

    /// The binding that unbinding removes: the [same](Self::to), but with any `unbind_arguments`.
    pub fn to_unbind(&self, destination: Destination<'_>) -> api::Binding {
        let arguments = self.unbind_arguments.as_ref().unwrap_or(&self.arguments).clone();
        api::Binding { arguments, ..self.to(destination) }
    }
}
