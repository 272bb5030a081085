//! Tells a wedged queue from a healthy one.

use std::fmt;

use serde::Serialize;

use super::Activity;
use crate::status::QueueVitals;

/// The broker works out a rate over this many seconds.
const SAMPLE_SECONDS: f64 = 5.0;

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
    pub(super) fn of(queue: &Activity, vitals: &QueueVitals) -> Self {
        if queue.is_stream() {
            return Self::Stream;
        }
        let Some(depth) = queue.depth() else { return Self::Unknown };
        if vitals.endless_redeliveries().is_some() {
            return Self::Poison;
        }
        match vitals.stall() {
            Some(stall) if stall.is_stuck() => return Self::Stuck,
            Some(stall) if stall.is_undecided() || !vitals.has_acknowledged() => return Self::Holding,
            _ => {}
        }
        match (queue.rate_in, queue.rate_out) {
            (_, Some(0.0)) if queue.lets_deliveries_go() => Self::Rejecting,
            (None | Some(0.0), None | Some(0.0)) if depth == 0 => Self::Idle,
            (_, None | Some(0.0)) if queue.is_left_alone() && !vitals.is_polled() => Self::Unconsumed,
            (_, Some(0.0)) if queue.unacknowledged > Some(0) && vitals.history.is_none() => Self::Unknown,
            (_, Some(0.0)) if queue.unacknowledged > Some(0) && !vitals.has_acknowledged() => Self::Holding,
            (Some(rate_in), Some(rate_out)) if queue.falls_behind(rate_in - rate_out) => Self::Growing,
            (Some(_), Some(_)) => Self::Ok,
            _ => Self::Unknown,
        }
    }

    /// Whether consumers are there and get nothing done.
    pub fn is_wedged(self) -> bool {
        matches!(self, Self::Stuck | Self::Poison | Self::Rejecting)
    }
}

impl Activity {
    /// The count of consumers trails, so a message that one holds shows it first.
    fn is_left_alone(&self) -> bool {
        self.ready > Some(0) && self.unacknowledged == Some(0) && self.consumers == Some(0)
    }

    /// Whether more was handed out than the consumers hold, so that with no acknowledgement they have rejected it.
    fn lets_deliveries_go(&self) -> bool {
        let Some(delivered) = self.rate_delivered.filter(|rate| *rate >= 1.0) else { return false };
        // The counts and the rates are of different moments, so the margin is wide.
        self.consumers > Some(0) && delivered * SAMPLE_SECONDS > 2.0 * self.unacknowledged.unwrap_or_default() as f64
    }

    /// Rates jitter, so a surplus counts only if it is a twentieth, and a sample's worth of it really waits.
    fn falls_behind(&self, surplus: f64) -> bool {
        let is_more_than_jitter = Some(surplus * 20.0) > self.rate_in;
        is_more_than_jitter && self.ready.unwrap_or_default() as f64 >= surplus * SAMPLE_SECONDS
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{Activity, Condition, QueueVitals};

    #[rstest]
    #[case::keeps_up([3, 10, 2], [100.0, 99.0, 99.0], Condition::Ok)]
    #[case::falls_behind([900, 10, 2], [100.0, 60.0, 60.0], Condition::Growing)]
    #[case::holds_and_has_no_history([900, 1, 1], [0.0; 3], Condition::Unknown)]
    #[case::dead_letters_all([0, 0, 1], [30.0, 0.0, 30.0], Condition::Rejecting)]
    #[case::abandoned([9, 0, 0], [1.0, 0.0, 0.0], Condition::Unconsumed)]
    #[case::just_peeked_at([900, 0, 0], [0.0, 0.0, 180.0], Condition::Unconsumed)]
    #[case::polled([9, 0, 0], [0.0, 1.0, 1.0], Condition::Ok)]
    #[case::quiet([0, 0, 1], [0.0; 3], Condition::Idle)]
    fn a_reading_gets_its_condition(#[case] counts: [u64; 3], #[case] rates: [f64; 3], #[case] expected: Condition) {
        let [ready, unacknowledged, consumers] = counts.map(Some);
        let [rate_in, rate_out, rate_delivered] = rates.map(Some);
        let activity =
            Activity { ready, unacknowledged, consumers, rate_in, rate_out, rate_delivered, ..Activity::default() };
        let vitals = QueueVitals { now: serde_json::from_str(r#"{"name": "q"}"#).unwrap(), history: None };
        assert_eq!(Condition::of(&activity, &vitals), expected);
    }
}
