//! `report`. The browser tests click through the page.

use serde_json::{Value, json};

use crate::support::Sandbox;

fn embedded(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn a_report_is_written_whatever_it_finds() {
    let sandbox = Sandbox::with_shop();
    let ran = sandbox.run(&["report", "shop.json", "--output", "shop.html", "--label", "</script> & co"]);
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, "", ""));
    let data = embedded(&std::fs::read_to_string(sandbox.path("shop.html")).unwrap());
    assert_eq!(data["title"], "</script> & co");
    assert_eq!(["nodes", "edges", "findings"].map(|list| data[list].as_array().unwrap().len()), [12, 13, 5]);
}

#[test]
fn a_long_witness_is_cut_and_says_so() {
    let waiting = |at: usize| {
        let next = format!("q{}", (at + 1) % 150);
        json!({"name": format!("q{at}"),
               "arguments": {"x-message-ttl": 1, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": next}})
    };
    let sandbox = Sandbox::new();
    sandbox.write("ring.json", json!({"queues": (0..150).map(waiting).collect::<Value>()}).to_string());
    let finding = &embedded(&sandbox.run(&["report", "ring.json", "--output", "-"]).stdout)["findings"][0];
    assert_eq!((finding[8].as_array().unwrap().len(), &finding[9]), (100, &json!(true)));
}

#[test]
fn a_wide_witness_keeps_the_way_to_its_loss() {
    let names = || (0..300).map(|at| format!("q{at}")).chain(["z".into()]);
    let queue = |name: String| {
        let arguments = if name == "z" { json!({"x-dead-letter-exchange": "dlx"}) } else { json!({}) };
        json!({"name": name, "arguments": arguments})
    };
    let binding = |name| json!({"source": "all", "destination": name, "destination_type": "queue", "routing_key": "k"});
    let definitions = json!({
        "exchanges": [{"name": "all", "type": "direct"}, {"name": "dlx", "type": "direct"}],
        "queues": names().map(queue).collect::<Value>(),
        "bindings": names().map(binding).collect::<Value>(),
    });
    let sandbox = Sandbox::new();
    sandbox.write("wide.json", definitions.to_string());
    let data = embedded(&sandbox.run(&["report", "wide.json", "--output", "-"]).stdout);
    let hops = &data["findings"][0][8];
    let end = &data["strings"][hops[2][6].as_u64().unwrap() as usize];
    assert_eq!((hops.as_array().unwrap().len(), &hops[2][0], end), (100, &json!(1), &json!("dropped")));
}

#[test]
fn no_output_holds_a_secret_or_a_terminal_escape() {
    let sandbox = Sandbox::new();
    let name = "red\u{1b}[31m";
    let uri = "amqp://admin:hunter2@";
    let shovel = json!({"src-uri": uri, "src-queue": name, "dest-uri": uri, "dest-queue": name});
    let definitions = json!({
        "users": [{"name": "admin", "password": "hunter2", "tags": []}],
        "queues": [{"name": name}],
        "parameters": [{"component": "shovel", "name": "round", "value": shovel}],
    });
    sandbox.write("in.json", definitions.to_string());
    for line in ["report --output -", "graph --format dot", "graph --format mermaid", "graph --format json"] {
        let text = sandbox.run(&line.split(' ').chain(["in.json"]).collect::<Vec<_>>()).stdout;
        assert!(text.contains("31m") && !text.contains("hunter2") && !text.contains('\u{1b}'), "{line}");
    }
}

#[test]
fn a_report_holds_the_findings_that_are_hidden() {
    let sandbox = Sandbox::with_shop();
    sandbox.write("lagomorph.toml", "[[suppress]]\nrule = 'retry-ring'\nreason = 'intended'");
    sandbox.run(&["audit", "shop.json", "--write-baseline", "known.json"]);
    let data = embedded(&sandbox.run(&["report", "shop.json", "--baseline", "known.json", "--output", "-"]).stdout);
    let cause = |hidden: &Value| data["strings"][hidden[1].as_u64().unwrap() as usize].as_str().unwrap();
    let mut causes: Vec<_> = data["hidden"].as_array().unwrap().iter().map(cause).collect();
    causes.sort_unstable();
    assert_eq!(causes, ["baseline", "baseline", "baseline", "baseline", "suppression"]);
    assert_eq!(data["findings"], json!([]));
}
