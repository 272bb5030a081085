//! `lagomorph messages`.

use lagomorph::amqp::Message;
use lagomorph::api::Policy;
use lagomorph::dead_letter::DeliveryLimit;
use lagomorph::declare::{Exchange, Retry};
use serde_json::{Value, json};
use std::process::Command;

use super::*;

impl Shop {
    pub(super) fn messages(&self, line: &str) -> Command {
        let mut command = live::cli();
        command.arg("messages").args(line.split(' ')).args([
            "--vhost",
            self.http.name(),
            "--amqp-url",
            &live::amqp_url(),
        ]);
        command
    }

    /// Runs `messages`, checks its exit code, and returns all that it printed.
    fn run(&self, line: &str, code: i32) -> String {
        let output = self.messages(line).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{line}: {output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    fn json(&self, line: &str, code: i32) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --format json"), code)).unwrap()
    }

    /// `billing` and `audit` both get `events`, and dead-letter to `dead`.
    fn with_dead_letters(dead: Queue) -> Self {
        let shop = Self::new();
        shop.declare(dead.exchange(Exchange::fanout("dlx")));
        for name in ["billing", "audit"] {
            shop.declare(Queue::new(name).exchange(Exchange::fanout("events")).dead_letter_exchange("dlx"));
        }
        shop
    }

    fn reject(&self, queue: &str) {
        let queue = Queue::new(queue);
        eventually("a message", || self.amqp.fetch(&queue, &[]).call().unwrap().accepted()).reject().call().unwrap();
    }

    fn kill(&self, queue: &str, bodies: &str) {
        for body in bodies.split(' ') {
            self.amqp.publish(&Exchange::new(""), queue, &Message::new(body)).call().unwrap();
            self.reject(queue);
        }
    }

    fn bodies(&self, queue: &str) -> String {
        let peeked = self.json(&format!("peek --force --queue {queue}"), 0);
        peeked["messages"].as_array().unwrap().iter().map(|message| message["body"].as_str().unwrap()).collect()
    }
}

#[test]
#[ignore = "needs a broker"]
fn the_manual_is_what_it_prints() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    for id in 1..=3 {
        let order = Message::json(&json!({"id": id})).unwrap().with_header("tenant", "eu");
        shop.amqp.publish(&Exchange::fanout("events"), "order.paid", &order).call().unwrap();
    }
    ["billing", "billing", "audit"].into_iter().for_each(|queue| shop.reject(queue));
    shop.await_depth("dead", 3);
    let timeless = |text: &str| {
        text.lines().map(|line| format!("{}\n", line.split(", first at").next().unwrap())).collect::<String>()
    };
    for (line, expected) in lagomorph_tests::manual::console_steps(include_str!("../../../../docs/dead-letters.md")) {
        let output = live::shell(&line.replace("shop", shop.http.name())).output().unwrap();
        let shown = String::from_utf8_lossy(&output.stdout);
        assert!(lagomorph_tests::manual::matches(&timeless(&expected), &timeless(&shown)), "{line}\n{shown}{output:?}");
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_replay_reaches_the_origin_alone_and_keeps_the_address() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    let message = Message::new("\u{1b}[2J").with_header("CC", json!(["audit"]));
    shop.amqp.publish(&Exchange::fanout("events"), "order.paid", &message).call().unwrap();
    shop.take("audit");
    for _ in 0..2 {
        shop.reject("billing");
        shop.await_depth("dead", 1);
        assert!(!shop.run("peek --queue dead", 0).contains('\u{1b}'));
        assert!(shop.run("replay --queue dead", 1).contains("--yes"));
        shop.run("replay --queue dead --yes", 0);
    }
    let back = shop.take("billing");
    assert_eq!((back.exchange(), back.routing_key(), back.history().deaths()), ("events", "order.paid", &[][..]));
    assert_eq!((back.header("CC"), back.header("x-lagomorph-cc")), (None, Some(json!(["audit"]))));
    assert_eq!(shop.bodies("audit") + &shop.bodies("dead"), "");
}

#[test]
#[ignore = "needs a broker"]
fn filters_limits_and_dry_runs_leave_the_rest_in_order() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    shop.declare(Queue::new("other"));
    [("billing", "a"), ("audit", "b c"), ("billing", "d e")]
        .into_iter()
        .for_each(|(queue, bodies)| shop.kill(queue, bodies));
    shop.await_depth("dead", 5);
    assert_eq!(shop.json("replay --queue dead --dry-run", 0)["to"], json!({"audit": 2, "billing": 3}));
    assert_eq!(shop.json("replay --queue dead --yes --reason expired", 0)["replayed"], 0);
    shop.run("replay --queue dead --yes --to nowhere", 3);
    shop.run("replay --queue dead --yes --to dead", 2);
    shop.run("replay --queue dead --yes --origin billing --limit 2", 0);
    assert_eq!([shop.bodies("billing"), shop.bodies("dead")], ["ad", "bce"]);
    let start = std::time::Instant::now();
    shop.run("replay --queue dead --yes --to other --rate 2", 0);
    assert!(start.elapsed() >= Duration::from_secs(1) && shop.bodies("other") == "bce");
}

