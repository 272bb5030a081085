//! When a queue will be at its limit.

use std::time::Duration;

use lagomorph_core::rules::{Overflow, keys};

use super::Backlog;
use crate::topology::Topology;

/// A limit that is further away than this is no reason to wake anybody.
const HORIZON: Duration = Duration::from_secs(3600);
/// The time over which growth is measured.
const WINDOW: Duration = Duration::from_secs(60);
/// A queue that has not grown for this long has stopped.
const LATELY: Duration = Duration::from_secs(15);
/// The depth of a busy queue wavers by this many messages, or by what its consumers take in two seconds.
const WAVERING: f64 = 10.0;

/// A queue that is at its limit, or on its way there.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Filling {
    /// How many messages fit. For a limit in bytes, they are taken to be as large as the present ones.
    pub room: u64,
    /// Zero if it is full.
    pub time_left: Duration,
    /// The messages that it gains each second, or that it would gain if it were not full.
    pub growth: f64,
}

impl Backlog<'_> {
    pub fn filling(&self, topology: &Topology) -> Option<Filling> {
        let room = self.room(topology)?;
        if self.depth.ready >= room {
            let growth = self.seen.growth();
            let refuses = self.queue.behaviour.overflow != Overflow::DropHead;
            return (refuses || growth > 0.0).then_some(Filling { room, time_left: Duration::ZERO, growth });
        }
        let growth = self.steady_growth()?;
        // Messages expire as fast as they come once the first are old enough, and the queue then grows no further.
        let arrivals = self.seen.rate_in().unwrap_or_default().max(growth);
        if self.queue.behaviour.ttl.is_some_and(|millis| arrivals * (millis as f64 / 1000.0) < room as f64) {
            return None;
        }
        let time_left = Duration::try_from_secs_f64((room - self.depth.ready) as f64 / growth).ok()?;
        (time_left <= HORIZON).then_some(Filling { room, time_left, growth })
    }

    /// Whether it is at a limit.
    pub fn is_full(&self, topology: &Topology) -> bool {
        self.room(topology).is_some_and(|room| self.depth.ready >= room)
    }

    fn room(&self, topology: &Topology) -> Option<u64> {
        let settings = topology.queue_settings(self.queue);
        let average_size = self.seen.ready_bytes().and_then(|bytes| bytes.checked_div(self.depth.ready));
        let by_size = settings.number(keys::MAX_LENGTH_BYTES).set().and_then(|limit| limit.checked_div(average_size?));
        settings.number(keys::MAX_LENGTH).set().into_iter().chain(by_size).min()
    }

    /// The messages that it gains each second, unless that is only a burst or the wavering of a busy queue.
    fn steady_growth(&self) -> Option<f64> {
        let recent = self.seen.history.as_ref()?.ready.last(WINDOW);
        let lately = recent.last(LATELY);
        if lately.growth() == 0 || lately.has_fallen() {
            return None;
        }
        let rises = recent.rises();
        let taken = self.seen.rate_out().unwrap_or_default();
        let growth = match rises[..] {
            // The first rise covers only a part of its interval, so the slope is taken from its end.
            [last, _, .., first] => last.value.saturating_sub(first.value) as f64 / last.since(first).as_secs_f64(),
            [_, _] => self.seen.growth(),
            _ => return None,
        };
        let is_beyond_wavering = taken == 0.0 || recent.growth() as f64 >= WAVERING.max(2.0 * taken);
        (is_beyond_wavering && growth > 0.0).then_some(growth)
    }
}
