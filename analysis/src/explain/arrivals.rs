//! The keys that can reach a queue, by where they are sent and by whom.

use std::collections::{BTreeMap, BTreeSet};

use lagomorph_core::model::{Fields, Subject};
use serde::{Serialize, Serializer};

use crate::budget::{Budget, TooHard};
use crate::flow::{Flow, MoveId, MoveKind, Sender, StageId};
use crate::keys::{KeySet, Keys};
use crate::text::{Groups, Set};
use crate::topology::{Node, QueueId};

/// Keys that reach a queue in one way.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Arrival {
    /// The exchange that they are sent to. A `local` shovel needs none.
    pub exchange: Option<Subject>,
    /// The queues that dead-letter them, or the shovels and federation upstreams that move them. Empty for a client's publish.
    pub senders: Vec<Subject>,
    /// The keys. They serialise in words.
    #[serde(serialize_with = "in_words")]
    pub keys: KeySet,
    /// One of them.
    pub example: Option<String>,
    /// The headers that they need.
    #[serde(skip_serializing_if = "serde_json::Map::is_empty")]
    pub headers: serde_json::Map<String, serde_json::Value>,
}

fn in_words<S: Serializer>(keys: &KeySet, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(keys)
}

/// An abridged list has at most this many senders for one exchange.
const MOST_SENDERS: usize = 100;

/// Collects the arrivals of one queue.
pub(super) struct Arrivals<'f, 'a> {
    flow: &'f Flow<'a>,
    budget: &'f Budget,
    most_exchanges: Option<usize>,
    exchanges: Set<Node>,
    found: BTreeMap<Origin, Found<'f>>,
    /// Some exchanges or senders were left out.
    pub is_abridged: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Origin {
    sender: Sender,
    at: Node,
    /// A position among the sets of headers with which messages arrive.
    headers: usize,
}

struct Found<'f> {
    headers: &'f Fields,
    keys: Vec<Keys>,
    senders: BTreeSet<Subject>,
}

impl<'f, 'a> Arrivals<'f, 'a> {
    pub fn new(flow: &'f Flow<'a>, most_exchanges: Option<usize>, budget: &'f Budget) -> Self {
        Self { flow, budget, most_exchanges, exchanges: Set::default(), found: BTreeMap::new(), is_abridged: false }
    }

    /// What it has found before a search gives up is kept.
    pub fn search(&mut self, queue: QueueId) -> Result<(), TooHard> {
        let flow = self.flow;
        let budget = self.budget;
        let mut by_headers = Groups::default();
        for &id in flow.stages_in(queue).iter().flat_map(|&stage| flow.moves_into(stage)) {
            by_headers.entry(&flow.kind_of(id).headers).or_default().push(id);
        }
        for (position, (headers, last_moves)) in by_headers.into_iter().enumerate() {
            let (routed, shovelled): (Vec<_>, Vec<_>) =
                last_moves.into_iter().partition(|&id| flow.moves[id].is_route());
            for id in shovelled {
                let origin = Origin { sender: Sender::Shovel, at: flow.start(id), headers: position };
                self.add(origin, headers, flow.keys_after(id, self.budget)?, Some(id));
            }
            let goals = routed.iter().map(|&id| (flow.moves[id].from, flow.guard(id)));
            for (stage, leading) in flow.keys_leading_to(goals, |id| self.follows(id), budget)? {
                self.add_origins(stage, &leading, position, headers)?;
            }
        }
        Ok(())
    }

    /// Whether the search goes back over a move. It does over routes, for as long as there is room for their exchanges.
    fn follows(&mut self, id: MoveId) -> bool {
        if !self.flow.moves[id].is_route() {
            return false;
        }
        let exchange = self.flow.start(id);
        let has_room =
            self.most_exchanges.is_none_or(|most| self.exchanges.len() < most) || self.exchanges.contains(&exchange);
        if has_room {
            self.exchanges.insert(exchange);
        }
        self.is_abridged |= !has_room;
        has_room
    }

    /// Adds what is sent to a stage from outside the exchanges, as far as its keys lead to the queue.
    fn add_origins(
        &mut self,
        stage: StageId,
        leading: &Keys,
        position: usize,
        headers: &'f Fields,
    ) -> Result<(), TooHard> {
        let flow = self.flow;
        let sender = flow.stages[stage].sender.unwrap_or(Sender::Client);
        let origin = || Origin { sender, at: flow.stages[stage].at, headers: position };
        if let Some(published) = flow.published_at(stage) {
            self.add(origin(), headers, published.intersection(leading, self.budget)?, None);
        }
        let entering = flow.moves_into_with(stage, leading, self.budget)?;
        for (senders, &id) in entering.iter().filter(|&&id| !flow.moves[id].is_route()).enumerate() {
            if self.most_exchanges.is_some() && senders == MOST_SENDERS {
                self.is_abridged = true;
                break;
            }
            let keys = flow.keys_after(id, self.budget)?.intersection(leading, self.budget)?;
            self.add(origin(), headers, keys, Some(id));
        }
        Ok(())
    }

    fn add(&mut self, origin: Origin, headers: &'f Fields, keys: Keys, sent_by: Option<MoveId>) {
        if keys.is_nothing() {
            return;
        }
        let topology = self.flow.topology;
        let found = self.found.entry(origin).or_insert(Found { headers, keys: Vec::new(), senders: BTreeSet::new() });
        found.keys.push(keys);
        let sender = match sent_by.map(|id| self.flow.moves[id].kind) {
            Some(MoveKind::DeadLetter(queue)) => topology[queue].subject(),
            Some(MoveKind::Shovel(shovel)) => topology.shovels[shovel].entry.subject(),
            Some(MoveKind::Pull(link)) => topology.federation.subject(link),
            Some(MoveKind::Route(_)) | None => return,
        };
        found.senders.insert(sender);
    }

    pub fn into_list(self) -> Vec<Arrival> {
        let mut arrivals = Vec::new();
        for (origin, found) in self.found {
            let keys = Keys::any_of(found.keys);
            arrivals.push(Arrival {
                exchange: origin.at.exchange().map(|id| self.flow.topology[id].subject()),
                senders: found.senders.into_iter().collect(),
                example: keys.example(self.budget).ok().flatten(),
                keys: KeySet(keys),
                headers: found.headers.to_map(),
            });
        }
        arrivals
    }
}
