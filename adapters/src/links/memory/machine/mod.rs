//! The broker itself, as a state machine that follows RabbitMQ 4.2. It does no I/O, and is told the time.
//!
//! A [`Server`] has vhosts, which share nothing. A [`Vhost`] takes its clients' requests. It asks its `exchanges` where
//! a `letter` goes, and each `queue` says which letters leave it, for a consumer or as dead letters.

mod exchanges;
mod ids;
mod import;
mod left_out;
mod letter;
mod queue;
mod refusal;
mod server;
mod vhost;

pub use ids::{ChannelId, ConnectionId, Moment};
pub use import::import;
pub use left_out::LeftOut;
pub use server::Server;
pub use vhost::{Contents, Lifeline, Vhost};
