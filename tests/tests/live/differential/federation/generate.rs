//! Makes up a few vhosts, with links and shovels between them, and messages to publish there.

use fastrand::Rng;
use lagomorph_analysis::Publish;
use serde_json::{Value, json};

use super::brokers::Broker;
use super::estate::{Estate, Site};
use super::prediction::Message;

const KINDS: [&str; 6] = ["topic", "topic", "topic", "direct", "fanout", "headers"];
const KEYS: [&str; 4] = ["a", "b", "a.b", "c"];
const PATTERNS: [&str; 7] = ["a", "a", "b", "a.b", "a.*", "*", "#"];
/// The two exchanges that every site has, and that links and shovels connect.
const EXCHANGES: [&str; 2] = ["x", "y"];

pub struct Case {
    pub number: usize,
    pub estate: Estate,
    pub messages: Vec<Message>,
}

/// The names of the case's vhosts start with `prefix`. Most cases share theirs, which spares the brokers much work.
pub fn case(seed: u64, number: usize, brokers: &[Broker], prefix: &str, version: (u32, u32)) -> Case {
    let mut rng = Rng::with_seed((seed << 32) + number as u64);
    // The set `all` would take in the upstreams of other cases.
    let has_own_vhosts = number % 10 == 9;
    let prefix = if has_own_vhosts { format!("{prefix}-{number}") } else { prefix.into() };
    let mut sites = Vec::new();
    for broker in 0..brokers.len() {
        let vhosts = 0..4_usize.div_ceil(brokers.len());
        sites.extend(vhosts.map(|vhost| Site { broker, vhost: format!("{prefix}-v{vhost}") }));
    }
    rng.shuffle(&mut sites);
    sites.truncate(rng.usize(2..=4));

    let case = Case { number, estate: Estate::default(), messages: Vec::new() };
    let kind = rng.choice(KINDS).unwrap();
    let mut maker = Maker { rng, brokers, case, kind, has_own_vhosts, version, internal: Vec::new() };
    for site in &sites {
        maker.add_objects(site);
    }
    for site in &sites {
        maker.add_federation(site, &sites);
        maker.add_shovels(site, &sites);
    }
    maker.case
}

struct Maker<'a> {
    rng: Rng,
    brokers: &'a [Broker],
    case: Case,
    /// The type of most of its exchanges.
    kind: &'static str,
    has_own_vhosts: bool,
    version: (u32, u32),
    /// The sites whose exchange `x` is internal.
    internal: Vec<Site>,
}

