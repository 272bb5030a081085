//! AMQP 0-9-1 channels.

use serde::{Deserialize, Serialize};

use super::consumers::Consumer;
use crate::client::{Call, Client};
use crate::listing::{Identity, Listed, Listing};
use crate::model::Fields;
use crate::operation::Operation;

/// Calls about [AMQP 0-9-1 channels](https://www.rabbitmq.com/docs/channels).
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// for channel in client.channels().list().call()? {
///     println!("{} holds {:?}", channel.name, channel.messages_unacknowledged);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Channels<'c, X>(&'c Client<X>);

/// A channel as the broker reports it. Statistics trail by seconds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Channel {
    /// The connection's name, then the number in brackets.
    pub name: String,
    /// The vhost.
    pub vhost: Option<String>,
    /// Who logged in.
    pub user: Option<String>,
    /// The node that it runs on.
    pub node: Option<String>,
    /// Its number within the connection.
    pub number: Option<u16>,
    /// Such as `running` or `flow`.
    pub state: Option<String>,
    /// Its connection.
    #[serde(rename = "connection_details")]
    pub connection: Option<ConnectionDetails>,
    /// Whether publishes are confirmed.
    pub confirm: Option<bool>,
    /// Whether it uses transactions.
    pub transactional: Option<bool>,
    /// The prefetch of each new consumer, or 0 for no limit.
    pub prefetch_count: Option<u64>,
    /// How many consumers it has.
    pub consumer_count: Option<u64>,
    /// Its consumers. Only [`Channels::get`] reports them.
    #[serde(rename = "consumer_details")]
    pub consumers: Option<Vec<Consumer>>,
    /// Deliveries that the client has not acknowledged.
    pub messages_unacknowledged: Option<u64>,
    /// Publishes that the broker has not confirmed.
    pub messages_unconfirmed: Option<u64>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl Listed for Channel {
    fn identity(&self) -> Identity {
        Identity { vhost: self.vhost.clone(), name: self.name.clone() }
    }
}

/// The connection that something belongs to. It can be empty while that closes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ConnectionDetails {
    /// The broker's name for it.
    pub name: Option<String>,
    /// The client's address. The broker writes `undefined` for a direct connection.
    pub peer_host: Option<String>,
    /// The client's port. A direct connection has none.
    pub peer_port: Option<u16>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl<X> Client<X> {
    /// Calls about AMQP 0-9-1 channels.
    pub fn channels(&self) -> Channels<'_, X> {
        Channels(self)
    }
}

impl<X> Channels<'_, X> {
    /// The channels in the client's vhost.
    pub fn list(&self) -> Listing<X, Channel> {
        Listing::new(self.0, Operation::get(["vhosts", &self.0.vhost, "channels"]))
    }

    /// The channels in every vhost that the user may see.
    ///
    /// Channels are known only from statistics. Without those, in the request or on the broker, this is a bad request.
    pub fn list_all_vhosts(&self) -> Listing<X, Channel> {
        Listing::new(self.0, Operation::get(["channels"]))
    }

    /// The channels of one connection.
    pub fn list_of_connection(&self, connection: impl AsRef<str>) -> Call<X, Vec<Channel>> {
        self.0.list(Operation::get(["connections", connection.as_ref(), "channels"]))
    }

    /// One channel, with its consumers.
    pub fn get(&self, name: impl AsRef<str>) -> Call<X, Channel> {
        self.0.object(Operation::get(["channels", name.as_ref()]))
    }
}
