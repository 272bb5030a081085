//! A channel to a broker in memory. It refuses what could not be put on a wire, and hands the rest to the machine.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use lagomorph_core::Result;
use lagomorph_core::api::{Binding, DeleteIf, ExchangeDefinition, QueueDefinition};

use super::host::Host;
use super::machine::{ChannelId, Vhost};
use crate::channel::{
    Arrival, Confirm, ConsumerId, Operations, Publish, QueueCounts, Settlement, ShortBytes, Subscriber, Table,
    object_name, queue_name,
};

/// After this many requests, a caller gives way to the other tasks on its thread.
const REQUESTS_IN_A_ROW: u32 = 128;

pub struct MemoryChannel {
    host: Arc<Host>,
    vhost: Arc<str>,
    id: ChannelId,
}

impl MemoryChannel {
    pub fn new(host: Arc<Host>, vhost: Arc<str>, id: ChannelId) -> Self {
        Self { host, vhost, id }
    }

    fn request_now<T>(&self, request: impl FnOnce(&mut Vhost) -> Result<T>) -> Result<T> {
        self.host.change(&self.vhost, |vhost| vhost.request(self.id, request))
    }

    /// No request has to wait, so a loop of them would otherwise keep its thread for ever, and never time out.
    async fn request<T>(&self, request: impl FnOnce(&mut Vhost) -> Result<T>) -> Result<T> {
        let outcome = self.request_now(request);
        if self.host.count_request().is_multiple_of(REQUESTS_IN_A_ROW) {
            smol::future::yield_now().await;
        }
        outcome
    }

    /// A change that cannot be refused.
    fn tell(&self, change: impl FnOnce(&mut Vhost)) -> Result<()> {
        self.host.change(&self.vhost, |vhost| {
            change(vhost);
            Ok(())
        })
    }
}

#[async_trait]
impl Operations for MemoryChannel {
    fn check_open(&self) -> Result<()> {
        self.host.look(&self.vhost, |vhost| vhost.check_open(self.id)).unwrap_or(Ok(()))
    }

    async fn close(&self) -> Result<()> {
        self.tell(|vhost| vhost.close_channel(self.id))
    }

    async fn declare_queue(&self, queue: &QueueDefinition, exclusive: bool) -> Result<QueueCounts> {
        object_name(&queue.name)?;
        Table::from_json(&queue.arguments)?;
        self.request(|vhost| vhost.declare_queue(self.id, queue, exclusive)).await
    }

    async fn inspect_queue(&self, name: &str) -> Result<QueueCounts> {
        queue_name(name)?;
        self.request(|vhost| vhost.inspect_queue(self.id, name)).await
    }

    async fn purge_queue(&self, name: &str) -> Result<u32> {
        queue_name(name)?;
        self.request(|vhost| vhost.purge_queue(self.id, name)).await
    }

    async fn delete_queue(&self, name: &str, guard: Option<DeleteIf>) -> Result<u32> {
        queue_name(name)?;
        self.request(|vhost| vhost.delete_queue(self.id, name, guard)).await
    }

    async fn declare_exchange(&self, exchange: &ExchangeDefinition) -> Result<()> {
        object_name(&exchange.name)?;
        Table::from_json(&exchange.arguments)?;
        self.request(|vhost| vhost.declare_exchange(exchange)).await
    }

    async fn inspect_exchange(&self, name: &str) -> Result<()> {
        object_name(name)?;
        self.request(|vhost| vhost.inspect_exchange(name)).await
    }

    async fn delete_exchange(&self, name: &str, if_unused: bool) -> Result<()> {
        object_name(name)?;
        self.request(|vhost| vhost.delete_exchange(name, if_unused)).await
    }

    async fn bind_with(&self, binding: &Binding, arguments: &Table) -> Result<()> {
        let binding = as_sent(binding, arguments)?;
        self.request(|vhost| vhost.bind(Some(self.id), &binding)).await
    }

    async fn unbind(&self, binding: &Binding) -> Result<()> {
        let binding = as_sent(binding, &Table::from_json(&binding.arguments)?)?;
        self.request(|vhost| vhost.unbind(self.id, &binding)).await
    }

    async fn publish(&self, message: Publish<'_>) -> Result<Confirm> {
        self.request(|vhost| vhost.publish(self.id, &message)).await.map(Confirm::Known)
    }

    async fn take_one(&self, queue: &str) -> Result<Option<Arrival>> {
        queue_name(queue)?;
        self.request(|vhost| vhost.take_one(self.id, queue)).await
    }

    async fn set_prefetch(&self, messages: u16) -> Result<()> {
        let set = |vhost: &mut Vhost| {
            vhost.set_prefetch(self.id, messages);
            Ok(())
        };
        self.request(set).await
    }

    async fn subscribe(&self, queue: &str, subscriber: Subscriber, arguments: &Table) -> Result<()> {
        queue_name(queue)?;
        self.request(|vhost| vhost.subscribe(self.id, queue, subscriber, arguments)).await
    }

    fn cancel(&self, consumer: ConsumerId) -> BoxFuture<'static, Result<()>> {
        let answer = self.request_now(|vhost| {
            vhost.cancel(self.id, consumer);
            Ok(())
        });
        std::future::ready(answer).boxed()
    }

    fn holds(&self, tag: u64) -> bool {
        self.host.look(&self.vhost, |vhost| vhost.holds(self.id, tag)).unwrap_or(false)
    }

    fn settle(&self, tag: u64, settlement: Settlement) -> Result<()> {
        self.host.change(&self.vhost, |vhost| vhost.settle(self.id, tag, settlement))
    }
}

impl Drop for MemoryChannel {
    fn drop(&mut self) {
        drop(self.tell(|vhost| vhost.forget_channel(self.id)));
    }
}

/// The binding that RabbitMQ would be sent.
fn as_sent(binding: &Binding, arguments: &Table) -> Result<Binding> {
    queue_name(&binding.destination)?;
    object_name(&binding.source)?;
    ShortBytes::new(&binding.routing_key)?;
    let mut sent = binding.clone();
    sent.arguments = arguments.to_json().into();
    Ok(sent)
}
