//! A notation for small topologies: one object to a line, or several with `;` between them.
//!
//! ```text
//! topic events alternate-exchange=rest     an exchange of any type; `internal` and `transient` mark it so
//! queue orders ttl=5 dlx=dead key=orders   other arguments are spelt out, and values are JSON or bare text
//! bind events orders order.#               to a queue, or to an exchange if one has that name
//! policy cap ^orders 5 max-length=2        name, pattern and priority; also `operator`
//! shovel s src-queue=a dest-exchange=x     both URIs are `amqp://` unless given
//! upstream u uri=amqp:///far max-hops=2    a federation upstream
//! vhost far                                a further vhost, for lines that say `vhost=far`
//! permit shop ^shop - .*                   a user, who may configure, write and read so; `-` is the empty pattern
//! default-type quorum                      the default queue type of the vhost `/`
//! json {"users": []}                       anything else
//! ```

use serde_json::{Map, Value, json};

/// The first words of the lines that declare no exchange.
const KEYWORDS: &[&str] =
    &["permit", "queue", "bind", "policy", "operator", "shovel", "upstream", "vhost", "default-type", "json"];

pub fn definitions(sketch: &str) -> Value {
    let lines: Vec<Vec<_>> = sketch.split([';', '\n']).map(|line| line.split_whitespace().collect()).collect();
    let is_exchange = |name: &str| lines.iter().any(|line| line.get(1) == Some(&name) && !KEYWORDS.contains(&line[0]));
    let mut document = Map::from_iter([("vhosts".to_owned(), json!([{"name": "/"}]))]);
    for line in &lines {
        match line[..] {
            [] => {}
            ["json", ..] => document.extend(serde_json::from_str::<Map<_, _>>(&line[1..].join(" ")).unwrap()),
            ["vhost", name] => document["vhosts"].as_array_mut().unwrap().push(json!({"name": name})),
            ["default-type", kind] => document["vhosts"][0]["metadata"] = json!({"default_queue_type": kind}),
            ["permit", user, configure, write, read] => {
                let [configure, write, read] = [configure, write, read].map(|own| if own == "-" { "" } else { own });
                let permission =
                    json!({"user": user, "vhost": "/", "configure": configure, "write": write, "read": read});
                for (section, entry) in [("users", json!({"name": user})), ("permissions", permission)] {
                    document.entry(section).or_insert(json!([])).as_array_mut().unwrap().push(entry);
                }
            }
            _ => {
                let (section, entry) = entry(line, is_exchange);
                document.entry(section).or_insert(json!([])).as_array_mut().unwrap().push(entry);
            }
        }
    }
    document.into()
}

/// The object that a line declares, after the section that it goes in.
fn entry(line: &[&str], is_exchange: impl Fn(&str) -> bool) -> (&'static str, Value) {
    let words: Vec<_> = line.iter().copied().filter(|word| !word.contains('=')).collect();
    let mut settings: Map<_, _> = line.iter().filter_map(|word| word.split_once('=')).map(setting).collect();
    let vhost = settings.remove("vhost").unwrap_or("/".into());
    let (section, mut entry) = match words[..] {
        ["queue", name, ..] => {
            let auto_delete = words.contains(&"auto-delete");
            ("queues", json!({"name": name, "durable": true, "auto_delete": auto_delete, "arguments": settings}))
        }
        ["bind", source, to, ..] => {
            let binding = json!({
                "source": source.trim_matches('\''),
                "destination": to,
                "destination_type": if is_exchange(to) { "exchange" } else { "queue" },
                "routing_key": words.get(3).unwrap_or(&""),
                "arguments": settings,
            });
            ("bindings", binding)
        }
        ["policy", name, pattern, priority] => {
            let mut policy = policy(pattern, priority, settings);
            policy["name"] = name.into();
            ("policies", policy)
        }
        ["operator", name, pattern, priority] => {
            let policy = policy(pattern, priority, settings);
            ("parameters", json!({"component": "operator_policy", "name": name, "value": policy}))
        }
        ["shovel", name] => {
            for uri in ["src-uri", "dest-uri"] {
                settings.entry(uri).or_insert("amqp://".into());
            }
            ("parameters", json!({"component": "shovel", "name": name, "value": settings}))
        }
        ["upstream", name] => {
            ("parameters", json!({"component": "federation-upstream", "name": name, "value": settings}))
        }
        [kind, name, ..] => {
            let [internal, transient] = ["internal", "transient"].map(|word| words.contains(&word));
            (
                "exchanges",
                json!({"name": name, "type": kind, "durable": !transient, "internal": internal, "arguments": settings}),
            )
        }
        _ => panic!("cannot read {line:?}"),
    };
    entry["vhost"] = vhost;
    (section, entry)
}

fn policy(pattern: &str, priority: &str, mut definition: Map<String, Value>) -> Value {
    let apply_to = definition.remove("apply-to").unwrap_or("all".into());
    let priority: i64 = priority.parse().unwrap();
    json!({"pattern": pattern, "priority": priority, "apply-to": apply_to, "definition": definition})
}

fn setting((key, value): (&str, &str)) -> (String, Value) {
    let key = match key {
        "ttl" => "x-message-ttl",
        "dlx" => "x-dead-letter-exchange",
        "key" => "x-dead-letter-routing-key",
        "type" => "x-queue-type",
        other => other,
    };
    (key.into(), serde_json::from_str(value).unwrap_or(value.into()))
}
