//! Turns a way through the flow into one message that takes it.
//!
//! A witness that is too hard to find counts as none. The budget records that.

use std::collections::VecDeque;

use super::class::Sender;
use super::graph::Flow;
use super::stage::{MoveId, MoveKind, StageId};
use crate::budget::{Budget, TooHard};
use crate::routing::Budgets;
use crate::text::Set;
use crate::topology::{Node, Presence, QueueId};
use crate::trace::Publish;

/// A witness need not start further back than this, if a client may publish there.
const LONG_APPROACH: usize = 64;

/// A publish, and the moves that it makes.
struct Journey {
    publish: Publish,
    way: Vec<MoveId>,
}

impl Flow<'_> {
    /// Whether the broker's cycle rule stops a message that makes these moves.
    ///
    /// In a queue that does not kill by itself, the message is taken to overflow if `by_overflow`, or else to be rejected.
    pub fn is_cut(&self, moves: impl IntoIterator<Item = MoveId>, by_overflow: bool) -> bool {
        let mut died_in = Set::default();
        let mut is_dead_letter = false;
        for id in moves {
            match self.moves[id].kind {
                MoveKind::Route(_) if self.link_crossed(id).is_none() => {
                    if is_dead_letter && self.end(id).queue().is_some_and(|queue| died_in.contains(&queue)) {
                        return true;
                    }
                    continue;
                }
                MoveKind::DeadLetter(queue) if by_overflow || !self.needs_help(id) => {
                    died_in.insert(queue);
                }
                MoveKind::Shovel(shovel) if self.topology.shovels[shovel].keeps_history() => {}
                _ => died_in.clear(),
            }
            is_dead_letter = self.moves[id].death().is_some();
        }
        false
    }

    /// Whether a move is a death that comes only if a consumer rejects the message, or if the queue is full.
    pub fn needs_help(&self, id: MoveId) -> bool {
        self.moves[id].death().is_some() && !self.habits_at_start(id).kills_by_itself
    }

    /// A message that reaches the start of `last_moves` and then makes them, if one message can.
    ///
    /// It has the key `wanted`, if that will do. With `by_overflow`, those moves need no consumer.
    pub fn witness(
        &self,
        last_moves: &[MoveId],
        wanted: Option<&str>,
        by_overflow: bool,
        budgets: &Budgets,
    ) -> Option<Publish> {
        let Journey { mut publish, way } = self.journey(last_moves, wanted, budgets)?;
        let overflowing: Vec<_> = self.helped_deaths(last_moves).filter(|_| by_overflow).collect();
        let rejecting = self.helped_deaths(&way).filter(|queue| !overflowing.contains(queue)).collect();
        publish.headers = self.kind_of(*way.last()?).headers.to_map();
        publish.reject = self.names_on(&way, rejecting);
        publish.full = self.names_on(&way, overflowing);
        Some(publish)
    }

    /// Whether one message can reach the start of these moves and then make them.
    pub fn has_witness(&self, last_moves: &[MoveId], budgets: &Budgets) -> bool {
        self.journey(last_moves, None, budgets).is_some()
    }

    fn journey(&self, last_moves: &[MoveId], wanted: Option<&str>, budgets: &Budgets) -> Option<Journey> {
        let first = *last_moves.first()?;
        let budget = budgets.at(self.start(first));
        let whole = self.journey_from_a_client(last_moves, wanted, budget).ok()??;
        let approach = whole.way.len() - last_moves.len();
        let can_start_at = |start: usize| {
            let is_affordable = budget.spend(whole.way.len() - start).is_ok();
            is_affordable
                && !self.is_cut(whole.way[start..approach].iter().copied(), false)
                && self.has_one_consumer_each(&whole.way[start..])
        };
        if can_start_at(0) {
            return Some(whole);
        }
        // Failing the whole way, it can start where the key is replaced: anybody may publish to that queue by name.
        for start in (0..=approach).rev().filter(|&start| self.moves[whole.way[start]].replaces_key) {
            let queue = &self.topology[self.start(whole.way[start]).queue()?];
            if !matches!(queue.presence, Presence::Private(_)) && can_start_at(start) {
                let publish = Publish::to_queue(queue);
                return Some(Journey { publish, way: whole.way[start..].to_vec() });
            }
        }
        None
    }

    /// A publish whose key leads to `last_moves` and through them, whatever the cycle rule says.
    fn journey_from_a_client(
        &self,
        last_moves: &[MoveId],
        wanted: Option<&str>,
        budget: &Budget,
    ) -> Result<Option<Journey>, TooHard> {
        let mut way = VecDeque::from_iter(last_moves.iter().copied());
        let mut stage = self.moves[last_moves[0]].from;
        // Where all messages move alike, any way to a stage will do.
        while !self.stages[stage].has_many_keys
            && let Some(before) = self.stages[stage].first_move
        {
            budget.spend(1)?;
            way.push_front(before);
            stage = self.moves[before].from;
        }
        let mut keys = self.keys_at(stage);
        for &id in way.iter().take_while(|&&id| self.stages[self.moves[id].from].has_many_keys) {
            keys = keys.intersection(&self.guard(id), budget)?;
        }
        let key = match wanted {
            Some(wanted) if keys.contains(wanted, budget)? => Some(wanted.to_owned()),
            _ => keys.example(budget)?,
        };
        let Some(key) = key else { return Ok(None) };
        let Some(approach) = self.approach(stage, &key, budget)? else { return Ok(None) };
        let way: Vec<_> = approach.into_iter().chain(way).collect();
        let Node::Exchange(entrance) = self.start(way[0]) else { return Ok(None) };
        let entrance = &self.topology[entrance];
        Ok(Some(Journey { publish: Publish::to_exchange(entrance, key), way }))
    }

    /// The moves that bring a key from a publish to a stage.
    fn approach(&self, stage: StageId, key: &str, budget: &Budget) -> Result<Option<Vec<MoveId>>, TooHard> {
        let is_published_at = |stage| self.published_at(stage).map_or(Ok(false), |keys| keys.contains(key, budget));
        // The way by which the stage was first reached nearly always serves, and needs no search.
        let mut way = Vec::new();
        let mut at = stage;
        loop {
            if is_published_at(at)? || way.len() >= LONG_APPROACH && self.takes_any_publish(at) {
                way.reverse();
                return Ok(Some(way));
            }
            match self.stages[at].first_move {
                Some(before) if self.admits(before, Some(key), budget)? => {
                    budget.spend(1)?;
                    way.push(before);
                    at = self.moves[before].from;
                }
                _ => return self.shortest_way(is_published_at, &[stage], Some(key), |_| true, budget),
            }
        }
    }

    /// Whether a publish at this stage's exchange goes on as the stage's own messages do.
    fn takes_any_publish(&self, stage: StageId) -> bool {
        let is_fresh = self.kind_at(stage).passage.hops() == 0;
        let stage = &self.stages[stage];
        let is_open = stage.at.exchange().is_some_and(|id| self.topology[id].takes_publishes());
        is_open && is_fresh && stage.sender == Some(Sender::Client) && !self.router.republishes
    }

    pub(super) fn helped_deaths(&self, moves: &[MoveId]) -> impl Iterator<Item = QueueId> {
        moves.iter().filter(|&&id| self.needs_help(id)).filter_map(|&id| self.moves[id].death())
    }

    /// A queue that rejects everything leaves nothing for its shovel, or for a link.
    fn has_one_consumer_each(&self, way: &[MoveId]) -> bool {
        let shovelled =
            way.iter().filter(|&&id| matches!(self.moves[id].kind, MoveKind::Shovel(_) | MoveKind::Pull(_)));
        let shovelled: Set<_> = shovelled.filter_map(|&id| self.start(id).queue()).collect();
        !self.helped_deaths(way).any(|queue| shovelled.contains(&queue))
    }

    /// Names that pick out just these queues among the vhosts on the way.
    pub(super) fn names_on(&self, way: &[MoveId], mut queues: Vec<QueueId>) -> Vec<String> {
        let topology = self.topology;
        let mut vhosts: Vec<_> = way.iter().map(|&id| topology.vhost_of(self.start(id))).collect();
        vhosts.extend(way.last().map(|&id| topology.vhost_of(self.end(id))));
        vhosts.sort_unstable();
        vhosts.dedup();
        queues.sort_unstable();
        queues.dedup();
        let name = |queue: QueueId| {
            let queue = &topology[queue];
            let has_namesake =
                vhosts.iter().any(|&vhost| vhost != queue.vhost && topology.queue_in(vhost, queue.name()).is_some());
            match queue.cluster() {
                _ if !has_namesake => queue.name().to_owned(),
                Some(cluster) => format!("{}@{}@{cluster}", queue.name(), queue.vhost()),
                None => format!("{}@{}", queue.name(), queue.vhost()),
            }
        };
        queues.into_iter().map(name).collect()
    }
}
