//! Three nodes, with the queue on one, its clients on another, and the migration through a third.

use std::net::{TcpListener, TcpStream};

use lagomorph::api::{Policy, QueueType};
use lagomorph_tests::live;
use serde_json::json;

use super::by_name::open_the_gap;
use super::killed::kill_at_every_step;
use super::scene::{Scene, assert_comes_first, duplicates, expect};

/// The queue is on the first node, with mirrors where the broker has them, and clients connect to the second.
fn scene() -> Scene {
    let mut scene = Scene::new(json!({})).traceable();
    if live::version() < (4, 0) {
        scene.vhost.policies().put(&Policy::new("ha", ".*").set("ha-mode", "all")).call().unwrap();
    }
    let first: u16 = live::amqp_url().rsplit(':').next().unwrap().parse().unwrap();
    scene.amqp_url = scene.amqp_url.replace(&format!(":{first}/"), &format!(":{}/", first + 1));
    scene
}

fn node_urls() -> Vec<String> {
    live::variable("LAGOMORPH_TEST_CLUSTER_URLS").split(',').map(String::from).collect()
}

/// A URL that leads to one node, and whose port gives no hint of the others.
fn forward_to(url: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = format!("http://{}", listener.local_addr().unwrap());
    let node = url.trim_start_matches("http://").to_owned();
    std::thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            let server = TcpStream::connect(&node).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                std::thread::spawn(move || {
                    std::io::copy(&mut from, &mut to).and_then(|_| to.shutdown(std::net::Shutdown::Both))
                });
            }
        }
    });
    own
}

#[test]
#[ignore = "needs a cluster"]
fn a_kill_at_every_step_loses_nothing() {
    kill_at_every_step(&scene());
}

#[test]
#[ignore = "needs a cluster"]
fn a_publish_by_name_on_another_node_is_rescued() {
    let scene = scene();
    let backlog = scene.seed(10);
    let mut busy =
        scene.start("publish", json!({"name": "busy", "exchange": "amq.fanout", "key": "", "first_by_name": "other"}));
    open_the_gap(&scene);
    busy.send_one("orders");
    let mut command = scene.command("migrate --queue orders --type quorum --yes");
    expect(command.env("RABBITMQ_API_URL", &node_urls()[2]).output().unwrap(), 0);
    assert_eq!(scene.bodies("orders").len(), backlog.len() + 1);
    for url in node_urls() {
        let config = lagomorph::Config::new(&url, lagomorph::Credentials::password("guest", "guest")).unwrap();
        let vhost = lagomorph::blocking::client(config).unwrap().vhosts().get(scene.vhost.name()).call().unwrap();
        assert_eq!(vhost.extra["tracing"], false, "{url}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn behind_a_load_balancer_only_a_channel_that_may_remember_stands_in_the_way() {
    let scene = scene();
    let backlog = scene.seed(500);
    let balancer = forward_to(&node_urls()[2]);
    let migrate = |flags: &str, code| {
        let mut command = scene.command(&format!("migrate --queue orders --yes {flags}"));
        expect(command.env("RABBITMQ_API_URL", &balancer).output().unwrap(), code)
    };
    let traffic = scene.traffic();
    migrate("--type quorum", 0);

    // Once anybody has published by name, it may have been the busy channel. An idle one has forgotten.
    let idle = scene.start("publish", json!({"name": "idle", "silent": true, "first_by_name": "other"}));
    let output = migrate("--type classic", 1);
    assert_eq!(output.matches("`guest at ").count(), 1, "{output}");
    migrate(&format!("--type classic --node-url {}", node_urls()[1]), 0);
    let first = traffic.stop().undisturbed();

    let traffic = scene.start("publish", json!({"name": "later", "exchange": "events", "key": "order.new"}));
    migrate("--type quorum --pause-clients", 0);
    let second = traffic.stop();
    assert_eq!((second.disconnects, idle.stop().disconnects, scene.kind("orders")), (1, 0, QueueType::Quorum));
    let found = scene.bodies("orders");
    assert_comes_first(&backlog, &found);
    assert!(duplicates(&[&backlog, &first, &second.confirmed], &found) <= 10);
}
