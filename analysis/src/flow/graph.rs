//! A finished flow, and the plain questions about it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::iter;
use std::sync::Arc;

use smallvec::SmallVec;

use super::class::{Class, ClassId, Evidence, Sender};
use super::stage::{Habits, Move, MoveId, MoveKind, MovesByStage, Stage, StageId};
use super::step::Way;
use crate::budget::{Budget, TooHard};
use crate::id_map::{IdMap, OrderedIdMap};
use crate::keys::{Index, Keys};
use crate::routing::{PartId, Router};
use crate::text::{Map, Set};
use crate::topology::{BindingId, ExchangeId, LinkId, Node, QueueId, Topology};

pub(crate) struct Flow<'a> {
    pub topology: &'a Topology,
    pub router: Arc<Router<'a>>,
    pub stages: Vec<Stage>,
    pub moves: Vec<Move>,
    /// The places from which a message may go on where the topology cannot follow, in the order that they were found.
    pub blind_spots: Vec<Node>,
    pub(super) classes: Vec<Class>,
    /// The keys of each stage that has many, as sets that together make them up.
    pub(super) keys: OrderedIdMap<StageId, SmallVec<[Keys; 1]>>,
    /// The keys that are published at each stage where a publish starts.
    pub(super) entrances: IdMap<StageId, Keys>,
    /// Each queue's stages.
    pub(super) held: IdMap<QueueId, SmallVec<[StageId; 4]>>,
    /// For each binding of an exchange that routes lead into, the best evidence of a class that passes it.
    pub(super) passed: IdMap<BindingId, Evidence>,
    /// The exchanges that anything enters, each with the first of its senders. A client comes first.
    pub(super) entered: IdMap<ExchangeId, Sender>,
    /// The parts of the topology that were not followed to the end.
    pub(super) unfinished: Set<PartId>,
    /// Where the moves of each region end, if it was followed region by region.
    pub(super) region_ends: Vec<MoveId>,
    pub(super) leaving: MovesByStage,
    pub(super) entering: MovesByStage,
    /// For a stage that many moves enter, an index of them by their keys.
    pub(super) entering_by_keys: RefCell<Map<StageId, Index<MoveId>>>,
}

impl<'a> Flow<'a> {
    pub(super) fn empty(router: Arc<Router<'a>>) -> Self {
        Self {
            topology: router.topology,
            router,
            stages: Vec::new(),
            moves: Vec::new(),
            blind_spots: Vec::new(),
            classes: Vec::new(),
            keys: OrderedIdMap::default(),
            entrances: IdMap::default(),
            held: IdMap::default(),
            passed: IdMap::default(),
            entered: IdMap::default(),
            unfinished: Set::default(),
            region_ends: Vec::new(),
            leaving: MovesByStage::default(),
            entering: MovesByStage::default(),
            entering_by_keys: RefCell::default(),
        }
    }

    /// Adds the flow of other regions. The result is as if they had been followed after its own.
    pub fn append(&mut self, later: Self) {
        let Self {
            topology: _,
            router: _,
            stages,
            moves,
            blind_spots,
            classes,
            keys,
            entrances,
            held,
            passed,
            entered,
            unfinished,
            region_ends,
            leaving,
            entering,
            entering_by_keys: _,
        } = later;
        let (earlier_stages, earlier_moves) = (self.stages.len(), self.moves.len());
        let earlier_classes = self.classes.len() as ClassId;
        self.classes.extend(classes);
        self.stages.extend(stages.into_iter().map(|stage| Stage {
            class: earlier_classes + stage.class,
            first_move: stage.first_move.map(|id| id.after(earlier_moves)),
            ..stage
        }));
        self.moves.extend(moves.into_iter().map(|own| Move {
            from: own.from.after(earlier_stages),
            to: own.to.after(earlier_stages),
            class: earlier_classes + own.class,
            ..own
        }));
        self.blind_spots.extend(blind_spots);
        self.keys.extend(keys.into_iter().map(|(stage, keys)| (stage.after(earlier_stages), keys)));
        self.entrances.extend(entrances.into_iter().map(|(stage, keys)| (stage.after(earlier_stages), keys)));
        self.held.reserve(held.len());
        for (queue, stages) in held {
            self.held.insert(queue, stages.iter().map(|stage| stage.after(earlier_stages)).collect());
        }
        self.passed.extend(passed);
        self.entered.extend(entered);
        self.unfinished.extend(unfinished);
        self.region_ends.extend(region_ends.into_iter().map(|id| id.after(earlier_moves)));
        self.leaving.append(&leaving);
        self.entering.append(&entering);
    }

    pub fn each_move(&self) -> impl Iterator<Item = MoveId> + use<> {
        (0..self.moves.len() as u32).map(MoveId)
    }

    /// All moves, in runs between which no message passes.
    pub fn moves_by_region(&self) -> impl Iterator<Item = impl Iterator<Item = MoveId>> {
        let borders = || self.region_ends.iter().map(|id| id.0);
        let ends = borders().chain([self.moves.len() as u32]);
        iter::once(0).chain(borders()).zip(ends).map(|(start, end)| (start..end).map(MoveId))
    }

    /// The kind of class at a stage. [`keys_at`](Self::keys_at) has its keys.
    pub fn kind_at(&self, stage: StageId) -> &Class {
        &self.classes[self.stages[stage].class as usize]
    }

    /// The kind of class that makes a move.
    pub fn kind_of(&self, id: MoveId) -> &Class {
        &self.classes[self.moves[id].class as usize]
    }

