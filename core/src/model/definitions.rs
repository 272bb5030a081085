//! All the objects of a broker, in the sections of its own file format.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::binding::Binding;
use super::exchange::ExchangeDefinition;
use super::fields::Fields;
use super::origin::{ClusterName, Origin};
use super::parameter::{GlobalParameter, Parameter};
use super::permission::{Permission, TopicPermission};
use super::policy::Policy;
use super::queue::QueueDefinition;
use super::user::User;
use super::vhost::Vhost;
use crate::decode::{self, Undecodable};
use crate::error::{Error, Result};

/// A broker's objects in RabbitMQ's own [definitions format](https://www.rabbitmq.com/docs/definitions).
///
/// An export holds password hashes and the passwords in URIs. A [`Capture`](crate::Capture) holds neither.
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// let definitions = client.vhost("billing").export_vhost_definitions().call()?;
/// client.vhost("billing-staging").import_vhost_definitions(&definitions).call()?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Definitions {
    /// The version of the broker that exported them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rabbit_version: Option<String>,
    /// Virtual hosts.
    pub vhosts: Vec<Vhost>,
    /// Users.
    pub users: Vec<User>,
    /// Permissions.
    pub permissions: Vec<Permission>,
    /// Topic permissions.
    pub topic_permissions: Vec<TopicPermission>,
    /// Shovels, federation upstreams, operator policies and vhost limits.
    pub parameters: Vec<Parameter>,
    /// The cluster's name, its id and its other parameters.
    pub global_parameters: Vec<GlobalParameter>,
    /// Policies.
    pub policies: Vec<Policy>,
    /// Queues and streams. An export leaves out exclusive queues.
    pub queues: Vec<QueueDefinition>,
    /// Exchanges. An export leaves out the built-in ones.
    pub exchanges: Vec<ExchangeDefinition>,
    /// Bindings. An export leaves out those of the default exchange and of exclusive queues.
    pub bindings: Vec<Binding>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

/// What says where an object belongs, in whichever section it is.
#[derive(Debug)]
#[non_exhaustive]
pub struct Placement<'a> {
    /// The vhost that it names. Vhosts, users and global parameters have no such field.
    pub vhost: Option<&'a mut Option<String>>,
    /// Its cluster, and its place in a source.
    pub origin: &'a mut Origin,
}

impl Definitions {
    /// Reads JSON. The error names the field at fault, and never its value.
    pub fn from_value(json: &Value) -> Result<Self> {
        decode::exact_value(json)
            .map_err(|Undecodable { json_path, cause }| Error::InvalidInput(format!("`{json_path}`: {cause}")))
    }

    /// Adds the objects of other definitions after its own.
    pub fn append(&mut self, other: Self) {
        fn join<T>(own: &mut Vec<T>, mut other: Vec<T>) {
            // Taking over the list spares a copy, which for a large broker is many megabytes.
            if own.is_empty() { *own = other } else { own.append(&mut other) }
        }
        self.rabbit_version = self.rabbit_version.take().or(other.rabbit_version);
        join(&mut self.vhosts, other.vhosts);
        join(&mut self.users, other.users);
        join(&mut self.permissions, other.permissions);
        join(&mut self.topic_permissions, other.topic_permissions);
        join(&mut self.parameters, other.parameters);
        join(&mut self.global_parameters, other.global_parameters);
        join(&mut self.policies, other.policies);
        join(&mut self.queues, other.queues);
        join(&mut self.exchanges, other.exchanges);
        join(&mut self.bindings, other.bindings);
    }

    /// The vhost that a per-vhost export was taken from. Its objects do not name it.
    pub fn exported_vhost(&self) -> Option<&str> {
        self.extra.text("original_vhost_name")
    }

    /// The id that the broker gave its cluster.
    pub(crate) fn cluster_id(&self) -> Option<&str> {
        self.global_parameters.iter().find(|parameter| parameter.name == "internal_cluster_id")?.value.as_str()
    }

    /// Says that every object is in this cluster, so that it can be told apart after an [`append`](Self::append).
    #[must_use]
    pub fn in_cluster(mut self, name: &str) -> Self {
        let cluster = ClusterName::from(name);
        for placement in self.placements() {
            placement.origin.cluster = Some(cluster.clone());
        }
        self
    }

