//! A broker inside the process, for tests and for running an application with no server. It needs the `memory` feature.
//!
//! It follows RabbitMQ 4.2, and is reached through [`amqp`](crate::amqp) as any other broker is. A test makes a
//! [`Broker`] of its own, moves its clock, looks into its queues and cuts its connections:
//!
//! ```
//! use std::time::Duration;
//!
//! use lagomorph::amqp::Message;
//! use lagomorph::declare::Queue;
//! use lagomorph::memory::Broker;
//!
//! let broker = Broker::new();
//! let connection = broker.connect().call()?;
//! let offers = connection.commands(Queue::new("offers").message_ttl(Duration::from_secs(3600)));
//! offers.send(Message::new("half price")).call()?;
//! assert_eq!(broker.queue("offers")?.ready.len(), 1);
//!
//! broker.advance(Duration::from_secs(3600));
//! assert!(broker.queue("offers")?.ready.is_empty());
//! # Ok::<(), lagomorph::Error>(())
//! ```
//!
//! An application needs only a URL. All connections to `memory://` in one process meet in one broker, which lasts until
//! the process ends. `memory://name` is another such broker, and `memory://name/vhost` a vhost of it.

mod broker;
mod queue_state;
mod reading;

pub use broker::Broker;
pub use queue_state::QueueState;

pub use crate::links::memory::LeftOut;
