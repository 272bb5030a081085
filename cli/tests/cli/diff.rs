//! `diff`.

use serde_json::{Value, json};

use crate::support::Sandbox;

fn definitions(keys: [&str; 2], more_policies: &str) -> String {
    let [billing, audit] = keys;
    format!(
        "exchanges: [{{name: events, type: topic}}, {{name: dead, type: fanout}}]
queues: [{{name: orders}}, {{name: billing}}, {{name: audit}}, {{name: parked}}]
bindings:
  - {{source: events, destination: orders, destination_type: queue, routing_key: 'order.#'}}
  - {{source: events, destination: billing, destination_type: queue, routing_key: '{billing}'}}
  - {{source: events, destination: audit, destination_type: queue, routing_key: '{audit}'}}
  - {{source: dead, destination: parked, destination_type: queue, routing_key: ''}}
policies:
  - {{name: dlx, pattern: ^orders$, priority: 1, definition: {{dead-letter-exchange: dead}}}}
{more_policies}"
    )
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let cap = "  - {name: cap, pattern: ^orders$, priority: 2, definition: {max-length: 100}}";
    sandbox.write("old.yaml", definitions(["order.eu.created", "order.paid"], ""));
    sandbox.write("new.yaml", definitions(["order.us.created", "order.*"], cap));
    sandbox
}

#[test]
fn a_diff_says_what_happens_to_messages() {
    let ran = sandbox().run(&["diff", "old.yaml", "new.yaml"]);
    assert_eq!((ran.code, &*ran.stderr), (0, ""));
    insta::assert_snapshot!(ran.stdout);
}

#[test]
fn json_has_a_witness() {
    let ran = sandbox().run(&["diff", "old.yaml", "new.yaml", "--format", "json"]);
    let effect = &serde_json::from_str::<Value>(&ran.stdout).unwrap()["effects"][0];
    assert_eq!(
        (&effect["kind"], &effect["witness"]["routing_key"]),
        (&json!("route_lost"), &json!("order.eu.created"))
    );
}

#[test]
fn equal_sources_have_no_effect() {
    let ran = sandbox().run(&["diff", "old.yaml", "old.yaml"]);
    assert_eq!((ran.code, &*ran.stdout), (0, "no effect on messages\n"));
}

#[test]
fn standard_input_is_only_one_source() {
    let ran = Sandbox::new().run(&["diff", "-", "-"]);
    assert!(ran.code == 2 && ran.stderr.contains("only one"), "{ran:?}");
}

#[test]
fn a_finding_that_stays_is_neither_added_nor_removed() {
    let sandbox = Sandbox::new();
    for name in ["old", "new"] {
        let policy = format!("{{name: {name}, pattern: q, definition: {{dead-letter-exchange: amq.fanout}}}}");
        sandbox.write(&format!("{name}.yaml"), format!("queues: [{{name: q}}]\npolicies: [{policy}]"));
    }
    assert_eq!(sandbox.run(&["diff", "old.yaml", "new.yaml"]).stdout, "no effect on messages\n");
}

/// Each further `*` doubles the steps that it takes to see that the second pattern covers the first.
fn hard_to_check(stars: usize) -> String {
    let (narrow, wide) = (format!("#.a{}", ".*".repeat(stars)), format!("{}#", "*.".repeat(stars + 1)));
    format!(
        "exchanges: [{{name: events, type: topic, durable: true}}, {{name: dead, type: topic, durable: true}}]
queues: [{{name: work, durable: true, arguments: {{x-dead-letter-exchange: dead}}}}, {{name: parked, durable: true}}]
bindings:
  - {{source: events, destination: work, destination_type: queue, routing_key: '{narrow}'}}
  - {{source: dead, destination: parked, destination_type: queue, routing_key: '{wide}'}}"
    )
}

#[test]
fn more_effort_finishes_a_search_as_the_finding_advises() {
    let sandbox = Sandbox::new();
    sandbox.write("old.yaml", "vhosts: [{name: /}]\nqueues: [{name: parked, durable: true}]");
    let gives_up = |line: &str| {
        let ran = sandbox.run(&line.split(' ').collect::<Vec<_>>());
        assert!(ran.code < 2, "{ran:?}");
        ran.stdout.contains("Raise `--effort`")
    };
    for stars in 8..30 {
        sandbox.write("new.yaml", hard_to_check(stars));
        if gives_up("diff old.yaml new.yaml") {
            break;
        }
    }
    for command in ["diff old.yaml new.yaml", "plan new.yaml --against old.yaml"] {
        assert!(gives_up(command), "{command}");
        assert!(!gives_up(&format!("{command} --effort 8")), "{command}");
    }
}

#[test]
fn a_queue_behind_a_federation_link_is_in_its_own_vhost() {
    let apart = "
vhosts: [{name: up}, {name: down}]
queues: [{vhost: down, name: q, durable: true}]
bindings: [{vhost: down, source: amq.topic, destination: q, destination_type: queue, routing_key: k}]
parameters: [{vhost: down, component: federation-upstream, name: u, value: {uri: 'amqp:///up'}}]";
    let policy = "policies: [{vhost: down, name: p, pattern: topic, definition: {federation-upstream: u}}]";
    let sandbox = crate::support::Sandbox::new();
    sandbox.write("old.yaml", format!("{apart}\n{policy}"));
    sandbox.write("new.yaml", apart);
    let said = sandbox.line("diff old.yaml new.yaml").stdout;
    assert!(said.contains("`k` on `amq.topic` in vhost `up` will no longer reach `q` in vhost `down`\n"), "{said}");
}
