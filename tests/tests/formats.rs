//! Files that an earlier release wrote. The samples in `fixtures/formats` never change: a new version adds one.

use lagomorph::Capture;
use lagomorph::autoscale::State;
use lagomorph::migrate::Record;
use lagomorph::provision::SavedPlan;
use lagomorph::replay::Recording;
use lagomorph_analysis::{Baseline, Source, Topology};
use lagomorph_tests::mutate::fixture;
use rstest::rstest;
use serde_json::{Value, json};

/// Reads a file and writes it again.
fn rewrite(marker: &str, text: &str) -> lagomorph::Result<Value> {
    let written = match marker {
        "lagomorph_capture" => Capture::from_json(text)?.to_json(),
        "lagomorph_topology" => Topology::parse(text)?.to_json(),
        "lagomorph_recording" => Recording::from_json(text)?.to_json(),
        "lagomorph_baseline" => Baseline::from_source(&Source::text("known.json", text))?.to_json(),
        "lagomorph_autoscaler_state" => State::from_json(text)?.to_json(),
        "lagomorph_plan" => SavedPlan::from_json(text)?.to_json(),
        "lagomorph_migration" => {
            let value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap();
            Record::from_value(&value)?.to_value().to_string()
        }
        other => panic!("nothing reads {other}"),
    };
    Ok(serde_json::from_str(&written).unwrap())
}

#[rstest]
fn a_sample_opens_whole_and_a_newer_version_is_refused(
    #[values(
        "capture-1",
        "capture-1-partial",
        "topology-1",
        "recording-1",
        "baseline-1",
        "autoscaler-state-1",
        "migration-1",
        "plan-1"
    )]
    name: &str,
) {
    let sample = fixture(format!("formats/{name}.json"));
    let marker = sample.as_object().unwrap().keys().find(|key| key.starts_with("lagomorph_")).unwrap();
    assert_eq!(rewrite(marker, &sample.to_string()).unwrap(), sample);
    let from_windows = format!("\u{feff}{sample:#}\n").replace('\n', "\r\n");
    assert_eq!(rewrite(marker, &from_windows).unwrap(), sample);

    let mut same_shape = sample.clone();
    same_shape[marker] = 2.into();
    for newer in [same_shape, json!({ marker: 2, "definitions": 7, "other": [] })] {
        let refusal = rewrite(marker, &newer.to_string()).unwrap_err().to_string();
        assert!(refusal.ends_with("format version 2, and this release reads up to 1; upgrade Lagomorph"), "{refusal}");
    }
}
