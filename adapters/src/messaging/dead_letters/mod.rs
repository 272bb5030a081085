//! Looking at dead letters and putting them back, without losing any.

mod addressing;
mod destination;
mod discard;
mod doors;
mod examined;
mod outcome;
mod pass;
mod peek;
mod purge;
mod replay;
mod restore;
mod save;
mod selection;

pub use discard::Discarded;
pub use examined::Examined;
pub use lagomorph_core::dead_letter::Tally;
pub use outcome::{Left, Replayed};
pub use peek::Peeked;
pub use replay::{Candidate, Replay};
pub use restore::{Restore, Restored};
pub use save::Saved;
pub use selection::DeadLetters;
