//! Saved plans, held to files that stand in for the broker. Applying one is in the live suite.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::Sandbox;

fn queue(vhost: &str, name: &str) -> Value {
    json!({"vhost": vhost, "name": name, "durable": true})
}

fn cap(name: &str, pattern: &str, most: u32) -> Value {
    json!({"vhost": "v", "name": name, "pattern": pattern, "definition": {"max-length": most}})
}

fn binding(queue: &str) -> Value {
    json!({"vhost": "v", "source": "amq.topic", "destination": queue, "destination_type": "queue", "routing_key": "k"})
}

fn broker() -> Value {
    json!({
        "vhosts": [{"name": "v"}, {"name": "w"}],
        "global_parameters": [{"name": "internal_cluster_id", "value": "one"}],
        "queues": [queue("v", "a.work"), queue("v", "a.kept"), queue("v", "a.old"), queue("v", "b.work")],
        "bindings": [],
        "policies": [cap("a.cap", "^a.w", 10)],
    })
}

fn saved(flags: &str) -> Sandbox {
    let file = json!({
        "users": [{"name": "a.user", "tags": [], "password": "hunter2", "limits": {"max-channels": 5}}],
        "queues": [queue("v", "a.work"), queue("v", "a.kept"), queue("v", "a.new")],
        "bindings": [binding("a.new")],
        "policies": [cap("a.cap", "^a.w", 20)],
        "parameters": [{"vhost": "v", "component": "federation-upstream", "name": "a.up", "value": {"uri": "amqp://u:${UP}@far"}}],
    });
    let sandbox = Sandbox::new();
    sandbox.write("broker.json", broker().to_string());
    sandbox.write("file.json", file.to_string());
    let ran = sandbox.line(&format!("plan file.json --against broker.json --output plan.json {flags}"));
    assert!(ran.code == 0 && ran.stderr.contains("Applying it takes MQ_A_USER_PASSWORD, UP."), "{ran:?}");
    sandbox
}

#[rstest]
fn a_saved_plan_has_the_same_changes_and_no_secret(#[values("", "--prune", "--prune --only a.*")] flags: &str) {
    let sandbox = saved(flags);
    assert!(!sandbox.read("plan.json").contains("hunter2"));
    let changes =
        |line: &str| sandbox.line(&format!("plan {line} --against broker.json --format json")).json()["changes"].take();
    assert_eq!(changes("plan.json"), changes(&format!("file.json {flags}")));
}

#[rstest]
#[case("", "/policies/0", cap("a.cap", "^a.w", 11), "policy `a.cap` in `v` has changed")]
#[case("", "/policies/-", cap("other", "^x", 1), "policy `other` in `v` has appeared")]
#[case("", "/queues/-", queue("v", "a.new"), "queue `a.new` in `v` has appeared")]
#[case("", "/queues/-", queue("v", "a.worse"), "queue `a.worse` in `v` has appeared")]
#[case("", "/queues/1", queue("w", "a.kept"), "queue `a.kept` in `v` has gone")]
#[case("", "/global_parameters/0/value", json!("two"), "another cluster")]
#[case("--prune --only a.*", "/queues/-", queue("v", "a.stray"), "queue `a.stray` in `v` has appeared")]
#[case("--prune --only a.*", "/bindings/-", binding("a.old"), "has appeared")]
#[case("--prune --only a.*", "/queues/-", queue("v", "b.more"), "")]
#[case("--prune --only a.*", "/bindings/-", binding("b.work"), "")]
#[case("--prune", "/queues/-", json!({"vhost": "v", "name": "a.w1", "durable": false, "auto_delete": true}), "")]
#[case("--prune", "/queues/-", queue("w", "a.work"), "")]
#[case("", "/queues/-", queue("v", "a.stray"), "")]
fn it_is_refused_only_if_what_it_rests_on_has_changed(
    #[case] flags: &str,
    #[case] at: &str,
    #[case] value: Value,
    #[case] why: &str,
) {
    let sandbox = saved(flags);
    let mut later = broker();
    match at.strip_suffix("/-") {
        Some(section) => later.pointer_mut(section).unwrap().as_array_mut().unwrap().push(value),
        None => *later.pointer_mut(at).unwrap() = value,
    }
    sandbox.write("later.json", later.to_string());
    let ran = sandbox.line("plan plan.json --against later.json");
    assert!(ran.code == i32::from(!why.is_empty()) && ran.stdout.contains(why), "{ran:?}");
}

#[rstest]
#[case("plan plan.json --against broker.json --prune", "saved with another --prune")]
#[case("plan plan.json --against broker.json --only x", "saved with another --prune")]
#[case("audit plan.json", "this is a saved plan")]
#[case("plan . --against broker.json", "this is a saved plan")]
#[case("plan file.json --against broker.json --output -", "--output takes a file")]
fn a_saved_plan_is_not_taken_for_something_else(#[case] line: &str, #[case] words: &str) {
    let ran = saved("").line(line);
    assert!(ran.code == 2 && ran.stderr.contains(words), "{ran:?}");
}

#[test]
fn the_findings_that_the_review_let_pass_stay_accepted() {
    let sandbox = Sandbox::new();
    sandbox.write("broker.yaml", "vhosts: [{name: /}]");
    sandbox.write("file.yaml", "queues: [{name: q, durable: true, arguments: {x-dead-letter-exchange: gone}}]");
    let code = |line: &str| sandbox.line(&format!("plan {line} --against broker.yaml")).code;
    assert_eq!((code("file.yaml -o plan.json"), code("plan.json")), (1, 1));
    assert_eq!((code("file.yaml -o plan.json --fail-on never"), code("plan.json")), (0, 0));
    assert_eq!(code("plan.json --fail-on error"), 1);
}

