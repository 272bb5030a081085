//! Keeps the names of queues from piling up along a line of queues that each dead-letter to the next.
//!
//! A client may publish to any queue by its name, and a dead letter keeps that key. So each queue on such a line would
//! hold the names of all those before it, which is the square of its length.

use super::class::{Class, Evidence};
use super::explore::Explorer;
use super::stage::StageId;
use crate::budget::TooHard;
use crate::keys::Keys;
use crate::topology::{Destination, ExchangeId, Node, QueueId, Topology};

/// A set with no more parts than this is left as it is.
const FEW_PARTS: usize = 64;

impl Explorer<'_, '_> {
    /// The keys that leave a stage, less the names of queues that some pattern takes the same way.
    pub(super) fn without_covered_names(&self, stage: StageId, keys: Keys) -> Result<Keys, TooHard> {
        let Node::Queue(queue) = self.flow.stages[stage].at else { return Ok(keys) };
        if !self.merges_single_keys || keys.parts().len() <= FEW_PARTS {
            return Ok(keys);
        }
        let topology = self.flow.topology;
        let is_a_name = |key: &str| topology.queue_in(topology[queue].vhost, key).is_some();
        let patterns = keys.parts().iter().filter(|part| part.as_exact().is_none()).cloned();
        let cover = Keys::any_of(patterns.chain(self.open_keys_beside(stage, queue)));

        let budget = self.budgets.at(Node::Queue(queue));
        let mut kept = Vec::new();
        for part in keys.parts() {
            match part.as_exact() {
                Some(key) if is_a_name(key) && cover.contains(key, budget)? => {}
                _ => kept.push(part.clone()),
            }
        }
        Ok(if kept.len() == keys.parts().len() { keys } else { Keys::any_of(kept) })
    }

    /// The keys of the queue's messages that are like those of the stage, except that nothing shows them to exist.
    fn open_keys_beside(&self, stage: StageId, queue: QueueId) -> Vec<Keys> {
        let kind = self.flow.kind_at(stage);
        let evidence_matters = || *self.routes_by_kept_name.get_or_init(|| routes_by_kept_name(self.flow.topology));
        if kind.evidence != Evidence::Shown || evidence_matters() {
            return Vec::new();
        }
        let open = Class { evidence: Evidence::Open, ..kind.clone() };
        let beside = self.flow.stages_in(queue).iter().filter(|&&other| *self.flow.kind_at(other) == open);
        beside.flat_map(|&other| self.frontier.offered_to(other)).cloned().collect()
    }
}

/// Whether some route takes messages to a default exchange with the keys that they have. Only shown keys go on from there.
fn routes_by_kept_name(topology: &Topology) -> bool {
    let is_default = |id: ExchangeId| topology.is_default_exchange(Node::Exchange(id));
    let mut dead_letter_routes = topology.queues.iter().filter_map(|queue| queue.behaviour.dead_letter.as_ref());
    dead_letter_routes.any(|route| route.key.is_none() && is_default(route.exchange))
        || topology.exchanges.iter().filter_map(|exchange| exchange.alternate).any(is_default)
        || topology.shovels.iter().any(|shovel| match shovel.destination {
            Destination::Exchange(exchange, None) => is_default(exchange),
            Destination::Original(_, None) => true,
            _ => false,
        })
}
