//! `lagomorph messages`.

use std::process::Command;

use lagomorph::amqp::Message;
use lagomorph::api::Parameter;
use lagomorph::dead_letter::{DeliveryLimit, Obstacle};
use lagomorph::declare::{Exchange, Retry};
use lagomorph_analysis::Recovery;
use serde_json::{Value, json};

use super::*;

mod cluster;
mod destinations;
mod dry_run;
mod filters;
mod frameworks;
mod holding;
mod keys;
mod looking;
mod onward;
mod saving;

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

    pub(super) fn private_exchanges(&self) -> Vec<String> {
        let exchanges = self.http.exchanges().list().name_contains("lagomorph").disable_stats().call().unwrap();
        exchanges.into_iter().map(|exchange| exchange.name).collect()
    }

    fn survey(&self) -> Recovery {
        Recovery::survey(&self.http).call().unwrap()
    }

    /// Sends the numbers from 0 up to `count`, by the queue's name.
    fn fill(&self, queue: &str, count: u64) {
        let messages: Vec<_> = (0..count).map(|number| Message::new(number.to_string())).collect();
        self.amqp.commands(Queue::new(queue).no_declare()).send_all(&messages).call().unwrap();
    }

    /// The ready messages, by a count that does not trail.
    fn ready(&self, queue: &str) -> u64 {
        self.amqp.dead_letters(queue, DeliveryLimit::Unlimited).limit(0).peek().call().unwrap().ready
    }

    /// Takes all that is ready.
    fn drain(&self, queue: &str) -> Vec<Delivery> {
        (0..self.ready(queue)).map(|_| self.take(queue)).collect()
    }

    fn reject(&self, queue: &str) {
        let queue = Queue::new(queue);
        eventually("a message", || self.amqp.fetch(&queue, &[]).call().unwrap().accepted()).reject().call().unwrap();
    }

    fn kill(&self, queue: &str, bodies: &str) {
        for body in bodies.split(' ') {
            self.amqp.publish(&Exchange::new(""), queue, Message::new(body)).call().unwrap();
            self.reject(queue);
        }
    }

    fn bodies(&self, queue: &str) -> String {
        let peeked = self.json(&format!("peek --queue {queue}"), 0);
        peeked["messages"].as_array().unwrap().iter().map(|message| message["body"].as_str().unwrap()).collect()
    }
}

/// Runs a script with `channel` open in pika, which can send what is not UTF-8, and returns what it prints.
fn pika(shop: &Shop, script: &str) -> String {
    let opening = "import os, pika\n\
        channel = pika.BlockingConnection(pika.URLParameters(os.environ['AMQP_URL'])).channel()\n\
        channel.confirm_delivery()\n";
    let mut python = Command::new(live::variable("LAGOMORPH_TEST_PYTHON"));
    let output = python.env("AMQP_URL", shop.url()).args(["-c", &format!("{opening}{script}")]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn numbers(messages: &[Delivery]) -> Vec<u64> {
    messages.iter().map(|message| text(message).parse().unwrap()).collect()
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
    shop.amqp.publish(&Exchange::new(""), "dead", Message::new("e")).call().unwrap();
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
    shop.declare(Queue::new("billing").dead_letter_exchange("dlx"));
    // Neither its own key nor the queue's name has a route.
    shop.amqp.publish(&Exchange::new(""), "dead", Message::new("a")).call().unwrap();
    assert!(shop.run("replay --queue dead --yes --to billing", 1).contains("second death"));
    assert_eq!(shop.bodies("dead"), "a");
    // The model is right: the broker does lose it.
    shop.run("replay --queue dead --yes --to billing --force", 0);
    shop.reject("billing");
    assert_eq!(shop.bodies("billing") + &shop.bodies("dead"), "");
}

#[test]
#[ignore = "needs a broker"]
fn a_second_death_is_followed_through_a_shovel_at_a_local_host() {
    let shop = Shop::new();
    shop.declare(Queue::new("dead"));
    shop.declare(Queue::new("transit").exchange(Exchange::fanout("dlx")));
    shop.declare(Queue::new("billing").dead_letter_exchange("dlx"));
    let uri = format!("{}/{}", live::amqp_url(), shop.http.name());
    let shovel = json!({"src-uri": uri, "src-queue": "transit", "dest-uri": uri, "dest-exchange": "amq.direct"});
    shop.http.parameters().put(&Parameter::new("shovel", "onward", shovel)).call().unwrap();
    shop.fill("dead", 1);

    let replay = "replay --queue dead --to billing --dry-run";
    assert!(shop.run(replay, 0).contains("Would replay 1 message"));
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("lagomorph.toml"), "local-hosts = ['127.0.0.1']").unwrap();
    let output = shop.messages(replay).current_dir(folder.path()).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("second death"), "{output:?}");
}

#[test]
#[ignore = "needs a broker"]
fn a_user_who_may_not_publish_is_stopped_before_anything_is_fetched() {
    let shop = Shop::with_dead_letters(Queue::quorum("dead").argument("x-delivery-limit", 1));
    shop.fill("dead", 3);
    shop.fill("billing", 1);
    let (_user, theirs) = shop.user(["", "", ".*"]);
    assert_eq!(kind(theirs.dead_letters("dead", shop.survey()).peek()), AmqpErrorKind::WouldLoseMessages);
    let letters = theirs.dead_letters("billing", shop.survey());
    let failure = letters.replay().to("audit").run(|_| ()).call().unwrap().failure;
    assert_eq!(failure.unwrap().amqp_kind(), Some(AmqpErrorKind::AccessRefused));
    assert!(!shop.take("dead").redelivered() && !shop.take("billing").redelivered());
}

#[test]
#[ignore = "needs a broker"]
fn the_library_does_not_replay_without_knowing_the_destinations() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    shop.kill("billing", "a");
    shop.await_depth("dead", 1);
    let blind = shop.amqp.dead_letters("dead", DeliveryLimit::Unlimited);
    assert_eq!(blind.peek().call().unwrap().messages.len(), 1);
    assert_eq!(kind(blind.replay().run(|_| ())), AmqpErrorKind::WouldLoseMessages);

    let surveyed = shop.amqp.dead_letters("dead", shop.survey());
    shop.declare(Queue::new("newer"));
    let outcome = surveyed.replay().to("newer").run(|_| ()).call().unwrap();
    assert_eq!(outcome.left[0].obstacle, Obstacle::UnknownLimits);
    assert_eq!(surveyed.replay().run(|_| ()).call().unwrap().replayed["billing"], 1);
}

#[test]
#[ignore = "needs a broker"]
fn a_url_with_only_a_user_borrows_the_password() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    let (user, _) = shop.user([".*"; 3]);
    let url = format!("amqp://{}@{}", user.name, live::amqp_url().rsplit_once('@').unwrap().1);
    let mut peek = live::cli();
    peek.args(["messages", "peek", "--queue", "dead", "--vhost", shop.http.name(), "--amqp-url", &url]);
    let output = peek.args(["--username", &user.name, "--password", &user.password]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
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
