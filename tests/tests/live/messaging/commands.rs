//! What becomes of commands, above all when their handler fails.

use std::sync::{Arc, Mutex};

use lagomorph::amqp::{Commands, Message, OnFailure, blocking};
use lagomorph::api::Policy;
use lagomorph::declare::{Binding, Exchange, Retry};
use rstest::rstest;

use super::*;

type Seen = Arc<Mutex<Vec<String>>>;

/// Sends each word, and serves with a handler that fails on `fail` and panics on `panic`.
fn serve(shop: &Shop, commands: &Commands, words: &str, test: impl FnOnce(&Seen)) {
    words.split_whitespace().for_each(|word| commands.send(Message::new(word)).call().unwrap());
    let seen = Seen::default();
    let record = seen.clone();
    let handler = blocking(move |command| {
        record.lock().unwrap().push(format!("{}:{}", text(&command), command.routing_key()));
        assert_ne!(text(&command), "panic");
        if text(&command) == "fail" { Err("on purpose") } else { Ok(()) }
    });
    shop.serving(commands.serve(handler), || test(&seen));
}

fn await_count(seen: &Seen, entry: &str, times: usize) {
    eventually(entry, || (seen.lock().unwrap().iter().filter(|own| *own == entry).count() >= times).then_some(()));
}

fn reconnected(shop: Shop) -> Shop {
    Shop { amqp: connect(&shop.http), ..shop }
}

#[rstest]
#[ignore = "needs a broker"]
fn a_failed_command_is_dead_lettered_by_the_queue_as_it_is(
    #[values(Queue::new("jobs"), Queue::quorum("jobs"))] theirs: Queue,
) {
    let shop = Shop::new();
    let theirs = theirs.max_length(99).message_ttl(PATIENCE).dead_letter_exchange("dlx").dead_letter_routing_key("7");
    for queue in [theirs, Queue::new("dead").exchange("dlx").routing_key("7")] {
        shop.http.declarations().declare_queue(&queue).call().unwrap();
    }
    let next_death = || {
        let mut headers = serde_json::json!(shop.take("dead").headers());
        assert!(headers["x-death"][0]["time"].take().is_u64());
        ["x-death", "x-first-death-queue", "x-first-death-reason"].map(|name| headers[name].take())
    };
    shop.amqp.commands("jobs").send(Message::new("rejected")).call().unwrap();
    shop.amqp.fetch(&"jobs".into(), &[]).call().unwrap().accepted().unwrap().reject().call().unwrap();
    let by_the_broker = next_death();
    serve(&shop, &shop.amqp.commands("jobs"), "fail panic good", |seen| {
        await_count(seen, "good:jobs", 1);
        assert_eq!(next_death(), by_the_broker);
        assert_eq!(next_death(), by_the_broker);
        assert_eq!(seen.lock().unwrap().len(), 3);
    });
    reconnected(shop).await_depth("jobs", 0);
}

#[rstest]
#[case::no_exchange(Queue::new("jobs"))]
#[case::delivery_limit(Queue::quorum("jobs").argument("x-delivery-limit", 1))]
#[case::missing_exchange(Queue::new("jobs").dead_letter_exchange("missing"))]
#[case::no_binding(Queue::new("jobs").dead_letter_exchange("amq.direct"))]
#[case::itself(Queue::new("jobs").dead_letter_exchange("").dead_letter_routing_key("jobs"))]
#[ignore = "needs a broker"]
fn with_no_route_it_is_neither_dropped_nor_spun_nor_in_the_way(#[case] queue: Queue) {
    let shop = Shop::new();
    let start = std::time::Instant::now();
    serve(&shop, &shop.amqp.commands(queue.exchange("events").routing_key("key")).prefetch(1), "fail good", |seen| {
        await_count(seen, "good:key", 1);
        await_count(seen, "fail:key", 4);
        // The least that three backoffs can take.
        assert!(start.elapsed() >= Duration::from_millis(700));
    });
    reconnected(shop).await_depth("jobs", 1);
}

#[test]
#[ignore = "needs a broker"]
fn a_policy_dead_letters_when_the_server_is_told_so() {
    let shop = Shop::new();
    let policy = Policy::new("dlx", "^jobs$").set("dead-letter-exchange", "dlx");
    shop.http.policies().put(&policy).call().unwrap();
    shop.declare(Queue::new("dead").exchange(Exchange::fanout("dlx")));
    let commands = shop.amqp.commands("jobs").on_failure(OnFailure::DeadLetter);
    serve(&shop, &commands, "fail", |_| assert_eq!(text(&shop.take("dead")), "fail"));
}

