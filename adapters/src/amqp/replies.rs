//! Direct reply-to: the channel that a session's requests leave on, and who waits for each reply.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use lagomorph_core::Result;
use lagomorph_core::error::AmqpErrorKind;
use smol::channel::{Receiver, Sender};

use super::delivery::{Delivery, Taken};
use super::message::Message;
use crate::channel::{Channel, Consumer, DIRECT_REPLY_TO, Table};
use crate::lock::lock;

pub(crate) struct Replies {
    /// The broker sends a reply only to the channel that its request was published on.
    pub channel: Channel,
    /// The callers, by the correlation ids of their requests.
    waiting: Mutex<HashMap<String, Sender<Delivery>>>,
}

/// One caller's place on the list. Dropping it takes the caller off, however the call ends.
pub(crate) struct PendingReply<'a> {
    replies: &'a Replies,
    id: String,
    reply: Receiver<Delivery>,
}

impl Replies {
    /// Starts to consume replies, and to hand each to its caller.
    pub(super) async fn open(channel: Channel) -> Result<Arc<Self>> {
        let no_ack = true;
        let consumer = channel.consume(DIRECT_REPLY_TO, no_ack, &Table::default()).await?;
        let replies = Arc::new(Self { channel, waiting: Mutex::default() });
        smol::spawn(dispatch(consumer, Arc::downgrade(&replies))).detach();
        Ok(replies)
    }

    /// Makes ready for the reply to one request.
    pub fn expect_one(&self) -> PendingReply<'_> {
        let id = format!("{:032x}", fastrand::u128(..));
        let (caller, reply) = smol::channel::bounded(1);
        lock(&self.waiting).insert(id.clone(), caller);
        PendingReply { replies: self, id, reply }
    }
}

async fn dispatch(mut consumer: Consumer, replies: Weak<Replies>) {
    while let Ok(Some(received)) = consumer.next().await
        && let Some(replies) = replies.upgrade()
    {
        let reply = Taken::from(received).delivery;
        // A reply that nobody waits for is late, and is dropped.
        if let Some(caller) = reply.correlation_id().and_then(|id| lock(&replies.waiting).remove(id)) {
            drop(caller.try_send(reply));
        }
    }
    // No more replies can come, and dropping the senders tells that to those who wait.
    if let Some(replies) = replies.upgrade() {
        lock(&replies.waiting).clear();
    }
}

impl PendingReply<'_> {
    /// The request with the properties that lead its reply here.
    pub fn address(&self, request: Message) -> Message {
        request.with_correlation_id(&self.id).with_reply_to(DIRECT_REPLY_TO)
    }

    pub async fn receive(&self) -> Result<Delivery> {
        self.reply.recv().await.map_err(|_| {
            AmqpErrorKind::Connection
                .because("the connection broke before the reply came, so the request may or may not have been handled")
        })
    }
}

impl Drop for PendingReply<'_> {
    fn drop(&mut self) {
        lock(&self.replies.waiting).remove(&self.id);
    }
}
