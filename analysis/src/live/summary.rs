//! A cluster in a few numbers.

use lagomorph_core::api::Depth;
use lagomorph_core::status::{QueueVitals, Vitals};
use serde::Serialize;

/// A cluster, or one vhost of it, in a few numbers. What is unknown is `None`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The cluster's name.
    pub cluster_name: Option<String>,
    /// The RabbitMQ version of the node that answered.
    pub version: String,
    /// The one vhost that was looked at, if not all were.
    pub vhost: Option<String>,
    /// The members of the cluster.
    pub nodes: Option<usize>,
    /// Those that are running.
    pub running_nodes: Option<usize>,
    /// The connections of the whole cluster.
    pub connections: Option<u64>,
    /// Queues and streams.
    pub queues: usize,
    /// The queues that report no depth, and that the figures below leave out.
    pub queues_without_statistics: usize,
    /// Their consumers.
    pub consumers: Option<u64>,
    /// The messages in the queues. Those in streams are not counted.
    pub messages: Option<Depth>,
    /// The messages that are published to queues each second.
    pub rate_in: Option<f64>,
    /// The messages that consumers are done with each second.
    pub rate_out: Option<f64>,
}

impl Summary {
    pub(crate) fn of(vitals: &Vitals) -> Self {
        let mut messages = Depth::default();
        let (mut measured, mut unmeasured) = (0, 0);
        for queue in vitals.queues.iter().filter(|queue| !queue.is_stream()) {
            match queue.now.depth() {
                Some(depth) => {
                    messages += depth;
                    measured += 1;
                }
                None => unmeasured += 1,
            }
        }
        let is_known = measured > 0 || unmeasured == 0;
        let consumers = vitals.queues.iter().filter_map(|queue| queue.now.consumers).fold(0, u64::saturating_add);
        let total_rate = |rate: fn(&QueueVitals) -> Option<f64>| {
            (is_known && vitals.has_rates()).then(|| vitals.queues.iter().filter_map(rate).fold(0.0, |a, b| a + b))
        };
        let knows_nodes = !vitals.nodes.is_empty();
        Self {
            cluster_name: vitals.overview.cluster_name.clone(),
            version: vitals.overview.rabbitmq_version.clone(),
            vhost: vitals.vhost.clone(),
            nodes: knows_nodes.then_some(vitals.nodes.len()),
            running_nodes: knows_nodes.then(|| vitals.nodes.iter().filter(|node| node.running == Some(true)).count()),
            connections: vitals.overview.object_totals.as_ref().and_then(|totals| totals.connections),
            queues: vitals.queues.len(),
            queues_without_statistics: unmeasured,
            consumers: (is_known && vitals.has_statistics()).then_some(consumers),
            messages: is_known.then_some(messages),
            rate_in: total_rate(QueueVitals::rate_in),
            rate_out: total_rate(QueueVitals::rate_out),
        }
    }
}
