//! A publish, checked and with its names looked up.

use std::slice;

use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::rules::{Capacity, Consumer, Fill, built_in, name};

use super::message::Message;
use super::publish::Publish;
use crate::text::{Name, Set, did_you_mean};
use crate::topology::{Cluster, ExchangeId, LinkedVhosts, QueueId, Topology, VhostId};

/// What a walk starts from, and what it assumes about the queues.
pub(super) struct Premise {
    pub exchange: ExchangeId,
    pub message: Message,
    /// The key that the message has once it is in its queue, if a private exchange puts it there.
    pub kept_key: Option<Name>,
    rejecting: Set<QueueId>,
    requeueing: Set<QueueId>,
    full: Set<QueueId>,
}

impl Premise {
    /// Fails if the broker would refuse the publish, or if it names something that is not there.
    pub fn new(topology: &Topology, publish: &Publish, linked: &LinkedVhosts) -> Result<Self, TopologyError> {
        let exchange = entrance(topology, publish)?;
        if topology[exchange].is_internal() {
            let subject = topology[exchange].subject();
            return Err(refusal(&format!("{subject} is internal, so the broker refuses publishes to it")));
        }
        let home = topology[exchange].vhost;
        let mut full = queues_called(topology, &publish.full, home)?;
        full.retain(|&queue| topology[queue].behaviour.capacity != Capacity::Unlimited);
        if let Some(name) = publish.full.first()
            && full.is_empty()
        {
            return Err(refusal(&format!("queue `{name}` has no length limit, so it is never full")));
        }
        let rejecting = reachable_queues_called(topology, &publish.reject, home, linked)?;
        let requeueing = reachable_queues_called(topology, &publish.requeue, home, linked)?;
        check_keys(publish)?;
        Ok(Self { exchange, message: Message::new(publish), kept_key: None, rejecting, requeueing, full })
    }

    pub fn fill(&self, queue: QueueId) -> Fill {
        if self.full.contains(&queue) { Fill::Full } else { Fill::Empty }
    }

    /// What a client that consumes from the queue is said to do, if there is one.
    pub fn client(&self, queue: QueueId) -> Option<Consumer> {
        if self.rejecting.contains(&queue) {
            Some(Consumer::Rejects)
        } else {
            self.requeueing.contains(&queue).then_some(Consumer::Requeues)
        }
    }
}

/// The exchange that a message is published to.
pub(super) fn entrance(topology: &Topology, publish: &Publish) -> Result<ExchangeId, TopologyError> {
    let clusters = topology.within(publish.cluster.as_deref())?;
    topology.find_exchange_among(clusters, &publish.vhost, &publish.exchange).or_else(|error| {
        // Every cluster has a default exchange, but the queue that the key names may be in only one.
        let is_by_name = built_in::spelt_out(&publish.exchange) == built_in::spelt_out("");
        match topology.find_queue_among(clusters, &publish.vhost, &publish.routing_key) {
            Ok(queue) if is_by_name => Ok(topology.vhosts[topology[queue].vhost].default_exchange),
            _ => Err(error),
        }
    })
}

fn check_keys(publish: &Publish) -> Result<(), TopologyError> {
    if publish.routing_key.len() > name::LONGEST {
        return Err(refusal(&format!("a routing key holds at most {} bytes", name::LONGEST)));
    }
    for name in ["CC", "BCC"] {
        if publish.headers.get(name).is_some_and(|keys| !keys.is_array()) {
            return Err(refusal(&format!(
                "the header `{name}` must be a list of keys; the broker refuses anything else"
            )));
        }
    }
    Ok(())
}

/// The queues that these names pick. A misspelt name is compared with the queues of `home`.
fn queues_called(topology: &Topology, names: &[String], home: VhostId) -> Result<Set<QueueId>, TopologyError> {
    let mut found = Set::default();
    for name in names {
        let mut named: Vec<_> = (0..topology.vhosts.len()).filter_map(|vhost| topology.queue_in(vhost, name)).collect();
        if named.is_empty() {
            named.extend(qualified_queues(topology, name));
        }
        if named.is_empty() {
            let hint = did_you_mean(name, topology.queue_names(home));
            return Err(refusal(&format!("there is no queue `{name}`. {hint}")));
        }
        found.extend(named);
    }
    Ok(found)
}

/// The same, less some that no message from `home` gets to. That spares each of many traces a look into every vhost.
fn reachable_queues_called(
    topology: &Topology,
    names: &[String],
    home: VhostId,
    linked: &LinkedVhosts,
) -> Result<Set<QueueId>, TopologyError> {
    let mut found = Set::default();
    for name in names {
        let mut near = linked.with(home).iter().filter_map(|&vhost| topology.queue_in(vhost, name)).peekable();
        if near.peek().is_some() {
            found.extend(near);
        } else {
            found.extend(queues_called(topology, slice::from_ref(name), home)?);
        }
    }
    Ok(found)
}

/// The one queue that a name picks. Of several namesakes, it is the one in `home`.
pub(super) fn queue_called(topology: &Topology, name: &str, home: VhostId) -> Result<QueueId, TopologyError> {
    let all = Vec::from_iter(queues_called(topology, &[name.into()], home)?);
    match (all.iter().find(|&&id| topology[id].vhost == home), &all[..]) {
        (Some(&own), _) | (None, &[own]) => Ok(own),
        _ if topology.is_joined() => {
            Err(refusal(&format!("several vhosts or clusters have a queue `{name}`; write it as `NAME@VHOST@CLUSTER`")))
        }
        _ => Err(refusal(&format!("several vhosts have a queue `{name}`; write it as `{name}@VHOST`"))),
    }
}

/// The queues that `name@vhost` picks, or the one that `name@vhost@cluster` does. A name or a vhost may hold an `@`.
fn qualified_queues(topology: &Topology, text: &str) -> Vec<QueueId> {
    let in_cluster = |cluster: &Cluster, text: &str| {
        text.match_indices('@')
            .find_map(|(at, _)| topology.queue_in(*cluster.vhost_ids.get(&text[at + 1..])?, &text[..at]))
    };
    let in_any = Vec::from_iter(topology.clusters.iter().filter_map(|cluster| in_cluster(cluster, text)));
    match text.rsplit_once('@') {
        Some((rest, cluster)) if in_any.is_empty() => {
            Vec::from_iter(topology.cluster_called(cluster).ok().and_then(|cluster| in_cluster(cluster, rest)))
        }
        _ => in_any,
    }
}

fn refusal(message: &str) -> TopologyError {
    TopologyError::new(TopologyErrorKind::Analysis, message.trim_end())
}
