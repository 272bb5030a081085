//! Turns a way through the flow into one message that takes it.

use super::{Flow, MoveId, MoveKind, StageId};
use crate::keys::Pattern;
use crate::text::Set;
use crate::topology::{Binding, Exchange, Node, Presence, QueueId};
use crate::trace::Publish;

impl Flow<'_> {
    /// The moves from a client's publish to a stage.
    fn way_to(&self, stage: StageId) -> Vec<MoveId> {
        let before = |&id: &MoveId| self.stages[self.moves[id].from].first_move;
        let mut way: Vec<_> = std::iter::successors(self.stages[stage].first_move, before).collect();
        way.reverse();
        way
    }

    /// Plays the broker's cycle rule over some moves. A queue that does not kill by itself rejects, or overflows.
    pub fn is_cut(&self, moves: impl IntoIterator<Item = MoveId>, by_overflow: bool) -> bool {
        let (topology, mut died_in, mut is_dead_letter) = (self.topology, Set::default(), false);
        moves.into_iter().any(|id| {
            match self.moves[id].kind {
                MoveKind::Route => {
                    return is_dead_letter && self.queue_after(id).is_some_and(|queue| died_in.contains(&queue));
                }
                MoveKind::DeadLetter(queue) if by_overflow || topology[queue].kills_by_itself() => {
                    _ = died_in.insert(queue)
                }
                MoveKind::Shovel(shovel) if topology.shovels[shovel].keeps_history() => {}
                _ => died_in.clear(),
            }
            is_dead_letter = matches!(self.moves[id].kind, MoveKind::DeadLetter(_));
            false
        })
    }

    /// A message that reaches the start of `last_moves` and then makes them, if one message can.
    ///
    /// It ends with the key `wanted`, if it has a choice. With `by_overflow`, those moves need no consumer.
    pub fn witness(&self, last_moves: &[MoveId], wanted: Option<&str>, by_overflow: bool) -> Option<Publish> {
        let (way, start, mut witness) = self.departure(last_moves, wanted)?;
        let overflowing: Vec<_> = self.helped_deaths(last_moves).filter(|_| by_overflow).collect();
        let rejecting = self.helped_deaths(&way[start..]).filter(|queue| !overflowing.contains(queue)).collect();
        witness.headers = self.class_of(*way.last()?).headers.to_map();
        (witness.reject, witness.full) = (self.names_on(&way, rejecting), self.names_on(&way, overflowing));
        Some(witness)
    }

    /// Whether one message can reach the start of these moves and then make them.
    pub fn has_witness(&self, last_moves: &[MoveId]) -> bool {
        self.departure(last_moves, None).is_some()
    }

    /// The whole way that ends with `last_moves`, the step on it at which a message can be published, and that publish.
    fn departure(&self, last_moves: &[MoveId], wanted: Option<&str>) -> Option<(Vec<MoveId>, usize, Publish)> {
        let mut way = self.way_to(self.moves[*last_moves.first()?].from);
        way.extend(last_moves);
        let approach = way.len() - last_moves.len();
        let can_be_taken = |start: usize| {
            !self.is_cut(way[start..approach].iter().copied(), false) && self.has_one_consumer_each(&way[start..])
        };
        // Failing the whole way, it can start where the key is replaced: anybody may publish to that queue by name.
        let (start, publish) = match can_be_taken(0) {
            true => (0, self.first_publish(&way, wanted)?),
            false => (0..=approach).rev().find_map(|start| {
                let Node::Queue(queue) = self.stages[self.moves[way[start]].from].at else { return None };
                let queue = &self.topology[queue];
                let key_is_replaced =
                    self.moves[way[start]].replaces_key && !matches!(queue.presence, Presence::Private(_));
                (key_is_replaced && can_be_taken(start))
                    .then(|| (start, Publish::new("", queue.name()).vhost(queue.vhost())))
            })?,
        };
        Some((way, start, publish))
    }

    fn first_publish(&self, way: &[MoveId], wanted: Option<&str>) -> Option<Publish> {
        let Node::Exchange(entrance) = self.stages[self.moves[*way.first()?].from].at else { return None };
        let with_own_key = way.iter().take_while(|&&id| !self.moves[id].replaces_key).count();
        let key = match wanted.filter(|_| with_own_key == way.len()) {
            Some(wanted) => wanted.to_owned(),
            None => self.class_of(way[with_own_key.checked_sub(1)?]).keys.example().key()?,
        };
        Some(Publish::new(self.topology[entrance].name(), key).vhost(self.topology[entrance].vhost()))
    }

    /// The queues that dead-letter in these moves only if a consumer rejects, or if they are full.
    fn helped_deaths(&self, moves: &[MoveId]) -> impl Iterator<Item = QueueId> {
        moves.iter().filter_map(|&id| match self.moves[id].kind {
            MoveKind::DeadLetter(queue) if !self.topology[queue].kills_by_itself() => Some(queue),
            _ => None,
        })
    }

    /// A queue that rejects everything leaves nothing for its shovel.
    fn has_one_consumer_each(&self, way: &[MoveId]) -> bool {
        let shovelled = |queue: QueueId| {
            let shovels = &self.topology[queue].shovels;
            !shovels.is_empty()
                && way.iter().any(|&id| matches!(self.moves[id].kind, MoveKind::Shovel(own) if shovels.contains(&own)))
        };
        !self.helped_deaths(way).any(shovelled)
    }

    /// Names that pick out just these queues among the vhosts on the way.
    fn names_on(&self, way: &[MoveId], mut queues: Vec<QueueId>) -> Vec<String> {
        let topology = self.topology;
        let mut vhosts: Vec<_> =
            way.iter().filter_map(|&id| self.queue_after(id)).map(|queue| topology[queue].vhost).collect();
        vhosts.dedup();
        queues.sort();
        queues.dedup();
        let name = |queue: QueueId| {
            let queue = &topology[queue];
            let has_namesake =
                vhosts.iter().any(|&vhost| vhost != queue.vhost && topology.queue_in(vhost, queue.name()).is_some());
            if has_namesake { format!("{}@{}", queue.name(), queue.vhost()) } else { queue.name().to_owned() }
        };
        queues.into_iter().map(name).collect()
    }

    /// A message that a client can send towards an internal exchange, with a key that one of its bindings asks for.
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
        stages.filter_map(|&stage| self.dead_letter_move(stage)).find_map(|death| self.witness(&[death], None, false))
    }
}
