//! What becomes of the queue and of its messages.

use lagomorph::Version;
use lagomorph::amqp::{self, Migrator};
use lagomorph::api::{ApplyTo, Binding, NewQueue, Policy, QueueType, Vhost, VhostLimit};
use lagomorph::migrate::{Changes, Ending};
use lagomorph_tests::live;
use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable};
use rstest::rstest;
use serde_json::{Value, json};

use super::killed::{kill_in_phase, start_until};
use super::scene::{App, Scene, assert_comes_first, duplicates, expect};

fn rich(number: u32, user: &str) -> (Vec<u8>, BasicProperties) {
    let mut headers = FieldTable::default();
    headers.insert("not-text".into(), AMQPValue::LongString(vec![0xff, 0, number as u8].into()));
    headers.insert("short".into(), AMQPValue::ShortInt(-3));
    headers.insert("CC".into(), AMQPValue::FieldArray(vec![AMQPValue::LongString("bystander".into())].into()));
    let properties = BasicProperties::default()
        .with_headers(headers)
        .with_message_id(number.to_string().into())
        .with_priority(3)
        .with_expiration("3600000".into())
        .with_timestamp(1 << 40)
        .with_user_id(user.into());
    (vec![0xfe, number as u8], if number.is_multiple_of(3) { BasicProperties::default() } else { properties })
}

#[rstest]
#[case("classic", "--type quorum", QueueType::Quorum)]
#[case("quorum", "--type classic", QueueType::Classic)]
#[ignore = "needs a broker"]
fn under_traffic_only_the_type_changes(#[case] old: &str, #[case] flags: &str, #[case] new: QueueType) {
    let mut scene = Scene::new(json!({"x-queue-type": old, "x-max-length": 1_000_000, "team": "shop"}));
    let described =
        Vhost::new(scene.vhost.name()).description("a shop").tag("eu").default_queue_type(QueueType::Classic);
    scene.vhost.vhosts().put(&described).call().unwrap();
    scene.declare("bystander", json!({}));
    let on_headers = Binding::to_queue("amq.headers", "orders").argument("x-match", "any").argument("tier", 7);
    scene.vhost.bindings().declare(&on_headers).call().unwrap();
    // These would empty any holding queue that they reached.
    let greedy = Policy::new("greedy", "^(?!orders$|bystander$)").priority(90).set("max-length", 1).set("expires", 500);
    scene.vhost.policies().put(&greedy.clone().apply_to(ApplyTo::Queues)).call().unwrap();
    scene.vhost.operator_policies().put(&greedy.set("message-ttl", 1).apply_to(ApplyTo::Queues)).call().unwrap();
    let (user, url) = scene.application();
    scene.amqp_url = url;
    scene.send("events", "order.rich", (0..500).map(|number| rich(number, &user.name)));
    scene.send("", "orders", [(b"named".to_vec(), BasicProperties::default())]);
    let before = scene.surroundings();

    let traffic = scene.traffic();
    let output = scene.run(&format!("migrate --queue orders {flags} --yes"), 0);
    let confirmed = traffic.stop().undisturbed();

    assert!(output.contains("migrated: queue `orders`") && output.contains("Duplicates: at most 100"), "{output}");
    assert_eq!(scene.surroundings(), before);
    let queue = scene.vhost.queues().get("orders").call().unwrap();
    assert_eq!(json!(queue.arguments), json!({"x-queue-type": new, "x-max-length": 1_000_000, "team": "shop"}));
    assert_eq!(scene.ready("bystander"), 0);
    let found = scene.take_all("orders");
    for (number, delivery) in (0..500).zip(&found) {
        let (body, properties) = rich(number, &user.name);
        assert_eq!((&delivery.data, delivery.routing_key.as_str()), (&body, "order.rich"));
        assert_eq!(without_count(&delivery.properties), without_count(&properties));
    }
    assert_eq!((&found[500].data[..], found[500].exchange.as_str()), (&b"named"[..], ""));
    let later: Vec<_> = found[501..].iter().map(|own| String::from_utf8(own.data.clone()).unwrap()).collect();
    assert!(duplicates(&[&confirmed], &later) <= 2);
    assert!(scene.run(&format!("migrate --queue orders {flags} --yes"), 0).contains("needs no change"));
}

