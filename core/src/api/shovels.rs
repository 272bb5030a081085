//! Calls about shovels, and a builder of them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::new_queue::whole;
use crate::client::{Call, Client};
use crate::model::{Fields, Parameter};
use crate::operation::Operation;
use crate::redact;

/// Calls about [dynamic shovels](https://www.rabbitmq.com/docs/shovel-dynamic). They need the shovel management plugin.
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// use lagomorph::api::{Shovel, ShovelDestination, ShovelProtocol::Amqp091, ShovelSource};
///
/// let from = ShovelSource::queue(Amqp091, "amqp://", "orders.old");
/// let to = ShovelDestination::queue(Amqp091, "amqp://", "orders");
/// client.shovels().put(&Shovel::new("move-orders", from, to)).call()?;
/// for status in client.shovels().statuses().call()? {
///     println!("{} is running: {}", status.name, status.is_running());
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Shovels<'c, X>(&'c Client<X>);

/// What declares a shovel. `Debug` hides the logins in its URIs.
///
/// ```
/// # use lagomorph_core::api::{Shovel, ShovelDestination, ShovelProtocol, ShovelSource};
/// let shovel = Shovel::new(
///     "archive",
///     ShovelSource::queue(ShovelProtocol::Amqp091, "amqp:///shop", "orders.done"),
///     ShovelDestination::address("amqps://archive.example", "/queues/orders"),
/// );
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shovel {
    /// The name.
    pub name: String,
    /// The vhost that owns it. The vhosts that it works in come from its URIs.
    pub vhost: Option<String>,
    /// Its settings, by the broker's names, such as `src-uri`.
    #[serde(rename = "value")]
    pub settings: Fields,
}

/// How a shovel's end reaches a queue or an exchange. For AMQP 1.0, an end has an address instead.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ShovelProtocol {
    /// AMQP 0-9-1.
    Amqp091,
    /// Inside this cluster, with no connection. It needs RabbitMQ 4.2.
    Local,
}

/// When a shovel acknowledges a message at its source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ShovelAck {
    /// When the destination has confirmed it. This is the default, and the only one that loses nothing.
    OnConfirm,
    /// When it has been sent on.
    OnPublish,
    /// At once.
    Never,
}

/// Where a [`Shovel`] reads.
#[derive(Debug, Clone)]
pub struct ShovelSource(Fields);

/// Where a [`Shovel`] publishes.
#[derive(Debug, Clone)]
pub struct ShovelDestination(Fields);

fn end(side: &str, protocol: Option<ShovelProtocol>, uri: &str, target: &[(&str, Option<&str>)]) -> Fields {
    let protocol = match protocol {
        Some(ShovelProtocol::Amqp091) => "amqp091",
        Some(ShovelProtocol::Local) => "local",
        None => "amqp10",
    };
    let settings = [("protocol", Some(protocol)), ("uri", Some(uri))].into_iter().chain(target.iter().copied());
    let settings = settings.filter_map(|(key, value)| Some((format!("{side}-{key}"), Value::from(value?))));
    settings.collect::<serde_json::Map<_, _>>().into()
}

impl ShovelSource {
    /// Consumes a queue.
    pub fn queue(protocol: ShovelProtocol, uri: &str, queue: &str) -> Self {
        Self(end("src", Some(protocol), uri, &[("queue", Some(queue))]))
    }

    /// Binds a private queue to an exchange with this key.
    pub fn exchange(protocol: ShovelProtocol, uri: &str, exchange: &str, binding_key: &str) -> Self {
        Self(end("src", Some(protocol), uri, &[("exchange", Some(exchange)), ("exchange-key", Some(binding_key))]))
    }

    /// Receives from an AMQP 1.0 address.
    pub fn address(uri: &str, address: &str) -> Self {
        Self(end("src", None, uri, &[("address", Some(address))]))
    }
}

impl ShovelDestination {
    /// Publishes to a queue.
    pub fn queue(protocol: ShovelProtocol, uri: &str, queue: &str) -> Self {
        Self(end("dest", Some(protocol), uri, &[("queue", Some(queue))]))
    }

    /// Publishes to an exchange, with this key or else the message's own.
    pub fn exchange(protocol: ShovelProtocol, uri: &str, exchange: &str, routing_key: Option<&str>) -> Self {
        Self(end("dest", Some(protocol), uri, &[("exchange", Some(exchange)), ("exchange-key", routing_key)]))
    }

    /// Sends to an AMQP 1.0 address.
    pub fn address(uri: &str, address: &str) -> Self {
        Self(end("dest", None, uri, &[("address", Some(address))]))
    }
}