#[test]
#[ignore = "needs a broker"]
fn what_cannot_be_delivered_stays() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    shop.declare(
        Queue::new("small").max_length(1).argument("x-overflow", "reject-publish").dead_letter_exchange("dlx"),
    );
    shop.kill("audit", "a");
    shop.kill("small", "b c");
    shop.kill("billing", "d");
    shop.await_depth("dead", 4);
    shop.amqp.publish(&Exchange::new(""), "dead", &Message::new("e")).call().unwrap();
    shop.http.queues().delete("audit").call().unwrap();
    let outcome = shop.json("replay --queue dead --yes", 1);
    assert_eq!((&outcome["to"], outcome["left"].as_array().unwrap().len()), (&json!({"billing": 1, "small": 1}), 3));
    assert_eq!(shop.bodies("dead"), "ace");
}

#[test]
#[ignore = "needs a broker"]
fn it_ends_though_every_message_dies_again() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    let doomed = shop.declared(Queue::new("doomed").message_ttl(Duration::ZERO).dead_letter_exchange("dlx"));
    shop.amqp.commands(doomed).send_all(&vec![Message::new("a"); 250]).call().unwrap();
    for _ in 0..2 {
        shop.await_depth("dead", 250);
        assert_eq!(shop.json("replay --queue dead --yes", 0)["replayed"], 250);
    }
}

#[test]
#[ignore = "needs a broker"]
fn from_a_retry_ring_it_returns_to_the_work_queue_and_can_circle_again() {
    let shop = Shop::new();
    let retry = Retry::new(Queue::new("work"), Duration::from_millis(1));
    shop.amqp.declare(&(&retry).into()).call().unwrap();
    shop.kill("work", "a");
    for _ in 0..2 {
        // As a consumer does that has run out of attempts.
        let spent = shop.take("work");
        assert_eq!(spent.history().deaths()[0].queue, "work.wait");
        shop.amqp.commands(&retry.parking).send(&spent).call().unwrap();
        assert_eq!(shop.json("replay --queue work.parking --yes", 0)["to"], json!({"work": 1}));
        shop.reject("work");
    }
    assert_eq!(shop.take("work").history().rejections_in("work"), 1);
}

#[test]
#[ignore = "needs a broker"]
fn it_refuses_where_a_second_death_would_be_lost() {
    let shop = Shop::new();
    shop.declare(Queue::new("dead").exchange(Exchange::topic("dlx")).routing_key("order.#"));
    let billing =
        shop.declared(Queue::new("billing").exchange("events").routing_key("order.paid").dead_letter_exchange("dlx"));
    shop.amqp.commands(billing).send(&Message::new("a")).call().unwrap();
    shop.reject("billing");
    shop.await_depth("dead", 1);
    assert!(shop.run("replay --queue dead --yes", 1).contains("second death"));
    assert_eq!(shop.bodies("dead"), "a");
    // The model is right: the broker does lose it.
    shop.run("replay --queue dead --yes --force", 0);
    shop.reject("billing");
    assert_eq!(shop.bodies("billing") + &shop.bodies("dead"), "");
}

