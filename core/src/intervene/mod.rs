//! Finds out what a purge or the closing of connections would hit, so that somebody can decide first.
//!
//! ```no_run
//! # use lagomorph_core as lagomorph;
//! # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
//! use lagomorph::intervene::Clients;
//!
//! let closing = client.plan_closing(Clients::ConsumersOf("orders".into())).call()?;
//! if closing.deleted_queues.is_empty() {
//!     for connection in &closing.connections {
//!         client.connections().close(&connection.name, "it acknowledges nothing").call()?;
//!     }
//! }
//! # Ok(()) }
//! ```

mod closing;
mod purge;

pub use closing::{Clients, Closed, Closing, DeletedQueue};
pub use purge::{PassedOver, Purge, Purged, QueueChoice, Unpurgeable};
