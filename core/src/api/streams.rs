//! Clients of the stream protocol, and super streams.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::channels::ConnectionDetails;
use super::connections::{Connection, closing};
use super::consumers::QueueName;
use crate::client::{Call, Client};
use crate::listing::Listing;
use crate::model::Fields;
use crate::operation::Operation;

/// Calls about [the stream protocol and super streams](https://www.rabbitmq.com/docs/stream).
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// use lagomorph::api::NewSuperStream;
///
/// client.streams().create_super_stream(&NewSuperStream::with_partitions("clicks", 3)).call()?;
/// for consumer in client.streams().consumers().call()? {
///     println!("{} is {:?} behind", consumer.stream.name, consumer.offset_lag);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Streams<'c, X>(&'c Client<X>);

/// A publisher on a stream protocol connection.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StreamPublisher {
    /// Its number within the connection.
    #[serde(rename = "publisher_id")]
    pub id: u8,
    /// The stream.
    #[serde(rename = "queue")]
    pub stream: QueueName,
    /// Its connection.
    #[serde(rename = "connection_details")]
    pub connection: Option<ConnectionDetails>,
    /// The name under which its messages are deduplicated. May be empty.
    pub reference: Option<String>,
    /// Messages that it sent.
    pub published: Option<u64>,
    /// Messages that were stored.
    pub confirmed: Option<u64>,
    /// Messages that were refused.
    pub errored: Option<u64>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

/// A subscription on a stream protocol connection.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StreamConsumer {
    /// Its number within the connection.
    #[serde(rename = "subscription_id")]
    pub id: u8,
    /// The stream.
    #[serde(rename = "queue")]
    pub stream: QueueName,
    /// Its connection.
    #[serde(rename = "connection_details")]
    pub connection: Option<ConnectionDetails>,
    /// Whether it gets messages, or waits behind a single active consumer.
    pub active: Option<bool>,
    /// How many more chunks it may be sent.
    pub credits: Option<u64>,
    /// Messages that it was sent.
    pub consumed: Option<u64>,
    /// Where it is in the stream.
    pub offset: Option<u64>,
    /// How far it is behind the end.
    pub offset_lag: Option<u64>,
    /// The properties that it subscribed with.
    #[serde(default)]
    pub properties: Fields,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

/// What a stream remembers about its named clients.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StreamTracking {
    /// The offset that each consumer stored.
    pub offsets: BTreeMap<String, u64>,
    /// The last publishing id of each publisher.
    pub writers: BTreeMap<String, u64>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

/// A stream in partitions: a direct exchange, and a stream `name-key` bound to it for each key.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct NewSuperStream {
    name: String,
    partitions: Partitions,
    arguments: Fields,
}

#[derive(Debug, Clone, PartialEq)]
enum Partitions {
    Count(u32),
    Keys(Vec<String>),
}

impl NewSuperStream {
    /// With the keys `0`, `1` and so on.
    pub fn with_partitions(name: impl Into<String>, count: u32) -> Self {
        Self { name: name.into(), partitions: Partitions::Count(count), arguments: Fields::default() }
    }

    /// With these keys. The broker cannot take one that is empty, holds a comma, or starts or ends with a space.
    pub fn with_keys<S: Into<String>>(name: impl Into<String>, keys: impl IntoIterator<Item = S>) -> Self {
        Self {
            partitions: Partitions::Keys(keys.into_iter().map(Into::into).collect()),
            ..Self::with_partitions(name, 0)
        }
    }

    /// Sets an argument of every partition, named without `x-`, such as `max-length-bytes`.
    pub fn argument(mut self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        self.arguments.set(key, value);
        self
    }
}

impl<X> Client<X> {
    /// Calls about the stream protocol and super streams.
    pub fn streams(&self) -> Streams<'_, X> {
        Streams(self)
    }
}

