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

/// Gives [`services`] users in its first vhost. Each may use one service's names, and any events within limits on keys.
pub fn with_service_users(mut document: Value, users: usize) -> Value {
    let (mut permissions, mut topics) = (Vec::new(), Vec::new());
    for number in 0..users {
        let (user, own) = (format!("user{number}"), format!(r"^svc{}\.", number % 500));
        let events = format!(r"{own}|^svc{}\d*\.events$", 1 + number % 9);
        permissions.push(json!({"user": user, "vhost": "team-0", "configure": own, "write": events, "read": events}));
        let keys = r"^(order|invoice|user)\.[a-z]+\.{username}$";
        let exchange = format!("svc{}.events", number % 500);
        topics.push(json!({"user": user, "vhost": "team-0", "exchange": exchange, "write": keys, "read": keys}));
    }
    document["permissions"] = permissions.into();
    document["topic_permissions"] = topics.into();
    document
}

/// Gives [`devices`] users, each of whom may use the keys of one device.
pub fn with_device_users(mut document: Value, users: usize) -> Value {
    let (mut permissions, mut topics) = (Vec::new(), Vec::new());
    for number in 0..users {
        let (user, keys) = (format!("device{number}"), format!(r"^region{}\.{{username}}\.", number % 50));
        let own = format!(r"^{user}(\..+)?$");
        let names = format!("{own}|^commands$");
        permissions.push(json!({"user": user, "vhost": "fleet", "configure": own, "write": names, "read": names}));
        topics.push(json!({"user": user, "vhost": "fleet", "exchange": "commands", "write": keys, "read": keys}));
    }
    document["permissions"] = permissions.into();
    document["topic_permissions"] = topics.into();
    document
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

/// One line of exchanges, each with a queue of its own and bound to the next. Nothing is wrong with it.
pub fn chain(exchanges: usize) -> Value {
    let mut estate = Estate::default();
    estate.vhost("chain");
    for number in 0..exchanges {
        let (exchange, queue) = (format!("x{number}"), format!("q{number}"));
        estate.exchange(&exchange, "topic").queue(&queue, json!({}));
        estate.bind(&exchange, &queue, &format!("stage{number}.*"));
        if number > 0 {
            estate.link(&format!("x{}", number - 1), &exchange, "#");
        }
    }
    estate.document
}

/// One line of queues, each of which expires into the next one's topic exchange. Nothing is wrong with it.
pub fn relay(queues: usize) -> Value {
    let mut estate = Estate::default();
    estate.vhost("relay");
    for number in 0..queues {
        let (exchange, queue) = (format!("x{number}"), format!("q{number}"));
        let onward = json!({"x-message-ttl": 1000, "x-dead-letter-exchange": format!("x{}", number + 1)});
        let arguments = if number + 1 < queues { onward } else { json!({}) };
        estate.exchange(&exchange, "topic").queue(&queue, arguments).bind(&exchange, &queue, "#");
    }
    estate.document
}

/// Endpoints behind the 28 levels of delay that Celery and NServiceBus declare. Nothing is wrong with it.
///
/// A key spells the delay in seconds as 28 binary digits, and then names the endpoint.
pub fn ladder(endpoints: usize) -> Value {
    const LEVELS: usize = 28;
    let mut estate = Estate::default();
    estate.vhost("ladder").exchange("deliver", "topic");
    let mut below = "deliver".to_owned();
    for level in 0..LEVELS {
        let (name, skipped) = (format!("level{level}"), "*.".repeat(LEVELS - 1 - level));
        let arguments = json!({"x-message-ttl": 1000u64 << level, "x-dead-letter-exchange": below});
        estate.exchange(&name, "topic").queue(&name, arguments);
        estate.bind(&name, &name, &format!("{skipped}1.#")).link(&name, &below, &format!("{skipped}0.#"));
        below = name;
    }
    for name in (0..endpoints).map(|number| format!("Sales.Endpoint{number}")) {
        estate.exchange(&name, "fanout").queue(&name, json!({})).bind(&name, &name, "");
        estate.link("deliver", &name, &format!("#.{name}"));
    }
    estate.document
}

/// Subscribers whose patterns overlap. They retry through the exchange that they share, so each gets the others' retries.
pub fn wildcards(queues: usize) -> Value {
    let (mut estate, mut rng) = (Estate::default(), fastrand::Rng::with_seed(1));
    estate.vhost("wildcards").exchange("events", "topic").exchange("retry", "topic");
    estate
        .queue("wait", json!({"x-message-ttl": 30_000, "x-dead-letter-exchange": "events"}))
        .bind("retry", "wait", "#");
    for name in (0..queues).map(|number| format!("q{number}")) {
        let noun = format!("noun{}", rng.usize(..(queues / 2).max(2)));
        let (region, verb) = (format!("region{}", rng.usize(..10)), format!("verb{}", rng.usize(..20)));
        let patterns = [
            format!("{noun}.*.{verb}"),
            format!("{noun}.#"),
            format!("#.{noun}.#"),
            format!("*.{region}.{verb}.#"),
            format!("{noun}.#.{verb}"),
            format!("#.{verb}"),
        ];
        estate.queue(&name, json!({"x-dead-letter-exchange": "retry"}));
        for pattern in rng.choose_multiple(patterns, 2) {
            estate.bind("events", &name, &pattern);
        }
    }
    estate.document
}

/// Services that keep their keys, and retry through two topic exchanges that they share. Nothing is wrong with it.
pub fn retries(services: usize) -> Value {
    let mut estate = Estate::default();
    estate.vhost("retries").exchange("events", "topic").exchange("later", "topic");
    for number in 0..services {
        let (work, wait, keys) = (format!("work{number}"), format!("wait{number}"), format!("svc{number}.#"));
        estate.queue(&work, json!({"x-dead-letter-exchange": "later"})).bind("events", &work, &keys);
        estate.queue(&wait, json!({"x-message-ttl": 30_000, "x-dead-letter-exchange": "events"}));
        estate.bind("later", &wait, &keys);
    }
    estate.document
}

/// Five queues for each tenant on a headers exchange, which dead-letter through another. Nothing is wrong with it.
pub fn headers(queues: usize) -> Value {
    let mut estate = Estate::default();
    estate.vhost("headers").exchange("jobs", "headers").exchange("dead", "headers");
    for number in 0..queues {
        let (name, tenant) = (format!("q{number}"), format!("t{}", number / 5));
        estate.queue(&name, json!({"x-dead-letter-exchange": "dead"}));
        estate.bind_headers("jobs", &name, json!({"tenant": tenant, "kind": format!("k{}", number % 5)}));
        if number % 5 == 0 {
            let name = format!("dead{number}");
            estate.queue(&name, json!({})).bind_headers("dead", &name, json!({"tenant": tenant}));
        }
    }
    estate.document
}

/// Services that each get their dead-letter route from a policy of their own. Nothing is wrong with it.
pub fn policies(services: usize) -> Value {
    let mut estate = Estate::default();
    estate.vhost("policies").exchange("events", "topic").exchange("dead", "direct");
    for name in (0..services).map(|number| format!("svc{number}")) {
        let (work, dead) = (format!("{name}.work"), format!("{name}.dead"));
        estate.queue(&work, json!({})).bind("events", &work, &format!("{name}.*"));
        estate.queue(&dead, json!({})).bind("dead", &dead, &name);
        let definition = json!({"dead-letter-exchange": "dead", "dead-letter-routing-key": name});
        let pattern = format!(r"^{name}\.work$");
        estate
            .add("policies", json!({"name": name, "pattern": pattern, "apply-to": "queues", "definition": definition}));
    }
    estate.document
}

/// A `lagomorph.toml` for `policies`, with a contract of each kind and a suppression for every service.
pub fn gate_for_policies(services: usize) -> String {
    let service = |number: usize| {
        let name = format!("svc{number}");
        format!(
            "[[contract]]\nvhost = 'policies'\nexchange = 'events'\nkeys = '{name}.*'\nreaches = '{name}.work'\n\
             [[contract]]\nvhost = 'policies'\nkeys = 'other{number}.#'\nnever-reaches = '{name}.work'\n\
             [[contract]]\nvhost = 'policies'\nrejected-in = '{name}.work'\nends-in = '{name}.dead'\n\
             [[suppress]]\nrule = 'dead-letter-unroutable'\nname = '{name}.*'\nreason = 'known'\n"
        )
    };
    (0..services).map(service).collect()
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
        self.binding(source, "queue", queue, key, json!({}))
    }

    fn bind_headers(&mut self, source: &str, queue: &str, headers: Value) -> &mut Self {
        self.binding(source, "queue", queue, "", headers)
    }

    fn link(&mut self, source: &str, exchange: &str, key: &str) -> &mut Self {
        self.binding(source, "exchange", exchange, key, json!({}))
    }

    fn binding(&mut self, source: &str, kind: &str, destination: &str, key: &str, arguments: Value) -> &mut Self {
        self.add("bindings", json!({"source": source, "destination": destination, "destination_type": kind, "routing_key": key, "arguments": arguments}))
    }
}
