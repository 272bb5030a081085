//! A consumer as a stream, and a connection through an outage.

use futures_util::{StreamExt, TryStreamExt};
use lagomorph::Result;
use lagomorph::amqp::{ConnectionState, Message};
use lagomorph_tests::live::eventually;

use super::site::{Site, stays_pending, text};

pub async fn a_stream_holds_no_more_than_its_prefetch(site: &Site) -> Result<()> {
    site.send("jobs", &["1", "2", "3"]).await?;
    let mut jobs = site.connection.commands("jobs").prefetch(2).consume().await?;
    let first = jobs.try_next().await?.unwrap();
    let second = jobs.try_next().await?.unwrap();
    assert!(stays_pending(jobs.next()).await);
    first.ack().await?;
    let third = jobs.try_next().await?.unwrap();
    assert_eq!([text(&second), text(&third)], ["2", "3"]);
    Ok(())
}

pub async fn a_message_that_is_dropped_comes_again(site: &Site) -> Result<()> {
    site.send("jobs", &["1"]).await?;
    let mut jobs = site.connection.consume("jobs").await?;
    drop(jobs.try_next().await?);
    let again = jobs.receive().await?.unwrap();
    assert_eq!((text(&again), again.redelivered()), ("1".into(), true));
    again.ack().await?;
    assert!(stays_pending(jobs.next()).await);
    Ok(())
}

pub async fn a_stream_that_is_dropped_gives_back_what_it_has_not_yielded(site: &Site) -> Result<()> {
    site.send("jobs", &["1", "2", "3"]).await?;
    let mut jobs = site.connection.consume("jobs").await?;
    let first = jobs.try_next().await?.unwrap();
    drop(jobs);
    first.ack().await?;
    assert_eq!([text(site.take("jobs").await?), text(site.take("jobs").await?)], ["2", "3"]);
    Ok(())
}

pub async fn a_stream_ends_when_its_connection_is_closed(site: &Site) -> Result<()> {
    let connection = site.connect_again().await?;
    let mut jobs = connection.consume("jobs").await?;
    let (last, ()) = smol::future::try_zip(jobs.try_next(), connection.close()).await?;
    assert!(last.is_none() && jobs.next().await.is_none());
    assert_eq!(connection.state(), ConnectionState::Closed);
    assert!(jobs.readiness().wait().await.is_err());
    Ok(())
}

pub async fn what_a_stream_held_comes_again_after_an_outage(site: &Site) -> Result<()> {
    site.send("jobs", &["held"]).await?;
    let mut jobs = site.connection.consume("jobs").await?;
    let held = jobs.try_next().await?.unwrap();
    site.outage(|| eventually("the break to show", || (!site.connection.is_ready()).then_some(())));
    assert!(held.ack().await.is_err());
    let again = jobs.try_next().await?.unwrap();
    assert_eq!((text(&again), again.redelivered()), ("held".into(), true));
    again.ack().await
}

pub async fn a_connection_and_a_subscriber_say_when_they_are_ready_again(site: &Site) -> Result<()> {
    let idle = site.connect_again().await?;
    let events = site.connection.topics("events");
    let orders = events.subscribe_to("order.*").await?;
    assert!(idle.is_ready() && orders.readiness().is_ready());

    site.outage(|| {
        eventually("the break to show", || (idle.state() == ConnectionState::Reconnecting).then_some(()));
        eventually("the subscriber to see it", || (!orders.readiness().is_ready()).then_some(()));
    });
    eventually("a connection that nobody calls to come back", || idle.is_ready().then_some(()));
    orders.readiness().wait().await?;
    events.publish_with_key("order.paid", Message::new("after")).await?;
    assert_eq!(text(orders.receive().await?.unwrap()), "after");
    Ok(())
}
