//! A command queue, and a consumer as a stream, against plain lapin, with the same confirms and prefetch.

mod workload;

use futures_util::future::{join_all, try_join_all};
use futures_util::{StreamExt, TryStreamExt};
use lagomorph::amqp::{self, Config, Message};
use lagomorph::declare::Queue;
use lagomorph_tests::bench::{compare, time};
use lagomorph_tests::live::{self, TestVhost};
use lapin::options::BasicPublishOptions;
use workload::{BODY, End, Work};

const BACKLOG: usize = 30_000;
const STREAM_PREFETCH: u16 = 200;

fn plain(url: &str, work: &Work) -> std::time::Duration {
    let Work { ref queue, count, batch, prefetch } = *work;
    let [sender, server] =
        [(); 2].map(|()| smol::block_on(lapin::Connection::connect(url, Default::default())).unwrap());
    let serve = async {
        let channel = server.create_channel().await?;
        channel.basic_qos(prefetch, Default::default()).await?;
        let mut consumer = channel
            .basic_consume(queue.name.as_str().into(), "".into(), Default::default(), Default::default())
            .await?;
        let ack = |delivery: lapin::message::Delivery| async move { delivery.ack(Default::default()).await.map(drop) };
        consumer.by_ref().take(count).try_for_each_concurrent(None, ack).await?;
        server.close(200, "OK".into()).await
    };
    let send = async {
        let channel = sender.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        let options = BasicPublishOptions { mandatory: true, immediate: false };
        let properties = lapin::BasicProperties::default().with_delivery_mode(2);
        for _ in 0..count / batch {
            let publish =
                |_| channel.basic_publish("".into(), queue.name.as_str().into(), options, BODY, properties.clone());
            let confirms = try_join_all((0..batch).map(publish)).await?;
            assert!(join_all(confirms).await.into_iter().all(|confirm| confirm.is_ok_and(|confirm| confirm.is_ack())));
        }
        lapin::Result::Ok(())
    };
    time(|| {
        std::thread::scope(|scope| {
            scope.spawn(|| smol::block_on(serve).unwrap());
            smol::block_on(send).unwrap();
        })
    })
}

/// Fills a queue, and then times a consumer that connects, and acknowledges each message by hand.
fn time_draining(url: &str, queue: &Queue, drain: impl Future<Output = ()>) -> std::time::Duration {
    let connection = amqp::connect(Config::new(url).unwrap()).call().unwrap();
    connection.commands(queue).send_all(&vec![Message::new(BODY); BACKLOG]).call().unwrap();
    time(|| smol::block_on(drain))
}

async fn our_stream(url: &str, queue: &Queue) {
    let connection = amqp::connect(Config::new(url).unwrap()).await.unwrap();
    let mut messages = connection.commands(queue).prefetch(STREAM_PREFETCH).consume().await.unwrap();
    for _ in 0..BACKLOG {
        messages.next().await.unwrap().unwrap().ack().await.unwrap();
    }
    connection.close().await.unwrap();
}

async fn plain_stream(url: &str, queue: &Queue) {
    let connection = lapin::Connection::connect(url, Default::default()).await.unwrap();
    let channel = connection.create_channel().await.unwrap();
    channel.basic_qos(STREAM_PREFETCH, Default::default()).await.unwrap();
    let subscribing =
        channel.basic_consume(queue.name.as_str().into(), "".into(), Default::default(), Default::default());
    let mut messages = subscribing.await.unwrap();
    for _ in 0..BACKLOG {
        messages.next().await.unwrap().unwrap().ack(Default::default()).await.unwrap();
    }
    connection.close(200, "OK".into()).await.unwrap();
}

fn main() {
    let vhost = TestVhost::new("bench");
    let url = format!("{}/{}", live::amqp_url(), vhost.name());
    for work in Work::all() {
        compare(
            &format!("{work} / plain lapin"),
            9,
            1.0 / 0.9,
            || work.time_on(&url, End::Closed),
            || plain(&url, &work),
        );
    }
    for queue in &[Queue::new("classic-backlog"), Queue::quorum("quorum-backlog")] {
        let label = format!("{BACKLOG} messages from {} as a stream / plain lapin", queue.name);
        let ours = || time_draining(&url, queue, our_stream(&url, queue));
        compare(&label, 9, 1.1, ours, || time_draining(&url, queue, plain_stream(&url, queue)));
    }
}
