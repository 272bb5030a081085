//! The client against what real brokers answered. `tests/record.sh` makes the recordings.

use futures_lite::future::block_on;
use lagomorph::api::{AppliedPolicy, QueueType};
use lagomorph::error::TopologyErrorKind;
use lagomorph::replay::Replay;
use lagomorph::{Capture, Client, Error};
use lagomorph_tests::scenarios::{self, SECRET};
use rstest::rstest;
use serde_json::{Value, json};

fn recording(version: &str, name: &str) -> String {
    std::fs::read_to_string(format!("{}/../fixtures/recordings/{version}/{name}.json", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn replay(version: &str, name: &str) -> Client<Replay> {
    Replay::client(&recording(version, name)).unwrap().vhost("shop")
}

fn capture(version: &str, user: &str) -> Capture {
    let client = replay(version, &format!("capture-{user}"));
    let capture = client.capture().call().unwrap();
    client.transport().finish().unwrap();
    capture
}

#[rstest]
fn declarations_and_refusals(#[values("4.2.5", "3.13.7")] version: &str) {
    let client = replay(version, "provision");
    scenarios::provision(&client).unwrap();
    scenarios::refusals(&client);
    client.transport().finish().unwrap();
    assert!(!recording(version, "provision").contains(SECRET));
}

#[test]
fn a_call_can_be_awaited_on_another_thread() {
    let future = replay("4.2.5", "capture-administrator").capture().into_future();
    let awaited = std::thread::spawn(|| block_on(future)).join().unwrap().unwrap();
    assert_eq!(awaited, capture("4.2.5", "administrator"));
}

#[test]
fn a_replay_fails_on_an_unused_or_unexpected_request() {
    let client = replay("4.2.5", "provision");
    assert!(client.transport().finish().unwrap_err().to_string().contains("unused"));
    assert!(client.cluster_name().call().is_err());
    assert!(client.transport().finish().unwrap_err().to_string().contains("got GET /api/cluster-name"));
}

#[rstest]
#[case("4.2.5", json!({ "operator_policy": "ceiling" }))]
#[case("3.13.7", json!({}))]
fn a_capture_file_tells_no_policy_from_an_unknown_one(#[case] version: &str, #[case] operator_policy: Value) {
    let file: Value = serde_json::from_str(&capture(version, "administrator").to_json()).unwrap();
    let mut audit = json!({ "vhost": "shop", "name": "audit", "type": "classic", "policy": null });
    audit.as_object_mut().unwrap().extend(operator_policy.as_object().unwrap().clone());
    assert_eq!(file["observations"]["queues"][0], audit);
    assert_eq!(file["lagomorph_capture"], 1);
    assert_eq!(file["broker"]["version"], version);
    assert_eq!(file["missing"], json!([]));
}

#[rstest]
fn a_capture_reads_back(
    #[values("4.2.5", "3.13.7")] version: &str,
    #[values("administrator", "monitoring")] user: &str,
) {
    let capture = capture(version, user);
    assert_eq!(Capture::from_json(&capture.to_json()).unwrap(), capture);
    let orders = &capture.observations.queues[2];
    assert_eq!((&orders.kind, &orders.policy), (&Some(QueueType::Quorum), &AppliedPolicy::Named("cap".into())));
    assert_eq!(orders.members.as_ref().map(Vec::len), Some(1));
}

#[test]
fn a_capture_does_not_depend_on_the_brokers_order() {
    let mut reversed: Value = serde_json::from_str(&recording("4.2.5", "capture-administrator")).unwrap();
    for exchange in reversed["exchanges"].as_array_mut().unwrap() {
        let sections = exchange["response"]["json"].as_object_mut().unwrap().values_mut();
        sections.filter_map(Value::as_array_mut).for_each(|section| section.reverse());
    }
    let reordered = Replay::client(&reversed.to_string()).unwrap().capture().call().unwrap();
    assert_eq!(reordered.to_json(), capture("4.2.5", "administrator").to_json());
}

#[rstest]
#[case(r#"{"lagomorph_capture": 2}"#, "upgrade Lagomorph")]
#[case(r#"{"lagomorph_capture": 1, "broker": {"version": 4}}"#, "damaged at `broker.version`")]
#[case(r#"{"queues": []}"#, "no version number")]
#[case("{", "is not JSON")]
fn a_bad_capture_is_refused(#[case] text: &str, #[case] why: &str) {
    let Err(Error::Topology(error)) = Capture::from_json(text) else { panic!("accepted") };
    assert_eq!(error.kind, TopologyErrorKind::StoredFile);
    assert!(error.message.contains(why), "{error}");
}
