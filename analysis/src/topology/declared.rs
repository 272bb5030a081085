//! Adds the declared queues and their bindings, which are most of a large topology. Two threads share that work.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use lagomorph_core::model::QueueDefinition;

use super::Topology;
use super::bindings::Resolved;
use super::build::with_stand_ins;
use super::builder::Builder;
use super::choosing::{Choosers, Choosing};
use super::objects::{Presence, Queue, QueueId, VhostId};
use crate::packed::PackedBindings;
use crate::text::{Map, Name};
use crate::threads::Threads;

impl Builder {
    /// A declared queue's id is the position of its entry. It returns the vhost of each.
    pub(super) fn add_exchanges_and_number_queues(&mut self) -> Vec<VhostId> {
        let entries = mem::take(&mut self.topology.declared.queues);
        let ((), runs) = Threads::for_objects(entries.len()).join(|| self.add_exchanges(), || runs_of(&entries));
        let mut vhosts = Vec::with_capacity(entries.len());
        for Run { positions, ids } in runs {
            let first = &entries[positions.start];
            let id = self.vhost_for(&first.origin, first.vhost_name());
            let vhost = &mut self.topology.vhosts[id];
            self.topology.clusters[vhost.cluster].queues.extend(positions.clone().map(|own| QueueId(own as u32)));
            vhosts.resize(positions.end, id);
            vhost.declared_queues = positions;
            // A vhost has a second run only if its entries do not all name their cluster alike.
            let earlier = mem::replace(&mut vhost.queues, ids);
            vhost.queues.extend(earlier);
        }
        self.topology.declared.queues = entries;
        vhosts
    }

    /// Adds the declared queues, and the bindings between declared objects. It returns the queues that are unsettled.
    pub(super) fn add_queues_and_their_bindings(&mut self, vhosts: &[VhostId]) -> Vec<QueueId> {
        let mut entries = mem::take(&mut self.topology.declared.queues);
        let bindings = mem::take(&mut self.topology.declared.bindings);
        let Self { topology, packed, choosers, .. } = self;
        let objects = entries.len() + bindings.len() + packed.iter().map(PackedBindings::len).sum::<usize>();
        let (bindings, queues) = Threads::for_objects(objects).join(
            || Resolved::of(bindings, mem::take(packed), topology),
            || DeclaredQueues::of(mem::take(&mut entries), vhosts, topology, choosers),
        );
        topology.queues = queues.all;
        topology.bindings = bindings.known;
        topology.declared.bindings = bindings.others;
        queues.unsettled
    }
}

/// The queues of one vhost, among the entries.
struct Run {
    positions: Range<usize>,
    ids: Map<Name, QueueId>,
}

fn runs_of(entries: &[QueueDefinition]) -> Vec<Run> {
    let mut runs = Vec::new();
    let mut first = 0;
    for run in entries.chunk_by(|a, b| a.vhost == b.vhost && a.origin == b.origin) {
        let names = run.iter().map(|entry| Name::from(&entry.name));
        runs.push(Run { positions: first..first + run.len(), ids: names.zip((first as u32..).map(QueueId)).collect() });
        first += run.len();
    }
    runs
}

/// The declared queues, in the order of their ids.
struct DeclaredQueues {
    all: Vec<Queue>,
    /// Those whose settings are still to be applied, since their dead-letter exchange is not declared.
    unsettled: Vec<QueueId>,
}

impl DeclaredQueues {
    /// Makes each queue in one go, while its entry is in the processor's cache.
    fn of(entries: Vec<QueueDefinition>, vhosts: &[VhostId], topology: &Topology, choosers: &mut Choosers) -> Self {
        let mut choosing = Choosing::with_reports(topology, choosers);
        let mut queues = Self { all: Vec::with_capacity(with_stand_ins(entries.len())), unsettled: Vec::new() };
        for (entry, &vhost) in entries.into_iter().zip(vhosts) {
            let policies = choosing.for_queue(vhost, &entry.name, topology.kind_of(&entry, vhost));
            queues.push(Queue::new(entry, vhost, Presence::Declared, policies), topology);
        }
        queues
    }

    fn push(&mut self, mut queue: Queue, topology: &Topology) {
        let id = QueueId(self.all.len() as u32);
        let is_last_settled = self.unsettled.last().is_none_or(|last| last.0 + 1 < id.0);
        // Queues are in name order, so those that one program declares alike come in runs.
        match self.all.last().filter(|last| is_last_settled && have_same_settings(last, &queue)) {
            Some(last) => {
                queue.behaviour = last.behaviour.clone();
                queue.expires_first = last.expires_first;
            }
            None => match topology.behaviour_of(&queue) {
                Ok(behaviour) => {
                    queue.behaviour = behaviour;
                    queue.expires_first = topology.expires_first(&queue);
                }
                Err(_) => self.unsettled.push(id),
            },
        }
        self.all.push(queue);
    }
}

fn have_same_settings(a: &Queue, b: &Queue) -> bool {
    a.kind == b.kind
        && a.vhost == b.vhost
        && Arc::ptr_eq(&a.policy, &b.policy)
        && Arc::ptr_eq(&a.operator_policy, &b.operator_policy)
        && a.entry.arguments == b.entry.arguments
}
