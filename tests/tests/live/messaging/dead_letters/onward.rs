//! A replay destroys nothing in the queues that its copies reach by themselves, through expiry or a shovel.

use lagomorph::api::ShovelProtocol::Amqp091;
use lagomorph::api::{Shovel, ShovelDestination, ShovelSource};
use rstest::rstest;

use super::*;

const SHORT: Duration = Duration::from_millis(200);

/// 50 messages in `dead`, and the queues `to` and `next`.
fn shop_with(to: Queue, next: Queue) -> Shop {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    shop.declare(to);
    shop.declare(next);
    shop.fill("dead", 50);
    shop
}

fn expiring(queue: &str, ttl: Duration, into: &str) -> Queue {
    Queue::new(queue).message_ttl(ttl).dead_letter_exchange("").dead_letter_routing_key(into)
}

impl Shop {
    /// Has a shovel move `to` into the exchange `out`, which routes only the key `k`, to `next`.
    fn start_shovel(&self, key: Option<&str>) {
        self.bind("out", "next");
        let here = format!("amqp:///{}", self.http.name());
        let destination = ShovelDestination::exchange(Amqp091, &here, "out", key);
        let shovel = Shovel::new("s", ShovelSource::queue(Amqp091, &here, "to"), destination);
        self.http.shovels().put(&shovel).call().unwrap();
        self.await_consumer("to");
    }

    /// Binds a queue with the key `k` to a new direct exchange.
    fn bind(&self, exchange: &str, queue: &str) {
        self.amqp.declare_exchange(&Exchange::new(exchange)).call().unwrap();
        let binding = lagomorph::Operation::post(["bindings", self.http.name(), "e", exchange, "q", queue]);
        self.http.raw(binding.json(json!({"routing_key": "k"}))).call().unwrap();
    }

    fn await_consumer(&self, queue: &str) {
        eventually("a consumer", || self.http.queues().get(queue).call().unwrap().consumers.filter(|&all| all > 0));
    }

    /// The statistics tell a client from a shovel only some seconds after they first count it.
    fn await_client_on(&self, queue: &str) {
        self.await_consumer(queue);
        eventually("the consumer's connection to show", || {
            let mut consumers = self.http.consumers().list().call().unwrap().into_iter();
            consumers.find(|consumer| consumer.queue.name == queue)?.channel?.peer_port
        });
    }

    fn await_ready(&self, queue: &str, count: u64) {
        eventually("the copies to arrive", || (self.ready(queue) == count).then_some(()));
    }
}

#[rstest]
#[case::evicts(SHORT, Queue::new("next").max_length(10), 3, 7)]
#[case::evicts_at_once(Duration::ZERO, Queue::new("next").max_length(10), 3, 7)]
#[case::refuses(SHORT, Queue::new("next").max_length(2).argument("x-overflow", "reject-publish"), 0, 2)]
#[case::holds_nothing(SHORT, Queue::new("next").max_length(0), 0, 0)]
#[case::expires(SHORT, Queue::new("next").message_ttl(Duration::from_millis(10)), 0, 0)]
#[case::keeps_all(SHORT, Queue::new("next").max_length(1000), 3, 50)]
#[ignore = "needs a broker"]
fn only_what_fits_after_expiry_is_sent(
    #[case] ttl: Duration,
    #[case] next: Queue,
    #[case] live: u64,
    #[case] fits: u64,
) {
    let shop = shop_with(expiring("to", ttl, "next"), next);
    shop.fill("next", live);
    let code = i32::from(fits < 50);
    assert_eq!(shop.json("replay --queue dead --to to --dry-run", code)["replayed"], fits);
    assert_eq!(shop.json("replay --queue dead --to to --yes", code)["replayed"], fits);
    shop.await_ready("next", live + fits);
    assert_eq!(numbers(&shop.drain("next")), Vec::from_iter((0..live).chain(0..fits)));
    assert_eq!(numbers(&shop.drain("dead")), Vec::from_iter(fits..50));
}

#[test]
#[ignore = "needs a broker"]
fn messages_that_wait_further_up_count_against_the_room() {
    let shop = shop_with(expiring("to", Duration::ZERO, "next"), expiring("next", Duration::from_secs(300), "last"));
    shop.declare(Queue::new("last").max_length(10));
    shop.fill("next", 4);
    let outcome = shop.amqp.dead_letters("dead", shop.survey()).replay().to("to").run(|_| ()).call().unwrap();
    assert_eq!((outcome.replayed["to"], &outcome.left[0].obstacle), (6, &Obstacle::Full.onward("last")));
}

#[test]
#[ignore = "needs a broker"]
fn a_copy_that_expires_by_its_own_ttl_is_followed_too() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    shop.declare(Queue::new("to").dead_letter_exchange("").dead_letter_routing_key("next"));
    shop.declare(Queue::new("next").max_length(1));
    let message = lagomorph::api::NewMessage::new("dead", "a").property("expiration", "300000");
    for _ in 0..3 {
        assert!(shop.http.exchanges().publish("", &message).call().unwrap());
    }
    assert_eq!(shop.json("replay --queue dead --to to --yes", 1)["replayed"], 1);
}

