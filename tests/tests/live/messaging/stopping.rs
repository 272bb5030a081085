//! What a server's verdicts and its end come to on a quorum queue, whose delivery limit counts each return.

use std::sync::{Arc, Mutex};

use futures_util::TryStreamExt;
use lagomorph::Error;
use lagomorph::amqp::Message;
use lagomorph::declare::{Exchange, Retry};

use super::*;

/// A queue that destroys a message at its third return.
fn limited(shop: &Shop, bodies: [&str; 2]) -> Queue {
    let queue = Queue::quorum("jobs").argument("x-delivery-limit", 2);
    shop.amqp.commands(&queue).send_all(&bodies.map(Message::new)).call().unwrap();
    queue
}

fn take_two(shop: &Shop) -> [String; 2] {
    let mut bodies = [(); 2].map(|()| text(&shop.take("jobs")));
    bodies.sort();
    bodies
}

#[test]
#[ignore = "needs a broker"]
fn dropping_a_server_again_and_again_wears_out_no_command() {
    let shop = Shop::new();
    let queue = limited(&shop, ["a", "b"]);
    for _ in 0..5 {
        let connection = connect(&shop.http);
        let (begun, beginning) = smol::channel::unbounded();
        let server = connection.commands(&queue).concurrency(2).serve(async |_| {
            begun.send(()).await.unwrap();
            std::future::pending::<lagomorph::Result<()>>().await
        });
        let both_have_begun = async {
            beginning.recv().await.unwrap();
            beginning.recv().await.unwrap();
            Ok(())
        };
        smol::block_on(smol::future::or(Call::from(server).timeout(PATIENCE), both_have_begun)).unwrap();
        connection.close().call().unwrap();
    }
    assert_eq!(take_two(&shop), ["a", "b"]);
}

#[test]
#[ignore = "needs a broker"]
fn dropping_a_stream_again_and_again_wears_out_no_message() {
    let shop = Shop::new();
    let queue = limited(&shop, ["a", "b"]);
    for _ in 0..5 {
        let connection = connect(&shop.http);
        let consumer = connection.commands(&queue).prefetch(10).consume().call().unwrap();
        shop.await_depth("jobs", 0);
        drop(consumer);
        connection.close().call().unwrap();
    }
    let mut consumer = shop.amqp.commands(&queue).prefetch(10).consume().call().unwrap();
    let both = [(); 2].map(|()| smol::block_on(consumer.try_next()).unwrap().unwrap());
    assert_eq!(both.each_ref().map(|message| text(message)), ["a", "b"]);
}

#[test]
#[ignore = "needs a broker"]
fn a_verdict_to_park_skips_the_retries_and_peek_shows_its_error() {
    let shop = Shop::new();
    let retry = Retry::new(Queue::quorum("jobs"), Duration::from_secs(3600));
    let jobs = shop.amqp.commands_with_retry(&retry);
    jobs.send(Message::new("?")).call().unwrap();
    shop.serving(jobs.serve(async |job| job.parse::<()>()), || shop.await_depth("jobs.parking", 1));

    let output = live::cli()
        .args(["messages", "peek", "--vhost", shop.http.name(), "--queue", "jobs.parking"])
        .output()
        .unwrap();
    let shown = String::from_utf8_lossy(&output.stdout);
    assert!(shown.contains("the body is not JSON"), "{shown}{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs a broker"]
fn a_handler_logs_in_a_span_that_names_its_message() {
    let shop = Shop::new();
    let jobs = shop.amqp.commands("jobs");
    jobs.send(Message::new("").with_message_id("m-7")).call().unwrap();
    let log = Arc::new(tempfile::NamedTempFile::new().unwrap());
    let subscriber = tracing_subscriber::fmt().with_writer(Mutex::new(log.reopen().unwrap())).finish();
    let (handled, handling) = smol::channel::unbounded();
    let server = jobs.serve(async |_| {
        tracing::info!("from the handler");
        handled.send(()).await
    });
    tracing::subscriber::with_default(subscriber, || server.until(handling.recv()).call()).unwrap();
    let log = std::fs::read_to_string(log.path()).unwrap();
    let line = log.lines().find(|line| line.contains("from the handler")).unwrap();
    assert!(line.contains(r#"handle{queue="jobs" routing_key="jobs" message_id="m-7""#), "{line}");
}

#[test]
#[ignore = "needs a broker"]
fn a_batch_that_the_broker_cuts_short_does_not_call_an_arrived_message_failed() {
    let shop = Shop::new();
    let events = Exchange::fanout("events");
    shop.declare(Queue::quorum("jobs").exchange(&events));
    let own = Message::new("own").with_user_id(live::login().0);
    let batch = [("", own.clone()), ("", Message::new("forged").with_user_id("somebody else")), ("", own)];
    let results = shop.amqp.publish_batch(&events, batch).call().unwrap();
    assert!(matches!(results[0], Ok(()) | Err(Error::OutcomeUnknown(_))), "{results:?}");
    assert!(results[1].is_err() && results[2].is_err(), "{results:?}");
    assert_eq!(shop.take("jobs").user_id(), Some(live::login().0.as_str()));
}