#[rstest]
#[ignore = "needs a broker"]
fn a_retry_design_parks_after_its_attempts(#[values(Queue::new("jobs"), Queue::quorum("jobs"))] work: Queue) {
    let shop = Shop::new();
    let retry = Retry::new(work.exchange("events").routing_key("key"), Duration::from_millis(50)).attempts(3);
    serve(&shop, &shop.amqp.commands_with_retry(&retry), "fail good", |seen| {
        let history = shop.take("jobs.parking").history();
        assert_eq!((history.rejections_in("jobs"), &*history.origin().unwrap().queue), (3, "jobs"));
        assert_eq!(*seen.lock().unwrap(), ["fail:key", "good:key", "fail:key", "fail:key"]);
    });
}

#[test]
#[ignore = "needs a broker"]
fn a_queue_that_somebody_deletes_comes_back() {
    let shop = Shop::new();
    let commands = shop.amqp.commands(Queue::new("jobs").exchange("events"));
    serve(&shop, &commands, "first", |seen| {
        await_count(seen, "first:", 1);
        shop.http.queues().delete("jobs").call().unwrap();
        shop.http.exchanges().delete("events").call().unwrap();
        commands.send(Message::new("second")).call().unwrap();
        await_count(seen, "second:", 1);
    });
    assert_eq!(kind(commands.send(Message::new("late"))), AmqpErrorKind::Closed);
}

#[test]
#[ignore = "needs a broker"]
fn concurrent_sends_each_get_their_own_verdict() {
    let shop = Shop::new();
    let full = Queue::new("full").max_length(0).argument("x-overflow", "reject-publish");
    let queues = [Queue::quorum("jobs"), Queue::new("absent").no_declare(), full]
        .map(|queue| shop.amqp.commands(shop.declared(queue)));
    let message = Message::new("a");
    let sends = (0..600).map(|number| queues[number % 3].send(&message));
    for (number, outcome) in smol::block_on(futures_util::future::join_all(sends)).into_iter().enumerate() {
        let expected = [None, Some(AmqpErrorKind::Unroutable), Some(AmqpErrorKind::Nacked)][number % 3];
        assert_eq!(outcome.err().map(|error| error.amqp_kind().unwrap()), expected);
    }
    shop.await_depth("jobs", 200);
}

#[test]
#[ignore = "needs a broker"]
fn a_batch_keeps_its_order() {
    let shop = Shop::new();
    let bodies: Vec<_> = (0..600).map(|number| number.to_string()).collect();
    let batch: Vec<_> = bodies.iter().map(|body| Message::new(body.as_str())).collect();
    shop.amqp.commands("jobs").send_all(&batch).call().unwrap();
    assert_eq!(bodies.iter().map(|_| text(&shop.take("jobs"))).collect::<Vec<_>>(), bodies);
}

#[test]
#[ignore = "needs a broker"]
fn closing_lets_a_running_handler_finish() {
    let shop = Shop::new();
    let (commands, (sender, started)) = (shop.amqp.commands("jobs"), std::sync::mpsc::channel());
    commands.send_all(&[Message::new("a"), Message::new("b")]).call().unwrap();
    let handler = blocking(move |_| sender.send(()).map(|()| std::thread::sleep(Duration::from_secs(1))));
    shop.serving(commands.serve(handler), || started.recv().unwrap());
    assert_eq!(text(&reconnected(shop).take("jobs")), "b");
}

#[test]
#[ignore = "needs a broker"]
fn one_commands_route_is_not_trusted_for_other_headers() {
    let shop = Shop::new();
    let urgent = Binding::new(Exchange::headers("dlx"), "").argument("urgent", true);
    shop.declare(Queue::new("dead").binding(urgent));
    let commands = shop.amqp.commands(Queue::new("jobs").dead_letter_exchange("dlx")).prefetch(1);
    commands.send(Message::new("panic").with_header("urgent", true)).call().unwrap();
    serve(&shop, &commands, "fail", |seen| await_count(seen, "fail:jobs", 2));
    assert_eq!(text(&reconnected(shop).take("dead")), "panic");
}

#[test]
#[ignore = "needs a broker"]
fn users_who_may_only_publish_or_consume_lose_nothing() {
    let shop = Shop::new();
    let queue = shop.declared(Queue::quorum("jobs").exchange("events").argument("x-delivery-limit", 1));
    let ((_publisher, sending), (_consumer, amqp)) = (shop.user(["", "^events$", ""]), shop.user(["", "", "^jobs$"]));
    let shop = Shop { amqp, ..shop };
    sending.commands(&queue).send_all(&["fail", "good"].map(Message::new)).call().unwrap();
    serve(&shop, &shop.amqp.commands(&queue), "", |seen| {
        await_count(seen, "good:", 1);
        await_count(seen, "fail:", 4);
    });
    assert_eq!(text(&reconnected(shop).take("jobs")), "fail");
}

