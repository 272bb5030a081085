//! Giving messages to clients, and hearing what has become of them.

use lagomorph_core::Result;
use lagomorph_core::error::{AmqpErrorKind as Kind, Mismatch};
use lagomorph_core::model::QueueDefinition;
use lagomorph_core::rules::QueueKind;

use super::state::{Held, Subscription, Vhost};
use crate::channel::{Arrival, ConsumerId, DIRECT_REPLY_TO, FieldValue, Settlement, Subscriber, Table};
use crate::links::memory::machine::ids::{ChannelId, QueueId};
use crate::links::memory::machine::queue::{Consumer, Entry, Queue};
use crate::links::memory::machine::refusal::{Object, mismatch};

impl Vhost {
    /// A queue that this channel may take messages from. One of a type that is not run here only collects them.
    pub(super) fn readable_queue(&self, channel: ChannelId, name: &str) -> Result<&Queue> {
        let queue = self.queue_for(channel, name)?;
        match queue.kind {
            QueueKind::Classic | QueueKind::Quorum => Ok(queue),
            other => Err(Object::Queue(name).is_not_run(other.name())),
        }
    }

    pub fn take_one(&mut self, channel: ChannelId, name: &str) -> Result<Option<Arrival>> {
        let queue = self.readable_queue(channel, name)?;
        let (id, kind) = (queue.id, queue.kind);
        if kind == QueueKind::Quorum && queue.consumers.is_single_active() {
            let object = Object::Queue(name);
            return Err(Kind::Locked.because(format_args!("{object} gives messages only to its active consumer")));
        }
        let (Some(entry), Some(channel)) =
            (self.change(id, Queue::take_one).flatten(), self.channels.get_mut(&channel))
        else {
            return Ok(None);
        };
        let arrival = entry.to_arrival(channel.tags.next(), kind);
        channel.held.insert(arrival.tag, Held { queue: id, consumer: None, entry });
        Ok(Some(arrival))
    }

    pub fn set_prefetch(&mut self, channel: ChannelId, messages: u16) {
        if let Some(channel) = self.channels.get_mut(&channel) {
            channel.prefetch = messages;
        }
    }

    pub fn subscribe(
        &mut self,
        channel: ChannelId,
        name: &str,
        subscriber: Subscriber,
        arguments: &Table,
    ) -> Result<()> {
        let Subscriber { id, no_ack, arrivals } = subscriber;
        let queue = if name == DIRECT_REPLY_TO {
            self.add_reply_queue(channel, no_ack)?
        } else {
            let queue = self.readable_queue(channel, name)?;
            refuse_offset(queue, arguments)?;
            queue.id
        };
        let priority = match arguments.get("x-priority") {
            None => 0,
            Some(FieldValue::Integer(priority)) => priority,
            Some(_) => return Err(Kind::PreconditionFailed.because("a consumer's `x-priority` is not a whole number")),
        };
        if let Some(own) = self.channels.get_mut(&channel) {
            own.subscriptions.insert(id, Subscription { queue, arrivals });
            let consumer = Consumer { id, channel, no_ack, prefetch: own.prefetch, priority };
            self.change(queue, |queue, turn| queue.subscribe(consumer, turn));
        }
        Ok(())
    }

    /// Direct reply-to is a queue of the channel's own, which goes with its consumer.
    fn add_reply_queue(&mut self, channel: ChannelId, no_ack: bool) -> Result<QueueId> {
        if !no_ack || self.reply_queue_of(channel).is_some() {
            let problem = "a channel has one consumer of direct replies, and that acknowledges nothing";
            return Err(Kind::PreconditionFailed.because(problem));
        }
        let mut queue = QueueDefinition::new(format!("{DIRECT_REPLY_TO}.{}", self.ids.next()));
        queue.auto_delete = true;
        let id = self.add_queue(queue, QueueKind::Classic, None);
        if let Some(channel) = self.channels.get_mut(&channel) {
            channel.reply_queue = Some(id);
        }
        Ok(id)
    }

    pub(super) fn reply_queue_of(&self, channel: ChannelId) -> Option<&Queue> {
        self.queues.get(&self.channels.get(&channel)?.reply_queue?)
    }

    /// Hands a consumer the message that its queue has sent.
    pub(super) fn deliver(&mut self, queue: QueueId, kind: QueueKind, entry: Entry, consumer: Consumer) {
        let Some(channel) = self.channels.get_mut(&consumer.channel) else { return };
        let tag = channel.tags.next();
        if let Some(subscription) = channel.subscriptions.get(&consumer.id) {
            // If nobody reads it, it goes back to its queue with the channel.
            drop(subscription.arrivals.unbounded_send(entry.to_arrival(tag, kind)));
        }
        if !consumer.no_ack {
            channel.held.insert(tag, Held { queue, consumer: Some(consumer.id), entry });
        }
    }

    /// Ends a consumer. Its channel still holds what it was sent.
    pub fn cancel(&mut self, channel: ChannelId, consumer: ConsumerId) {
        let subscription = self.channels.get_mut(&channel).and_then(|own| own.subscriptions.remove(&consumer));
        if let Some(Subscription { queue, .. }) = subscription {
            self.remove_consumer(queue, consumer);
            self.change(queue, Queue::run);
        }
    }

    /// Takes a consumer off its queue. An auto-delete queue goes with its last one.
    pub(super) fn remove_consumer(&mut self, id: QueueId, consumer: ConsumerId) {
        self.change(id, |queue, turn| queue.unsubscribe(consumer, turn.now));
        if self.queues.get(&id).is_some_and(|queue| queue.definition.auto_delete && queue.consumers.is_empty()) {
            self.remove_queue(id);
        }
    }

    pub fn holds(&self, channel: ChannelId, tag: u64) -> bool {
        self.channels.get(&channel).is_some_and(|channel| channel.held.contains_key(&tag))
    }

    pub fn settle(&mut self, channel: ChannelId, tag: u64, settlement: Settlement) -> Result<()> {
        let Some(channel) = self.channels.get_mut(&channel) else {
            return Err(Kind::Connection.because("the channel has closed, so the message is back in its queue"));
        };
        if let Some(held) = channel.held.remove(&tag) {
            self.change(held.queue, |queue, turn| {
                queue.settle(held.entry, held.consumer, settlement, turn);
                queue.run(turn);
            });
            self.follow_departures();
        }
        Ok(())
    }
}

/// Only a stream takes a consumer with an offset. From the refusal, a client learns whether the queue is a classic one.
fn refuse_offset(queue: &Queue, arguments: &Table) -> Result<()> {
    if arguments.get("x-stream-offset").is_none() {
        return Ok(());
    }
    let words = format!("{} is a {}, which takes no `x-stream-offset`", Object::Queue(queue.name()), queue.kind);
    Err(match queue.kind {
        QueueKind::Classic => mismatch(Kind::PreconditionFailed, words, Mismatch::ClassicQueue),
        _ => Kind::PreconditionFailed.because(words),
    })
}
