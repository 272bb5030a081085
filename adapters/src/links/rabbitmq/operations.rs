//! Each operation of a channel, as the AMQP method that asks for it.

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use lagomorph_core::Result;
use lagomorph_core::api::{Binding, DeleteIf, ExchangeDefinition, QueueDefinition};

use super::channel::{WireChannel, answer};
use super::channel_state::Answer;
use super::confirms::Fingerprint;
use super::method::{MethodId, content_header};
use crate::channel::{
    Arrival, Confirm, ConsumerId, Encoder, Operations, Publish, QueueCounts, Settlement, ShortBytes, Subscriber, Table,
    malformed, object_name, queue_name,
};

/// The flag that would ask the broker not to answer.
const NO_WAIT: bool = false;

#[async_trait]
impl Operations for WireChannel {
    fn check_open(&self) -> Result<()> {
        self.state().check_open()
    }

    async fn close(&self) -> Result<()> {
        let closing = self.state().close();
        if let Some(answered) = closing {
            answer(answered).await?;
        }
        Ok(())
    }

    async fn declare_queue(&self, queue: &QueueDefinition, exclusive: bool) -> Result<QueueCounts> {
        let passive = false;
        let arguments = reserved()
            .short(&object_name(&queue.name)?)
            .flags(&[passive, queue.durable, exclusive, queue.auto_delete, NO_WAIT])
            .long(Table::from_json(&queue.arguments)?.as_wire());
        self.request_counts(arguments).await
    }

    async fn inspect_queue(&self, name: &str) -> Result<QueueCounts> {
        let passive = true;
        self.request_counts(reserved().short(&queue_name(name)?).flags(&[passive]).long(&[])).await
    }

    async fn purge_queue(&self, name: &str) -> Result<u32> {
        self.request_removal(MethodId::QUEUE_PURGE, reserved().short(&queue_name(name)?).flags(&[NO_WAIT])).await
    }

    async fn delete_queue(&self, name: &str, guard: Option<DeleteIf>) -> Result<u32> {
        let if_unused = guard.is_some_and(|guard| guard != DeleteIf::Empty);
        let if_empty = guard.is_some_and(|guard| guard != DeleteIf::Unused);
        let arguments = reserved().short(&queue_name(name)?).flags(&[if_unused, if_empty, NO_WAIT]);
        self.request_removal(MethodId::QUEUE_DELETE, arguments).await
    }

    async fn declare_exchange(&self, exchange: &ExchangeDefinition) -> Result<()> {
        let passive = false;
        let arguments = reserved()
            .short(&object_name(&exchange.name)?)
            .short(&ShortBytes::new(exchange.kind.as_str())?)
            .flags(&[passive, exchange.durable, exchange.auto_delete, exchange.internal, NO_WAIT])
            .long(Table::from_json(&exchange.arguments)?.as_wire());
        self.request(MethodId::EXCHANGE_DECLARE, arguments).await.map(drop)
    }

    async fn inspect_exchange(&self, name: &str) -> Result<()> {
        let passive = true;
        let arguments = reserved().short(&object_name(name)?).short(&ShortBytes::default()).flags(&[passive]).long(&[]);
        self.request(MethodId::EXCHANGE_DECLARE, arguments).await.map(drop)
    }

    async fn delete_exchange(&self, name: &str, if_unused: bool) -> Result<()> {
        let arguments = reserved().short(&object_name(name)?).flags(&[if_unused, NO_WAIT]);
        self.request(MethodId::EXCHANGE_DELETE, arguments).await.map(drop)
    }

    async fn bind_with(&self, binding: &Binding, arguments: &Table) -> Result<()> {
        let method = if binding.is_to_queue() { MethodId::QUEUE_BIND } else { MethodId::EXCHANGE_BIND };
        self.request_binding(method, binding, arguments).await
    }

    async fn unbind(&self, binding: &Binding) -> Result<()> {
        let method = if binding.is_to_queue() { MethodId::QUEUE_UNBIND } else { MethodId::EXCHANGE_UNBIND };
        self.request_binding(method, binding, &Table::from_json(&binding.arguments)?).await
    }

