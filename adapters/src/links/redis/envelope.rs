//! The JSON in which kombu wraps a message.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use lagomorph_core::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use super::{headers, layout};
use crate::channel::{Arrival, Properties, Publish, ShortBytes};

/// How every envelope that is written here starts. The script relies on that to give each copy a tag of its own.
const OPENING: &[u8] = br#"{"properties":{"delivery_tag":"lagomorph-"#;
const BASE64: &str = "base64";
/// kombu sets this, among the headers and in `delivery_info`, when it restores a message.
const REDELIVERED: &str = "redelivered";

/// A message as it is stored. `Text` is `&str` for writing, and any JSON for reading, since kombu checks no types.
#[derive(Serialize, Deserialize)]
struct Envelope<'a, Text> {
    properties: StoredProperties<Text>,
    #[serde(rename = "content-type")]
    content_type: Option<Text>,
    #[serde(rename = "content-encoding")]
    content_encoding: Option<Text>,
    headers: Option<Map<String, Value>>,
    body: Option<Cow<'a, str>>,
}

#[derive(Serialize, Deserialize)]
struct StoredProperties<Text> {
    delivery_tag: Text,
    delivery_info: Option<DeliveryInfo<Text>>,
    body_encoding: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delivery_mode: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    correlation_id: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_to: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expiration: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_id: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<Value>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    kind: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user_id: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    app_id: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster_id: Option<Text>,
    /// When `expiration` runs out, in milliseconds since 1970 by Redis's clock. kombu does not know it.
    #[serde(skip_serializing_if = "Option::is_none")]
    lagomorph_expires_at: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
struct DeliveryInfo<Text> {
    exchange: Option<Text>,
    routing_key: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    redelivered: Option<bool>,
}

/// What the link adds to a message that is published.
pub struct Stamp<'a> {
    /// It is unique, and starts with the link's name.
    pub delivery_tag: &'a str,
    /// The queue that takes the place of the message's `reply_to`.
    pub reply_queue: Option<&'a str>,
    /// Redis's time, in milliseconds since 1970.
    pub now: u64,
}

/// A message that was read.
pub struct Opened {
    pub arrival: Arrival,
    /// In milliseconds since 1970, by Redis's clock.
    pub expires_at: Option<u64>,
}

/// Refuses a message that would not come back as it is.
pub fn encode(message: &Publish<'_>, stamp: &Stamp<'_>) -> Result<Vec<u8>> {
    let given = message.properties;
    let expiration = optional_text("expiration", &given.expiration)?;
    let envelope = Envelope {
        properties: StoredProperties {
            delivery_tag: stamp.delivery_tag,
            delivery_info: Some(DeliveryInfo {
                exchange: Some(text("exchange", message.exchange)?),
                routing_key: Some(text("routing key", message.routing_key)?),
                redelivered: None,
            }),
            body_encoding: Some(BASE64),
            delivery_mode: given.delivery_mode.map(Value::from),
            priority: given.priority.map(Value::from),
            correlation_id: optional_text("correlation_id", &given.correlation_id)?,
            reply_to: stamp.reply_queue.or(optional_text("reply_to", &given.reply_to)?),
            expiration,
            message_id: optional_text("message_id", &given.message_id)?,
            timestamp: given.timestamp.map(Value::from),
            kind: optional_text("type", &given.kind)?,
            user_id: optional_text("user_id", &given.user_id)?,
            app_id: optional_text("app_id", &given.app_id)?,
            cluster_id: optional_text("cluster_id", &given.cluster_id)?,
            lagomorph_expires_at: expiration.map(|lifetime| deadline(lifetime, stamp.now)).transpose()?,
        },
        content_type: optional_text("content_type", &given.content_type)?,
        content_encoding: optional_text("content_encoding", &given.content_encoding)?,
        headers: Some(given.headers.as_ref().map(headers::encode).transpose()?.unwrap_or_default()),
        body: Some(BASE64_STANDARD.encode(message.body).into()),
    };
    serde_json::to_vec(&envelope).map_err(|error| Error::InvalidInput(error.to_string()))
}

pub fn text<'a>(name: &str, bytes: &'a ShortBytes) -> Result<&'a str> {
    bytes.as_str().ok_or_else(|| Error::InvalidInput(format!("Redis cannot carry a message whose {name} is not UTF-8")))
}

fn optional_text<'a>(name: &str, bytes: &'a Option<ShortBytes>) -> Result<Option<&'a str>> {
    bytes.as_ref().map(|bytes| text(name, bytes)).transpose()
}

