//! The operations that a sequence is made of.

use lagomorph::amqp::Message;
use lagomorph::api::DeleteIf;
use lagomorph::declare::{Binding, Exchange, Queue};

/// One of two connections, which declare things and may own exclusive queues.
pub type Who = usize;

#[derive(Debug, Clone)]
pub enum Step {
    DeclareQueue(Who, Queue),
    DeclareExchange(Who, Exchange),
    DeleteQueue(Who, String, Option<DeleteIf>),
    DeleteExchange {
        who: Who,
        name: String,
        if_unused: bool,
    },
    Bind(Who, Target, Binding),
    Unbind(Who, Target, Binding),
    Purge(Who, String),
    /// Closes the connection, and makes another in its place.
    Reconnect(Who),
    /// With nobody named, it goes by the one channel that no refusal ever closes.
    Publish {
        who: Option<Who>,
        exchange: String,
        key: String,
        message: Message,
    },
    /// Takes a message, and holds it.
    Fetch(String),
    /// Starts a consumer on a connection of its own. What it gets is held.
    Consume {
        queue: String,
        prefetch: u16,
        priority: i64,
    },
    /// Starts a consumer, and ends it at once.
    Visit(String),
    /// Closes the connection of one of the consumers, counted round and round.
    EndConsumer(usize),
    /// Settles one of the messages that are held, counted in the same way.
    Settle(usize, Fate),
    /// Takes a message and settles it at once.
    Churn {
        queue: String,
        fate: Fate,
    },
    /// Takes and acknowledges every ready message.
    Drain(String),
}

#[derive(Debug, Clone)]
pub enum Target {
    Queue(String),
    Exchange(String),
}

#[derive(Debug, Clone, Copy)]
pub enum Fate {
    Ack,
    Reject,
    Requeue,
    /// It is dropped unsettled.
    Abandon,
}
