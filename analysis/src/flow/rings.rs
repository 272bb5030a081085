//! Ways by which a message comes back to a queue, sorted by what the broker does about it.

use petgraph::unionfind::UnionFind;

use super::graph::Flow;
use super::laps::Lap;
use super::stage::{Move, MoveId, MoveKind, StageId};
use crate::graph::components::{self, Ends};
use crate::keys::Keys;
use crate::routing::Budgets;
use crate::text::{Groups, Map, Set};
use crate::topology::{Node, QueueId};

/// The gravest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fate {
    /// It circles for ever with no consumer.
    Endless,
    /// The broker's cycle rule stops it.
    Cut,
    /// It circles at once, for as long as one consumer rejects it.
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

/// The shown rings come first, and among those the gravest.
pub(crate) fn find(flow: &Flow<'_>, budgets: &Budgets) -> Vec<Ring> {
    let mut search = Search { flow, budgets, covered: vec![None; flow.topology.queues.len()], rings: Vec::new() };
    let goes_on = |&id: &MoveId| {
        let Move { from, to, .. } = flow.moves[id];
        !flow.stages[to].habits.is_in_doubt && !flow.moves_into(from).is_empty() && !flow.moves_from(to).is_empty()
    };
    // One region after another, so that what the search looks at stays in the processor's cache.
    for moves in flow.moves_by_region() {
        let cyclic = search.by_queue(moves.filter(goes_on)).concat();
        let shown: Vec<_> = cyclic.iter().copied().filter(|&id| !flow.kind_of(id).is_supposed()).collect();
        search.look_for_all(&shown, true);
        if shown.len() < cyclic.len() {
            search.look_for_all(&cyclic, false);
        }
    }
    sort(&mut search.rings);
    search.rings
}

fn sort(rings: &mut [Ring]) {
    rings.sort_by_key(|ring| (!ring.is_shown, ring.fate));
}

/// Adds the rings of a flow that is [appended](Flow::append) to one with so many moves, in the order that [`find`] has.
pub(crate) fn append(rings: &mut Vec<Ring>, mut later: Vec<Ring>, earlier_moves: usize) {
    for id in later.iter_mut().flat_map(|ring| ring.lap.iter_mut().chain(&mut ring.knot)) {
        *id = id.after(earlier_moves);
    }
    rings.append(&mut later);
    sort(rings);
}

/// A knot is a set of moves in which every stage leads to every other.
struct Search<'a> {
    flow: &'a Flow<'a>,
    budgets: &'a Budgets,
    /// For each queue, the gravest fate among the rings that already account for it.
    covered: Vec<Option<Fate>>,
    rings: Vec<Ring>,
}

/// What makes two laps belong to one ring.
#[derive(PartialEq, Eq, Hash)]
enum Link<'a> {
    Queue(QueueId),
    /// The same key passes the same stage of an exchange on both.
    Key(StageId, Option<&'a str>),
}

