//! What a link's driver is told, by its channels and by Redis.

use std::sync::Arc;

use futures_channel::oneshot;
use lagomorph_core::{Error, Result};
use redis::PushInfo;
use smol::lock::SemaphoreGuardArc;

use super::channel_state::{ChannelState, Holder};
use crate::channel::{Arrival, ConsumerId, Settlement, Subscriber, Verdict};

pub type Answer<T> = oneshot::Sender<Result<T>>;

pub enum Order {
    Publish(Outgoing),
    Settle {
        tag: u64,
        holder: Holder,
        settlement: Settlement,
    },
    Request(Request),
    /// Redis has sent something unasked.
    Notice(PushInfo),
    /// A channel has found that the link is of no more use.
    Abandon(Error),
}

/// A message that waits to be published.
pub struct Outgoing {
    pub channel: Arc<ChannelState>,
    pub exchange: String,
    pub key: String,
    pub mandatory: bool,
    pub step: u8,
    pub envelope: Vec<u8>,
    pub verdict: Answer<Verdict>,
    /// Its place among those that may wait at once.
    pub _room: SemaphoreGuardArc,
}

/// Work that is done after all the orders before it have taken effect.
pub enum Request {
    /// Nothing but that wait.
    Flush(Answer<()>),
    /// Hear what kombu publishes to a fanout exchange.
    Listen {
        exchange: String,
        answer: Answer<()>,
    },
    TakeOne {
        channel: Arc<ChannelState>,
        queue: String,
        answer: Answer<Option<Arrival>>,
    },
    Subscribe {
        subscription: Subscription,
        answer: Answer<()>,
    },
    Cancel {
        consumer: ConsumerId,
        answer: Answer<()>,
    },
    CloseChannel {
        channel: Arc<ChannelState>,
        answer: Answer<()>,
    },
    CloseLink(Answer<()>),
}

/// A consumer that is to start.
pub struct Subscription {
    pub channel: Arc<ChannelState>,
    pub queue: String,
    /// Zero sets no limit.
    pub prefetch: u16,
    pub subscriber: Subscriber,
}
