//! What the routing model says before dead letters are looked at or put back.

mod consumers;
mod subscribers;
#[cfg(test)]
mod tests;
mod way;

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use lagomorph_core::dead_letter::{Contents, DeliveryLimit, Obstacle, PRIVATE_TO, QueueFacts, Sending, Survey, Way};
use lagomorph_core::error::TopologyError;
use lagomorph_core::model::Fields;
use lagomorph_core::rules::{PolicySet, QueueKind, keys};
use lagomorph_core::{Call, Client, api};
use serde_json::{Map, Value};
use subscribers::{Address, Subscribers};
use way::{MOST_HOPS, by_name};

use crate::read::Loader;
use crate::topology::{ExchangeKind, Queue, Topology};
use crate::trace::{Loss, LossReason, Trace, Tracer};

/// Every message may have a key of its own, so only this many ways are remembered.
const MOST_KNOWN_WAYS: usize = 10_000;

/// The [`Survey`] of a live vhost, which makes a peek and a replay safe.
///
/// ```no_run
/// # fn run(client: lagomorph_core::Client<lagomorph_core::replay::Replay>) -> lagomorph_core::Result<()> {
/// let survey = lagomorph_analysis::Recovery::survey(&client.vhost("shop")).call()?;
/// // Hand it to `Connection::dead_letters`.
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Recovery {
    topology: Topology,
    vhost: String,
    contents: HashMap<String, Contents>,
    /// How many consumers of each queue are clients. It is read only if some shovel may be unseen.
    clients: Option<HashMap<String, u64>>,
    /// Without a headers exchange, all messages with one key die alike in a queue, and one trace serves for them all.
    routes_by_headers: bool,
    ways: Mutex<HashMap<Case, Result<Way, Obstacle>>>,
    subscribers: Subscribers,
}

/// A [`Sending`] without its headers.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Case {
    from: String,
    to: String,
    kept_key: Option<String>,
    is_usual_key: bool,
    expires_soon: bool,
    may_expire: bool,
}

impl Recovery {
    /// Reads the limits and routes of the client's vhost, as they are now. It takes the `management` tag.
    pub fn survey<X>(client: &Client<X>) -> Call<X, Self> {
        Self::survey_with(client, Loader::new())
    }

    /// [The same](Self::survey), with a loader that knows the [local hosts](Loader::local_host) of shovels.
    pub fn survey_with<X>(client: &Client<X>, loader: Loader) -> Call<X, Self> {
        client.workflow(|client| async move {
            let capture = client.capture().await?;
            let mut recovery = Self::new(loader.load_capture(&capture)?, client.vhost_name());
            if recovery.has_a_byte_limit() {
                for queue in client.queues().list().columns(["messages_ready", "message_bytes_ready"]).await? {
                    if let Some(contents) = contents_of(&queue) {
                        recovery.contents.insert(queue.name, contents);
                    }
                }
            }
            if recovery.may_lack_shovels() {
                recovery.clients = Some(consumers::clients_by_queue(&client).await?);
            }
            Ok(recovery)
        })
    }

    fn new(topology: Topology, vhost: &str) -> Self {
        let routes_by_headers = topology
            .exchanges()
            .any(|exchange| exchange.kind == ExchangeKind::Headers && !exchange.bindings.is_empty());
        Self {
            topology,
            vhost: vhost.into(),
            contents: HashMap::new(),
            clients: None,
            routes_by_headers,
            ways: Mutex::default(),
            subscribers: Subscribers::default(),
        }
    }

    fn has_a_byte_limit(&self) -> bool {
        let mut queues = self.topology.queues().filter(|queue| queue.vhost() == self.vhost);
        queues.any(|queue| self.topology.queue_settings(queue).effective().max_length_bytes.set().is_some())
    }

    /// A shovel can take messages from any vhost, whichever vhost it is in.
    fn may_lack_shovels(&self) -> bool {
        self.topology.gap("parameters", None).is_some() || self.topology.gap("vhosts", None).is_some()
    }

    fn trace_way(&self, sending: Sending<'_>) -> Result<Way, Obstacle> {
        let queue = self.topology.queue(&self.vhost, sending.to).ok_or(Obstacle::UnknownLimits)?;
        let tracer = Tracer::new(&self.topology);
        let way = way::find(&self.topology, &tracer, queue, sending)?;
        if let Some(hazard) = way.hazard.as_ref().filter(|_| !way.starts_with_expiry) {
            return Err(hazard.clone());
        }
        match tracer.loss_at_death(queue, sending.kept_key, sending.headers, sending.may_expire) {
            Ok(None) => Ok(way),
            Ok(Some(Loss { reason: LossReason::Cycle, at, .. })) => Err(Obstacle::SecondDeathCycles { at }),
            Ok(Some(Loss { at, .. })) => Err(Obstacle::SecondDeathUnroutable { at }),
            Err(_) => Err(Obstacle::UnknownLimits),
        }
    }
}

