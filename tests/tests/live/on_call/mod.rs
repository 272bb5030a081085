//! The commands of an incident: `list`, `watch`, `purge`, `close` and `messages publish`.

mod close;
mod list;
mod publish;
mod purge;
mod watch;

use std::process::Command;

use lagomorph::api::{NewMessage, QueueDefinition};
use lagomorph_tests::live::{self, TestUser, TestVhost};
use lagomorph_tests::process::Running;
use serde_json::Value;

struct Scene {
    vhost: TestVhost,
}

#[derive(Debug)]
struct Said {
    code: i32,
    out: String,
    errors: String,
}

impl Said {
    fn by(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), out, errors }
    }
}

impl Scene {
    fn new() -> Self {
        Self { vhost: TestVhost::new("on-call") }
    }

    fn fill(&self, queue: impl Into<QueueDefinition>, messages: usize) {
        let queue = queue.into();
        let message = NewMessage::new(&queue.name, "body");
        self.vhost.queues().declare(queue).call().unwrap();
        (0..messages).for_each(|_| assert!(self.vhost.exchanges().publish("", &message).call().unwrap()));
    }

    fn command(&self, line: &str) -> Command {
        live::shell(&format!("lagomorph {line} --vhost {}", self.vhost.name()))
    }

    fn command_as(&self, user: &TestUser, line: &str) -> Command {
        let mut command = self.command(line);
        command.env("RABBITMQ_USER", &user.name).env("RABBITMQ_PASS", &user.password);
        command
    }

    fn run(&self, line: &str) -> Said {
        Said::by(&mut self.command(line))
    }

    fn json(&self, line: &str) -> Value {
        let said = self.run(&format!("{line} --format json"));
        serde_json::from_str(&said.out).unwrap_or_else(|_| panic!("{said:?}"))
    }

    /// The messages in a classic queue.
    fn depth(&self, queue: &str) -> u64 {
        self.vhost.queues().depth(queue).call().unwrap().unwrap().total()
    }

    /// A pika client that gives its connection this name.
    fn client(&self, name: &str, subscriptions: &[&str]) -> Running {
        let url = format!("{}/{}", live::amqp_url(), self.vhost.name());
        let mut python = Command::new(live::variable("LAGOMORPH_TEST_PYTHON"));
        python.args(["-W", "ignore", "-c", include_str!("consumer.py"), &url, name]).args(subscriptions);
        let client = Running::start(&mut python);
        client.expect("ready");
        client
    }
}
