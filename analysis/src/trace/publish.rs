//! What a trace is asked.

use lagomorph_core::api::NewMessage;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::topology::{Exchange, Queue};

/// A message to trace, and what consumers do meanwhile. A finding's witness is one of these.
///
/// A queue is named by its name, which counts in every vhost, or as `name@vhost`, or `name@vhost@cluster`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct Publish {
    /// The joined cluster to publish in. It may be left out where only one has the exchange.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The vhost to publish in.
    pub vhost: String,
    /// The exchange to publish to. The default exchange is `""`.
    pub exchange: String,
    /// The routing key.
    pub routing_key: String,
    /// The headers. `CC` and `BCC` are lists of further keys.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub headers: Map<String, Value>,
    /// The message's own TTL, in milliseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expiration: Option<u64>,
    /// Queues whose consumers reject everything, without requeueing it.
    #[serde(default)]
    pub reject: Vec<String>,
    /// Queues whose consumers put everything back, until a delivery limit ends that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requeue: Vec<String>,
    /// Queues that are at their length limit, and stay there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub full: Vec<String>,
}

impl Publish {
    /// A message with no headers, in the vhost `/`.
    pub fn new(exchange: impl Into<String>, routing_key: impl Into<String>) -> Self {
        Self { vhost: "/".into(), exchange: exchange.into(), routing_key: routing_key.into(), ..Self::default() }
    }

    /// A message to an exchange of a topology.
    pub(crate) fn to_exchange(exchange: &Exchange, routing_key: impl Into<String>) -> Self {
        let cluster = exchange.cluster().map(Into::into);
        Self { cluster, ..Self::new(exchange.name(), routing_key).vhost(exchange.vhost()) }
    }

    /// A message to a queue of a topology, by its name.
    pub(crate) fn to_queue(queue: &Queue) -> Self {
        Self { cluster: queue.cluster().map(Into::into), ..Self::new("", queue.name()).vhost(queue.vhost()) }
    }

    /// Publishes in one of the clusters that were [joined](crate::Topology::join).
    pub fn cluster(mut self, name: impl Into<String>) -> Self {
        self.cluster = Some(name.into());
        self
    }

    /// Publishes in another vhost.
    pub fn vhost(mut self, name: impl Into<String>) -> Self {
        self.vhost = name.into();
        self
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Adds a header that is given as text. The broker takes `CC` and `BCC` only as lists, so those gain a key.
    pub fn text_header(self, name: &str, value: &str) -> Self {
        match name {
            "CC" => self.cc(value),
            "BCC" => self.bcc(value),
            _ => self.header(name, value),
        }
    }

    /// Adds a further routing key to the header `CC`.
    pub fn cc(self, key: impl Into<String>) -> Self {
        self.copy("CC", key.into())
    }

    /// Adds a further routing key to the header `BCC`, which consumers do not see.
    pub fn bcc(self, key: impl Into<String>) -> Self {
        self.copy("BCC", key.into())
    }

    fn copy(mut self, header: &str, key: String) -> Self {
        if let Value::Array(keys) = self.headers.entry(header).or_insert(Value::Array(Vec::new())) {
            keys.push(key.into());
        }
        self
    }

    /// Gives the message a TTL of its own, in milliseconds.
    pub fn expiration(mut self, millis: u64) -> Self {
        self.expiration = Some(millis);
        self
    }

    /// Has a consumer reject everything in a queue.
    pub fn reject(mut self, queue: impl Into<String>) -> Self {
        self.reject.push(queue.into());
        self
    }

    /// Has a consumer requeue everything in a queue.
    pub fn requeue(mut self, queue: impl Into<String>) -> Self {
        self.requeue.push(queue.into());
        self
    }

    /// The message that this describes, to really send it to its exchange.
    pub fn message(&self, body: impl Into<Vec<u8>>) -> NewMessage {
        let mut message = NewMessage::new(&self.routing_key, body);
        for (name, value) in &self.headers {
            message = message.header(name, value.clone());
        }
        match self.expiration {
            Some(millis) => message.property("expiration", millis.to_string()),
            None => message,
        }
    }

    /// Takes a queue that has a length limit to be full.
    pub fn full(mut self, queue: impl Into<String>) -> Self {
        self.full.push(queue.into());
        self
    }
}
