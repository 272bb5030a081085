//! A broker in memory: how soon it starts, and its commands a second beside RabbitMQ's, through the same client.

mod workload;

use std::process::Command;
use std::time::Duration;

use lagomorph::amqp::Message;
use lagomorph::memory::Broker;
use lagomorph_tests::bench::{compare, median, time, verdict};
use lagomorph_tests::live::{self, TestVhost};
use workload::{BODY, End, Work};

const START_TARGET: Duration = Duration::from_millis(1);
/// Has this program print the time of one start instead, since only a new process can have a first one.
const START_ONCE: &str = "LAGOMORPH_BENCH_START_ONCE";

/// From nothing to a command that a new queue has confirmed.
fn start() -> Duration {
    time(|| {
        let connection = Broker::new().connect().call().unwrap();
        connection.commands("jobs").send(Message::new(BODY)).call().unwrap();
        connection
    })
}

fn start_in_a_new_process() -> Duration {
    let output = Command::new(std::env::current_exe().unwrap()).env(START_ONCE, "").output().unwrap();
    Duration::from_secs_f64(String::from_utf8(output.stdout).unwrap().parse().unwrap())
}

fn report_start(label: &str, start: fn() -> Duration) {
    let elapsed = median((0..101).map(|_| start()).collect());
    println!("{label}: {elapsed:.2?} / {START_TARGET:?} = {}", verdict(elapsed.div_duration_f64(START_TARGET), 1.0));
}

fn main() {
    if std::env::var_os(START_ONCE).is_some() {
        return print!("{}", start().as_secs_f64());
    }
    report_start("the first start in a process, to a confirmed command", start_in_a_new_process);
    report_start("a later start", start);

    let vhost = TestVhost::new("bench");
    let rabbitmq = format!("{}/{}", live::amqp_url(), vhost.name());
    let broker = Broker::new();
    for work in Work::all() {
        let time_on = |url: &str| work.time_on(url, End::LastHandled);
        compare(&format!("{work} / RabbitMQ"), 9, 0.1, || time_on(&broker.url()), || time_on(&rabbitmq));
    }
}
