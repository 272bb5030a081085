//! The words for how a queue is doing.

use std::fmt;

use serde::Serialize;

/// How a queue is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Condition {
    /// It is empty, and nothing passes.
    Idle,
    /// Its consumers keep up.
    Ok,
    /// Its consumers work, and more arrives than they finish.
    Growing,
    /// It holds messages and has no consumer.
    Unconsumed,
    /// Its consumers hold messages and acknowledge none, and it is too early to tell slow work from none.
    Holding,
    /// Its consumers have held messages and acknowledged none for too long.
    Stuck,
    /// Messages are delivered over and over, and few are acknowledged.
    Poison,
    /// Its consumers take messages and turn each one down.
    Rejecting,
    /// It is a stream, which keeps its messages whoever reads them.
    Stream,
    /// There is no such queue.
    Missing,
    /// The broker has not said enough.
    #[default]
    Unknown,
}

impl Condition {
    /// Whether consumers are there and get nothing done.
    pub fn is_wedged(self) -> bool {
        matches!(self, Self::Stuck | Self::Poison | Self::Rejecting)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
