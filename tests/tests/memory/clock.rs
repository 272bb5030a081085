//! Time that passes by itself, and time that a test moves.

use std::time::Duration;

use lagomorph::amqp::{Delivery, Message};
use lagomorph::declare::{Exchange, Queue, Retry};
use lagomorph::memory::Broker;

use crate::{ready, send, serving};

const MOMENT: Duration = Duration::from_millis(1);
const MINUTE: Duration = Duration::from_secs(60);

fn stopped() -> Broker {
    let broker = Broker::new();
    broker.stop_clock();
    broker
}

fn waits_then_goes_to(next: &str, name: &str, ttl: Duration) -> Queue {
    Queue::new(name).message_ttl(ttl).dead_letter_exchange("").dead_letter_routing_key(next)
}

#[test]
fn a_command_goes_round_a_retry_ring_as_the_clock_is_moved() {
    let broker = stopped();
    let connection = broker.connect().call().unwrap();
    let retry = Retry::new(Queue::quorum("jobs"), MINUTE).attempts(3);
    let jobs = connection.commands_with_retry(&retry);
    jobs.send(Message::new("a")).call().unwrap();
    let fails = |_: Delivery| async { Err::<(), _>(std::io::Error::other("the bank is away")) };
    serving(&connection, jobs.serve(fails), || {
        for attempt in 1..=2 {
            let waiting = broker.wait_for("jobs.wait", |queue| !queue.is_empty()).call().unwrap();
            assert_eq!(waiting.ready[0].history().rejections_in("jobs"), attempt);
            broker.advance(MINUTE - MOMENT);
            assert_eq!(broker.queue("jobs.wait").unwrap().ready[0].history().rejections_in("jobs"), attempt);
            broker.advance(MOMENT);
        }
        let parked = broker.wait_for("jobs.parking", |queue| !queue.is_empty()).call().unwrap();
        assert_eq!(parked.ready[0].history().rejections_in("jobs"), 3);
    });
}

#[test]
fn a_message_expires_with_no_call_from_anybody() {
    let broker = Broker::new();
    let connection = broker.connect().call().unwrap();
    let expired = connection.pub_sub("expired").subscribe().call().unwrap();
    let waiting = |name, ttl| Queue::new(name).message_ttl(ttl).dead_letter_exchange("expired");
    // Each sooner deadline has to take the place of a later one, and the next has to follow it.
    send(&connection, waiting("long", MINUTE * 60), "never");
    send(&connection, waiting("medium", MOMENT * 400), "medium");
    send(&connection, waiting("short", MOMENT * 20), "short");
    let mut bodies = [(); 2].map(|()| expired.receive().timeout(MINUTE).call().unwrap().unwrap().body().to_vec());
    bodies.sort();
    assert_eq!(bodies, [b"medium".as_slice(), b"short"]);
}

#[test]
fn a_stopped_clock_expires_nothing_until_it_runs_again() {
    let broker = stopped();
    send(&broker.connect().call().unwrap(), Queue::new("jobs").message_ttl(MOMENT), "a");
    std::thread::sleep(MOMENT * 20);
    assert_eq!(ready(&broker, "jobs"), "a");
    broker.start_clock();
    broker.wait_for("jobs", |queue| queue.is_empty()).call().unwrap();
}

#[test]
fn one_jump_does_each_thing_at_its_own_time() {
    let broker = stopped();
    let connection = broker.connect().call().unwrap();
    connection.declare_queue(&Queue::new("end")).call().unwrap();
    connection.declare_queue(&waits_then_goes_to("end", "second", MINUTE)).call().unwrap();
    send(&connection, waits_then_goes_to("end", "slow", MINUTE * 3), "slow");
    send(&connection, waits_then_goes_to("second", "first", MINUTE), "quick");

    broker.advance(MINUTE * 10);
    assert_eq!(ready(&broker, "end"), "quick slow");
    let history = broker.queue("end").unwrap().ready[0].history();
    assert_eq!(history.deaths()[0].time.unwrap() - history.deaths()[1].time.unwrap(), MINUTE.as_secs());
}

#[test]
fn an_unused_queue_expires_and_looking_at_it_is_no_use() {
    let broker = stopped();
    let connection = broker.connect().call().unwrap();
    let queue = Queue::new("session").expires(MINUTE);
    connection.declare_queue(&queue).call().unwrap();
    broker.advance(MINUTE - MOMENT);
    assert!(connection.fetch(&queue, &[]).call().unwrap().accepted().is_none());
    broker.advance(MINUTE - MOMENT);
    broker.queue("session").unwrap();
    broker.advance(MOMENT);
    assert!(broker.queue_names().is_empty());
}

#[test]
fn a_dead_letter_with_no_route_is_kept_at_least_once_however_far_the_clock_jumps() {
    let broker = stopped();
    let connection = broker.connect().call().unwrap();
    let careful = Queue::quorum("careful")
        .message_ttl(MINUTE)
        .dead_letter_exchange("later")
        .argument("x-overflow", "reject-publish")
        .argument("x-dead-letter-strategy", "at-least-once");
    send(&connection, &careful, "a");
    broker.advance(MINUTE * 1_000_000_000);
    assert_eq!(broker.queue("careful").unwrap().stranded, 1);

    connection.declare_queue(&Queue::new("dead").exchange(Exchange::fanout("later"))).call().unwrap();
    broker.advance(MINUTE * 3);
    assert_eq!(ready(&broker, "dead"), "a");
    assert!(broker.queue("careful").unwrap().is_empty());

    send(&connection, &careful, "b");
    connection.delete_queue(&Queue::new("dead")).call().unwrap();
    broker.advance(Duration::MAX);
    broker.advance(Duration::MAX);
    assert_eq!(broker.queue("careful").unwrap().stranded, 1);
}
