//! Ways by which a message comes back to a queue, sorted by what the broker does about it.

use std::collections::VecDeque;

use super::{Evidence, Flow, MoveId, MoveKind, StageId};
use crate::graph::components;
use crate::text::Map;
use crate::topology::{Node, QueueId};

/// The gravest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fate {
    /// It circles for ever with no consumer.
    Endless,
    /// The broker's cycle rule stops it.
    Cut,
    /// It circles at once, for as long as a consumer rejects it.
    HotRetry,
    /// It circles with a wait, for as long as a consumer rejects it.
    Retry,
}

pub(crate) struct Ring {
    pub fate: Fate,
    /// One way round, from a queue back to that queue.
    pub lap: Vec<MoveId>,
    /// The moves of all rings that are knotted with it. They are sorted, unless the broker cuts the ring.
    pub knot: Vec<MoveId>,
    /// False if only keys or headers that nothing shows to exist go round.
    pub is_shown: bool,
}

pub(crate) struct Rings {
    pub all: Vec<Ring>,
    pub truncated: bool,
}

pub(crate) fn find(flow: &Flow<'_>) -> Rings {
    let topology = flow.topology;
    let goes_on = |&id: &MoveId| {
        let is_certain = flow.queue_after(id).is_none_or(|queue| topology[queue].behaviour.unknown.is_none());
        is_certain && flow.stages[flow.moves[id].from].first_move.is_some() && !flow.stages[flow.moves[id].to].is_end()
    };
    let mut search =
        Search { flow, covered: vec![None; topology.queues.len()], rings: Vec::new(), steps_left: 0, truncated: false };
    let cyclic = components::on_cycles(flow.each_move().filter(goes_on), |id| search.merged_ends(id));
    search.steps_left = 1_000_000 + 32 * cyclic.len();
    let (shown, supposed): (Vec<_>, Vec<_>) =
        cyclic.iter().partition(|&&id| flow.class_of(id).evidence != Evidence::Supposed);
    for (moves, is_shown) in [(shown, true), (if supposed.is_empty() { supposed } else { cyclic }, false)] {
        for fate in [Fate::Endless, Fate::Cut, Fate::HotRetry, Fate::Retry] {
            search.look_for(fate, &moves, is_shown);
        }
    }
    Rings { all: search.rings, truncated: search.truncated }
}

struct Search<'a> {
    flow: &'a Flow<'a>,
    /// For each queue, the gravest fate among the rings that already account for it.
    covered: Vec<Option<Fate>>,
    rings: Vec<Ring>,
    steps_left: usize,
    truncated: bool,
}

