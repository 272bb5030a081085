//! Which ways of one publish can leave its message in no queue, whatever its hashes choose.

use crate::text::{Map, Set};
use crate::topology::{ExchangeId, Node};

/// The ways on from each exchange that a publish may visit.
#[derive(Default)]
pub(super) struct Forks {
    ways: Map<Node, Fork>,
    /// The exchanges from which a copy may go where the topology cannot see.
    escapes: Vec<Node>,
}

struct Fork {
    to: Vec<Node>,
    /// A hash takes one of its ways, and any other exchange takes them all.
    takes_one: bool,
}

impl Forks {
    pub fn note_ways(&mut self, from: ExchangeId, to: Vec<Node>, takes_one: bool) {
        self.ways.insert(Node::Exchange(from), Fork { to, takes_one });
    }

    pub fn note_escape(&mut self, from: ExchangeId) {
        self.escapes.push(Node::Exchange(from));
    }

    /// All that the message can visit from `start` on, in a publish of which none of the `takers` gets a copy.
    pub fn in_vain(&self, start: Node, takers: impl Iterator<Item = Node>) -> Set<Node> {
        let sure = self.sure_to_reach(takers);
        let mut in_vain = Set::default();
        let mut pending = vec![start];
        while let Some(node) = pending.pop() {
            if !sure.contains(&node) && in_vain.insert(node) {
                pending.extend(self.ways.get(&node).into_iter().flat_map(|fork| &fork.to));
            }
        }
        in_vain
    }

    /// The takers, and the exchanges from which every choice leads to one of them or escapes.
    fn sure_to_reach(&self, takers: impl Iterator<Item = Node>) -> Set<Node> {
        let mut sources: Map<Node, Vec<Node>> = Map::default();
        let mut ways_needed: Map<Node, usize> = Map::default();
        for (&from, fork) in &self.ways {
            ways_needed.insert(from, if fork.takes_one { fork.to.len() } else { 1 });
            for &to in &fork.to {
                sources.entry(to).or_default().push(from);
            }
        }
        let mut sure = Set::default();
        let mut pending = Vec::from_iter(takers.chain(self.escapes.iter().copied()));
        while let Some(node) = pending.pop() {
            if !sure.insert(node) {
                continue;
            }
            for source in sources.remove(&node).unwrap_or_default() {
                let needed = ways_needed.entry(source).or_default();
                *needed = needed.saturating_sub(1);
                if *needed == 0 {
                    pending.push(source);
                }
            }
        }
        sure
    }
}
