//! Searches against the flow: for the keys that lead to a stage, and for the way that one key takes.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use super::frontier::Frontier;
use super::graph::Flow;
use super::stage::{MoveId, StageId};
use crate::budget::{Budget, TooHard};
use crate::id_map::IdSet;
use crate::keys::Keys;
use crate::text::Map;

/// What it costs to go back over one move, beside the work on its keys.
const STEPS_PER_MOVE: usize = 4;

impl Flow<'_> {
    /// For each stage that leads to a goal by the moves that `follows` picks, the keys that do so from there.
    ///
    /// A goal is a stage with the keys that count in it. The result may hold keys that never come to their stage, and it
    /// is `All` for a stage whose messages all move alike.
    pub fn keys_leading_to(
        &self,
        goals: impl IntoIterator<Item = (StageId, Keys)>,
        follows: impl FnMut(MoveId) -> bool,
        budget: &Budget,
    ) -> Result<BTreeMap<StageId, Keys>, TooHard> {
        self.search_upstream(goals, None, follows, budget)
    }

    /// The same for one stage.
    pub fn keys_leading_from(
        &self,
        start: StageId,
        goals: impl IntoIterator<Item = (StageId, Keys)>,
        follows: impl FnMut(MoveId) -> bool,
        budget: &Budget,
    ) -> Result<Keys, TooHard> {
        // A way that passes the start again is no better than its last stretch, so the search need not go past it.
        Ok(self.search_upstream(goals, Some(start), follows, budget)?.remove(&start).unwrap_or(Keys::Nothing))
    }

    fn search_upstream(
        &self,
        goals: impl IntoIterator<Item = (StageId, Keys)>,
        last: Option<StageId>,
        mut follows: impl FnMut(MoveId) -> bool,
        budget: &Budget,
    ) -> Result<BTreeMap<StageId, Keys>, TooHard> {
        let mut search = Upstream::new(self);
        for (stage, keys) in goals.into_iter().filter(|(_, keys)| !keys.is_nothing()) {
            search.offer(stage, keys);
        }
        while let Some((stage, keys)) = search.next_stage(budget)? {
            if keys.is_nothing() || Some(stage) == last {
                continue;
            }
            for &id in self.moves_into_with(stage, &keys, budget)?.iter().filter(|&&id| follows(id)) {
                budget.spend(STEPS_PER_MOVE)?;
                let passing = keys.intersection(&self.guard(id), budget)?;
                if !passing.is_nothing() {
                    search.offer(self.moves[id].from, passing);
                }
            }
        }
        Ok(search.into_passed())
    }

    /// The shortest way to one of `ends` from a stage that `is_start` picks, by the moves that `follows` picks.
    ///
    /// The message has `key` for as long as it is in stages with many keys. With no key, the way avoids those.
    pub fn shortest_way(
        &self,
        is_start: impl Fn(StageId) -> Result<bool, TooHard>,
        ends: &[StageId],
        key: Option<&str>,
        follows: impl Fn(MoveId) -> bool,
        budget: &Budget,
    ) -> Result<Option<Vec<MoveId>>, TooHard> {
        let wanted = key.map_or(Keys::All, |key| Keys::exact(key.into()));
        let mut left_by: Map<StageId, Option<MoveId>> = ends.iter().map(|&end| (end, None)).collect();
        let mut pending = VecDeque::from_iter(ends.iter().copied());
        budget.spend(ends.len())?;
        while let Some(stage) = pending.pop_front() {
            if is_start(stage)? {
                let next = |&id: &MoveId| left_by[&self.moves[id].to];
                return Ok(Some(std::iter::successors(left_by[&stage], next).collect()));
            }
            for &id in self.moves_into_with(stage, &wanted, budget)?.iter() {
                if let Entry::Vacant(unseen) = left_by.entry(self.moves[id].from)
                    && follows(id)
                    && self.admits(id, key, budget)?
                {
                    budget.spend(STEPS_PER_MOVE)?;
                    pending.push_back(*unseen.key());
                    unseen.insert(Some(id));
                }
            }
        }
        Ok(None)
    }

    /// Whether a message with this key can make a move, once it is at its start.
    pub(super) fn admits(&self, id: MoveId, key: Option<&str>, budget: &Budget) -> Result<bool, TooHard> {
        match key {
            Some(key) => self.guard(id).contains(key, budget),
            None => Ok(!self.stages[self.moves[id].from].has_many_keys),
        }
    }
}

/// The stages that a search against the flow has come to.
struct Upstream<'f, 'a> {
    flow: &'f Flow<'a>,
    with_many_keys: Frontier<StageId>,
    /// Those whose messages all move alike. They have no keys to merge, so each is left once and in any order.
    simple: IdSet<StageId>,
    simple_to_leave: VecDeque<StageId>,
}

impl<'f, 'a> Upstream<'f, 'a> {
    fn new(flow: &'f Flow<'a>) -> Self {
        Self { flow, with_many_keys: Frontier::new(), simple: IdSet::default(), simple_to_leave: VecDeque::new() }
    }

    fn offer(&mut self, id: StageId, keys: Keys) {
        let stage = &self.flow.stages[id];
        if stage.has_many_keys {
            let rank_from_the_end = u32::MAX - self.flow.router.layout().rank(stage.at);
            self.with_many_keys.offer(id, rank_from_the_end, keys);
        } else if self.simple.insert(id) {
            self.simple_to_leave.push_back(id);
        }
    }

    /// The stage whose turn it is, and the keys that are new there.
    fn next_stage(&mut self, budget: &Budget) -> Result<Option<(StageId, Keys)>, TooHard> {
        if let Some(stage) = self.simple_to_leave.pop_front() {
            return Ok(Some((stage, Keys::All)));
        }
        let Some(stage) = self.with_many_keys.next_place() else { return Ok(None) };
        Ok(Some((stage, self.with_many_keys.take(stage, budget)?)))
    }

    fn into_passed(self) -> BTreeMap<StageId, Keys> {
        let mut simple = Vec::from_iter(self.simple);
        simple.sort_unstable();
        simple.into_iter().map(|stage| (stage, Keys::All)).chain(self.with_many_keys.into_passed()).collect()
    }
}
