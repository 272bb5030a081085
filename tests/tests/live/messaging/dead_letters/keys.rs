//! A replayed message has the routing key that it had, and the exchange that gives it that does no harm.

use std::process::Stdio;

use lagomorph::api::Policy;
use rstest::rstest;

use super::*;

const REPLAY: &str = "replay --queue dead --yes";
const WENT_BY_NAME: &str = "1 message went by the queue's name";

impl Shop {
    /// `billing` gets `order.#` from `events`, and dead-letters to `dead` only those keys that match `pattern`.
    fn with_keyed_dead_letters(pattern: &str) -> Self {
        let shop = Self::new();
        shop.declare(Queue::new("dead").exchange(Exchange::topic("dlx")).routing_key(pattern));
        let billing = Queue::new("billing").exchange(Exchange::topic("events")).routing_key("order.#");
        shop.declare(billing.dead_letter_exchange("dlx"));
        shop
    }

    /// Has a message with each key come through `events`, and die in `billing`.
    fn kill_keyed(&self, keys: &[&str]) {
        for key in keys {
            self.amqp.publish(&Exchange::new("events"), key, Message::new("a")).call().unwrap();
            self.reject("billing");
        }
        self.await_depth("dead", keys.len() as u64);
    }

    /// Empties a queue with pika, and gives what a Python expression is for each message.
    fn seen_by_pika(&self, queue: &str, expression: &str) -> Vec<String> {
        let script = format!(
            "for _ in range({}):\n  method, properties, body = channel.basic_get('{queue}', auto_ack=True)\n  \
             print({expression})",
            self.ready(queue)
        );
        pika(self, &script).lines().map(str::to_owned).collect()
    }

    fn keys_in(&self, queue: &str) -> Vec<String> {
        self.seen_by_pika(queue, "method.routing_key")
    }

    /// Runs `messages` as this user, and returns its JSON and its warnings.
    fn json_as(&self, user: &TestUser, line: &str) -> (Value, String) {
        let url = format!("amqp://{}@{}", user.name, live::amqp_url().rsplit_once('@').unwrap().1);
        let mut command = live::cli();
        command.arg("messages").args(line.split(' ')).args(["--vhost", self.http.name(), "--amqp-url", &url]);
        command.args(["--format", "json", "--username", &user.name, "--password", &user.password]);
        let output = command.output().unwrap();
        let outcome = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        (outcome, String::from_utf8(output.stderr).unwrap())
    }
}

#[rstest]
#[ignore = "needs a broker"]
fn pika_sees_each_key_in_order_and_no_other_queue_gets_a_copy(#[values("classic", "quorum")] kind: &str) {
    let shop = Shop::new();
    shop.declare(Queue::new("dead"));
    let billing = if kind == "quorum" { Queue::quorum("billing") } else { Queue::new("billing") };
    let billing = billing.exchange(Exchange::fanout("events"));
    shop.declare(billing.dead_letter_exchange("").dead_letter_routing_key("dead"));
    shop.declare(Queue::new("audit").exchange(Exchange::fanout("events")));
    shop.kill_keyed(&["order.paid", "audit", ""]);
    shop.kill("billing", "a");
    shop.await_depth("dead", 4);
    shop.drain("audit");

    let outcome = shop.json(REPLAY, 0);
    assert_eq!((&outcome["replayed"], &outcome["rekeyed"]), (&json!(4), &json!(0)));
    let fields = "method.routing_key, method.exchange == '', properties.headers['x-lagomorph-exchange'], \
        properties.headers['x-lagomorph-routing-key'], sep='|'";
    let expected =
        ["order.paid|False|events|order.paid", "audit|False|events|audit", "|False|events|", "billing|True||billing"];
    assert_eq!(shop.seen_by_pika("billing", fields), expected);
    assert_eq!((shop.ready("audit"), shop.ready("dead"), shop.private_exchanges()), (0, 0, vec![]));
}

#[test]
#[ignore = "needs a broker"]
fn with_no_history_it_keeps_its_current_key() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    shop.amqp.publish(&Exchange::fanout("dlx"), "audit", Message::new("a")).call().unwrap();
    shop.run("replay --queue dead --yes --to billing", 0);
    assert_eq!((shop.keys_in("billing"), shop.ready("audit")), (vec!["audit".to_owned()], 0));
}

