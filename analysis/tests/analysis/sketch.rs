//! A notation for small topologies: one object to a line, or several with `;` between them.
//!
//! ```text
//! topic events alternate-exchange=rest     an exchange of any type; `internal` marks it so
//! queue orders ttl=5 dlx=dead key=orders   other arguments are spelt out, and values are JSON or bare text
//! bind events orders order.#               to a queue, or to an exchange if one has that name
//! policy cap ^orders 5 max-length=2        name, pattern and priority; also `operator`
//! shovel s src-queue=a dest-exchange=x     both URIs are `amqp://` unless given
//! json {"users": []}                       anything else
//! ```

use serde_json::{Map, Value, json};

pub fn definitions(sketch: &str) -> Value {
    let lines: Vec<Vec<_>> = sketch.split([';', '\n']).map(|line| line.split_whitespace().collect()).collect();
    let is_exchange = |name: &str| {
        lines.iter().any(|line| {
            line.get(1) == Some(&name) && !["queue", "bind", "policy", "operator", "shovel"].contains(&line[0])
        })
    };
    let mut document = json!({"vhosts": [{"name": "/"}]});
    for line in lines.iter().filter(|line| !line.is_empty()) {
        let (pairs, words): (Vec<_>, Vec<_>) = line.iter().copied().partition(|word| word.contains('='));
        let mut settings: Map<_, _> = pairs.iter().filter_map(|pair| pair.split_once('=')).map(setting).collect();
        let vhost = settings.remove("vhost").unwrap_or("/".into());
        let (section, mut entry) = match words[..] {
            ["json", ..] => {
                let more: Map<String, Value> = serde_json::from_str(&line[1..].join(" ")).unwrap();
                document.as_object_mut().unwrap().extend(more);
                continue;
            }
            ["queue", name] => ("queues", json!({"name": name, "durable": true, "arguments": settings})),
            ["bind", source, to, ..] => {
                let kind = if is_exchange(to) { "exchange" } else { "queue" };
                let (source, key) = (source.trim_matches('\''), words.get(3).unwrap_or(&""));
                (
                    "bindings",
                    json!({"source": source, "destination": to, "destination_type": kind, "routing_key": key, "arguments": settings}),
                )
            }
            [kind @ ("policy" | "operator"), name, pattern, priority] => {
                let apply_to = settings.remove("apply-to").unwrap_or("all".into());
                let priority: i64 = priority.parse().unwrap();
                let mut body =
                    json!({"pattern": pattern, "priority": priority, "apply-to": apply_to, "definition": settings});
                if kind == "operator" {
                    ("parameters", json!({"component": "operator_policy", "name": name, "value": body}))
                } else {
                    body["name"] = name.into();
                    ("policies", body)
                }
            }
            ["shovel", name] => {
                for uri in ["src-uri", "dest-uri"] {
                    settings.entry(uri).or_insert("amqp://".into());
                }
                ("parameters", json!({"component": "shovel", "name": name, "value": settings}))
            }
            [kind, name, ..] => (
                "exchanges",
                json!({"name": name, "type": kind, "durable": true, "internal": words.contains(&"internal"), "arguments": settings}),
            ),
            _ => panic!("cannot read {line:?}"),
        };
        entry["vhost"] = vhost;
        document.as_object_mut().unwrap().entry(section).or_insert(json!([])).as_array_mut().unwrap().push(entry);
    }
    document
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
