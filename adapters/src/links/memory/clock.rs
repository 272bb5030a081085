//! A clock that runs by itself, and that a test can stop or move.

use std::time::{Duration, Instant, SystemTime};

use super::machine::Moment;

/// No jump takes the clock further, so that a deadline after the present can always be told from it.
const END_OF_TIME: Moment = Duration::from_secs(1 << 40);

pub struct Clock {
    /// What it showed when it was last started, stopped or moved.
    shown: Moment,
    /// When that was, if it runs.
    running_since: Option<Instant>,
}

impl Clock {
    /// A running clock that shows the real time.
    pub fn new() -> Self {
        Self { shown: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), running_since: Some(Instant::now()) }
    }

    pub fn now(&self) -> Moment {
        self.shown + self.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn advance(&mut self, by: Duration) {
        self.shown += by.min(END_OF_TIME.saturating_sub(self.shown));
    }

    pub fn stop(&mut self) {
        self.shown = self.now();
        self.running_since = None;
    }

    pub fn start(&mut self) {
        self.running_since.get_or_insert_with(Instant::now);
    }

    /// The real time at which it will show this one, unless it is stopped.
    pub fn when_it_shows(&self, time: Moment) -> Option<Instant> {
        self.running_since?.checked_add(time.saturating_sub(self.shown))
    }
}
