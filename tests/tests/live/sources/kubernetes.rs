//! Manifests go through a real API server, which holds them to the operator's fields and types.

use lagomorph_tests::live::variable;
use serde_json::{Map, Value, json};

use super::Folder;

/// The fields of each kind's `spec`, as the operator's definitions have them. `!` marks one that is required, and a
/// letter a type other than text: a flag, an integer, a list, any object, or a reference by name.
const KINDS: [(&str, &str, &str); 11] = [
    ("Vhost", "vhosts", "name! tags:l tracing:f defaultQueueType=quorum|classic|stream"),
    ("User", "users", "tags:l importCredentialsSecret:r"),
    ("Permission", "permissions", "vhost! user userReference:r permissions:o!"),
    ("TopicPermission", "topicpermissions", "vhost! user userReference:r permissions:o!"),
    ("Exchange", "exchanges", "name! vhost type durable:f autoDelete:f arguments:o"),
    ("Queue", "queues", "name! vhost type durable:f autoDelete:f arguments:o"),
    ("Binding", "bindings", "vhost source destination destinationType routingKey arguments:o"),
    (
        "Policy",
        "policies",
        "name! vhost pattern! priority:i definition:o! applyTo=queues|classic_queues|quorum_queues|streams|exchanges|all",
    ),
    (
        "OperatorPolicy",
        "operatorpolicies",
        "name! vhost pattern! priority:i definition:o! applyTo=queues|classic_queues|quorum_queues|streams",
    ),
    (
        "Federation",
        "federations",
        "name! vhost uriSecret:r! exchange queue expires:i messageTTL:i maxHops:i prefetch-count:i reconnectDelay:i trustUserId:f ackMode=on-confirm|on-publish|no-ack",
    ),
    (
        "Shovel",
        "shovels",
        "name! vhost uriSecret:r! srcQueue srcExchange srcExchangeKey srcDeleteAfter srcPrefetchCount:i destQueue destExchange \
         destExchangeKey destAddForwardHeaders:f reconnectDelay:i ackMode=on-confirm|on-publish|no-ack \
         srcProtocol=amqp091|amqp10 destProtocol=amqp091|amqp10",
    ),
];

fn definition((kind, plural, fields): (&str, &str, &str)) -> Value {
    let text = json!({"type": "string"});
    let reference = json!({"type": "object", "properties": {"name": text, "namespace": text}});
    let mut properties = Map::new();
    let mut required = Vec::new();
    for field in fields.split_whitespace().chain(["rabbitmqClusterReference:r!"]) {
        let (name, form) =
            field.trim_end_matches('!').split_once([':', '=']).unwrap_or((field.trim_end_matches('!'), ""));
        required.extend(field.ends_with('!').then_some(name));
        let schema = match form {
            "" => text.clone(),
            "f" => json!({"type": "boolean"}),
            "i" => json!({"type": "integer"}),
            "l" => json!({"type": "array", "items": text}),
            "o" => json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
            "r" => reference.clone(),
            choices => json!({"type": "string", "enum": Vec::from_iter(choices.split('|'))}),
        };
        properties.insert(name.into(), schema);
    }
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties, "required": required}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.rabbitmq.com")},
        "spec": {
            "group": "rabbitmq.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural, "categories": ["rabbitmq"]},
            "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

/// Every kind, with names and values that YAML 1.1 or Kubernetes would take for something else.
fn awkward() -> Value {
    let long = "long ".repeat(50);
    let names = [
        "y",
        "No",
        "on",
        "0777",
        "1_000",
        "1e3",
        "12:30",
        "2024-01-02",
        "null",
        "~",
        "a.b",
        "A.B",
        "a-b",
        "über",
        "=",
        &long,
    ];
    let shovel = json!({"src-uri": ["amqp://u:p@one", "amqp://u:p@two"], "src-queue": "y", "src-delete-after": 5, "dest-uri": "amqp://", "dest-queue": "on"});
    json!({
        "vhosts": [{"name": "/", "default_queue_type": "quorum"}, {"name": "Shop/EU", "description": "Beyond the operator"}],
        "users": [{"name": "App@1", "password": "p", "tags": ["management"]}, {"name": "cert", "password_hash": "", "tags": []}],
        "permissions": [{"vhost": "/", "user": "App@1", "configure": "", "write": "^a", "read": ".*"}],
        "topic_permissions": [{"vhost": "/", "user": "App@1", "exchange": "amq.topic", "write": "^a", "read": "^b"}],
        "exchanges": [
            {"vhost": "/", "name": "x", "type": "headers", "durable": false, "arguments": {"alternate-exchange": "inner"}},
            {"vhost": "/", "name": "inner", "type": "fanout", "durable": true, "internal": true},
        ],
        "queues": names.map(|name| json!({"vhost": "/", "name": name, "durable": true, "arguments": {"x-queue-type": "classic", "x-max-length": 5}})),
        "bindings": names.map(|name| json!({"vhost": "/", "source": "x", "destination": name, "destination_type": "queue", "routing_key": name, "arguments": {name: name}})),
        "policies": [{"vhost": "/", "name": "p", "pattern": "^a", "priority": 2, "definition": {"message-ttl": 0}}],
        "parameters": [
            {"vhost": "/", "component": "shovel", "name": "s", "value": shovel},
            {"vhost": "/", "component": "federation-upstream", "name": "up", "value": {"uri": "amqp://u:p@far", "max-hops": 2}},
            {"vhost": "/", "component": "operator_policy", "name": "cap", "value": {"pattern": ".*", "apply-to": "queues", "priority": 0, "definition": {"max-length": 9}}},
        ],
    })
}

#[test]
#[ignore = "needs Kubernetes"]
fn an_export_passes_the_schemas_and_comes_back_as_the_same_topology() {
    let folder = Folder::new();
    let kubectl = format!(
        "'{}' --kubeconfig '{}' -n export",
        variable("LAGOMORPH_TEST_KUBECTL"),
        variable("LAGOMORPH_TEST_KUBECONFIG")
    );
    folder.write("kinds.json", json!({"apiVersion": "v1", "kind": "List", "items": KINDS.map(definition)}));
    folder.run(&format!("{kubectl} create namespace export && {kubectl} apply -f kinds.json"), 0);
    folder.run(&format!("{kubectl} wait --for condition=established -f kinds.json"), 0);

    folder.write("awkward.json", awkward());
    folder.run("lagomorph export awkward.json --output plain.yaml && lagomorph export plain.yaml --format kubernetes --output all.yaml", 0);
    folder.run(&format!("{kubectl} apply --validate=strict -f all.yaml"), 0);
    for form in ["yaml", "json"] {
        folder.run(&format!("{kubectl} get rabbitmq,secrets -o {form} | lagomorph export - | diff plain.yaml -"), 0);
    }

    let slip = "sed 's/  durable: true/  auto_delete: true/'";
    let refusal =
        folder.run(&format!("cat all.yaml | {slip} | {kubectl} apply --validate=strict --dry-run=server -f -"), 1);
    assert!(refusal.contains("auto_delete"), "{refusal}");
}
