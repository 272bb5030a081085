//! Every class of message that can be at every queue, and the moves between them.
//!
//! A stage is a class at an exchange, about to be routed, or in a queue. Finitely many arise, because keys are only ever
//! narrowed by patterns of the topology or replaced by its keys.

mod deliveries;
mod ids;
pub(crate) mod leaks;
mod reach;
pub(crate) mod rings;
pub(crate) mod spread;
mod witness;

use std::ops::Range;

use crate::keys::Term;
use crate::routing::{Handover, Router};
use crate::text::{Map, Name};
use crate::topology::*;
pub use deliveries::Deliveries;
pub(crate) use ids::{MoveId, StageId};
use indexmap::IndexSet;
use smallvec::SmallVec;
pub(crate) use spread::{Class, Evidence};

type ClassId = u32;
/// The default class, which every flow starts with.
const ANY: ClassId = 0;

pub(crate) struct Flow<'a> {
    pub topology: &'a Topology,
    pub router: Router<'a>,
    classes: IndexSet<Class, foldhash::fast::RandomState>,
    pub stages: Vec<Stage>,
    pub moves: Vec<Move>,
    /// The first stage of each class.
    first_of_class: Vec<Option<StageId>>,
    /// The stages that are the first of neither their class nor their queue. Most are, and need no hashing.
    stage_ids: Map<(Node, ClassId, Option<Sender>), StageId>,
    /// Each queue's stages.
    held: Vec<SmallVec<[StageId; 4]>>,
    /// For each binding, the best evidence of a class that passes it.
    passed: Vec<Option<Evidence>>,
    /// For each exchange, whether anything enters it, and whether a client's publish does.
    entered: Vec<Option<Sender>>,
    steps_left: usize,
    pub truncated: bool,
    /// The first place from which a message may go on where the topology cannot follow.
    pub blind_spot: Option<Node>,
}

pub(crate) struct Stage {
    pub at: Node,
    class: ClassId,
    /// Who published, for a stage at an exchange.
    pub sender: Option<Sender>,
    /// The move that first reached it.
    first_move: Option<MoveId>,
    moves: Range<u32>,
    plainly_delivered: bool,
}

impl Stage {
    /// The moves that leave it.
    pub fn moves(&self) -> impl ExactSizeIterator<Item = MoveId> + Clone + use<> {
        self.moves.clone().map(MoveId)
    }