impl<X> Streams<'_, X> {
    /// The stream connections to the client's vhost. Like all calls here, it needs `rabbitmq_stream_management`.
    pub fn connections(&self) -> Listing<X, Connection> {
        Listing::new(self.0, Operation::get(["stream", "connections", &self.0.vhost]))
    }

    /// The stream connections to every vhost that the user may see.
    pub fn connections_all_vhosts(&self) -> Listing<X, Connection> {
        Listing::new(self.0, Operation::get(["stream", "connections"]))
    }

    /// One stream connection.
    pub fn connection(&self, name: impl AsRef<str>) -> Call<X, Connection> {
        self.0.object(self.of_connection(name.as_ref()))
    }

    /// Closes a stream connection, and gives the broker the reason.
    pub fn close_connection(&self, name: impl AsRef<str>, reason: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(closing(["stream", "connections", &self.0.vhost, name.as_ref()], reason.as_ref()))
    }

    /// The publishers in the client's vhost.
    pub fn publishers(&self) -> Call<X, Vec<StreamPublisher>> {
        self.0.list(Operation::get(["stream", "publishers", &self.0.vhost]))
    }

    /// The publishers in every vhost that the user may see.
    pub fn publishers_all_vhosts(&self) -> Call<X, Vec<StreamPublisher>> {
        self.0.list(Operation::get(["stream", "publishers"]))
    }

    /// The publishers to one stream.
    pub fn publishers_to(&self, stream: impl AsRef<str>) -> Call<X, Vec<StreamPublisher>> {
        self.0.list(Operation::get(["stream", "publishers", &self.0.vhost, stream.as_ref()]))
    }

    /// The publishers of one connection.
    pub fn publishers_of_connection(&self, connection: impl AsRef<str>) -> Call<X, Vec<StreamPublisher>> {
        self.0.list(self.of_connection(connection.as_ref()).segment("publishers"))
    }

    /// The stream protocol's consumers in the client's vhost.
    pub fn consumers(&self) -> Call<X, Vec<StreamConsumer>> {
        self.0.list(Operation::get(["stream", "consumers", &self.0.vhost]))
    }

    /// The stream protocol's consumers in every vhost that the user may see.
    pub fn consumers_all_vhosts(&self) -> Call<X, Vec<StreamConsumer>> {
        self.0.list(Operation::get(["stream", "consumers"]))
    }

    /// The consumers of one connection.
    pub fn consumers_of_connection(&self, connection: impl AsRef<str>) -> Call<X, Vec<StreamConsumer>> {
        self.0.list(self.of_connection(connection.as_ref()).segment("consumers"))
    }

    /// The offsets and publishing ids that a stream has stored.
    pub fn tracking(&self, stream: impl AsRef<str>) -> Call<X, StreamTracking> {
        let vhost =
            Operation::get(["stream"]).segment_beside(&self.0.vhost, &["connections", "publishers", "super-streams"]);
        self.0.object(vhost.segment(stream.as_ref()).segment("tracking").since(3, 13))
    }

    /// Creates a super stream. One that exists is a bad request, so this is never retried. Needs RabbitMQ 4.0.
    pub fn create_super_stream(&self, stream: &NewSuperStream) -> Call<X, ()> {
        let NewSuperStream { name, partitions, arguments } = stream;
        let operation = Operation::put(["stream", "super-streams", &self.0.vhost, name]).declaring(name);
        let operation = match partitions {
            Partitions::Count(count) => operation.json(json!({ "partitions": count, "arguments": arguments })),
            Partitions::Keys(keys) => {
                let altered = |key: &String| key.is_empty() || key.contains(',') || key.trim_matches(' ') != key;
                let why = || format!("the broker would not keep the binding keys {keys:?} as they are");
                let body = json!({ "binding-keys": keys.join(","), "arguments": arguments });
                operation.json(body).refuse_if(keys.is_empty() || keys.iter().any(altered), why)
            }
        };
        self.0.command(operation.safe_to_repeat(false).since(4, 0).slow())
    }

    fn of_connection(&self, name: &str) -> Operation {
        Operation::get(["stream", "connections", &self.0.vhost, name])
    }
}
