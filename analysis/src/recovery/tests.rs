//! The way of a copy depends on the key that it is sent with.

use serde_json::json;

use super::*;

/// `work` dead-letters the keys `order.#` to `dead`, and `out` routes the same to `next`. Shovels drain as they say.
fn recovery(shovels: &[Value]) -> Recovery {
    let bind = |source: &str, queue: &str| json!({"source": source, "destination": queue, "destination_type": "queue", "routing_key": "order.#"});
    let parameters = shovels.iter().enumerate().map(|(number, settings)| {
        let mut value = json!({"src-uri": "amqp://", "src-queue": "work", "dest-uri": "amqp://"});
        value.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        json!({"component": "shovel", "name": format!("s{number}"), "value": value})
    });
    let definitions = json!({
        "exchanges": [{"name": "dlx", "type": "topic"}, {"name": "out", "type": "topic"}],
        "queues": [{"name": "work", "arguments": {"x-dead-letter-exchange": "dlx"}}, {"name": "dead"}, {"name": "next"}],
        "bindings": [bind("dlx", "dead"), bind("out", "next")],
        "parameters": Vec::from_iter(parameters),
    });
    Recovery::new(Topology::parse(&definitions.to_string()).unwrap(), "/")
}

fn obstacle(recovery: &Recovery, kept_key: Option<&str>, is_usual_key: bool) -> Option<Obstacle> {
    let headers = &Map::new();
    let sending =
        Sending { from: "dead", to: "work", kept_key, is_usual_key, headers, expires_soon: false, may_expire: false };
    recovery.way(sending).err()
}

#[test]
fn a_second_death_is_judged_for_each_key() {
    let recovery = recovery(&[]);
    let lost = Some(Obstacle::SecondDeathUnroutable { at: "dlx".into() });
    assert_eq!(obstacle(&recovery, Some("order.paid"), true), None);
    assert_eq!(obstacle(&recovery, Some("user.new"), true), lost);
    assert_eq!(obstacle(&recovery, None, false), lost);
}

#[test]
fn a_shovel_routes_by_the_kept_key_unless_it_has_its_own() {
    let dropped = |key: Option<&str>| Some(Obstacle::DroppedOnward { at: "out".into(), key: key.map(Into::into) });
    let plain = recovery(&[json!({"dest-exchange": "out"})]);
    assert_eq!(obstacle(&plain, Some("order.paid"), true), None);
    assert_eq!(obstacle(&plain, Some("user.new"), true), dropped(None));
    let keyed = recovery(&[json!({"dest-exchange": "out", "dest-exchange-key": "k"})]);
    assert_eq!(obstacle(&keyed, Some("order.paid"), true), dropped(Some("k")));
}

#[test]
fn another_cluster_is_trusted_only_with_a_key_that_the_queue_has_had() {
    let recovery = recovery(&[json!({"dest-uri": "amqp://far.invalid", "dest-exchange": "out"})]);
    assert_eq!(obstacle(&recovery, Some("order.paid"), true), None);
    assert_eq!(obstacle(&recovery, Some("order.paid"), false), Some(Obstacle::UnknownWay { at: "s0".into() }));
}

#[test]
fn a_shovel_must_not_reuse_a_private_exchange() {
    let verdict = |shovels: &[Value]| obstacle(&recovery(shovels), Some("order.paid"), true);
    let needs = |shovel: &str| Some(Obstacle::NeedsItsExchange { shovel: shovel.into() });
    assert_eq!(verdict(&[json!({})]), needs("s0"));
    assert_eq!(verdict(&[json!({"dest-exchange-key": "k"})]), needs("s0"));
    let far = json!({"src-queue": "next", "dest-uri": "amqp://far.invalid"});
    let local = json!({"src-protocol": "local", "dest-protocol": "local", "dest-queue": "next"});
    assert_eq!(verdict(&[local, far.clone()]), needs("s1"));
    assert_eq!(verdict(&[json!({"dest-exchange": "out"}), far]), None);
}

#[test]
fn the_subscribers_of_a_publish_are_those_of_its_own_route() {
    let bind = |source: &str, to: &str, kind: &str, arguments: Value| json!({"source": source, "destination": to, "destination_type": kind, "routing_key": "#", "arguments": arguments});
    let definitions = json!({
        "exchanges": [
            {"name": "in", "type": "topic"}, {"name": "region", "type": "headers"},
            {"name": "mixed", "type": "topic"}, {"name": "odd", "type": "x-unheard-of"},
        ],
        "queues": [
            {"name": "eu", "arguments": {"x-message-ttl": 1, "x-dead-letter-exchange": "odd"}}, {"name": "us"},
        ],
        "bindings": [
            bind("in", "region", "exchange", json!({})),
            bind("region", "eu", "queue", json!({"region": "eu"})),
            bind("region", "us", "queue", json!({"region": "us"})),
            bind("mixed", "us", "queue", json!({})),
            bind("mixed", "odd", "exchange", json!({})),
            bind("odd", "us", "queue", json!({})),
        ],
    });
    let recovery = Recovery::new(Topology::parse(&definitions.to_string()).unwrap(), "/");
    for region in ["eu", "us"] {
        assert_eq!(recovery.subscribers("in", "k", &Fields::from_iter([("region", json!(region))])), [region]);
    }
    for unknown in ["mixed", "absent"] {
        assert_eq!(recovery.subscribers(unknown, "k", &Fields::default()), [""; 0]);
    }
}
