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
