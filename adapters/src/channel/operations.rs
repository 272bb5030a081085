//! What a transport does on one channel.

use async_trait::async_trait;
use futures_channel::mpsc;
use futures_util::future::BoxFuture;
use lagomorph_core::Result;
use lagomorph_core::api::{Binding, DeleteIf, ExchangeDefinition, QueueDefinition};

use super::content::{Arrival, Confirm, Publish, Settlement};
use super::table::Table;

/// A queue that every channel seems to have to itself. Once the channel consumes from it, a message that it publishes
/// with this `reply_to` gets another there, and what is then published by that name comes to the consumer.
pub const DIRECT_REPLY_TO: &str = "amq.rabbitmq.reply-to";

/// The requests of one channel, which take effect in the order in which they are made.
///
/// A refusal closes the channel. Then all that waits on it, and all that is tried later, fails with that refusal.
/// Dropping it closes it too. However it closes, its consumers end, and what is not settled goes back to its queue.
#[async_trait]
pub trait Operations: Send + Sync {
    /// Fails with the reason why the channel has ended, if it has.
    fn check_open(&self) -> Result<()>;

    async fn close(&self) -> Result<()>;

    /// Declares a queue. With an empty name, the broker chooses one.
    async fn declare_queue(&self, queue: &QueueDefinition, exclusive: bool) -> Result<QueueCounts>;

    /// Counts a queue's ready messages and consumers. A queue that is missing is an error.
    async fn inspect_queue(&self, name: &str) -> Result<QueueCounts>;

    /// Drops a queue's ready messages, and returns their number.
    async fn purge_queue(&self, name: &str) -> Result<u32>;

    /// Deletes a queue, if it exists, and returns the number of its ready messages.
    async fn delete_queue(&self, name: &str, guard: Option<DeleteIf>) -> Result<u32>;

    async fn declare_exchange(&self, exchange: &ExchangeDefinition) -> Result<()>;

    /// Fails if an exchange is missing.
    async fn inspect_exchange(&self, name: &str) -> Result<()>;

    async fn delete_exchange(&self, name: &str, if_unused: bool) -> Result<()>;

    /// Binds with these arguments in place of the binding's own, whose JSON says nothing of their types.
    async fn bind_with(&self, binding: &Binding, arguments: &Table) -> Result<()>;

    async fn unbind(&self, binding: &Binding) -> Result<()>;

    /// Puts a message on its way, once there is room. It does not wait for the verdict.
    async fn publish(&self, message: Publish<'_>) -> Result<Confirm>;

    /// Takes one message, if the queue has one ready. The channel holds it until it is settled.
    async fn take_one(&self, queue: &str) -> Result<Option<Arrival>>;

    /// Sets how many unsettled messages each consumer that starts from now on may hold. Zero sets no limit.
    ///
    /// Like every answer, this one also shows that the settlements before it have taken effect.
    async fn set_prefetch(&self, messages: u16) -> Result<()>;

    /// Starts to send a queue's messages to a subscriber, which is dropped when either side cancels it.
    async fn subscribe(&self, queue: &str, subscriber: Subscriber, arguments: &Table) -> Result<()>;

    /// Asks at once for no more messages, and leaves those that were sent held. The future is only for the answer.
    ///
    /// A consumer that has ended already is no error.
    fn cancel(&self, consumer: ConsumerId) -> BoxFuture<'static, Result<()>>;

    /// Whether a message is still to be settled here. It is not once the channel has closed.
    fn holds(&self, tag: u64) -> bool;

    /// Puts a settlement on its way, with no answer. A second one does nothing.
    ///
    /// Once the channel has ended, it fails as a broken connection does.
    fn settle(&self, tag: u64, settlement: Settlement) -> Result<()>;

    /// Acknowledges many messages, at less cost than one by one if the transport can.
    fn acknowledge_many(&self, tags: Vec<u64>) -> Result<()> {
        tags.into_iter().try_for_each(|tag| self.settle(tag, Settlement::Ack))
    }

    /// Says that a message is left to go back when the channel closes, so that it need not be remembered until then.
    ///
    /// It is false if the message was settled.
    fn leave(&self, tag: u64) -> bool {
        self.holds(tag)
    }
}

/// What the broker answers to the declaration of a queue.
#[derive(Debug, Clone)]
pub struct QueueCounts {
    pub name: String,
    pub ready: u32,
    pub consumers: u32,
}

/// Tells a consumer from all others in the process. A later one has a higher number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ConsumerId(pub u64);

/// A transport's end of a consumer.
pub struct Subscriber {
    pub id: ConsumerId,
    /// Whether messages leave the queue as they are sent.
    pub no_ack: bool,
    /// If nobody reads a message from here, it goes back to its queue with the channel.
    pub arrivals: mpsc::UnboundedSender<Arrival>,
}
