//! The lines that a user writes first, on a broker. Those that need none are in the suite `first_lines`.

use futures_util::future::try_join_all;
use lagomorph::amqp::{self, Config, Message};
use lagomorph::api::{NewMessage, NewQueue, Overflow};
use lagomorph::declare::Queue;
use lagomorph_tests::live::{self, TestVhost};

fn connect(vhost: &TestVhost) -> amqp::Connection {
    amqp::connect(Config::new(&live::amqp_url()).unwrap().with_vhost(vhost.name())).call().unwrap()
}

#[test]
#[ignore = "needs a broker"]
fn calls_over_amqp_are_joined_and_spawned() {
    let vhost = TestVhost::new("joined");
    let config = Config::new(&live::amqp_url()).unwrap().with_vhost(vhost.name());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let connection = tokio::spawn(amqp::connect(config)).await.unwrap().unwrap();
        let commands = connection.commands(String::from("jobs"));
        let messages = [1, 2, 3].map(|number| Message::json(&number).unwrap());
        try_join_all(messages.iter().map(|message| commands.send(message))).await.unwrap();
    });
    assert_eq!(vhost.queues().depth("jobs").call().unwrap().unwrap().ready, 3);
}

#[test]
#[ignore = "needs a broker"]
fn both_clients_tell_a_conflict_from_what_may_pass() {
    let vhost = TestVhost::new("asked");
    let connection = connect(&vhost);
    connection.declare_queue(&Queue::quorum("q").delivery_limit(5)).call().unwrap();
    let over_amqp = connection.declare_queue(&Queue::quorum("q").delivery_limit(6)).call().unwrap_err();
    let over_http = vhost.queues().declare(NewQueue::quorum("q").delivery_limit(6)).call().unwrap_err();
    for error in [over_amqp, over_http] {
        assert!(error.is_conflict() && !error.is_retryable(), "{error}");
    }

    vhost.queues().declare(NewQueue::classic("full").max_length(0).overflow(Overflow::RejectPublish)).call().unwrap();
    let full = connection.commands(Queue::new("full").no_declare());
    let over_amqp = full.send(Message::json(&1).unwrap()).call().unwrap_err();
    let over_http = vhost.exchanges().publish("", &NewMessage::new("full", "1")).call().unwrap_err();
    for error in [over_amqp, over_http] {
        assert!(error.is_retryable() && !error.is_conflict(), "{error}");
    }
}
