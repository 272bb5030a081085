//! Client connections of any protocol.

use std::collections::HashSet;

use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::client::{Call, Client};
use crate::listing::{Identity, Listed, Listing, Reach};
use crate::model::Fields;
use crate::operation::Operation;

/// Calls about [client connections](https://www.rabbitmq.com/docs/connections).
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// for connection in client.connections().list_of_user("billing").call()? {
///     client.connections().close(&connection.name, "the password has changed").call()?;
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Connections<'c, X>(&'c Client<X>);

/// A connection of any protocol. A shovel's or federation link's direct one has no host, port or state.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Connection {
    /// The broker's name for it, by which it is addressed.
    pub name: String,
    /// The vhost.
    pub vhost: Option<String>,
    /// Who logged in.
    pub user: Option<String>,
    /// The node that it is connected to.
    pub node: Option<String>,
    /// `network`, or `direct` for one inside the broker.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// Such as `AMQP 0-9-1` or `stream`.
    pub protocol: Option<String>,
    /// Such as `running`, `flow` or `blocked`.
    pub state: Option<String>,
    /// The broker's address.
    pub host: Option<String>,
    /// The broker's port.
    pub port: Option<u16>,
    /// The client's address.
    pub peer_host: Option<String>,
    /// The client's port.
    pub peer_port: Option<u16>,
    /// Whether it uses TLS.
    pub ssl: Option<bool>,
    /// The SASL mechanism.
    pub auth_mechanism: Option<String>,
    /// Open channels.
    pub channels: Option<u64>,
    /// The most channels that it may open.
    pub channel_max: Option<u64>,
    /// The largest frame in bytes. `None` also when there is no limit.
    pub frame_max: Option<u64>,
    /// The heartbeat timeout, or 0 for no heartbeats.
    #[serde(rename = "timeout")]
    pub heartbeat_seconds: Option<u64>,
    /// When it opened, in milliseconds since the Unix epoch.
    pub connected_at: Option<u64>,
    /// Bytes from the client.
    #[serde(rename = "recv_oct")]
    pub bytes_received: Option<u64>,
    /// Bytes to the client.
    #[serde(rename = "send_oct")]
    pub bytes_sent: Option<u64>,
    /// The name that the client gave it.
    pub user_provided_name: Option<String>,
    /// What the client says about itself.
    pub client_properties: Option<Fields>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl Listed for Connection {
    fn identity(&self) -> Identity {
        Identity { vhost: self.vhost.clone(), name: self.name.clone() }
    }
}

/// A session of an AMQP 1.0 connection.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Session {
    /// Its number within the connection.
    pub channel_number: u16,
    /// The links on which the client publishes.
    pub incoming_links: Option<Vec<Fields>>,
    /// The links on which the client consumes.
    pub outgoing_links: Option<Vec<Fields>>,
    /// Deliveries that the client has not settled.
    pub outgoing_unsettled_deliveries: Option<u64>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl<X> Client<X> {
    /// Calls about client connections.
    pub fn connections(&self) -> Connections<'_, X> {
        Connections(self)
    }
}

impl<X> Connections<'_, X> {
    /// The connections to the client's vhost. A new one can take seconds to appear.
    pub fn list(&self) -> Listing<X, Connection> {
        Listing::new(self.0, Operation::get(["vhosts", &self.0.vhost, "connections"]))
    }

    /// The connections to every vhost that the user may see.
    ///
    /// With [`disable_stats`](Listing::disable_stats) a new one appears at once, with its name, vhost, user and node.
    pub fn list_all_vhosts(&self) -> Listing<X, Connection> {
        Listing::new(self.0, Operation::get(["connections"]))
    }

    /// The connections with their statistics, and after them those that are too new to have any.
    pub(crate) fn list_with_newest(&self, reach: Reach) -> Call<X, Vec<Connection>> {
        self.0.workflow(move |client| async move {
            let mut all = match reach {
                Reach::Vhost => client.connections().list().await?,
                Reach::AllVhosts => client.connections().list_all_vhosts().await?,
            };
            let listed: HashSet<String> = all.iter().map(|connection| connection.name.clone()).collect();
            for connection in client.connections().list_all_vhosts().disable_stats().await? {
                let is_in_reach = reach == Reach::AllVhosts || connection.vhost.as_deref() == Some(client.vhost_name());
                if is_in_reach && !listed.contains(&connection.name) {
                    all.push(connection);
                }
            }
            Ok(all)
        })
    }

    /// One user's connections in every vhost, without statistics.
    pub fn list_of_user(&self, user: impl AsRef<str>) -> Call<X, Vec<Connection>> {
        self.0.list(Operation::get(["connections", "username", user.as_ref()]))
    }

    /// One connection.
    pub fn get(&self, name: impl AsRef<str>) -> Call<X, Connection> {
        self.0.object(Operation::get(["connections", name.as_ref()]))
    }

    /// The sessions of an AMQP 1.0 connection. Any other protocol is a bad request. Needs RabbitMQ 4.1.
    pub fn sessions(&self, name: impl AsRef<str>) -> Call<X, Vec<Session>> {
        self.0.list(Operation::get(["connections", name.as_ref(), "sessions"]).since(4, 1))
    }

    /// Closes a connection, even one too new to be listed, and tells its client the reason.
    ///
    /// The reason is cut to 200 bytes, and whatever is not printable ASCII in it is percent-encoded.
    pub fn close(&self, name: impl AsRef<str>, reason: impl AsRef<str>) -> Call<X, ()> {
        let operation = closing(["connections", name.as_ref()], reason.as_ref());
        self.0.workflow(|client| async move {
            match client.command(operation.clone()).optional().await? {
                Some(()) => Ok(()),
                // The statistics, where the broker looks first, learn of a connection late.
                None => client.command(operation.query("disable_stats", true)).await,
            }
        })
    }

    /// Closes all of a user's connections, if there are any. A repeat would close newer ones, so it is never retried.
    pub fn close_of_user(&self, user: impl AsRef<str>, reason: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(closing(["connections", "username", user.as_ref()], reason.as_ref()).safe_to_repeat(false))
    }
}

/// The broker sends a client at most 255 bytes, its own words included.
const LONGEST_REASON: usize = 200;

/// The reason travels in an HTTP header, which holds only ASCII, and RabbitMQ 4.2 garbles anything else.
pub(super) fn closing<const N: usize>(segments: [&str; N], reason: &str) -> Operation {
    let mut reason = utf8_percent_encode(reason.trim(), CONTROLS).to_string();
    reason.truncate(LONGEST_REASON);
    let mut operation = Operation::delete(segments);
    operation.reason = Some(reason);
    operation
}
