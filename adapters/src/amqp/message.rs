//! A message to send: its body, properties and headers.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use lagomorph_core::api::Fields;
use lagomorph_core::declare::DeliveryMode;
use lagomorph_core::error::Unprocessable;
use lagomorph_core::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::channel::{FieldValue, Properties, ShortBytes, Table, text_or_base64};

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
    pub(crate) properties: Properties,
    /// Why it cannot be sent: the latest value that a setter was given and AMQP cannot carry.
    pub(crate) fault: Option<Box<Error>>,
}

impl Message {
    /// These bytes, with no properties.
    pub fn new(body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..Self::default() }
    }

    /// A value as `application/json`.
    pub fn json(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        let body = serde_json::to_vec(value).map_err(|error| Error::InvalidInput(format!("no JSON body: {error}")))?;
        Ok(Self::new(body).with_content_type("application/json"))
    }

    /// Sets a header.
    pub fn with_header(self, name: impl AsRef<str>, value: impl Into<Value>) -> Self {
        match FieldValue::from_json(&value.into()) {
            Ok(value) => self.with_raw_header(name.as_ref(), value),
            Err(fault) => self.with_fault(fault),
        }
    }

    /// Sets the content type.
    pub fn with_content_type(self, text: impl AsRef<str>) -> Self {
        self.with_text(text, |properties| &mut properties.content_type)
    }

    /// Sets the content encoding.
    pub fn with_content_encoding(self, text: impl AsRef<str>) -> Self {
        self.with_text(text, |properties| &mut properties.content_encoding)
    }

    /// Sets the id, by which a consumer can tell a duplicate.
    pub fn with_message_id(self, id: impl AsRef<str>) -> Self {
        self.with_text(id, |properties| &mut properties.message_id)
    }

    /// Sets the correlation id.
    pub fn with_correlation_id(self, id: impl AsRef<str>) -> Self {
        self.with_text(id, |properties| &mut properties.correlation_id)
    }

    /// Sets the `type` property.
    pub fn with_type(self, text: impl AsRef<str>) -> Self {
        self.with_text(text, |properties| &mut properties.kind)
    }

    /// Sets the name of the queue that a reply should go to.
    pub fn with_reply_to(self, queue: impl AsRef<str>) -> Self {
        self.with_text(queue, |properties| &mut properties.reply_to)
    }

    /// Says who sends it. The broker refuses any name but that of the connection's user, unless that may impersonate.
    pub fn with_user_id(self, user: impl AsRef<str>) -> Self {
        self.with_text(user, |properties| &mut properties.user_id)
    }

    /// Names the application that sends it.
    pub fn with_app_id(self, id: impl AsRef<str>) -> Self {
        self.with_text(id, |properties| &mut properties.app_id)
    }

    /// Sets the `cluster_id` property, which the broker only passes on.
    pub fn with_cluster_id(self, id: impl AsRef<str>) -> Self {
        self.with_text(id, |properties| &mut properties.cluster_id)
    }

    /// Sets the timestamp, which is kept in whole seconds.
    pub fn with_timestamp(mut self, time: SystemTime) -> Self {
        match time.duration_since(UNIX_EPOCH) {
            Ok(age) => self.properties.timestamp = Some(age.as_secs()),
            Err(_) => return self.with_fault(Error::InvalidInput("a timestamp cannot be before 1970".into())),
        }
        self
    }

    /// Sets the priority.
    pub fn with_priority(mut self, priority: u8) -> Self {
        self.properties.priority = Some(priority);
        self
    }

    /// Sets the delivery mode.
    pub fn with_delivery_mode(mut self, mode: DeliveryMode) -> Self {
        self.properties.delivery_mode = Some(mode as u8);
        self
    }

    /// Expires it after this long in a queue.
    pub fn with_expiration(self, ttl: Duration) -> Self {
        let milliseconds = ttl.as_nanos().div_ceil(1_000_000);
        self.with_text(milliseconds.to_string(), |properties| &mut properties.expiration)
    }

    fn with_text(mut self, text: impl AsRef<str>, property: fn(&mut Properties) -> &mut Option<ShortBytes>) -> Self {
        match ShortBytes::new(text.as_ref()) {
            Ok(text) => *property(&mut self.properties) = Some(text),
            Err(fault) => return self.with_fault(fault),
        }
        self
    }

    pub(super) fn with_raw_header(mut self, name: &str, value: FieldValue) -> Self {
        match self.properties.headers.get_or_insert_default().insert(name, &value) {
            Ok(()) => self,
            Err(fault) => self.with_fault(fault),
        }
    }

    /// A header whose name is not UTF-8 always stays.
    pub(crate) fn without_headers(mut self, is_unwanted: impl Fn(&str) -> bool) -> Self {
        if let Some(headers) = &mut self.properties.headers {
            headers.retain(|name| !str::from_utf8(name).is_ok_and(&is_unwanted));
        }
        self
    }

    /// Keeps the error until the message is sent, so that the setters can be chained.
    pub(super) fn with_fault(self, fault: Error) -> Self {
        Self { fault: Some(Box::new(fault)), ..self }
    }

    /// The body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// Reads the body as JSON. The error says where it is wrong, and does not quote it.
    ///
    /// It is [`Error::Unprocessable`], so a handler that passes it on has its command parked at once.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            let problem = if error.is_data() { "has another shape" } else { "is not JSON" };
            let words = format!("the body {problem}, at line {}, column {}", error.line(), error.column());
            Unprocessable::new(words).into()
        })
    }

    /// One header. Bytes that are not UTF-8 come as `{"base64": "…"}`.
    pub fn header(&self, name: &str) -> Option<Value> {
        self.raw_header(name).map(|value| value.to_json())
    }

    pub(crate) fn raw_header(&self, name: &str) -> Option<FieldValue> {
        self.properties.headers.as_ref()?.get(name)
    }

    /// Every header. In a name, a byte that is not UTF-8 is `\xNN`.
    pub fn headers(&self) -> Fields {
        self.properties.headers.as_ref().map(Table::to_json).unwrap_or_default().into()
    }

    /// The content type, if it is UTF-8.
    pub fn content_type(&self) -> Option<&str> {
        self.properties.content_type.as_ref()?.as_str()
    }

    /// The id, if it is UTF-8.
    pub fn message_id(&self) -> Option<&str> {
        self.properties.message_id.as_ref()?.as_str()
    }

    /// The correlation id, if it is UTF-8.
    pub fn correlation_id(&self) -> Option<&str> {
        self.properties.correlation_id.as_ref()?.as_str()
    }

    /// The content encoding, if it is UTF-8.
    pub fn content_encoding(&self) -> Option<&str> {
        self.properties.content_encoding.as_ref()?.as_str()
    }

    /// The `type` property, if it is UTF-8.
    pub fn message_type(&self) -> Option<&str> {
        self.properties.kind.as_ref()?.as_str()
    }

    /// The queue that a reply should go to, if its name is UTF-8.
    pub fn reply_to(&self) -> Option<&str> {
        self.properties.reply_to.as_ref()?.as_str()
    }

    /// The user that the broker took it from, if the message says so in UTF-8.
    pub fn user_id(&self) -> Option<&str> {
        self.properties.user_id.as_ref()?.as_str()
    }

    /// The application that sent it, if the message says so in UTF-8.
    pub fn app_id(&self) -> Option<&str> {
        self.properties.app_id.as_ref()?.as_str()
    }

    /// The priority.
    pub fn priority(&self) -> Option<u8> {
        self.properties.priority
    }

    /// The timestamp, unless it is too far off for this platform's clock.
    pub fn timestamp(&self) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(Duration::from_secs(self.properties.timestamp?))
    }

    /// Every property that is set, by the broker's name for it, apart from the headers.
    ///
    /// One that is not UTF-8 comes as `{"base64": "…"}`.
    pub fn properties(&self) -> Fields {
        let own = &self.properties;
        let texts = [
            ("app_id", &own.app_id),
            ("cluster_id", &own.cluster_id),
            ("content_encoding", &own.content_encoding),
            ("content_type", &own.content_type),
            ("correlation_id", &own.correlation_id),
            ("expiration", &own.expiration),
            ("message_id", &own.message_id),
            ("reply_to", &own.reply_to),
            ("type", &own.kind),
            ("user_id", &own.user_id),
        ];
        let numbers = [
            ("delivery_mode", own.delivery_mode.map(u64::from)),
            ("priority", own.priority.map(u64::from)),
            ("timestamp", own.timestamp),
        ];
        let mut fields = Fields::default();
        for (name, text) in texts {
            if let Some(text) = text {
                fields.set(name, text_or_base64(text.as_bytes()));
            }
        }
        for (name, number) in numbers {
            if let Some(number) = number {
                fields.set(name, number);
            }
        }
        fields
    }
}

impl AsRef<Self> for Message {
    fn as_ref(&self) -> &Self {
        self
    }
}

/// Shows no body or header, since those may hold anything.
impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message").field("bytes", &self.body.len()).field("properties", &self.properties()).finish()
    }
}