#[test]
#[ignore = "needs a broker"]
fn a_delivery_limit_stops_whatever_would_requeue() {
    let shop = Shop::with_dead_letters(Queue::quorum("dead").argument("x-delivery-limit", 2));
    shop.kill("billing", "a b c");
    shop.await_depth("dead", 3);
    for line in ["peek", "replay --dry-run", "replay --yes --origin billing", "replay --yes --reason rejected"] {
        assert!(shop.run(&format!("{line} --queue dead"), 1).contains("a delivery limit of 2"));
    }
    assert!(!shop.take("dead").redelivered());
    shop.run("replay --queue dead --yes --limit 1", 0);
    for _ in 0..8 {
        shop.await_depth("dead", 1);
        assert_eq!(shop.bodies("dead"), "c");
    }
    shop.await_depth("dead", 1);
    shop.run("replay --queue dead --yes", 0);
    assert_eq!(shop.bodies("billing"), "bc");
}

#[test]
#[ignore = "needs a broker"]
fn the_default_limit_is_lifted_as_the_refusal_says() {
    let shop = Shop::with_dead_letters(Queue::quorum("dead"));
    shop.kill("billing", "a");
    shop.await_depth("dead", 1);
    if live::version().0 >= 4 {
        assert!(shop.run("peek --queue dead", 1).contains("set `delivery-limit` to -1"));

        shop.http.policies().put(&Policy::new("keep", "^dead$").set("delivery-limit", -1)).call().unwrap();
        eventually("the policy", || {
            shop.messages("peek --queue dead").output().unwrap().status.success().then_some(())
        });
    }
    for _ in 0..23 {
        shop.await_depth("dead", 1);
        assert_eq!(
            shop.json("peek --queue dead", 0)["counts"],
            json!([{"origin": "billing", "reason": "rejected", "count": 1}])
        );
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_parking_queue_and_a_limit_of_minus_one_survive_peeks_on_any_version() {
    let shop = Shop::new();
    let parking = Retry::new(Queue::quorum("work"), PATIENCE).parking;
    let negative = Queue::quorum("negative").argument("x-delivery-limit", -1);
    for (queue, code) in [(parking, 0), (negative, i32::from(live::version().0 < 4))] {
        shop.amqp.commands(&queue).send(&Message::new("a")).call().unwrap();
        for _ in 0..23 {
            shop.run(&format!("peek --queue {}", queue.name), code);
            shop.await_depth(&queue.name, 1);
        }
    }
}

#[test]
#[ignore = "needs a broker"]
fn forced_peeks_keep_a_message_with_anothers_user_id_or_an_unknown_limit() {
    let shop = Shop::with_dead_letters(Queue::quorum("dead").argument("x-delivery-limit", 2));
    shop.send_signed("dead", "a");
    let (_user, theirs) = shop.user([".*"; 3]);
    for limit in [[DeliveryLimit::Returns(2); 5], [DeliveryLimit::Unknown; 5]].concat() {
        assert_eq!(theirs.dead_letters("dead", limit).force(true).peek().call().unwrap().messages.len(), 1);
        shop.await_depth("dead", 1);
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_user_who_may_not_publish_is_stopped_early() {
    let shop = Shop::with_dead_letters(Queue::quorum("dead").argument("x-delivery-limit", 1));
    shop.amqp.commands("dead").send_all(&vec![Message::new("a"); 150]).call().unwrap();
    let (_user, theirs) = shop.user(["", "", ".*"]);
    let letters = theirs.dead_letters("dead", DeliveryLimit::Returns(1)).force(true);
    assert!(letters.peek().call().unwrap_err().to_string().contains("cannot be renewed"));
    shop.await_depth("dead", 150);

    shop.amqp.commands("billing").send(&Message::new("a")).call().unwrap();
    let letters = theirs.dead_letters("billing", DeliveryLimit::Unlimited);
    let failure = letters.replay().to("audit").run(|_| ()).call().unwrap().failure;
    assert_eq!(failure.unwrap().amqp_kind(), Some(AmqpErrorKind::AccessRefused));
}

#[test]
#[ignore = "needs a broker"]
fn a_name_that_amqp_cannot_carry_is_bad_input() {
    let long = "v".repeat(300);
    for names in
        [["--vhost", &long, "--queue", "q"], ["--vhost", "/", "--queue", &long], ["--vhost", "/", "--queue", ""]]
    {
        let output =
            live::cli().args(["messages", "peek", "--force", "--amqp-url", &live::amqp_url()]).args(names).output();
        assert_eq!(output.unwrap().status.code(), Some(2), "{names:?}");
    }
}
