//! Which publishes a flow starts from.

use std::cmp::Reverse;
use std::slice;
use std::sync::Arc;

use super::catchment::Catchment;
use super::class::{Class, Evidence, Sender};
use super::explore::Explorer;
use super::graph::Flow;
use super::pulls::Consumers;
use super::stage::StageId;
use super::step::HeaderGuesses;
use crate::keys::Keys;
use crate::routing::{Budgets, Router};
use crate::text::Set;
use crate::topology::{BindingId, Exchange, ExchangeId, Node, Queue, QueueId, Region, Topology};

/// A flow through fewer is cheap to grow, and its exchanges may have far more bindings than it follows.
const MANY_OBJECTS: usize = 10_000;

impl<'a> Flow<'a> {
    /// The messages that the topology gives reason to expect.
    ///
    /// A client may publish to a dead-letter exchange too, but few do. So an exchange that routes lead into counts as an
    /// entrance only if it has a binding that nothing else explains, and likewise a queue's name.
    pub fn expected(router: &Arc<Router<'a>>, regions: &[Region], budgets: &Budgets) -> Self {
        Self::expected_with_room_for(regions, router, regions, budgets)
    }

    /// The same, with room to [append](Self::append) the flows of the rest of `all`, which then copies nothing twice.
    pub fn expected_with_room_for(
        all: &[Region],
        router: &Arc<Router<'a>>,
        regions: &[Region],
        budgets: &Budgets,
    ) -> Self {
        let mut explorer = Explorer::new(router, budgets, HeaderGuesses::Few);
        explorer.make_room_for_regions(all);
        explorer.each_region(regions, Explorer::enter_expected)
    }

    /// As much of that as bears on one queue.
    pub fn expected_in(router: &Arc<Router<'a>>, catchment: &Catchment, budgets: &Budgets) -> Self {
        Explorer::new(router, budgets, HeaderGuesses::Few).catchment(catchment, Explorer::enter_expected)
    }

    /// Every message that a client could publish, with one key. It tells which keys get where, and gives no witnesses.
    pub fn possible(router: &Arc<Router<'a>>, regions: &[Region], budgets: &Budgets) -> Self {
        Explorer::of_possible(router, budgets).each_region(regions, Explorer::enter_possible)
    }

    /// As much of that as bears on one queue.
    pub fn possible_in(router: &Arc<Router<'a>>, catchment: &Catchment, budgets: &Budgets) -> Self {
        Explorer::of_possible(router, budgets).catchment(catchment, Explorer::enter_possible)
    }

    /// Every message that a client could publish to these exchanges, followed only as far as it stays `within`.
    pub fn published_to(
        router: &Arc<Router<'a>>,
        exchanges: &[ExchangeId],
        within: Option<&Set<Node>>,
        budgets: &Budgets,
    ) -> Self {
        let mut explorer = Explorer::new(router, budgets, HeaderGuesses::All);
        explorer.within = within;
        if let Some(within) = within.filter(|within| within.len() > MANY_OBJECTS) {
            explorer.make_room_for(within.len(), exchanges);
            explorer.start_tables_for(within.len());
        }
        explorer.consumers = Consumers::Any;
        for &exchange in exchanges {
            explorer.enter(exchange, Class::shown(Keys::All), Sender::Client);
        }
        explorer.finish()
    }

    /// All that follows from publishing a class to these exchanges, with the first stage of each publish.
    pub fn assumed(
        router: &Arc<Router<'a>>,
        exchanges: &[ExchangeId],
        class: &Class,
        budgets: &Budgets,
    ) -> (Self, Vec<StageId>) {
        let mut explorer = Explorer::new(router, budgets, HeaderGuesses::All);
        explorer.consumers = Consumers::Any;
        let class = Class { evidence: Evidence::Shown, ..class.clone() };
        let starts = exchanges.iter().map(|&id| explorer.enter(id, class.clone(), Sender::Assumed)).collect();
        (explorer.finish(), starts)
    }
}

impl<'a, 'b> Explorer<'a, 'b> {
    fn of_possible(router: &'b Arc<Router<'a>>, budgets: &'b Budgets) -> Self {
        let mut explorer = Self::new(router, budgets, HeaderGuesses::Latest);
        explorer.merges_single_keys = true;
        explorer
    }

