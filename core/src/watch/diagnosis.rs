//! Tells a wedged queue from a healthy one.

use super::activity::Activity;
use super::condition::Condition;
use crate::status::QueueVitals;

/// The broker works out a rate over this many seconds.
const SAMPLE_SECONDS: f64 = 5.0;

pub(super) fn condition(queue: &Activity, vitals: &QueueVitals) -> Condition {
    if queue.is_stream() {
        return Condition::Stream;
    }
    let Some(depth) = queue.depth() else { return Condition::Unknown };
    if vitals.endless_redeliveries().is_some() {
        return Condition::Poison;
    }
    match vitals.stall() {
        Some(stall) if stall.is_stuck() => return Condition::Stuck,
        Some(stall) if stall.is_undecided() || !vitals.has_acknowledged() => return Condition::Holding,
        _ => {}
    }
    match (queue.rate_in, queue.rate_out) {
        (_, Some(0.0)) if queue.lets_deliveries_go() => Condition::Rejecting,
        (None | Some(0.0), None | Some(0.0)) if depth == 0 => Condition::Idle,
        (_, None | Some(0.0)) if queue.is_left_alone() && !vitals.is_polled() => Condition::Unconsumed,
        (_, Some(0.0)) if queue.unacknowledged > Some(0) && vitals.history.is_none() => Condition::Unknown,
        (_, Some(0.0)) if queue.unacknowledged > Some(0) && !vitals.has_acknowledged() => Condition::Holding,
        (Some(rate_in), Some(rate_out)) if queue.falls_behind(rate_in - rate_out) => Condition::Growing,
        (Some(_), Some(_)) => Condition::Ok,
        _ => Condition::Unknown,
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
        assert_eq!(super::condition(&activity, &vitals), expected);
    }
}
