//! Seeded random sketches. They draw on few words, so that keys meet bindings and the names of queues often.

use std::fmt;

use fastrand::Rng;
use lagomorph_analysis::{Loader, Publish, Source, Topology};

pub const EXCHANGES: [&str; 3] = ["x0", "x1", "x2"];
/// The last one's name matches some of the patterns.
pub const QUEUES: [&str; 4] = ["q0", "q1", "q2", "b.a"];
pub const KEYS: [&str; 9] = ["a", "b", "a.b", "b.a", "a.a.b", "z", "", "q0", "q1"];

/// The host at which AMQP 1.0 shovels find this broker. No connection is ever made.
const HOST: &str = "mq";

#[derive(Clone)]
pub struct Sketch {
    rng: Rng,
    default_type: &'static str,
    /// Each line with what it declares, so that it can be drawn again.
    lines: Vec<(Slot, String)>,
}

#[derive(Clone, Copy)]
enum Slot {
    Exchange(&'static str),
    Queue(&'static str),
    Binding,
    Policy,
    Shovel,
}

/// One sketch for each seed. `PROPTEST_CASES` replaces the usual count.
pub fn sketches(usual: u64) -> impl Iterator<Item = Sketch> {
    let count = std::env::var("PROPTEST_CASES").map_or(usual, |cases| cases.parse().unwrap());
    (0..count).map(Sketch::new)
}

/// Every key on every exchange, with no consumer.
pub fn publishes() -> impl Iterator<Item = Publish> {
    EXCHANGES.into_iter().flat_map(|exchange| KEYS.map(|key| Publish::new(exchange, key)))
}

pub fn loader() -> Loader {
    Loader::new().local_host(HOST)
}

impl Sketch {
    fn new(seed: u64) -> Self {
        let mut sketch = Self { rng: Rng::with_seed(seed), default_type: "classic", lines: Vec::new() };
        sketch.default_type = sketch.pick(&["classic", "classic", "classic", "quorum"]);
        // Some exchanges get enough bindings to be looked up through an index.
        let bindings = if seed % 20 == 19 { 120 } else { sketch.rng.usize(2..8) };
        let mut slots = Vec::from(EXCHANGES.map(Slot::Exchange));
        slots.extend(QUEUES.map(Slot::Queue));
        slots.extend([Slot::Policy, Slot::Shovel]);
        slots.extend(std::iter::repeat_n(Slot::Binding, bindings));
        sketch.lines = slots.into_iter().map(|slot| (slot, sketch.line(slot))).collect();
        sketch
    }

    /// The same, with one or two of its lines drawn again.
    pub fn changed(&self) -> Self {
        let mut changed = self.clone();
        for _ in 0..changed.rng.usize(1..=2) {
            let position = changed.rng.usize(..changed.lines.len());
            changed.lines[position].1 = changed.line(changed.lines[position].0);
        }
        changed
    }

    /// The same, with a part that has a fault of time, of a restart, of spelling or of a retry ring.
    pub fn with_slips(mut self) -> Self {
        let key = self.pick(&QUEUES);
        let source = self.pick(&EXCHANGES);
        let part = match self.rng.u8(..6) {
            0 => format!("fanout bus transient; bind bus {key}; bind {source} bus #"),
            1 => format!(
                "queue wait ttl=9 x-expires=5 dlx=\"\" key={key}; bind {source} wait #; policy tidy wait|q1 1 expires=7"
            ),
            2 => format!(
                "fanout letters; queue dead; bind letters dead; bind letters {key}; queue work dlx=leters; bind {source} work a.#"
            ),
            3 => format!(
                "{} dlx; queue dead; bind dlx dead k.*; queue work dlx=dlx; bind {source} work a",
                self.pick(&["direct", "topic"])
            ),
            _ => {
                let limit = self.pick(&["ttl=3", "x-max-length=5", "; policy cap work|q2 1 max-length=5"]);
                format!(
                    "queue wait ttl=9 dlx=\"\" key=work; bind {source} work #; queue work dlx=\"\" key=wait {limit}"
                )
            }
        };
        self.lines.push((Slot::Binding, part));
        self
    }

    pub fn definitions(&self) -> serde_json::Value {
        crate::sketch::definitions(&self.to_string())
    }

    pub fn topology(&self) -> Topology {
        loader().load([Source::text("sketch.json", self.definitions().to_string())]).unwrap()
    }

    /// Every publish, each with a consumer or a backlog in a random queue.
    pub fn troubled_publishes(&self) -> impl Iterator<Item = Publish> {
        let mut rng = self.rng.clone();
        publishes().map(move |publish| {
            let queue = QUEUES[rng.usize(..QUEUES.len())];
            match rng.u8(..4) {
                0 => publish,
                1 => publish.requeue(queue),
                _ => publish.reject(queue),
            }
        })
    }

    fn line(&mut self, slot: Slot) -> String {
        match slot {
            Slot::Exchange(name) => {
                let kind = self.pick(&["topic", "topic", "direct", "fanout", "headers"]);
                format!("{kind} {name} {}", self.pick(&["", "", "", "alternate-exchange=x0", "alternate-exchange=x1"]))
            }
            Slot::Queue(name) => self.queue(name),
            Slot::Binding => {
                let from = self.pick(&EXCHANGES);
                let to = self.pick(&["q0", "q1", "q2", "b.a", "q0", "q1", "x1", "x2"]);
                let key = self.pick(&["a", "b", "a.b", "a.*", "*.a", "#", "a.#", "#.b", "*", "", "*.*.b"]);
                format!("bind {from} {to} {key} {}", self.pick(&["h=1", "h=1", "h=2 x-match=any", ""]))
            }
            Slot::Policy if self.rng.u8(..4) == 0 => {
                let limit = self.pick(&["max-length=0", "message-ttl=5", "delivery-limit=2", "max-length-bytes=0"]);
                let more = self.pick(&["", "overflow=reject-publish", "overflow=drop-head", "dead-letter-exchange=x2"]);
                format!("policy p {} 0 {limit} {more}", self.pick(&["^q", "q[01]", "a$"]))
            }
            Slot::Shovel if self.rng.u8(..5) < 2 => self.shovel(),
            Slot::Policy | Slot::Shovel => String::new(),
        }
    }

    fn queue(&mut self, name: &str) -> String {
        let stated = self.pick(&["", "", "", "", "classic", "quorum", "quorum", "stream"]);
        let kind = if stated.is_empty() { self.default_type } else { stated };
        let mut words = vec![self.pick(&["", "", "", "x-max-length-bytes=0", "x-max-length-bytes=900"])];
        if kind != "stream" {
            words = vec![
                self.pick(&["", "", "ttl=5", "ttl=5", "ttl=0"]),
                self.pick(&["", "", "", "", "x-max-length=3", "x-max-length=0", "x-max-length-bytes=0"]),
                self.pick(&[
                    "",
                    "",
                    "x-overflow=drop-head",
                    "x-overflow=reject-publish",
                    "x-overflow=reject-publish-dlx",
                ]),
            ];
            if self.rng.u8(..5) > 0 {
                words.push(self.pick(&["dlx=x0", "dlx=x1", "dlx=x2", "dlx=\"\""]));
                words.push(self.pick(&["", "", "key=a", "key=b.a", "key=q1"]));
            }
        }
        if kind == "quorum" {
            words.push(self.pick(&["", "", "x-delivery-limit=0", "x-delivery-limit=3", "x-delivery-limit=-1"]));
            words.push(self.pick(&["", "x-dead-letter-strategy=at-least-once"]));
        }
        let stated = if stated.is_empty() { String::new() } else { format!("type={stated}") };
        format!("queue {name} {stated} {}", words.join(" "))
    }

    fn shovel(&mut self) -> String {
        let mut from = self.pick(&["src-queue=q0", "src-queue=q2", "src-exchange=x0 src-exchange-key=a.b"]).to_owned();
        let mut to =
            self.pick(&["dest-queue=q1", "dest-exchange=x1", "dest-exchange=x0 dest-exchange-key=a", ""]).to_owned();
        let amqp10 =
            |end, queue| format!("{end}-protocol=amqp10 {end}-uri=amqp://{HOST} {end}-address=/queues/{queue}");
        match self.rng.u8(..8) {
            0 => from = amqp10("src", "q0"),
            1 => to = amqp10("dest", "q1"),
            2..5 => to += " src-protocol=local dest-protocol=local",
            _ => {}
        }
        format!("shovel s {from} {to}")
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }
}

impl fmt::Display for Sketch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "default-type {}", self.default_type)?;
        for (_, line) in self.lines.iter().filter(|(_, line)| !line.is_empty()) {
            write!(f, "; {}", line.split_whitespace().collect::<Vec<_>>().join(" "))?;
        }
        Ok(())
    }
}
