//! A broker in memory: how soon it starts, and its commands a second beside RabbitMQ's, through the same client.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use lagomorph::amqp::{self, Config, Delivery, Message};
use lagomorph::declare::Queue;
use lagomorph::memory::Broker;
use lagomorph_tests::bench::{compare, time, verdict};
use lagomorph_tests::live::{self, TestVhost};

const BODY: &[u8] = &[7; 200];
const START_TARGET: Duration = Duration::from_millis(1);

struct Work {
    queue: Queue,
    count: usize,
    batch: usize,
    prefetch: u16,
}

/// From nothing to a command that a new queue has confirmed.
fn start() -> Duration {
    time(|| {
        let connection = Broker::new().connect().call().unwrap();
        connection.commands("jobs").send(Message::new(BODY)).call().unwrap();
        connection
    })
}

/// Sends `count` commands, waiting for the confirms of each batch, while a server on a second connection handles them.
fn commands(url: &str, work: &Work) -> Duration {
    let [sender, server] = [(); 2].map(|()| amqp::connect(Config::new(url).unwrap()).call().unwrap());
    let jobs = sender.commands(&work.queue);
    let served = server.commands(&work.queue).prefetch(work.prefetch);
    let messages = vec![Message::new(BODY); work.batch];
    let handled = AtomicUsize::new(0);
    let (finish, finished) = smol::channel::bounded(1);
    let handler = |_: Delivery| async {
        if handled.fetch_add(1, Ordering::Relaxed) + 1 == work.count { finish.send(()).await } else { Ok(()) }
    };
    std::thread::scope(|scope| {
        let elapsed = time(|| {
            scope.spawn(|| served.serve(handler).call().unwrap());
            for _ in 0..work.count / work.batch {
                jobs.send_all(&messages).call().unwrap();
            }
            finished.recv_blocking().unwrap();
        });
        server.close().call().unwrap();
        elapsed
    })
}

fn report_start(label: &str, elapsed: Duration) {
    println!("{label}: {elapsed:.2?} / {START_TARGET:?} = {}", verdict(elapsed.div_duration_f64(START_TARGET), 1.0));
}

fn main() {
    report_start("the first start in a process, to a confirmed command", start());
    let mut later: Vec<Duration> = (0..1001).map(|_| start()).collect();
    later.sort();
    report_start("a later start", later[later.len() / 2]);

    let vhost = TestVhost::new("bench");
    let rabbitmq = format!("{}/{}", live::amqp_url(), vhost.name());
    let broker = Broker::new();
    let works = [
        Work { queue: Queue::new("classic"), count: 2_000, batch: 1, prefetch: 200 },
        Work { queue: Queue::new("classic"), count: 30_000, batch: 100, prefetch: 200 },
        Work { queue: Queue::quorum("quorum"), count: 2_000, batch: 100, prefetch: 1 },
        Work { queue: Queue::quorum("quorum"), count: 20_000, batch: 100, prefetch: 32 },
    ];
    for work in &works {
        let Work { queue: Queue { name, .. }, count, batch, prefetch } = work;
        let label = format!("{count} commands, {name}, confirmed {batch} at a time, prefetch {prefetch} / RabbitMQ");
        compare(&label, 9, 0.1, || commands(&broker.url(), work), || commands(&rabbitmq, work));
    }
}
