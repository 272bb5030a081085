//! Works out who can reach a queue, from the part of the topology that leads to it.

use std::cell::OnceCell;
use std::sync::Arc;

use lagomorph_core::error::TopologyError;
use lagomorph_core::model::Right;

use super::caveat::Caveat;
use super::copies::{Copying, Taps};
use super::directory::{Account, Directory};
use super::fitting::Fitter;
use super::gathered::Gathered;
use super::onward::Onward;
use super::principal::Principal;
use super::queue::{IndirectReader, QueueAccess, Reader, Writer};
use super::unseen;
use super::writing::{WaysIn, Writing};
use crate::budget::{Budget, TooHard};
use crate::flow::{Class, Flow};
use crate::routing::{Budgets, Predecessors, Router};
use crate::text::{Set, distinct};
use crate::topology::{Destination, ExchangeId, ExchangeKind, Node, QueueId, Topology, VhostId};
use crate::trace::Tracer;

pub(super) const USUAL_EFFORT: f64 = 1.0;

impl Topology {
    /// Who can get a message into a queue, who may consume from it, and who can get copies.
    ///
    /// ```
    /// # use lagomorph_analysis::Topology;
    /// let topology = Topology::parse(
    ///     "queues: [{name: billing}]
    /// bindings: [{source: amq.topic, destination: billing, destination_type: queue, routing_key: '*.paid'}]
    /// permissions: [{user: shop, configure: '', write: topic, read: ''}]
    /// topic_permissions: [{user: shop, exchange: amq.topic, write: '^order\\.', read: ''}]",
    /// )?;
    /// let writers = topology.access_to("/", "billing")?.writers.unwrap();
    /// assert_eq!((&*writers[0].who.user, &*writers[0].witness.routing_key), ("shop", "order.paid"));
    /// # Ok::<(), lagomorph_core::Error>(())
    /// ```
    pub fn access_to(&self, vhost: &str, queue: &str) -> Result<QueueAccess, TopologyError> {
        let queue = self.find_queue(vhost, queue)?;
        let inquiry = Inquiry::new(&Arc::new(Router::new(self)), USUAL_EFFORT);
        let mut found = inquiry.begin(queue);
        inquiry.add_readers(queue, &mut found);
        inquiry.add_senders(queue, Depth::WithEavesdroppers, &mut found);
        Ok(inquiry.finished(queue, found))
    }
}

/// Answers many questions about one topology, each at the cost of what leads to its queue.
pub(crate) struct Inquiry<'a> {
    topology: &'a Topology,
    router: Arc<Router<'a>>,
    tracer: Tracer<'a>,
    directory: Directory<'a>,
    predecessors: OnceCell<Predecessors>,
    effort: f64,
}

/// All that clients can publish towards one queue.
struct Inflow<'a> {
    flow: Flow<'a>,
    /// The queue, and all that leads to it.
    upstream: Set<Node>,
    budgets: Budgets,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    WritersOnly,
    WithEavesdroppers,
}

impl<'a> Inquiry<'a> {
    pub fn new(router: &Arc<Router<'a>>, effort: f64) -> Self {
        let topology = router.topology;
        let (tracer, directory) = (Tracer::new(topology), Directory::new(topology));
        Self { topology, router: router.clone(), tracer, directory, predecessors: OnceCell::new(), effort }
    }

    /// An answer that has only the writers.
    pub fn writers(&self, queue: QueueId) -> QueueAccess {
        let mut found = self.begin(queue);
        self.add_senders(queue, Depth::WritersOnly, &mut found);
        self.finished(queue, found)
    }

    /// An answer that has only the readers, both direct and indirect.
    pub fn readers(&self, queue: QueueId) -> QueueAccess {
        let mut found = self.begin(queue);
        self.add_readers(queue, &mut found);
        self.finished(queue, found)
    }

    /// Every user of every cluster. Some come twice.
    pub fn everybody(&self) -> Vec<Principal> {
        self.directory.everybody()
    }

    /// The start of an answer, with what holds for the queue's own vhost.
    fn begin(&self, queue: QueueId) -> Gathered {
        let mut found = Gathered::default();
        self.note_vhost(self.topology[queue].vhost, &mut found);
        found
    }

    fn finished(&self, queue: QueueId, found: Gathered) -> QueueAccess {
        let queue = &self.topology[queue];
        found.into_answer(queue.subject(), self.directory.is_silent_on(queue.vhost))
    }

    /// Records what holds for all the users of a vhost that bears on the answer.
    fn note_vhost(&self, vhost: VhostId, found: &mut Gathered) {
        found.unknown.extend(self.directory.caveat(vhost));
        let administrators = self.directory.users(vhost).iter().filter(|user| user.is_administrator());
        found.administrators.extend(administrators.map(|user| self.directory.principal(vhost, &user.name)));
    }

    fn add_readers(&self, queue: QueueId, found: &mut Gathered) {
        found.readers = self.readers_of(queue, &mut found.unknown);
        for other in self.queues_behind_links(queue, found) {
            self.note_vhost(self.topology[other].vhost, found);
            for reader in self.readers_of(other, &mut found.unknown) {
                let through = self.topology[other].subject();
                found.indirect_readers.push(IndirectReader { reader, through });
            }
        }
    }

