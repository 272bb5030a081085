//! How the parts of a vhost refer to each other, and to the time.

use std::time::Duration;

/// A time on the broker's clock, counted from 1970.
pub type Moment = Duration;

/// One connection to a vhost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub(super) u64);

/// One channel in a vhost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChannelId(pub(super) u64);

/// One queue in a vhost. A queue that is deleted and declared again has another, so it gets nothing of the old one's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueId(pub(super) u64);

/// Gives out numbers, each higher than the last.
#[derive(Default)]
pub struct Counter(u64);

impl Counter {
    pub fn next(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}
