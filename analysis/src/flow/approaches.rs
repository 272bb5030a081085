//! The ways by which clients' publishes get into one queue.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use lagomorph_core::rules::federation::Passage;

use super::graph::Flow;
use super::stage::{MoveId, StageId};
use crate::budget::{Budget, TooHard};
use crate::keys::{Index, Keys};
use crate::text::Map;
use crate::topology::{ExchangeId, Node, QueueId};
use crate::trace::Publish;

/// What a way may depend on, beside the key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aid {
    None,
    /// Headers, and consumers that reject the message.
    Any,
}

pub(crate) struct Approaches<'f, 'a> {
    flow: &'f Flow<'a>,
    queue: QueueId,
    aid: Aid,
    /// For each stage on a way, the keys that lead from there to the queue.
    leading: BTreeMap<StageId, Keys>,
    /// Whether some move was passed over since it takes aid.
    pub passed_over_some: bool,
    /// For a stage that many moves leave, an index of them by their keys.
    leaving_by_keys: RefCell<Map<StageId, Index<MoveId>>>,
}

/// An exchange on the way, with the keys that go on from there to the queue.
pub(crate) struct Waypoint {
    pub stage: StageId,
    pub exchange: ExchangeId,
    pub keys: Keys,
    /// The federation links that those messages have crossed.
    pub passage: Passage,
}

impl<'f, 'a> Approaches<'f, 'a> {
    pub fn new(flow: &'f Flow<'a>, queue: QueueId, aid: Aid, budget: &Budget) -> Result<Self, TooHard> {
        let mut passed_over_some = false;
        let goals = flow.stages_in(queue).iter().map(|&stage| (stage, Keys::All));
        let follows = |id| {
            let is_followed = aid.allows(flow, id);
            passed_over_some |= !is_followed;
            is_followed && flow.start(id) != Node::Queue(queue)
        };
        let leading = flow.keys_leading_to(goals, follows, budget)?;
        Ok(Self { flow, queue, aid, leading, passed_over_some, leaving_by_keys: RefCell::default() })
    }

    /// The exchanges that clients can publish to. The default exchange of the queue's own vhost has just its name.
    pub fn entrances(&self) -> Vec<Waypoint> {
        let topology = self.flow.topology;
        let queue = &topology[self.queue];
        let mut entrances = Vec::from_iter(self.exchanges().filter(|own| self.flow.published_at(own.stage).is_some()));
        let by_name = topology.vhosts[queue.vhost].default_exchange;
        if let Some(entrance) = entrances.iter_mut().find(|own| own.exchange == by_name) {
            entrance.keys = Keys::exact(queue.name().into());
        }
        entrances
    }

    /// Every exchange on a way, with only the keys that really come to it.
    pub fn waypoints(&self, budget: &Budget) -> Result<Vec<Waypoint>, TooHard> {
        let mut waypoints = Vec::new();
        for waypoint in self.exchanges() {
            let keys = self.flow.keys_at(waypoint.stage).intersection(&waypoint.keys, budget)?;
            if !keys.is_nothing() {
                waypoints.push(Waypoint { keys, ..waypoint });
            }
        }
        Ok(waypoints)
    }

    fn exchanges(&self) -> impl Iterator<Item = Waypoint> {
        self.leading.iter().filter(|(_, keys)| !keys.is_nothing()).filter_map(|(&stage, keys)| {
            let exchange = self.flow.stages[stage].at.exchange()?;
            Some(Waypoint { stage, exchange, keys: keys.clone(), passage: self.flow.kind_at(stage).passage.clone() })
        })
    }

    /// The publish with this key that takes the shortest way from an entrance. Only a trace tells that it arrives.
    pub fn witness(&self, entrance: &Waypoint, key: &str, budget: &Budget) -> Result<Option<Publish>, TooHard> {
        let flow = self.flow;
        let Some(way) = self.way(entrance.stage, key, budget)? else { return Ok(None) };
        let exchange = &flow.topology[entrance.exchange];
        let mut publish = Publish::to_exchange(exchange, key);
        publish.headers = way.last().map(|&last| flow.kind_of(last).headers.to_map()).unwrap_or_default();
        // Where the broker would cut a cycle of expiries, a rejection keeps the message going.
        let rejecting: Vec<_> = if flow.is_cut(way.iter().copied(), false) {
            way.iter().filter_map(|&id| flow.moves[id].death()).collect()
        } else {
            flow.helped_deaths(&way).collect()
        };
        // A link between queues moves a message only for a consumer at its downstream.
        let pulling = way.iter().filter_map(|&id| flow.topology.federation[flow.link_crossed(id)?].to.queue());
        let idle = pulling.filter(|queue| !rejecting.contains(queue) && flow.topology[*queue].shovels.is_empty());
        publish.requeue = flow.names_on(&way, idle.collect());
        publish.reject = flow.names_on(&way, rejecting);
        Ok(Some(publish))
    }

    fn way(&self, start: StageId, key: &str, budget: &Budget) -> Result<Option<Vec<MoveId>>, TooHard> {
        let flow = self.flow;
        let mut reached_by: Map<StageId, Option<MoveId>> = Map::from_iter([(start, None)]);
        let mut pending = VecDeque::from([start]);
        while let Some(stage) = pending.pop_front() {
            if flow.stages[stage].at == Node::Queue(self.queue) {
                let before = |&id: &MoveId| reached_by[&flow.moves[id].from];
                let mut way = Vec::from_iter(std::iter::successors(reached_by[&stage], before));
                way.reverse();
                return Ok(Some(way));
            }
            for id in self.moves_from(stage, key, budget)? {
                budget.spend(1)?;
                if let Some(leading) = self.leading.get(&flow.moves[id].to)
                    && let Entry::Vacant(unseen) = reached_by.entry(flow.moves[id].to)
                    && self.aid.allows(flow, id)
                    && flow.admits(id, Some(key), budget)?
                    && leading.contains(key, budget)?
                {
                    pending.push_back(*unseen.key());
                    unseen.insert(Some(id));
                }
            }
        }
        Ok(None)
    }

    /// The moves from a stage, less some that this key does not make.
    fn moves_from(&self, stage: StageId, key: &str, budget: &Budget) -> Result<Vec<MoveId>, TooHard> {
        let all = self.flow.moves_from(stage);
        if all.len() <= Index::<MoveId>::FEW {
            return Ok(all.to_vec());
        }
        let mut indexes = self.leaving_by_keys.borrow_mut();
        let index = indexes.entry(stage).or_insert_with(|| {
            let mut index = Index::new();
            for &id in all.iter().filter(|&&id| self.leading.contains_key(&self.flow.moves[id].to)) {
                self.flow.guard(id).file_in(&mut index, id);
            }
            index
        });
        Ok(Keys::exact(key.into()).candidates_in(index, budget)?.unwrap_or_else(|| all.to_vec()))
    }
}

impl Aid {
    fn allows(self, flow: &Flow<'_>, id: MoveId) -> bool {
        self == Self::Any || !flow.needs_help(id) && flow.kind_of(id).headers.is_empty()
    }
}
