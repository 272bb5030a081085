//! EasyNetQ publishes a new message, whose JSON body holds the failed one with its address and the exception.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};

use super::reading::{Place, dotnet_error, seconds_at};
use crate::dead_letter::cause::{Cause, Framework};
use crate::dead_letter::obstacle::Obstacle;
use crate::dead_letter::view::View;
use crate::model::Fields;

/// The envelope's `type` property starts so. The name of an assembly follows.
const ENVELOPE_TYPE: &str = "EasyNetQ.SystemMessages.Error";
/// A shorter text that is valid base64 is more likely a word or a number.
const SHORTEST_BASE64: usize = 16;

/// Each property by the envelope's name and by the broker's. `Expiration` is left out, as it is after any death.
const PROPERTIES: [(&str, &str); 12] = [
    ("AppId", "app_id"),
    ("ClusterId", "cluster_id"),
    ("ContentEncoding", "content_encoding"),
    ("ContentType", "content_type"),
    ("CorrelationId", "correlation_id"),
    ("DeliveryMode", "delivery_mode"),
    ("MessageId", "message_id"),
    ("Priority", "priority"),
    ("ReplyTo", "reply_to"),
    ("Timestamp", "timestamp"),
    ("Type", "type"),
    ("UserId", "user_id"),
];

// The numbers by which the serializer for `System.Text.Json` marks those types of header that JSON lacks.
const TIMESTAMP: u64 = 12;
const BYTES: u64 = 14;
const LIST: u64 = 15;
const TABLE: u64 = 16;
const BINARY: u64 = 17;

/// A message that was taken out of an envelope.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Wrapped {
    /// Its properties, by the broker's names for them.
    pub properties: Fields,
    /// Its headers.
    pub headers: Vec<(String, WrappedValue)>,
    /// Its body.
    pub body: Vec<u8>,
    /// Why that may not be the body that it had.
    pub doubt: Option<Obstacle>,
}

/// The value of a [`Wrapped`] message's header.
#[derive(Debug, Clone, PartialEq)]
pub enum WrappedValue {
    /// A text, a number, a boolean or nothing.
    Plain(Value),
    /// A string that need not be UTF-8.
    Bytes(Vec<u8>),
    /// Seconds since 1970.
    Timestamp(u64),
    /// An array.
    List(Vec<Self>),
    /// A table.
    Table(Vec<(String, Self)>),
}

pub(super) fn read(message: View<'_>, place: Place<'_>) -> Option<Cause> {
    let envelope = envelope_of(message)?;
    let text = |name| field(&envelope, name).as_str();
    let cause = Cause {
        exchange: text("Exchange").map(str::to_owned),
        routing_key: text("RoutingKey").map(str::to_owned),
        error: text("Exception").and_then(dotnet_error),
        time: text("DateTime").and_then(seconds_at),
        ..Cause::failure_in(Framework::EasyNetQ)
    };
    let queues = match (text("Queue"), text("Exchange"), text("RoutingKey")) {
        (Some(queue), _, _) if !queue.is_empty() => vec![queue.to_owned()],
        // Older versions record no queue.
        (_, Some(exchange), Some(key)) => place.reached_by(exchange, key, &text_headers(&envelope)),
        _ => Vec::new(),
    };
    Some(cause.among(queues))
}

pub(super) fn unwrap(message: View<'_>) -> Option<Wrapped> {
    let envelope = envelope_of(message)?;
    let mut properties = Fields::default();
    for (own_name, name) in PROPERTIES {
        // Some versions write a null or a 0 for a property that is absent.
        let value = field(field(&envelope, "BasicProperties"), own_name);
        if !value.is_null() && *value != 0 {
            properties.set(name, value.clone());
        }
    }
    let text = field(&envelope, "Message").as_str()?;
    let (body, doubt) = body_of(text);
    Some(Wrapped { properties, headers: headers_of(&envelope), body, doubt })
}

