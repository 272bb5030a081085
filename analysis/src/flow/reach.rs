//! Which keys surely reach a queue, and which possibly do.

use super::{Class, Evidence, Flow, MoveId, MoveKind, Sender, StageId};
use crate::keys::Term;
use crate::settings::QueueKind;
use crate::text::{Map, Set, grouped};
use crate::topology::{ExchangeId, Node, QueueId, Topology};

impl<'a> Flow<'a> {
    /// All that follows from these publishes, with the stage of each. Their keys are taken to exist.
    pub fn of(
        topology: &'a Topology,
        publishes: impl IntoIterator<Item = (ExchangeId, Class)>,
    ) -> (Self, Vec<StageId>) {
        let mut flow = Self::new(topology);
        let enter =
            |(exchange, class)| flow.enter_as(exchange, Class { evidence: Evidence::Shown, ..class }, Sender::Assumed);
        let starts = publishes.into_iter().map(enter).collect();
        (flow, starts)
    }

    /// The keys at `start` that reach the queue whatever their headers, with no consumer's help and no luck.
    pub fn keys_sure_to_reach(&self, start: StageId, queue: QueueId) -> Vec<Term> {
        let leads_there = self.stages_sure_to_reach(queue);
        let (mut keys, mut seen, mut pending) = (Vec::new(), Set::from_iter([start]), vec![start]);
        // While a key is kept, a class is a part of the one at the start. Once it is replaced, all keys share one fate.
        while let Some(stage) = pending.pop() {
            for id in self.sure_moves(stage).filter(|&id| !self.moves[id].replaces_key) {
                let to = self.moves[id].to;
                let rekeys_there =
                    |next: MoveId| self.moves[next].replaces_key && leads_there.contains(&self.moves[next].to);
                if self.queue_after(id) == Some(queue) || self.sure_moves(to).any(rekeys_there) {
                    keys.push(self.class_of(id).keys.clone());
                } else if seen.insert(to) {
                    pending.push(to);
                }
            }
        }
        keys
    }

    /// The moves into a queue.
    pub fn moves_into(&self, queue: QueueId) -> impl Iterator<Item = MoveId> {
        self.each_move().filter(move |&id| self.queue_after(id) == Some(queue))
    }

    fn stages_sure_to_reach(&self, queue: QueueId) -> Set<StageId> {
        let sure = self.each_stage().flat_map(|stage| self.sure_moves(stage));
        let before: Map<_, _> = grouped(sure.map(|id| (self.moves[id].to, self.moves[id].from))).into_iter().collect();
        let mut pending = self.stages_in(queue).to_vec();
        let mut found: Set<_> = pending.iter().copied().collect();
        while let Some(stage) = pending.pop() {
            pending.extend(before.get(&stage).into_iter().flatten().filter(|&&from| found.insert(from)));
        }
        found
    }

    fn sure_moves(&self, stage: StageId) -> impl Iterator<Item = MoveId> {
        self.stages[stage].moves().filter(move |&id| {
            let Node::Queue(queue) = self.stages[stage].at else {
                return self.class_of(id).evidence != Evidence::Supposed;
            };
            let queue = &self.topology[queue];
            let is_taken = match self.moves[id].kind {
                MoveKind::DeadLetter(_) => queue.kills_by_itself(),
                _ => queue.shovels.len() == 1 || queue.kind == QueueKind::Stream,
            };
            is_taken && queue.behaviour.unknown.is_none()
        })
    }
}
