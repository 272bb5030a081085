//! Looking into a queue, however often, destroys and changes nothing.

use std::collections::BTreeSet;
use std::process::Stdio;

use lagomorph::api::{AfterFetch, Policy};
use lagomorph_tests::live::TestUser;
use rstest::rstest;

use super::*;

/// More than the default delivery limit allows.
const LOOKS: usize = 23;

fn limited(limit: impl Into<Value>) -> Queue {
    Queue::quorum("dead").argument("x-delivery-limit", limit)
}

/// RabbitMQ 3.13 has no default limit.
fn limited_by_default() -> Queue {
    if live::version().0 < 4 { limited(20) } else { Queue::quorum("dead") }
}

fn peek_often(connection: &Connection, shop: &Shop, looks: usize, expected: u64) {
    let letters = connection.dead_letters("dead", shop.survey());
    for look in 0..looks {
        let peeked = letters.peek().call().unwrap();
        assert_eq!((peeked.ready, peeked.seen), (expected, expected), "at look {look}");
    }
}

/// All that a consumer can see of a message, but for the broker's count of returns.
fn appearance(message: &Delivery) -> Value {
    let mut shown = json!(message);
    shown["headers"].as_object_mut().unwrap().remove("x-delivery-count");
    shown
}

#[test]
#[ignore = "needs a broker"]
fn a_peek_a_filter_and_a_dry_run_need_no_force_on_a_default_quorum_queue() {
    let shop = Shop::with_dead_letters(Queue::quorum("dead"));
    shop.kill("billing", "a");
    shop.kill("audit", "b c");
    shop.await_depth("dead", 3);
    assert_eq!(shop.bodies("dead"), "abc");
    assert_eq!(shop.json("replay --queue dead --dry-run", 0)["replayed"], 3);
    assert_eq!(shop.json("replay --queue dead --yes --origin billing", 0)["replayed"], 1);
    assert_eq!([shop.bodies("billing"), shop.bodies("dead")], ["a", "bc"]);
}

#[rstest]
#[case::default_limit(limited_by_default(), LOOKS)]
#[case::low_limit(limited(1), 4)]
#[ignore = "needs a broker"]
fn looking_changes_nothing_of_a_message(#[case] dead: Queue, #[case] looks: usize) {
    let shop = Shop::with_dead_letters(dead);
    let order = Message::new("0").with_header("CC", json!(["audit"])).with_header("tier", 1).with_message_id("7");
    shop.amqp.publish(&Exchange::fanout("events"), "billing", &order).call().unwrap();
    shop.take("audit");
    shop.reject("billing");
    shop.await_depth("dead", 1);
    let fleeting = Message::new("1").with_expiration(Duration::from_secs(3600));
    shop.amqp.publish(&Exchange::fanout("dlx"), "audit", &fleeting).call().unwrap();
    shop.send_signed("dead", "2");
    let look = || {
        let peeked = shop.amqp.dead_letters("dead", shop.survey()).peek().call().unwrap();
        Vec::from_iter(peeked.messages.iter().map(appearance))
    };
    let first = look();
    peek_often(&shop.amqp, &shop, looks, 3);
    assert_eq!(look(), first);
    assert_eq!([shop.ready("billing"), shop.ready("audit")], [0, 0]);
    assert!(shop.private_exchanges().is_empty());

    assert_eq!(shop.json("replay --queue dead --yes --origin billing", 0)["to"], json!({"billing": 1}));
    assert_eq!(shop.take("billing").exchange(), "events");
    let seen_by_others = "method, properties, _ = channel.basic_get('dead', auto_ack=True)\n\
        print(method.routing_key, properties.expiration)";
    assert_eq!(pika(&shop, seen_by_others), "audit 3600000\n");
}