/// On RabbitMQ, zero means "only to a consumer that is waiting", and a list cannot tell whether one is.
fn deadline(expiration: &str, now: u64) -> Result<u64> {
    match expiration.parse::<u64>() {
        Ok(lifetime) if lifetime > 0 => Ok(now.saturating_add(lifetime)),
        _ => Err(Error::InvalidInput("Redis cannot honour an `expiration` that is not 1 millisecond or more".into())),
    }
}

/// Reads an envelope. The error says why it is none, and quotes nothing of it.
pub fn decode(stored: &[u8], tag: u64) -> Result<Opened> {
    let envelope: Envelope<'_, Value> = serde_json::from_slice(stored).map_err(|error| {
        Error::InvalidInput(format!("it is not kombu's JSON at line {}, column {}", error.line(), error.column()))
    })?;
    let stored = envelope.properties;
    let body = envelope.body.unwrap_or_default();
    let body = match stored.body_encoding.as_ref().and_then(Value::as_str) {
        Some(BASE64) => {
            BASE64_STANDARD.decode(&*body).map_err(|_| Error::InvalidInput("its body is not base64".into()))?
        }
        Some(other) if !other.eq_ignore_ascii_case("utf-8") && !other.is_empty() => {
            return Err(Error::InvalidInput("its `body_encoding` is unknown".into()));
        }
        _ => body.into_owned().into_bytes(),
    };
    let delivery = stored.delivery_info.unwrap_or_default();
    let redelivered = delivery.redelivered.unwrap_or(false);
    let mut fields = envelope.headers.unwrap_or_default();
    if redelivered && fields.get(REDELIVERED) == Some(&Value::Bool(true)) {
        fields.remove(REDELIVERED);
    }
    let properties = Properties {
        content_type: short(envelope.content_type)?,
        content_encoding: short(envelope.content_encoding)?,
        headers: (!fields.is_empty()).then(|| headers::decode(&fields)).transpose()?,
        delivery_mode: small_number(stored.delivery_mode.as_ref()),
        priority: small_number(stored.priority.as_ref()),
        correlation_id: short(stored.correlation_id)?,
        reply_to: short(stored.reply_to)?,
        expiration: short(stored.expiration)?,
        message_id: short(stored.message_id)?,
        timestamp: stored.timestamp.as_ref().and_then(whole_number),
        kind: short(stored.kind)?,
        user_id: short(stored.user_id)?,
        app_id: short(stored.app_id)?,
        cluster_id: short(stored.cluster_id)?,
    };
    let exchange = short(delivery.exchange)?.unwrap_or_default();
    let routing_key = short(delivery.routing_key)?.unwrap_or_default();
    let arrival = Arrival { tag, redelivered, exchange, routing_key, properties, body };
    Ok(Opened { arrival, expires_at: stored.lagomorph_expires_at })
}

fn short(value: Option<Value>) -> Result<Option<ShortBytes>> {
    let Some(value) = value else { return Ok(None) };
    // A Python UUID or `bytes` is text under a mark.
    let value = value.get("__value__").unwrap_or(&value);
    value.as_str().map_or_else(|| ShortBytes::new(value.to_string()), ShortBytes::new).map(Some)
}

/// Like Python's `int`, it takes a fraction or digits too.
fn whole_number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_f64().map(|number| number as u64)).or_else(|| value.as_str()?.parse().ok())
}

fn small_number(value: Option<&Value>) -> Option<u8> {
    value.and_then(whole_number).map(|number| u8::try_from(number).unwrap_or(u8::MAX))
}

/// Whether a publisher of this transport has written it.
pub fn is_own(stored: &[u8]) -> bool {
    stored.starts_with(OPENING)
}

/// The members of a JSON object, each left exactly as it was written.
type Members = BTreeMap<String, Box<RawValue>>;

/// An envelope that goes back to a queue.
pub struct Returned {
    pub envelope: String,
    pub step: u8,
}

/// Marks an envelope as redelivered, and keeps all else in it, known or not.
pub fn redelivered(stored: &RawValue) -> Option<Returned> {
    let members = |json: &RawValue| serde_json::from_str::<Members>(json.get()).ok();
    let mut envelope = members(stored)?;
    let mut properties = members(envelope.get("properties")?)?;
    let priority = properties.get("priority").and_then(|json| serde_json::from_str(json.get()).ok());
    let mut delivery = properties.get("delivery_info").and_then(|json| members(json)).unwrap_or_default();
    delivery.insert(REDELIVERED.into(), RawValue::TRUE.to_owned());
    properties.insert("delivery_info".into(), to_raw_value(&delivery).ok()?);
    envelope.insert("properties".into(), to_raw_value(&properties).ok()?);
    let step = layout::priority_step(small_number(priority.as_ref()));
    Some(Returned { envelope: serde_json::to_string(&envelope).ok()?, step })
}
