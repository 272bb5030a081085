use std::time::{Duration, SystemTime};

use fastrand::Rng;
use lagomorph::amqp::SavedMessage;
use lagomorph::api::{Definitions, Depth};
use lagomorph::autoscale::{Autoscaler, Load, Settings, State, Strategy};
use lagomorph::provision::{SavedPlan, Snapshot};
use lagomorph::replay::Replay;
use lagomorph_analysis::{AuditOptions, Baseline, Gate, Loader, Source, Topology};
use lagomorph_tests::mutate::{self, check, fixture, pick};
use serde_json::Value;

use crate::exercise::{analyse, plan};

const SHOP: &str = include_str!("../../../fixtures/shop.json");

fn json(value: &Value) -> String {
    format!("{value:#}")
}

fn damaged(rng: &mut Rng, name: &str, value: &Value, write: impl Fn(&Value) -> String) -> Option<Source> {
    Source::read(name, &*mutate::file(rng, value, write), u64::MAX).ok()
}

fn damaged_text(rng: &mut Rng, value: &Value) -> String {
    String::from_utf8_lossy(&mutate::file(rng, value, json)).into_owned()
}

/// Damages one of the originals, analyses it, and plans in both directions between the two.
fn topologies(cases: u64, name: &str, originals: &[Value], write: impl Fn(&Value) -> String) {
    let read = |value: &Value| {
        let source = Source::text("original.json", value.to_string());
        (
            Loader::new().load([source.clone()]).unwrap(),
            Source::snapshot(std::slice::from_ref(&source), "/").ok(),
            source,
        )
    };
    let originals: Vec<_> = originals.iter().map(|value| (value, read(value))).collect();
    check(cases, |rng| {
        let (value, (original, snapshot, original_source)) = pick(rng, &originals);
        let Some(source) = damaged(rng, name, value, &write) else { return false };
        let Ok(topology) = Loader::new().load([source.clone()]) else { return false };
        analyse(rng, &topology, original);
        if let Some(live) = snapshot.as_ref().filter(|_| rng.bool()) {
            plan(rng, &source, live);
        } else if let Ok(live) = Source::snapshot(&[source], "/") {
            plan(rng, original_source, &live).or_else(|| plan(rng, &Source::text("shop.json", SHOP), &live));
        }
        true
    });
}

#[test]
fn definitions_as_json() {
    topologies(120, "d.json", &mutate::definitions(), json);
}

#[test]
fn definitions_as_yaml() {
    topologies(50, "d.yaml", &mutate::definitions(), |value| serde_saphyr::to_string(value).unwrap());
}

#[test]
fn captures() {
    topologies(40, "c.json", &["formats/capture-1.json", "formats/capture-1-partial.json"].map(fixture), json);
}

#[test]
fn stored_topologies() {
    let store = |value: &Value| serde_json::from_str(&Topology::parse(&value.to_string()).unwrap().to_json()).unwrap();
    let mut stored: Vec<_> = mutate::definitions().iter().map(store).collect();
    // Only the sample has observations and remarks.
    stored.extend(vec![fixture("formats/topology-1.json"); 20]);
    topologies(80, "t.json", &stored, json);
}

#[test]
fn config() {
    let example = include_str!("../../../docs/gate.md").split("```toml").nth(1).unwrap().split("```").next().unwrap();
    let (config, shop): (Value, _) = (toml::from_str(example).unwrap(), Topology::parse(SHOP).unwrap());
    check(150, |rng| {
        // TOML cannot spell everything that JSON can.
        let source = damaged(rng, "lagomorph.toml", &config, |value| toml::to_string(value).unwrap_or(json(value)));
        let Some(gate) = source.and_then(|source| Gate::from_source(&source).ok()) else { return false };
        let mut options = AuditOptions::default();
        options.gate = gate;
        shop.audit(&options);
        true
    });
}

#[test]
fn saved_plans() {
    let sample = fixture("formats/plan-1.json");
    let live = Snapshot::from_definitions(&Definitions::from_value(&sample["basis"]).unwrap(), "/");
    check(150, |rng| {
        let Ok(saved) = SavedPlan::from_json(&damaged_text(rng, &sample)) else { return false };
        saved.resume(&live, |_| Some("secret".into())).is_ok_and(|plan| plan.steps().len() < 1000)
    });
}

#[test]
fn baselines() {
    let shop = Topology::parse(SHOP).unwrap();
    let known =
        serde_json::from_str(&Baseline::from_findings(&shop.audit(&AuditOptions::default()).findings).to_json())
            .unwrap();
    check(100, |rng| {
        let source = damaged(rng, "known.json", &known, json);
        let Some(baseline) = source.and_then(|source| Baseline::from_source(&source).ok()) else { return false };
        let mut options = AuditOptions::default();
        options.baseline = baseline;
        shop.audit(&options);
        true
    });
}

#[test]
fn autoscaler_states() {
    let stored = fixture("formats/autoscaler-state-1.json");
    check(1000, |rng| {
        let Ok(state) = State::from_json(&damaged_text(rng, &stored)) else { return false };
        let settings = Settings::new(*pick(rng, &[Strategy::backlog(1), Strategy::watermarks(9, 3, u32::MAX)]));
        let mut depth = Depth::default();
        (depth.ready, depth.unacknowledged) = (*pick(rng, &[0, 5, u64::MAX]), rng.u64(..2));
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(*pick(rng, &[0, 1_800_000_010, 1 << 36]));
        let replicas = *pick(rng, &[0, 3, u32::MAX]);
        let decision = Autoscaler::new(settings).unwrap().decide(&state, replicas, &Ok(Load::new(depth, None)), now);
        assert!((settings.min..=settings.max).contains(&decision.to), "{decision:?}");
        assert_eq!(State::from_json(&decision.state.to_json()).unwrap(), decision.state);
        true
    });
}

#[test]
fn recordings() {
    let recordings =
        ["administrator", "monitoring"].map(|user| fixture(format!("recordings/4.2.5/capture-{user}.json")));
    check(60, |rng| {
        let recording = pick(rng, &recordings);
        let Ok(client) = Replay::client(&damaged_text(rng, recording)) else { return false };
        let capture = client.capture().call();
        _ = client.transport().finish();
        capture.is_ok()
    });
}

#[test]
fn saved_messages() {
    let sample = include_str!("../../../fixtures/formats/messages-1.jsonl");
    let lines: Vec<Value> = sample.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    check(3000, |rng| {
        let line = pick(rng, &lines);
        let Ok(saved) = SavedMessage::from_line(&damaged_text(rng, line)) else { return false };
        let written = saved.to_line().unwrap();
        assert_eq!(SavedMessage::from_line(&written).unwrap().to_line().unwrap(), written);
        serde_json::to_string(&saved.message).unwrap();
        true
    });
}