    fn catchment(mut self, catchment: &'b Catchment, enter: fn(&mut Self, &Region)) -> Flow<'a> {
        self.within = Some(&catchment.within);
        self.each_region(slice::from_ref(&catchment.upstream), enter)
    }

    fn enter_expected(&mut self, region: &Region) {
        let topology = self.flow.topology;
        let (mut inner, front): (Vec<_>, Vec<_>) =
            open_exchanges(topology, region).partition(|&id| topology[id].is_fed);
        for exchange in front {
            self.enter(exchange, Class::any(), Sender::Client);
        }
        for &id in region.queues.iter().filter(|&&id| topology[id].inbound.is_empty() && !topology[id].is_named) {
            self.enter_by_name(id);
        }
        self.run();

        inner.sort_by_cached_key(|&id| likelihood(topology, &topology[id]));
        for exchange in inner {
            if self.has_unexplained_binding(exchange) {
                self.enter(exchange, Class::any(), Sender::Client);
                self.run();
            }
        }

        let mut by_name = region.queues.clone();
        by_name.retain(|&id| self.needs_its_name(id));
        by_name.sort_by_key(|&id| Reverse(patience(&topology[id])));
        for id in by_name {
            if self.needs_its_name(id) {
                self.enter_by_name(id);
                self.run();
            }
        }
    }

    fn enter_possible(&mut self, region: &Region) {
        for exchange in open_exchanges(self.flow.topology, region) {
            self.enter(exchange, Class::any(), Sender::Client);
        }
        for &queue in &region.queues {
            self.enter_by_name(queue);
        }
    }

    fn enter_by_name(&mut self, id: QueueId) {
        let topology = self.flow.topology;
        let queue = &topology[id];
        if queue.is_listed() {
            let class = Class::shown(Keys::exact(queue.name().into()));
            self.enter(topology.vhosts[queue.vhost].default_exchange, class, Sender::Client);
        }
    }

    /// Where a search gave up, the explanation may lie in what was not followed, so nothing counts as unexplained.
    fn has_unexplained_binding(&self, id: ExchangeId) -> bool {
        let is_unexplained =
            |&binding: &BindingId| matches!(self.flow.passed(binding), None | Some(Evidence::Supposed));
        self.flow.topology[id].bindings.iter().any(is_unexplained) && !self.flow.is_cut_short_at(Node::Exchange(id))
    }

    /// Whether a publish by the queue's name is the best explanation of what it is for.
    fn needs_its_name(&self, id: QueueId) -> bool {
        let flow = &self.flow;
        let is_unexplained = flow.stages_in(id).iter().all(|&stage| flow.kind_at(stage).is_supposed());
        flow.topology[id].is_fed_from_outside || is_unexplained && !flow.is_cut_short_at(Node::Queue(id))
    }
}

/// The exchanges that take publishes and lead somewhere.
fn open_exchanges(topology: &Topology, region: &Region) -> impl Iterator<Item = ExchangeId> {
    region.exchanges.iter().copied().filter(|&id| {
        let exchange = &topology[id];
        exchange.takes_publishes() && (!exchange.bindings.is_empty() || exchange.alternate.is_some())
    })
}

/// How likely clients are to publish to an exchange that routes lead into as well. The likeliest sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likelihood {
    /// Work queues keep a message longer than wait queues do, if they have a TTL at all.
    most_patient_queue: Reverse<Option<u64>>,
    ignores_keys: bool,
    takes_rejections: bool,
}

fn likelihood(topology: &Topology, exchange: &Exchange) -> Likelihood {
    Likelihood {
        most_patient_queue: Reverse(topology.bound_queues(exchange).map(|queue| patience(&topology[queue])).max()),
        ignores_keys: !exchange.kind.routes_by_key(),
        takes_rejections: exchange.dead_letters_from.iter().any(|&queue| !topology[queue].waits()),
    }
}

/// How long a queue keeps a message that nobody takes.
fn patience(queue: &Queue) -> u64 {
    queue.behaviour.ttl.unwrap_or(u64::MAX)
}
