//! Connections that are cut, and a broker that stays away.

use std::time::Duration;

use lagomorph::amqp::{self, Config, Delivery, Message};
use lagomorph::declare::Queue;
use lagomorph::error::AmqpErrorKind;
use lagomorph::memory::Broker;

use crate::{bodies, ready, send, serving};

#[test]
fn a_cut_gives_back_what_was_held_and_takes_exclusive_queues() {
    let broker = Broker::new();
    let connection = broker.connect().call().unwrap();
    let jobs = Queue::quorum("jobs");
    send(&connection, &jobs, "a");
    send(&connection, &jobs, "b");
    connection.declare_queue(&Queue::new("mine").exclusive()).call().unwrap();
    let held = connection.fetch(&jobs, &[]).call().unwrap().accepted().unwrap();
    assert_eq!(bodies(&broker.queue("jobs").unwrap().held), ["a"]);
    assert_eq!(broker.connections(), 1);

    broker.cut_connections();
    assert_eq!(broker.connections(), 0);
    assert_eq!(broker.queue_names(), ["jobs"]);
    assert_eq!(held.ack().call().unwrap_err().amqp_kind(), Some(AmqpErrorKind::Connection));
    assert_eq!(ready(&broker, "jobs"), "a b");

    let again = connection.fetch(&jobs, &[]).call().unwrap().accepted().unwrap();
    assert!(again.redelivered());
    assert_eq!(again.header("x-delivery-count"), Some(1.into()));
}

#[test]
fn a_cut_counts_as_one_return_although_another_consumer_had_room() {
    let broker = Broker::new();
    let connections = [(); 2].map(|()| broker.connect().call().unwrap());
    let [first, second] = connections.each_ref().map(|connection| connection.commands(Queue::quorum("jobs")));
    let never_ends = |_: Delivery| std::future::pending::<lagomorph::Result<()>>();
    let test = async {
        broker.wait_for("jobs", |queue| queue.consumers == 2).await?;
        first.send(Message::new("a")).await?;
        broker.go_offline();
        assert_eq!(broker.queue("jobs")?.ready[0].header("x-delivery-count"), Some(1.into()));
        Ok(())
    };
    let servers = smol::future::or(first.serve(never_ends), second.serve(never_ends));
    let servers_end = async { panic!("a server has ended: {:?}", servers.await) };
    smol::block_on(smol::future::or::<lagomorph::Result<()>, _, _>(servers_end, test)).unwrap();
}

#[test]
fn closing_again_and_again_wears_out_no_message_that_a_stream_has_not_yielded() {
    let broker = Broker::new();
    let jobs = Queue::quorum("jobs").delivery_limit(1);
    send(&broker.connect().call().unwrap(), &jobs, "a");
    for _ in 0..3 {
        let connection = broker.connect().call().unwrap();
        let mut consumer = connection.commands(&jobs).prefetch(10).consume().call().unwrap();
        assert_eq!(bodies(&broker.queue("jobs").unwrap().held), ["a"]);
        connection.close().call().unwrap();
        assert!(consumer.receive().call().unwrap().is_none());
    }
    assert_eq!(ready(&broker, "jobs"), "a");
}

#[test]
fn a_server_comes_back_once_the_broker_does() {
    let broker = Broker::new();
    let connection = broker.connect().call().unwrap();
    let impatient = Config::new(&broker.url()).unwrap().with_timeout(Duration::from_millis(50));
    let sender = amqp::connect(impatient).call().unwrap();
    let (jobs, done) = (connection.commands("jobs"), connection.commands("done"));
    let done = &done;
    serving(&connection, jobs.serve(|job: Delivery| async move { done.send(&job).await }), || {
        broker.wait_for("jobs", |queue| queue.consumers == 1).call().unwrap();
        broker.go_offline();
        assert_eq!(broker.connect().call().unwrap_err().amqp_kind(), Some(AmqpErrorKind::Connection));
        assert!(sender.commands("jobs").send(Message::new("refused")).call().is_err());
        assert_eq!(broker.queue("jobs").unwrap().consumers, 0);

        broker.go_online();
        send(&sender, "jobs", "taken");
        broker.wait_for("done", |queue| !queue.is_empty()).call().unwrap();
        assert_eq!(ready(&broker, "done"), "taken");
    });
}

#[test]
fn a_server_that_starts_in_an_outage_outlasts_the_timeout_and_can_be_stopped() {
    let broker = Broker::new();
    let timeout = Duration::from_millis(50);
    let connection = amqp::connect(Config::new(&broker.url()).unwrap().with_timeout(timeout)).call().unwrap();
    send(&broker.connect().call().unwrap(), "jobs", "1");
    broker.go_offline();
    let serve = || connection.commands("jobs").serve(async |job| job.parse::<u32>().map(drop));

    serve().until(smol::Timer::after(timeout * 3)).call().unwrap();

    let recovery = async {
        smol::Timer::after(timeout * 3).await;
        broker.go_online();
        broker.wait_for("jobs", |queue| queue.is_empty()).await.unwrap();
    };
    serve().until(recovery).call().unwrap();
    assert!(broker.queue("jobs").unwrap().is_empty());
}
