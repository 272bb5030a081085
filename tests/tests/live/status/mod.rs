//! `status` on a real broker, with every condition provoked.

mod cluster;
mod newcomers;
mod restart;
mod traffic;

use std::process::Command;

use lagomorph::api::{NewMessage, QueueDefinition};
use lagomorph_tests::live::{self, TestUser, TestVhost};
use lagomorph_tests::process::Running;
use serde_json::Value;

/// What one run of the command gave.
#[derive(Debug)]
struct Report {
    code: Option<i32>,
    json: Value,
}

impl Report {
    fn of(command: &mut Command) -> Self {
        let output = command.args(["--format", "json"]).output().unwrap();
        let json = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        Self { code: output.status.code(), json }
    }

    fn findings(&self) -> &[Value] {
        self.json["findings"].as_array().unwrap()
    }

    /// Each finding as its rule and the name of its first subject, in order.
    fn verdicts(&self) -> Vec<String> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let verdict = |finding: &Value| format!("{} {}", text(&finding["rule"]), text(&finding["subjects"][0]["name"]));
        let mut verdicts: Vec<_> = self.findings().iter().map(verdict).collect();
        verdicts.sort();
        verdicts
    }

    /// The message of a rule's finding about an object.
    fn message(&self, rule: &str, name: &str) -> Option<&str> {
        let is_about = |finding: &Value| finding["subjects"].as_array().unwrap().iter().any(|own| own["name"] == name);
        self.findings().iter().find(|finding| finding["rule"] == rule && is_about(finding))?["message"].as_str()
    }

    fn skips(&self, rule: &str, words: &str) -> bool {
        let mut skipped = self.json["skipped"].as_array().unwrap().iter();
        skipped.any(|own| own["rule"] == rule && own["reason"].as_str().unwrap().contains(words))
    }
}

fn status_of(vhost: &TestVhost) -> Command {
    let mut command = live::cli();
    command.args(["status", "--vhost", vhost.name()]);
    command
}

fn status_as(user: &TestUser, vhost: &TestVhost) -> Command {
    let mut command = status_of(vhost);
    command.env("RABBITMQ_USER", &user.name).env("RABBITMQ_PASS", &user.password);
    command
}

/// Declares a durable queue, and publishes some messages to it.
fn queue(vhost: &TestVhost, name: &str, arguments: Value, messages: usize) {
    let mut queue = QueueDefinition::new(name);
    queue.durable = true;
    queue.arguments = serde_json::from_value(arguments).unwrap();
    vhost.queues().declare(queue).call().unwrap();
    for _ in 0..messages {
        vhost.exchanges().publish("", &NewMessage::new(name, "x")).call().unwrap();
    }
}

/// Starts pika clients, each given as `ROLE:QUEUE`.
fn clients(vhost: &TestVhost, parts: &[&str]) -> Running {
    let mut command = Command::new(live::variable("LAGOMORPH_TEST_PYTHON"));
    command.args(["-W", "ignore", "-c", include_str!("clients.py"), &live::amqp_url(), vhost.name()]);
    Running::start(command.args(parts))
}

/// Puts the broker back as it was, whatever becomes of the test.
struct Afterwards<F: FnMut()>(F);

impl<F: FnMut()> Drop for Afterwards<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
