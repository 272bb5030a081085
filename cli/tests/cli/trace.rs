//! `trace` and `explain`.

use serde_json::{Value, json};

use crate::support::Sandbox;

fn stdout(line: &str) -> String {
    let ran = Sandbox::with_shop().run(&line.split(' ').collect::<Vec<_>>());
    assert_eq!((ran.code, &*ran.stderr), (0, ""));
    ran.stdout
}

#[test]
fn a_trace_is_a_tree() {
    let keys = ["order.eu.created", "order.eu.shipped --reject billing", "stock.recount", "order.created"];
    insta::assert_snapshot!(
        keys.map(|key| stdout(&format!("trace shop.json --exchange events --routing-key {key}"))).join("\n")
    );
}

#[test]
fn a_trace_has_the_promised_json() {
    let line = "trace shop.json --exchange events --routing-key order.eu.created --header CC=stock.low --reject orders --format json";
    let trace: Value = serde_json::from_str(&stdout(line)).unwrap();
    assert_eq!(trace["delivered_to"], json!([{"vhost": "shop", "name": "orders"}, {"vhost": "shop", "name": "stock"}]));
    assert_eq!(trace["rests_in"], json!([{"vhost": "shop", "name": "stock"}]));
    assert_eq!(trace["drops"], json!([{"reason": "unroutable", "at": "dead", "vhost": "shop"}]));
    assert_eq!((&trace["schema"], &trace["loops"], &trace["truncated"]), (&json!(1), &json!(false), &json!(false)));
}

#[test]
fn only_a_delivery_limit_ends_requeueing() {
    let sandbox = Sandbox::new();
    let trace = |kind: &str| {
        sandbox.write("one.yaml", format!("queues: [{{name: q, durable: true, arguments: {{x-queue-type: {kind}}}}}]"));
        sandbox.run(&["trace", "one.yaml", "--exchange", "", "--routing-key", "q", "--requeue", "q"]).stdout
    };
    let classic = trace("classic");
    assert!(classic.contains("stays here: it is redelivered without end"), "{classic}");
    assert!(classic.contains("Redelivered without end in: `q`") && !classic.contains("Rests in"), "{classic}");
    assert!(trace("quorum").contains("Lost: delivery_limit"));
    assert!(trace("stream").contains("rests here"));
}

#[test]
fn explain_says_who_lost() {
    let objects = ["--queue mail.send", "--queue orders", "--exchange events"];
    insta::assert_snapshot!(objects.map(|object| stdout(&format!("explain shop.json {object}"))).join("\n"));
}

#[test]
fn a_rule_needs_no_source() {
    assert!(stdout("explain --rule retry-ring").contains("x-death"));
    let ran = Sandbox::new().run(&["explain", "--rule", "retry-rings"]);
    assert!(ran.code == 2 && ran.stderr.contains("Did you mean `retry-ring`?"), "{ran:?}");
}
