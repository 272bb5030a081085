use lagomorph_core::api::Fields;
use lagomorph_core::declare::DeliveryMode;
use lagomorph_core::{Error, Result};
use lapin::BasicProperties;
use lapin::types::{AMQPValue, ShortString};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::fmt;
use std::time::Duration;

use super::values;

/// A body of plain bytes, with its properties. A value that AMQP cannot carry is an error when the message is sent.
///
/// ```
/// # use lagomorph::amqp::Message;
/// let message = Message::json(&["a", "b"])?.with_header("tenant", "eu").with_message_id("7");
/// assert_eq!(message.parse::<Vec<String>>()?, ["a", "b"]);
/// # Ok::<(), lagomorph::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Message {
    pub(super) body: Vec<u8>,
    pub(super) properties: BasicProperties,
    pub(super) fault: Option<Box<Error>>,
}

impl Message {
    /// These bytes, with no properties.
    pub fn new(body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..Self::default() }
    }

    /// A value as `application/json`.
    pub fn json(value: &impl Serialize) -> Result<Self> {
        let body = serde_json::to_vec(value).map_err(|error| Error::InvalidInput(format!("no JSON body: {error}")))?;
        Ok(Self::new(body).with_content_type("application/json"))
    }

    /// Sets a header.
    pub fn with_header(self, name: &str, value: impl Into<Value>) -> Self {
        let entry = values::short(name).and_then(|name| Ok((name, values::value(&value.into())?)));
        self.set(entry, |properties, (name, value)| {
            let mut headers = properties.headers().clone().unwrap_or_default();
            headers.insert(name, value);
            properties.with_headers(headers)
        })
    }

    /// Sets the content type.
    pub fn with_content_type(self, text: &str) -> Self {
        self.set(values::short(text), BasicProperties::with_content_type)
    }

    /// Sets the content encoding.
    pub fn with_content_encoding(self, text: &str) -> Self {
        self.set(values::short(text), BasicProperties::with_content_encoding)
    }

    /// Sets the id, by which a consumer can tell a duplicate.
    pub fn with_message_id(self, id: &str) -> Self {
        self.set(values::short(id), BasicProperties::with_message_id)
    }

    /// Sets the correlation id.
    pub fn with_correlation_id(self, id: &str) -> Self {
        self.set(values::short(id), BasicProperties::with_correlation_id)
    }

    /// Sets the `type` property.
    pub fn with_type(self, text: &str) -> Self {
        self.set(values::short(text), BasicProperties::with_type)
    }

    /// Sets the priority.
    pub fn with_priority(self, priority: u8) -> Self {
        self.set(Ok(priority), BasicProperties::with_priority)
    }

    /// Sets the delivery mode.
    pub fn with_delivery_mode(self, mode: DeliveryMode) -> Self {
        self.set(Ok(mode as u8), BasicProperties::with_delivery_mode)
    }

    /// Expires it after this long in a queue.
    pub fn with_expiration(self, ttl: Duration) -> Self {
        self.set(values::short(&ttl.as_nanos().div_ceil(1_000_000).to_string()), BasicProperties::with_expiration)
    }

    pub(super) fn set<T>(self, value: Result<T>, set: impl FnOnce(BasicProperties, T) -> BasicProperties) -> Self {
        match value {
            Ok(value) => Self { properties: set(self.properties, value), ..self },
            Err(fault) => Self { fault: Some(Box::new(fault)), ..self },
        }
    }

    pub(super) fn without_headers(self, is_unwanted: impl Fn(&str) -> bool) -> Self {
        let Some(mut headers) = self.properties.headers().as_ref().map(|table| table.inner().clone()) else {
            return self;
        };
        headers.retain(|name, _| !is_unwanted(name.as_str()));
        self.set(Ok(headers.into()), BasicProperties::with_headers)
    }

    /// lapin cannot unset a property, but its serde form can.
    pub(super) fn without_property(self, name: &str) -> Self {
        // JSON cannot hold every header, such as a NaN.
        let headers = self.properties.headers().clone();
        let bare = self.properties.clone().with_headers(Default::default());
        let rebuilt = serde_json::to_value(bare).and_then(|mut fields| {
            fields[name].take();
            fields["headers"].take();
            serde_json::from_value(fields)
        });
        let rebuilt = rebuilt.map_err(|error| Error::InvalidInput(error.to_string()));
        self.set(rebuilt, |_, rebuilt| headers.into_iter().fold(rebuilt, BasicProperties::with_headers))
    }

    /// The body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// Reads the body as JSON. The error says where it is wrong, and does not quote it.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            let problem = if error.is_data() { "has another shape" } else { "is not JSON" };
            Error::InvalidInput(format!("the body {problem}, at line {}, column {}", error.line(), error.column()))
        })
    }

    /// One header. Bytes that are not UTF-8 come as `{"base64": "…"}`.
    pub fn header(&self, name: &str) -> Option<Value> {
        self.raw_header(name).map(values::json)
    }

    pub(super) fn raw_header(&self, name: &str) -> Option<&AMQPValue> {
        self.properties.headers().as_ref()?.inner().get(name)
    }

    /// Every header.
    pub fn headers(&self) -> Fields {
        self.properties.headers().as_ref().map(values::fields).unwrap_or_default().into()
    }

    /// The content type.
    pub fn content_type(&self) -> Option<&str> {
        text(self.properties.content_type())
    }

    /// The id.
    pub fn message_id(&self) -> Option<&str> {
        text(self.properties.message_id())
    }

    /// The correlation id.
    pub fn correlation_id(&self) -> Option<&str> {
        text(self.properties.correlation_id())
    }

    /// Every property that is set, by the broker's name for it, apart from the headers.
    pub fn properties(&self) -> Fields {
        let own = &self.properties;
        let texts = [
            ("app_id", own.app_id()),
            ("cluster_id", own.cluster_id()),
            ("content_encoding", own.content_encoding()),
            ("content_type", own.content_type()),
            ("correlation_id", own.correlation_id()),
            ("expiration", own.expiration()),
            ("message_id", own.message_id()),
            ("reply_to", own.reply_to()),
            ("type", own.kind()),
            ("user_id", own.user_id()),
        ];
        let numbers = [
            ("delivery_mode", own.delivery_mode().map(u64::from)),
            ("priority", own.priority().map(u64::from)),
            ("timestamp", *own.timestamp()),
        ];
        let mut fields = Fields::default();
        fields.extend(texts.into_iter().filter_map(|(name, value)| Some((name.into(), text(value)?.into()))));
        fields.extend(numbers.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))));
        fields
    }
}

fn text(property: &Option<ShortString>) -> Option<&str> {
    property.as_ref().map(ShortString::as_str)
}

/// Shows no body or header, since those may hold anything.
impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message").field("bytes", &self.body.len()).field("properties", &self.properties()).finish()
    }
}
