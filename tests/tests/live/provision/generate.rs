//! Random valid states over a few names, so that any two of them overlap.

use fastrand::Rng;
use serde_json::{Value, json};

fn one(rng: &mut Rng, choices: Value) -> Value {
    rng.choice(choices.as_array().unwrap()).unwrap().clone()
}

fn some(rng: &mut Rng, prefix: &str, most: usize) -> Vec<String> {
    (0..most).filter(|_| rng.u8(..3) > 0).map(|number| format!("{prefix} {number}/é")).collect()
}

/// Every field is spelt out, as an export has it.
pub fn state(rng: &mut Rng, vhost: &str, user: &str) -> Value {
    let (exchange_names, queue_names) = (some(rng, "x", 4), some(rng, "q", 5));
    let exchanges: Vec<_> = exchange_names.iter().map(|name| exchange(rng, name)).collect();
    let queues: Vec<_> = queue_names.iter().map(|name| queue(rng, name)).collect();
    let sources: Vec<_> = exchange_names.iter().map(String::as_str).chain(["amq.topic"]).collect();
    let queue_ends = queue_names.iter().map(|name| ("queue", name));
    let ends: Vec<_> = queue_ends.chain(exchange_names.iter().map(|name| ("exchange", name))).collect();
    let mut bindings = Vec::new();
    for (kind, destination) in ends.iter().chain(&ends) {
        let binding = json!({
            "source": rng.choice(&sources), "destination": destination, "destination_type": kind,
            "routing_key": one(rng, json!(["", "a.#", "a b", "a+b", ".", "null"])),
            "arguments": one(rng, json!([{}, {}, {"x-match": "any", "n": 1}])),
        });
        bindings.extend((!bindings.contains(&binding) && rng.bool()).then_some(binding));
    }
    let policies: Vec<_> = some(rng, "p", 3).iter().enumerate().map(|(rank, name)| policy(rng, name, rank)).collect();
    let parameters = parameters(rng, vhost, queue_names.first());
    let permission = json!({"user": user, "configure": one(rng, json!(["", "^q"])), "write": ".*", "read": "^x"});
    let topic = |exchange| json!({"user": user, "exchange": exchange, "write": "^a", "read": ".*"});
    let mut state = json!({
        "exchanges": exchanges, "queues": queues, "bindings": bindings, "policies": policies, "parameters": parameters,
        "permissions": Vec::from_iter(rng.bool().then_some(permission)),
        "topic_permissions": some(rng, "x", 2).into_iter().map(topic).collect::<Vec<_>>(),
    });
    for entry in state.as_object_mut().unwrap().values_mut().flat_map(|section| section.as_array_mut().unwrap()) {
        entry["vhost"] = vhost.into();
    }
    state["vhosts"] = json!([{"name": vhost, "description": one(rng, json!(["one", "two"])), "tags": one(rng, json!([["a"], ["a", "b"]]))}]);
    state["users"] = json!([{"name": user, "password": one(rng, json!(["p", "pä ss"])), "tags": one(rng, json!([[], ["monitoring"]]))}]);
    state
}

fn exchange(rng: &mut Rng, name: &str) -> Value {
    json!({
        "name": name, "type": one(rng, json!(["topic", "topic", "direct", "fanout", "headers"])),
        "durable": true, "auto_delete": rng.u8(..4) == 0, "internal": false,
        "arguments": one(rng, json!([{}, {}, {"alternate-exchange": "amq.fanout"}])),
    })
}

fn queue(rng: &mut Rng, name: &str) -> Value {
    let mut arguments =
        one(rng, json!([{}, {}, {"x-message-ttl": 600_000}, {"x-dead-letter-exchange": "amq.topic"}, {"team": "a"}]));
    arguments["x-queue-type"] = if rng.u8(..6) == 0 { "quorum" } else { "classic" }.into();
    json!({"name": name, "durable": true, "auto_delete": false, "arguments": arguments})
}

fn policy(rng: &mut Rng, name: &str, priority: usize) -> Value {
    json!({
        "name": name, "pattern": one(rng, json!(["^q", "^q [01]"])), "apply-to": one(rng, json!(["all", "queues"])), "priority": priority,
        "definition": one(rng, json!([{"max-length": 10}, {"max-length": 20, "overflow": "reject-publish"}, {"message-ttl": 900_000}])),
    })
}

fn parameters(rng: &mut Rng, vhost: &str, queue: Option<&String>) -> Vec<Value> {
    let uri = format!("amqp:///{vhost}");
    let shovel = |queue| json!({"src-uri": uri, "src-queue": queue, "dest-uri": uri, "dest-exchange": "amq.direct"});
    let cap =
        json!({"pattern": "^q", "apply-to": "queues", "priority": 0, "definition": {"max-length": rng.u32(100..102)}});
    let limits =
        one(rng, json!([{"max-queues": 50}, {"max-connections": 50}, {"max-queues": 60, "max-connections": 50}]));
    let all = [
        ("shovel", "move", queue.map(shovel)),
        ("operator_policy", "cap", Some(cap)),
        ("vhost-limits", "limits", Some(limits)),
        ("federation-upstream", "up", Some(json!({"uri": uri, "max-hops": rng.u32(1..3)}))),
    ];
    let chosen = all.into_iter().filter(|_| rng.bool());
    chosen
        .filter_map(|(component, name, value)| Some(json!({"component": component, "name": name, "value": value?})))
        .collect()
}
