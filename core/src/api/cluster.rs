use serde::{Deserialize, Serialize};

use super::fields::Fields;
use crate::client::{Call, Client};
use crate::operation::Operation;
use crate::send;
use crate::version::Version;

/// What a node says about itself and its cluster.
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
    pub fn set_cluster_name(&self, name: &str) -> Call<X, ()> {
        self.command(Operation::put(["cluster-name"]).json(ClusterName { name: name.into() }))
    }
}
