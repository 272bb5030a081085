//! Turns a way through the flow into one message that takes it.

use super::{Flow, MoveId, MoveKind, StageId};
use crate::keys::Pattern;
use crate::topology::{Binding, Exchange, Node, QueueId};
use crate::trace::Publish;

impl Flow<'_> {
    /// The moves from a client's publish to a stage.
    pub fn way_to(&self, stage: StageId) -> Vec<MoveId> {
        let back =
            std::iter::successors(self.stages[stage].first_move, |&id| self.stages[self.moves[id].from].first_move);
        let mut way: Vec<_> = back.collect();
        way.reverse();
        way
    }

    /// A message that a client can publish towards an internal exchange, with a key that one of its bindings asks for.
    pub fn witness_for(&self, binding: &Binding) -> Option<Publish> {
        let topology = self.topology;
        let leads_there = |exchange: &&Exchange| {
            let there = Node::Exchange(binding.source);
            exchange.alternate == Some(binding.source)
                || exchange.bindings.iter().any(|&id| topology[id].destination == there)
        };
        if let Some(entrance) = topology.exchanges().filter(|exchange| exchange.takes_publishes()).find(leads_there) {
            let key = Pattern::topic(binding.key.clone()).filled("x", false);
            return Some(Publish::new(entrance.name(), key).vhost(entrance.vhost()));
        }
        let stages = topology[binding.source].dead_letters_from.iter().flat_map(|&queue| self.stages_in(queue));
        self.witness(&[stages.filter_map(|&stage| self.dead_letter_move(stage)).next()?], None, false)
    }

    /// A message that reaches the start of `last_moves` and then makes them.
    ///
    /// It ends with the key `wanted`, if it has a choice. With `by_overflow`, those moves need no consumer.
    pub fn witness(&self, last_moves: &[MoveId], wanted: Option<&str>, by_overflow: bool) -> Option<Publish> {
        let topology = self.topology;
        let way = [&self.way_to(self.moves[*last_moves.first()?].from), last_moves].concat();
        let Node::Exchange(entrance) = self.stages[self.moves[way[0]].from].at else { return None };
        let with_own_key = way.iter().take_while(|&&id| !self.moves[id].replaces_key).count();
        let key = match wanted.filter(|_| with_own_key == way.len()) {
            Some(wanted) => wanted.to_owned(),
            None => self.class_of(way[with_own_key.checked_sub(1)?]).keys.example().key()?,
        };
        let mut witness = Publish::new(topology[entrance].name(), key).vhost(topology[entrance].vhost());
        witness.headers = self.class_of(*way.last()?).headers.to_map();
        let killer = |&id: &MoveId| match self.moves[id].kind {
            MoveKind::DeadLetter(queue) if !topology[queue].kills_by_itself() => Some(queue),
            _ => None,
        };
        let overflowing: Vec<_> = last_moves.iter().filter(|_| by_overflow).filter_map(killer).collect();
        let mut vhosts: Vec<_> =
            way.iter().filter_map(|&id| self.queue_after(id)).map(|queue| topology[queue].vhost).collect();
        vhosts.dedup();
        let name = |queue: QueueId| {
            let queue = &topology[queue];
            let has_namesake =
                vhosts.iter().any(|&vhost| vhost != queue.vhost && topology.queue_in(vhost, queue.name()).is_some());
            if has_namesake { format!("{}@{}", queue.name(), queue.vhost()) } else { queue.name().to_owned() }
        };
        witness.reject = way.iter().filter_map(killer).filter(|queue| !overflowing.contains(queue)).map(name).collect();
        witness.full = overflowing.into_iter().map(name).collect();
        for names in [&mut witness.reject, &mut witness.full] {
            names.sort();
            names.dedup();
        }
        Some(witness)
    }
}
