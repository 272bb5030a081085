//! Declaring, binding, publishing, fetching, purging and deleting.

use std::time::{Duration, UNIX_EPOCH};

use futures_util::future::try_join_all;
use lagomorph::Result;
use lagomorph::amqp::Message;
use lagomorph::api::DeleteIf;
use lagomorph::declare::{Binding, DeliveryMode, Exchange, Queue};
use lagomorph::error::AmqpErrorKind;
use serde_json::json;

use super::site::{Site, text};

pub async fn each_type_of_exchange_routes_by_its_own_rule(site: &Site) -> Result<()> {
    let keys = ["a", "a.b", "a.b.c", "b.b", "aXb"];
    let cases: [(Exchange, &str, &[&str]); 5] = [
        (Exchange::direct("direct"), "a.b", &["a.b"]),
        (Exchange::fanout("fanout"), "a.b", &keys),
        (Exchange::topic("star"), "*.b", &["a.b", "b.b"]),
        (Exchange::topic("hash"), "a.#", &["a", "a.b", "a.b.c"]),
        (Exchange::topic("plain"), "a.b", &["a.b"]),
    ];
    for (exchange, binding_key, expected) in cases {
        let queue = format!("from-{}", exchange.name);
        site.connection.declare_queue(&Queue::new(&queue).exchange(&exchange).routing_key(binding_key)).await?;
        let results = site.connection.publish_batch(&exchange, keys.map(|key| (key, Message::new(key)))).await?;
        let kinds: Vec<_> = results.into_iter().map(|result| result.map_err(|error| error.amqp_kind())).collect();
        let verdict = |key| if expected.contains(&key) { Ok(()) } else { Err(Some(AmqpErrorKind::Unroutable)) };
        assert_eq!(kinds, keys.map(verdict), "{}", exchange.name);
        assert_eq!(site.drain(&queue).await?, expected, "{}", exchange.name);
    }
    Ok(())
}

pub async fn two_bindings_give_one_copy_and_unbinding_stops_it(site: &Site) -> Result<()> {
    let events = Exchange::topic("events");
    let bindings = [Binding::new(&events, "order.*"), Binding::new(&events, "*.paid")];
    let queue = site.declared(Queue::new("orders").binding(bindings[0].clone())).await?;
    site.connection.bind(&queue, &bindings[1]).await?;
    site.connection.publish(&events, "order.paid", Message::new("once")).await?;
    for binding in &bindings {
        site.connection.unbind(&queue, binding).await?;
    }
    let refusal = site.connection.publish(&events, "order.paid", Message::new("lost")).await.unwrap_err();
    assert_eq!(refusal.amqp_kind(), Some(AmqpErrorKind::Unroutable));
    assert_eq!(site.drain("orders").await?, ["once"]);
    Ok(())
}

pub async fn a_message_keeps_its_bytes_properties_and_address(site: &Site) -> Result<()> {
    let events = Exchange::direct("events");
    site.connection.declare_queue(&Queue::new("orders").exchange(&events).routing_key("paid")).await?;
    let time = UNIX_EPOCH + Duration::from_secs(1_700_000_000);
    let sent = Message::new([0, 0xff, b'\n', 0x80])
        .with_content_type("application/x-order")
        .with_content_encoding("binary")
        .with_delivery_mode(DeliveryMode::Persistent)
        .with_priority(3)
        .with_correlation_id(String::from("c"))
        .with_reply_to("answers")
        .with_message_id("m")
        .with_timestamp(time)
        .with_type("order")
        .with_app_id("shop")
        .with_cluster_id("eu")
        .with_header("nested", json!({"list": [1, "two", true], "half": 0.5}));
    site.connection.publish(&events, String::from("paid"), &sent).await?;

    let got = site.take("orders").await?;
    assert_eq!((got.exchange(), got.routing_key(), got.redelivered()), ("events", "paid", false));
    assert_eq!(got.body(), sent.body());
    assert_eq!(got.properties(), sent.properties());
    assert_eq!(got.headers(), sent.headers());
    assert_eq!((got.timestamp(), got.priority()), (Some(time), Some(3)));
    assert_eq!([got.reply_to(), got.message_type(), got.app_id()], ["answers", "order", "shop"].map(Some));
    Ok(())
}

