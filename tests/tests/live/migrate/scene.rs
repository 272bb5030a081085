//! A vhost with a queue to migrate, its clients, and the means to see that nothing was lost or left behind.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::time::Duration;

use futures_util::StreamExt;
use lagomorph::api::{Binding, ExchangeDefinition, ExchangeType, Permission, QueueDefinition, QueueType, Vhost};
use lagomorph_tests::live::{self, TestVhost, eventually};
use lapin::message::Delivery;
use lapin::options::{BasicConsumeOptions, QueueDeclareOptions};
use lapin::{BasicProperties, Channel, Connection};
use serde_json::{Value, json};

/// The queue `orders`, bound to the topic exchange `events` by `order.#`.
pub struct Scene {
    pub vhost: TestVhost,
    /// Where its clients connect.
    pub amqp_url: String,
}

impl Scene {
    pub fn new(arguments: Value) -> Self {
        let vhost = TestVhost::new("migrate");
        vhost.exchanges().declare(ExchangeDefinition::new("events", ExchangeType::Topic)).call().unwrap();
        let scene = Self { amqp_url: format!("{}/{}", live::amqp_url(), vhost.name()), vhost };
        scene.declare("orders", arguments);
        scene.bind("events", "orders", "order.#");
        scene
    }

    /// On RabbitMQ 3.13, a vhost must state its default queue type before it can be traced.
    pub fn traceable(self) -> Self {
        self.vhost.vhosts().put(&Vhost::new(self.vhost.name()).default_queue_type(QueueType::Classic)).call().unwrap();
        self
    }

    pub fn declare(&self, name: &str, arguments: Value) {
        let mut queue = QueueDefinition::new(name);
        queue.arguments = arguments.as_object().unwrap().clone().into();
        self.vhost.queues().declare(queue).call().unwrap();
    }

    pub fn bind(&self, exchange: &str, queue: &str, key: &str) {
        self.vhost.bindings().declare(&Binding::to_queue(exchange, queue).routing_key(key)).call().unwrap();
    }

    pub fn with_channel<T>(&self, work: impl AsyncFnOnce(&Channel) -> T) -> T {
        smol::block_on(async {
            let connection = Connection::connect(&self.amqp_url, Default::default()).await.unwrap();
            let channel = connection.create_channel().await.unwrap();
            channel.confirm_select(Default::default()).await.unwrap();
            let result = work(&channel).await;
            connection.close(200, "".into()).await.unwrap();
            result
        })
    }

    pub fn send(&self, exchange: &str, key: &str, messages: impl IntoIterator<Item = (Vec<u8>, BasicProperties)>) {
        self.with_channel(async |channel| {
            let mut confirms = Vec::new();
            for (body, properties) in messages {
                let sent = channel.basic_publish(exchange.into(), key.into(), Default::default(), &body, properties);
                confirms.push(sent.await.unwrap());
            }
            for confirm in confirms {
                assert!(confirm.await.unwrap().is_ack());
            }
        });
    }

    /// Gives `orders` a backlog, and returns its bodies.
    pub fn seed(&self, count: usize) -> Vec<String> {
        let bodies: Vec<_> = (0..count).map(|number| format!("backlog-{number}")).collect();
        let persistent = BasicProperties::default().with_delivery_mode(2);
        self.send("events", "order.old", bodies.iter().map(|body| (body.clone().into(), persistent.clone())));
        bodies
    }

    pub fn ready(&self, queue: &str) -> u32 {
        let passive = QueueDeclareOptions { passive: true, ..Default::default() };
        self.with_channel(async |channel| {
            channel.queue_declare(queue.into(), passive, Default::default()).await.unwrap().message_count()
        })
    }

    /// Empties a queue.
    pub fn take_all(&self, queue: &str) -> Vec<Delivery> {
        // What a client that has just gone was holding takes a moment to come back.
        std::thread::sleep(Duration::from_millis(300));
        let count = self.ready(queue) as usize;
        self.with_channel(async |channel| {
            let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
            let consumer = channel.basic_consume(queue.into(), "".into(), options, Default::default()).await.unwrap();
            consumer.take(count).map(Result::unwrap).collect().await
        })
    }

    pub fn bodies(&self, queue: &str) -> Vec<String> {
        self.take_all(queue).into_iter().map(|delivery| String::from_utf8(delivery.data).unwrap()).collect()
    }

    pub fn kind(&self, queue: &str) -> QueueType {
        self.vhost.queues().get(queue).call().unwrap().kind.unwrap()
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = live::cli();
        command.args(words.split(' ')).args(["--vhost", self.vhost.name()]);
        command
    }

    /// Runs the command, and returns its standard output if it exits with this code.
    pub fn run(&self, words: &str, code: i32) -> String {
        expect(self.command(words).output().unwrap(), code)
    }

