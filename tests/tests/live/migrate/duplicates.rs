//! Channels that have stayed busy, and so publish by name or bind past the fence.

use lagomorph::api::QueueType;
use rstest::rstest;
use serde_json::json;

use super::by_name::open_the_gap;
use super::killed::{Request, run_until};
use super::scene::{Scene, duplicates};

const TO_QUORUM: &str = "migrate --queue orders --type quorum --yes";

/// Kills a run once it has made this many requests to the management API since it said that it would swap.
fn kill_at_the_swap(scene: &Scene, later_requests: u32) {
    let mut left = None;
    run_until(scene, move |request: &Request| {
        let is_swapping = request.body.contains(r#""phase":"swapping""#);
        left = if is_swapping { Some(later_requests) } else { left.map(|left: u32| left - 1) };
        left == Some(0)
    });
}

mod slow {
    use super::*;

    #[rstest]
    #[case::just_before(0, QueueType::Classic)]
    #[case::just_after(1, QueueType::Quorum)]
    #[ignore = "needs a broker"]
    fn what_arrives_by_name_after_a_kill_at_the_swap_is_not_doubled(#[case] requests: u32, #[case] kind: QueueType) {
        let scene = Scene::new(json!({})).traceable();
        let backlog = scene.seed(10);
        let before = scene.surroundings();
        let options = json!({"name": "busy", "exchange": "amq.fanout", "key": "", "first_by_name": "other"});
        let mut busy = scene.start("publish", options);

        kill_at_the_swap(&scene, requests);
        assert_eq!(scene.kind("orders"), kind);
        (0..300).for_each(|_| busy.send_one("orders"));
        busy.stop().undisturbed();
        // While the old queue is there, the tap shows the next run a publisher by name.
        scene.run(TO_QUORUM, i32::from(kind == QueueType::Classic));

        assert_eq!(scene.surroundings(), before);
        let found = scene.bodies("orders");
        let duplicates = duplicates(&[&backlog], &found);
        assert_eq!(found.len() - duplicates, backlog.len() + 300);
        assert!(duplicates <= 1, "{duplicates}");
    }

    /// A broker finishes the declaration that it is at when the run dies, and drops the requests behind it.
    #[test]
    #[ignore = "needs a broker"]
    fn after_a_kill_during_the_declaration_only_what_the_queue_lacks_is_rescued() {
        let scene = Scene::new(json!({})).traceable();
        let backlog = scene.seed(10);
        let headers = json!({"tenant": "eu", "attempt": 3, "path": ["a", {"b": true}]});
        let properties = json!({"headers": headers, "timestamp": 1_800_000_000, "priority": 2, "expiration": "900000"});
        let options = json!({"name": "busy", "exchange": "amq.fanout", "key": "", "first_by_name": "other", "properties": properties});
        let mut busy = scene.start("publish", options);

        open_the_gap(&scene);
        busy.send_one("orders");
        scene.declare("orders", json!({"x-queue-type": "quorum"}));
        (0..300).for_each(|_| busy.send_one("orders"));
        busy.stop().undisturbed();
        let output = scene.run(TO_QUORUM, 0);

        assert!(output.contains("Rescued: 1 message "), "{output}");
        let found = scene.bodies("orders");
        assert_eq!((found.len(), duplicates(&[&backlog], &found)), (backlog.len() + 301, 0));
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_publisher_that_keeps_binding_is_found_before_anything_is_doubled() {
        let scene = Scene::new(json!({}));
        let backlog = scene.seed(100);
        let before = scene.surroundings();
        let bind = ["orders", "events", "order.#"];
        let traffic =
            scene.start("publish", json!({"name": "live", "exchange": "events", "key": "order.new", "bind": bind}));

        assert!(scene.run(TO_QUORUM, 1).contains("a client keeps binding it"));
        let confirmed = traffic.stop().undisturbed();
        assert_eq!((scene.surroundings(), scene.kind("orders")), (before, QueueType::Classic));
        assert_eq!(duplicates(&[&backlog, &confirmed], &scene.bodies("orders")), 0);
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_consumer_that_binds_when_it_is_cancelled_doubles_little() {
        let scene = Scene::new(json!({}));
        let options = json!({"queue": "orders", "bind": ["events", "order.#"], "stays_busy": true});
        let consumer = scene.start("consume", options);
        let traffic =
            scene.start("publish", json!({"name": "live", "exchange": "events", "key": "order.new", "pause": 0}));

        let output = scene.run(TO_QUORUM, 0);
        let confirmed = traffic.stop().undisturbed();
        let found = [consumer.stop().received, scene.bodies("orders")].concat();
        let duplicates = duplicates(&[&confirmed], &found);
        println!("{duplicates} duplicates of {} messages", confirmed.len());
        assert!(output.contains("Clients declared 1 binding again") && duplicates <= 100, "{duplicates}: {output}");
    }
}