impl Search<'_> {
    fn look_for_all(&mut self, moves: &[MoveId], is_shown: bool) {
        for fate in [Fate::Endless, Fate::Cut, Fate::HotRetry, Fate::Retry] {
            let allowed = moves.iter().copied().filter(|&id| self.fits(id, fate));
            if !allowed.clone().any(|id| self.can_start(id, fate)) {
                continue;
            }
            // The cycle rule looks at queues, not keys: it also cuts a message that comes back with another key.
            let knots = if fate == Fate::Cut { self.by_queue(allowed) } else { self.by_stage(allowed) };
            for knot in knots {
                for knot in self.untangle(knot, fate) {
                    self.look_in(&knot, fate, is_shown);
                }
            }
        }
    }

    /// Whether a ring with this fate can have the move.
    fn fits(&self, id: MoveId, fate: Fate) -> bool {
        let (topology, habits) = (self.flow.topology, self.flow.habits_at_start(id));
        match (self.flow.moves[id].kind, fate) {
            (MoveKind::DeadLetter(_), Fate::Endless) => habits.kills_by_itself,
            (MoveKind::DeadLetter(_), Fate::Cut) => habits.kills_by_itself || habits.kills_when_full,
            (MoveKind::DeadLetter(_), Fate::HotRetry) => !habits.waits,
            (MoveKind::Shovel(shovel), Fate::Cut) => topology.shovels[shovel].keeps_history(),
            (_, Fate::Cut) => self.flow.link_crossed(id).is_none(),
            _ => true,
        }
    }

    /// Whether the move is what gives a ring this fate.
    fn can_start(&self, id: MoveId, fate: Fate) -> bool {
        match fate {
            Fate::Endless => matches!(self.flow.moves[id].kind, MoveKind::Shovel(_)),
            Fate::Cut => self.flow.moves[id].death().is_some(),
            Fate::HotRetry | Fate::Retry => self.flow.needs_help(id),
        }
    }

    /// Keeps only the moves of a knot that lie on a lap which one key can complete.
    ///
    /// What is left may fall apart, so the result is sorted knots that have no queue in common.
    fn untangle(&self, mut knot: Vec<MoveId>, fate: Fate) -> Vec<Vec<MoveId>> {
        let flow = self.flow;
        knot.sort_unstable();
        if !knot.iter().any(|&id| self.can_start(id, fate) && !self.is_covered(id, fate)) {
            return Vec::new();
        }
        if knot.iter().all(|&id| flow.guard(id) == Keys::All) {
            return vec![knot];
        }
        let mut exits: Vec<_> = knot.iter().copied().filter(|&id| flow.start(id).queue().is_some()).collect();
        exits.sort_by_key(|&id| !self.can_start(id, fate));
        let mut laps = Vec::new();
        let mut on_a_lap = Set::default();
        for exit in exits {
            if !on_a_lap.contains(&exit)
                && let Some(lap) = self.lap(exit, &knot, fate)
            {
                on_a_lap.extend(lap.moves.iter().copied());
                laps.push(lap);
            }
        }
        self.join(&laps)
    }

    /// Merges the laps that belong to one ring, and returns the sorted moves of each ring.
    fn join(&self, laps: &[Lap]) -> Vec<Vec<MoveId>> {
        let mut joined = UnionFind::new(laps.len());
        let mut first_with = Map::default();
        for (number, lap) in laps.iter().enumerate() {
            for &id in &lap.moves {
                let link = match self.flow.end(id) {
                    Node::Queue(queue) => Link::Queue(queue),
                    Node::Exchange(_) => Link::Key(self.flow.moves[id].to, lap.key.as_deref()),
                };
                joined.union(number, *first_with.entry(link).or_insert(number));
            }
        }
        let mut knots = Groups::<usize, MoveId>::default();
        for (leader, lap) in joined.into_labeling().into_iter().zip(laps) {
            knots.entry(leader).or_default().extend(&lap.moves);
        }
        for knot in knots.values_mut() {
            knot.sort_unstable();
            knot.dedup();
        }
        knots.into_values().collect()
    }

    /// Adds one ring for a knot, if a message can meet this fate there and no graver ring accounts for its queues.
    fn look_in(&mut self, knot: &[MoveId], fate: Fate, is_shown: bool) {
        let flow = self.flow;
        let mut starts: Vec<_> = knot.iter().copied().filter(|&id| self.can_start(id, fate)).collect();
        starts.sort_by_key(|&id| flow.start(id).queue().is_some() && !flow.habits_at_start(id).kills_by_itself);
        let mut ring: Option<Ring> = None;
        for start in starts {
            if self.is_covered(start, fate) {
                continue;
            }
            let Some(Lap { moves: lap, .. }) = self.lap(start, knot, fate).filter(|lap| self.meets(lap, fate)) else {
                continue;
            };
            let members = match (fate, &ring) {
                (Fate::Cut, None) => [lap.clone(), self.by_stage(knot.iter().copied()).concat()].concat(),
                (Fate::Cut, Some(_)) => lap.clone(),
                _ => knot.to_vec(),
            };
            for queue in members.iter().filter_map(|&id| flow.end(id).queue()) {
                let gravest = self.covered[queue.0 as usize].get_or_insert(fate);
                *gravest = fate.min(*gravest);
            }
            ring.get_or_insert(Ring { fate, lap, knot: Vec::new(), is_shown }).knot.extend(members);
        }
        self.rings.extend(ring);
    }

    fn is_covered(&self, start: MoveId, fate: Fate) -> bool {
        let gravest = self.flow.start(start).queue().and_then(|queue| self.covered[queue.0 as usize]);
        gravest.is_some_and(|gravest| gravest <= fate)
    }

    fn by_stage(&self, moves: impl Iterator<Item = MoveId>) -> Vec<Vec<MoveId>> {
        components::cyclic(moves, |id| Ends { from: self.flow.moves[id].from.0, to: self.flow.moves[id].to.0 })
    }

    /// Components in which all the stages of one queue count as one.
    fn by_queue(&self, moves: impl Iterator<Item = MoveId>) -> Vec<Vec<MoveId>> {
        components::cyclic(moves, |id| self.merged_ends(id))
    }

    fn merged_ends(&self, id: MoveId) -> Ends {
        let merged = |stage: StageId| match self.flow.stages[stage].at {
            Node::Queue(queue) => self.flow.stages_in(queue)[0],
            Node::Exchange(_) => stage,
        };
        Ends { from: merged(self.flow.moves[id].from).0, to: merged(self.flow.moves[id].to).0 }
    }

    /// A way round that begins with `start` and stays within the sorted `knot`. The budget records one that is too hard.
    fn lap(&self, start: MoveId, knot: &[MoveId], fate: Fate) -> Option<Lap> {
        let flow = self.flow;
        let home = flow.moves[start].from;
        let homes = match flow.start(start) {
            Node::Queue(queue) if fate == Fate::Cut => flow.stages_in(queue),
            _ => std::slice::from_ref(&home),
        };
        // A second queue with no TTL holds the message until its own expiration ends, so nothing spins there.
        let is_only_rejection = fate == Fate::HotRetry && flow.needs_help(start);
        let follows = |id| knot.binary_search(&id).is_ok() && !(is_only_rejection && flow.needs_help(id));
        flow.lap(start, homes, &Keys::All, follows, self.budgets.at(flow.start(start))).ok()?
    }

    /// Whether one message can reach the lap and meets this fate on it. The cycle rule may strike only on a second round.
    fn meets(&self, Lap { moves, .. }: &Lap, fate: Fate) -> bool {
        let is_cut = match fate {
            Fate::Cut => self.flow.is_cut(moves.iter().copied(), true),
            _ => self.flow.is_cut(moves.iter().chain(moves).copied(), false),
        };
        is_cut == (fate == Fate::Cut) && self.flow.has_witness(moves, self.budgets)
    }
}
