//! What rules make their fixes of.

use lagomorph_core::rules::Capacity;
use serde_json::Value;

use super::context::Context;
use crate::fix::Edit;
use crate::settings::{Key, Offer, QueueKind};
use crate::topology::{Node, Presence, Queue, QueueId};

impl<'a> Context<'a> {
    /// Gives a queue's setting another value, wherever the one in force comes from.
    pub fn change_setting(&self, queue: &Queue, key: &Key, value: Value) -> Option<Edit> {
        Some(self.change_offer(queue, key, self.topology.queue_settings(queue).resolve(key).offer()?, value))
    }

    /// Gives another value to one offer for a queue's setting, which is its argument or a policy's key.
    pub fn change_offer(&self, queue: &Queue, key: &Key, offer: Offer<'_>, value: Value) -> Edit {
        match offer.by {
            Some(policy) => Edit::Set { object: self.policy(policy).subject(), key: key.name().into(), value },
            None => Edit::Set { object: queue.subject(), key: key.argument.into(), value },
        }
    }

    /// The queue that a node is, if nothing can go wrong with a message that a new route brings there.
    pub fn resting_place(&self, node: Node) -> Option<QueueId> {
        let id = node.queue()?;
        let queue = &self.topology[id];
        let behaviour = &queue.behaviour;
        let keeps_all =
            behaviour.ttl.is_none() && behaviour.capacity != Capacity::Nothing && behaviour.unknown.is_none();
        let is_an_end = behaviour.dead_letter.is_none() && queue.shovels.is_empty();
        (queue.presence == Presence::Declared && queue.kind != QueueKind::Other && keeps_all && is_an_end).then_some(id)
    }
}
