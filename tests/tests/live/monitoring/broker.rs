use lagomorph::Operation;
use lagomorph::api::{Node, Overview};
use lagomorph_tests::live::{self, TestVhost};

use super::{assert_bad_request, listed, node, since};

#[test]
#[ignore = "needs a broker"]
fn the_node_reports_its_version_listeners_and_extensions() {
    let client = live::client();
    let overview = client.overview().call().unwrap();
    if let Some(version) = since((4, 1), client.node_version().call()) {
        assert_eq!(version, overview.rabbitmq_version);
    }
    assert!(overview.listeners.unwrap().iter().any(|listener| listener.protocol == "amqp" && listener.port.is_some()));
    let scripts: Vec<_> = client.extensions().call().unwrap().into_iter().map(|one| one.javascript.unwrap()).collect();
    assert!(scripts.contains(&"dispatcher.js".into()), "{scripts:?}");
}

#[test]
#[ignore = "needs a broker"]
fn the_configuration_is_a_secret() {
    let config = live::client().effective_config().call().unwrap();
    assert!(config.expose().contains("default_user"));
    assert!(!format!("{config:?}").contains("default_user"));
}

/// `disable_stats` gives the shapes of a broker whose metrics collector is off.
#[test]
#[ignore = "needs a broker"]
fn without_statistics_numbers_are_unknown() {
    let (client, name) = (live::client(), node());
    let bare = |path: &[&str]| Operation::get(path).query("disable_stats", true);
    let overview: Overview = client.raw_json(bare(&["overview"])).call().unwrap();
    assert_eq!(overview.queue_totals, None);
    let node: Node = client.raw_json(bare(&["nodes", &name])).call().unwrap();
    assert_eq!((node.running, node.mem_used, node.mem_alarm), (Some(true), None, None));
    assert_bad_request(client.channels().list_all_vhosts().disable_stats().call());
}

#[test]
#[ignore = "needs a broker"]
fn node_statistics_return_after_a_reset() {
    let (client, name) = (live::client(), node());
    client.reset_statistics(None).call().unwrap();
    client.reset_statistics(Some(&name)).call().unwrap();
    assert!(client.reset_statistics(Some("absent@localhost")).call().unwrap_err().is_not_found());
    let node = listed("node statistics", || client.nodes().list().call(), |node| node.mem_used.is_some());
    assert!(node.mem_used < node.mem_limit && node.fd_used < node.fd_total && node.uptime_millis > Some(0));
    assert_eq!((node.mem_alarm, node.partitions), (Some(false), Some(vec![])));
    assert_eq!(client.nodes().get(&name).call().unwrap().running, Some(true));
    assert!(client.nodes().get("absent@localhost").call().unwrap_err().is_not_found());
}

#[test]
#[ignore = "needs a broker"]
fn memory_comes_in_bytes_and_in_percent() {
    let (client, node) = (live::client(), node());
    let nodes = client.nodes();
    let bytes = nodes.memory(&node).call().unwrap().unwrap();
    assert!(bytes.parts["code"] > 1 << 20 && bytes.total > Some(bytes.parts["code"]));
    let percent = nodes.memory_percent(&node).call().unwrap().unwrap();
    assert!(percent.total == Some(100) && (1..100).contains(&percent.parts["code"]));

    let [all, some] = [None, Some("rabbit_mgmt_storage")].map(|owner| {
        assert_eq!(nodes.table_memory_percent(&node, owner).call().unwrap().unwrap().total, Some(100));
        nodes.table_memory(&node, owner).call().unwrap().unwrap()
    });
    assert!(!some.parts.is_empty() && some.parts.len() < all.parts.len());
    assert_eq!(some.total, Some(some.parts.values().sum()));
    let none = nodes.table_memory(&node, Some("nobody")).call().unwrap().unwrap();
    assert_eq!((none.total, none.parts.len()), (Some(0), 0));
}

#[test]
#[ignore = "needs a broker"]
fn refused_logins_are_counted_until_a_reset() {
    let (client, node) = (live::client(), node());
    let auth = client.auth();
    assert!(!auth.settings().call().unwrap().oauth_enabled);
    let user = TestVhost::new("logins").user(&["management"]);
    let failures = || auth.attempts(&node).call().unwrap().iter().map(|one| one.failed.unwrap()).sum::<u64>();
    for reset in [auth.reset_attempts(&node), auth.reset_attempts_by_source(&node)] {
        live::client_as(&user.name, "wrong").overview().call().unwrap_err();
        assert!(failures() > 0);
        assert_eq!(auth.attempts_by_source(&node).call().unwrap(), [], "sources are not tracked by default");
        reset.call().unwrap();
        assert_eq!(failures(), 0);
    }
}

#[test]
#[ignore = "needs a broker"]
fn features_are_listed_and_enabled() {
    let vhost = TestVhost::new("features");
    let features = vhost.features();
    features.enable("quorum_queue").call().unwrap();
    let flag = features.flags().call().unwrap().into_iter().find(|flag| flag.name == "quorum_queue").unwrap();
    assert!(flag.is_enabled() && flag.stability.as_deref() == Some("required"));
    assert_bad_request(features.enable("no_such_flag").call());

    let (all, used) = (features.deprecated().call().unwrap(), features.deprecated_in_use().call().unwrap());
    assert!(all.iter().any(|feature| feature.name == "global_qos" && feature.deprecation_phase.is_some()));
    assert!(used.len() < all.len() && used.iter().all(|feature| all.contains(feature)));
}
