//! Publishing and fetching over HTTP. The broker means both for tools and tests, not for traffic.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::exchanges::Exchanges;
use super::queues::Queues;
use crate::client::Call;
use crate::decode;
use crate::model::Fields;
use crate::operation::Operation;
use crate::rules::built_in::spelt_out;

/// A message to publish.
///
/// ```
/// # use lagomorph_core::api::NewMessage;
/// let message = NewMessage::new("order.created", r#"{"id": 7}"#).persistent().header("tenant", "eu");
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct NewMessage {
    routing_key: String,
    body: Body,
    pub(crate) properties: Fields,
    headers: Fields,
}

/// A message that was fetched from a queue.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// The exchange that it was last published or dead-lettered to.
    pub exchange: String,
    /// Its routing key.
    pub routing_key: String,
    /// Whether it has been delivered before.
    #[serde(default)]
    pub redelivered: bool,
    /// Its properties, with `headers` among them. A binary value comes as text that starts `Not UTF-8`.
    #[serde(default)]
    pub properties: Fields,
    #[serde(rename = "payload")]
    body: Body,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

/// What becomes of a message after it is [fetched](Queues::fetch).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum AfterFetch {
    /// It goes back. That counts toward a quorum queue's delivery limit, which destroys it after 20 by default.
    Requeue,
    /// It is removed, before the response is sent.
    Remove,
    /// It is dead-lettered, or dropped if the queue has no dead-letter exchange.
    Reject,
}

/// Shown by its size alone, since it may hold anything.
#[derive(Clone, PartialEq)]
struct Body(Vec<u8>);

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl<'de> Deserialize<'de> for Body {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(from)?).map(Self).map_err(serde::de::Error::custom)
    }
}

impl NewMessage {
    /// A transient message with no properties.
    pub fn new(routing_key: impl Into<String>, body: impl Into<Vec<u8>>) -> Self {
        Self {
            routing_key: routing_key.into(),
            body: Body(body.into()),
            properties: Fields::default(),
            headers: Fields::default(),
        }
    }

    /// Has a durable queue keep it over a restart.
    pub fn persistent(self) -> Self {
        self.property("delivery_mode", 2)
    }

    /// Sets a property by the broker's name for it, such as `content_type` or `expiration`.
    pub fn property(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.properties.set(name, value);
        self
    }

    /// Sets a header.
    pub fn header(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.headers.set(name, value);
        self
    }
}

impl Message {
    /// Its body.
    pub fn body(&self) -> &[u8] {
        &self.body.0
    }

    /// One of its headers.
    pub fn header(&self, name: &str) -> Option<&Value> {
        self.properties.get("headers")?.get(name)
    }
}

impl<X> Exchanges<'_, X> {
    /// Publishes one message, and says whether any queue took it. It is never retried once it may have arrived.
    pub fn publish(&self, exchange: impl AsRef<str>, message: &NewMessage) -> Call<X, bool> {
        let exchange = exchange.as_ref();
        #[derive(Deserialize)]
        struct Outcome {
            routed: bool,
        }
        let mut properties = message.properties.clone();
        if !message.headers.is_empty() {
            properties.set("headers", message.headers.clone());
        }
        let body = json!({
            "routing_key": message.routing_key,
            "properties": properties,
            "payload": BASE64_STANDARD.encode(&message.body.0),
            "payload_encoding": "base64",
        });
        let operation =
            Operation::post(["exchanges", &self.0.vhost, spelt_out(exchange), "publish"]).changing(exchange);
        self.0.raw_json(operation.json(body)).map(|Outcome { routed }| routed)
    }
}

impl<X> Queues<'_, X> {
    /// Takes up to `most` messages from the head of a queue. It is never retried once it may have arrived.
    ///
    /// Nothing confirms that they reached you: a lost response loses removed messages. So does a property that is not
    /// UTF-8, on which the broker fails after it has removed the message.
    ///
    /// ```no_run
    /// # use lagomorph_core as lagomorph;
    /// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
    /// use lagomorph::api::AfterFetch;
    ///
    /// for message in client.queues().fetch("orders.dead", 10, AfterFetch::Requeue).call()? {
    ///     println!("{}: {} bytes", message.routing_key, message.body().len());
    /// }
    /// # Ok(()) }
    /// ```
    pub fn fetch(&self, queue: impl AsRef<str>, most: u32, after: AfterFetch) -> Call<X, Vec<Message>> {
        let queue = queue.as_ref();
        let mode = match after {
            AfterFetch::Requeue => "ack_requeue_true",
            AfterFetch::Remove => "ack_requeue_false",
            AfterFetch::Reject => "reject_requeue_false",
        };
        let operation = Operation::post(["queues", &self.0.vhost, queue, "get"]).changing(queue);
        let body = json!({ "count": most, "ackmode": mode, "encoding": "base64" });
        self.0.decoded(operation.json(body), |response| decode::exact(response.body()))
    }
}
