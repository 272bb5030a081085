//! A channel on Redis, which exists only in this process.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures_channel::oneshot;
use futures_util::future::BoxFuture;
use lagomorph_core::api::{Binding, DeleteIf, ExchangeDefinition, QueueDefinition};
use lagomorph_core::error::{AmqpErrorKind, Mismatch};
use lagomorph_core::{Error, Result};

use super::channel_state::{ChannelState, Ending};
use super::envelope::{self, Stamp};
use super::errors::{as_outage, is_outage};
use super::link_state::LinkState;
use super::order::{Order, Outgoing, Request, Subscription};
use super::routes::StoredType;
use super::{layout, support};
use crate::channel::{
    Arrival, Confirm, ConsumerId, DIRECT_REPLY_TO, Operations, Publish, QueueCounts, Settlement, Subscriber, Table,
};
use crate::lock::lock;

pub struct RedisChannel {
    link: Arc<LinkState>,
    state: Arc<ChannelState>,
    prefetch: AtomicU16,
    /// The queue that stands for [`DIRECT_REPLY_TO`].
    reply_queue: Mutex<Option<String>>,
}

impl RedisChannel {
    pub fn new(link: Arc<LinkState>) -> Self {
        Self { link, state: Arc::default(), prefetch: AtomicU16::new(0), reply_queue: Mutex::default() }
    }

    /// Does some work after all that the channel was asked before.
    async fn in_turn<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.check_open()?;
        self.link.request(Request::Flush).await?;
        self.at_once(work).await
    }

    /// Does some work, and ends the channel or the link if its error calls for that.
    async fn at_once<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.check_open()?;
        work.await.map_err(|error| self.fail(error))
    }

    fn fail(&self, error: Error) -> Error {
        if is_outage(&error) {
            self.link.end(&error);
            self.link.send(Order::Abandon(error.clone()));
        } else if error.amqp_kind().is_some() && self.state.end(Ending::Refused(error.clone())) {
            drop(self.clear_up());
        }
        error
    }

    /// Asks at once for the channel's consumers to be cancelled, and its messages put back.
    fn clear_up(&self) -> BoxFuture<'static, Result<()>> {
        let channel = self.state.clone();
        Box::pin(self.link.request(|answer| Request::CloseChannel { channel, answer }))
    }

    async fn start_consumer(&self, queue: &str, subscriber: Subscriber, arguments: &Table) -> Result<()> {
        support::check_consumer(queue, arguments).map_err(from_classic_queue)?;
        let mut queue = queue.to_owned();
        if queue == DIRECT_REPLY_TO {
            queue = self.link.server.declare_reply_queue().await?;
            *lock(&self.reply_queue) = Some(queue.clone());
        }
        let prefetch = self.prefetch.load(Ordering::Relaxed);
        let subscription = Subscription { channel: self.state.clone(), queue, prefetch, subscriber };
        self.link.request(|answer| Request::Subscribe { subscription, answer }).await
    }

    /// The queue that takes the place of a message's `reply_to`, if that is [`DIRECT_REPLY_TO`].
    fn reply_queue_for(&self, message: &Publish<'_>) -> Result<Option<String>> {
        if message.properties.reply_to.as_ref().is_none_or(|name| name.as_bytes() != DIRECT_REPLY_TO.as_bytes()) {
            return Ok(None);
        }
        let queue = lock(&self.reply_queue).clone();
        let refusal = || self.fail(AmqpErrorKind::PreconditionFailed.because("this channel does not consume replies"));
        queue.map(Some).ok_or_else(refusal)
    }
}

/// Says, as RabbitMQ does when it refuses a consumer's argument, which kind of queue this is.
fn from_classic_queue(mut refusal: Error) -> Error {
    if let Error::Amqp(error) = &mut refusal {
        error.mismatch = Some(Box::new(Mismatch::ClassicQueue));
    }
    refusal
}

fn closed() -> Ending {
    Ending::Closed(AmqpErrorKind::Closed.because("the channel was closed"))
}

#[async_trait]
impl Operations for RedisChannel {
    fn check_open(&self) -> Result<()> {
        self.state.check_open()?;
        self.link.check_open()
    }

