//! Promises about routing.

use std::slice;

use lagomorph_core::error::TopologyError;
use lagomorph_core::model::{Subject, SubjectKind};

use crate::topology::{Cluster, QueueId, Topology};

/// A promise about routing. A queue in another vhost is named `queue@vhost`.
///
/// ```
/// # use lagomorph_analysis::{Contract, Topology};
/// let topology = Topology::parse(
///     "queues: [{name: billing}]\n\
///      bindings: [{source: amq.topic, destination: billing, destination_type: queue, routing_key: 'order.#'}]",
/// )?;
/// topology.require(&Contract::reaches("amq.topic", "order.*.created", "billing"))?;
/// topology.require(&Contract::never_reaches("amq.topic", "payment.#", "billing"))?;
/// assert!(topology.require(&Contract::reaches("amq.topic", "*.created", "billing")).is_err());
/// # Ok::<(), lagomorph_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Contract {
    pub(super) vhost: String,
    pub(super) promise: Promise,
    pub(super) queue: String,
    /// The joined cluster where the promise starts, and the one that has its queue.
    pub(super) cluster: Option<String>,
    pub(super) to_cluster: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Promise {
    Reaches { exchange: String, keys: String },
    NeverReaches { exchange: Option<String>, keys: String },
    EndsIn { rejected_in: String },
    OnlyWriters { users: Vec<String> },
    OnlyReaders { users: Vec<String> },
}

impl Contract {
    /// Every key of a topic pattern reaches the queue: at once, or through shovels and TTLs.
    pub fn reaches(exchange: &str, keys: &str, queue: &str) -> Self {
        Self::new(Promise::Reaches { exchange: exchange.into(), keys: keys.into() }, queue)
    }

    /// No key of a topic pattern ever reaches the queue, whatever the headers and whatever consumers reject.
    pub fn never_reaches(exchange: &str, keys: &str, queue: &str) -> Self {
        Self::new(Promise::NeverReaches { exchange: Some(exchange.into()), keys: keys.into() }, queue)
    }

    /// [The same](Self::never_reaches), whichever exchange of the vhost it is published to.
    pub fn never_reaches_from_anywhere(keys: &str, queue: &str) -> Self {
        Self::new(Promise::NeverReaches { exchange: None, keys: keys.into() }, queue)
    }

    /// Whatever is rejected in one queue comes to rest in another.
    pub fn rejected_ends_in(rejected_in: &str, queue: &str) -> Self {
        Self::new(Promise::EndsIn { rejected_in: rejected_in.into() }, queue)
    }

