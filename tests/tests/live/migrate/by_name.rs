//! Publishers, dead-letter routes and shovels that address the queue by its name.

use lagomorph::api::{Parameter, QueueType};
use lagomorph_tests::live::eventually;
use lapin::BasicProperties;
use serde_json::json;

use super::killed::{Request, run_until};
use super::scene::{Scene, assert_comes_first, duplicates};

const TO_QUORUM: &str = "migrate --queue orders --type quorum --yes";
const PAUSED: &str = "migrate --queue orders --type quorum --yes --pause-clients";

#[test]
#[ignore = "needs a broker"]
fn a_publisher_by_name_is_named_and_then_held_off() {
    let scene = Scene::new(json!({})).traceable();
    let backlog = scene.seed(500);
    let before = scene.surroundings();
    let options = |name| json!({"name": name, "exchange": "", "key": "orders"});

    let publisher = scene.start("publish", options("first"));
    let output = scene.run(TO_QUORUM, 1);
    let first = publisher.stop().undisturbed();
    assert!(output.contains("come from `guest at 127.0.0.1:") && output.contains("--pause-clients"), "{output}");
    assert_eq!((scene.surroundings(), scene.kind("orders")), (before.clone(), QueueType::Classic));

    let publisher = scene.start("publish", options("second"));
    let traffic = scene.traffic();
    scene.run(PAUSED, 0);
    let through_an_exchange = traffic.stop().undisturbed();
    let second = publisher.stop().confirmed;
    assert_eq!((scene.surroundings(), scene.kind("orders")), (before, QueueType::Quorum));
    let found = scene.bodies("orders");
    assert_comes_first(&[backlog.clone(), first.clone()].concat(), &found);
    assert!(duplicates(&[&backlog, &first, &second, &through_an_exchange], &found) <= 5);
}

/// Kills a run just before its swap and deletes the queue, which leaves the gap open.
pub fn open_the_gap(scene: &Scene) {
    run_until(scene, |request: &Request| request.body.contains(r#""phase":"swapping""#));
    scene.vhost.queues().delete("orders").call().unwrap();
}

#[test]
#[ignore = "needs a broker"]
fn a_silent_publisher_is_refused_or_rescued_in_the_gap() {
    let scene = Scene::new(json!({})).traceable();
    let backlog = scene.seed(10);
    let before = scene.surroundings();
    let mut idle = scene.start("publish", json!({"name": "idle", "silent": true}));
    let properties =
        json!({"headers": {"tenant": "eu"}, "timestamp": 1_800_000_000, "user_id": "guest", "priority": 2});
    let options = json!({"name": "busy", "exchange": "amq.fanout", "key": "", "first_by_name": "other", "properties": properties});
    let mut busy = scene.start("publish", options);

    open_the_gap(&scene);
    idle.send_one("orders");
    busy.send_one("orders");
    assert!(scene.run(TO_QUORUM, 0).contains("Rescued: 1 message"));

    let refused = idle.stop();
    assert_eq!((refused.confirmed.len(), refused.refusals), (0, 1));
    assert_eq!(scene.surroundings(), before);
    let found = scene.take_all("orders");
    assert_eq!(found.len(), backlog.len() + 1);
    let rescued = &found[backlog.len()];
    assert!(busy.stop().undisturbed().contains(&String::from_utf8(rescued.data.clone()).unwrap()));
    assert_eq!((rescued.exchange.as_str(), rescued.routing_key.as_str()), ("", "orders"));
    let own = &rescued.properties;
    assert_eq!((own.timestamp(), own.priority(), own.delivery_mode()), (&Some(1_800_000_000), &Some(2), &Some(2)));
    assert!(own.user_id().is_some() && own.headers().as_ref().unwrap().contains_key("tenant"));
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs a broker"]
    fn a_vhost_with_no_default_type_is_changed_only_to_rescue_a_busy_client() {
        let scene = Scene::new(json!({}));
        scene.declare("untyped", json!({}));
        let before = scene.surroundings();
        let publisher = scene.start("publish", json!({"name": "named", "exchange": "", "key": "orders"}));
        scene.run(TO_QUORUM, 1);
        let named = publisher.stop().undisturbed();
        assert_eq!(scene.surroundings(), before);

        let mut busy = scene
            .start("publish", json!({"name": "busy", "exchange": "amq.fanout", "key": "", "first_by_name": "other"}));
        open_the_gap(&scene);
        busy.send_one("orders");
        scene.run(TO_QUORUM, 0);
        assert_eq!(scene.bodies("orders").len(), named.len() + 1);
        let vhost = scene.vhost.vhosts().get(scene.vhost.name()).call().unwrap();
        assert_eq!(vhost.stated_queue_type(), Some(QueueType::Classic));
        let redeclaring = scene.start("consume", json!({"queue": "untyped", "declare": {}}));
        assert_eq!(redeclaring.stop().refusals, 0);
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_wait_queue_that_dead_letters_by_name_runs_empty_in_a_pause() {
        let scene = Scene::new(json!({}));
        scene.declare(
            "wait",
            json!({"x-message-ttl": 3000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders"}),
        );
        assert!(scene.run(TO_QUORUM, 1).contains("queue `wait` dead-letters to it by its name"));

        let waiting: Vec<_> = (0..50).map(|number| format!("waiting-{number}")).collect();
        scene.send("", "wait", waiting.iter().map(|body| (body.clone().into(), BasicProperties::default())));
        scene.run(PAUSED, 0);
        assert_eq!((scene.kind("orders"), scene.bodies("orders")), (QueueType::Quorum, waiting));

        scene.bind("events", "wait", "later");
        assert!(
            scene.run("migrate --queue orders --type classic --yes --pause-clients", 1).contains("through an exchange")
        );
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_shovel_by_name_is_diverted_in_a_pause() {
        let scene = Scene::new(json!({})).traceable();
        scene.declare("inbox", json!({}));
        scene.bind("events", "inbox", "shovelled");
        let uri = format!("amqp:///{}", scene.vhost.name());
        let value = json!({"src-uri": uri, "src-queue": "inbox", "dest-uri": uri, "dest-queue": "orders"});
        scene.vhost.parameters().put(&Parameter::new("shovel", "feed", value)).call().unwrap();
        let before = scene.surroundings();
        let traffic = scene.start("publish", json!({"name": "far", "exchange": "events", "key": "shovelled"}));

        assert!(scene.run(TO_QUORUM, 1).contains("shovel `feed` publishes to it by its name"));
        scene.run(PAUSED, 0);
        let confirmed = traffic.stop().undisturbed();
        eventually("the shovel to catch up", || (scene.ready("orders") as usize >= confirmed.len()).then_some(()));
        assert_eq!((scene.surroundings(), scene.kind("orders")), (before, QueueType::Quorum));
        assert!(duplicates(&[&confirmed], &scene.bodies("orders")) <= 100);
    }
}
