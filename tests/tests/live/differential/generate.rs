//! Random topologies and messages. They draw on few words, so that keys meet bindings often.

use fastrand::Rng;
use lagomorph_analysis::{AuditOptions, Explainer, Publish, QueueKind};
use lagomorph_tests::live;
use serde_json::{Map, Value, json};

use super::case::{self, Case, Queue, Vhosts};

const EXCHANGES: usize = 4;
const QUEUES: usize = 6;
const MESSAGES: usize = 12;
const OVERFLOWS: [&str; 3] = ["drop-head", "reject-publish", "reject-publish-dlx"];

/// Every name starts with the case's number, so that many cases can share two vhosts.
pub fn case(rng: &mut Rng, number: usize, vhosts: Vhosts<'_>, version: (u32, u32)) -> Case {
    loop {
        let file = json!({
            "rabbit_version": format!("{}.{}.0", version.0, version.1),
            "vhosts": [{"name": vhosts.home}, {"name": vhosts.away, "metadata": {"default_queue_type": "quorum"}}],
            "exchanges": [], "queues": [], "bindings": [], "policies": [], "parameters": [],
        });
        let draft = Draft { rng: rng.fork(), prefix: format!("t{number}-"), file, vhosts, version };
        if let Some(case) = draft.finish() {
            return case;
        }
    }
}

struct Draft<'a> {
    rng: Rng,
    prefix: String,
    file: Value,
    vhosts: Vhosts<'a>,
    version: (u32, u32),
}

/// A queue in which a consumer races with no TTL or limit.
struct Calm {
    queue: Queue,
    kind: QueueKind,
    has_delivery_limit: bool,
}

