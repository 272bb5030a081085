//! A link's consumers, and taking messages for them.
//!
//! Redis's blocking commands would take a message out of its list before it is recorded as unacknowledged. So the script
//! takes and records in one step, and a consumer whose queue has run out waits for Redis's notice that it has changed.

use std::collections::{BTreeMap, VecDeque};

use lagomorph_core::Result;
use redis::{FromRedisValue, ParsingError, Value};
use serde::Serialize;
use serde_json::json;

use super::channel_state::{ChannelState, Holder};
use super::link_state::LinkState;
use super::order::Subscription;
use super::server::{Server, Watched};
use super::{envelope, layout};
use crate::channel::{Arrival, ConsumerId};

/// One call takes no more than this from a queue, so that it does not hold up Redis's other clients.
const MOST_AT_ONCE: usize = 256;

#[derive(Default)]
pub struct Consumers {
    queues: BTreeMap<String, Consumed>,
    /// The tags of messages that are done with, and that Redis has yet to hear of.
    acknowledged: Vec<u64>,
    next_tag: u64,
}

/// A queue that has consumers on this link.
#[derive(Default)]
struct Consumed {
    /// The one whose turn it is comes first.
    consumers: VecDeque<Consumer>,
    outlook: Outlook,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Outlook {
    /// Its consumers have changed, or it has been deleted.
    #[default]
    Changed,
    /// It may have messages.
    Stocked,
    /// It has run out, and Redis will say when that changes.
    Empty,
}

struct Consumer {
    subscription: Subscription,
    unsettled: usize,
}

#[derive(Serialize)]
struct Take<'a> {
    acknowledged: &'a [u64],
    demands: &'a [Demand],
}

/// What is asked of one queue.
#[derive(Serialize)]
struct Demand {
    queue: String,
    consumers: Vec<u64>,
    count: usize,
    /// The tag of the first message.
    first: u64,
}

/// What a queue has given.
struct Supply {
    /// The consumers that went when it was deleted.
    gone: Vec<u64>,
    envelopes: Vec<Vec<u8>>,
}

impl Consumers {
    pub fn add(&mut self, subscription: Subscription) {
        let queue = self.queues.entry(subscription.queue.clone()).or_default();
        queue.consumers.push_back(Consumer { subscription, unsettled: 0 });
        queue.outlook = Outlook::Changed;
    }

    /// Takes out the consumers that are chosen. Each ends when what this returns for it is dropped.
    pub fn remove(&mut self, is_chosen: impl Fn(&Subscription) -> bool) -> Vec<Subscription> {
        let mut removed = Vec::new();
        for queue in self.queues.values_mut() {
            for consumer in std::mem::take(&mut queue.consumers) {
                if is_chosen(&consumer.subscription) {
                    removed.push(consumer.subscription);
                } else {
                    queue.consumers.push_back(consumer);
                }
            }
        }
        self.queues.retain(|_, queue| !queue.consumers.is_empty());
        removed
    }

    /// Notes that a key has changed.
    pub fn stir(&mut self, key: &str) {
        if let Some(queue) = key.strip_prefix(layout::CONSUMERS_OF).and_then(|name| self.queues.get_mut(name)) {
            queue.outlook = Outlook::Changed;
        } else if let Some(queue) = self.queues.get_mut(layout::queue_of(key))
            && queue.outlook == Outlook::Empty
        {
            queue.outlook = Outlook::Stocked;
        }
    }

    pub fn stir_all(&mut self) {
        for queue in self.queues.values_mut() {
            queue.outlook = Outlook::Changed;
        }
    }

    /// Gives a consumer room for one more message.
    pub fn make_room(&mut self, id: ConsumerId) {
        let mut all = self.queues.values_mut().flat_map(|queue| &mut queue.consumers);
        if let Some(consumer) = all.find(|consumer| consumer.subscription.subscriber.id == id) {
            consumer.unsettled = consumer.unsettled.saturating_sub(1);
        }
    }

    pub fn acknowledge(&mut self, tag: u64) {
        self.acknowledged.push(tag);
    }

    pub fn has_work(&self) -> bool {
        !self.acknowledged.is_empty() || self.queues.values().any(Consumed::is_worth_asking)
    }

    /// Sends the acknowledgements, and takes nothing.
    pub async fn flush(&mut self, server: &Server) -> Result<()> {
        let acknowledged = std::mem::take(&mut self.acknowledged);
        if acknowledged.is_empty() {
            return Ok(());
        }
        server.call("take", &Take { acknowledged: &acknowledged, demands: &[] }).await
    }