    fn readers_of(&self, queue: QueueId, unknown: &mut Vec<Caveat>) -> Vec<Reader> {
        let queue = &self.topology[queue];
        let mut readers = Vec::new();
        for Account { principal, grants, .. } in self.directory.accounts(queue.vhost) {
            let grant = grants.on_names(Right::Read);
            match grant.covers(queue.name()) {
                Some(true) => readers.push(Reader { who: principal.clone(), pattern: grant.text().into() }),
                Some(false) => {}
                None => unknown.push(Caveat::MayRead(principal.clone())),
            }
        }
        readers
    }

    /// The queues to which shovels and federation take a queue's messages, with the nearest first.
    fn queues_behind_links(&self, queue: QueueId, found: &mut Gathered) -> Vec<QueueId> {
        let topology = self.topology;
        let classes = self.messages_in(queue, found);
        let size = topology.queues.len() + topology.exchanges.len() + topology.bindings.len();
        let budgets = Budgets::for_size(self.router.layout(), size, self.effort);
        let mut onward = Onward::new(&self.router, &budgets, budgets.at(Node::Queue(queue)));
        found.truncated |= onward.follow(queue, classes).is_err();
        found.unknown.extend(onward.unknown);
        distinct(onward.reached.into_iter().filter(|&id| topology[id].is_listed()))
    }

    /// The messages that a queue may hold. They are worked out only if its shovels route by what a message came with.
    fn messages_in(&self, queue: QueueId, found: &mut Gathered) -> Vec<Class> {
        let topology = self.topology;
        let mut destinations = topology[queue].shovels.iter().map(|&id| &topology.shovels[id].destination);
        if !destinations.any(|to| matches!(to, Destination::Exchange(..) | Destination::Original(..))) {
            return vec![Class::any()];
        }
        let Inflow { flow, upstream, .. } = self.inflow(queue);
        found.truncated |= flow.is_cut_short();
        found.unknown.extend(unseen::caveats(&flow, queue, &upstream));
        flow.stages_in(queue).iter().map(|&stage| flow.class_at(stage)).collect()
    }

    fn inflow(&self, queue: QueueId) -> Inflow<'a> {
        let topology = self.topology;
        let upstream = self
            .predecessors
            .get_or_init(|| Predecessors::among(topology, topology.nodes()))
            .upstream_of(topology, queue);
        let budgets = Budgets::for_size(self.router.layout(), self.size_of(&upstream), self.effort);
        let mut exchanges = Vec::from_iter(upstream.iter().filter_map(|node| node.exchange()));
        exchanges.retain(|&id| topology[id].takes_publishes());
        exchanges.sort_unstable();
        let flow = Flow::published_to(&self.router, &exchanges, Some(&upstream), &budgets);
        Inflow { flow, upstream, budgets }
    }

    fn add_senders(&self, queue: QueueId, depth: Depth, found: &mut Gathered) {
        let Inflow { flow, upstream, budgets } = self.inflow(queue);
        budgets.renew();
        let budget = budgets.at(Node::Queue(queue));
        let fitter = Fitter::new(budget);
        let outcome = WaysIn::new(&flow, &self.tracer, queue, &fitter).and_then(|ways| {
            budget.renew();
            self.add_writers(&ways, found);
            budget.renew();
            if depth == Depth::WritersOnly { Ok(()) } else { self.add_eavesdroppers(queue, &ways, budget, found) }
        });
        found.truncated |= outcome.is_err() || flow.is_cut_short() || budget.gave_up();
        found.unknown.extend(unseen::caveats(&flow, queue, &upstream));
    }

    /// How many objects, routes and users a question may touch.
    fn size_of(&self, upstream: &Set<Node>) -> usize {
        let size_of = |exchange: ExchangeId| match self.topology[exchange].kind {
            ExchangeKind::Default => self.topology.vhosts[self.topology[exchange].vhost].queues.len(),
            _ => self.topology[exchange].bindings.len(),
        };
        let routes: usize = upstream.iter().filter_map(|node| node.exchange()).map(size_of).sum();
        upstream.len() + routes + self.topology.permissions().len()
    }

    fn add_writers(&self, ways: &WaysIn<'_, '_>, found: &mut Gathered) {
        for vhost in ways.vhosts() {
            self.note_vhost(vhost, found);
            for account in self.directory.accounts(vhost) {
                let who = account.principal.clone();
                match ways.judge(account) {
                    Writing::Can(witness) => found.writers.push(Writer { who, witness }),
                    Writing::CanWithCopyKey(witness) => found.writers_by_cc.push(Writer { who, witness }),
                    Writing::Cannot => {}
                    Writing::Unknown => found.unknown.push(Caveat::MayWrite(who)),
                }
            }
        }
    }

    fn add_eavesdroppers(
        &self,
        queue: QueueId,
        ways: &WaysIn<'_, '_>,
        budget: &Budget,
        found: &mut Gathered,
    ) -> Result<(), TooHard> {
        let taps = Taps::new(&self.router, queue, ways.waypoints(budget)?, budget)?;
        for account in taps.vhosts().flat_map(|vhost| self.directory.accounts(vhost)) {
            match taps.judge(account) {
                Copying::Can(eavesdropper) => found.eavesdroppers.push(eavesdropper),
                Copying::Cannot => {}
                Copying::Unknown => found.unknown.push(Caveat::MayEavesdrop(account.principal.clone())),
            }
        }
        Ok(())
    }
}
