//! Takes a copy over federation links. Each link publishes it anew at its downstream.

use std::collections::VecDeque;

use lagomorph_core::rules::federation::{Demand, Passage};

use super::exchanges::{Crossed, Routed};
use super::facts::{Ending, Place, Why};
use super::report::Branch;
use super::walk::{Parcel, Sender, Task, Walk};
use crate::topology::{LinkId, Node, QueueId};

impl Walk<'_, '_> {
    /// Gives their copies to the queues that a publish reaches over links between exchanges.
    ///
    /// A copy that finds no queue downstream is a loss only if the whole publish finds none, as behind any binding.
    pub(super) fn cross_links(&mut self, first: Routed, parcel: &Parcel) {
        let mut is_kept = first.may_be_kept();
        let mut first_dead_end = None;
        let mut pending = VecDeque::from(first.crossed);
        while let Some(Crossed { link, exchange, step, passage }) = pending.pop_front() {
            let awaits_confirms = self.topology.federation.upstream_of(link).awaits_confirms();
            let mut parcel = over_link(parcel, passage, Sender::Link { awaits_confirms });
            parcel.message = parcel.message.republished(None);
            parcel.message.came_through = Some(exchange);
            let routed = self.route(step, exchange, &parcel.message);
            self.enqueue(exchange, &routed, &parcel);
            is_kept |= routed.may_be_kept();
            first_dead_end = first_dead_end.or_else(|| routed.fatal_dead_end(exchange).cloned());
            pending.extend(routed.crossed);
        }
        if let Some(dead_end) = first_dead_end.filter(|_| !is_kept) {
            self.end(
                dead_end.step,
                Ending::Lost { obstacle: dead_end.obstacle, at: Node::Exchange(dead_end.exchange) },
            );
        }
    }

    /// The links that could take a copy out of a queue. None can if the queue has a consumer of its own.
    pub(super) fn links_out_of(&self, queue: QueueId) -> Vec<LinkId> {
        let links = self.topology.federation.leaving(Node::Queue(queue));
        if links.is_empty() || !self.demand(queue).leaves_messages() { Vec::new() } else { links.to_vec() }
    }

    /// Whether a link between queues takes messages, as it does only for a consumer at its downstream.
    pub(super) fn is_pulling(&self, link: LinkId) -> bool {
        self.topology.federation[link].to.queue().is_some_and(|queue| self.demand(queue).draws())
    }

    /// A trace is of one message, for which any consumer has room.
    fn demand(&self, queue: QueueId) -> Demand {
        let is_consumed = self.premise.client(queue).is_some() || !self.topology[queue].shovels.is_empty();
        if is_consumed { Demand::KeepsUp } else { Demand::Absent }
    }

    /// Moves a copy over a link between queues.
    pub(super) fn pull(&mut self, task: &Task, link: LinkId, branch: Branch) {
        let federation = &self.topology.federation;
        let Node::Queue(queue) = federation[link].to else { return };
        let keeper = federation.upstream_of(link).awaits_confirms().then_some(task.queue);
        let passage = task.parcel.message.passage.across_queues(link.0 as usize);
        let mut parcel = over_link(&task.parcel, passage, Sender::Shovel(keeper));
        parcel.message = parcel.message.addressed_to(self.topology[queue].name());
        parcel.message.came_through = Some(self.topology.vhosts[self.topology[queue].vhost].default_exchange);
        let step =
            self.step(task.arrival, Place::Object(Node::Queue(queue)), Why::Pulled(link), &parcel.message, branch);
        self.admit(queue, step, &parcel);
    }

    /// Shows where a link between queues would move a copy, if its downstream had a consumer.
    pub(super) fn suppose_pull(&mut self, task: &Task, link: LinkId) {
        let Node::Queue(queue) = self.topology.federation[link].to else { return };
        let message = task.parcel.message.addressed_to(self.topology[queue].name());
        let step =
            self.step(task.arrival, Place::Object(Node::Queue(queue)), Why::Pulled(link), &message, Branch::Side);
        self.end(step, Ending::Rests);
    }
}

/// A link is a client, so the broker forgets where a copy that it publishes has died.
fn over_link(parcel: &Parcel, passage: Passage, sender: Sender) -> Parcel {
    let mut message = parcel.message.clone();
    message.passage = passage;
    Parcel { message, history: parcel.history.forgotten(), sender, depth: parcel.depth }
}
