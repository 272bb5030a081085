use std::time::{Duration, SystemTime};

use lagomorph_core::api::Depth;
use lagomorph_core::autoscale::{Autoscaler, Load, Settings, State, Strategy, Target, TargetError, UnknownLoad};
use rstest::rstest;

fn at(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000 + seconds)
}

fn autoscaler(strategy: Strategy) -> Autoscaler {
    let mut settings = Settings::new(strategy);
    settings.min = 0;
    Autoscaler::new(settings).unwrap()
}

fn marks() -> Strategy {
    Strategy::watermarks(1000, 50, 2)
}

fn load(depth: Option<u64>) -> Result<Load, UnknownLoad> {
    depth.map(|depth| Load::new(Depth::new(depth, 0), None)).ok_or(UnknownLoad::NoQueue("q".into()))
}

/// The count after each reading of a time and a depth.
fn counts<const N: usize>(
    strategy: Strategy,
    mut state: State,
    mut replicas: u32,
    readings: [(u64, Option<u64>); N],
) -> [u32; N] {
    readings.map(|(seconds, depth)| {
        let decision = autoscaler(strategy).decide(&state, replicas, &load(depth), at(seconds));
        (state, replicas) = (State::from_json(&decision.state.to_json()).unwrap(), decision.to);
        replicas
    })
}

#[rstest]
#[case(marks(), 3, (1001, 0), None, 5, "above 1000")]
#[case(marks(), 3, (500, 501), None, 5, "depth 1001")]
#[case(marks(), 3, (1000, 0), None, 3, "between")]
#[case(marks(), 3, (50, 0), None, 3, "between")]
#[case(marks(), 3, (49, 0), None, 1, "below 50")]
#[case(marks(), 1, (0, 1), None, 1, "one replica is kept")]
#[case(marks(), 0, (1, 0), None, 1, "one replica is kept")]
#[case(marks(), 1, (0, 0), None, 0, "below 50")]
#[case(marks(), u32::MAX, (u64::MAX, 1), None, 10, "the maximum is 10")]
#[case(Strategy::backlog(100), 1, (201, 0), None, 3, "no known arrival rate")]
#[case(Strategy::backlog(100), 1, (201, 0), Some(10.0), 6, "300 more expected in 30s")]
#[case(Strategy::backlog(100), 1, (201, 0), Some(f64::NAN), 3, "no known arrival rate")]
#[case(Strategy::backlog(1), 1, (u64::MAX, 0), Some(f64::MAX), 10, "the maximum is 10")]
fn one_decision(
    #[case] strategy: Strategy,
    #[case] from: u32,
    #[case] depth: (u64, u64),
    #[case] rate: Option<f64>,
    #[case] to: u32,
    #[case] words: &str,
) {
    let decision =
        autoscaler(strategy).decide(&State::default(), from, &Ok(Load::new(Depth::new(depth.0, depth.1), rate)), at(0));
    assert!(decision.to == to && decision.reason.contains(words), "{decision:?}");
}

#[test]
fn a_change_waits_for_the_cooldown() {
    assert_eq!(counts(marks(), State::default(), 1, [0, 29, 30].map(|seconds| (seconds, Some(2000)))), [3, 3, 5]);
}

#[test]
fn the_first_message_does_not_wait_for_the_cooldown() {
    assert_eq!(counts(marks(), State::default(), 1, [(0, Some(0)), (1, Some(1))]), [0, 1]);
}

#[test]
fn scaling_down_waits_for_a_quiet_window() {
    let readings = [(0, Some(500)), (299, Some(0)), (300, Some(0)), (330, Some(0))];
    assert_eq!(counts(marks(), State::default(), 5, readings), [5, 5, 3, 1]);
    let readings = [(0, Some(500)), (100, Some(200)), (300, Some(0)), (400, Some(0))];
    assert_eq!(counts(Strategy::backlog(100), State::default(), 5, readings), [5, 5, 2, 0]);
}

#[test]
fn an_unknown_load_holds_and_is_no_quiet_time() {
    assert_eq!(counts(marks(), State::default(), 50, [(0, None)]), [50]);
    assert_eq!(
        counts(marks(), State::default(), 5, [(0, Some(500)), (400, None), (410, Some(0)), (700, Some(0))]),
        [5, 5, 5, 3]
    );
}

#[test]
fn a_cautious_start_keeps_what_it_finds_for_a_window() {
    assert_eq!(counts(marks(), State::cautious(), 5, [(0, Some(0)), (300, Some(0))]), [5, 3]);
}