/// A quorum queue of RabbitMQ 3.13 adds its count of returns to every delivery.
fn without_count(properties: &BasicProperties) -> BasicProperties {
    let mut headers = properties.headers().clone().unwrap_or_default().inner().clone();
    headers.remove("x-delivery-count");
    properties.clone().with_headers(headers.into())
}

#[rstest]
#[ignore = "needs a broker"]
fn a_backlog_that_would_not_fit_is_refused(
    #[values("x-max-length=99", "x-max-length-bytes=99", "x-message-ttl=1000")] setting: &str,
) {
    let scene = Scene::new(json!({}));
    let backlog = scene.seed(100);
    let before = scene.surroundings();
    scene.run(&format!("migrate --queue orders --set {setting} --yes"), 1);
    assert_eq!((scene.surroundings(), scene.bodies("orders")), (before, backlog));
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs a broker"]
    fn a_ttl_of_its_own_does_not_end_a_message_that_is_held() {
        let scene = Scene::new(json!({}));
        let consumer = scene.start("consume", json!({"queue": "orders"}));
        let options =
            json!({"name": "brief", "exchange": "events", "key": "order.new", "properties": {"expiration": "1500"}});
        let traffic = App::start(&scene.amqp_url, "publish", &options);
        kill_in_phase(&scene, "migrate --queue orders --type quorum --yes", "swapping");
        std::thread::sleep(std::time::Duration::from_secs(3));
        let confirmed = traffic.stop().undisturbed();
        let overdue = scene.vhost.queues().list().name_contains(".overdue").call().unwrap().remove(0).name;
        assert!(scene.ready(&overdue) > 0);
        let early = consumer.stop().received;

        // A message that waited in the new queue would expire there, so each is caught by a dead-letter exchange.
        scene.declare("expired", json!({}));
        scene.bind("amq.fanout", "expired", "");
        let catching = Policy::new("catch", "^orders$").set("dead-letter-exchange", "amq.fanout");
        scene.vhost.policies().put(&catching).call().unwrap();
        scene.run("migrate --queue orders --type quorum --yes", 0);
        live::eventually("all to expire", || (scene.ready("orders") == 0).then_some(()));
        let mut found = early;
        for delivery in scene.take_all("expired") {
            let headers = delivery.properties.headers().as_ref().unwrap().inner();
            assert_eq!(headers["x-first-death-queue"], AMQPValue::LongString("orders".into()));
            let [AMQPValue::FieldTable(death)] = headers["x-death"].as_array().unwrap().as_slice() else { panic!() };
            assert_eq!(death.inner()["original-expiration"], AMQPValue::LongString("1500".into()));
            found.push(String::from_utf8(delivery.data).unwrap());
        }
        duplicates(&[&confirmed], &found);
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_rename_moves_the_bindings_and_the_messages() {
        let scene = Scene::new(json!({"x-max-priority": 5}));
        let backlog = scene.seed(300);
        let traffic = scene.traffic();
        let command = "migrate --queue orders --rename bestellungen-ö --unset x-max-priority --set x-dead-letter-exchange=7 --yes";
        scene.run(command, 0);
        let confirmed = traffic.stop().undisturbed();

        let queues = scene.vhost.queues().list().disable_stats().call().unwrap();
        assert_eq!(
            json!([queues.len(), queues[0].name, queues[0].arguments["x-dead-letter-exchange"]]),
            json!([1, "bestellungen-ö", "7"])
        );
        let found = scene.bodies("bestellungen-ö");
        assert_comes_first(&backlog, &found);
        assert!(duplicates(&[&backlog, &confirmed], &found) <= 2);
        assert!(scene.run(command, 0).contains("needs no change"));
    }

    #[test]
    #[ignore = "needs a broker"]
    fn with_a_pattern_one_refusal_does_not_stop_the_rest() {
        let scene = Scene::new(json!({}));
        let backlog = scene.seed(50);
        for name in ["a", "b", "c", "d"] {
            scene.declare(name, json!({}));
            scene.bind("events", name, "order.new");
        }
        scene.declare("lazy", json!({"x-queue-mode": "lazy"}));
        scene.vhost.queues().declare(NewQueue::stream("log")).call().unwrap();
        let before = scene.surroundings();

        let traffic = scene.traffic();
        let report: Value =
            serde_json::from_str(&scene.run("migrate --match .* --type quorum --yes --format json", 1)).unwrap();
        let confirmed = traffic.stop().undisturbed();

        let statuses: Vec<_> =
            report["queues"].as_array().unwrap().iter().map(|queue| queue["status"].clone()).collect();
        assert_eq!(statuses, ["migrated", "migrated", "migrated", "migrated", "refused", "skipped", "migrated"]);
        assert_eq!(scene.surroundings(), before);
        for name in ["a", "b", "c", "d"] {
            assert_eq!(scene.kind(name), QueueType::Quorum);
            assert!(duplicates(&[&confirmed], &scene.bodies(name)) <= 2);
        }
        assert!(duplicates(&[&backlog, &confirmed], &scene.bodies("orders")) <= 2);
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_limit_on_queues_refuses_it_or_leaves_nothing_behind() {
        let scene = Scene::new(json!({}));
        let survey = scene.vhost.migration_survey().call().unwrap();
        let migration = survey.plan("orders", &Changes::default().queue_type(QueueType::Quorum)).unwrap();
        let migrator = Migrator::new(&scene.vhost, amqp::Config::new(&live::amqp_url()).unwrap());
        for limit in [3, 6] {
            scene.vhost.vhost_limits().set(VhostLimit::MaxQueues, limit).call().unwrap();
            let before = scene.surroundings();
            assert!(scene.run("migrate --queue orders --type quorum --yes", 1).contains("`max-queues` leaves no room"));
            assert_eq!(
                (migrator.run(&migration).call().unwrap().ending, scene.surroundings()),
                (Ending::WentBack, before)
            );
        }
    }

    #[rstest]
    #[ignore = "needs a broker"]
    fn a_full_queue_is_never_overfilled(#[values("x-max-length=300", "x-max-length-bytes=3000")] limit: &str) {
        let scene = Scene::new(json!({}));
        let backlog = scene.seed(200);
        let command = format!("migrate --queue orders --set {limit} --yes");
        kill_in_phase(&scene, &command, "refilling");
        let held: Vec<_> = (0..500).map(|number| format!("held-{number}")).collect();
        scene.send("events", "order.new", held.iter().map(|body| (body.clone().into(), BasicProperties::default())));
        assert!(scene.run(&command, 1).contains("has no room"));

        let consumer = scene.start("consume", json!({"queue": "orders", "pause": 0.005}));
        scene.run(&command, 0);
        let found = [consumer.stop().received, scene.bodies("orders")].concat();
        assert_comes_first(&backlog, &found);
        assert!(duplicates(&[&backlog, &held], &found) <= 100);
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_queue_that_publishers_keep_full_gets_its_bindings_back() {
        let scene = Scene::new(json!({"x-max-length": 200, "x-overflow": "reject-publish"}));
        let backlog = scene.seed(100);
        let before = scene.surroundings();
        let consumer = scene.start("consume", json!({"queue": "orders", "pause": 0.03}));
        let options = json!({"name": "live", "exchange": "events", "key": "order.new", "pause": 0.015});
        kill_in_phase(&scene, "migrate --queue orders --type quorum --yes", "refilling");
        let traffic = scene.start("publish", options);
        std::thread::sleep(std::time::Duration::from_secs(6));
        scene.run("migrate --queue orders --yes", 0);
        let confirmed = traffic.stop().confirmed;
        let found = [consumer.stop().received, scene.bodies("orders")].concat();
        assert!(duplicates(&[&backlog, &confirmed], &found) <= 100);
        assert_eq!(scene.surroundings(), before);
    }

    #[rstest]
    #[case("drop-head", 0, "pushed out its oldest messages")]
    #[case("reject-publish", 1, "would never fit")]
    #[ignore = "needs a broker"]
    fn a_full_queue_that_nobody_reads_is_not_left_half_way(
        #[case] overflow: &str,
        #[case] code: i32,
        #[case] words: &str,
    ) {
        let scene = Scene::new(json!({"x-max-length": 50, "x-overflow": overflow}));
        scene.seed(50);
        let before = scene.surroundings();
        let _traffic =
            scene.start("publish", json!({"name": "live", "exchange": "events", "key": "order.new", "pause": 0.05}));
        let output = scene.run("migrate --queue orders --type quorum --yes", code);
        assert!(output.contains(words), "{output}");
        assert_eq!((scene.surroundings(), scene.ready("orders")), (before, 50));
    }

    #[test]
    #[ignore = "needs a broker"]
    fn what_a_transaction_commits_late_arrives() {
        let scene = Scene::new(json!({}));
        let options = json!({"name": "tx", "exchange": "events", "key": "order.new", "transaction": true, "pause": 4});
        let traffic = scene.start("publish", options);
        scene.run("migrate --queue orders --type quorum --yes", 0);
        let confirmed = traffic.stop().undisturbed();
        assert_eq!(duplicates(&[&confirmed], &scene.bodies("orders")), 0);
    }

    #[rstest]
    #[case::into_the_old_queue("quorum", "classic", "diverting", 16)]
    #[case::into_an_old_classic_queue("classic", "quorum", "diverting", 16)]
    #[case::into_a_holding_queue("classic", "quorum", "refilling", 6)]
    #[ignore = "needs a broker"]
    fn a_first_transaction_that_begins_during_the_run_arrives(
        #[case] old: &str,
        #[case] new: &str,
        #[case] phase: &str,
        #[case] seconds_open: u32,
    ) {
        let scene = Scene::new(json!({ "x-queue-type": old }));
        let backlog = scene.seed(3000);
        let mut client = scene.start("transact", json!({"name": "tx", "exchange": "events", "pause": seconds_open}));
        let run = start_until(&scene, &format!("migrate --queue orders --type {new} --yes"), phase);
        client.send_one("order.new");
        expect(run.wait_with_output().unwrap(), 0);
        let confirmed = client.stop().undisturbed();
        assert_eq!(duplicates(&[&backlog, &confirmed], &scene.bodies("orders")), 0);
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_consumer_gets_all_in_order_while_the_run_waits_for_transactions_to_show() {
        let scene = Scene::new(json!({}));
        let consumer = scene.start("consume", json!({"queue": "orders"}));
        let traffic = scene.traffic();
        scene.run("migrate --queue orders --type quorum --yes", 0);
        let confirmed = traffic.stop().undisturbed();
        let seen = consumer.stop();
        println!("the consumer waited at most {:?}", seen.longest_wait);
        let found = [seen.received, scene.bodies("orders")].concat();
        assert!(duplicates(&[&confirmed], &found) <= 10);
        assert_comes_first(&confirmed[..confirmed.len() / 4], &found);
        // Older brokers could lose a commit by name, so there the wait cannot be hidden.
        if scene.vhost.version().call().unwrap() >= Version::new(4, 2, 5) {
            assert!(seen.longest_wait.as_secs() < 10, "{:?}", seen.longest_wait);
        }
    }

    /// The limit comes after the bundles are made, and is reached in the middle of one.
    #[test]
    #[ignore = "needs a broker"]
    fn a_deep_backlog_is_held_in_bundles_and_comes_back_exactly() {
        const DEPTH: u32 = 52_000;
        let scene = Scene::new(json!({}));
        let user = scene.vhost.users().current().call().unwrap().name;
        let message = |number: u32| match number % 1000 {
            7 => (vec![7; 300_000], BasicProperties::default()),
            _ => rich(number, &user),
        };
        scene.send("events", "order.rich", (0..DEPTH).map(message));
        kill_in_phase(&scene, "migrate --queue orders --type quorum --yes", "swapping");
        let queues = scene.vhost.queues().list().disable_stats().call().unwrap();
        let backlog = queues.iter().find(|queue| queue.name.ends_with(".backlog")).unwrap();
        assert!(scene.ready(&backlog.name) < DEPTH / 5);

        let limit = Policy::new("limit", "^orders$").set("max-length", 5000).set("overflow", "reject-publish");
        scene.vhost.policies().put(&limit).call().unwrap();
        let run = start_until(&scene, "migrate --queue orders --type quorum --yes", "refilling");
        live::eventually("the queue to be full", || (scene.ready("orders") == 5000).then_some(()));
        scene.vhost.policies().delete("limit").call().unwrap();
        expect(run.wait_with_output().unwrap(), 0);
        let found = scene.take_all("orders");
        assert_eq!(found.len(), DEPTH as usize);
        for (number, delivery) in (0..).zip(&found) {
            let (body, properties) = message(number);
            assert_eq!((&delivery.data, delivery.routing_key.as_str()), (&body, "order.rich"));
            assert_eq!(without_count(&delivery.properties), without_count(&properties));
        }
    }
}