#[test]
#[ignore = "needs a broker"]
fn looking_at_a_part_keeps_the_order_too() {
    let shop = Shop::with_dead_letters(limited_by_default());
    shop.fill("dead", 30);
    let letters = shop.amqp.dead_letters("dead", shop.survey()).limit(4);
    for _ in 0..LOOKS {
        assert_eq!(numbers(&letters.peek().call().unwrap().messages), [0, 1, 2, 3]);
    }
    assert_eq!(numbers(&shop.drain("dead")), Vec::from_iter(0..30));
}

#[test]
#[ignore = "needs a broker"]
fn a_message_on_its_last_return_survives() {
    let shop = Shop::with_dead_letters(limited_by_default());
    shop.fill("dead", 3);
    for _ in 0..20 {
        shop.http.queues().fetch("dead", 1, AfterFetch::Requeue).call().unwrap();
        shop.await_depth("dead", 3);
    }
    let first = shop.json("peek --queue dead", 0);
    assert_eq!(first["messages"][0]["headers"]["x-delivery-count"], 20);
    assert_eq!(shop.bodies("dead"), "012");
}

#[test]
#[ignore = "needs a broker"]
fn a_limit_that_is_not_what_it_seems_destroys_nothing() {
    let is_before_4 = live::version().0 < 4;
    let shop = Shop::with_dead_letters(if is_before_4 { limited(-1) } else { limited("100") });
    let policy = Policy::new("limit", "^dead$").set("delivery-limit", if is_before_4 { 1000 } else { -1 });
    shop.http.policies().put(&policy).call().unwrap();
    shop.fill("dead", 3);
    if is_before_4 {
        // The limit is 0, so a kill would destroy the message in hand.
        assert!(shop.run("peek --queue dead", 1).contains("a delivery limit of 0"));
        for _ in 0..3 {
            assert_eq!(shop.json("peek --queue dead --force", 0)["seen"], 3);
        }
    } else {
        peek_often(&shop.amqp, &shop, LOOKS, 3);
    }
    assert_eq!(numbers(&shop.drain("dead")), [0, 1, 2]);
}

#[test]
#[ignore = "needs a broker"]
fn a_parking_queue_survives_peeks() {
    let shop = Shop::new();
    let mut parking = Retry::new(Queue::quorum("work"), PATIENCE).parking;
    parking.name = "dead".into();
    shop.declare(parking);
    shop.fill("dead", 2);
    peek_often(&shop.amqp, &shop, LOOKS, 2);
}

#[rstest]
#[case::evicts("drop-head", 5)]
#[case::refuses("reject-publish", 5)]
#[case::refuses_and_is_one_past("reject-publish", 4)]
#[ignore = "needs a broker"]
fn a_length_limit_does_not_bite(#[case] overflow: &str, #[case] most: u64) {
    let shop = Shop::with_dead_letters(limited(2).max_length(most).argument("x-overflow", overflow));
    shop.fill("dead", 5);
    peek_often(&shop.amqp, &shop, 4, 5);
    assert_eq!(numbers(&shop.drain("dead")), [0, 1, 2, 3, 4]);
}

#[test]
#[ignore = "needs a broker"]
fn a_queue_that_refuses_its_own_copies_loses_none() {
    let shop = Shop::with_dead_letters(limited(1).max_length(1).argument("x-overflow", "reject-publish"));
    shop.kill("billing", "0 1 2 3 4");
    shop.await_depth("dead", 5);
    assert!(shop.run("peek --queue dead", 1).contains("past its length limit"));

    assert!(shop.run("peek --queue dead --force", 3).contains("cannot be replaced with a fresh copy"));
    assert!(shop.run("peek --queue dead --force", 3).contains("dead.rescued"));
    assert_eq!(shop.bodies("dead.rescued"), "0");
    assert_eq!(shop.json("replay --queue dead --yes", 0)["replayed"], 4);
}

fn signed_by_another(limit: u64) -> (Shop, TestUser) {
    let shop = Shop::with_dead_letters(limited(limit));
    shop.send_signed("dead", "a");
    let (user, _) = shop.user([".*"; 3]);
    (shop, user)
}