    async fn close(&self) -> Result<()> {
        self.check_open()?;
        self.state.end(closed());
        self.clear_up().await
    }

    async fn declare_queue(&self, queue: &QueueDefinition, exclusive: bool) -> Result<QueueCounts> {
        self.in_turn(self.link.server.declare_queue(queue, exclusive)).await
    }

    async fn inspect_queue(&self, name: &str) -> Result<QueueCounts> {
        self.in_turn(self.link.server.inspect_queue(name)).await
    }

    async fn purge_queue(&self, name: &str) -> Result<u32> {
        self.in_turn(self.link.server.purge_queue(name)).await
    }

    async fn delete_queue(&self, name: &str, guard: Option<DeleteIf>) -> Result<u32> {
        self.in_turn(self.link.server.delete_queue(name, guard)).await
    }

    async fn declare_exchange(&self, exchange: &ExchangeDefinition) -> Result<()> {
        self.in_turn(self.link.server.declare_exchange(exchange)).await
    }

    async fn inspect_exchange(&self, name: &str) -> Result<()> {
        self.in_turn(self.link.server.inspect_exchange(name)).await
    }

    async fn delete_exchange(&self, name: &str, if_unused: bool) -> Result<()> {
        self.in_turn(self.link.server.delete_exchange(name, if_unused)).await
    }

    async fn bind_with(&self, binding: &Binding, arguments: &Table) -> Result<()> {
        let kind = self.in_turn(self.link.server.bind(binding, arguments, self.link.settings)).await?;
        if kind != StoredType::Fanout {
            return Ok(());
        }
        let exchange = binding.source.clone();
        self.at_once(self.link.request(|answer| Request::Listen { exchange, answer })).await
    }

    async fn unbind(&self, binding: &Binding) -> Result<()> {
        self.in_turn(self.link.server.unbind(binding)).await
    }

    async fn publish(&self, message: Publish<'_>) -> Result<Confirm> {
        let room = self.link.room_to_publish.acquire_arc().await;
        self.check_open()?;
        let reply_queue = self.reply_queue_for(&message)?;
        let delivery_tag = self.link.delivery_tag();
        let stamp = Stamp { delivery_tag: &delivery_tag, reply_queue: reply_queue.as_deref(), now: self.link.now() };
        let (verdict, awaited) = oneshot::channel();
        self.link.send(Order::Publish(Outgoing {
            channel: self.state.clone(),
            exchange: envelope::text("exchange", message.exchange)?.to_owned(),
            key: envelope::text("routing key", message.routing_key)?.to_owned(),
            mandatory: message.mandatory,
            step: layout::priority_step(message.properties.priority),
            envelope: envelope::encode(&message, &stamp)?,
            verdict,
            _room: room,
        }));
        Ok(Confirm::Awaited(awaited))
    }

    async fn take_one(&self, queue: &str) -> Result<Option<Arrival>> {
        let (channel, queue) = (self.state.clone(), queue.to_owned());
        self.at_once(self.link.request(|answer| Request::TakeOne { channel, queue, answer })).await
    }

    async fn set_prefetch(&self, messages: u16) -> Result<()> {
        self.prefetch.store(messages, Ordering::Relaxed);
        self.in_turn(async { Ok(()) }).await
    }

    async fn subscribe(&self, queue: &str, subscriber: Subscriber, arguments: &Table) -> Result<()> {
        self.at_once(self.start_consumer(queue, subscriber, arguments)).await
    }

    fn cancel(&self, consumer: ConsumerId) -> BoxFuture<'static, Result<()>> {
        Box::pin(self.link.request(move |answer| Request::Cancel { consumer, answer }))
    }

    fn holds(&self, tag: u64) -> bool {
        self.check_open().is_ok() && self.state.holds(tag)
    }

    fn settle(&self, tag: u64, settlement: Settlement) -> Result<()> {
        self.check_open().map_err(|error| as_outage(&error))?;
        if let Some(holder) = self.state.let_go(tag) {
            self.link.send(Order::Settle { tag, holder, settlement });
        }
        Ok(())
    }
}

impl Drop for RedisChannel {
    fn drop(&mut self) {
        if self.state.end(closed()) {
            drop(self.clear_up());
        }
    }
}
