//! Builds a flow, by following publishes until nothing new arrives anywhere.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::sync::Arc;

use super::class::{Class, ClassId, ClassIds, Evidence, Sender};
use super::frontier::Frontier;
use super::graph::Flow;
use super::pulls::{Consumers, Pull};
use super::stage::{Habits, Move, MoveId, MoveKind, MovesByStage, Stage, StageId};
use super::step::{HeaderGuesses, Stepper, Way};
use crate::budget::TooHard;
use crate::keys::Keys;
use crate::routing::{Budgets, Handover, Router};
use crate::text::{Map, Name, Set};
use crate::topology::{DeadLetter, ExchangeId, Node, Presence, QueueId, Region};

/// What it costs to make a stage and to leave it.
const STEPS_PER_STAGE: usize = 32;

/// The two kinds of class that are met most often, with which every flow starts.
const ANY: ClassId = 0;
const SHOWN: ClassId = 1;

pub(super) struct Explorer<'a, 'b> {
    pub flow: Flow<'a>,
    router: &'b Router<'a>,
    pub budgets: &'b Budgets,
    guesses: HeaderGuesses,
    /// Whether single keys join the sets. The flow then tells which keys get where, but has no laps or witnesses.
    pub merges_single_keys: bool,
    /// If given, no exchange passes a message on to any other object.
    pub within: Option<&'b Set<Node>>,
    pub consumers: Consumers,
    class_ids: ClassIds,
    stage_ids: Map<Place, StageId>,
    /// The stages whose messages all move alike, and so are left once and in any order.
    simple: VecDeque<StageId>,
    pub frontier: Frontier<StageId>,
    /// Few flows need to know, so it is worked out when one does.
    pub routes_by_kept_name: OnceCell<bool>,
}

/// What tells one stage from another.
#[derive(PartialEq, Eq, Hash)]
struct Place {
    at: Node,
    class: ClassId,
    sender: Option<Sender>,
    has_many_keys: bool,
}

/// A move whose end is not yet known.
#[derive(Clone, Copy)]
struct Departure {
    from: StageId,
    kind: MoveKind,
    replaces_key: bool,
}

impl<'a, 'b> Explorer<'a, 'b> {
    pub fn new(router: &'b Arc<Router<'a>>, budgets: &'b Budgets, guesses: HeaderGuesses) -> Self {
        let mut flow = Flow::empty(router.clone());
        flow.classes.extend([Class::any(), Class::shown(Keys::All)]);
        Self {
            flow,
            router,
            budgets,
            guesses,
            merges_single_keys: false,
            within: None,
            consumers: Consumers::Usual,
            class_ids: ClassIds::default(),
            stage_ids: Map::default(),
            simple: VecDeque::new(),
            frontier: Frontier::new(),
            routes_by_kept_name: OnceCell::new(),
        }
    }

