//! A command queue against plain lapin, with the same confirms and prefetch.

use futures_util::future::{join_all, try_join_all};
use futures_util::{StreamExt, TryStreamExt};
use lagomorph::amqp::{self, Config, Delivery, Message};
use lagomorph_tests::bench::{compare, time};
use lagomorph_tests::live::{self, TestVhost};
use lapin::options::BasicPublishOptions;
use std::sync::atomic::{AtomicUsize, Ordering};

const PREFETCH: u16 = 200;
const BODY: &[u8] = &[7; 200];

/// Sends `count` commands, waiting for the confirms of each batch, while a consumer on a second connection takes them.
fn ours(url: &str, count: usize, batch: usize) -> std::time::Duration {
    let [sender, server] = [(); 2].map(|()| amqp::connect(Config::new(url).unwrap()).call().unwrap());
    let (jobs, served) = (sender.commands("jobs"), server.commands("jobs").prefetch(PREFETCH));
    let (messages, seen, (finish, finished)) =
        (vec![Message::new(BODY); batch], AtomicUsize::new(0), smol::channel::bounded(1));
    let handler = |_: Delivery| async {
        if seen.fetch_add(1, Ordering::Relaxed) + 1 == count { finish.send(()).await } else { Ok(()) }
    };
    time(|| {
        std::thread::scope(|scope| {
            scope.spawn(|| served.serve(handler).call().unwrap());
            (0..count / batch).for_each(|_| jobs.send_all(&messages).call().unwrap());
            finished.recv_blocking().unwrap();
            server.close().call().unwrap();
        })
    })
}

fn plain(url: &str, count: usize, batch: usize) -> std::time::Duration {
    let [sender, server] =
        [(); 2].map(|()| smol::block_on(lapin::Connection::connect(url, Default::default())).unwrap());
    let serve = async {
        let channel = server.create_channel().await?;
        channel.basic_qos(PREFETCH, Default::default()).await?;
        let mut consumer =
            channel.basic_consume("jobs".into(), "".into(), Default::default(), Default::default()).await?;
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
            let publish = |_| channel.basic_publish("".into(), "jobs".into(), options, BODY, properties.clone());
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

fn main() {
    let vhost = TestVhost::new("bench");
    let url = format!("{}/{}", live::amqp_url(), vhost.name());
    for (count, batch) in [(2_000, 1), (30_000, 100)] {
        let label = format!("{count} commands, confirmed {batch} at a time / plain lapin");
        compare(&label, 9, 1.0 / 0.9, || ours(&url, count, batch), || plain(&url, count, batch));
    }
}
