//! The Redis transport against kombu, with the same messages, exchange and prefetch. Neither is timed as it starts.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use lagomorph::amqp::{self, Config, Connection, Delivery, Message};
use lagomorph::declare::{Exchange, Queue};
use lagomorph_tests::bench::{compare, time};
use lagomorph_tests::live;

const BODY: &[u8] = &[7; 200];
const COUNT: usize = 5_000;
const BATCH: usize = 100;
const PREFETCH: u16 = 32;
const ROUNDS: usize = 5;
const TWICE_AS_FAST: f64 = 0.5;

fn url() -> String {
    live::variable("LAGOMORPH_TEST_REDIS_URL")
}

fn connect() -> Connection {
    amqp::connect(Config::new(&url()).unwrap()).call().unwrap()
}

fn jobs() -> Queue {
    Queue::new("bench.jobs").exchange(Exchange::topic("bench.work")).routing_key("job.new")
}

fn kombu(task: &str) -> Duration {
    let mut python = Command::new(live::variable("LAGOMORPH_TEST_PYTHON"));
    let output = python.args(["-c", include_str!("redis_peer.py"), &url(), task, &COUNT.to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Duration::from_secs_f64(String::from_utf8(output.stdout).unwrap().trim().parse().unwrap())
}

fn publish(connection: &Connection, batch: usize) -> Duration {
    let (commands, messages) = (connection.commands(jobs()), vec![Message::new(BODY); batch]);
    time(|| (0..COUNT / batch).for_each(|_| commands.send_all(&messages).call().unwrap()))
}

/// Handles every message, until Redis has the last acknowledgement.
fn consume() -> Duration {
    let server = connect();
    let commands = server.commands(jobs()).prefetch(PREFETCH);
    let (seen, (finish, finished)) = (AtomicUsize::new(0), smol::channel::bounded(1));
    let handler = |_: Delivery| async {
        if seen.fetch_add(1, Ordering::Relaxed) + 1 == COUNT { finish.send(()).await } else { Ok(()) }
    };
    time(|| {
        std::thread::scope(|scope| {
            scope.spawn(|| commands.serve(handler).call().unwrap());
            finished.recv_blocking().unwrap();
            server.close().call().unwrap();
        })
    })
}

fn main() {
    let connection = connect();
    connection.declare_queue(&jobs()).call().unwrap();
    // Each contender must leave exactly this many messages behind.
    let leaving = |count: usize, elapsed: Duration| {
        assert_eq!(connection.purge(&jobs()).call().unwrap() as usize, count);
        elapsed
    };
    for (task, batch) in [("publish", 1), ("publish_batches", BATCH)] {
        let label = format!("{COUNT} publishes to a topic exchange on Redis, {batch} at a time / kombu");
        let ours = || leaving(COUNT, publish(&connection, batch));
        compare(&label, ROUNDS, TWICE_AS_FAST, ours, || leaving(COUNT, kombu(task)));
    }
    let after_filling = |work: &dyn Fn() -> Duration| {
        publish(&connection, BATCH);
        leaving(0, work())
    };
    let label = format!("{COUNT} messages consumed and acknowledged on Redis, prefetch {PREFETCH} / kombu");
    compare(&label, ROUNDS, TWICE_AS_FAST, || after_filling(&consume), || after_filling(&|| kombu("consume")));
    let label = format!("{COUNT} messages published one at a time and then consumed on Redis / kombu");
    let ours = || leaving(0, publish(&connection, 1) + consume());
    compare(&label, ROUNDS, TWICE_AS_FAST, ours, || leaving(0, kombu("publish") + kombu("consume")));
    connection.delete_queue(&jobs()).call().unwrap();
}
