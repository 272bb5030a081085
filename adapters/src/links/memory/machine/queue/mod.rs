//! One queue: what it takes, in which order it gives that out, and to whom.

mod backlog;
mod consumers;
mod entry;
mod flow;
mod limits;
mod stranded;

pub use consumers::Consumer;
pub use entry::Entry;
pub use flow::{Departure, Queue, Turn};
pub use stranded::Stranded;
