//! Exchanges, queues and bindings as plain values: described once, in code or in config, and used everywhere.
//!
//! [`Client::declarations`](crate::Client::declarations) acts on them over HTTP, and the `amqp` feature of `lagomorph`
//! over AMQP. [`Design`] turns them into definitions, to audit, trace or plan with no broker.
//!
//! ```
//! # use lagomorph_core as lagomorph;
//! use lagomorph::declare::{Design, Exchange, Queue};
//! use std::time::Duration;
//!
//! let invoices = Queue::quorum("invoices")
//!     .exchange(Exchange::topic("events"))
//!     .routing_key("order.*.paid")
//!     .message_ttl(Duration::from_secs(3600));
//! assert_eq!(Design::from_iter([invoices]).definitions()?.bindings[0].source, "events");
//! # Ok::<(), lagomorph_core::Error>(())
//! ```

mod design;
mod exchange;
mod http;
mod queue;
mod retry;

pub use design::Design;
pub use exchange::{Binding, DeliveryMode, Destination, Exchange};
pub use http::{Declarations, Fetched, accepts};
pub use queue::Queue;
pub use retry::Retry;

/// Keeps a default out of written config.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn yes() -> bool {
    true
}
