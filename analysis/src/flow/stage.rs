//! The nodes and edges of a flow. Their ids are half as wide as `usize`, since a large estate has millions.

use std::ops::{Index, IndexMut};

use super::class::{ClassId, Sender};
use super::step::Way;
use crate::topology::{LinkId, Node, Queue, QueueId, ShovelId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StageId(pub u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct MoveId(pub u32);

impl StageId {
    /// Its id once so many stages have been put before it.
    pub(super) fn after(self, stages: usize) -> Self {
        Self(self.0 + stages as u32)
    }
}

impl MoveId {
    /// Its id once so many moves have been put before it.
    pub(super) fn after(self, moves: usize) -> Self {
        Self(self.0 + moves as u32)
    }
}

/// One kind of class at an exchange, about to be routed, or in a queue.
pub(crate) struct Stage {
    pub at: Node,
    pub(super) class: ClassId,
    /// Who published, for a stage at an exchange.
    pub sender: Option<Sender>,
    /// The move that first reached it. The first stage of a publish has none.
    pub(super) first_move: Option<MoveId>,
    /// Whether it holds a set of keys, of which each move takes a part. Otherwise its messages all move alike.
    pub(super) has_many_keys: bool,
    /// False if one binding plainly takes all of it to a queue.
    pub(super) may_lose: bool,
    /// Those of its queue. The search for rings asks for them often, and a queue is seldom in the processor's cache.
    pub(super) habits: Habits,
}

/// What a queue does with messages that no client takes. An exchange has none of these habits.
#[derive(Clone, Copy, Default)]
pub(super) struct Habits {
    pub kills_by_itself: bool,
    pub kills_when_full: bool,
    pub waits: bool,
    /// The others are not certain.
    pub is_in_doubt: bool,
}

impl Habits {
    pub fn of(queue: &Queue) -> Self {
        Self {
            kills_by_itself: queue.kills_by_itself(),
            kills_when_full: queue.kills_when_full(),
            waits: queue.waits(),
            is_in_doubt: queue.behaviour.unknown.is_some(),
        }
    }
}

pub(crate) struct Move {
    pub from: StageId,
    pub to: StageId,
    /// The kind of class that makes it, which a queue's stage may no longer tell.
    pub(super) class: ClassId,
    pub kind: MoveKind,
    pub(super) replaces_key: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum MoveKind {
    Route(Way),
    DeadLetter(QueueId),
    Shovel(ShovelId),
    /// Over a federation link between queues. One between exchanges is a route, by a binding that it has made.
    Pull(LinkId),
}

impl Move {
    pub fn is_route(&self) -> bool {
        matches!(self.kind, MoveKind::Route(_))
    }

    /// The queue whose dead letters make it.
    pub fn death(&self) -> Option<QueueId> {
        if let MoveKind::DeadLetter(queue) = self.kind { Some(queue) } else { None }
    }
}

/// The moves of a flow, sorted by the stage at one of their ends.
#[derive(Default)]
pub(super) struct MovesByStage {
    moves: Vec<MoveId>,
    /// Where each stage's moves begin, and lastly where they all end.
    starts: Vec<u32>,
}

impl MovesByStage {
    pub fn new(stages: usize, moves: &[Move], end: impl Fn(&Move) -> StageId) -> Self {
        let mut starts = vec![0; stages + 1];
        for own in moves {
            starts[end(own).0 as usize] += 1;
        }
        for stage in 1..=stages {
            starts[stage] += starts[stage - 1];
        }
        // Filling each stage's places from the back leaves its count at its first place.
        let mut sorted = vec![MoveId(0); moves.len()];
        for (id, own) in moves.iter().enumerate().rev() {
            let place = &mut starts[end(own).0 as usize];
            *place -= 1;
            sorted[*place as usize] = MoveId(id as u32);
        }
        Self { moves: sorted, starts }
    }

    /// Adds those of the stages and moves that come after its own.
    pub fn append(&mut self, later: &Self) {
        let earlier = self.moves.len();
        self.moves.extend(later.moves.iter().map(|id| id.after(earlier)));
        self.starts.extend(later.starts.iter().skip(1).map(|start| start + earlier as u32));
    }

    pub fn of(&self, stage: StageId) -> &[MoveId] {
        let stage = stage.0 as usize;
        &self.moves[self.starts[stage] as usize..self.starts[stage + 1] as usize]
    }
}

impl Index<StageId> for Vec<Stage> {
    type Output = Stage;

    fn index(&self, id: StageId) -> &Stage {
        &self[id.0 as usize]
    }
}

impl IndexMut<StageId> for Vec<Stage> {
    fn index_mut(&mut self, id: StageId) -> &mut Stage {
        &mut self[id.0 as usize]
    }
}

impl Index<MoveId> for Vec<Move> {
    type Output = Move;

    fn index(&self, id: MoveId) -> &Move {
        &self[id.0 as usize]
    }
}