    pub fn keys_at(&self, stage: StageId) -> Keys {
        match self.keys.get(&stage) {
            Some(sets) => Keys::any_of(sets.iter().cloned()),
            None if self.stages[stage].has_many_keys => Keys::Nothing,
            None => self.kind_at(stage).keys.clone(),
        }
    }

    pub fn class_at(&self, stage: StageId) -> Class {
        self.kind_at(stage).with_keys(self.keys_at(stage))
    }

    /// The keys that are published at a stage, if a publish starts there.
    pub fn published_at(&self, stage: StageId) -> Option<&Keys> {
        self.entrances.get(&stage)
    }

    /// Which of the keys at a move's start can make it.
    pub fn guard(&self, id: MoveId) -> Keys {
        let from = &self.stages[self.moves[id].from];
        match (self.moves[id].kind, from.at) {
            _ if !from.has_many_keys => Keys::All,
            (MoveKind::Route(Way::Binding(binding)), _) => self.router.bound_keys(binding),
            (MoveKind::Route(Way::Alternate), Node::Exchange(exchange)) => self.router.unbound_keys(exchange),
            (MoveKind::Route(Way::Name), _) => self.kind_of(id).keys.clone(),
            _ => Keys::All,
        }
    }

    /// The keys that messages have when they arrive by a move.
    pub fn keys_after(&self, id: MoveId, budget: &Budget) -> Result<Keys, TooHard> {
        if self.kind_of(id).has_one_key() {
            return Ok(self.kind_of(id).keys.clone());
        }
        self.keys_at(self.moves[id].from).intersection(&self.guard(id), budget)
    }

    pub fn stages_in(&self, queue: QueueId) -> &[StageId] {
        self.held.get(&queue).map_or(&[], |stages| stages)
    }

    pub fn moves_from(&self, stage: StageId) -> &[MoveId] {
        self.leaving.of(stage)
    }

    pub fn moves_into(&self, stage: StageId) -> &[MoveId] {
        self.entering.of(stage)
    }

    /// The moves into a stage, less some that none of these keys makes.
    pub fn moves_into_with(&self, stage: StageId, keys: &Keys, budget: &Budget) -> Result<Cow<'_, [MoveId]>, TooHard> {
        let all = self.moves_into(stage);
        let mut found = None;
        if all.len() > Index::<MoveId>::FEW && self.stages[stage].has_many_keys && *keys != Keys::All {
            let mut indexes = self.entering_by_keys.borrow_mut();
            let index = indexes.entry(stage).or_insert_with(|| self.index_by_keys(all));
            found = keys.candidates_in(index, budget)?;
        }
        let found = found.map_or(Cow::Borrowed(all), Cow::Owned);
        budget.spend(found.len())?;
        Ok(found)
    }

    fn index_by_keys(&self, moves: &[MoveId]) -> Index<MoveId> {
        let mut index = Index::new();
        for &id in moves {
            match self.guard(id) {
                Keys::Matching(pattern) => index.add(id, &pattern),
                _ if self.kind_of(id).has_one_key() => self.kind_of(id).keys.file_in(&mut index, id),
                _ => self.keys_at(self.moves[id].from).file_in(&mut index, id),
            }
        }
        index
    }

    /// The best evidence of a class that passes a binding. It is known only for an exchange that routes lead into.
    pub fn passed(&self, binding: BindingId) -> Option<Evidence> {
        self.passed.get(&binding).copied()
    }

    pub fn entered(&self, exchange: ExchangeId) -> Option<Sender> {
        self.entered.get(&exchange).copied()
    }

    /// Whether a search gave up anywhere.
    pub fn is_cut_short(&self) -> bool {
        !self.unfinished.is_empty()
    }

    /// Whether messages may come to this object that the flow does not have.
    pub fn is_cut_short_at(&self, node: Node) -> bool {
        if self.unfinished.is_empty() {
            return false;
        }
        let default_exchange = self.topology.vhosts[self.topology.vhost_of(node)].default_exchange;
        let parts = [node, Node::Exchange(default_exchange)].map(|node| self.router.layout().part(node));
        parts.iter().any(|part| self.unfinished.contains(part))
    }

    /// The federation link that a move crosses.
    pub fn link_crossed(&self, id: MoveId) -> Option<LinkId> {
        match self.moves[id].kind {
            MoveKind::Route(Way::Binding(binding)) => self.topology.link_of(binding),
            MoveKind::Pull(link) => Some(link),
            _ => None,
        }
    }

    /// The object that a move starts at.
    pub fn start(&self, id: MoveId) -> Node {
        self.stages[self.moves[id].from].at
    }

    /// Those of the queue that a move starts at.
    pub(super) fn habits_at_start(&self, id: MoveId) -> Habits {
        self.stages[self.moves[id].from].habits
    }

    /// The object that a move ends at.
    pub fn end(&self, id: MoveId) -> Node {
        self.stages[self.moves[id].to].at
    }

    /// The move by which a stage in a queue is dead-lettered.
    pub fn dead_letter_move(&self, stage: StageId) -> Option<MoveId> {
        self.moves_from(stage).iter().copied().find(|&id| self.moves[id].death().is_some())
    }

    /// The move by which each class in a queue is dead-lettered.
    pub fn deaths_in(&self, queue: QueueId) -> impl Iterator<Item = MoveId> {
        self.stages_in(queue).iter().filter_map(|&stage| self.dead_letter_move(stage))
    }
}
