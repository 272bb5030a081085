//! A typed RabbitMQ client for any runtime: the management API, provisioning and AMQP messaging.
//!
//! A [`Config`] says where a broker is. A transport makes a [`Client`] from it. Each method of the client returns a
//! [`Call`], which does nothing until it is run, with `.call()` on this thread or with `.await`:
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
//! Code that takes any client also runs on a [recording](replay), with no broker:
//!
//! ```
//! use lagomorph::replay::Replay;
//! use lagomorph::{Call, Client};
//!
//! fn consumers_of_invoices<X>(client: &Client<X>) -> Call<X, Option<u64>> {
//!     client.workflow(|client| async move { Ok(client.queues().get("invoices").await?.consumers) })
//! }
//!
//! let client = Replay::client(
//!     r#"{"lagomorph_recording": 1, "exchanges": [{
//!         "request": {"method": "GET", "route": "queues/billing/invoices"},
//!         "response": {"status": 200, "json": {"name": "invoices", "consumers": 2}}
//!     }]}"#,
//! )?;
//! assert_eq!(consumers_of_invoices(&client.vhost("billing")).call()?, Some(2));
//! # Ok::<(), lagomorph::Error>(())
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
//! The `amqp` feature adds `amqp::Connection`: messaging on the queues that [`declare`] describes, for any runtime.
//!
//! | To | Start at |
//! |---|---|
//! | manage queues, exchanges, users, policies and the rest | [`Client`], and the handles in [`api`] |
//! | describe a topology once, as values | [`declare`] |
//! | bring a broker to a state that is written down | [`provision`] |
//! | change a queue's type or arguments under traffic | [`migrate`], and `amqp::Migrator` |
//! | save a broker's topology | [`capture`] |
//! | follow queue depth, and scale consumers to it | [`watch`], [`autoscale`] |
//! | list any kind of object, or see what a purge or a closing would hit | [`table`], [`intervene`] |
//! | test without a broker | [`replay`], and `memory::Broker` with the `memory` feature |
//! | trace messages and audit a topology | the `lagomorph-analysis` crate |

pub use lagomorph_core::*;

#[cfg(feature = "_messaging")]
#[cfg_attr(not(feature = "amqp"), allow(dead_code, unused_imports, reason = "only migrations use some of it"))]
pub mod amqp;
#[cfg(feature = "memory")]
pub mod memory;
#[cfg(feature = "blocking")]
pub use self::http::blocking;
#[cfg(feature = "smol")]
pub use self::http::smol;
#[cfg(feature = "tokio")]
pub use self::http::tokio;

/// Runs calls on async-std. It shares its reactor with smol, so this is the same adapter.
///
/// It needs the `async-std` feature.
#[cfg(feature = "async-std")]
pub mod async_std {
    pub use crate::smol::{Client, Transport, client};
}

#[cfg(feature = "_messaging")]
#[cfg_attr(
    not(all(feature = "amqp", feature = "memory", feature = "redis")),
    allow(dead_code, unused_imports, reason = "each transport uses another part of it")
)]
mod channel;
#[cfg(any(feature = "blocking", feature = "smol", feature = "tokio"))]
mod http;
#[cfg(feature = "_messaging")]
mod links;
#[cfg(any(feature = "_messaging", feature = "blocking", feature = "smol"))]
mod lock;
#[cfg(feature = "_messaging")]
mod messaging;
#[cfg(feature = "amqp")]
mod migration;
#[cfg(any(feature = "amqp", feature = "blocking", feature = "redis", feature = "smol", feature = "tokio"))]
mod tls;
#[cfg(feature = "_messaging")]
#[cfg_attr(not(feature = "amqp"), allow(dead_code, unused_imports, reason = "only migrations use some of it"))]
mod transfer;
