//! Calls about federation, and a builder of upstreams.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::new_queue::whole;
use crate::client::{Call, Client};
use crate::model::{Fields, Parameter};
use crate::names::Names;
use crate::operation::Operation;

/// Calls about [federation](https://www.rabbitmq.com/docs/federation). They need the federation management plugin.
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// use lagomorph::api::{ApplyTo, Policy, Upstream};
///
/// client.federation().put_upstream(&Upstream::new("eu", "amqps://mq-eu.example")).call()?;
/// let policy = Policy::new("federate", "^events$").apply_to(ApplyTo::Exchanges).federation_upstream("eu");
/// client.policies().put(&policy).call()?;
/// println!("{} links are down", client.federation().down_links().call()?.len());
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Federation<'c, X>(&'c Client<X>);

/// A broker to federate from. A [policy](super::Policy::federation_upstream) puts it to use. `Debug` hides its login.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Upstream {
    /// The name.
    pub name: String,
    /// The vhost.
    pub vhost: Option<String>,
    /// Its settings, by the broker's names, such as `uri`.
    #[serde(rename = "value")]
    pub settings: Fields,
}

impl Upstream {
    /// An upstream for the client's vhost.
    pub fn new(name: impl Into<String>, uri: &str) -> Self {
        Self { name: name.into(), vhost: None, settings: Fields::default() }.set("uri", uri)
    }

    /// Reads this exchange, and not the one that has the downstream's name.
    #[must_use]
    pub fn exchange(self, name: &str) -> Self {
        self.set("exchange", name)
    }

    /// Reads this queue, and not the one that has the downstream's name.
    #[must_use]
    pub fn queue(self, name: &str) -> Self {
        self.set("queue", name)
    }

    /// Lets a message cross this many links. The default is 1.
    #[must_use]
    pub fn max_hops(self, links: u32) -> Self {
        self.set("max-hops", links)
    }

    /// Deletes the upstream's buffer when the link has been down for this long.
    #[must_use]
    pub fn expires(self, down: Duration) -> Self {
        self.set("expires", whole(down, Duration::from_millis(1)))
    }

    /// Sets anything by the broker's name for it.
    #[must_use]
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.settings.set(key, value);
        self
    }
}

impl From<Upstream> for Parameter {
    fn from(upstream: Upstream) -> Self {
        Self { vhost: upstream.vhost, ..Self::new(Parameter::UPSTREAM, upstream.name, upstream.settings) }
    }
}

/// One exchange's or queue's link to one upstream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FederationLink {
    /// The broker's name for the link.
    pub id: String,
    /// The vhost.
    pub vhost: String,
    /// The node that runs it.
    pub node: String,
    /// The upstream.
    pub upstream: Option<String>,
    /// The downstream exchange, for an exchange's link.
    pub exchange: Option<String>,
    /// The downstream queue, for a queue's link.
    pub queue: Option<String>,
    /// Such as `starting`, `running`, `error` or `shutdown`.
    pub status: Option<String>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl<X> Client<X> {
    /// Calls about federation.
    pub fn federation(&self) -> Federation<'_, X> {
        Federation(self)
    }
}

impl<X> Federation<'_, X> {
    /// The upstreams in the client's vhost.
    pub fn upstreams(&self) -> Call<X, Vec<Upstream>> {
        self.0.list(Operation::get(["parameters", Parameter::UPSTREAM, &self.0.vhost]))
    }

    /// Creates or replaces an upstream.
    pub fn put_upstream(&self, upstream: &Upstream) -> Call<X, ()> {
        self.0.parameters().put(&upstream.clone().into())
    }

    /// Deletes an upstream, and ends its links.
    pub fn delete_upstream(&self, name: impl AsRef<str>) -> Call<X, ()> {
        self.0.parameters().delete(Parameter::UPSTREAM, name.as_ref())
    }

    /// Creates or replaces a named set of upstreams.
    pub fn put_upstream_set(&self, name: impl AsRef<str>, upstreams: impl Names) -> Call<X, ()> {
        let members: Value = upstreams.into_names().iter().map(|upstream| json!({ "upstream": upstream })).collect();
        self.0.parameters().put(&Parameter::new("federation-upstream-set", name.as_ref(), members))
    }

    /// The links in the client's vhost.
    pub fn links(&self) -> Call<X, Vec<FederationLink>> {
        self.0.list(Operation::get(["federation-links", &self.0.vhost]))
    }

    /// The links in every vhost that the user may see.
    pub fn links_all_vhosts(&self) -> Call<X, Vec<FederationLink>> {
        self.0.list(Operation::get(["federation-links"]))
    }

    /// The links in the client's vhost that are not running.
    pub fn down_links(&self) -> Call<X, Vec<FederationLink>> {
        self.0.list(Operation::get(["federation-links", &self.0.vhost, "state", "down"]).since(3, 13))
    }

    /// The links in every vhost that are not running.
    pub fn down_links_all_vhosts(&self) -> Call<X, Vec<FederationLink>> {
        self.0.list(Operation::get(["federation-links", "state", "down"]).since(3, 13))
    }

    /// Stops a link, and starts it again.
    pub fn restart(&self, link: &FederationLink) -> Call<X, ()> {
        let segments = ["federation-links", "vhost", &link.vhost, &link.id, &link.node, "restart"];
        self.0.command(Operation::delete(segments).safe_to_repeat(false))
    }
}
