use std::time::Duration;

use lagomorph::api::NewQueue;
use lagomorph::error::ApiErrorKind;
use lagomorph_tests::live::{self, TestVhost};

use super::{node, since};

#[test]
#[ignore = "needs a broker"]
fn a_healthy_node_passes_every_check() {
    let vhost = TestVhost::new("health");
    vhost.queues().declare(NewQueue::quorum("q")).call().unwrap();
    let (health, url) = (vhost.health(), live::amqp_url().parse::<http::Uri>().unwrap());
    let always = [
        health.alarms(),
        health.local_alarms(),
        health.vhosts(),
        health.node_is_quorum_critical(),
        health.port_listener(url.port_u16().unwrap_or(5672)),
        health.protocol_listener("amqp"),
        health.certificate_expiration(Duration::from_secs(1)),
        health.aliveness(),
        health.node(None),
        health.node(Some(&node())),
    ];
    let newer = [
        health.protocol_listeners(["amqp", "http"]),
        health.metadata_store_initialized(),
        health.metadata_store_has_data(),
        health.is_in_service(),
        health.quorum_leaders(None),
        health.quorum_leaders(Some("^q.*$")),
        health.quorum_leaders_all_vhosts(None),
        health.quorum_leaders_all_vhosts(Some("^q.*$")),
    ];
    let verdicts = always
        .into_iter()
        .map(|check| check.call().unwrap())
        .chain(newer.into_iter().filter_map(|check| since((4, 1), check.call())))
        .chain(since((4, 2), health.reached_target_cluster_size().call()));
    for (index, verdict) in verdicts.enumerate() {
        assert!(verdict.passed(), "check {index}: {verdict:?}");
    }
    let left_behind = vhost.queues().get("aliveness-test").optional().call().unwrap();
    assert_eq!(left_behind.is_some(), live::version() < (4, 0));
}

#[test]
#[ignore = "needs a broker"]
fn a_missing_listener_is_a_verdict_in_one_shape() {
    let client = live::client();
    let port = client.health().port_listener(1).call().unwrap();
    assert!(!port.passed());
    assert_eq!(port.failure().unwrap().reason.as_deref(), Some("No active listener"));
    assert_eq!(port.failure().unwrap().missing, ["1"]);
    assert_eq!(client.health().protocol_listener("mqtt").call().unwrap().failure().unwrap().missing, ["mqtt"]);
    if let Some(several) = since((4, 1), client.health().protocol_listeners(["amqp", "stomp"]).call()) {
        assert_eq!(several.failure().unwrap().missing, ["stomp"]);
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_node_has_room_for_clients() {
    let client = live::client();
    for check in [client.health().below_connection_limit(), client.health().ready_to_serve_clients()] {
        match check.call() {
            // 4.1.3 crashes while it counts connections. That is no verdict.
            Err(error) if live::version() == (4, 1) => assert_eq!(error.api_kind(), Some(ApiErrorKind::Server)),
            outcome => assert!(since((4, 1), outcome).is_none_or(|verdict| verdict.passed())),
        }
    }
}