    pub fn is_end(&self) -> bool {
        self.moves.is_empty()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Sender {
    Client,
    DeadLetter,
    Shovel,
    /// A question supposes the publish, so its bindings are no evidence of what clients send.
    Assumed,
}

pub(crate) struct Move {
    pub from: StageId,
    pub to: StageId,
    class: ClassId,
    pub kind: MoveKind,
    replaces_key: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum MoveKind {
    Route,
    DeadLetter(QueueId),
    Shovel(ShovelId),
}

impl<'a> Flow<'a> {
    /// The messages that the topology gives reason to expect.
    ///
    /// A client may publish to a dead-letter exchange too, but few do. So an exchange that routes lead into counts as an
    /// entrance only if it has a binding that nothing else explains.
    pub fn expected(topology: &'a Topology) -> Self {
        let mut flow = Self::new(topology);
        let routes = topology.bindings.len() + topology.queues.len();
        flow.classes.reserve(topology.queues.len() + topology.exchanges.len());
        flow.stages.reserve(routes);
        flow.moves.reserve(2 * routes);
        let (mut inner, front): (Vec<_>, Vec<_>) = entrances(topology).partition(|&id| topology[id].is_fed);
        front.into_iter().for_each(|exchange| flow.enter(exchange, Class::default()));
        for (id, _) in topology.each_queue().filter(|(_, queue)| queue.inbound.is_empty() && !queue.is_named) {
            flow.enter_by_name(id);
        }
        inner.sort_by_cached_key(|&id| {
            // Work queues keep a message longer than wait queues do, if they have a TTL at all.
            let ttls =
                topology.bound_queues(&topology[id]).map(|queue| topology[queue].behaviour.ttl.unwrap_or(u64::MAX));
            let only_delays = std::cmp::Reverse(ttls.max());
            (
                only_delays,
                !topology[id].kind.routes_by_key(),
                topology[id].dead_letters_from.iter().any(|&queue| !topology[queue].waits()),
            )
        });
        for exchange in inner {
            if topology[exchange]
                .bindings
                .iter()
                .any(|&id| flow.passed(id).is_none_or(|best| best == Evidence::Supposed))
            {
                flow.enter(exchange, Class::default());
            }
        }
        let mut by_name: Vec<_> = topology.each_queue().filter(|&(id, _)| flow.needs_its_name(id)).collect();
        by_name.sort_by_cached_key(|(_, queue)| std::cmp::Reverse(queue.behaviour.ttl.unwrap_or(u64::MAX)));
        for (id, _) in by_name {
            if flow.needs_its_name(id) {
                flow.enter_by_name(id);
            }
        }
        // Nothing more is entered, and the rules can use the memory.
        Self { stage_ids: Map::default(), first_of_class: Vec::new(), ..flow }
    }

    /// Whether a publish by the queue's name is the best explanation of what it is for.
    fn needs_its_name(&self, id: QueueId) -> bool {
        let from_afar = |shovel: &Shovel| {
            shovel.queue.is_none() && matches!(shovel.destination, Destination::Queue(to) if to == id)
        };
        self.stages_in(id).iter().all(|&stage| self.class_at(stage).evidence == Evidence::Supposed)
            || (self.topology[id].is_named && self.topology.shovels.iter().any(from_afar))
    }

    /// Every message that a client could publish, with one key.
    pub fn possible(topology: &'a Topology) -> Self {
        let mut flow = Self::new(topology);
        entrances(topology).for_each(|exchange| flow.enter(exchange, Class::default()));
        topology.each_queue().for_each(|(id, _)| flow.enter_by_name(id));
        flow
    }

    fn new(topology: &'a Topology) -> Self {
        Self {
            topology,
            router: Router::new(topology),
            classes: IndexSet::from_iter([Class::default()]),
            stages: Vec::new(),
            moves: Vec::new(),
            first_of_class: vec![None],
            stage_ids: Map::default(),
            held: vec![SmallVec::new(); topology.queues.len()],
            passed: vec![None; topology.bindings.len()],
            entered: vec![None; topology.exchanges.len()],
            steps_left: 2_000_000 + 32 * (topology.bindings.len() + topology.queues.len()),
            truncated: false,
            blind_spot: None,
        }
    }

    pub fn class_at(&self, stage: StageId) -> &Class {
        &self.classes[self.stages[stage].class as usize]
    }

    pub fn class_of(&self, id: MoveId) -> &Class {
        &self.classes[self.moves[id].class as usize]
    }

    pub fn each_stage(&self) -> impl Iterator<Item = StageId> + use<> {
        (0..self.stages.len() as u32).map(StageId)
    }

    pub fn each_move(&self) -> impl Iterator<Item = MoveId> + use<> {
        (0..self.moves.len() as u32).map(MoveId)
    }

    pub fn stages_in(&self, queue: QueueId) -> &[StageId] {
        &self.held[queue.0 as usize]
    }

    pub fn passed(&self, binding: BindingId) -> Option<Evidence> {
        self.passed[binding.0 as usize]
    }

    pub fn entered(&self, exchange: ExchangeId) -> Option<Sender> {
        self.entered[exchange.0 as usize]
    }

    /// Whether every key that can enter the exchanges of a vhost has been followed.
    pub fn sees_all_in(&self, vhost: VhostId) -> bool {
        let topology = self.topology;
        let hides_keys = |exchange: &Exchange| {
            let is_opaque =
                exchange.kind == ExchangeKind::Unknown || exchange.is_fed_from_outside && exchange.is_internal();
            exchange.alternate_is_unknown || is_opaque && !exchange.bindings.is_empty()
        };
        let is_unsure = topology.exchanges.iter().any(|exchange| exchange.vhost == vhost && hides_keys(exchange))
            || topology.queues().any(|queue| queue.vhost == vhost && queue.behaviour.unknown.is_some());
        !self.truncated && !is_unsure
    }

    /// The queue that a move ends in.
    pub fn queue_after(&self, id: MoveId) -> Option<QueueId> {
        if let Node::Queue(queue) = self.stages[self.moves[id].to].at { Some(queue) } else { None }
    }

    /// The move by which a stage in a queue is dead-lettered.
    pub fn dead_letter_move(&self, stage: StageId) -> Option<MoveId> {
        self.stages[stage].moves().find(|&id| matches!(self.moves[id].kind, MoveKind::DeadLetter(_)))
    }

    fn enter_by_name(&mut self, queue: QueueId) {
        let Queue { entry, vhost, presence, .. } = &self.topology[queue];
        if matches!(presence, Presence::Declared | Presence::MadeByShovel(_)) {
            let class = Class { keys: Term::exact(entry.name.clone()), evidence: Evidence::Shown, ..Class::default() };
            self.enter(self.topology.vhosts[*vhost].default_exchange, class);
        }
    }

    /// Explores all that follows from a client's publish, breadth first.
    fn enter(&mut self, exchange: ExchangeId, class: Class) {
        self.enter_as(exchange, class, Sender::Client);
    }

    fn enter_as(&mut self, exchange: ExchangeId, class: Class, sender: Sender) -> StageId {
        let mut next = StageId(self.stages.len() as u32);
        let class = self.published(exchange, class, None);
        let start = self.stage(Node::Exchange(exchange), class, Some(sender), None);
        while (next.0 as usize) < self.stages.len() {
            self.truncated |= self.steps_left == 0;
            let first = self.next_move();
            match self.stages[next].at {
                _ if self.steps_left == 0 => {}
                Node::Exchange(exchange) => self.route(next, exchange),
                Node::Queue(queue) => self.leave(next, queue),
            }
            self.stages[next].moves = first.0..self.next_move().0;
            next.0 += 1;
        }
        start
    }

    fn route(&mut self, stage: StageId, exchange: ExchangeId) {
        let sender = self.stages[stage].sender;
        let spread = spread::spread(&self.router, exchange, self.class_at(stage), sender == Some(Sender::Client));
        self.stages[stage].plainly_delivered = spread.plainly_delivers(self.class_at(stage));
        self.steps_left = self.steps_left.saturating_sub(spread.steps + 1);
        self.truncated |= spread.truncated;
        self.blind_spot = self.blind_spot.or(spread.blind_spot.map(Node::Exchange));
        for (binding, evidence) in spread.passed {
            let best = &mut self.passed[binding.0 as usize];
            *best = Some(best.map_or(evidence, |best| best.min(evidence)));
        }
        for exchange in spread.entered {
            let best = &mut self.entered[exchange.0 as usize];
            *best = best.iter().copied().chain(sender).min();
        }
        for (queue, class) in spread.arrivals {
            self.enqueue(stage, queue, class, MoveKind::Route);
        }
    }

    fn enqueue(&mut self, from: StageId, id: QueueId, class: Class, kind: MoveKind) {
        let queue = &self.topology[id];
        if queue.refuses_everything() {
            return;
        }
        // Where the key no longer matters, all classes share one stage.
        let merged = match &queue.behaviour.dead_letter {
            _ if !queue.shovels.is_empty() => None,
            None => Some(ANY),
            Some(route) => route.key.as_ref().map(|key| {
                let first = self.stages_in(id).first().copied();
                self.class_id(Class { came_through: None, ..rekeyed(&class, Some(key)) }, first)
            }),
        };
        let class = self.class_id(class, Some(from));
        let held = merged.unwrap_or(class);
        let to = self.stage(Node::Queue(id), held, None, Some(self.next_move()));
        self.moves.push(Move { from, to, class, kind, replaces_key: false });
    }

    fn leave(&mut self, stage: StageId, id: QueueId) {
        let queue = &self.topology[id];
        if queue.behaviour.unknown.is_some() || queue.feeds_federation || queue.presence == Presence::Unseen {
            self.blind_spot.get_or_insert(Node::Queue(id));
        }
        if let Some(DeadLetter { exchange, key }) = &queue.behaviour.dead_letter {
            self.publish(stage, *exchange, key.as_ref(), MoveKind::DeadLetter(id));
        }
        for &shovel in &queue.shovels {
            match self.router.handover(shovel, self.class_at(stage).came_through) {
                Handover::Publish(exchange, key) => self.publish(stage, exchange, key, MoveKind::Shovel(shovel)),
                Handover::Enqueue(to) => {
                    self.enqueue(stage, to, self.class_at(stage).clone(), MoveKind::Shovel(shovel))
                }
                Handover::Leaves(_) | Handover::Unknown(_) => _ = self.blind_spot.get_or_insert(Node::Queue(id)),
                Handover::Stalls(_) => {}
            }
        }
    }

    fn publish(&mut self, from: StageId, exchange: ExchangeId, key: Option<&Name>, kind: MoveKind) {
        let class = self.published(exchange, rekeyed(self.class_at(from), key), Some(from));
        let sender = if matches!(kind, MoveKind::Shovel(_)) { Sender::Shovel } else { Sender::DeadLetter };
        let to = self.stage(Node::Exchange(exchange), class, Some(sender), Some(self.next_move()));
        self.moves.push(Move { from, to, class, kind, replaces_key: key.is_some() });
    }

    fn published(&mut self, exchange: ExchangeId, class: Class, from: Option<StageId>) -> ClassId {
        self.class_id(Class { came_through: self.router.republishes.then_some(exchange), ..class }, from)
    }

    /// A class is often that of a stage at hand, which is quicker to compare with than to hash.
    fn class_id(&mut self, class: Class, likely_at: Option<StageId>) -> ClassId {
        if let Some(stage) = likely_at.filter(|&stage| *self.class_at(stage) == class) {
            return self.stages[stage].class;
        }
        let id = self.classes.insert_full(class).0;
        self.first_of_class.resize(self.classes.len(), None);
        id as ClassId
    }

    fn next_move(&self) -> MoveId {
        MoveId(self.moves.len() as u32)
    }

    fn stage(&mut self, at: Node, class: ClassId, sender: Option<Sender>, first_move: Option<MoveId>) -> StageId {
        let new = StageId(self.stages.len() as u32);
        let is_it = |&id: &StageId| {
            id == new || (self.stages[id].at, self.stages[id].class, self.stages[id].sender) == (at, class, sender)
        };
        let first_of_queue = if let Node::Queue(queue) = at {
            Some(self.stages_in(queue).first().copied().unwrap_or(new))
        } else {
            None
        };
        let id = (first_of_queue.filter(is_it))
            .or_else(|| Some(*self.first_of_class[class as usize].get_or_insert(new)).filter(is_it))
            .unwrap_or_else(|| *self.stage_ids.entry((at, class, sender)).or_insert(new));
        if id == new {
            self.stages.push(Stage { at, class, sender, first_move, moves: 0..0, plainly_delivered: false });
            if let Node::Queue(queue) = at {
                self.held[queue.0 as usize].push(id);
            }
        }
        id
    }
}

fn entrances(topology: &Topology) -> impl Iterator<Item = ExchangeId> {
    let leads_on = |exchange: &Exchange| !exchange.bindings.is_empty() || exchange.alternate.is_some();
    topology
        .each_exchange()
        .filter(move |(_, exchange)| exchange.takes_publishes() && leads_on(exchange))
        .map(|(id, _)| id)
}

/// A replaced key is certain, however doubtful the one before it was.
fn rekeyed(class: &Class, key: Option<&Name>) -> Class {
    let Some(key) = key else { return class.clone() };
    Class { evidence: Evidence::Shown, ..class.with_keys(Term::exact(key.clone())) }
}
