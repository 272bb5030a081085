//! A typed client for the RabbitMQ management API.
//!
//! ```no_run
//! # #[cfg(feature = "blocking")]
//! # fn main() -> lagomorph::Result<()> {
//! use lagomorph::api::NewQueue;
//! use lagomorph::{Config, Credentials};
//!
//! let config = Config::new("http://localhost:15672", Credentials::password("guest", "guest"))?;
//! let billing = lagomorph::blocking::client(config)?.vhost("billing");
//! billing.queues().declare(NewQueue::quorum("invoices").delivery_limit(5)).call()?;
//! for queue in billing.queues().list().call()? {
//!     println!("{}: {:?}", queue.name, queue.messages);
//! }
//! # Ok(())
//! # }
//! # #[cfg(not(feature = "blocking"))]
//! # fn main() {}
//! ```
//!
//! Every call is written once, in `lagomorph-core`, which this crate re-exports. A feature adds a transport:
//!
//! | Feature | Build a client with | Run a call with |
//! |---|---|---|
//! | `blocking`, the default | `blocking::client` | `.call()` |
//! | `tokio` | `tokio::client` | `.await` |
//! | `smol` | `smol::client` | `.await` |
//! | `async-std` | `async_std::client` | `.await` |
//!
//! For any other, implement a trait from [`transport`], or step a [`flow`] by hand.
//!
//! The `amqp` feature adds messaging on the queues that [`declare`] describes, for any runtime.

pub use lagomorph_core::*;

#[cfg(feature = "amqp")]
pub mod amqp;
#[cfg(feature = "blocking")]
pub mod blocking;
#[cfg(feature = "smol")]
pub mod smol;
#[cfg(feature = "tokio")]
pub mod tokio;

/// Runs calls on async-std. It shares its reactor with smol, so this is the same adapter.
#[cfg(feature = "async-std")]
pub mod async_std {
    pub use crate::smol::{Client, Transport, client};
}

#[cfg(any(feature = "smol", feature = "tokio"))]
mod body;
#[cfg(any(feature = "blocking", feature = "smol", feature = "tokio"))]
mod shared;
#[cfg(any(feature = "amqp", feature = "blocking", feature = "smol", feature = "tokio"))]
mod tls;