    /// All that a migration touches, apart from the definitions of the user's queues.
    pub fn surroundings(&self) -> Value {
        let name = self.vhost.name();
        let mut definitions = json!(self.vhost.export_definitions().call().unwrap());
        for (section, objects) in definitions.as_object_mut().unwrap() {
            let Some(objects) = objects.as_array_mut() else { continue };
            objects.retain(|own| own["vhost"].as_str().is_none_or(|vhost| vhost == name));
            if section == "queues" {
                objects.clear();
            }
            objects.sort_by_key(Value::to_string);
        }
        let queues = self.vhost.queues().list().disable_stats().call().unwrap();
        definitions["queues"] = json!(queues.into_iter().map(|queue| queue.name).collect::<BTreeSet<_>>());
        definitions["tracing"] = self.vhost.vhosts().get(name).call().unwrap().extra["tracing"].clone();
        definitions
    }

    pub fn start(&self, role: &str, options: Value) -> App {
        App::start(&self.amqp_url, role, &options)
    }

    /// A publisher through `events`.
    pub fn traffic(&self) -> App {
        self.start("publish", json!({"name": "live", "exchange": "events", "key": "order.new"}))
    }

    /// A user with every right in the vhost, and their AMQP URL.
    pub fn application(&self) -> (live::TestUser, String) {
        let user = self.vhost.user(&[]);
        self.vhost.permissions().put(&Permission::unrestricted(&user.name)).call().unwrap();
        let (_login, address) = self.amqp_url.split_once('@').unwrap();
        let url = format!("amqp://{}:{}@{address}", user.name, user.password);
        (user, url)
    }

    pub fn await_consumers(&self, count: usize) {
        eventually("the consumers to show", || {
            let channels = self.vhost.channels().list().call().unwrap();
            let consumers = self.vhost.consumers().list().call().unwrap();
            (consumers.len() == count
                && channels.iter().filter_map(|own| own.consumer_count).sum::<u64>() == count as u64)
                .then_some(())
        });
    }
}

pub fn expect(output: Output, code: i32) -> String {
    let text = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(code), "{text}{}", String::from_utf8_lossy(&output.stderr));
    text
}

/// A running `client.py`.
pub struct App {
    child: Child,
    output: BufReader<ChildStdout>,
}

/// What it saw.
pub struct Seen {
    pub confirmed: Vec<String>,
    pub received: Vec<String>,
    pub refusals: u64,
    pub disconnects: u64,
    /// The longest time between two deliveries.
    pub longest_wait: Duration,
}

impl App {
    pub fn start(url: &str, role: &str, options: &Value) -> Self {
        let mut child = Command::new(live::variable("LAGOMORPH_TEST_PYTHON"))
            .args(["-W", "ignore", "-c", include_str!("client.py"), url, role, &options.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut app = Self { output: BufReader::new(child.stdout.take().unwrap()), child };
        assert_eq!(app.line(), "ready");
        app
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line.trim().into()
    }

    /// Has a client send one message with this key, and waits until it has. A publisher sends it by name.
    pub fn send_one(&mut self, key: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{key}").unwrap();
        assert_eq!(self.line(), "sent");
    }

    pub fn stop(mut self) -> Seen {
        drop(self.child.stdin.take());
        let seen: Value = serde_json::from_str(&self.line()).unwrap();
        let list = |key: &str| serde_json::from_value(seen[key].clone()).unwrap();
        let number = |key: &str| seen[key].as_u64().unwrap();
        Seen {
            confirmed: list("confirmed"),
            received: list("received"),
            refusals: number("refusals"),
            disconnects: number("disconnects"),
            longest_wait: Duration::from_secs_f64(seen["longest_wait"].as_f64().unwrap()),
        }
    }
}

impl Drop for App {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Seen {
    /// The bodies that were confirmed to a publisher who was never refused or disconnected.
    pub fn undisturbed(self) -> Vec<String> {
        assert_eq!((self.refusals, self.disconnects), (0, 0));
        assert!(!self.confirmed.is_empty());
        self.confirmed
    }
}

/// Fails if a message is missing, and returns the number of duplicates.
pub fn duplicates(sent: &[&[String]], found: &[String]) -> usize {
    let distinct: BTreeSet<_> = found.iter().collect();
    let lost: Vec<_> = sent.iter().copied().flatten().filter(|body| !distinct.contains(body)).collect();
    assert!(lost.is_empty(), "{} lost, from {:?}", lost.len(), lost.first());
    found.len() - distinct.len()
}

/// Fails unless the backlog comes first and in its order, apart from repeats.
pub fn assert_comes_first(backlog: &[String], found: &[String]) {
    let mut seen = BTreeSet::new();
    let firsts = found.iter().filter(|body| seen.insert(*body));
    for (expected, found) in backlog.iter().zip(firsts) {
        assert_eq!(expected, found);
    }
}