/// When five replicas of an empty queue are first scaled down, by runs at these times that share a state file.
fn first_scale_down(mut stored: String, times: &[u64]) -> Option<u64> {
    let autoscaler = autoscaler(marks());
    times.iter().copied().find(|seconds| {
        let state = autoscaler.resume(State::from_json(&stored).unwrap(), at(*seconds));
        let decision = autoscaler.decide(&state, 5, &load(Some(0)), at(*seconds));
        stored = decision.state.to_json();
        decision.to < 5
    })
}

#[rstest]
#[case::the_first_run(&[0], None)]
#[case::each_minute(&[0, 60, 121, 179, 240, 300, 360], Some(300))]
#[case::a_pace_longer_than_the_window(&[0, 3600, 7205, 10_800], Some(7205))]
#[case::a_gap(&[0, 60, 120, 4000, 4060, 4120, 4180, 4240, 4300], Some(4300))]
#[case::a_gap_that_ends_as_the_window_does(&[0, 60, 120, 300], None)]
#[case::one_gap_after_another(&[0, 60, 120, 4000, 7000], None)]
#[case::a_new_pace(&[0, 60, 120, 720, 1320, 1920], Some(1920))]
#[case::a_run_by_hand_in_between(&[0, 60, 61, 120, 180, 240, 300], Some(300))]
fn a_gap_between_runs_is_no_quiet_time(#[case] times: &[u64], #[case] expected: Option<u64>) {
    assert_eq!(first_scale_down(State::default().to_json(), times), expected);
}

#[test]
fn a_stored_pace_is_kept_and_an_older_file_has_none() {
    let paced = include_str!("../../../fixtures/formats/autoscaler-state-1-paced.json");
    assert_eq!(State::from_json(paced).unwrap().to_json(), paced);
    assert_eq!(first_scale_down(paced.into(), &[600]), Some(600));
    let older = include_str!("../../../fixtures/formats/autoscaler-state-1.json");
    assert_eq!(first_scale_down(older.into(), &[600, 1200]), Some(1200));
}

#[test]
fn a_clock_that_is_set_back_holds_for_one_cooldown() {
    assert_eq!(counts(marks(), State::default(), 1, [9000, 0, 30].map(|seconds| (seconds, Some(2000)))), [3, 3, 5]);
}

#[rstest]
#[case(Strategy::watermarks(10, 10, 1), 1, 5, "leave a gap")]
#[case(Strategy::watermarks(10, 50, 1), 1, 5, "leave a gap")]
#[case(Strategy::watermarks(10, 1, 0), 1, 5, "step")]
#[case(Strategy::backlog(0), 1, 5, "backlog")]
#[case(marks(), 6, 5, "minimum")]
#[case(marks(), 0, 0, "maximum")]
fn contradictions_are_refused(#[case] strategy: Strategy, #[case] min: u32, #[case] max: u32, #[case] words: &str) {
    let mut settings = Settings::new(strategy);
    (settings.min, settings.max) = (min, max);
    assert!(Autoscaler::new(settings).unwrap_err().to_string().contains(words));
}

#[test]
fn somebody_elses_change_stands() {
    struct Contested;
    impl Target for Contested {
        fn replicas(&mut self) -> Result<u32, TargetError> {
            Ok(1)
        }
        fn scale(&mut self, _: u32, _: u32) -> Result<(), TargetError> {
            Err(TargetError::Changed(7))
        }
    }
    let decision = autoscaler(marks()).tick(&State::default(), &mut Contested, &load(Some(2000)), at(0)).unwrap();
    assert_eq!((decision.from, decision.to), (7, 7));
}

#[test]
fn the_first_state_format_opens_and_a_newer_one_is_refused() {
    let stored = include_str!("../../../fixtures/formats/autoscaler-state-1.json");
    assert_eq!(counts(marks(), State::from_json(stored).unwrap(), 3, [(29, Some(2000))]), [3]);
    assert_eq!(counts(marks(), State::from_json(stored).unwrap(), 3, [(299, Some(0)), (300, Some(0))]), [3, 1]);
    assert!(State::from_json(&stored.replace("state\": 1", "state\": 2")).unwrap_err().to_string().contains("upgrade"));
}

#[rstest]
#[case("", "is not JSON: it is empty")]
#[case("{\"needs\": [", "is not JSON: it ends too early")]
#[case("{\n\"é\": 1,}", "line 2, column 8: this autoscaler state file is not JSON: trailing comma")]
fn a_state_that_is_not_json_says_why(#[case] text: &str, #[case] words: &str) {
    let error = State::from_json(text).unwrap_err().to_string();
    assert!(error.ends_with(words), "{error}");
}