impl Draft<'_> {
    fn finish(mut self) -> Option<Case> {
        let shovels = if self.chance(25) { self.rng.usize(1..=3) } else { 0 };
        let mut vhosts = self.vhosts.both().to_vec();
        if shovels == 0 {
            vhosts = vec![self.pick(&vhosts)];
        }
        for vhost in &vhosts {
            self.fill(vhost);
        }
        let mut calm = self.calm_queues()?;
        self.rng.shuffle(&mut calm);
        let sources: Vec<_> = calm.drain(calm.len().checked_sub(shovels)?..).map(|calm| calm.queue).collect();
        for (number, source) in sources.iter().enumerate() {
            self.shovel(number, source, &vhosts);
        }

        let mut rejecting = Vec::new();
        let mut requeueing = Vec::new();
        for Calm { queue, kind, has_delivery_limit } in calm {
            if has_delivery_limit && self.chance(50) {
                requeueing.push(queue);
            } else if kind != QueueKind::Stream && self.chance(25) {
                rejecting.push(queue);
            }
        }
        let mut publishes: Vec<_> = (0..MESSAGES).map(|_| self.publish(&vhosts)).collect();
        for publish in &mut publishes {
            // Chance alone would bring few messages to a shovel.
            if shovels > 0 && self.chance(35) {
                let source = self.pick(&sources);
                publish.vhost = source.vhost;
                publish.routing_key = source.name;
                publish.exchange.clear();
            }
            publish.reject = rejecting.iter().map(Queue::qualified).collect();
            publish.requeue = requeueing.iter().map(Queue::qualified).collect();
        }
        Some(Case { topology: case::topology(&self.file), definitions: self.file, publishes, rejecting, requeueing })
    }

    /// `None` if the fate of some message would depend on earlier ones.
    fn calm_queues(&self) -> Option<Vec<Calm>> {
        // Bindings decide no setting, and explaining them is slow.
        let mut file = self.file.clone();
        file["bindings"] = json!([]);
        let topology = case::topology(&file);
        let explainer = Explainer::new(&topology);
        let mut calm = Vec::new();
        for queue in topology.queues() {
            let kind = queue.kind();
            let explained = explainer.queue(queue.vhost(), queue.name()).unwrap();
            let value = |key: &str| explained.settings.iter().find(|setting| setting.key == key)?.value.clone();
            let has_zero_limit = ["max-length", "max-length-bytes"].iter().any(|key| value(key) == Some(json!(0)));
            let is_full = has_zero_limit && kind != QueueKind::Stream;
            // Such a queue takes a message or two, and refuses the later ones.
            if is_full && kind == QueueKind::Quorum && value("overflow") == Some(json!("reject-publish")) {
                return None;
            }
            if !is_full && value("message-ttl").is_none() {
                let has_delivery_limit = value("delivery-limit").is_some_and(|limit| limit.is_u64());
                calm.push(Calm { queue: Queue::new(queue.vhost(), queue.name()), kind, has_delivery_limit });
            }
        }
        Some(calm)
    }

    fn fill(&mut self, vhost: &str) {
        for number in 0..EXCHANGES {
            let kind = self.pick(&[
                "direct",
                "direct",
                "fanout",
                "fanout",
                "topic",
                "topic",
                "topic",
                "headers",
                "headers",
                "x-consistent-hash",
            ]);
            let name = format!("{}x{number}", self.prefix);
            let arguments = if self.chance(25) { json!({"alternate-exchange": self.target()}) } else { json!({}) };
            let internal = number == EXCHANGES - 1 && self.chance(50);
            let exchange = json!({"name": name, "type": kind, "durable": true, "auto_delete": false, "internal": internal, "arguments": arguments});
            self.add("exchanges", vhost, exchange);
            for _ in 0..self.rng.usize(if kind == "fanout" { 0..4 } else { 1..6 }) {
                self.binding(vhost, &name, kind);
            }
        }
        for number in 0..QUEUES {
            self.queue(vhost, number);
        }
        // Priorities differ, since the broker breaks a tie as it likes.
        let mut priorities = [-1, 0, 1, 2, 7];
        self.rng.shuffle(&mut priorities);
        for (number, priority) in priorities.into_iter().enumerate() {
            if self.chance(45) {
                self.policy(vhost, number, priority);
            }
        }
    }

    fn binding(&mut self, vhost: &str, source: &str, kind: &str) {
        let (to, destination) =
            if self.chance(25) { ("exchange", self.exchange()) } else { ("queue", self.queue_name()) };
        let key = match kind {
            "x-consistent-hash" => self.rng.u8(1..4).to_string(),
            "topic" => self.words(&["a", "b", "a", "*", "*", "#", "#", "", "a*"]),
            _ => self.key(),
        };
        let mut arguments = Map::new();
        if kind == "headers" {
            arguments = self.headers(30);
            if self.chance(85) {
                arguments.insert("x-match".into(), self.pick(&["all", "any", "all-with-x", "any-with-x"]).into());
            }
            if self.chance(25) {
                let which = self.pick(&["first", "last"]);
                let (fact, value) = match self.rng.u8(..4) {
                    0 => ("queue", self.queue_name()),
                    1 => ("exchange", self.target()),
                    _ => ("reason", self.pick(&["expired", "rejected", "maxlen"]).into()),
                };
                arguments.insert(format!("x-{which}-death-{fact}"), value.into());
            }
        }
        let binding = json!({"source": source, "destination": destination, "destination_type": to, "routing_key": key, "arguments": arguments});
        self.add("bindings", vhost, binding);
    }

    fn queue(&mut self, vhost: &str, number: usize) {
        let kind = match self.rng.u8(..100) {
            0..10 => "quorum",
            10..12 => "stream",
            _ => "classic",
        };
        let mut settings = if kind == "stream" { Map::new() } else { self.limits() };
        if kind != "stream" && self.chance(75) {
            settings.insert("dead-letter-exchange".into(), self.target().into());
            if self.chance(45) {
                settings.insert("dead-letter-routing-key".into(), self.key().into());
            }
        }
        if kind == "quorum" && self.chance(60) {
            settings.insert("dead-letter-strategy".into(), "at-least-once".into());
            if self.chance(80) {
                settings.insert("overflow".into(), "reject-publish".into());
            }
        }
        if kind == "quorum" && self.chance(60) {
            settings.insert("delivery-limit".into(), self.pick(&[0, 1, 3, -1]).into());
        }
        let default_kind = if vhost == self.vhosts.away { "quorum" } else { "classic" };
        if kind != default_kind || self.chance(30) {
            settings.insert("queue-type".into(), kind.into());
        }
        let arguments: Value = settings.into_iter().map(|(key, value)| (format!("x-{key}"), value)).collect();
        self.add_queue(vhost, &format!("{}q{number}", self.prefix), &arguments);
    }

    fn add_queue(&mut self, vhost: &str, name: &str, arguments: &Value) {
        self.add("queues", vhost, json!({"name": name, "durable": true, "auto_delete": false, "arguments": arguments}));
    }

    /// Settings that arguments, policies and operator policies all have.
    fn limits(&mut self) -> Map<String, Value> {
        let offers = [
            (30, "message-ttl", json!(self.pick(&[0, 1, 20]))),
            (18, "max-length", json!(self.pick(&[0, 0, 0, 100_000]))),
            (4, "max-length-bytes", json!(self.pick(&[0, 10_000_000]))),
            (35, "overflow", json!(self.pick(&OVERFLOWS))),
        ];
        self.some_of(offers)
    }

    fn policy(&mut self, vhost: &str, number: usize, priority: i32) {
        let is_operator = number >= 3;
        let mut definition = self.limits();
        // Each of the last two keys makes one type of queue skip the policy.
        let offers = [
            (50, "dead-letter-exchange", json!(self.target())),
            (25, "dead-letter-routing-key", json!(self.key())),
            (50, "alternate-exchange", json!(self.target())),
            (12, "dead-letter-strategy", json!("at-least-once")),
            (12, "queue-mode", json!("lazy")),
        ];
        if !is_operator {
            definition.extend(self.some_of(offers));
        } else if self.version < (4, 0) {
            definition.remove("overflow");
        }
        if definition.is_empty() || self.chance(12) {
            definition.insert("delivery-limit".into(), 5.into());
        }
        let tail = self.pick(&["", "q[0-2]", ".[13]$", "(?!q0|x0)", "(?i)Q[45]", "x", "(q|x)2"]);
        let kinds = ["queues", "queues", "classic_queues", "quorum_queues", "all", "all", "all", "exchanges"];
        let apply_to = self.pick(&kinds[..if is_operator { 4 } else { 8 }]);
        let name = format!("{}p{number}", self.prefix);
        let pattern = format!("^{}{tail}", self.prefix);
        let mut policy =
            json!({"pattern": pattern, "apply-to": apply_to, "priority": priority, "definition": definition});
        if is_operator {
            self.add("parameters", vhost, json!({"component": "operator_policy", "name": name, "value": policy}));
        } else {
            policy["name"] = name.into();
            self.add("policies", vhost, policy);
        }
    }

    fn shovel(&mut self, number: usize, source: &Queue, vhosts: &[&str]) {
        let protocol = if self.chance(50) && self.version >= (4, 2) { "local" } else { "amqp091" };
        let destination_vhost = self.pick(vhosts);
        let mut value = json!({
            "src-protocol": protocol, "src-uri": format!("amqp:///{}", source.vhost),
            "dest-protocol": protocol, "dest-uri": format!("amqp:///{destination_vhost}"),
        });
        if self.chance(75) {
            value["src-queue"] = source.name.as_str().into();
        } else {
            // A hash takes only a weight as its key.
            let exchange = self.exchange();
            let is_hash = |entry: &Value| entry["name"] == *exchange && entry["type"] == "x-consistent-hash";
            let is_hash = self.file["exchanges"].as_array().unwrap().iter().any(is_hash);
            value["src-exchange-key"] = if is_hash { "1" } else { self.pick(&["a", "#", "*.b", ""]) }.into();
            value["src-exchange"] = exchange.into();
        }
        match self.rng.u8(..10) {
            0..4 => value["dest-queue"] = self.queue_name().into(),
            4..7 => value["dest-exchange"] = self.exchange().into(),
            7..9 => {
                value["dest-exchange"] = self.exchange().into();
                value["dest-exchange-key"] = self.key().into();
            }
            _ => {}
        }
        let mut parameter = json!({"component": "shovel", "name": format!("{}s{number}", self.prefix), "value": value});
        if self.chance(40) {
            let mut over_amqp10 = parameter.clone();
            self.speak_amqp10(&mut over_amqp10["value"], source, destination_vhost);
            if self.would_run(&over_amqp10, &source.vhost) {
                parameter = over_amqp10;
            }
        }
        self.add("parameters", &source.vhost, parameter);
    }

    /// Has one end of a shovel, or both, speak AMQP 1.0 over the test broker's port.
    fn speak_amqp10(&mut self, value: &mut Value, source: &Queue, destination_vhost: &str) {
        let uri = |vhost: &str| format!("{}?hostname=vhost:{vhost}", live::amqp_url());
        let settings = value.as_object_mut().unwrap();
        let mut take = |name: &str| settings.remove(name).map(|text| text.as_str().unwrap().to_owned());
        let has_v2 = self.version >= (4, 0);
        let queue_forms: &[&str] = if has_v2 { &["/queues/", "/amq/queue/", "/queue/", ""] } else { &["/amq/queue/"] };
        let mut ends = serde_json::Map::new();
        if self.chance(70) {
            let (queue, exchange) = (take("dest-queue"), take("dest-exchange"));
            let key = take("dest-exchange-key").unwrap_or_else(|| self.pick(&["a", "a.b", ""]).into());
            let address = match exchange.filter(|name| !name.is_empty()) {
                Some(exchange) if has_v2 && self.chance(50) => {
                    format!("/exchanges/{exchange}/{}", key.replace('.', "%2E"))
                }
                Some(exchange) => format!("/exchange/{exchange}/{key}"),
                None => format!("{}{}", self.pick(queue_forms), queue.unwrap_or_else(|| self.queue_name())),
            };
            ends.insert("dest-protocol".into(), "amqp10".into());
            ends.insert("dest-uri".into(), uri(destination_vhost).into());
            ends.insert("dest-address".into(), address.into());
        }
        if ends.is_empty() || self.chance(50) {
            let address = match (take("src-queue"), take("src-exchange"), take("src-exchange-key")) {
                (_, Some(exchange), Some(key)) if !key.is_empty() => format!("/exchange/{exchange}/{key}"),
                _ => format!("{}{}", self.pick(queue_forms), source.name),
            };
            ends.insert("src-protocol".into(), "amqp10".into());
            ends.insert("src-uri".into(), uri(&source.vhost).into());
            ends.insert("src-address".into(), address.into());
        }
        settings.extend(ends);
    }

    /// Whether the model says that a shovel with an AMQP 1.0 end gets to run, which the test waits for.
    fn would_run(&self, parameter: &Value, vhost: &str) -> bool {
        let mut file = self.file.clone();
        let mut parameter = parameter.clone();
        parameter["vhost"] = vhost.into();
        file["parameters"] = json!([parameter]);
        let audit = case::topology(&file).audit(&AuditOptions::default());
        !audit.findings.iter().any(|finding| finding.message.contains("moves nothing"))
    }

    fn publish(&mut self, vhosts: &[&str]) -> Publish {
        let mut publish = match self.chance(20) {
            true => Publish::new("", self.queue_name()),
            false => Publish::new(format!("{}x{}", self.prefix, self.rng.usize(..EXCHANGES - 1)), self.key()),
        };
        publish.headers = self.headers(55);
        let copies = ["CC", "BCC"].map(|name| (15, name, json!([self.key(), self.key()])));
        publish.headers.extend(self.some_of(copies));
        publish.vhost(self.pick(vhosts))
    }

    fn headers(&mut self, percent: u8) -> Map<String, Value> {
        let values = [json!(1), json!(1), json!(1), json!("1"), json!(true), json!(1.5), json!("")];
        let offers = ["h", "H", "x-h"].map(|name| (percent, name, self.pick(&values)));
        self.some_of(offers)
    }

    fn key(&mut self) -> String {
        match self.rng.u8(..10) {
            0..5 => self.pick(&["a", "b", "a.b"]).into(),
            5..7 => self.queue_name(),
            _ => self.words(&["a", "b", "a", "b", "", "*", "#", "A"]),
        }
    }

    fn words(&mut self, words: &[&str]) -> String {
        (0..self.pick(&[0, 1, 1, 1, 2, 2, 2, 3, 4])).map(|_| self.pick(words)).collect::<Vec<_>>().join(".")
    }

    /// An exchange for dead letters or an alternate. It may be the default one, or missing.
    fn target(&mut self) -> String {
        match self.rng.u8(..20) {
            0..3 => String::new(),
            3 => format!("{}missing", self.prefix),
            _ => self.exchange(),
        }
    }

    fn exchange(&mut self) -> String {
        format!("{}x{}", self.prefix, self.rng.usize(..EXCHANGES))
    }

    fn queue_name(&mut self) -> String {
        format!("{}q{}", self.prefix, self.rng.usize(..QUEUES))
    }

    fn add(&mut self, section: &str, vhost: &str, mut entry: Value) {
        entry["vhost"] = vhost.into();
        self.file[section].as_array_mut().unwrap().push(entry);
    }

    fn some_of<const N: usize>(&mut self, offers: [(u8, &str, Value); N]) -> Map<String, Value> {
        offers.into_iter().filter(|offer| self.chance(offer.0)).map(|(_, key, value)| (key.into(), value)).collect()
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }
}