#[test]
fn a_plan_that_cannot_be_applied_is_not_saved() {
    let sandbox = Sandbox::new();
    sandbox.write("broker.yaml", "queues: [{name: q, durable: true}]");
    sandbox.write("file.yaml", "queues: [{name: q, durable: false}]");
    assert_eq!(sandbox.line("plan file.yaml --against broker.yaml -o plan.json").code, 1);
    assert!(!sandbox.path("plan.json").exists());
}

#[test]
fn a_stricter_threshold_is_saved_with_the_plan() {
    let sandbox = Sandbox::new();
    sandbox.write("broker.yaml", "vhosts: [{name: /}]");
    sandbox.write("file.yaml", "queues: [{name: q, durable: true, arguments: {x-dead-letter-exchange: gone}}]");
    sandbox.write("lagomorph.toml", "[rules]\ndangling-route = 'warning'");
    let code = |line: &str| sandbox.line(&format!("plan {line} --against broker.yaml")).code;
    assert_eq!((code("file.yaml -o plan.json"), code("plan.json")), (0, 0));
    assert_eq!((code("file.yaml -o plan.json --fail-on warning"), code("plan.json")), (1, 1));
}

#[test]
fn a_later_consent_does_not_turn_a_migration_into_a_deletion() {
    let sandbox = Sandbox::new();
    sandbox.write("broker.yaml", "queues: [{name: q, durable: true}]");
    sandbox.write("file.yaml", "queues: [{name: q, durable: true, arguments: {x-queue-type: quorum}}]");
    sandbox.line("plan file.yaml --against broker.yaml --replace -o plan.json");
    for consent in ["--allow-data-loss", "--allow-data-loss-in q"] {
        let ran = sandbox.line(&format!("plan plan.json --against broker.yaml {consent}"));
        assert!(ran.stdout.contains("it is migrated"), "{ran:?}");
    }
}

#[rstest]
#[case::replaced("exchanges: [{name: x, type: direct, durable: true}]", "--replace")]
#[case::deleted("vhosts: [{name: /}]", "--prune")]
fn a_client_that_has_subscribed_since_the_review_is_not_cut_off(#[case] file: &str, #[case] flag: &str) {
    let broker = "exchanges: [{name: x, type: topic, durable: true}]";
    let client = "queues: [{name: amq.gen-1, durable: false}]\nbindings: [{source: x, destination: amq.gen-1, destination_type: queue, routing_key: k}]";
    let sandbox = Sandbox::new();
    sandbox.write("broker.yaml", broker);
    sandbox.write("later.yaml", format!("{broker}\n{client}"));
    sandbox.write("file.yaml", file);
    assert_eq!(sandbox.line(&format!("plan file.yaml --against broker.yaml {flag} -o plan.json")).code, 0);
    for plan in ["plan.json".into(), format!("file.yaml {flag}")] {
        let ran = sandbox.line(&format!("plan {plan} --against later.yaml"));
        assert!(
            ran.code == 1 && ran.stdout.contains("(--allow-data-loss-in x)") && !ran.stdout.contains("error["),
            "{ran:?}"
        );
        let ran = sandbox.line(&format!("plan {plan} --against later.yaml --allow-data-loss-in x"));
        assert!(ran.code == 0 && ran.stdout.contains("it goes with exchange"), "{ran:?}");
    }
}

#[test]
fn a_variable_may_bring_another_password_and_no_other_address() {
    let sandbox = Sandbox::new();
    sandbox.write("broker.yaml", "vhosts: [{name: /}]");
    sandbox.write("file.yaml", "parameters: [{component: federation-upstream, name: up, value: {uri: '${UP}'}}]");
    let plan = |line: &str, uri: &str| {
        sandbox.write("values.env", format!("UP={uri}"));
        sandbox.line(&format!("plan {line} --against broker.yaml --env-file values.env"))
    };
    assert_eq!(plan("file.yaml -o plan.json", "amqp://u:one@far/v").code, 0);
    assert_eq!(plan("plan.json", "amqp://u:two@far/v").code, 0);
    assert!(plan("plan.json", "amqp://u:one@far/w").stdout.contains("other settings than were reviewed"));
    assert!(plan("plan.json", "amqp://u:a/b@far/v").stdout.contains("Percent-encode"));
}

#[test]
fn secrets_in_odd_places_reach_neither_a_plan_nor_an_export_and_come_back_from_variables() {
    let state = json!({
        "vhosts": [{"name": "/", "description": "see amqp://u:SECRET@h"}],
        "global_parameters": [{"name": "api_token", "value": "SECRET"}, {"name": "cloud", "value": {"access_key": "SECRET"}}],
        "parameters": [{"component": "federation-upstream", "name": "up", "value": {"uri": "amqp://u:1234/SECRET@h"}}],
        "queues": [{"name": "q", "durable": true, "arguments": {"x-u": "http://wiki amqp://a:SECRET@h amqp://b:SECRET@i"}}],
    });
    let sandbox = Sandbox::new();
    sandbox.write("state.json", state.to_string());
    sandbox.write("empty.yaml", "vhosts: [{name: /, description: 'amqp://old:SECRET@h'}]");
    sandbox.line("plan state.json --against empty.yaml -o plan.json");
    sandbox.line("export state.json -o export.yaml --secrets values.env");
    assert!(!sandbox.read("export.yaml").contains("SECRET") && !sandbox.read("plan.json").contains("SECRET"));
    let ran = sandbox.line("plan export.yaml --against state.json --prune --check --env-file values.env");
    assert_eq!(ran.code, 0, "{ran:?}");
}