    async fn publish(&self, message: Publish<'_>) -> Result<Confirm> {
        let immediate = false;
        let method = MethodId::BASIC_PUBLISH.begin().raw(reserved().bytes());
        let method = method.short(message.exchange).short(message.routing_key).flags(&[message.mandatory, immediate]);
        let header = content_header(message.properties, message.body);
        let fingerprint = message.mandatory.then(|| Fingerprint::of(&message));
        self.outbox.room().await;
        self.state().publish(&method, &header, message.body, fingerprint)
    }

    async fn take_one(&self, queue: &str) -> Result<Option<Arrival>> {
        let no_ack = false;
        match self.request(MethodId::BASIC_GET, reserved().short(&queue_name(queue)?).flags(&[no_ack])).await? {
            Answer::Message(arrival) => Ok(Some(*arrival)),
            _ => Ok(None),
        }
    }

    async fn set_prefetch(&self, messages: u16) -> Result<()> {
        let any_size = 0;
        let global = false;
        let arguments = Encoder::default().u32(any_size).u16(messages).flags(&[global]);
        self.request(MethodId::BASIC_QOS, arguments).await.map(drop)
    }

    async fn subscribe(&self, queue: &str, subscriber: Subscriber, arguments: &Table) -> Result<()> {
        let tag = consumer_tag(subscriber.id)?;
        let no_local = false;
        let exclusive = false;
        let arguments = reserved()
            .short(&queue_name(queue)?)
            .short(&tag)
            .flags(&[no_local, subscriber.no_ack, exclusive, NO_WAIT])
            .long(arguments.as_wire());
        self.state().subscribe(tag, subscriber);
        self.request(MethodId::BASIC_CONSUME, arguments).await.map(drop)
    }

    fn cancel(&self, consumer: ConsumerId) -> BoxFuture<'static, Result<()>> {
        let Some(tag) = consumer_tag(consumer).ok().filter(|tag| self.state().has_subscriber(tag)) else {
            return std::future::ready(self.check_open()).boxed();
        };
        let answer = self.request(MethodId::BASIC_CANCEL, Encoder::default().short(&tag).flags(&[NO_WAIT]));
        async { answer.await.map(drop) }.boxed()
    }

    fn holds(&self, tag: u64) -> bool {
        self.state().holds(tag)
    }

    fn settle(&self, tag: u64, settlement: Settlement) -> Result<()> {
        let and_earlier = false;
        let id = if settlement == Settlement::Ack { MethodId::BASIC_ACK } else { MethodId::BASIC_NACK };
        let method = id.begin().u64(tag).flags(&[and_earlier, settlement == Settlement::Requeue]);
        self.state().settle(tag, &method)
    }

    fn acknowledge_many(&self, tags: Vec<u64>) -> Result<()> {
        self.state().acknowledge_all(tags.into_iter().collect())
    }

    fn leave(&self, tag: u64) -> bool {
        self.state().forget(tag)
    }
}

impl WireChannel {
    async fn request_binding(&self, method: MethodId, binding: &Binding, table: &Table) -> Result<()> {
        let mut arguments = reserved()
            .short(&queue_name(&binding.destination)?)
            .short(&object_name(&binding.source)?)
            .short(&ShortBytes::new(&binding.routing_key)?);
        // Of the four methods, only this one lacks the flag.
        if method != MethodId::QUEUE_UNBIND {
            arguments = arguments.flags(&[NO_WAIT]);
        }
        self.request(method, arguments.long(table.as_wire())).await.map(drop)
    }

    async fn request_counts(&self, arguments: Encoder) -> Result<QueueCounts> {
        match self.request(MethodId::QUEUE_DECLARE, arguments).await? {
            Answer::Queue(counts) => Ok(counts),
            _ => Err(malformed()),
        }
    }

    async fn request_removal(&self, method: MethodId, arguments: Encoder) -> Result<u32> {
        match self.request(method, arguments).await? {
            Answer::Removed(count) => Ok(count),
            _ => Err(malformed()),
        }
    }
}

/// The start of most requests' arguments: a number that is no longer used.
fn reserved() -> Encoder {
    Encoder::default().u16(0)
}

/// A quorum queue of RabbitMQ 3.13 takes back what a channel's consumers hold in the order of their tags.
fn consumer_tag(ConsumerId(number): ConsumerId) -> Result<ShortBytes> {
    ShortBytes::new(format!("lagomorph-{number:016x}"))
}