fn connect_as(user: &TestUser, shop: &Shop) -> Connection {
    let config = Config::new(&live::amqp_url()).unwrap().with_vhost(shop.http.name());
    amqp::connect(config.with_login(&user.name, user.password.as_str())).call().unwrap()
}

#[test]
#[ignore = "needs a broker"]
fn an_impersonator_keeps_anothers_user_id_for_good() {
    let (shop, user) = signed_by_another(2);
    shop.http.users().set_tags(&user.name, ["impersonator"]).call().unwrap();
    peek_often(&connect_as(&user, &shop), &shop, 5, 1);
    assert_eq!(shop.take("dead").properties()["user_id"], live::login().0);
}

#[test]
#[ignore = "needs a broker"]
fn anybody_else_keeps_it_until_only_a_change_saves_the_message() {
    let (shop, user) = signed_by_another(5);
    let letters = connect_as(&user, &shop).dead_letters("dead", shop.survey());
    let altered = [(); 8].map(|()| letters.peek().call().unwrap().altered);
    assert_eq!(altered, [0, 0, 0, 0, 1, 0, 0, 0]);
    assert_eq!(shop.take("dead").header("x-lagomorph-user-id"), Some(json!(live::login().0)));
}

#[test]
#[ignore = "needs a broker"]
fn a_user_who_may_declare_nothing_loses_neither_message_nor_key() {
    let shop = Shop::with_dead_letters(limited(2));
    shop.kill("billing", "a");
    shop.await_depth("dead", 1);
    let (_user, theirs) = shop.user(["", ".*", ".*"]);
    peek_often(&theirs, &shop, 6, 1);
    let message = shop.take("dead");
    assert_eq!((message.routing_key(), &*message.history().origin().unwrap().queue), ("billing", "billing"));
}

#[test]
#[ignore = "needs a broker"]
fn copies_with_a_priority_are_not_counted_twice() {
    let shop = Shop::with_dead_letters(limited(5));
    let messages = (0..20).map(|number| Message::new(number.to_string()).with_priority(if number < 3 { 9 } else { 1 }));
    for message in messages {
        shop.amqp.publish(&Exchange::fanout("events"), "key", &message).call().unwrap();
        shop.reject("billing");
    }
    shop.await_depth("dead", 20);
    let letters = shop.amqp.dead_letters("dead", shop.survey());
    for _ in 0..7 {
        let mut seen = numbers(&letters.peek().call().unwrap().messages);
        seen.sort();
        assert_eq!(seen, Vec::from_iter(0..20));
    }
}

#[rstest]
#[ignore = "needs a broker"]
fn bytes_that_are_not_text_stop_nothing(#[values(Queue::new("dead"), limited(1))] dead: Queue) {
    let shop = Shop::with_dead_letters(dead);
    let publish = r"
odd = pika.BasicProperties(correlation_id=b'\xfe', headers={b'\xfd': b'\xfc'})
for key, body, properties in [('k', '0', None), (b'\xff', '1', odd), ('k', '2', None)]:
    channel.basic_publish('events', key, body, properties)
    channel.basic_reject(channel.basic_get('billing')[0].delivery_tag, requeue=False)
channel.close()
";
    pika(&shop, publish);
    shop.await_depth("dead", 3);
    for _ in 0..3 {
        assert!(shop.run("peek --queue dead", 0).contains(r"#2  key `\xff`, from `billing`"));
    }
    assert_eq!(shop.json("replay --queue dead --yes", 0)["to"], json!({"billing": 3}));
    let back = shop.drain("billing");
    assert_eq!((numbers(&back), back[1].routing_key_bytes()), (vec![0, 1, 2], &b"\xff"[..]));
    assert_eq!(back[1].properties()["correlation_id"], json!({"base64": "/g=="}));
    assert_eq!(back[1].headers()[r"\xfd"], json!({"base64": "/A=="}));
}

#[test]
#[ignore = "needs a broker"]
fn a_peek_does_not_delete_an_auto_delete_queue() {
    let shop = Shop::with_dead_letters(Queue::new("dead").auto_delete());
    shop.fill("dead", 2);
    peek_often(&shop.amqp, &shop, 2, 2);
}