fn contents_of(queue: &api::Queue) -> Option<Contents> {
    Some(Contents { messages: queue.messages_ready?, bytes: queue.extra.get("message_bytes_ready")?.as_u64()? })
}

impl Survey for Recovery {
    fn queue(&self, name: &str) -> Option<QueueFacts> {
        let queue = self.topology.queue(&self.vhost, name)?;
        let settings = self.topology.queue_settings(queue).effective();
        let mut facts = QueueFacts::new(queue.kind(), settings, self.contents.get(name).copied());
        if let Some(clients) = self.clients.as_ref().filter(|_| queue.behaviour.consumers_compete()) {
            facts.known_consumers = Some(clients.get(name).copied().unwrap_or(0) + queue.shovels.len() as u64);
        }
        Some(facts)
    }

    fn way(&self, sending: Sending<'_>) -> Result<Way, Obstacle> {
        if self.routes_by_headers {
            return self.trace_way(sending);
        }
        let Sending { from, to, kept_key, is_usual_key, expires_soon, may_expire, headers: _ } = sending;
        let kept_key = kept_key.map(str::to_owned);
        let case = Case { from: from.into(), to: to.into(), kept_key, is_usual_key, expires_soon, may_expire };
        let mut known = self.ways.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= MOST_KNOWN_WAYS {
            known.clear();
        }
        known.entry(case).or_insert_with(|| self.trace_way(sending)).clone()
    }

    fn subscribers(&self, exchange: &str, routing_key: &str, headers: &Fields) -> Vec<String> {
        let address = Address { exchange: exchange.into(), key: routing_key.into() };
        self.subscribers.of(&self.topology, &self.vhost, address, headers)
    }

    fn private_exchanges(&self, queue: &str) -> Vec<String> {
        let in_vhost = self.topology.exchanges().filter(|exchange| exchange.vhost() == self.vhost);
        let private =
            in_vhost.filter(|exchange| exchange.arguments().any(|(name, value)| name == PRIVATE_TO && value == queue));
        private.map(|exchange| exchange.name().to_owned()).collect()
    }

    fn consumer_timeout_by_policy(&self, queue: &str) -> Option<Duration> {
        // An operator policy cannot set it.
        let own = self
            .topology
            .policies()
            .iter()
            .filter(|policy| policy.vhost.as_ref() == Some(&self.vhost) && !policy.is_operator);
        let policies = PolicySet::new(self.topology.home().rules_version, own, []);
        policies.number(queue, QueueKind::Classic, keys::CONSUMER_TIMEOUT).set().map(Duration::from_millis)
    }
}

impl Topology {
    /// How often a message may go back to this queue. With no version in the sources, that is as on RabbitMQ 4.
    pub fn delivery_limit(&self, queue: &Queue) -> DeliveryLimit {
        self.queue_settings(queue).delivery_limit()
    }
}

impl Tracer<'_> {
    /// Where a message would be lost if it were published to a queue by its name, and then died there.
    ///
    /// It dies by a rejection or, if `expired`, by time too. A queue with no dead-letter exchange discards by design,
    /// which is no loss here.
    pub fn second_death(
        &self,
        queue: &Queue,
        headers: &Map<String, Value>,
        expired: bool,
    ) -> Result<Option<Loss>, TopologyError> {
        self.loss_at_death(queue, None, headers, expired)
    }

    /// [The same](Self::second_death) for a message that may have kept its own key.
    fn loss_at_death(
        &self,
        queue: &Queue,
        kept_key: Option<&str>,
        headers: &Map<String, Value>,
        expired: bool,
    ) -> Result<Option<Loss>, TopologyError> {
        let publish = by_name(queue, headers);
        let rejected = self.trace_copy(&publish.clone().reject(queue.name()), kept_key, MOST_HOPS)?;
        match certain_loss(rejected) {
            None if expired => Ok(certain_loss(self.trace_copy(&publish, kept_key, MOST_HOPS)?)),
            loss => Ok(loss),
        }
    }
}

/// The first loss of a trace in which every copy goes astray, and none is discarded by design.
fn certain_loss(trace: Trace) -> Option<Loss> {
    let may_survive = trace.loops || trace.truncated || !trace.unknown.is_empty() || !trace.rests_in.is_empty();
    let all_go_astray =
        trace.drops.iter().all(|loss| matches!(loss.reason, LossReason::Unroutable | LossReason::Cycle));
    if may_survive || !all_go_astray {
        return None;
    }
    trace.drops.into_iter().next()
}
