//! A broker's statistics, joined with its topology. The live rules read this.

mod dead_letters;
mod filling;
mod role;
mod summary;
mod unknowns;
pub(crate) mod wording;

use std::cmp::Reverse;

pub(crate) use dead_letters::DeadLetterRoutes;
pub(crate) use filling::Filling;
use lagomorph_core::api::{Consumer, Depth};
use lagomorph_core::migrate::is_scaffolding;
use lagomorph_core::model::DEFAULT_VHOST;
use lagomorph_core::status::{QueueVitals, Vitals};
pub(crate) use role::Role;
pub use summary::Summary;
pub(crate) use unknowns::Evidence;

use crate::routing::Router;
use crate::text::Map;
use crate::topology::{Queue, QueueId, Topology};

pub(crate) struct Live<'a> {
    pub vitals: &'a Vitals,
    pub topology: &'a Topology,
    /// The queues that hold messages, the largest first. Streams, and queues that are being migrated, are not here.
    pub backlogs: Vec<Backlog<'a>>,
    pub dead_letters: DeadLetterRoutes,
    seen: Map<QueueId, &'a QueueVitals>,
    consumers: Map<QueueId, Vec<&'a Consumer>>,
}

/// A queue that holds messages.
#[derive(Clone, Copy)]
pub(crate) struct Backlog<'a> {
    pub id: QueueId,
    pub queue: &'a Queue,
    pub seen: &'a QueueVitals,
    pub depth: Depth,
}

impl<'a> Live<'a> {
    pub fn new(vitals: &'a Vitals, router: &Router<'a>) -> Self {
        let topology = router.topology;
        let id_of = |vhost: &str, name: &str| topology.queue_in(*topology.home().vhost_ids.get(vhost)?, name);
        let mut seen_by_id = Map::default();
        let mut backlogs = Vec::new();
        for seen in &vitals.queues {
            let Some(id) = id_of(seen.vhost(), &seen.now.name) else { continue };
            seen_by_id.insert(id, seen);
            if let Some(depth) = seen.now.depth().filter(|depth| depth.total() > 0)
                && is_judged(topology, seen)
            {
                backlogs.push(Backlog { id, queue: &topology[id], seen, depth });
            }
        }
        backlogs.sort_by_key(|backlog| (Reverse(backlog.depth.total()), backlog.id));

        let mut consumers: Map<_, Vec<_>> = Map::default();
        for consumer in &vitals.consumers {
            if let Some(id) = id_of(consumer.queue.vhost.as_deref().unwrap_or(DEFAULT_VHOST), &consumer.queue.name) {
                consumers.entry(id).or_default().push(consumer);
            }
        }
        Self { vitals, topology, backlogs, dead_letters: DeadLetterRoutes::of(router), seen: seen_by_id, consumers }
    }

    pub fn seen(&self, queue: QueueId) -> Option<&'a QueueVitals> {
        self.seen.get(&queue).copied()
    }

    /// The consumers that get a queue's messages, and so not those that wait behind a single active one.
    pub fn active_consumers(&self, queue: QueueId) -> Vec<&'a Consumer> {
        let all = self.consumers.get(&queue).into_iter().flatten().copied();
        all.filter(|consumer| consumer.active != Some(false)).collect()
    }
}

/// A stream keeps its messages by design, and a migration holds some back for a while.
fn is_judged(topology: &Topology, seen: &QueueVitals) -> bool {
    let name = &seen.now.name;
    let is_migrating = topology.home().facts.migrations.iter().any(|migration| migration.concerns(seen.vhost(), name));
    !seen.is_stream() && !is_scaffolding(name) && !is_migrating
}
