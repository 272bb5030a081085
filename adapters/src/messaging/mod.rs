//! The ways to use a [`Connection`](crate::amqp::Connection): pub/sub, commands, RPC and the care of dead letters.
//!
//! Each adds its own method to the connection, and the client in `amqp` calls none of them.

mod beside;
mod commands;
mod consumer;
mod custody;
mod dead_letters;
mod failures;
mod handler;
mod inbox;
mod pub_sub;
mod readiness;
mod rpc;
mod saved;
mod server;
mod stream_position;
mod verdict;
mod worker;

pub use commands::Commands;
pub use consumer::Consumer;
pub use dead_letters::{
    Candidate, DeadLetters, Discarded, Examined, Left, Peeked, Replay, Replayed, Restore, Restored, Saved, Tally,
};
pub use failures::OnFailure;
pub use handler::{Handler, blocking};
pub use pub_sub::{PubSub, Subscription};
pub use readiness::Readiness;
pub use rpc::Rpc;
pub use saved::{Originals, SaveFile, SavedFile, SavedFrom, SavedMessage};
pub use server::Server;
pub use verdict::{HandlerError, NotSendable, Sendable, park};