fn envelope_of(message: View<'_>) -> Option<Value> {
    if !message.properties.text("type")?.starts_with(ENVELOPE_TYPE) {
        return None;
    }
    serde_json::from_slice(message.body).ok().filter(|envelope| field(envelope, "Message").is_string())
}

/// An application may have its serializer write names in camel case.
fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut fields = object.as_object().into_iter().flatten();
    fields.find(|(own, _)| own.eq_ignore_ascii_case(name)).map_or(&Value::Null, |(_, value)| value)
}

/// By default the body is read as UTF-8, which ruins any other. An option has it in base64, and leaves no mark.
fn body_of(text: &str) -> (Vec<u8>, Option<Obstacle>) {
    let is_json_document =
        |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).is_ok_and(|json| json.is_object() || json.is_array());
    match BASE64_STANDARD.decode(text) {
        Ok(decoded) if is_json_document(&decoded) => (decoded, None),
        Ok(_) if text.len() >= SHORTEST_BASE64 => (text.into(), Some(Obstacle::MayBeBase64)),
        _ if text.contains(char::REPLACEMENT_CHARACTER) => (text.into(), Some(Obstacle::RuinedBody)),
        _ => (text.into(), None),
    }
}

fn headers_of(envelope: &Value) -> Vec<(String, WrappedValue)> {
    field(field(envelope, "BasicProperties"), "Headers").as_object().map(table_of).unwrap_or_default()
}

/// The headers, as far as an exchange routes by them.
fn text_headers(envelope: &Value) -> Fields {
    let mut headers = Fields::default();
    for (name, value) in headers_of(envelope) {
        match value {
            WrappedValue::Plain(value) => headers.set(name, value),
            WrappedValue::Bytes(bytes) => headers.set(name, String::from_utf8_lossy(&bytes)),
            _ => {}
        }
    }
    headers
}

fn table_of(fields: &Map<String, Value>) -> Vec<(String, WrappedValue)> {
    let own_fields = fields.iter().filter(|(name, _)| *name != "$type");
    own_fields.map(|(name, value)| (name.clone(), value_of(value))).collect()
}

fn value_of(json: &Value) -> WrappedValue {
    match json {
        Value::Array(items) => WrappedValue::List(items.iter().map(value_of).collect()),
        Value::Object(fields) => {
            let marked = if fields.contains_key("$type") { with_type_name(json) } else { with_type_number(json) };
            marked.unwrap_or_else(|| WrappedValue::Table(table_of(fields)))
        }
        plain => WrappedValue::Plain(plain.clone()),
    }
}

/// A value as Json.NET writes it: `{"$type": "System.Byte[], …", "$value": "BASE64"}`.
fn with_type_name(json: &Value) -> Option<WrappedValue> {
    if let Some(items) = json.get("$values") {
        return Some(value_of(items));
    }
    if json["$type"].as_str()?.starts_with("RabbitMQ.Client.AmqpTimestamp") {
        return field(json, "UnixTime").as_u64().map(WrappedValue::Timestamp);
    }
    bytes_of(&json["$value"])
}

/// A value as the serializer for `System.Text.Json` writes it: `{"Type": 14, "Value": "BASE64"}`.
fn with_type_number(json: &Value) -> Option<WrappedValue> {
    let value = field(json, "Value");
    match field(json, "Type").as_u64()? {
        TIMESTAMP => value.as_u64().map(WrappedValue::Timestamp),
        BYTES | BINARY => bytes_of(value),
        LIST => Some(value_of(value)),
        TABLE => value.as_object().map(table_of).map(WrappedValue::Table),
        _ => Some(WrappedValue::Plain(value.clone())),
    }
}

fn bytes_of(base64: &Value) -> Option<WrappedValue> {
    BASE64_STANDARD.decode(base64.as_str()?).ok().map(WrappedValue::Bytes)
}
