//! A builder of queues that knows what each type supports.

use std::marker::PhantomData;
use std::time::Duration;

use serde_json::Value;

use crate::model::{QueueDefinition, QueueType};

/// A queue to declare, which offers only the settings that its type `T` supports.
///
/// ```
/// # use lagomorph_core::api::NewQueue;
/// # use std::time::Duration;
/// let retry = NewQueue::quorum("orders.retry").message_ttl(Duration::from_secs(30)).dead_letter_exchange("orders");
/// ```
///
/// A stream has no dead-lettering, so this does not compile:
///
/// ```compile_fail,E0599
/// # use lagomorph_core::api::NewQueue;
/// let log = NewQueue::stream("log").dead_letter_exchange("orders");
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct NewQueue<T> {
    definition: QueueDefinition,
    kind: PhantomData<T>,
}

/// Marks a [`NewQueue`] as a classic queue.
#[derive(Debug, Clone, Copy)]
pub enum Classic {}

/// Marks a [`NewQueue`] as a quorum queue.
#[derive(Debug, Clone, Copy)]
pub enum Quorum {}

/// Marks a [`NewQueue`] as a stream.
#[derive(Debug, Clone, Copy)]
pub enum Stream {}

/// The types that hold a message until it is consumed, expires or overflows: [`Classic`] and [`Quorum`].
pub trait HoldsMessages: sealed::Sealed {}

impl HoldsMessages for Classic {}
impl HoldsMessages for Quorum {}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Classic {}
    impl Sealed for super::Quorum {}
}

/// What a queue does at its length limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overflow {
    /// Drops or dead-letters its oldest message. This is the default.
    DropHead,
    /// Refuses the new message.
    RejectPublish,
}

impl Overflow {
    /// The name that the broker uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::DropHead => "drop-head",
            Self::RejectPublish => "reject-publish",
        }
    }
}

impl<T> NewQueue<T> {
    fn new(name: String, kind: &QueueType) -> Self {
        Self { definition: QueueDefinition::new(name), kind: PhantomData }.argument("x-queue-type", kind.as_str())
    }

    /// Sets any argument by the broker's name for it.
    pub fn argument(mut self, key: impl AsRef<str>, value: impl Into<Value>) -> Self {
        self.definition.arguments.set(key.as_ref(), value);
        self
    }

    /// Limits the total size of the messages.
    pub fn max_length_bytes(self, bytes: u64) -> Self {
        self.argument("x-max-length-bytes", bytes)
    }
}

impl<T: HoldsMessages> NewQueue<T> {
    /// Expires a message after this long in the queue.
    pub fn message_ttl(self, ttl: Duration) -> Self {
        self.argument("x-message-ttl", whole(ttl, Duration::from_millis(1)))
    }

    /// Deletes the queue, with its messages, when it has been unused for this long.
    pub fn expires(self, idle: Duration) -> Self {
        self.argument("x-expires", whole(idle, Duration::from_millis(1)))
    }

    /// Limits the number of ready messages.
    pub fn max_length(self, messages: u64) -> Self {
        self.argument("x-max-length", messages)
    }

    /// Says what happens at a length limit.
    pub fn overflow(self, overflow: Overflow) -> Self {
        self.argument("x-overflow", overflow.as_str())
    }

    /// Republishes rejected, expired and dropped messages to this exchange. The default exchange is `""`.
    pub fn dead_letter_exchange(self, exchange: impl AsRef<str>) -> Self {
        self.argument("x-dead-letter-exchange", exchange.as_ref())
    }

    /// Dead-letters with this key instead of the message's own.
    pub fn dead_letter_routing_key(self, key: impl AsRef<str>) -> Self {
        self.argument("x-dead-letter-routing-key", key.as_ref())
    }

    /// Delivers to one consumer at a time.
    pub fn single_active_consumer(self) -> Self {
        self.argument("x-single-active-consumer", true)
    }
}

impl NewQueue<Classic> {
    /// A durable [classic queue](https://www.rabbitmq.com/docs/classic-queues).
    pub fn classic(name: impl Into<String>) -> Self {
        Self::new(name.into(), &QueueType::Classic)
    }

    /// Lets the queue go when its node restarts.
    pub fn transient(mut self) -> Self {
        self.definition.durable = false;
        self
    }

    /// Deletes the queue when its last consumer goes.
    pub fn auto_delete(mut self) -> Self {
        self.definition.auto_delete = true;
        self
    }

    /// Orders messages by their priority, from 0 up to this one.
    pub fn max_priority(self, priority: u8) -> Self {
        self.argument("x-max-priority", priority)
    }

    /// At a length limit, refuses the new message and dead-letters it.
    pub fn dead_letter_overflow(self) -> Self {
        self.argument("x-overflow", "reject-publish-dlx")
    }
}

impl NewQueue<Quorum> {
    /// A [quorum queue](https://www.rabbitmq.com/docs/quorum-queues).
    pub fn quorum(name: impl Into<String>) -> Self {
        Self::new(name.into(), &QueueType::Quorum)
    }

    /// Drops or dead-letters a message that has been returned more often than this.
    pub fn delivery_limit(self, returns: u32) -> Self {
        self.argument("x-delivery-limit", returns)
    }

    /// Keeps a dead letter until its target confirms it. The broker needs [`Overflow::RejectPublish`] for that, so this sets it.
    pub fn dead_letter_at_least_once(self) -> Self {
        self.argument("x-dead-letter-strategy", "at-least-once").overflow(Overflow::RejectPublish)
    }

    /// Starts with this many replicas, or one on each node if there are fewer nodes.
    pub fn replicas(self, count: u32) -> Self {
        self.argument("x-quorum-initial-group-size", count)
    }
}

impl NewQueue<Stream> {
    /// A [stream](https://www.rabbitmq.com/docs/streams).
    pub fn stream(name: impl Into<String>) -> Self {
        Self::new(name.into(), &QueueType::Stream)
    }

    /// Discards segments that are older than this.
    pub fn max_age(self, age: Duration) -> Self {
        self.argument("x-max-age", format!("{}s", whole(age, Duration::from_secs(1))))
    }

    /// Sets the size of a segment, which is the unit of discarding.
    pub fn max_segment_size_bytes(self, bytes: u64) -> Self {
        self.argument("x-stream-max-segment-size-bytes", bytes)
    }

    /// Starts with this many replicas, or one on each node if there are fewer nodes.
    pub fn replicas(self, count: u32) -> Self {
        self.argument("x-initial-cluster-size", count)
    }
}

impl<T> From<NewQueue<T>> for QueueDefinition {
    fn from(queue: NewQueue<T>) -> Self {
        queue.definition
    }
}

/// Rounds up, since a TTL of 0 means something else than a short one.
pub(crate) fn whole(duration: Duration, unit: Duration) -> u64 {
    duration.as_nanos().div_ceil(unit.as_nanos()).try_into().unwrap_or(u64::MAX)
}
