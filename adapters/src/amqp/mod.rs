//! Messaging in AMQP's model, on the values of [`declare`](crate::declare).
//!
//! The URL chooses the transport, and each has a feature of its name: `amqp://` is RabbitMQ, `memory://` is a broker in
//! this process, and `redis://` is Redis, laid out as kombu does it.
//!
//! | To | Use |
//! |---|---|
//! | give each message to every subscriber | [`Connection::pub_sub`] |
//! | have each message handled at least once | [`Connection::commands`] |
//! | read a queue as a `Stream`, and acknowledge by hand | [`Connection::consume`] |
//! | ask, and wait for the answer | [`Connection::rpc`] |
//! | look at dead letters, or put them back | [`Connection::dead_letters`] |
//! | save messages to a file, or send them from one | [`DeadLetters::save`], [`Connection::restore`] |
//! | change a queue's type or arguments under traffic | `Migrator`, on RabbitMQ |
//!
//! Every method that talks to the broker returns a [`Call`]: `.await` it on any runtime, or `.call()` it to block.
//! A connection that breaks is made again, with its declarations and consumers.
//!
//! ```no_run
//! use lagomorph::amqp::{self, Config, Message};
//! use lagomorph::declare::Queue;
//!
//! let connection = amqp::connect(Config::new("amqp://guest:guest@localhost")?).call()?;
//! let invoices = connection.commands(Queue::quorum("invoices"));
//! invoices.send(&Message::json(&[7, 8])?).call()?;
//! invoices.serve(amqp::blocking(|command| command.parse::<Vec<u32>>().map(|ids| println!("{ids:?}")))).call()?;
//! # Ok::<(), lagomorph::Error>(())
//! ```

// This folder is the client: a connection, and single operations on it. The patterns are built on that in `messaging`.
#[cfg(feature = "amqp")]
mod address;
pub(crate) mod bundle;
mod call;
mod config;
mod connection;
mod copies;
mod declarations;
pub(crate) mod delivery;
pub(crate) mod errors;
mod existing;
mod failover;
pub(crate) mod held;
mod message;
mod publish;
mod queues;
mod remembered;
mod replies;
mod route;
mod session;
mod unsettled;
mod unwrapping;

#[cfg(feature = "amqp")]
pub use address::Address;
pub use call::Call;
pub(crate) use call::within;
pub use config::Config;
pub use connection::{Connection, ConnectionState, connect};
pub(crate) use connection::{LONGEST_RECONNECT_WAIT, backoff};
pub use delivery::Delivery;
pub use message::Message;
pub(crate) use publish::{doubted_after_refusal, gravest};
pub(crate) use remembered::Existing;
pub(crate) use route::Route;
pub(crate) use session::Session;
pub use unsettled::Unsettled;

pub use crate::messaging::{
    Candidate, Commands, Consumer, DeadLetters, Discarded, Examined, Handler, HandlerError, Left, NotSendable,
    OnFailure, Originals, Peeked, PubSub, Readiness, Replay, Replayed, Restore, Restored, Rpc, SaveFile, Saved,
    SavedFile, SavedFrom, SavedMessage, Sendable, Server, Subscription, Tally, blocking, park,
};
#[cfg(feature = "amqp")]
pub use crate::migration::{Management, Migrator};
