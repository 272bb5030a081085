//! Each pattern with pika on the other side, and across a restart.

use std::process::Command;
use std::sync::mpsc;

use futures_util::future::join_all;
use lagomorph::amqp::{Message, blocking};
use lagomorph::declare::Exchange;
use lagomorph_tests::process::Running;

use super::*;

fn pika(shop: &Shop, line: &str) -> Running {
    let mut command = Command::new(live::variable("LAGOMORPH_TEST_PYTHON"));
    let peer = Running::start(
        command
            .args(["-W", "ignore::DeprecationWarning", "-c", include_str!("peer.py")])
            .args(line.split(' '))
            .env("AMQP_URL", shop.url()),
    );
    if !line.starts_with("publish") && !line.starts_with("send") {
        peer.expect("ready");
    }
    peer
}

async fn shout(request: Delivery) -> Result<Message, &'static str> {
    match &*text(&request) {
        "fail" => return Err("no such order"),
        "panic" => panic!("on purpose"),
        "slow" => _ = smol::Timer::after(Duration::from_millis(600)).await,
        _ => _ = smol::Timer::after(Duration::from_millis(fastrand::u64(..20))).await,
    }
    Ok(Message::new(text(&request).to_uppercase()))
}

fn await_server(shop: &Shop, name: &str) {
    eventually("a server", || shop.amqp.rpc(name).request(Message::new("")).call().ok());
}

/// pika starts each exchange, and then Lagomorph does.
fn in_both_directions(shop: &Shop, between: impl FnOnce()) {
    let (news, jobs, loud) = (shop.amqp.pub_sub("news"), shop.amqp.commands("jobs"), shop.amqp.rpc("loud"));
    drop(pika(shop, "subscribe news"));
    let subscription = news.subscribe().call().unwrap();
    let (sender, handled) = mpsc::channel();
    let worker = jobs.serve(blocking(move |command| sender.send(text(&command))));
    std::thread::scope(|scope| {
        scope.spawn(|| worker.call().unwrap());
        shop.serving(loud.serve(shout), || {
            await_server(shop, "loud");
            between();
            await_server(shop, "loud");
            let is_bound =
                || shop.http.bindings().list_from_exchange("news").call().ok().filter(|bound| !bound.is_empty());
            eventually("the subscription", is_bound);
            eventually("the queue of jobs", || shop.has_queue("jobs").then_some(()));

            let _publisher = pika(shop, "publish news hello");
            assert_eq!(text(&subscription.receive().timeout(PATIENCE).call().unwrap().unwrap()), "hello");
            let _sender = pika(shop, "send jobs wash");
            assert_eq!(handled.recv_timeout(PATIENCE).unwrap(), "wash");
            pika(shop, "call loud hello").expect("got HELLO");

            let subscriber = pika(shop, "subscribe theirs");
            shop.amqp.pub_sub("theirs").publish(Message::json(&[1]).unwrap().with_header("a", 2)).call().unwrap();
            subscriber.expect("got [1] mode=None headers={'a': 2");
            let worker = pika(shop, "work chores");
            shop.amqp.commands("chores").send(Message::new("dry")).call().unwrap();
            worker.expect("got dry mode=2");
            let _server = pika(shop, "serve upper");
            assert_eq!(text(&shop.amqp.rpc("upper").request(Message::new("hi")).call().unwrap()), "HI");
        });
    });
    assert!(subscription.receive().call().unwrap().is_none());
}

#[test]
#[ignore = "needs a broker"]
fn each_pattern_works_with_pika() {
    in_both_directions(&Shop::new(), || ());
}