mod slow {
    use super::*;

    #[rstest]
    #[ignore = "needs a broker"]
    fn a_hundred_peeks_keep_every_message_and_the_order(#[values(Queue::quorum("dead"), limited(20))] dead: Queue) {
        let shop = Shop::with_dead_letters(dead);
        shop.fill("dead", 60);
        peek_often(&shop.amqp, &shop, 100, 60);
        assert_eq!(numbers(&shop.drain("dead")), Vec::from_iter(0..60));
    }

    #[rstest]
    #[ignore = "needs a broker"]
    fn killed_peeks_lose_nothing(#[values(limited_by_default(), limited(4))] dead: Queue) {
        const COUNT: u64 = 30;
        let shop = Shop::with_dead_letters(dead);
        shop.kill("billing", &Vec::from_iter((0..COUNT).map(|number| number.to_string())).join(" "));
        shop.await_depth("dead", COUNT);
        let mut random = fastrand::Rng::with_seed(live::seed());
        let mut kills = 0;
        for _ in 0..100 {
            let before = shop.ready("dead");
            let mut peek = shop.messages("peek --queue dead").stdout(Stdio::null()).spawn().unwrap();
            if random.bool() {
                // The kill comes once the peek has a message in hand.
                while shop.ready("dead") >= before && peek.try_wait().unwrap().is_none() {
                    std::thread::sleep(Duration::from_millis(1));
                }
                std::thread::sleep(Duration::from_micros(random.u64(..10_000)));
                peek.kill().unwrap();
            }
            match peek.wait().unwrap().code() {
                Some(code) => assert_eq!(code, 0),
                None => kills += 1,
            }
            eventually("the messages to be back", || (shop.ready("dead") >= before).then_some(()));
        }
        let left = numbers(&shop.drain("dead"));
        println!("{kills} kills, {} duplicates", left.len() as u64 - COUNT);
        assert_eq!(BTreeSet::from_iter(left), BTreeSet::from_iter(0..COUNT));
        assert!(kills >= 20, "only {kills} kills");
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_run_ends_only_when_what_it_held_is_back_in_order() {
        const COUNT: u64 = 10_000;
        let shop = Shop::with_dead_letters(Queue::quorum("dead"));
        shop.declare(Queue::quorum("to"));
        shop.fill("dead", COUNT);
        assert_eq!(shop.json("replay --queue dead --yes --origin billing", 0)["replayed"], 0);
        assert_eq!(shop.json("replay --queue dead --yes --to to", 0)["replayed"], COUNT);
        assert_eq!(shop.ready("dead"), 0);
        let arrived = shop.amqp.dead_letters("to", shop.survey()).peek().call().unwrap().messages;
        assert!(numbers(&arrived).into_iter().eq(0..COUNT));
    }

    #[cfg(target_os = "linux")]
    #[rstest]
    #[ignore = "needs a broker"]
    fn memory_does_not_grow_with_the_bodies(#[values(Queue::new("dead"), limited(5))] dead: Queue) {
        let shop = Shop::with_dead_letters(dead);
        let large = Message::new(vec![b'x'; 1 << 20]);
        for _ in 0..100 {
            shop.amqp.publish(&Exchange::fanout("dlx"), "key", &large).call().unwrap();
        }
        let mut peek = shop.messages("peek --queue dead").stdout(Stdio::null()).spawn().unwrap();
        let mut peak_kib = 0;
        while peek.try_wait().unwrap().is_none() {
            let status = std::fs::read_to_string(format!("/proc/{}/status", peek.id())).unwrap_or_default();
            let high_water = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
            peak_kib = high_water.map_or(peak_kib, |kib| kib.trim().parse().unwrap());
            std::thread::sleep(Duration::from_millis(5));
        }
        println!("{peak_kib} KiB");
        assert!(peek.wait().unwrap().success() && (1..70 << 10).contains(&peak_kib), "{peak_kib} KiB");
    }
}
