//! Pub/sub, RPC and the `relay` example.

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt};
use lagomorph::Result;
use lagomorph::amqp::Message;
use lagomorph::declare::{Exchange, Queue};
use lagomorph::error::AmqpErrorKind;

use super::relay::relay;
use super::site::{Site, stays_pending, text};

pub async fn every_subscriber_gets_every_message_in_order(site: &Site) -> Result<()> {
    let news = site.connection.pub_sub("news");
    news.publish(Message::new("to nobody")).await?;
    let subscriptions = [news.subscribe().await?, news.subscribe().await?];
    // That is more than a subscriber's prefetch.
    let numbers: Vec<u32> = (0..300).collect();
    for number in &numbers {
        news.publish(Message::json(number)?).await?;
    }
    for subscription in subscriptions {
        let received = subscription.take(numbers.len()).map(|delivery| delivery?.parse::<u32>());
        assert_eq!(received.try_collect::<Vec<_>>().await?, numbers);
    }
    Ok(())
}

pub async fn a_subscriber_gets_only_what_its_patterns_match(site: &Site) -> Result<()> {
    let events = site.connection.topics(String::from("events"));
    let payments = events.subscribe_to_any(vec![String::from("*.paid"), String::from("order.#")]).await?;
    for key in ["order.paid", "invoice.sent", "invoice.paid"] {
        events.publish_with_key(key, Message::new("")).await?;
    }
    for key in ["order.paid", "invoice.paid"] {
        assert_eq!(payments.receive().await?.unwrap().routing_key(), key);
    }
    assert!(stays_pending(payments.receive()).await);
    assert!(site.connection.pub_sub("news").subscribe_to("order.*").await.is_err());
    Ok(())
}

pub async fn each_request_gets_its_own_reply_or_error(site: &Site) -> Result<()> {
    let double = site.connection.rpc("double");
    assert_eq!(double.request(Message::json(&1)?).await.unwrap_err().amqp_kind(), Some(AmqpErrorKind::Unroutable));

    let server = double.serve(async |request| Message::json(&(request.parse::<u32>()? * 2)));
    let readiness = server.readiness();
    let calls = async {
        readiness.wait().await.unwrap();
        let requests = (0..50).map(|number| double.request(Message::json(&number).unwrap()));
        for (number, reply) in try_join_all(requests).await.unwrap().into_iter().enumerate() {
            assert_eq!(reply.parse::<usize>().unwrap(), number * 2);
        }
        let failure = double.request(Message::new("?")).await.unwrap_err();
        assert_eq!(failure.to_string(), "AMQP: the server failed: the body is not JSON, at line 1, column 1");
    };
    server.until(calls).await?;
    assert!(!readiness.is_ready());
    Ok(())
}

pub async fn the_relay_example_passes_jobs_on(site: &Site) -> Result<()> {
    let work = Exchange::topic("work");
    site.connection.declare_queue(&Queue::new("jobs").exchange(&work).routing_key("job.*")).await?;
    site.connection
        .declare_queue(&Queue::new("done").exchange(Exchange::topic("results")).routing_key("done.*"))
        .await?;
    let own = site.connect_again().await?;
    let user = async {
        site.connection.publish(&work, "job.print", Message::json(&"page")?).await?;
        let result = site.take("done").await?;
        assert_eq!((result.exchange(), result.routing_key()), ("results", "done.ok"));
        assert_eq!((text(&result), result.content_type()), (r#""page""#.into(), Some("application/json")));
        own.close().await
    };
    smol::future::try_zip(relay(&own), user).await?;
    assert!(site.drain("jobs").await?.is_empty());
    Ok(())
}