#[test]
#[ignore = "needs a broker"]
fn every_subscriber_gets_every_message_in_order() {
    let shop = Shop::new();
    let news = shop.amqp.pub_sub("news");
    news.publish(Message::new("to nobody")).call().unwrap();
    let subscriptions = [(); 2].map(|()| news.subscribe().call().unwrap());
    (0..600).for_each(|number| news.publish(Message::json(&number).unwrap()).call().unwrap());
    for subscription in subscriptions {
        let next = || subscription.receive().timeout(PATIENCE).call().unwrap().unwrap().parse::<u32>().unwrap();
        assert!((0..600).all(|number| next() == number));
    }
    eventually("their queues to go", || shop.http.queues().list().call().unwrap().is_empty().then_some(()));
}

#[test]
#[ignore = "needs a broker"]
fn concurrent_requests_each_get_their_own_answer() {
    let shop = Shop::new();
    let (loud, absent) = (shop.amqp.rpc("loud"), shop.amqp.rpc("absent"));
    shop.serving(loud.serve(shout), || {
        await_server(&shop, "loud");
        let hasty = loud.clone().timeout(Duration::from_millis(200));
        assert_eq!(kind(hasty.request(Message::new("slow"))), AmqpErrorKind::Timeout);
        assert_eq!(kind(loud.request(Message::new("panic"))), AmqpErrorKind::Remote);
        assert!(loud.request(Message::new("fail")).call().unwrap_err().to_string().contains("no such order"));
        let requests: Vec<_> = (0..900).map(|number| Message::new(format!("n{number}"))).collect();
        let calls =
            requests.iter().enumerate().map(|(number, request)| [&loud, &loud, &absent][number % 3].request(request));
        let tokio = tokio::runtime::Builder::new_current_thread().build().unwrap();
        for (number, outcome) in tokio.block_on(join_all(calls)).into_iter().enumerate() {
            let expected =
                if number % 3 == 2 { Err(Some(AmqpErrorKind::Unroutable)) } else { Ok(format!("N{number}")) };
            assert_eq!(outcome.map(|reply| text(&reply)).map_err(|error| error.amqp_kind()), expected);
        }
    });
    eventually("the queue to go with its server", || (!shop.has_queue("loud")).then_some(()));
}

#[rstest::rstest]
#[case::topic(Exchange::topic("news"), true)]
#[case::topic_that_was_taken_for_a_fanout(Exchange::topic("news"), false)]
#[case::headers(Exchange::headers("news"), true)]
#[case::fanout(Exchange::fanout("news"), true)]
#[ignore = "needs a broker"]
fn a_subscriber_gets_every_key_once(#[case] exchange: Exchange, #[case] is_told_the_type: bool) {
    let shop = Shop::new();
    shop.amqp.declare_exchange(&exchange).call().unwrap();
    let news = if is_told_the_type { shop.amqp.pub_sub_on(exchange.clone()) } else { shop.amqp.pub_sub("news") };
    let subscription = news.subscribe().call().unwrap();
    news.publish(Message::new("first")).call().unwrap();
    shop.amqp.publish(&exchange, "order.eu.paid", Message::new("second")).call().unwrap();
    news.publish(Message::new("third")).call().unwrap();
    let next = |()| text(&subscription.receive().timeout(PATIENCE).call().unwrap().unwrap());
    assert_eq!([(); 3].map(next), ["first", "second", "third"]);
}

mod restart {
    use super::*;

    #[test]
    #[ignore = "needs a broker"]
    fn each_pattern_resumes() {
        let shop = Shop::new();
        in_both_directions(&shop, || {
            let (early, late) = (shop.amqp.commands("early"), Message::new("sent while it was down"));
            early.send(Message::new("sent before")).call().unwrap();
            let forgotten = shop.declared(Queue::new("forgotten"));
            shop.http.queues().delete("forgotten").call().unwrap();
            std::thread::scope(|scope| {
                live::restart_broker(|| drop(scope.spawn(|| early.send(&late).call().unwrap())))
            });
            assert_eq!([(); 2].map(|()| text(&shop.take("early"))), ["sent before", "sent while it was down"]);
            assert!(shop.has_queue(&shop.declared(forgotten).name));
        });
    }
}
