//! Sending the messages of a file back to their queues.

mod request;
mod routes;
mod run;

pub use request::{Restore, Restored};
