//! `trace --expect`, and the ends that time and restarts bring.

use rstest::rstest;
use serde_json::json;

use crate::support::{Ran, Sandbox, run_with};

const TOPOLOGY: &str = "
exchanges: [{name: h, type: headers, durable: true}, {name: bus, type: fanout, durable: false}]
queues:
  - {name: gold, durable: true, arguments: {x-queue-type: quorum, x-dead-letter-exchange: '', x-dead-letter-routing-key: dead}}
  - {name: dead, durable: true, auto_delete: true}
  - {name: wait, durable: true, arguments: {x-message-ttl: 6000, x-expires: 2000, x-dead-letter-exchange: '', x-dead-letter-routing-key: dead}}
bindings:
  - {source: h, destination: gold, destination_type: queue, arguments: {tier: 1}}
  - {source: bus, destination: gold, destination_type: queue}
";

fn trace(flags: &str) -> Ran {
    run_with(&[("it.yaml", TOPOLOGY)], &format!("trace it.yaml {flags}"))
}

#[test]
fn it_gives_the_nearest_path_the_hop_and_the_smallest_changes() {
    let line = "trace shop.json --exchange events --routing-key order.eu.creatd --expect orders --expect billing.wait --expect refunds";
    let ran = Sandbox::with_shop().line(line);
    assert_eq!(ran.code, 1);
    insta::assert_snapshot!(ran.stdout);
}

#[test]
fn text_is_no_number() {
    let ran = trace("--exchange h --header tier=1 --expect gold --format json");
    let expected = &ran.json()["expected"][0];
    assert!(expected["why"].as_str().unwrap().contains("as text, and the binding wants a number"), "{expected}");
    assert_eq!((ran.code, &expected["remedies"][0]["headers"]), (1, &json!({"tier": 1})));
}

#[rstest]
#[case("--exchange bus --expect gold", 0, "if a restart removes it")]
#[case("--exchange bus --expect dead", 1, "Have a consumer of `gold` reject it.")]
#[case("--exchange bus --expect dead --requeue gold", 0, "if its last consumer leaves")]
#[case("--exchange bus --expect dead --expiration 500", 0, "after 500 ms, by its own TTL")]
#[case("--exchange amq.default --routing-key wait --expect dead", 1, "deleted with its messages")]
#[case("--exchange amq.default --routing-key wait --expect dead --expiration 500", 0, "It arrives in `dead`")]
fn the_exit_code_says_whether_it_arrives(#[case] flags: &str, #[case] code: i32, #[case] words: &str) {
    let ran = trace(flags);
    assert!(ran.code == code && ran.stdout.contains(words), "{ran:?}");
}

#[test]
fn a_misspelt_queue_is_an_error_and_no_verdict() {
    let ran = trace("--exchange bus --expect glod");
    assert!(ran.code == 2 && ran.stderr.contains("Did you mean `gold`?"), "{ran:?}");
}

#[test]
fn json_and_sarif_carry_a_fix() {
    let audit = |format: &str| run_with(&[("it.yaml", TOPOLOGY)], &format!("audit it.yaml --format {format}")).json();
    let fix = json!({"edits": [{"action": "set", "object": {"kind": "queue", "vhost": "/", "name": "wait"}, "key": "x-expires", "value": 66000}]});
    assert_eq!(audit("json")["findings"][0]["fix"], fix);
    assert_eq!(audit("sarif")["runs"][0]["results"][0]["properties"]["fix"], fix);
}

#[test]
fn an_upgrade_has_effects_of_its_own() {
    let file = "queues: [{name: q, durable: true, arguments: {x-queue-type: quorum}}, {name: m, durable: true}]\n\
                policies: [{name: ha, pattern: ^m, definition: {ha-mode: all}}]";
    let [old, new] = ["3.13.7", "4.2.5"].map(|version| format!("rabbit_version: {version}\n{file}"));
    let shown = run_with(&[("old.yaml", &old), ("new.yaml", &new)], "diff old.yaml new.yaml").stdout;
    assert!(
        shown.contains("`q` will have a delivery limit of 20") && shown.contains("`m` will keep one copy"),
        "{shown}"
    );
}

#[rstest]
fn real_frameworks_get_no_alarm(#[values("celery", "dramatiq", "moleculer", "symfony")] name: &str) {
    let export = format!("{}/../fixtures/frameworks/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let ran = Sandbox::new().run(&["audit", &export, "--fail-on", "warning"]);
    assert!(ran.code == 0 && !ran.stdout.contains(" 0 queues"), "{ran:?}");
}
