//! Large synthetic definitions, the same for the same size.

use serde_json::{Value, json};

/// Ten queues for each service: a journal, a parking queue, and four pairs of work and wait. Nothing is wrong with it.
pub fn services(queues: usize) -> Value {
    const PER_VHOST: usize = 500;
    let (mut estate, mut rng, count) = (Estate::default(), fastrand::Rng::with_seed(1), (queues / 10).max(1));
    for number in 0..count {
        let (first, name) = (number - number % PER_VHOST, format!("svc{number}"));
        if number == first {
            estate.vhost(&format!("team-{}", number / PER_VHOST));
            let definition = json!({"max-length": 1_000_000, "overflow": "reject-publish"});
            let policy = json!({"name": "bounded", "pattern": r"\.parked$", "apply-to": "queues", "priority": 1, "definition": definition});
            estate.add("policies", policy);
        }
        let [events, retry, journal, parked] =
            ["events", "retry", "journal", "parked"].map(|part| format!("{name}.{part}"));
        estate.exchange(&events, "topic").exchange(&retry, "direct");
        estate
            .queue(&journal, json!({}))
            .bind(&events, &journal, "#")
            .queue(&parked, json!({}))
            .bind(&retry, &parked, "parked");
        for worker in 0..4 {
            let (work, wait) = (format!("{name}.work{worker}"), format!("{name}.wait{worker}"));
            estate.queue(&work, json!({"x-dead-letter-exchange": retry, "x-dead-letter-routing-key": wait}));
            estate.queue(
                &wait,
                json!({"x-message-ttl": 30_000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": work}),
            );
            estate.bind(&retry, &wait, &wait);
            for noun in rng.choose_multiple(["order", "invoice", "user", "parcel", "refund", "stock"], 4) {
                let publisher = rng.usize(first..count.min(first + PER_VHOST));
                let verb = ["created", "updated", "cancelled", "settled", "*"][rng.usize(..5)];
                estate.bind(&format!("svc{publisher}.events"), &work, &format!("{noun}.{verb}.#"));
            }
        }
    }
    estate.document
}

/// One queue for each device on one topic exchange, and one queue for all that expires. Nothing is wrong with it.
pub fn devices(queues: usize) -> Value {
    let mut estate = Estate::default();
    estate.vhost("fleet").exchange("commands", "topic").exchange("expired", "topic");
    estate.queue("expired.all", json!({})).bind("expired", "expired.all", "#");
    for number in 0..queues {
        let (name, region) = (format!("device{number}"), format!("region{}", number % 50));
        estate.queue(&name, json!({"x-message-ttl": 600_000, "x-dead-letter-exchange": "expired"}));
        estate.bind("commands", &name, &format!("{region}.{name}.#")).bind(
            "commands",
            &name,
            &format!("{region}.all.*"),
        );
    }
    estate.document
}

/// Every queue dead-letters into a fanout that feeds every queue, so the cycles are beyond counting.
pub fn tangle(queues: usize) -> Value {
    let mut estate = Estate::default();
    estate.vhost("tangle");
    for source in 0..queues {
        let exchange = format!("dlx{source}");
        estate
            .exchange(&exchange, "fanout")
            .queue(&format!("q{source}"), json!({"x-message-ttl": 1000, "x-dead-letter-exchange": exchange}));
        (0..queues).for_each(|target| _ = estate.bind(&exchange, &format!("q{target}"), ""));
    }
    estate.document
}

/// One line of exchanges, each bound to the next, that ends in a queue.
pub fn chain(exchanges: usize) -> Value {
    let mut estate = Estate::default();
    estate.vhost("chain").queue("end", json!({})).bind(&format!("x{}", exchanges - 1), "end", "#");
    for number in 0..exchanges {
        estate.exchange(&format!("x{number}"), "topic");
        if number > 0 {
            let (source, destination) = (format!("x{}", number - 1), format!("x{number}"));
            estate.add("bindings", json!({"source": source, "destination": destination, "destination_type": "exchange", "routing_key": "#"}));
        }
    }
    estate.document
}

/// Adds policies to the first vhost of `services` or `devices`. Most queues there match several.
pub fn with_policies(document: Value, count: usize) -> Value {
    let mut estate = Estate { vhost: document["vhosts"][0]["name"].as_str().unwrap().into(), document };
    for number in 0..count {
        let (name, pattern) = (format!("cap{number}"), format!("^(svc|device){number}"));
        let definition = json!({"max-length": 1000 + number});
        estate.add("policies", json!({"name": name, "pattern": pattern, "apply-to": "queues", "priority": 2 + number, "definition": definition}));
    }
    estate.document
}

struct Estate {
    document: Value,
    vhost: String,
}

impl Default for Estate {
    fn default() -> Self {
        let document = json!({"rabbitmq_version": "4.2.5", "vhosts": [], "policies": [], "queues": [], "exchanges": [], "bindings": []});
        Self { document, vhost: String::new() }
    }
}

impl Estate {
    fn add(&mut self, section: &str, mut entry: Value) -> &mut Self {
        entry[if section == "vhosts" { "name" } else { "vhost" }] = self.vhost.as_str().into();
        self.document[section].as_array_mut().unwrap().push(entry);
        self
    }

    fn vhost(&mut self, name: &str) -> &mut Self {
        self.vhost = name.into();
        self.add("vhosts", json!({"metadata": {"description": "", "tags": [], "default_queue_type": "classic"}}))
    }

    fn exchange(&mut self, name: &str, kind: &str) -> &mut Self {
        self.add("exchanges", json!({"name": name, "type": kind, "durable": true, "auto_delete": false, "internal": false, "arguments": {}}))
    }

    fn queue(&mut self, name: &str, mut arguments: Value) -> &mut Self {
        arguments["x-queue-type"] = "classic".into();
        self.add("queues", json!({"name": name, "durable": true, "auto_delete": false, "arguments": arguments}))
    }

    fn bind(&mut self, source: &str, queue: &str, key: &str) -> &mut Self {
        self.add("bindings", json!({"source": source, "destination": queue, "destination_type": "queue", "routing_key": key, "arguments": {}}))
    }
}