#[test]
#[ignore = "needs a broker"]
fn a_command_with_anothers_user_id_is_parked() {
    let shop = Shop::new();
    let retry = Retry::new(Queue::new("jobs"), Duration::from_millis(1)).attempts(2);
    shop.amqp.declare(&(&retry).into()).call().unwrap();
    shop.send_signed("jobs", "fail");
    let (_user, amqp) = shop.user([".*"; 3]);
    let shop = Shop { amqp, ..shop };
    serve(&shop, &shop.amqp.commands_with_retry(&retry), "", |_| {
        assert_eq!(shop.take("jobs.parking").header("x-lagomorph-user-id").unwrap(), live::login().0);
    });
}

#[rstest]
#[ignore = "needs a broker"]
fn a_policy_whose_route_leads_nowhere_loses_nothing(#[values(Queue::new("jobs"), Queue::quorum("jobs"))] queue: Queue) {
    let shop = Shop::new();
    let policy = Policy::new("dlx", "^jobs$").set("dead-letter-exchange", "amq.direct");
    shop.http.policies().put(&policy).call().unwrap();
    serve(&shop, &shop.amqp.commands(queue), "fail", |seen| await_count(seen, "fail:jobs", 3));
    assert_eq!(text(&reconnected(shop).take("jobs")), "fail");
}

#[test]
#[ignore = "needs a broker"]
fn a_dead_letter_route_that_goes_away_loses_nothing() {
    let shop = Shop::new();
    shop.declare(Queue::new("dead").exchange(Exchange::fanout("dlx")));
    let commands = shop.amqp.commands(Queue::new("jobs").dead_letter_exchange("dlx"));
    serve(&shop, &commands, "panic", |seen| {
        assert_eq!(text(&shop.take("dead")), "panic");
        shop.http.queues().delete("dead").call().unwrap();
        commands.send(Message::new("fail")).call().unwrap();
        await_count(seen, "fail:jobs", 2);
    });
    assert_eq!(text(&reconnected(shop).take("jobs")), "fail");
}

#[test]
#[ignore = "needs a broker"]
fn rejections_are_counted_round_a_ring_of_the_users_own() {
    let shop = Shop::new();
    let wait = Queue::new("wait").exchange("dlx").routing_key("jobs").message_ttl(Duration::from_millis(10));
    shop.declare(wait.dead_letter_exchange(""));
    let commands = shop.amqp.commands(Queue::new("jobs").dead_letter_exchange("dlx"));
    commands.send(Message::new("a")).call().unwrap();
    let (sender, counts) = std::sync::mpsc::channel();
    let handler = blocking(move |command| {
        let rejections = command.history().rejections_in("jobs");
        sender.send(rejections).unwrap();
        if rejections < 3 { Err("not yet") } else { Ok(()) }
    });
    shop.serving(commands.serve(handler), || {
        assert_eq!([(); 4].map(|()| counts.recv_timeout(PATIENCE).unwrap()), [0, 1, 2, 3]);
    });
}

#[test]
#[ignore = "needs a broker"]
fn a_batch_with_an_unroutable_command_sends_the_others_once() {
    let shop = Shop::new();
    let mut queue = Queue::new("jobs").exchange(Exchange::headers("work"));
    queue.binding_arguments.set("tier", 1);
    let batch = [1, 2, 1].map(|tier| Message::new("the same body").with_header("tier", tier));
    assert_eq!(kind(shop.amqp.commands(queue).send_all(&batch)), AmqpErrorKind::Unroutable);
    assert_eq!(shop.amqp.purge(&"jobs".into()).call().unwrap(), 2);
}

#[rstest]
#[case::declared(Exchange::topic("events"))]
#[case::by_name_alone(Exchange::new("amq.topic"))]
#[ignore = "needs a broker"]
fn a_pattern_is_never_published_as_a_key(#[case] events: Exchange) {
    let shop = Shop::new();
    let bystander = shop.declared(Queue::new("audit").exchange(&events).routing_key("order.#"));
    let commands = shop.amqp.commands(Queue::new("jobs").exchange(&events).routing_key("order.*.paid"));
    serve(&shop, &commands, "sent", |seen| {
        shop.amqp.publish(&events, "order.eu.paid", Message::new("published")).call().unwrap();
        await_count(seen, "published:order.eu.paid", 1);
        await_count(seen, "sent:jobs", 1);
        assert_eq!(shop.amqp.purge(&bystander).call().unwrap(), 1);
    });
}
