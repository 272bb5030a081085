//! A small AMQP 0-9-1 client, with only the methods that this crate uses.
//!
//! A link is one TCP connection. Callers on any runtime put frames in its outbox. One thread for each link writes
//! those, and hands what it reads to the channel that it is for.

mod channel;
mod channel_state;
mod confirms;
mod driver;
mod frame;
mod handshake;
mod link;
mod method;
mod node;
mod operations;
mod outbox;
mod refusal;
mod switchboard;

pub(crate) use node::RabbitMqNode;
