//! All that a vhost holds.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use foldhash::HashMap;
use futures_channel::mpsc;
use lagomorph_core::model::Policy;
use lagomorph_core::rules::{NEWEST_TESTED, PolicySet, QueueKind, built_in};
use lagomorph_core::{Error, Result};

use crate::channel::{Arrival, ConsumerId};
use crate::links::memory::machine::exchanges::Exchanges;
use crate::links::memory::machine::ids::{ChannelId, ConnectionId, Counter, Moment, QueueId};
use crate::links::memory::machine::queue::{Entry, Queue, Turn};
use crate::links::memory::machine::refusal::Object;

/// Nothing is ever sent on it. It is dropped when its connection ends, which tells the client so.
pub type Lifeline = smol::channel::Sender<Infallible>;

pub struct Vhost {
    /// The type of a queue that is declared without one.
    pub default_kind: QueueKind,
    pub(super) policies: Vec<Policy>,
    /// The same, prepared for choosing among them.
    pub(super) policy_set: PolicySet,
    pub(super) exchanges: Exchanges,
    pub(super) queues: HashMap<QueueId, Queue>,
    pub(super) queue_ids: HashMap<String, QueueId>,
    pub(super) connections: BTreeMap<ConnectionId, Connection>,
    pub(super) channels: HashMap<ChannelId, Channel>,
    /// Why a channel has ended, for as long as its client has it.
    pub(super) endings: HashMap<ChannelId, Error>,
    pub(super) ids: Counter,
    /// The next deadline of each queue that has one.
    pub(super) schedule: BTreeSet<Appointment>,
    pub(super) turn: Turn,
    /// The time that it is catching up with. Meanwhile, that of its turn is earlier.
    pub(super) present: Moment,
}

pub(super) struct Connection {
    pub user: String,
    pub channels: BTreeSet<ChannelId>,
    pub exclusive_queues: BTreeSet<QueueId>,
    pub _lifeline: Lifeline,
}

pub(super) struct Channel {
    pub connection: ConnectionId,
    /// The prefetch of the consumers that start from now on.
    pub prefetch: u16,
    pub subscriptions: HashMap<ConsumerId, Subscription>,
    pub tags: Counter,
    /// The messages that are not settled, by their tags.
    pub held: BTreeMap<u64, Held>,
    /// The queue that stands for direct reply-to here.
    pub reply_queue: Option<QueueId>,
}

pub(super) struct Subscription {
    pub queue: QueueId,
    pub arrivals: mpsc::UnboundedSender<Arrival>,
}

pub(super) struct Held {
    pub queue: QueueId,
    /// It has none if it was fetched.
    pub consumer: Option<ConsumerId>,
    pub entry: Entry,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Appointment {
    pub time: Moment,
    pub queue: QueueId,
}

impl Vhost {
    /// A vhost with nothing but the built-in exchanges.
    pub fn new(now: Moment) -> Self {
        let mut exchanges = Exchanges::default();
        for exchange in built_in::EXCHANGES.into_iter().filter(|name| !name.is_empty()).filter_map(built_in::exchange) {
            exchanges.add(exchange, None);
        }
        Self {
            default_kind: QueueKind::Classic,
            policies: Vec::new(),
            policy_set: PolicySet::new(NEWEST_TESTED, [], []),
            exchanges,
            queues: HashMap::default(),
            queue_ids: HashMap::default(),
            connections: BTreeMap::new(),
            channels: HashMap::default(),
            endings: HashMap::default(),
            ids: Counter::default(),
            schedule: BTreeSet::new(),
            turn: Turn { now, ..Turn::default() },
            present: now,
        }
    }

    pub(super) fn queue_named(&self, name: &str) -> Option<&Queue> {
        self.queues.get(self.queue_ids.get(name)?)
    }

    /// A queue that exists, and that this channel's connection may use.
    pub(super) fn queue_for(&self, channel: ChannelId, name: &str) -> Result<&Queue> {
        let queue = self.queue_named(name).ok_or_else(|| Object::Queue(name).is_missing())?;
        if queue.owner.is_some() && queue.owner != self.connection_of(channel) {
            return Err(Object::Queue(name).is_locked());
        }
        Ok(queue)
    }

    pub(super) fn connection_of(&self, channel: ChannelId) -> Option<ConnectionId> {
        self.channels.get(&channel).map(|channel| channel.connection)
    }

    /// Changes a queue, if it still exists. All changes go through here, which keeps the schedule right.
    pub(super) fn change<T>(&mut self, id: QueueId, change: impl FnOnce(&mut Queue, &mut Turn) -> T) -> Option<T> {
        let queue = self.queues.get_mut(&id)?;
        let outcome = change(queue, &mut self.turn);
        let deadline = queue.next_deadline();
        if deadline != queue.scheduled {
            if let Some(time) = std::mem::replace(&mut queue.scheduled, deadline) {
                self.schedule.remove(&Appointment { time, queue: id });
            }
            self.schedule.extend(deadline.map(|time| Appointment { time, queue: id }));
        }
        Some(outcome)
    }
}
