//! Where an exchange sends a message, and where a dead letter may not go.
//!
//! [`KeyPattern`](super::KeyPattern) and [`HeaderTest`] say whether a message passes one binding. [`Onward`] says what
//! the exchange makes of that. One publish visits each exchange once, and gives each queue one copy.

mod deaths;
mod headers;
mod onward;

pub use deaths::{DeathNote, closes_cycle, death_headers, is_death_header};
pub use headers::{HeaderTest, Pair};
pub use onward::{BCC, CC, Onward};
