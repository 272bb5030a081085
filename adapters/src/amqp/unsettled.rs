//! A message that the caller acknowledges by hand.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use lagomorph_core::Result;
use lagomorph_core::rules::QueueKind;

use super::call::Call;
use super::delivery::{Delivery, Taken};
use super::message::Message;
use super::session::Session;
use crate::channel::{Channel, Settlement};

/// A [`Delivery`] that its queue still holds. Dropping it puts it back.
///
/// Settling one that was fetched waits until the broker has that. For one from a consumer it does not wait. Either
/// fails if the connection has broken since, and the queue then delivers the message again.
///
/// A stream keeps its messages whatever their readers say, so there each way to settle one only lets the next come.
#[must_use = "it goes back to its queue unless it is acknowledged"]
pub struct Unsettled {
    taken: Taken,
    is_settled: bool,
    is_from_a_stream: bool,
    fetched_on: Option<OwnChannel>,
}

/// A channel that holds only this message.
struct OwnChannel {
    channel: Channel,
    session: Arc<Session>,
}

impl Unsettled {
    pub(super) fn fetched(taken: Taken, channel: Channel, session: Arc<Session>) -> Self {
        Self { taken, is_settled: false, is_from_a_stream: false, fetched_on: Some(OwnChannel { channel, session }) }
    }

    /// One that a consumer has got. With `no_ack`, it is acknowledged here.
    pub(crate) fn consumed(taken: Taken, kind: QueueKind, no_ack: bool) -> Self {
        let is_settled = no_ack && taken.acker.settle(Settlement::Ack).is_ok();
        Self { taken, is_settled, is_from_a_stream: kind == QueueKind::Stream, fetched_on: None }
    }

    /// Removes it from the queue.
    pub fn ack(mut self) -> Call<'static, ()> {
        Call::new(async move { self.settle(Settlement::Ack).await })
    }

    /// Dead-letters it, or drops it if the queue has no route for that.
    pub fn reject(mut self) -> Call<'static, ()> {
        Call::new(async move { self.settle(Settlement::Reject).await })
    }

    /// Puts it back, which counts toward a quorum queue's delivery limit.
    pub fn requeue(mut self) -> Call<'static, ()> {
        Call::new(async move { self.settle(Settlement::Requeue).await })
    }

    /// Puts back a message that the caller has not asked for, without using up its returns.
    pub(super) async fn put_back(&mut self, queue: &str) -> Result<()> {
        if self.returns() > 0
            && let Some(OwnChannel { session, .. }) = &self.fetched_on
            && let Err(error) = session.move_to_back(queue, self.readdressed(queue), &self.taken.acker).await
        {
            tracing::warn!(
                queue,
                %error,
                "cannot move a message to the back of its queue, so it is requeued, which a delivery limit counts"
            );
        }
        // A message that has moved is acknowledged already, and is not requeued by this.
        self.settle(Settlement::Requeue).await
    }

    pub(super) async fn settle(&mut self, settlement: Settlement) -> Result<()> {
        if self.is_settled {
            return Ok(());
        }
        self.send(settlement)?;
        if let Some(OwnChannel { channel, session }) = &self.fetched_on {
            // A settlement has no answer, so the answer to a harmless request after it shows that it has arrived.
            session.in_time(channel.set_prefetch(0)).await?;
        }
        self.is_settled = true;
        Ok(())
    }

    fn send(&self, settlement: Settlement) -> Result<()> {
        self.taken.acker.settle(if self.is_from_a_stream { Settlement::Ack } else { settlement })
    }
}

impl Drop for Unsettled {
    fn drop(&mut self) {
        // One that was fetched goes back as its channel closes, and so has any whose channel has closed already.
        if !self.is_settled && self.fetched_on.is_none() {
            drop(self.send(Settlement::Requeue));
        }
    }
}

impl Deref for Unsettled {
    type Target = Delivery;

    fn deref(&self) -> &Delivery {
        &self.taken.delivery
    }
}

impl AsRef<Message> for Unsettled {
    fn as_ref(&self) -> &Message {
        self
    }
}

impl fmt::Debug for Unsettled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.taken.delivery.fmt(f)
    }
}
