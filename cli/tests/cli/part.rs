//! A part of a topology, on top of the rest.

use rstest::rstest;

use crate::support::{Ran, run_with};

const BASE: &str = "
exchanges: [{name: events, type: topic}, {name: dead, type: direct}]
queues:
  - {name: theirs, arguments: {x-dead-letter-exchange: nowhere}}
  - {name: app}
  - {name: parked}
  - {name: mine, arguments: {x-max-length: 1}}
bindings:
  - {source: dead, destination: parked, destination_type: queue, routing_key: k}
  - {source: events, destination: app, destination_type: queue, routing_key: k}
policies: [{name: dlx, pattern: ^app$, definition: {dead-letter-exchange: dead}}]
";

fn part(key: &str) -> String {
    format!(
        "queues: [{{name: mine, durable: true, arguments: {{x-dead-letter-exchange: dead}}}}]
bindings: [{{source: events, destination: mine, destination_type: queue, routing_key: {key}}}]"
    )
}

fn run(part: &str, line: &str) -> Ran {
    run_with(&[("base.yaml", BASE), ("part.yaml", part)], line)
}

#[test]
fn a_sound_part_passes_though_it_fails_alone_and_so_does_its_base() {
    assert_eq!((run(&part("k"), "audit part.yaml").code, run("", "audit base.yaml").code), (1, 1));
    let ran = run(&part("k"), "audit part.yaml --against base.yaml --fail-on warning");
    assert!(ran.code == 0 && ran.stdout.contains("left out as already in the --against source"), "{ran:?}");
}

#[test]
fn a_finding_points_into_the_part_and_its_trace_runs() {
    let ran = run(&part("other"), "audit part.yaml --against base.yaml");
    assert!(ran.code == 1 && ran.stdout.contains("--> part.yaml:1:") && !ran.stdout.contains("theirs"), "{ran:?}");
    let command = ran.stdout.split("see it: lagomorph ").nth(1).unwrap().lines().next().unwrap();
    assert!(run(&part("other"), command).stdout.contains("Lost: unroutable at `dead`"));
}

#[rstest]
#[case::a_queue_of_the_base(
    "policies: [{name: dlx, pattern: ^app$, definition: {dead-letter-exchange: gone}}]",
    "dangling-route"
)]
#[case::a_policy_of_the_base(
    "policies: [{name: cap, pattern: ^app$, priority: 5, definition: {max-length: 9}}]",
    "policy-shadowed"
)]
#[case::a_fault_that_it_adopts(
    "queues: [{name: theirs, arguments: {x-dead-letter-exchange: nowhere}}]",
    "dangling-route"
)]
fn what_the_part_does_to_the_base_is_its_finding(#[case] part: &str, #[case] rule: &str) {
    let report = run(part, "audit part.yaml --against base.yaml --format json").json();
    let alarms = report["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] != "note");
    assert_eq!(Vec::from_iter(alarms.map(|finding| &finding["rule"])), [rule]);
}

#[test]
fn a_policy_of_the_part_counts_over_what_a_capture_reports() {
    let part = "policies: [{name: all, pattern: '', priority: 99, definition: {max-length: 7}}]";
    let capture: serde_json::Value =
        serde_json::from_str(include_str!("../../../fixtures/formats/capture-1.json")).unwrap();
    let queue = &capture["definitions"]["queues"][0];
    let [vhost, name] = ["vhost", "name"].map(|field| queue[field].as_str().unwrap());
    let line = format!("explain part.yaml --against capture.json --vhost {vhost} --queue {name}");
    let ran = run_with(&[("capture.json", &capture.to_string()), ("part.yaml", part)], &line);
    assert!(ran.stdout.contains("7, from policy `all`"), "{ran:?}");
}