    /// Sends the acknowledgements, and in the same call takes what the consumers have room for.
    pub async fn refill(&mut self, link: &LinkState) -> Result<()> {
        let server = &link.server;
        let demands = self.demands();
        if demands.is_empty() {
            return self.flush(server).await;
        }
        let acknowledged = std::mem::take(&mut self.acknowledged);
        let take = Take { acknowledged: &acknowledged, demands: &demands };
        let queues: Vec<_> = demands.iter().map(|demand| demand.queue.as_str()).collect();
        let watched: Watched<Vec<Supply>> = server.call_and_watch("take", &take, &queues).await?;
        for ((demand, supply), is_empty) in demands.iter().zip(watched.answer).zip(watched.is_empty) {
            if !supply.gone.is_empty() {
                self.remove(|subscription| supply.gone.contains(&subscription.subscriber.id.0));
                continue;
            }
            if let Some(queue) = self.queues.get_mut(&demand.queue) {
                queue.outlook = if is_empty { Outlook::Empty } else { Outlook::Stocked };
            }
            for (tag, stored) in (demand.first..).zip(&supply.envelopes) {
                if let Some(arrival) = self.open(link, &demand.queue, stored, tag).await? {
                    self.deliver(&demand.queue, arrival);
                }
            }
        }
        Ok(())
    }

    fn demands(&mut self) -> Vec<Demand> {
        let mut demands = Vec::new();
        for (name, queue) in self.queues.iter().filter(|(_, queue)| queue.is_worth_asking()) {
            let consumers = queue.consumers.iter().map(|consumer| consumer.subscription.subscriber.id.0).collect();
            let count = queue.room();
            demands.push(Demand { queue: name.clone(), consumers, count, first: self.next_tag });
            self.next_tag += count as u64;
        }
        demands
    }

    /// Gives a message to the next consumer that has room.
    fn deliver(&mut self, queue: &str, arrival: Arrival) {
        let Some(Consumed { consumers, .. }) = self.queues.get_mut(queue) else { return };
        // No more was taken than there is room for.
        consumers.rotate_left(consumers.iter().position(|consumer| consumer.room() > 0).unwrap_or(0));
        let Some(mut consumer) = consumers.pop_front() else { return };
        let Subscription { channel, subscriber, .. } = &consumer.subscription;
        if subscriber.no_ack {
            self.acknowledged.push(arrival.tag);
        } else {
            channel.hold(arrival.tag, Holder::Consumer(subscriber.id));
            consumer.unsettled += 1;
        }
        // If nobody reads it, it goes back with its channel.
        drop(subscriber.arrivals.unbounded_send(arrival));
        consumers.push_back(consumer);
    }

    pub async fn take_one(&mut self, link: &LinkState, channel: &ChannelState, queue: &str) -> Result<Option<Arrival>> {
        loop {
            let tag = self.next_tag;
            self.next_tag += 1;
            let taken: Vec<Vec<u8>> = link.server.call_on_queue("take_one", queue, json!({ "first": tag })).await?;
            let Some(stored) = taken.first() else { return Ok(None) };
            if let Some(arrival) = self.open(link, queue, stored, tag).await? {
                channel.hold(tag, Holder::Channel);
                return Ok(Some(arrival));
            }
        }
    }

    /// Reads what was taken. A message that has expired is dropped, and what is no message is set aside.
    async fn open(&mut self, link: &LinkState, queue: &str, stored: &[u8], tag: u64) -> Result<Option<Arrival>> {
        match envelope::decode(stored, tag) {
            Ok(opened) if opened.expires_at.is_some_and(|deadline| deadline < link.now()) => self.acknowledge(tag),
            Ok(opened) => return Ok(Some(opened.arrival)),
            Err(error) => {
                let list = format!("{}.{queue}", layout::UNREADABLE);
                tracing::warn!(queue, list, %error, "an entry of a queue is no message, so it is set aside in a list");
                link.server.call_with::<()>("set_aside", &json!({ "queue": queue, "number": tag }), &[stored]).await?;
            }
        }
        Ok(None)
    }
}

impl Consumed {
    fn room(&self) -> usize {
        self.consumers.iter().map(Consumer::room).sum::<usize>().min(MOST_AT_ONCE)
    }

    fn is_worth_asking(&self) -> bool {
        match self.outlook {
            Outlook::Changed => true,
            Outlook::Stocked => self.room() > 0,
            Outlook::Empty => false,
        }
    }
}

impl Consumer {
    fn room(&self) -> usize {
        match self.subscription.prefetch {
            0 => MOST_AT_ONCE,
            prefetch => usize::from(prefetch).saturating_sub(self.unsettled),
        }
    }
}

impl FromRedisValue for Supply {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        let (gone, envelopes) = FromRedisValue::from_redis_value(value)?;
        Ok(Self { gone, envelopes })
    }
}