#[test]
#[ignore = "needs a broker"]
fn a_second_death_takes_the_route_of_the_first() {
    let shop = Shop::with_keyed_dead_letters("order.#");
    shop.kill_keyed(&["order.paid"]);
    for _ in 0..3 {
        assert_eq!(shop.json(REPLAY, 0)["rekeyed"], 0);
        shop.reject("billing");
        shop.await_depth("dead", 1);
        let death = &shop.json("peek --queue dead", 0)["messages"][0]["deaths"][0];
        assert_eq!((&death["exchange"], &death["routing_keys"]), (&json!("events"), &json!(["order.paid"])));
    }
    shop.run(REPLAY, 0);
    let back = shop.take("billing");
    assert_eq!((back.exchange(), back.header("x-lagomorph-exchange")), ("events", Some(json!("events"))));
}

#[test]
#[ignore = "needs a broker"]
fn it_goes_by_name_where_only_that_survives_a_second_death() {
    let shop = Shop::with_keyed_dead_letters("order.#");
    shop.declare(Queue::new("other").dead_letter_exchange("other.dlx"));
    shop.declare(Queue::new("other.dead").exchange("other.dlx").routing_key("other"));
    for flags in ["--to other", "--to other --force"] {
        shop.kill_keyed(&["order.paid"]);
        assert!(shop.run(&format!("{REPLAY} {flags}"), 0).contains(WENT_BY_NAME));
        shop.reject("other");
        assert_eq!(shop.take("other.dead").routing_key(), "order.paid");
    }
}

#[rstest]
#[case::configure(["", ".*", ".*"], 1)]
#[case::write_to_the_exchange([".*", "^(amq.default|billing)$", ".*"], 1)]
#[case::write_to_the_queue([".*", "^(amq.default|lagomorph.*)$", ".*"], 1)]
#[case::read([".*", ".*", "^dead$"], 1)]
#[case::none(["^lagomorph.renew", "^(amq.default|billing|lagomorph.renew)", "^(dead|lagomorph.renew)"], 0)]
#[ignore = "needs a broker"]
fn for_lack_of_a_right_it_goes_by_name_as_a_dry_run_foretells(#[case] rights: [&str; 3], #[case] rekeyed: u64) {
    let shop = Shop::with_keyed_dead_letters("#");
    shop.kill_keyed(&["order.paid"]);
    let (user, _) = shop.user(rights);
    for line in ["replay --queue dead --dry-run", REPLAY] {
        let (outcome, warnings) = shop.json_as(&user, line);
        assert_eq!((&outcome["replayed"], &outcome["rekeyed"]), (&json!(1), &json!(rekeyed)), "{line}: {outcome}");
        assert_eq!(warnings.contains("by the queue's name"), rekeyed > 0, "{warnings}");
        assert!(shop.private_exchanges().is_empty());
    }
    // The headers give the key back to a message that has lost it.
    shop.reject("billing");
    shop.await_depth("dead", 1);
    let death = &shop.json("peek --queue dead", 0)["messages"][0]["deaths"][0];
    assert_eq!(death["routing_keys"][0], if rekeyed > 0 { "billing" } else { "order.paid" });
    shop.run(REPLAY, 0);
    assert_eq!(shop.keys_in("billing"), ["order.paid"]);
}

#[test]
#[ignore = "needs a broker"]
fn it_stays_if_the_key_cannot_be_kept_and_the_name_is_not_safe() {
    let shop = Shop::with_keyed_dead_letters("order.#");
    shop.kill_keyed(&["order.paid"]);
    let (_user, theirs) = shop.user(["", ".*", ".*"]);
    for dry_run in [true, false] {
        let letters = theirs.dead_letters("dead", shop.survey());
        let outcome = letters.replay().dry_run(dry_run).run(|_| ()).call().unwrap();
        let lost = Obstacle::SecondDeathUnroutable { at: "dlx".into() };
        assert_eq!(outcome.left[0].obstacle, Obstacle::ByName(Box::new(lost)));
    }
    assert_eq!(shop.ready("dead"), 1);
}

#[test]
#[ignore = "needs a broker"]
fn a_dry_run_makes_no_exchange_even_for_a_moment() {
    let shop = Shop::with_keyed_dead_letters("#");
    shop.kill_keyed(&["order.paid"]);
    for (dry_run, made) in [(true, 0), (false, 1)] {
        let letters = shop.amqp.dead_letters("dead", shop.survey());
        let mut seen = Vec::new();
        letters.replay().dry_run(dry_run).run(|_| seen.push(shop.private_exchanges().len())).call().unwrap();
        assert_eq!((seen, shop.ready("billing")), (vec![made], made as u64));
    }
}