#[test]
#[ignore = "needs a broker"]
fn a_tap_that_lets_its_copy_expire_stops_nothing() {
    let to = Queue::new("to").message_ttl(SHORT).dead_letter_exchange("fan");
    let shop = shop_with(to, Queue::new("next").exchange(Exchange::fanout("fan")));
    shop.declare(Queue::new("tap").message_ttl(Duration::ZERO).exchange(Exchange::fanout("fan")));
    assert_eq!(shop.json("replay --queue dead --to to --yes", 0)["replayed"], 50);
    shop.await_ready("next", 50);
}

#[test]
#[ignore = "needs a broker"]
fn a_copy_that_comes_back_takes_the_place_of_its_original() {
    let shop = Shop::new();
    shop.declare(Queue::new("dead").max_length(50));
    shop.declare(expiring("to", SHORT, "dead"));
    shop.fill("dead", 50);
    assert_eq!(shop.json("replay --queue dead --to to --yes", 0)["replayed"], 50);
    shop.await_ready("dead", 50);
}

#[test]
#[ignore = "needs a broker"]
fn a_work_queue_takes_all_while_its_consumer_keeps_up() {
    let to = expiring("to", Duration::from_secs(30), "next");
    let shop = shop_with(to.clone(), Queue::new("next").max_length(2));
    let (sender, received) = std::sync::mpsc::channel();
    let worker = shop.amqp.commands(to);
    let handler = amqp::blocking(move |message| sender.send(text(&message)).map_err(|error| error.to_string()));
    shop.serving(worker.serve(handler), || {
        shop.await_client_on("to");
        // This user may not read shovels, and the consumer is another user's.
        let (user, _) = shop.user([".*"; 3]);
        let mut replay = shop.messages("replay --queue dead --to to --yes");
        let output = replay.args(["--username", &user.name, "--password", &user.password]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let bodies: std::collections::BTreeSet<_> = (0..50).map(|_| received.recv_timeout(PATIENCE).unwrap()).collect();
        assert_eq!(bodies.len(), 50);
    });
}

#[test]
#[ignore = "needs a broker"]
fn it_stays_where_a_shovel_would_find_no_route() {
    let shop = shop_with(Queue::new("to"), Queue::new("next"));
    shop.start_shovel(None);
    for flag in ["--dry-run", "--yes"] {
        assert!(shop.run(&format!("replay --queue dead --to to {flag}"), 1).contains("dropped at `out`"));
    }
    let (user, _) = shop.user([".*"; 3]);
    let mut blind = shop.messages("replay --queue dead --to to --yes");
    let output = blind.args(["--username", &user.name, "--password", &user.password]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("may not read"), "{output:?}");
    assert_eq!(shop.ready("dead"), 50);

    // The model is right: of these and one more that has the right key, only that one arrives.
    shop.run("replay --queue dead --to to --yes --force", 0);
    shop.bind("in", "to");
    shop.amqp.publish(&Exchange::new("in"), "k", Message::new("50")).call().unwrap();
    assert_eq!((text(&shop.take("next")).as_str(), shop.ready("dead")), ("50", 0));
}

#[rstest]
#[case::unlimited(Queue::new("next"), 50)]
#[case::limited(Queue::new("next").max_length(10), 10)]
#[ignore = "needs a broker"]
fn a_shovel_with_a_key_of_its_own_gets_what_fits_behind_it(#[case] next: Queue, #[case] fits: u64) {
    let shop = shop_with(Queue::new("to"), next);
    shop.start_shovel(Some("k"));
    assert_eq!(shop.json("replay --queue dead --to to --yes", i32::from(fits < 50))["replayed"], fits);
    shop.await_ready("next", fits);
    assert_eq!(numbers(&shop.drain("next")), Vec::from_iter(0..fits));
}

#[test]
#[ignore = "needs a broker"]
fn a_ttl_of_zero_is_said_in_words() {
    let shop = shop_with(Queue::new("to").message_ttl(Duration::ZERO), Queue::new("next"));
    assert!(shop.run("replay --queue dead --to to --yes", 1).contains("expires there at once"));
}

#[test]
#[ignore = "needs a broker"]
fn two_origins_share_the_room_behind_them() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    for origin in ["one", "two"] {
        shop.declare(Queue::new(origin).message_ttl(Duration::from_secs(300)).dead_letter_exchange("dlx"));
        shop.kill(origin, "a b c d");
    }
    shop.await_ready("dead", 8);
    shop.declare(Queue::new("next").max_length(5).exchange(Exchange::fanout("dlx")));
    for flag in ["--dry-run", "--yes"] {
        assert_eq!(shop.json(&format!("replay --queue dead {flag}"), 1)["to"], json!({"one": 4, "two": 1}));
    }
}
