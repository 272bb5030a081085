//! Starting from a definitions file.

use std::time::Duration;

use lagomorph::amqp::Message;
use lagomorph::declare::{Exchange, Queue};
use lagomorph::error::AmqpErrorKind;
use lagomorph::memory::Broker;
use serde_json::{Value, json};

use crate::{ready, send};

fn started(definitions: &Value) -> Broker {
    Broker::from_json(&definitions.to_string()).unwrap()
}

fn shop() -> Value {
    json!({
        "rabbit_version": "4.2.5",
        "vhosts": [{"name": "shop", "metadata": {"default_queue_type": "quorum"}}],
        "exchanges": [{"vhost": "shop", "name": "events", "type": "headers", "durable": true}],
        "queues": [
            {"vhost": "shop", "name": "orders", "durable": true},
            {"vhost": "shop", "name": "dead", "durable": true},
            {"vhost": "shop", "name": "amq.gen-gone", "durable": false},
        ],
        "bindings": [
            {"vhost": "shop", "source": "events", "destination": "orders", "destination_type": "queue",
             "arguments": {"tenant": "undefined"}},
            {"vhost": "shop", "source": "events", "destination": "amq.gen-gone", "destination_type": "queue"},
            {"vhost": "shop", "source": "amq.rabbitmq.event", "destination": "dead", "destination_type": "queue"},
        ],
        "policies": [{"vhost": "shop", "name": "orders", "pattern": "^orders$", "apply-to": "quorum_queues",
                      "definition": {"dead-letter-exchange": "", "dead-letter-routing-key": "dead", "max-length": 9}}],
        "parameters": [{"vhost": "shop", "component": "operator_policy", "name": "cap",
                        "value": {"pattern": "^orders$", "apply-to": "queues", "definition": {"max-length": 1}}}],
    })
}

#[test]
fn policies_and_the_vhosts_type_are_in_force_however_the_file_was_saved() {
    let clean = serde_json::to_string_pretty(&shop()).unwrap();
    for text in [format!("\u{feff}{}", clean.replace('\n', "\r\n")), clean] {
        let broker = Broker::from_json(&text).unwrap().vhost("shop");
        let connection = broker.connect().call().unwrap();
        for body in ["a", "b"] {
            let event = Message::new(body).with_header("tenant", "any value");
            connection.publish(&Exchange::headers("events"), "", &event).call().unwrap();
        }
        assert_eq!(broker.queue_names(), ["dead", "orders"]);
        assert_eq!([ready(&broker, "dead"), ready(&broker, "orders")], ["a", "b"]);
        assert!(broker.left_out().is_empty());
        let as_classic = connection.declare_queue(&Queue::new("orders")).call().unwrap_err();
        assert_eq!(as_classic.amqp_kind(), Some(AmqpErrorKind::Conflict));
    }
}

#[test]
fn a_vhost_that_the_definitions_lack_is_refused() {
    let error = started(&shop()).connect().call().unwrap_err();
    assert_eq!(error.amqp_kind(), Some(AmqpErrorKind::AccessRefused));
    assert!(error.to_string().contains("only `shop`"), "{error}");
}

#[test]
fn a_later_import_applies_its_policies_to_what_exists() {
    let broker = Broker::new().vhost("staging");
    let connection = broker.connect().call().unwrap();
    for body in ["a", "b", "c"] {
        send(&connection, "jobs", body);
    }
    let definitions = json!({
        "queues": [{"name": "jobs", "durable": true, "arguments": {"x-max-length": 0}}],
        "policies": [{"name": "cap", "pattern": "", "definition": {"max-length": 2}}],
    });
    broker.import_json(&definitions.to_string()).unwrap();
    assert_eq!(ready(&broker, "jobs"), "b c");
}

#[test]
fn what_it_does_not_run_is_listed_and_fails_when_it_is_used() {
    let broker = started(&json!({
        "permissions": [{"user": "app", "vhost": "/", "configure": "", "write": "", "read": ""}],
        "exchanges": [{"name": "shards", "type": "x-consistent-hash", "durable": true}],
        "queues": [{"name": "log", "durable": true, "arguments": {"x-queue-type": "stream"}}],
        "parameters": [{"component": "shovel", "name": "away", "value": {"src-uri": "amqp://", "dest-uri": "amqp://"}}],
    }));
    let left_out: Vec<_> = broker.left_out().iter().map(ToString::to_string).collect();
    assert_eq!(
        left_out,
        [
            r#"the shovel "away" in vhost "/" does nothing"#,
            r#"the exchange "shards" in vhost "/" has a plugin's type, and refuses messages"#,
            r#"the queue "log" in vhost "/" is neither classic nor quorum, and cannot be consumed"#,
            "logins and permissions are not checked",
        ]
    );

    let connection = broker.connect().call().unwrap();
    connection.commands("log").send(Message::new("kept").with_expiration(Duration::ZERO)).call().unwrap();
    assert_eq!(ready(&broker, "log"), "kept");
    for error in [
        connection.publish(&Exchange::new("shards"), "1", Message::new("a")).call().unwrap_err(),
        connection.fetch(&Queue::new("log"), &[]).call().unwrap_err(),
        connection.declare_queue(&Queue::new("new").argument("x-queue-type", "stream")).call().unwrap_err(),
    ] {
        assert!(error.to_string().contains("which memory:// does not run"), "{error}");
    }
}

#[test]
fn an_error_names_what_is_wrong_with_the_file() {
    for (text, expected) in [
        (" ", "are empty"),
        ("queues: []", "are not JSON"),
        (r#"{"name": "package"}"#, "not RabbitMQ definitions"),
        (r#"{"queues": [{"name": "q", "durable": "yes"}]}"#, "`queues[0].durable`"),
        (r#"{"queues": [{"name": "q", "durable": true, "arguments": {"x-max-length": "5"}}]}"#, "`x-max-length`"),
        (r#"{"exchanges": [{"name": "x", "type": "topics", "durable": true}]}"#, "no exchange type `topics`"),
        (r#"{"policies": [{"name": "p", "pattern": "(", "definition": {"expires": 1}}]}"#, "not a regular expression"),
        (r#"{"parameters": [{"component": "operator_policy", "name": "p", "value": {}}]}"#, "operator policy \"p\""),
        (
            r#"{"bindings": [{"source": "amq.topic", "destination": "q", "destination_type": "queue"}]}"#,
            "no queue \"q\"",
        ),
    ] {
        let error = Broker::from_json(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
}