impl Shovel {
    /// A shovel for the client's vhost. It declares its queues if they are missing.
    pub fn new(name: impl Into<String>, source: ShovelSource, destination: ShovelDestination) -> Self {
        let mut settings = source.0;
        settings.extend(destination.0.to_map());
        Self { name: name.into(), vhost: None, settings }
    }

    /// Says when it acknowledges.
    #[must_use]
    pub fn ack(self, when: ShovelAck) -> Self {
        let mode = match when {
            ShovelAck::OnConfirm => "on-confirm",
            ShovelAck::OnPublish => "on-publish",
            ShovelAck::Never => "no-ack",
        };
        self.set("ack-mode", mode)
    }

    /// Limits the messages that it holds unacknowledged. The broker refuses this for a local source.
    #[must_use]
    pub fn prefetch(self, messages: u32) -> Self {
        self.set("src-prefetch-count", messages)
    }

    /// Waits this long before it connects again.
    #[must_use]
    pub fn reconnect_delay(self, delay: Duration) -> Self {
        self.set("reconnect-delay", whole(delay, Duration::from_secs(1)))
    }

    /// Moves what the source holds at the start, and then deletes itself.
    #[must_use]
    pub fn delete_when_drained(self) -> Self {
        self.set("src-delete-after", "queue-length")
    }

    /// Sets anything by the broker's name for it.
    #[must_use]
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.settings.set(key, value);
        self
    }
}

impl From<Shovel> for Parameter {
    fn from(shovel: Shovel) -> Self {
        Self { vhost: shovel.vhost, ..Self::new(Self::SHOVEL, shovel.name, shovel.settings) }
    }
}

/// How a shovel is doing. On 3.13, one that cannot start may be missing from the list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShovelStatus {
    /// The name.
    pub name: String,
    /// The vhost. A static shovel has none.
    pub vhost: Option<String>,
    /// Such as `starting`, `running`, `flow` or `terminated`. See [`is_running`](Self::is_running).
    pub state: Option<String>,
    /// Why it terminated.
    #[serde(default, deserialize_with = "without_login")]
    pub reason: Option<String>,
    /// The node that runs it.
    pub node: Option<String>,
    /// The source's URI, without its login.
    #[serde(default, deserialize_with = "without_login")]
    pub src_uri: Option<String>,
    /// The destination's URI, without its login.
    #[serde(default, deserialize_with = "without_login")]
    pub dest_uri: Option<String>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl ShovelStatus {
    /// Whether it is connected and moving messages, perhaps under flow control.
    ///
    /// An AMQP 1.0 shovel can report `flow`, and not `running`, even when it is idle.
    pub fn is_running(&self) -> bool {
        matches!(self.state.as_deref(), Some("running" | "flow"))
    }
}

/// The broker removes the login itself, except from an AMQP 1.0 shovel's.
fn without_login<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(from)?
        .map(|text| if text.starts_with("amqp") { redact::uri(&text) } else { redact::text(&text) }))
}

impl<X> Client<X> {
    /// Calls about shovels.
    pub fn shovels(&self) -> Shovels<'_, X> {
        Shovels(self)
    }
}

impl<X> Shovels<'_, X> {
    /// The status of each shovel in the client's vhost.
    pub fn statuses(&self) -> Call<X, Vec<ShovelStatus>> {
        self.0.list(Operation::get(["shovels", &self.0.vhost]))
    }

    /// The status of each shovel in every vhost that the user may see.
    pub fn statuses_all_vhosts(&self) -> Call<X, Vec<ShovelStatus>> {
        self.0.list(Operation::get(["shovels"]))
    }

    /// One shovel's settings, with its URIs as they were written.
    pub fn get(&self, name: impl AsRef<str>) -> Call<X, Shovel> {
        self.0.object(Operation::get(["shovels", "vhost", &self.0.vhost, name.as_ref()]))
    }

    /// Creates or replaces a shovel. That succeeds even if it cannot log in, so check [its status](Self::statuses).
    pub fn put(&self, shovel: &Shovel) -> Call<X, ()> {
        let operation = self.0.parameters().putting(&shovel.clone().into());
        // An older broker answers a protocol that it does not know with an empty 500.
        let is_local = |end| shovel.settings.get(end).is_some_and(|protocol| protocol == "local");
        let is_local = is_local("src-protocol") || is_local("dest-protocol");
        self.0.command(if is_local { operation.since(4, 2) } else { operation })
    }

    /// Stops a shovel, and starts it again.
    pub fn restart(&self, name: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(
            Operation::delete(["shovels", "vhost", &self.0.vhost, name.as_ref(), "restart"]).safe_to_repeat(false),
        )
    }

    /// Deletes a shovel, if it exists.
    pub fn delete(&self, name: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(Operation::delete(["shovels", "vhost", &self.0.vhost, name.as_ref()]))
    }
}
