//! The overview, and calls about the cluster as a whole.

use serde::{Deserialize, Serialize};

use crate::client::{Call, Client};
use crate::decode::Undecodable;
use crate::model::Fields;
use crate::operation::Operation;
use crate::rules::uri::OwnAddresses;
use crate::secret::Secret;
use crate::send;
use crate::version::Version;

/// What a node says about itself and its cluster.
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// let overview = client.overview().call()?;
/// println!("{:?} runs RabbitMQ {}", overview.cluster_name, overview.rabbitmq_version);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overview {
    /// The version, as the broker spells it.
    pub rabbitmq_version: String,
    /// The Erlang/OTP version.
    pub erlang_version: Option<String>,
    /// The cluster's name.
    pub cluster_name: Option<String>,
    /// The node that answered.
    pub node: Option<String>,
    /// How many objects the user can see.
    pub object_totals: Option<ObjectTotals>,
    /// How many messages the queues hold. A broker that collects no statistics leaves it out.
    pub queue_totals: Option<QueueTotals>,
    /// The ports that the nodes listen on. Only a monitoring user sees them, and only with statistics.
    pub listeners: Option<Vec<Listener>>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

/// The counts in an [`Overview`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ObjectTotals {
    /// Client connections.
    pub connections: Option<u64>,
    /// Channels.
    pub channels: Option<u64>,
    /// Consumers.
    pub consumers: Option<u64>,
    /// Exchanges, with the built-in ones.
    pub exchanges: Option<u64>,
    /// Queues and streams.
    pub queues: Option<u64>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

/// The message counts in an [`Overview`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct QueueTotals {
    /// Ready and unacknowledged messages together.
    pub messages: Option<u64>,
    /// Messages that wait for a consumer.
    pub messages_ready: Option<u64>,
    /// Messages that a consumer holds.
    pub messages_unacknowledged: Option<u64>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

/// A port that a node listens on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Listener {
    /// Such as `amqp`, `amqp/ssl` or `http`.
    pub protocol: String,
    /// The node.
    pub node: Option<String>,
    /// The interface.
    pub ip_address: Option<String>,
    /// The port.
    pub port: Option<u16>,
    /// The socket's options.
    #[serde(default)]
    pub socket_opts: Fields,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

/// A plugin's addition to the management UI.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Extension {
    /// The script that the UI loads.
    pub javascript: Option<String>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl Extension {
    fn from_fields(mut extra: Fields) -> Self {
        let javascript = extra.get("javascript").and_then(|script| script.as_str()).map(String::from);
        if javascript.is_some() {
            extra.remove("javascript");
        }
        Self { javascript, extra }
    }
}

#[derive(Serialize, Deserialize)]
struct ClusterName {
    name: String,
}

impl<X> Client<X> {
    /// The broker's versions, names and totals.
    pub fn overview(&self) -> Call<X, Overview> {
        self.object(Operation::get(["overview"]))
    }

    /// The [pinned](crate::Config::with_version) version, or else the one that the broker reports.
    pub fn version(&self) -> Call<X, Version> {
        self.workflow(|client| async move { send::version(&client.shared, client.transport()).await })
    }

    /// The cluster's name.
    pub fn cluster_name(&self) -> Call<X, String> {
        self.object(Operation::get(["cluster-name"])).map(|ClusterName { name }| name)
    }

    /// Renames the cluster.
    pub fn set_cluster_name(&self, name: impl AsRef<str>) -> Call<X, ()> {
        self.command(Operation::put(["cluster-name"]).json(ClusterName { name: name.as_ref().into() }))
    }

    /// The version of the node that answers, as it spells it, whatever is pinned. Needs RabbitMQ 4.1.
    pub fn node_version(&self) -> Call<X, String> {
        self.object(Operation::get(["version"]).since(4, 1))
    }

    /// What plugins add to the management UI.
    pub fn extensions(&self) -> Call<X, Vec<Extension>> {
        self.list::<Fields>(Operation::get(["extensions"])).map(|mut plugins| {
            // A plugin that adds nothing is listed as `[]`.
            plugins.retain(|fields| !fields.is_empty());
            plugins.into_iter().map(Extension::from_fields).collect()
        })
    }

    /// The whole configuration of the node that answers, as Erlang terms. It can hold passwords.
    pub fn effective_config(&self) -> Call<X, Secret> {
        self.decoded(Operation::get(["config", "effective"]), |response| {
            match String::from_utf8_lossy(response.body()) {
                terms if terms.starts_with('[') => Ok(terms.into_owned().into()),
                _ => Err(Undecodable::whole("expected a list of Erlang terms")),
            }
        })
    }

    /// Clears the statistics of one node, or of all. A repeat would clear newer ones, so it is never retried.
    pub fn reset_statistics(&self, node: Option<&str>) -> Call<X, ()> {
        self.command(Operation::delete(["reset"].into_iter().chain(node)).safe_to_repeat(false))
    }

    pub(crate) fn own_addresses(&self, overview: &Overview) -> OwnAddresses {
        let nodes = self.shared.config.nodes.iter().filter_map(|url| url.parse::<http::Uri>().ok());
        OwnAddresses {
            hosts: nodes.filter_map(|url| url.host().map(String::from)).collect(),
            ports: overview.listeners.iter().flatten().filter_map(|listener| listener.port).collect(),
        }
    }
}
