//! `memory://`: a broker inside the process.
//!
//! The `machine` is the broker. A `host` gives it a lock and a clock, and the `registry` finds a host by its name.
//! A request runs on the caller's thread, and is done when the lock is released.

mod channel;
mod clock;
mod host;
mod link;
mod machine;
mod node;
mod registry;

pub(crate) use machine::Contents;
pub use machine::LeftOut;
pub(crate) use node::MemoryNode;
