//! Getting one message, purging and deleting.

use lagomorph_core::Result;
use lagomorph_core::api::DeleteIf;
use lagomorph_core::declare::{Exchange, Fetched, Queue, accepts};

use super::call::Call;
use super::connection::Connection;
use super::errors::unknown_if_cut_off;
use super::unsettled::Unsettled;
use crate::channel::Settlement;

impl Connection {
    /// Takes one message, if its content type is among those in `accept` or that list is empty. Any other goes back.
    ///
    /// If a quorum queue has had that one returned before, it goes to the back, where the delivery limit starts afresh.
    /// From a queue with `no_ack`, it comes already acknowledged.
    pub fn fetch<'a>(&'a self, queue: &Queue, accept: &'a [&str]) -> Call<'a, Fetched<Unsettled>> {
        let queue = queue.clone();
        Call::new(async move {
            let session = self.live_session().await?;
            let channel = session.channel().await?;
            let Some(got) = session.in_time(channel.get(&queue.name)).await? else {
                return Ok(Fetched::Empty);
            };
            let mut message = Unsettled::fetched(got.into(), channel, session);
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
    pub fn purge(&self, queue: &Queue) -> Call<'_, u32> {
        let name = queue.name.clone();
        Call::new(async move {
            let session = self.live_session().await?;
            let purged = session.ask(|channel| async move { channel.purge_queue(&name).await });
            purged.await.map_err(unknown_if_cut_off)
        })
    }

    /// Deletes a queue, if it exists, and returns the number of messages that went with it.
    pub fn delete_queue(&self, queue: &Queue) -> Call<'_, u32> {
        Call::new(self.remove_queue(queue.name.clone(), None))
    }

    /// The same, unless a guard holds. The broker's guards are [weak](lagomorph_core::api::Queues::delete_if).
    pub fn delete_queue_if(&self, queue: &Queue, guard: DeleteIf) -> Call<'_, u32> {
        Call::new(self.remove_queue(queue.name.clone(), Some(guard)))
    }

    /// Deletes an exchange, if it exists, with its bindings.
    pub fn delete_exchange(&self, exchange: &Exchange) -> Call<'_, ()> {
        Call::new(self.remove_exchange(exchange.name.clone(), false))
    }

    /// Deletes an exchange unless it is the source of a binding.
    pub fn delete_exchange_if_unused(&self, exchange: &Exchange) -> Call<'_, ()> {
        Call::new(self.remove_exchange(exchange.name.clone(), true))
    }

    async fn remove_queue(&self, name: String, guard: Option<DeleteIf>) -> Result<u32> {
        let session = self.live_session().await?;
        let deleted = session.ask(|channel| async move { channel.delete_queue(&name, guard).await }).await;
        session.forget();
        deleted.map_err(unknown_if_cut_off)
    }

    async fn remove_exchange(&self, name: String, if_unused: bool) -> Result<()> {
        let session = self.live_session().await?;
        let deleted = session.ask(|channel| async move { channel.delete_exchange(&name, if_unused).await }).await;
        session.forget();
        deleted.map_err(unknown_if_cut_off)
    }
}
