//! A vhost with users of its own, whose definitions the broker and the model both get.

use fastrand::Rng;
use lagomorph_analysis::Topology;
use lagomorph_tests::live::{self, TestVhost};
use serde_json::{Value, json};

use super::session::Session;

const PASSWORD: &str = "for-a-test-only";

pub struct Scene {
    pub vhost: TestVhost,
    /// Each name has a dot, which some versions read as a wildcard where it fills `{username}`.
    pub users: Vec<String>,
    pub definitions: Value,
}

impl Scene {
    pub fn new(users: usize) -> Self {
        let vhost = TestVhost::new("rights");
        let users = Vec::from_iter((0..users).map(|number| format!("{}.{number}", vhost.name())));
        for user in &users {
            vhost.users().put(user, PASSWORD, []).call().unwrap();
        }
        let version = vhost.overview().call().unwrap().rabbitmq_version;
        Self { definitions: json!({"rabbit_version": version, "vhosts": [{"name": vhost.name()}]}), vhost, users }
    }

    pub fn add(&mut self, section: &str, mut entry: Value) {
        entry["vhost"] = self.vhost.name().into();
        match &mut self.definitions[section] {
            Value::Array(entries) => entries.push(entry),
            absent => *absent = json!([entry]),
        }
    }

    pub fn exchange(&mut self, name: &str, kind: &str, internal: bool, arguments: Value) {
        let entry = json!({
            "name": name, "type": kind, "durable": true, "auto_delete": false, "internal": internal, "arguments": arguments
        });
        self.add("exchanges", entry);
    }

    pub fn queue(&mut self, name: &str, arguments: Value) {
        self.add("queues", json!({"name": name, "durable": true, "auto_delete": false, "arguments": arguments}));
    }

    /// Makes it all on the broker, and gives the model of it.
    pub fn install(&self) -> Topology {
        live::import(&self.definitions).unwrap();
        Topology::parse(&self.definitions.to_string()).unwrap()
    }

    pub fn session(&self, user: &str) -> Session {
        Session::open(self.vhost.name(), user, PASSWORD)
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        for user in &self.users {
            // A second panic would hide the test's own.
            let _ = self.vhost.users().delete(user).call();
        }
    }
}

pub fn pick<'a, T: AsRef<str>>(rng: &mut Rng, from: &'a [T]) -> &'a str {
    from[rng.usize(..from.len())].as_ref()
}

/// A regular expression in one of the shapes that people write, made of these pieces.
pub fn pattern(rng: &mut Rng, pieces: &[&str]) -> String {
    let [one, other] = [(); 2].map(|()| String::from_iter((0..1 + rng.usize(..4) / 3).map(|_| pick(rng, pieces))));
    match rng.usize(..12) {
        0 => String::new(),
        1 | 2 => ".*".into(),
        3 => format!("^{one}"),
        4 => format!("^{one}$"),
        5 => format!("{one}$"),
        6 => format!("^{one}|{other}$"),
        7 => format!("^({one}|{other}).*$"),
        8 => format!("^(?!{one})"),
        9 => format!("^(?!{one}$).*{other}"),
        10 => format!("(?i){one}"),
        _ => one,
    }
}
