//! Declaring, counting, purging and deleting queues.

use lagomorph_core::Result;
use lagomorph_core::api::DeleteIf;
use lagomorph_core::error::AmqpErrorKind as Kind;
use lagomorph_core::model::QueueDefinition;
use lagomorph_core::rules::redeclaration::{self, TYPE, Typed};
use lagomorph_core::rules::{NEWEST_TESTED, QueueKind, built_in, validity};
use serde_json::Value;

use super::state::{Appointment, Vhost};
use crate::channel::QueueCounts;
use crate::links::memory::machine::exchanges::Destination;
use crate::links::memory::machine::ids::{ChannelId, ConnectionId, QueueId};
use crate::links::memory::machine::queue::Queue;
use crate::links::memory::machine::refusal::Object;

impl Vhost {
    pub fn declare_queue(
        &mut self,
        channel: ChannelId,
        queue: &QueueDefinition,
        exclusive: bool,
    ) -> Result<QueueCounts> {
        // No connection outlasts a restart, so an exclusive queue is never durable.
        let mut declared = queue.clone();
        declared.durable &= !exclusive;
        let kind = QueueKind::on_declaring(&declared, self.default_kind);
        let owner = self.connection_of(channel).filter(|_| exclusive);
        if built_in::is_reserved(&declared.name) {
            return Err(Object::Queue(&declared.name).is_reserved());
        }
        if declared.name.is_empty() {
            if kind != QueueKind::Classic {
                return Err(Kind::PreconditionFailed.because(format_args!("a {kind} cannot be named by the broker")));
            }
            declared.name = format!("{}{}", built_in::SERVER_NAME_PREFIX, self.ids.next());
        }

        let object = Object::Queue(&declared.name);
        match self.queue_named(&declared.name) {
            Some(existing) if existing.owner != owner => return Err(object.is_locked()),
            Some(existing) => require_alike(Typed { queue: &declared, kind }, existing)?,
            None => {
                object.require_no_flaw(validity::queue(&declared, kind, NEWEST_TESTED))?;
                if !matches!(kind, QueueKind::Classic | QueueKind::Quorum) {
                    return Err(object.is_not_run(declared.arguments.text(TYPE).unwrap_or(kind.name())));
                }
                self.add_queue(declared.clone(), kind, owner);
            }
        }
        self.inspect_queue(channel, &declared.name)
    }

    /// Adds a queue from definitions, of whatever type, unless one has its name.
    pub fn import_queue(&mut self, queue: &QueueDefinition) -> Result<QueueKind> {
        let kind = QueueKind::on_declaring(queue, self.default_kind);
        if self.queue_named(&queue.name).is_none() {
            Object::Queue(&queue.name).require_no_flaw(validity::queue(queue, kind, NEWEST_TESTED))?;
            self.add_queue(queue.clone(), kind, None);
        }
        Ok(kind)
    }

    pub(super) fn add_queue(
        &mut self,
        queue: QueueDefinition,
        kind: QueueKind,
        owner: Option<ConnectionId>,
    ) -> QueueId {
        let id = QueueId(self.ids.next());
        let settings = self.settings_of(&queue, kind);
        self.queue_ids.insert(queue.name.clone(), id);
        self.queues.insert(id, Queue::new(id, queue, kind, settings, self.turn.now));
        self.change(id, |queue, _| queue.owner = owner);
        if let Some(connection) = owner.and_then(|owner| self.connections.get_mut(&owner)) {
            connection.exclusive_queues.insert(id);
        }
        id
    }

    pub fn inspect_queue(&mut self, channel: ChannelId, name: &str) -> Result<QueueCounts> {
        let queue = self.queue_for(channel, name)?;
        let consumers = queue.consumers.len().try_into().unwrap_or(u32::MAX);
        let counts = QueueCounts { name: name.into(), ready: ready_in(queue), consumers };
        self.change(queue.id, |queue, turn| queue.redeclared(turn.now));
        Ok(counts)
    }

    pub fn purge_queue(&mut self, channel: ChannelId, name: &str) -> Result<u32> {
        let queue = self.readable_queue(channel, name)?;
        let purged = ready_in(queue);
        self.change(queue.id, |queue, turn| {
            queue.ready.clear();
            queue.run(turn);
        });
        Ok(purged)
    }

    pub fn delete_queue(&mut self, channel: ChannelId, name: &str, guard: Option<DeleteIf>) -> Result<u32> {
        if self.queue_named(name).is_none() {
            return Ok(0);
        }
        let queue = self.queue_for(channel, name)?;
        let object = Object::Queue(name);
        if let Some(guard) = guard {
            if queue.kind == QueueKind::Quorum {
                return Err(Kind::Protocol.because(format_args!("{object} is a quorum queue, which takes no guard")));
            }
            if guard != DeleteIf::Unused && !queue.ready.is_empty() {
                return Err(Kind::PreconditionFailed.because(format_args!("{object} is not empty")));
            }
            if guard != DeleteIf::Empty && !queue.consumers.is_empty() {
                return Err(object.is_in_use());
            }
        }
        let lost = ready_in(queue);
        self.remove_queue(queue.id);
        Ok(lost)
    }

    /// Deletes a queue with its messages and its bindings, and cancels its consumers. Nothing is dead-lettered.
    pub(super) fn remove_queue(&mut self, id: QueueId) {
        let Some(queue) = self.queues.remove(&id) else { return };
        self.queue_ids.remove(queue.name());
        self.exchanges.unbind_all_to(&Destination::Queue(id));
        if let Some(time) = queue.scheduled {
            self.schedule.remove(&Appointment { time, queue: id });
        }
        if let Some(connection) = queue.owner.and_then(|owner| self.connections.get_mut(&owner)) {
            connection.exclusive_queues.remove(&id);
        }
        for consumer in queue.consumers.iter() {
            if let Some(channel) = self.channels.get_mut(&consumer.channel) {
                channel.subscriptions.remove(&consumer.id);
            }
        }
    }
}

fn ready_in(queue: &Queue) -> u32 {
    queue.ready.len().try_into().unwrap_or(u32::MAX)
}

fn require_alike(declared: Typed<'_>, existing: &Queue) -> Result<()> {
    let existing = Typed { queue: &existing.definition, kind: existing.kind };
    let Some(&property) = redeclaration::of_queue(declared, existing, NEWEST_TESTED).first() else { return Ok(()) };
    let value = |typed: Typed<'_>| -> Value {
        match property {
            "durable" => typed.queue.durable.into(),
            "auto_delete" => typed.queue.auto_delete.into(),
            TYPE => typed.kind.name().into(),
            argument => typed.queue.arguments[argument].clone(),
        }
    };
    Err(Object::Queue(&existing.queue.name).differs(property, &value(declared), value(existing)))
}