    /// Follows what `enter` publishes in each region. One after another, so that the tables in use stay small.
    pub fn each_region(mut self, regions: &[Region], enter: fn(&mut Self, &Region)) -> Flow<'a> {
        self.make_room_for_regions(regions);
        for region in regions {
            self.start_tables_for(region.size());
            enter(&mut self, region);
            self.run();
            self.flow.region_ends.push(MoveId(self.flow.moves.len() as u32));
        }
        self.finish()
    }

    pub fn make_room_for_regions(&mut self, regions: &[Region]) {
        let exchanges = regions.iter().flat_map(|region| &region.exchanges);
        self.make_room_for(regions.iter().map(|region| region.queues.len()).sum(), exchanges);
    }

    /// A long list that is left to grow is copied each time, while room that is never filled takes no memory.
    pub fn make_room_for<'e>(&mut self, queues: usize, exchanges: impl IntoIterator<Item = &'e ExchangeId>) {
        let bindings: usize = exchanges.into_iter().map(|&id| self.flow.topology[id].bindings.len()).sum();
        self.flow.held.reserve(queues);
        self.flow.moves.reserve(2 * (bindings + queues));
        self.flow.stages.reserve(2 * (bindings + queues));
        self.flow.classes.reserve(bindings);
    }

    /// Ids are compared only within a region, so each gets tables of its own, for about so many objects.
    pub fn start_tables_for(&mut self, objects: usize) {
        self.frontier.reserve(objects);
        self.class_ids = ClassIds::default();
        self.stage_ids = Map::with_capacity_and_hasher(objects, Default::default());
    }

    /// Adds a publish, and returns its first stage. Nothing follows from it until [`run`](Self::run).
    pub fn enter(&mut self, exchange: ExchangeId, class: Class, sender: Sender) -> StageId {
        let class = self.published(exchange, class);
        let id = self.class_id(&class, None);
        let place = self.place(Node::Exchange(exchange), id, Some(sender));
        let stage = self.stage(place, None);
        self.flow.entrances.insert(stage, class.keys.clone());
        self.bring(stage, class.keys);
        stage
    }

    /// Follows all that has been entered.
    pub fn run(&mut self) {
        loop {
            // Single keys are cheap to follow, so they go before any set can use up the budget.
            while let Some(stage) = self.simple.pop_front() {
                let class = self.flow.kind_at(stage).clone();
                self.leave(stage, &class);
            }
            let Some(stage) = self.frontier.next_place() else { break };
            let taken = self.frontier.take(stage, self.budgets.at(self.flow.stages[stage].at));
            match taken.and_then(|keys| self.without_covered_names(stage, keys)) {
                Ok(keys) if keys.is_nothing() => {}
                Ok(keys) => {
                    let class = self.flow.kind_at(stage).with_keys(keys);
                    self.leave(stage, &class);
                }
                Err(TooHard) => self.give_up_at(stage),
            }
        }
        self.flow.keys.reserve(self.frontier.len());
        // Merging with the keys of earlier runs waits for the end, or many small runs would each copy a large set.
        for (stage, keys) in std::mem::replace(&mut self.frontier, Frontier::new()).into_passed() {
            let sets = self.flow.keys.entry(stage).or_default();
            if keys == Keys::All {
                sets.clear();
            }
            sets.push(keys);
        }
    }

    pub fn finish(mut self) -> Flow<'a> {
        self.run();
        let mut flow = self.flow;
        for sets in flow.keys.values_mut().filter(|sets| sets.len() > 1) {
            *sets = [Keys::any_of(std::mem::take(sets))].into();
        }
        flow.leaving = MovesByStage::new(flow.stages.len(), &flow.moves, |own| own.from);
        flow.entering = MovesByStage::new(flow.stages.len(), &flow.moves, |own| own.to);
        flow
    }

    fn leave(&mut self, stage: StageId, class: &Class) {
        let at = self.flow.stages[stage].at;
        // A key that names a queue is paid for by that queue, or one busy part could use up the vhost's default exchange.
        let is_free = class.has_one_key() && self.flow.topology.is_default_exchange(at);
        if !is_free && self.budgets.at(at).spend(STEPS_PER_STAGE).is_err() {
            return self.give_up_at(stage);
        }
        match at {
            Node::Exchange(exchange) => self.leave_exchange(stage, exchange, class),
            Node::Queue(queue) => self.leave_queue(stage, queue, class),
        }
    }

    fn give_up_at(&mut self, stage: StageId) {
        self.flow.unfinished.insert(self.flow.router.layout().part(self.flow.stages[stage].at));
    }

    fn leave_exchange(&mut self, stage: StageId, id: ExchangeId, class: &Class) {
        let sender = self.flow.stages[stage].sender.unwrap_or(Sender::Assumed);
        let stepper = Stepper {
            by_client: sender == Sender::Client,
            guesses: self.guesses,
            only_to: self.within,
            ..Stepper::for_client(self.router, self.budgets)
        };
        let first_sender = self.flow.entered.entry(id).or_insert(sender);
        *first_sender = sender.min(*first_sender);
        let exchange = &self.router.topology[id];
        let is_inner = exchange.is_fed || exchange.is_internal();
        let mut is_delivered_whole = false;
        let step = stepper.step(id, class, |onward| {
            if self.within.is_some_and(|within| !within.contains(&onward.to)) {
                return;
            }
            if is_inner && let Way::Binding(binding) = onward.way {
                let best = self.flow.passed.entry(binding).or_insert(Evidence::Supposed);
                *best = onward.class.evidence.min(*best);
            }
            let departure = Departure { from: stage, kind: MoveKind::Route(onward.way), replaces_key: false };
            match onward.to {
                Node::Exchange(next) => self.pass_on(departure, next, onward.class, sender),
                Node::Queue(queue) if self.flow.topology[queue].refuses_everything() => {}
                Node::Queue(queue) => {
                    is_delivered_whole |= onward.class.keys == class.keys && onward.class.headers == class.headers;
                    self.enqueue(departure, queue, onward.class);
                }
            }
        });
        if step.is_cut_short {
            self.give_up_at(stage);
        }
        if step.is_blind {
            self.flow.blind_spots.push(Node::Exchange(id));
        }
        self.flow.stages[stage].may_lose |= step.reads_deaths || !is_delivered_whole;
    }

    fn leave_queue(&mut self, stage: StageId, id: QueueId, class: &Class) {
        let queue = &self.flow.topology[id];
        if queue.behaviour.unknown.is_some() || queue.feeds_federation || queue.presence == Presence::Unseen {
            self.flow.blind_spots.push(Node::Queue(id));
        }
        if let Some(DeadLetter { exchange, key }) = &queue.behaviour.dead_letter {
            let departure = Departure { from: stage, kind: MoveKind::DeadLetter(id), replaces_key: key.is_some() };
            let class = self.published(*exchange, rekeyed(class, key.as_ref()));
            self.pass_on(departure, *exchange, class, Sender::DeadLetter);
        }
        for &shovel in queue.fed_shovels() {
            let departure = Departure { from: stage, kind: MoveKind::Shovel(shovel), replaces_key: false };
            match self.flow.topology.handover_of_many(shovel, class.came_through) {
                Handover::Publish(exchange, key) => {
                    let class = self.published(exchange, rekeyed(class, key));
                    let departure = Departure { replaces_key: key.is_some(), ..departure };
                    self.pass_on(departure, exchange, class, Sender::Shovel);
                }
                Handover::Enqueue(to) if self.flow.topology[to].refuses_everything() => {}
                Handover::Enqueue(to) => self.enqueue(departure, to, Class { is_pulled: false, ..class.clone() }),
                Handover::Leaves(_) | Handover::Unknown(_) => self.flow.blind_spots.push(Node::Queue(id)),
                Handover::Stalls(_) => {}
            }
        }
        for pull in self.consumers.pulls(self.flow.topology, id, class) {
            self.pull(stage, pull, class);
        }
    }

    /// Moves a class over a link between queues, which publishes by the name of its downstream.
    fn pull(&mut self, stage: StageId, Pull { link, to }: Pull, class: &Class) {
        let topology = self.flow.topology;
        let queue = &topology[to];
        let exchange = topology.vhosts[queue.vhost].default_exchange;
        let mut class = self.published(exchange, rekeyed(class, Some(&queue.name().into())));
        class.passage = class.passage.across_queues(link.0 as usize).up_to(topology.federation.most_hops);
        class.is_pulled = true;
        let departure = Departure { from: stage, kind: MoveKind::Pull(link), replaces_key: true };
        self.pass_on(departure, exchange, class, Sender::Shovel);
    }

    /// A class as it is once it has been sent to an exchange.
    fn published(&self, exchange: ExchangeId, class: Class) -> Class {
        Class { came_through: self.flow.router.republishes.then_some(exchange), is_pulled: false, ..class }
    }

    fn pass_on(&mut self, departure: Departure, exchange: ExchangeId, class: Class, sender: Sender) {
        let id = self.class_id(&class, Some(departure.from));
        let place = self.place(Node::Exchange(exchange), id, Some(sender));
        let to = self.make_move(departure, id, place);
        self.bring(to, class.keys);
    }

    fn enqueue(&mut self, departure: Departure, id: QueueId, class: Class) {
        let queue = &self.flow.topology[id];
        // Where the key no longer matters, classes with different keys share one stage.
        let shared = match &queue.behaviour.dead_letter {
            _ if !queue.shovels.is_empty() => None,
            _ if !self.flow.topology.federation.leaving(Node::Queue(id)).is_empty() => None,
            None => Some(Class::any()),
            Some(DeadLetter { key: None, .. }) => None,
            Some(DeadLetter { key, .. }) => Some(Class { came_through: None, ..rekeyed(&class, key.as_ref()) }),
        };
        let moving = self.class_id(&class, Some(departure.from));
        let place = match shared {
            Some(shared) => {
                let class = self.class_id(&shared, self.flow.stages_in(id).first().copied());
                Place { at: Node::Queue(id), class, sender: None, has_many_keys: false }
            }
            None => self.place(Node::Queue(id), moving, None),
        };
        let to = self.make_move(departure, moving, place);
        self.bring(to, class.keys);
    }

    /// Where a kind of class is kept at an object.
    fn place(&mut self, at: Node, class: ClassId, sender: Option<Sender>) -> Place {
        let kind = &self.flow.classes[class as usize];
        if !kind.has_one_key() {
            return Place { at, class, sender, has_many_keys: true };
        }
        // On the default exchange each key goes its own way, so merging would gain nothing.
        if !self.merges_single_keys || self.flow.topology.is_default_exchange(at) {
            return Place { at, class, sender, has_many_keys: false };
        }
        let merged = kind.with_keys(Keys::All);
        Place { at, class: self.class_id(&merged, None), sender, has_many_keys: true }
    }

    fn make_move(&mut self, departure: Departure, class: ClassId, place: Place) -> StageId {
        let Departure { from, kind, replaces_key } = departure;
        let to = self.stage(place, Some(MoveId(self.flow.moves.len() as u32)));
        self.flow.moves.push(Move { from, to, class, kind, replaces_key });
        to
    }

    /// Lets keys come to a stage. One whose messages all move alike needs no record of them.
    fn bring(&mut self, stage: StageId, keys: Keys) {
        let Stage { at, has_many_keys, .. } = self.flow.stages[stage];
        let has_all = || self.flow.keys.get(&stage).is_some_and(|sets| sets.first() == Some(&Keys::All));
        if has_many_keys && !has_all() {
            self.frontier.offer(stage, self.flow.router.layout().rank(at), keys);
        }
    }

    /// The id of a class's kind. It is often that of a stage at hand, which is quicker to compare with than to hash.
    fn class_id(&mut self, class: &Class, likely_at: Option<StageId>) -> ClassId {
        let mut likely = likely_at.map(|stage| self.flow.stages[stage].class).into_iter().chain([ANY, SHOWN]);
        match likely.find(|&id| class.is_of_kind(&self.flow.classes[id as usize])) {
            Some(id) => id,
            None => self.class_ids.id_of(class.kind(), &mut self.flow.classes),
        }
    }

    /// The stage for a place. A new one is made, and is reached by `first_move`, if there is none yet.
    fn stage(&mut self, place: Place, first_move: Option<MoveId>) -> StageId {
        let Place { at, class, sender, has_many_keys } = place;
        let new = StageId(self.flow.stages.len() as u32);
        let is_wanted =
            |&id: &StageId| self.flow.stages[id].class == class && self.flow.stages[id].has_many_keys == has_many_keys;
        let id = match at {
            // Most queues have one stage, which their own list finds with one lookup less.
            Node::Queue(queue) => {
                let held = self.flow.held.entry(queue).or_default();
                let id = match held.first().copied() {
                    Some(first) if is_wanted(&first) => first,
                    Some(_) => *self.stage_ids.entry(place).or_insert(new),
                    None => new,
                };
                if id == new {
                    held.push(new);
                }
                id
            }
            Node::Exchange(_) => *self.stage_ids.entry(place).or_insert(new),
        };
        if id == new {
            let habits = at.queue().map(|queue| Habits::of(&self.flow.topology[queue])).unwrap_or_default();
            self.flow.stages.push(Stage { at, class, sender, first_move, has_many_keys, may_lose: false, habits });
            if !has_many_keys {
                self.simple.push_back(id);
            }
        }
        id
    }
}

/// A replaced key is certain, however doubtful the one before it was.
fn rekeyed(class: &Class, key: Option<&Name>) -> Class {
    match key {
        Some(key) => Class { evidence: Evidence::Shown, ..class.with_keys(Keys::exact(key.clone())) },
        None => class.clone(),
    }
}
