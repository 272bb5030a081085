//! Getting one message, purging and deleting.

use std::ops::Deref;
use std::sync::Arc;

use lagomorph_core::Result;
use lagomorph_core::api::DeleteIf;
use lagomorph_core::declare::{Exchange, Fetched, Queue, accepts};

use super::call::Call;
use super::connection::Connection;
use super::delivery::{Delivery, Taken};
use super::errors::unknown_if_cut_off;
use super::session::Session;
use crate::channel::{Acker, Channel, Settlement};

/// A [`Delivery`] that its queue still holds. Dropping it puts it back.
#[must_use = "it goes back to its queue unless it is acknowledged"]
pub struct Unsettled {
    delivery: Delivery,
    acker: Acker,
    is_settled: bool,
    channel: Channel,
    session: Arc<Session>,
}

impl Unsettled {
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
    async fn put_back(&mut self, queue: &str) -> Result<()> {
        if self.returns() > 0
            && let Err(error) = self.session.move_to_back(queue, self.readdressed(queue), &self.acker).await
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

    async fn settle(&mut self, settlement: Settlement) -> Result<()> {
        // A fetch may have settled it already.
        if !self.is_settled {
            self.acker.settle(settlement)?;
            // A settlement has no answer, so the answer to a harmless request after it shows that it has arrived.
            self.session.in_time(self.channel.set_prefetch(0)).await?;
            self.is_settled = true;
        }
        Ok(())
    }
}

impl Deref for Unsettled {
    type Target = Delivery;

    fn deref(&self) -> &Delivery {
        &self.delivery
    }
}

impl std::fmt::Debug for Unsettled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.delivery.fmt(f)
    }
}

impl Connection {
    /// Takes one message, if its content type is among those in `accept` or that list is empty. Any other goes back.
    ///
    /// If a quorum queue has had that one returned before, it goes to the back, where the delivery limit starts afresh.
    /// From a queue with `no_ack`, it comes already acknowledged.
    pub fn fetch<'a>(&'a self, queue: &'a Queue, accept: &'a [&str]) -> Call<'a, Fetched<Unsettled>> {
        Call::new(async move {
            let session = self.live_session().await?;
            let channel = session.channel().await?;
            let Some(got) = session.in_time(channel.get(&queue.name)).await? else {
                return Ok(Fetched::Empty);
            };
            let Taken { delivery, acker } = got.into();
            let mut message = Unsettled { delivery, acker, is_settled: false, channel, session };
            if !accepts(accept, message.content_type()) {
                message.put_back(&queue.name).await?;
                return Ok(Fetched::Unaccepted { message, requeued: true });
            }
            if queue.no_ack {
                message.settle(Settlement::Ack).await.map_err(unknown_if_cut_off)?;
            }
            Ok(Fetched::Message(message))
        })
    }

    /// Drops a queue's ready messages, and returns their number.
    pub fn purge<'a>(&'a self, queue: &'a Queue) -> Call<'a, u32> {
        Call::new(async move {
            let session = self.live_session().await?;
            let purged = session.ask(|channel| async move { channel.purge_queue(&queue.name).await });
            purged.await.map_err(unknown_if_cut_off)
        })
    }

    /// Deletes a queue, if it exists, and returns the number of messages that went with it.
    pub fn delete_queue<'a>(&'a self, queue: &'a Queue) -> Call<'a, u32> {
        Call::new(self.remove_queue(queue, None))
    }

    /// The same, unless a guard holds. The broker's guards are [weak](lagomorph_core::api::Queues::delete_if).
    pub fn delete_queue_if<'a>(&'a self, queue: &'a Queue, guard: DeleteIf) -> Call<'a, u32> {
        Call::new(self.remove_queue(queue, Some(guard)))
    }

    /// Deletes an exchange, if it exists, with its bindings.
    pub fn delete_exchange<'a>(&'a self, exchange: &'a Exchange) -> Call<'a, ()> {
        Call::new(self.remove_exchange(exchange, false))
    }

    /// Deletes an exchange unless it is the source of a binding.
    pub fn delete_exchange_if_unused<'a>(&'a self, exchange: &'a Exchange) -> Call<'a, ()> {
        Call::new(self.remove_exchange(exchange, true))
    }

    async fn remove_queue(&self, queue: &Queue, guard: Option<DeleteIf>) -> Result<u32> {
        let session = self.live_session().await?;
        let deleted = session.ask(|channel| async move { channel.delete_queue(&queue.name, guard).await }).await;
        session.forget();
        deleted.map_err(unknown_if_cut_off)
    }

    async fn remove_exchange(&self, exchange: &Exchange, if_unused: bool) -> Result<()> {
        let session = self.live_session().await?;
        let deleted =
            session.ask(|channel| async move { channel.delete_exchange(&exchange.name, if_unused).await }).await;
        session.forget();
        deleted.map_err(unknown_if_cut_off)
    }
}