impl Search<'_> {
    fn look_for(&mut self, fate: Fate, moves: &[MoveId], is_shown: bool) {
        let (flow, topology) = (self.flow, self.flow.topology);
        let allowed = moves.iter().copied().filter(|&id| match (flow.moves[id].kind, fate) {
            (MoveKind::DeadLetter(queue), Fate::Endless) => topology[queue].kills_by_itself(),
            (MoveKind::DeadLetter(queue), Fate::Cut) => {
                topology[queue].kills_by_itself() || topology[queue].kills_when_full()
            }
            (MoveKind::DeadLetter(queue), Fate::HotRetry) => !topology[queue].waits(),
            (MoveKind::Shovel(shovel), Fate::Cut) => topology.shovels[shovel].keeps_history(),
            _ => true,
        });
        let can_start = |id: MoveId| match (flow.moves[id].kind, fate) {
            (MoveKind::Shovel(_), Fate::Endless) | (MoveKind::DeadLetter(_), Fate::Cut) => true,
            (MoveKind::DeadLetter(queue), Fate::HotRetry | Fate::Retry) => !topology[queue].kills_by_itself(),
            _ => false,
        };
        if !allowed.clone().any(can_start) {
            return;
        }
        // The cycle rule looks at queues, not keys: it also cuts a message that comes back with another key.
        let knots = if fate == Fate::Cut { self.by_queue(allowed) } else { self.by_stage(allowed) };
        for mut knot in knots {
            knot.sort_unstable();
            let mut starts: Vec<_> = knot.iter().copied().filter(|&id| can_start(id)).collect();
            starts.sort_by_key(|&id| self.queue_before(id).is_some_and(|queue| !topology[queue].kills_by_itself()));
            let mut ring: Option<Ring> = None;
            for start in starts {
                if self
                    .queue_before(start)
                    .and_then(|queue| self.covered[queue.0 as usize])
                    .is_some_and(|own| own <= fate)
                {
                    continue;
                }
                let Some(lap) = self.lap(start, &knot, fate).filter(|lap| self.meets(lap, fate)) else {
                    continue;
                };
                let members = match (fate, &ring) {
                    (Fate::Cut, None) => [lap.clone(), self.by_stage(knot.iter().copied()).concat()].concat(),
                    (Fate::Cut, Some(_)) => lap.clone(),
                    _ => knot.clone(),
                };
                for queue in members.iter().filter_map(|&id| flow.queue_after(id)) {
                    let own = self.covered[queue.0 as usize].get_or_insert(fate);
                    *own = fate.min(*own);
                }
                ring.get_or_insert(Ring { fate, lap, knot: Vec::new(), is_shown }).knot.extend(members);
            }
            self.rings.extend(ring);
        }
    }

    fn queue_before(&self, id: MoveId) -> Option<QueueId> {
        if let Node::Queue(queue) = self.flow.stages[self.flow.moves[id].from].at { Some(queue) } else { None }
    }

    fn by_stage(&self, moves: impl Iterator<Item = MoveId>) -> Vec<Vec<MoveId>> {
        components::cyclic(moves, |id| (self.flow.moves[id].from.0, self.flow.moves[id].to.0))
    }

    /// Components in which all the stages of one queue count as one.
    fn by_queue(&self, moves: impl Iterator<Item = MoveId>) -> Vec<Vec<MoveId>> {
        components::cyclic(moves, |id| self.merged_ends(id))
    }

    fn merged_ends(&self, id: MoveId) -> (u32, u32) {
        let merged = |stage: StageId| {
            if let Node::Queue(queue) = self.flow.stages[stage].at { self.flow.stages_in(queue)[0] } else { stage }
        };
        (merged(self.flow.moves[id].from).0, merged(self.flow.moves[id].to).0)
    }

    /// The shortest way round that begins with `start` and stays within the sorted `knot`.
    fn lap(&mut self, start: MoveId, knot: &[MoveId], fate: Fate) -> Option<Vec<MoveId>> {
        let (flow, home) = (self.flow, self.flow.moves[start].from);
        let (mut reached_by, mut pending) = (Map::<StageId, MoveId>::default(), VecDeque::from([start]));
        while let Some(id) = pending.pop_front() {
            let to = flow.moves[id].to;
            if to == home || (fate == Fate::Cut && flow.stages[to].at == flow.stages[home].at) {
                let back = std::iter::successors(Some(id), |&id| reached_by.get(&flow.moves[id].from).copied());
                return Some(back.collect::<Vec<_>>().into_iter().rev().collect());
            }
            if *reached_by.entry(to).or_insert(id) == id {
                let Some(left) = self.steps_left.checked_sub(flow.stages[to].moves().len() + 1) else {
                    self.truncated = true;
                    return None;
                };
                self.steps_left = left;
                pending.extend(flow.stages[to].moves().filter(|id| knot.binary_search(id).is_ok()));
            }
        }
        None
    }

    /// Whether one message can reach the lap and meets this fate on it. The cycle rule may strike only on a second round.
    fn meets(&self, lap: &[MoveId], fate: Fate) -> bool {
        let is_cut = match fate {
            Fate::Cut => self.flow.is_cut(lap.iter().copied(), true),
            _ => self.flow.is_cut(lap.iter().chain(lap).copied(), false),
        };
        is_cut == (fate == Fate::Cut) && self.flow.has_witness(lap)
    }
}