#[test]
#[ignore = "needs a broker"]
fn the_next_run_removes_what_a_killed_one_has_left_though_it_has_no_use_for_it() {
    let shop = Shop::with_keyed_dead_letters("#");
    shop.declare(Queue::new("unrelated"));
    shop.kill_keyed(&["order.paid"; 20]);
    let mut replay = shop.messages("replay --queue dead --yes --rate 1").stdout(Stdio::null()).spawn().unwrap();
    eventually("a copy", || (shop.ready("billing") > 0).then_some(()));
    replay.kill().and_then(|()| replay.wait()).unwrap();

    shop.run("replay --queue unrelated --yes", 0);
    shop.run("replay --queue dead --dry-run", 0);
    assert_eq!(shop.private_exchanges().len(), 1);
    assert_eq!(shop.json("replay --queue dead --yes --origin audit", 0)["replayed"], 0);
    assert!(shop.private_exchanges().is_empty());
}

#[test]
#[ignore = "needs a broker"]
fn an_exchange_that_is_removed_during_the_run_is_made_again() {
    let shop = Shop::with_keyed_dead_letters("#");
    // A policy must not give the private exchange a way to another queue.
    shop.declare(Queue::new("rest").exchange(Exchange::fanout("rest")));
    shop.http.policies().put(&Policy::new("rest", "^lagomorph").set("alternate-exchange", "rest")).call().unwrap();
    let keys = ["order.1", "order.2", "order.3", "order.4"];
    shop.kill_keyed(&keys);
    let remove = |_: &amqp::Replayed| {
        for name in shop.private_exchanges() {
            shop.http.exchanges().delete(&name).call().unwrap();
        }
    };
    let outcome = shop.amqp.dead_letters("dead", shop.survey()).replay().run(remove).call().unwrap();
    assert!(outcome.left.is_empty() && outcome.failure.is_none(), "{outcome:?}");
    assert_eq!((shop.keys_in("billing"), shop.ready("rest")), (keys.map(String::from).to_vec(), 0));
}

#[test]
#[ignore = "needs a broker"]
fn a_shovel_that_reuses_the_exchange_never_gets_a_private_one() {
    let (shop, far) = (Shop::with_keyed_dead_letters("#"), Shop::new());
    shop.kill_keyed(&["order.paid"; 2]);
    let [here, there] = [&shop, &far].map(|shop| format!("amqp:///{}", shop.http.name()));
    let shovel = json!({"src-uri": here, "src-queue": "billing", "dest-uri": there});
    shop.http.parameters().put(&Parameter::new("shovel", "mirror", shovel)).call().unwrap();
    assert!(shop.run(REPLAY, 1).contains("the routing key cannot be kept"));

    far.declare(Queue::new("billing"));
    for flags in ["--limit 1", "--force"] {
        assert!(shop.run(&format!("{REPLAY} {flags}"), 0).contains(WENT_BY_NAME));
        assert_eq!(far.take("billing").routing_key(), "order.paid");
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_shovel_to_an_exchange_routes_it_by_its_key() {
    let shop = Shop::with_keyed_dead_letters("#");
    shop.kill_keyed(&["order.paid", "order.lost"]);
    shop.declare(Queue::new("next").exchange("out").routing_key("order.paid"));
    let here = format!("amqp:///{}", shop.http.name());
    let shovel = json!({"src-uri": here, "src-queue": "billing", "dest-uri": here, "dest-exchange": "out"});
    shop.http.parameters().put(&Parameter::new("shovel", "onward", shovel)).call().unwrap();
    assert!(shop.run(REPLAY, 1).contains("dropped at `out`"));
    shop.await_depth("next", 1);
    assert_eq!([shop.keys_in("next"), shop.keys_in("dead")], [["order.paid"], ["order.lost"]]);
}

#[test]
#[ignore = "needs a broker"]
fn a_made_up_key_that_is_too_long_goes_by_name() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    let death = json!({
        "queue": "billing", "reason": "rejected", "count": 1, "exchange": "events", "routing-keys": ["k".repeat(300)]
    });
    let message = Message::new("a").with_header("x-lagomorph-published-deaths", json!([death]));
    shop.amqp.publish(&Exchange::new(""), "dead", &message).call().unwrap();
    assert!(shop.run(REPLAY, 0).contains(WENT_BY_NAME));
    assert_eq!(shop.keys_in("billing"), ["billing"]);
}
