//! The transport for `redis://`, on a real Redis, with kombu and Celery on the other side.

mod access;
mod celery;
mod failures;
mod fanout;
mod kombu;
mod operations;
mod refusals;
mod server;

use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use lagomorph::amqp::{Connection, Delivery, Message, Unsettled};
use lagomorph::declare::{Binding, Exchange, Fetched, Queue};
use lagomorph::error::AmqpErrorKind as Kind;
use lagomorph_tests::live::{self, eventually};
use lagomorph_tests::process::Running;
use serde_json::{Value, json};
use server::Redis;

const PATIENCE: Duration = Duration::from_secs(30);

fn python(source: &str, redis: &Redis) -> Command {
    let mut command = Command::new(live::variable("LAGOMORPH_TEST_PYTHON"));
    command.args(["-W", "ignore", "-c", source, &redis.url()]);
    command
}

/// Runs a command of `peer.py` to its end, and gives what it has printed.
fn kombu(redis: &Redis, command: &str, options: Value) -> Vec<Value> {
    let output = python(include_str!("peer.py"), redis).args([command, &options.to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn kombu_consumer(redis: &Redis, options: Value) -> Running {
    let peer = Running::start(python(include_str!("peer.py"), redis).args(["consume", &options.to_string()]));
    peer.expect("ready");
    peer
}

fn text(delivery: &Delivery) -> String {
    String::from_utf8_lossy(delivery.body()).into_owned()
}

fn fetch(connection: &Connection, queue: &str) -> Option<Unsettled> {
    match connection.fetch(&Queue::new(queue), &[]).call().unwrap() {
        Fetched::Message(message) => Some(message),
        _ => None,
    }
}

/// Acknowledges all that a queue has, and gives the bodies.
fn drain(connection: &Connection, queue: &str) -> Vec<String> {
    let mut bodies = Vec::new();
    while let Some(message) = fetch(connection, queue) {
        bodies.push(text(&message));
        message.ack().call().unwrap();
    }
    bodies
}

fn send(connection: &Connection, queue: &str, bodies: &[&str]) {
    let messages: Vec<_> = bodies.iter().map(|body| Message::new(*body)).collect();
    connection.commands(queue).send_all(&messages).call().unwrap();
}

/// Serves a queue until the connection is closed, and passes on each command.
fn serve(connection: &Connection, queue: impl Into<Queue>) -> mpsc::Receiver<Delivery> {
    let (commands, (sender, handled)) = (connection.commands(queue), mpsc::channel());
    std::thread::spawn(move || commands.serve(|command: Delivery| std::future::ready(sender.send(command))).call());
    handled
}

/// Answers requests with their bodies in capitals, until the connection is closed.
fn serve_rpc(connection: &Connection, name: &str) {
    let rpc = connection.rpc(name);
    let shout =
        |request: Delivery| async move { Ok::<_, lagomorph::Error>(Message::new(text(&request).to_uppercase())) };
    std::thread::spawn(move || rpc.serve(shout).call());
    eventually("a server", || connection.rpc(name).request(Message::new("")).call().ok());
}

fn kind_of<T>(outcome: lagomorph::Result<T>) -> Option<Kind> {
    outcome.err().and_then(|error| error.amqp_kind())
}
