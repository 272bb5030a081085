//! Which declarations of an existing queue or exchange the broker refuses, against what a diff foretells.

use lagomorph::Operation;
use lagomorph::api::{QueueType, Vhost};
use lagomorph::rules::keys::QUEUE_KEYS;
use lagomorph_analysis::{EffectKind, Topology};
use lagomorph_tests::live::TestVhost;
use serde_json::{Value, json};

fn declare(vhost: &TestVhost, section: &str, entry: &Value) -> lagomorph::Result<()> {
    vhost.raw(Operation::put([section, vhost.name(), entry["name"].as_str().unwrap()]).json(entry)).call().map(drop)
}

fn is_foretold(vhost: &TestVhost, old: Value, new: Value) -> bool {
    let version = vhost.overview().call().unwrap().rabbitmq_version;
    let [old, new] = [old, new].map(|mut state| {
        state["rabbit_version"] = json!(version);
        Topology::parse(&state.to_string()).unwrap()
    });
    old.diff(&new).effects.iter().any(|effect| effect.kind == EffectKind::DeclarationFails)
}

#[track_caller]
fn assert_agree(vhost: &TestVhost, section: &str, as_today: &Value, changed: &Value) {
    let is_refused = declare(vhost, section, as_today).is_err();
    assert_eq!(is_foretold(vhost, json!({section: [as_today]}), json!({section: [changed]})), is_refused, "{as_today}");
}

#[test]
#[ignore = "needs a broker"]
fn every_argument_and_flag_is_compared_as_the_broker_does() {
    let vhost = TestVhost::new("redeclared");
    for kind in ["classic", "quorum", "stream"] {
        let existing = json!({"name": kind, "durable": true, "arguments": {"x-queue-type": kind}});
        declare(&vhost, "queues", &existing).unwrap();
        for argument in QUEUE_KEYS.iter().map(|key| key.argument).chain(["team"]) {
            let mut declared = existing.clone();
            declared["arguments"][argument] = match argument {
                "x-dead-letter-exchange" => json!("dead"),
                // The broker refuses a key with no exchange before it compares anything.
                "x-dead-letter-routing-key" => continue,
                "x-overflow" => json!("reject-publish"),
                "x-dead-letter-strategy" => json!("at-most-once"),
                "x-max-age" => json!("1h"),
                "x-queue-mode" => json!("lazy"),
                "x-queue-leader-locator" | "x-queue-master-locator" => json!("client-local"),
                "x-queue-type" => json!(if kind == "classic" { "quorum" } else { "classic" }),
                "x-single-active-consumer" => json!(true),
                "x-queue-version" => json!(2),
                _ => json!(100),
            };
            assert_agree(&vhost, "queues", &declared, &existing);
        }
    }
    let queue = json!({"name": "classic", "durable": true});
    let exchange = json!({"name": "x", "type": "topic", "durable": true});
    declare(&vhost, "exchanges", &exchange).unwrap();
    for (section, existing, field, value) in [
        ("queues", &queue, "durable", json!(false)),
        ("queues", &queue, "auto_delete", json!(true)),
        ("queues", &queue, "arguments", json!({"x-queue-type": "classic"})),
        ("exchanges", &exchange, "type", json!("direct")),
        ("exchanges", &exchange, "durable", json!(false)),
        ("exchanges", &exchange, "auto_delete", json!(true)),
        ("exchanges", &exchange, "internal", json!(true)),
        ("exchanges", &exchange, "arguments", json!({"alternate-exchange": "a"})),
        ("exchanges", &exchange, "arguments", json!({"team": "a"})),
    ] {
        let mut declared = existing.clone();
        declared[field] = value;
        assert_agree(&vhost, section, &declared, existing);
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_new_default_type_fails_a_declaration_with_no_type() {
    for (is_durable, default) in [(true, QueueType::Quorum), (true, QueueType::Classic), (false, QueueType::Quorum)] {
        let vhost = TestVhost::new("default-type");
        let untyped = json!({"name": "q", "durable": is_durable});
        declare(&vhost, "queues", &untyped).unwrap();
        vhost.vhosts().put(&Vhost::new(vhost.name()).default_queue_type(default.clone())).call().unwrap();
        let queue = json!({"vhost": "v", "name": "q", "durable": is_durable, "arguments": {"x-queue-type": "classic"}});
        let state = |vhost| json!({"vhosts": [vhost], "queues": [queue]});
        let new = state(json!({"name": "v", "default_queue_type": default}));
        assert_eq!(is_foretold(&vhost, state(json!({"name": "v"})), new), declare(&vhost, "queues", &untyped).is_err());
    }
}
