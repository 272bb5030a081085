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

mod saved_messages {
    use lagomorph::amqp::{Originals, SaveFile, SavedFile, SavedMessage};

    use super::*;

    const SAMPLE: &str = include_str!("../../fixtures/formats/messages-1.jsonl");

    /// Reads a file and writes it again.
    fn rewrite(content: impl AsRef<[u8]>) -> lagomorph::Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        SavedFile::open(&file)?.messages()?.map(|saved| Ok(saved?.to_line()? + "\n")).collect()
    }

    #[test]
    fn the_sample_opens_whole() {
        assert_eq!(rewrite(SAMPLE).unwrap(), SAMPLE);
        let last = SavedMessage::from_line(SAMPLE.lines().last().unwrap()).unwrap();
        assert_eq!((&*last.queue, last.message.routing_key_bytes()), ("parked", &b"k\xff"[..]));
        assert_eq!(last.message.body(), b"\x1f\x8b\x08\0");
        assert_eq!(last.message.header("large"), Some(json!(9_007_199_254_740_993_i64)));
        assert_eq!(last.message.header("decimal"), Some(json!(19.99)));
        assert_eq!(last.message.header("int16"), Some(json!(-32768)));
    }

    #[rstest]
    #[case::windows(format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")).into())]
    #[case::blank_lines(format!("\n{}", SAMPLE.replace('\n', "\n \n")).into())]
    #[case::no_last_line_end(SAMPLE.trim_end().into())]
    #[case::joined_from_windows(SAMPLE.replace("{\"lagomorph_", "\u{feff}{\"lagomorph_").into())]
    #[case::utf16(format!("\u{feff}{SAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect())]
    fn it_opens_as_people_save_it(#[case] content: Vec<u8>) {
        assert_eq!(rewrite(content).unwrap(), SAMPLE);
    }

    #[rstest]
    #[case(r#""lagomorph_message":1"#, r#""lagomorph_message":2"#, "reads up to 1; upgrade Lagomorph")]
    #[case(r#""lagomorph_message":1,"#, "", "it is not a saved message")]
    #[case(r#","body":"""#, "", "`body` is missing")]
    #[case(r#""body":"""#, r#""body":{"secret":1}"#, "`body` must be a string")]
    #[case(r#""body":"""#, r#""body":"","body":"secret""#, "`body` is there twice")]
    #[case(r#""body":""}"#, r#""body":"secret"#, "it ends too early")]
    #[case("{", "{\n", "as `jq -c` writes it")]
    #[case("properties", "propertys", "`propertys` is no part of a saved message")]
    #[case("{}", r#"{"priority":256}"#, "`properties.priority` must be a whole number from 0 to 255")]
    #[case("{}", r#"{"expiration":"secret"}"#, "`properties.expiration` must be milliseconds")]
    #[case("{}", r#"{},"headers":{"a":[{"int8":128}]}"#, "`headers.a.0` must be a whole number from -128 to 127")]
    #[case("{}", r#"{},"headers":{"a":{"b":"secret"}}"#, "`headers.a` is an object that names no type")]
    #[case("{}", r#"{},"headers":{"a":{"raw":"ZA=="}}"#, "`headers.a` is not the bytes of one AMQP value")]
    fn a_damaged_line_is_named(#[case] sound: &str, #[case] damaged: &str, #[case] cause: &str) {
        let mut lines: Vec<_> = SAMPLE.lines().map(String::from).collect();
        lines[1] = lines[1].replacen(sound, damaged, 1);
        let error = rewrite(lines.join("\n")).unwrap_err().to_string();
        assert!(error.contains(": line 2: ") && error.contains(cause) && !error.contains("secret"), "{error}");
    }

    #[rstest]
    fn a_file_that_exists_is_left_as_it_is(#[values(Originals::Kept, Originals::Removed)] originals: Originals) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("dead.jsonl");
        let first = SaveFile::create(&path, originals).unwrap();
        assert!(SaveFile::create(&path, originals).unwrap_err().to_string().contains("another run"));
        drop(first);
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);

        std::fs::write(&path, SAMPLE).unwrap();
        assert!(SaveFile::create(&path, originals).unwrap_err().to_string().contains("never overwritten"));
        assert_eq!(std::fs::read_to_string(&path).unwrap(), SAMPLE);
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[rstest]
    fn a_save_that_found_nothing_can_be_run_again(#[values(Originals::Kept, Originals::Removed)] originals: Originals) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("dead.jsonl");
        for _ in 0..2 {
            SaveFile::create(&path, originals).unwrap().finish().unwrap();
            assert_eq!(std::fs::read_to_string(&path).unwrap(), "");
        }
    }

    #[test]
    fn a_file_that_appears_during_a_save_is_left_as_it_is() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("dead.jsonl");
        let file = SaveFile::create(&path, Originals::Kept).unwrap();
        std::fs::write(&path, "theirs").unwrap();
        assert!(file.finish().unwrap_err().to_string().contains("never overwritten"));
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "theirs");
    }

    #[test]
    fn an_unfinished_file_keeps_its_whole_lines_wherever_it_was_cut() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("dead.jsonl");
        std::fs::write(folder.path().join("dead.jsonl.lagomorph-unfinished"), "").unwrap();
        let first_line = SAMPLE.find('\n').unwrap() + 1;
        for cut in (first_line..SAMPLE.len()).step_by(7).chain([SAMPLE.len() - 1]) {
            std::fs::write(&path, &SAMPLE.as_bytes()[..cut]).unwrap();
            let whole = SAMPLE.as_bytes()[..=cut].iter().filter(|byte| **byte == b'\n').count();
            assert_eq!(SaveFile::create(&path, Originals::Removed).unwrap().earlier(), whole as u64);
            let expected: String = SAMPLE.split_inclusive('\n').take(whole).collect();
            assert_eq!(std::fs::read_to_string(&path).unwrap(), expected);
        }
    }
}