    /// Fails if the objects say that they are in different clusters. A plan or a topology is of one.
    pub fn require_one_cluster(&self) -> Result<()> {
        let clusters: BTreeSet<&str> = self.origins().filter_map(|origin| origin.cluster.as_deref()).collect();
        if clusters.len() > 1 {
            let names = Vec::from_iter(clusters).join("`, `");
            return Err(Error::InvalidInput(format!(
                "the objects are in several clusters: `{names}`; take one cluster at a time"
            )));
        }
        Ok(())
    }

    /// The vhost and the origin of every object.
    pub fn placements(&mut self) -> impl Iterator<Item = Placement<'_>> {
        let of_cluster = |origin| Placement { vhost: None, origin };
        let of_vhost = |vhost, origin| Placement { vhost: Some(vhost), origin };
        (self.vhosts.iter_mut().map(move |own| of_cluster(&mut own.origin)))
            .chain(self.users.iter_mut().map(move |own| of_cluster(&mut own.origin)))
            .chain(self.global_parameters.iter_mut().map(move |own| of_cluster(&mut own.origin)))
            .chain(self.exchanges.iter_mut().map(move |own| of_vhost(&mut own.vhost, &mut own.origin)))
            .chain(self.queues.iter_mut().map(move |own| of_vhost(&mut own.vhost, &mut own.origin)))
            .chain(self.bindings.iter_mut().map(move |own| of_vhost(&mut own.vhost, &mut own.origin)))
            .chain(self.policies.iter_mut().map(move |own| of_vhost(&mut own.vhost, &mut own.origin)))
            .chain(self.parameters.iter_mut().map(move |own| of_vhost(&mut own.vhost, &mut own.origin)))
            .chain(self.permissions.iter_mut().map(move |own| of_vhost(&mut own.vhost, &mut own.origin)))
            .chain(self.topic_permissions.iter_mut().map(move |own| of_vhost(&mut own.vhost, &mut own.origin)))
    }

    fn origins(&self) -> impl Iterator<Item = &Origin> {
        (self.vhosts.iter().map(|own| &own.origin))
            .chain(self.users.iter().map(|own| &own.origin))
            .chain(self.global_parameters.iter().map(|own| &own.origin))
            .chain(self.exchanges.iter().map(|own| &own.origin))
            .chain(self.queues.iter().map(|own| &own.origin))
            .chain(self.bindings.iter().map(|own| &own.origin))
            .chain(self.policies.iter().map(|own| &own.origin))
            .chain(self.parameters.iter().map(|own| &own.origin))
            .chain(self.permissions.iter().map(|own| &own.origin))
            .chain(self.topic_permissions.iter().map(|own| &own.origin))
    }

    /// The vhost of each object that names one, in the sections that an import into a vhost reads.
    pub(crate) fn named_vhosts(&self) -> impl Iterator<Item = &str> {
        let parameters = self.parameters.iter().map(|parameter| &parameter.vhost);
        let policies = self.policies.iter().map(|policy| &policy.vhost);
        let queues = self.queues.iter().map(|queue| &queue.vhost);
        let exchanges = self.exchanges.iter().map(|exchange| &exchange.vhost);
        let bindings = self.bindings.iter().map(|binding| &binding.vhost);
        parameters.chain(policies).chain(queues).chain(exchanges).chain(bindings).filter_map(Option::as_deref)
    }

    /// One vhost's part, shaped as the broker exports that: its objects do not name it.
    pub(crate) fn of_vhost(self, name: &str) -> Self {
        fn own<T>(mut objects: Vec<T>, name: &str, vhost: impl Fn(&mut T) -> &mut Option<String>) -> Vec<T> {
            objects.retain_mut(|object| vhost(object).take().as_deref() == Some(name));
            objects
        }
        let vhost = self.vhosts.into_iter().find(|vhost| vhost.name == name);
        let mut extra = Fields::default();
        extra.set("original_vhost_name", name);
        extra.set("metadata", vhost.map(|vhost| vhost.metadata).unwrap_or_default());
        Self {
            rabbit_version: self.rabbit_version,
            parameters: own(self.parameters, name, |parameter| &mut parameter.vhost),
            policies: own(self.policies, name, |policy| &mut policy.vhost),
            queues: own(self.queues, name, |queue| &mut queue.vhost),
            exchanges: own(self.exchanges, name, |exchange| &mut exchange.vhost),
            bindings: own(self.bindings, name, |binding| &mut binding.vhost),
            extra,
            ..Self::default()
        }
    }
}