    /// None of the broker's own users but these can get a message into the queue.
    ///
    /// A user of another cluster than the queue's is named `user@cluster`.
    pub fn only_writers(queue: &str, users: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Promise::OnlyWriters { users: users.into_iter().map(Into::into).collect() }, queue)
    }

    /// None of the broker's own users but these may consume from the queue.
    pub fn only_readers(queue: &str, users: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Promise::OnlyReaders { users: users.into_iter().map(Into::into).collect() }, queue)
    }

    /// Names the vhost. The default is `/`.
    #[must_use]
    pub fn vhost(self, name: impl Into<String>) -> Self {
        Self { vhost: name.into(), ..self }
    }

    /// Names the joined cluster where the messages are published or rejected. It may be left out where only one fits.
    #[must_use]
    pub fn cluster(self, name: impl Into<String>) -> Self {
        Self { cluster: Some(name.into()), ..self }
    }

    /// Names the joined cluster of the queue. The default is the one where the promise starts, if that has such a
    /// queue, and else the only one that has.
    #[must_use]
    pub fn to_cluster(self, name: impl Into<String>) -> Self {
        Self { to_cluster: Some(name.into()), ..self }
    }

    fn new(promise: Promise, queue: &str) -> Self {
        Self { vhost: "/".into(), promise, queue: queue.into(), cluster: None, to_cluster: None }
    }

    pub(crate) fn has_its_queue_in(&self, topology: &Topology) -> bool {
        topology.queue(&self.vhost, &self.queue).is_some()
    }

    /// Whether it names a cluster that a topology of one source cannot stand for.
    pub(crate) fn needs_more_clusters_than(&self, topology: &Topology) -> bool {
        let mut named = self.cluster.iter().chain(&self.to_cluster);
        !topology.is_joined() && named.any(|name| topology.cluster_called(name).is_err())
    }

    /// The clusters where the promise may start.
    pub(super) fn starts_among<'a>(&self, topology: &'a Topology) -> Result<&'a [Cluster], TopologyError> {
        self.cluster.as_deref().map_or(Ok(&topology.clusters), |name| topology.within(Some(name)))
    }

    /// The cluster that has the exchange or the queue where the promise starts, if it names one and that is there.
    fn start<'a>(&self, topology: &'a Topology) -> Option<&'a Cluster> {
        let clusters = self.starts_among(topology).ok()?;
        let vhost = match &self.promise {
            _ if clusters.len() == 1 => return clusters.first(),
            Promise::Reaches { exchange, .. } | Promise::NeverReaches { exchange: Some(exchange), .. } => {
                topology[topology.find_exchange_among(clusters, &self.vhost, exchange).ok()?].vhost
            }
            Promise::NeverReaches { exchange: None, .. }
            | Promise::OnlyWriters { .. }
            | Promise::OnlyReaders { .. } => return None,
            Promise::EndsIn { rejected_in } => {
                topology[topology.find_queue_among(clusters, &self.vhost, rejected_in).ok()?].vhost
            }
        };
        Some(topology.cluster_of(vhost))
    }

    /// Where the promise starts, if it names a place, and then its queue.
    pub(crate) fn subjects(&self, topology: &Topology) -> Vec<Subject> {
        let end = match self.find_queue(topology) {
            Ok(id) => topology[id].subject(),
            Err(_) => Subject::new(SubjectKind::Queue, &self.vhost, &self.queue).in_cluster(self.to_cluster.as_deref()),
        };
        let cluster = self.start(topology).and_then(Cluster::name);
        match &self.promise {
            Promise::Reaches { exchange, .. } | Promise::NeverReaches { exchange: Some(exchange), .. } => {
                vec![Subject::new(SubjectKind::Exchange, &self.vhost, exchange).in_cluster(cluster), end]
            }
            Promise::NeverReaches { exchange: None, .. }
            | Promise::OnlyWriters { .. }
            | Promise::OnlyReaders { .. } => vec![end],
            Promise::EndsIn { rejected_in } => {
                vec![Subject::new(SubjectKind::Queue, &self.vhost, rejected_in).in_cluster(cluster), end]
            }
        }
    }

    /// Sorts contracts so that those about the same publishes stand together.
    pub(crate) fn publishes(&self) -> impl Ord {
        (&self.cluster, &self.vhost, &self.promise)
    }

    pub(super) fn find_queue(&self, topology: &Topology) -> Result<QueueId, TopologyError> {
        if let Some(name) = &self.to_cluster {
            return self.find_queue_among(topology, topology.within(Some(name))?);
        }
        let at_start =
            self.start(topology).and_then(|start| self.find_queue_among(topology, slice::from_ref(start)).ok());
        at_start.map_or_else(|| self.find_queue_among(topology, &topology.clusters), Ok)
    }

    /// A name may hold an `@` of its own, so it is read as `queue@vhost` only if the vhost has no such queue.
    fn find_queue_among(&self, topology: &Topology, clusters: &[Cluster]) -> Result<QueueId, TopologyError> {
        topology.find_queue_among(clusters, &self.vhost, &self.queue).or_else(|error| {
            let (name, vhost) = self.queue.rsplit_once('@').ok_or(error)?;
            topology.find_queue_among(clusters, vhost, name)
        })
    }
}
