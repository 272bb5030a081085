//! What a queue's history says about its consumers: whether they are slow, stuck, going round in circles, or polling.

use std::time::Duration;

use super::history::QueueHistory;
use super::queue::QueueVitals;

/// How long consumers may hold messages if they have never acknowledged one. Statistics trail by up to ten seconds.
const FIRST_ACKNOWLEDGEMENT: Duration = Duration::from_secs(15);
/// The least that consumers get who have acknowledged before.
const LEAST_PATIENCE: Duration = Duration::from_secs(20);
/// They get this many times their longest wait in the history.
const TIMES_THEIR_PACE: u32 = 3;
/// What they get if their last acknowledgement is older than the history.
const AFTER_A_REST: Duration = Duration::from_secs(120);
/// What they get at least if each has one message and no other waits, which is how a long job looks.
const LONG_JOB: Duration = Duration::from_secs(300);
/// A stall as long as this may have begun before the history does.
const WHOLE_HISTORY: Duration = QueueHistory::SPAN.saturating_sub(Duration::from_secs(15));

/// The time over which redeliveries are compared with acknowledgements.
const REDELIVERY_WINDOW: Duration = Duration::from_secs(30);
/// Something that has happened within this time is still going on.
const LATELY: Duration = Duration::from_secs(15);
/// A client that polls is taken to do so at least this often.
const POLLING_INTERVAL: Duration = Duration::from_secs(120);

/// A time for which consumers have held messages and acknowledged none.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Stall {
    /// How long it has lasted.
    pub time: Duration,
    /// How long it must last before they are taken to be stuck.
    patience: Duration,
}

impl Stall {
    /// Whether it has lasted too long for slow work.
    pub fn is_stuck(self) -> bool {
        self.time >= self.patience
    }

    /// Whether it has lasted long enough to be seen, and may yet turn out to be slow work.
    pub fn is_undecided(self) -> bool {
        self.time >= LEAST_PATIENCE && !self.is_stuck()
    }

    /// Whether it may have begun before the broker's samples do.
    pub fn may_be_longer(self) -> bool {
        self.time >= WHOLE_HISTORY
    }
}

/// The redeliveries of the last half minute.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Redeliveries {
    /// How many there are each second.
    pub each_second: f64,
    /// How many messages are acknowledged each second meanwhile.
    pub acknowledged_each_second: f64,
}

impl QueueVitals {
    /// The present stall of its consumers, if they hold messages and settle none.
    pub fn stall(&self) -> Option<Stall> {
        let history = self.history.as_ref()?;
        let depth = self.now.depth()?;
        let consumers = self.now.consumers.filter(|count| *count > 0 && depth.unacknowledged > 0)?;
        let waits = Waits::of(history);
        let mut patience = match waits.longest_ended {
            Some(pace) => pace.saturating_mul(TIMES_THEIR_PACE).max(LEAST_PATIENCE),
            None if self.has_acknowledged() => AFTER_A_REST,
            None => FIRST_ACKNOWLEDGEMENT,
        };
        if depth.ready == 0 && depth.unacknowledged <= consumers {
            patience = patience.max(LONG_JOB);
        }
        // Consumers that reject acknowledge nothing either. They keep getting messages, and hold no more than before.
        let recent = waits.present.min(patience);
        let (delivered, in_hand) = (history.delivered.last(recent), history.unacknowledged.last(recent));
        let is_rejecting = delivered.rises().len() >= 2 && delivered.growth() / 2 > in_hand.growth();
        let is_stalled = !is_rejecting && !waits.present.is_zero() && self.rate_out() == Some(0.0);
        is_stalled.then_some(Stall { time: waits.present, patience: patience.min(WHOLE_HISTORY) })
    }

    /// Its redeliveries, if the same messages keep coming back. A consumer that restarts gets its messages again once.
    pub fn endless_redeliveries(&self) -> Option<Redeliveries> {
        let history = self.history.as_ref()?;
        let depth = self.now.depth()?;
        let redelivered = history.redelivered.last(REDELIVERY_WINDOW);
        let rises = redelivered.rises();
        // Looking at a queue's messages redelivers them too, so a queue with no consumer needs more proof.
        let least_rises = if self.now.consumers > Some(0) { 2 } else { 4 };
        if rises.len() < least_rises || redelivered.last(LATELY).growth() == 0 {
            return None;
        }
        // The rates are those since the redeliveries began.
        let time = redelivered.samples.first()?.since(*rises.last()?);
        let (redelivered, acknowledged) = (redelivered.last(time), history.acknowledged.last(time));
        let each_came_back_twice = redelivered.growth() / 2 >= depth.unacknowledged.max(1);
        (each_came_back_twice && redelivered.growth() / 2 > acknowledged.growth())
            .then(|| Redeliveries { each_second: redelivered.rate(), acknowledged_each_second: acknowledged.rate() })
    }

    /// Whether a client takes its messages without subscribing. One that only looks acknowledges none.
    pub fn is_polled(&self) -> bool {
        let Some(history) = &self.history else { return false };
        let [fetched, acknowledged, fetched_for_good] =
            [&history.fetched, &history.acknowledged, &history.fetched_for_good]
                .map(|counter| counter.last(POLLING_INTERVAL).growth() > 0);
        fetched_for_good || (fetched && acknowledged)
    }
}

/// The stretches of time in which consumers held messages and acknowledged none.
struct Waits {
    /// The longest that an acknowledgement ended.
    longest_ended: Option<Duration>,
    present: Duration,
}

impl Waits {
    fn of(history: &QueueHistory) -> Self {
        let mut waits = Self { longest_ended: None, present: Duration::ZERO };
        for pair in history.acknowledged.samples.windows(2).rev() {
            let (later, earlier) = (pair[0], pair[1]);
            let so_far = waits.present.saturating_add(later.since(earlier));
            let has_changed_hands = history.redelivered.at(later) > history.redelivered.at(earlier);
            waits.present = if later.value != earlier.value {
                waits.longest_ended = waits.longest_ended.max(Some(so_far));
                Duration::ZERO
            } else if history.unacknowledged.at(later) > Some(0) && !has_changed_hands {
                so_far
            } else {
                Duration::ZERO
            };
        }
        waits
    }
}