impl Maker<'_> {
    fn name(&self, name: &str) -> String {
        format!("c{}-{name}", self.case.number)
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn add_objects(&mut self, site: &Site) {
        for exchange in EXCHANGES {
            let kind = if self.chance(12) { self.pick(&KINDS) } else { self.kind };
            let has_alternate = self.chance(30);
            let arguments = if has_alternate { json!({"alternate-exchange": self.name("rest")}) } else { json!({}) };
            let is_internal = exchange == "x" && self.chance(5);
            self.add_exchange(site, exchange, json!({"type": kind, "internal": is_internal, "arguments": arguments}));
            if is_internal {
                self.internal.push(site.clone());
            } else {
                self.add_messages(site, exchange);
            }
        }
        self.add_exchange(site, "rest", json!({"type": "fanout", "internal": false, "arguments": {}}));
        for queue in ["rest", "q", "out", "work"] {
            self.add_queue(site, queue, json!({}));
        }
        self.bind(site, "rest", "queue", "rest");
        for (exchange, kind, to, percent) in [
            ("x", "queue", "q", 75),
            ("x", "queue", "q", 30),
            ("y", "queue", "q", 50),
            ("x", "queue", "work", 45),
            ("x", "exchange", "y", 25),
            ("y", "exchange", "x", 15),
        ] {
            if self.chance(percent) {
                self.bind(site, exchange, kind, to);
            }
        }
        if self.chance(15) {
            let (from, to) = (self.pick(&EXCHANGES), self.pick(&EXCHANGES));
            let mut arguments = json!({"x-message-ttl": 10, "x-dead-letter-exchange": self.name(to)});
            if self.chance(50) {
                arguments["x-dead-letter-routing-key"] = self.pick(&KEYS).into();
            }
            self.add_queue(site, "wait", arguments);
            self.bind(site, from, "queue", "wait");
        }
    }

    fn add_exchange(&mut self, site: &Site, name: &str, mut fields: Value) {
        fields["name"] = self.name(name).into();
        fields["durable"] = true.into();
        fields["auto_delete"] = false.into();
        self.case.estate.add(site, "exchanges", fields);
    }

    fn add_queue(&mut self, site: &Site, name: &str, arguments: Value) {
        let queue = json!({"name": self.name(name), "durable": true, "auto_delete": false, "arguments": arguments});
        self.case.estate.add(site, "queues", queue);
    }

    /// It has a key and headers, since it may travel to an exchange of any type.
    fn bind(&mut self, site: &Site, source: &str, kind: &str, destination: &str) {
        let binding = json!({
            "source": self.name(source),
            "destination": self.name(destination),
            "destination_type": kind,
            "routing_key": self.pick(&PATTERNS),
            "arguments": {"x-match": self.pick(&["all", "any", "all-with-x", "any-with-x"]), "h": self.pick(&["1", "2"])},
        });
        self.case.estate.add(site, "bindings", binding);
    }

    fn add_messages(&mut self, site: &Site, exchange: &str) {
        for key in self.rng.choose_multiple(KEYS, if exchange == "x" { 3 } else { 1 }) {
            let mut publish = Publish::new(self.name(exchange), key).vhost(&site.vhost);
            publish.cluster = self.brokers[site.broker].name.clone();
            publish = publish.header("h", self.pick(&["1", "2"]));
            match self.rng.u8(..12) {
                0 => publish = publish.cc(self.pick(&KEYS)),
                1 => publish = publish.bcc(self.pick(&KEYS)),
                _ => {}
            }
            self.case.messages.push(Message { site: site.clone(), publish });
        }
    }

    /// A URI by which one site names another. Within a broker it need not have a host.
    fn uri(&mut self, from: &Site, to: &Site) -> String {
        let is_direct = from.broker == to.broker && self.chance(70);
        format!("{}/{}", if is_direct { "amqp://" } else { &self.brokers[to.broker].amqp_url }, to.vhost)
    }

    fn add_parameter(&mut self, site: &Site, component: &str, name: &str, value: Value) {
        self.case.estate.add(site, "parameters", json!({"component": component, "name": name, "value": value}));
    }

    fn add_federation(&mut self, site: &Site, sites: &[Site]) {
        let mut members = Vec::new();
        for (position, other) in sites.iter().enumerate() {
            if self.chance(if other == site { 8 } else { 60 }) {
                let name = self.name(&format!("up{position}"));
                let mut upstream = self.link_settings();
                upstream["uri"] = self.upstream_uri(site, other).into();
                self.add_parameter(site, "federation-upstream", &name, upstream);
                let mut member = if self.chance(40) { self.link_settings() } else { json!({}) };
                member["upstream"] = name.into();
                members.push(member);
            }
        }
        let Some(first) = members.first().map(|member| member["upstream"].clone()) else { return };
        let definition = match self.rng.u8(..10) {
            _ if self.has_own_vhosts => json!({"federation-upstream-set": "all"}),
            0..2 => json!({"federation-upstream": first}),
            2..5 => json!({"federation-upstream-pattern": format!("^{}", self.name("up"))}),
            _ => {
                let name = self.name("set");
                members.push(json!({"upstream": "absent"}));
                self.add_parameter(site, "federation-upstream-set", &name, members.into());
                json!({"federation-upstream-set": name})
            }
        };
        let objects = self.pick(&["x", "x|y", "x|work", "x|work", "x|y|work"]);
        let pattern = format!("^{}({objects})$", self.name(""));
        let policy = json!({"name": self.name("federate"), "pattern": pattern, "apply-to": "all", "priority": 0, "definition": definition});
        self.case.estate.add(site, "policies", policy);
    }

    /// An upstream that names no vhost has its own.
    fn upstream_uri(&mut self, site: &Site, other: &Site) -> String {
        let uri = self.uri(site, other);
        match uri.strip_suffix(&format!("/{}", site.vhost)) {
            Some(bare) if self.chance(50) => bare.into(),
            _ => uri,
        }
    }

    fn link_settings(&mut self) -> Value {
        let mut settings = json!({});
        if let Some(hops) = self.pick(&[None, Some(1), Some(2), Some(2), Some(3), Some(4)]) {
            settings["max-hops"] = hops.into();
        }
        if self.chance(15) {
            let exchange = self.pick(&EXCHANGES);
            settings["exchange"] = self.name(exchange).into();
        }
        if self.chance(10) {
            settings["queue"] = self.name("q").into();
        }
        settings
    }

    fn add_shovels(&mut self, site: &Site, sites: &[Site]) {
        if self.chance(30) {
            self.add_shovel(site, sites, "drain", json!({"src-queue": self.name("work")}));
        }
        if self.chance(15) {
            let (exchange, key) = (self.pick(&EXCHANGES), self.pick(&PATTERNS));
            self.add_shovel(site, sites, "tap", json!({"src-exchange": self.name(exchange), "src-exchange-key": key}));
        }
    }

    fn add_shovel(&mut self, source: &Site, sites: &[Site], name: &str, mut shovel: Value) {
        let destination = &sites[self.rng.usize(..sites.len())];
        let owner = self.pick(&[source, destination]);
        shovel["src-uri"] = self.uri(owner, source).into();
        shovel["dest-uri"] = self.uri(owner, destination).into();
        if self.chance(25) {
            shovel["dest-queue"] = self.name("out").into();
        } else {
            let exchange = if self.internal.contains(destination) { "y" } else { self.pick(&EXCHANGES) };
            shovel["dest-exchange"] = self.name(exchange).into();
            if self.chance(50) {
                shovel["dest-exchange-key"] = self.pick(&KEYS).into();
            }
        }
        let may_be_local = self.version >= (4, 2) && source.broker == destination.broker && name == "drain";
        if self.chance(30) && may_be_local {
            shovel["src-protocol"] = "local".into();
            shovel["dest-protocol"] = "local".into();
        }
        let position = sites.iter().position(|site| site == source).unwrap();
        let name = self.name(&format!("{name}{position}"));
        self.add_parameter(owner, "shovel", &name, shovel);
    }
}
