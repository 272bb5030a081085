//! The lines of messaging that a user writes first compile, and do what they say.

use futures_util::future::try_join_all;
use lagomorph::Result;
use lagomorph::amqp::Message;
use lagomorph::declare::{Design, Exchange, Queue};
use lagomorph::memory::Broker;
use smol::block_on;

use crate::ready;

const NAMES: [&str; 2] = ["a", "b"];

#[test]
fn calls_outlive_the_queues_and_exchanges_that_they_name() -> Result<()> {
    let broker = Broker::new();
    let connection = broker.connect().call()?;
    let bound = |name| Queue::new(name).exchange(Exchange::fanout(name));
    block_on(async {
        try_join_all(NAMES.map(|name| connection.declare_exchange(&Exchange::fanout(name)))).await?;
        try_join_all(NAMES.map(|name| connection.declare_queue(&bound(name)))).await?;
        try_join_all(NAMES.map(|name| connection.declare(&Design::from_iter([bound(name)])))).await?;
        try_join_all(NAMES.map(|name| connection.publish(&Exchange::fanout(name), "", Message::new("1")))).await?;
        let batch = [("", Message::new("2"))];
        try_join_all(NAMES.map(|name| connection.publish_batch(&Exchange::fanout(name), batch.clone()))).await?;
        assert_eq!(NAMES.map(|name| ready(&broker, name)), ["1 2", "1 2"]);

        try_join_all(NAMES.map(|name| connection.fetch(&Queue::new(name).no_ack(), &[]))).await?;
        assert_eq!(try_join_all(NAMES.map(|name| connection.purge(&Queue::new(name)))).await?, [1, 1]);
        try_join_all(NAMES.map(|name| connection.delete_exchange(&Exchange::fanout(name)))).await?;
        try_join_all(NAMES.map(|name| connection.delete_queue(&Queue::new(name)))).await?;
        assert!(broker.queue_names().is_empty());
        Ok(())
    })
}

#[test]
fn calls_outlive_the_patterns_that_made_them() -> Result<()> {
    let broker = Broker::new();
    let connection = broker.connect().call()?;
    block_on(async {
        try_join_all(NAMES.map(|name| connection.commands(name).send(Message::new("1")))).await?;
        let more = [Message::new("2")];
        try_join_all(NAMES.map(|name| connection.commands(name).send_all(&more))).await?;
        try_join_all(NAMES.map(|name| connection.commands(name).send_batch(&more))).await?;
        assert_eq!(NAMES.map(|name| ready(&broker, name)), ["1 2 2", "1 2 2"]);

        let subscriptions = try_join_all(NAMES.map(|name| connection.topics(name).subscribe_to("#"))).await?;
        try_join_all(NAMES.map(|name| connection.topics(name).publish(Message::new(name)))).await?;
        assert_eq!(subscriptions[1].receive().await?.unwrap().body(), b"b");

        let echo = connection.rpc("echo").serve(async |request| Result::<_>::Ok(Message::new(request.body())));
        let readiness = echo.readiness();
        let _echo = smol::spawn(echo);
        readiness.wait().await?;
        let replies = try_join_all(NAMES.map(|name| connection.rpc("echo").request(Message::new(name)))).await?;
        assert_eq!(crate::bodies(&replies), NAMES);
        Ok(())
    })
}

#[test]
fn a_send_is_spawned() -> Result<()> {
    let broker = Broker::new();
    let jobs = broker.connect().call()?.commands("jobs");
    block_on(smol::spawn(jobs.send(Message::new("1"))))?;
    assert_eq!(ready(&broker, "jobs"), "1");
    Ok(())
}

#[test]
fn text_and_slices_are_json() -> Result<()> {
    let ids: &[u32] = &[7, 8];
    assert_eq!(Message::json(ids)?.body(), b"[7,8]");
    assert_eq!(Message::json("paid")?.body(), br#""paid""#);
    Ok(())
}
