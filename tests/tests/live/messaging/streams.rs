//! Serving a stream, from which nothing is removed and of whose readers the broker remembers nothing.

use std::sync::mpsc::{self, Receiver};

use lagomorph::amqp::{Commands, Message, OnFailure, blocking};
use rstest::rstest;

use super::*;
use crate::cable::Cable;

fn stream() -> Queue {
    Queue::new("log").argument("x-queue-type", "stream")
}

fn send(shop: &Shop, words: &str) {
    let batch: Vec<_> = words.split(' ').map(Message::new).collect();
    shop.amqp.commands(stream()).send_all(&batch).call().unwrap();
}

/// Serves on a connection of its own, with a handler that fails on `fail`. The test is told of each attempt.
fn serve(amqp: &Connection, commands: Commands, test: impl FnOnce(&Receiver<String>)) {
    let (sender, attempts) = mpsc::channel();
    let handler = blocking(move |command| {
        sender.send(text(&command)).unwrap();
        if text(&command) == "fail" { Err("on purpose") } else { Ok(()) }
    });
    serving(amqp, commands.serve(handler), || test(&attempts));
}

fn next<const N: usize>(attempts: &Receiver<String>) -> [String; N] {
    [(); N].map(|()| attempts.recv_timeout(PATIENCE).unwrap())
}

#[rstest]
#[case::declared(stream(), OnFailure::Detect)]
#[case::by_name_alone(Queue::new("log"), OnFailure::TryAgain)]
#[case::not_to_be_declared(Queue::new("log").no_declare(), OnFailure::DeadLetter)]
#[ignore = "needs a broker"]
fn a_failure_is_tried_in_place_and_appends_nothing(#[case] queue: Queue, #[case] on_failure: OnFailure) {
    let shop = Shop::new();
    send(&shop, "fail good");
    let from_the_start = queue.consumer_argument("x-stream-offset", "first");
    let amqp = connect(&shop.http);
    serve(&amqp, amqp.commands(&from_the_start).on_failure(on_failure), |attempts| {
        assert_eq!(next(attempts), ["fail", "good", "fail", "fail"]);
    });

    send(&shop, "end");
    let (sender, read) = mpsc::channel();
    let reader = shop.amqp.commands(&from_the_start);
    shop.serving(reader.serve(blocking(move |command| sender.send(text(&command)))), || {
        assert_eq!(next(&read), ["fail", "good", "end"]);
    });
}

#[test]
#[ignore = "needs a broker"]
fn after_an_outage_it_goes_on_where_it_was() {
    let shop = Shop::new();
    send(&shop, "a b");
    let cable = Cable::to(&shop.url());
    let amqp = cable.connect("");
    serve(&amqp, amqp.commands(stream().consumer_argument("x-stream-offset", "first")), |attempts| {
        assert_eq!(next(attempts), ["a", "b"]);
        cable.outage(|| send(&shop, "c d"));
        assert_eq!(next(attempts), ["c", "d"]);
    });
}

#[test]
#[ignore = "needs a broker"]
fn an_outage_before_the_first_message_skips_nothing() {
    let shop = Shop::new();
    shop.declare(stream());
    let cable = Cable::to(&shop.url());
    let amqp = cable.connect("");
    serve(&amqp, amqp.commands(stream()), |attempts| {
        let consumers = || live::list(&["consumers", shop.http.name()]).len();
        eventually("the consumer", || (consumers() == 1).then_some(()));
        cable.outage(|| send(&shop, "a b"));
        assert_eq!(next(attempts), ["a", "b"]);
    });
}

#[test]
#[ignore = "needs a broker"]
fn a_consumer_of_a_stream_goes_on_however_a_message_is_settled() {
    let shop = Shop::new();
    let stream = Queue::new("log").argument("x-queue-type", "stream").consumer_argument("x-stream-offset", "first");
    let log = shop.amqp.commands(stream).prefetch(1);
    for body in ["dropped", "rejected", "requeued", "last"] {
        log.send(lagomorph::amqp::Message::new(body)).call().unwrap();
    }
    let mut consumer = log.consume().call().unwrap();
    let mut next = || consumer.receive().timeout(PATIENCE).call().unwrap().unwrap();
    drop(next());
    next().reject().call().unwrap();
    next().requeue().call().unwrap();
    assert_eq!(text(&next()), "last");
}