pub async fn a_message_that_cannot_be_sent_fails_alone_in_its_batch(site: &Site) -> Result<()> {
    let batch = [Message::new("1"), Message::new("2").with_message_id("x".repeat(256)), Message::new("3")];
    let results = site.connection.commands("jobs").send_batch(&batch).await?;
    assert_eq!(results.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true]);
    assert_eq!(site.drain("jobs").await?, ["1", "3"]);
    Ok(())
}

pub async fn a_fetched_message_stays_until_it_is_acknowledged(site: &Site) -> Result<()> {
    let queue = site.declared(Queue::new("jobs")).await?;
    site.send("jobs", &["first", "second", "third"]).await?;
    let fetch = async || site.connection.fetch(&queue, &[]).await.map(|fetched| fetched.accepted().unwrap());

    fetch().await?.requeue().await?;
    let again = fetch().await?;
    assert_eq!((text(&again), again.redelivered()), ("first".into(), true));
    again.ack().await?;
    fetch().await?.reject().await?;
    drop(fetch().await?);
    assert_eq!(text(site.take("jobs").await?), "third");
    assert!(site.drain("jobs").await?.is_empty());
    Ok(())
}

pub async fn purging_and_deleting_count_what_goes(site: &Site) -> Result<()> {
    let connection = &site.connection;
    let events = Exchange::direct("events");
    let queue = site.declared(Queue::new("jobs").exchange(&events)).await?;
    let jobs = connection.commands(&queue);
    try_join_all((0..3).map(|number| jobs.send(Message::new(number.to_string())))).await?;
    assert_eq!(connection.purge(&queue).await?, 3);

    jobs.send(Message::new("kept")).await?;
    let guarded = connection.delete_queue_if(&queue, DeleteIf::Empty).await.unwrap_err();
    assert_eq!(guarded.amqp_kind(), Some(AmqpErrorKind::PreconditionFailed));
    let guarded = connection.delete_exchange_if_unused(&events).await.unwrap_err();
    assert_eq!(guarded.amqp_kind(), Some(AmqpErrorKind::PreconditionFailed));

    assert_eq!(connection.delete_queue(&queue).await?, 1);
    assert!(connection.fetch(&queue, &[]).await.unwrap_err().is_not_found());
    assert_eq!(connection.delete_queue(&queue).await?, 0);
    connection.delete_exchange_if_unused(&events).await
}

pub async fn a_declaration_that_differs_is_a_conflict(site: &Site) -> Result<()> {
    site.connection.declare_queue(&Queue::new("jobs").exchange(Exchange::topic("events"))).await?;
    let other = site.connect_again().await?;
    let queue = other.declare_queue(&Queue::new("jobs").auto_delete()).await.unwrap_err();
    let exchange = other.declare_exchange(&Exchange::fanout("events")).await.unwrap_err();
    assert_eq!([queue.amqp_kind(), exchange.amqp_kind()], [Some(AmqpErrorKind::Conflict); 2]);
    Ok(())
}

pub async fn an_exclusive_queue_is_its_connection_s_and_goes_with_it(site: &Site) -> Result<()> {
    let owner = site.connect_again().await?;
    let queue = Queue::new(owner.declare_queue(&Queue::server_named()).await?);
    let refusal = async || site.connection.fetch(&queue, &[]).await.unwrap_err().amqp_kind();
    assert_eq!(refusal().await, Some(AmqpErrorKind::Locked));
    owner.close().await?;
    while refusal().await != Some(AmqpErrorKind::NotFound) {
        smol::Timer::after(Duration::from_millis(10)).await;
    }
    Ok(())
}
