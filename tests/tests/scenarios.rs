//! The model against what a real broker did with each file of `fixtures/scenarios`.

use lagomorph_analysis::{LossReason, Publish, QueueName, Topology, Trace};
use serde_json::{Value, json};

fn scenarios() -> Vec<(String, Value, Topology)> {
    let read = |file: std::io::Result<std::fs::DirEntry>| {
        let path = file.unwrap().path();
        let scenario: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let topology = Topology::parse(&scenario["definitions"].to_string()).unwrap();
        (path.file_stem().unwrap().display().to_string(), scenario, topology)
    };
    std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/scenarios")).unwrap().map(read).collect()
}

fn trace(topology: &Topology, message: &Value, rejecting: &Value) -> Trace {
    let mut publish: Publish = serde_json::from_value(message.clone()).unwrap();
    publish.reject = serde_json::from_value::<Option<_>>(rejecting.clone()).unwrap().unwrap_or_default();
    let trace = topology.trace(&publish).unwrap();
    assert!(!trace.truncated && trace.unknown.is_empty(), "{message}: {:?}", trace.unknown);
    trace
}

fn names(queues: &[QueueName]) -> Value {
    let mut names: Vec<_> = queues.iter().map(|queue| &queue.name).collect();
    names.sort();
    json!(names)
}

#[test]
fn every_probe_reaches_the_queues_that_the_broker_chose() {
    let mut probes = 0;
    for (name, scenario, topology) in scenarios() {
        for probe in scenario["probes"].as_array().unwrap() {
            assert_eq!(names(&trace(&topology, probe, &Value::Null).delivered_to), probe["queues"], "{name}: {probe}");
            probes += 1;
        }
    }
    assert!(probes >= 100, "only {probes} probes");
}

#[test]
fn every_message_meets_the_fate_that_the_broker_gave_it() {
    let mut fates = 0;
    for (name, scenario, topology) in scenarios() {
        let Some(fate) = scenario.get("fate") else { continue };
        let trace = trace(&topology, &fate["publish"], &fate["consumer_rejects"]);
        let lost = |reason| trace.drops.iter().any(|loss| loss.reason == reason);
        let (outcome, rests_in) = match () {
            _ if trace.loops => ("loops-forever", json!([])),
            _ if !trace.rests_in.is_empty() => ("rests", names(&trace.rests_in)),
            _ if lost(LossReason::Cycle) => ("dropped-by-cycle-detection", json!([])),
            _ if lost(LossReason::Unroutable) => ("dropped-unroutable", json!([])),
            _ => ("dropped-otherwise", json!([])),
        };
        assert_eq!((&json!(outcome), &rests_in), (&fate["outcome"], &fate["rests_in"]), "{name}");
        fates += 1;
    }
    assert!(fates >= 32, "only {fates} fates");
}
