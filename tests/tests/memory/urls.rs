//! Which connections meet, and how long a broker lasts.

use std::time::Duration;

use lagomorph::amqp::{self, Config, Connection, Delivery, Message};
use lagomorph::declare::Queue;
use lagomorph::error::AmqpErrorKind;
use lagomorph::memory::Broker;

use crate::{ready, send, serving};

fn connect(url: &str) -> Connection {
    amqp::connect(Config::new(url).unwrap()).call().unwrap()
}

#[test]
fn a_later_connection_to_a_url_finds_what_an_earlier_one_left() {
    send(&connect("memory://"), "left behind", "a");
    send(&connect(" MEMORY:///%2f\n"), "left behind", "b");
    send(&connect("memory://other"), "left behind", "c");
    send(&connect("memory://other/eu%20shop"), "left behind", "d");

    assert_eq!(ready(&Broker::at("memory://").unwrap(), "left behind"), "a b");
    let other = Broker::at("memory://other/").unwrap();
    assert_eq!(ready(&other, "left behind"), "c");
    assert_eq!(ready(&other.vhost("eu shop"), "left behind"), "d");
}

#[test]
fn the_brokers_of_tests_share_nothing() {
    let (one, other) = (Broker::new(), Broker::new());
    let odd_vhost = one.vhost("a/b?c@é");
    send(&connect(&odd_vhost.url()), "jobs", "a");
    assert_eq!(ready(&odd_vhost, "jobs"), "a");
    assert!(one.queue("jobs").unwrap_err().is_not_found());
    assert!(other.vhost("a/b?c@é").queue_names().is_empty());
}

#[test]
fn a_broker_is_freed_with_its_last_user_even_while_a_deadline_is_pending() {
    let broker = Broker::new();
    let url = broker.url();
    let connection = broker.connect().call().unwrap();
    send(&connection, Queue::new("jobs").message_ttl(Duration::from_secs(3600)), "a");
    drop(broker);
    assert_eq!(ready(&Broker::at(&url).unwrap(), "jobs"), "a");

    drop(connection);
    // The task that mends a connection lets go of it on another thread.
    let refusal = lagomorph_tests::live::eventually("the broker to be freed", || Config::new(&url).err());
    assert!(refusal.to_string().contains("dropped"));
}

#[test]
fn a_url_with_parts_that_mean_nothing_here_is_refused_without_being_quoted() {
    for url in ["memory://u:hunter2@mq", "memory://u/hunter2@mq", "memory://mq:1", "memory://?a=1", "memory:///%ff"] {
        let error = Config::new(url).unwrap_err().to_string();
        assert!(error.contains("memory://name/vhost") && !error.contains("hunter2"), "{url}: {error}");
    }
    assert!(Broker::at("amqp://localhost").is_err());
}

#[test]
fn a_call_is_answered_by_direct_reply() {
    let broker = Broker::new();
    let (client, server) = (broker.connect().call().unwrap(), broker.connect().call().unwrap());
    let echo = server.rpc("echo");
    let answer = |request: Delivery| async move { Ok::<_, lagomorph::Error>(Message::new(request.body())) };
    serving(&server, echo.serve(answer), || {
        broker.wait_for("echo", |queue| queue.consumers == 1).call().unwrap();
        assert_eq!(client.rpc("echo").request(Message::new("hello")).call().unwrap().body(), b"hello");
        assert_eq!(broker.queue_names(), ["echo"]);
    });
}

#[test]
fn a_loop_that_never_has_to_wait_still_lets_its_thread_do_other_work() {
    let connection = Broker::new().connect().call().unwrap();
    let jobs = connection.commands(Queue::new("jobs").max_length(1));
    let flood = async {
        for _ in 0..10_000 {
            jobs.send(Message::new("a")).await.unwrap();
        }
        "the loop ended first"
    };
    assert_eq!(smol::block_on(smol::future::or(flood, async { "the other had its turn" })), "the other had its turn");
}

#[test]
fn a_body_that_rabbitmq_would_refuse_for_its_size_is_refused() {
    let connection = Broker::new().connect().call().unwrap();
    let jobs = connection.commands("jobs");
    jobs.send(Message::new(vec![0; 16 << 20])).call().unwrap();
    let error = jobs.send(Message::new(vec![0; (16 << 20) + 1])).call().unwrap_err();
    assert_eq!(error.amqp_kind(), Some(AmqpErrorKind::PreconditionFailed));
}
