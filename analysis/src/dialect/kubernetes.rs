//! The kinds of the messaging topology operator. Their fields are under `spec`.

use lagomorph_core::model::{Parameter, Section};

use super::Dialect::Kubernetes;
use super::Schema;

pub(crate) const GROUP: &str = "rabbitmq.com";
/// The only one whose hashes the operator takes.
pub(crate) const HASHING_ALGORITHM: &str = "rabbit_password_hashing_sha512";
pub(crate) const SUPER_STREAM: &str = "SuperStream";

const NAME: (&str, &str) = ("name", "name");
const VHOST: (&str, &str) = ("vhost", "vhost");
const DURABLE: (&str, &str) = ("durable", "durable");
const AUTO_DELETE: (&str, &str) = ("autoDelete", "auto_delete");
const ARGUMENTS: (&str, &str) = ("arguments", "arguments");

pub(crate) const SCHEMAS: &[Schema] = &[
    Kubernetes.kind(
        "Vhost",
        Section::Vhosts,
        &[
            NAME,
            ("tags", "tags"),
            ("defaultQueueType", "default_queue_type"),
            ("limits.connections", "limits.max-connections"),
            ("limits.queues", "limits.max-queues"),
        ],
    ),
    Kubernetes.kind(
        "User",
        Section::Users,
        &[
            ("tags", "tags"),
            ("limits.connections", "limits.max-connections"),
            ("limits.channels", "limits.max-channels"),
        ],
    ),
    Kubernetes.kind(
        "Permission",
        Section::Permissions,
        &[
            VHOST,
            ("user", "user"),
            ("permissions.configure", "configure"),
            ("permissions.write", "write"),
            ("permissions.read", "read"),
        ],
    ),
    Kubernetes.kind(
        "TopicPermission",
        Section::TopicPermissions,
        &[
            VHOST,
            ("user", "user"),
            ("permissions.exchange", "exchange"),
            ("permissions.write", "write"),
            ("permissions.read", "read"),
        ],
    ),
    Kubernetes.kind("Exchange", Section::Exchanges, &[VHOST, NAME, ("type", "type"), DURABLE, AUTO_DELETE, ARGUMENTS]),
    // The type comes last, since it overwrites the argument.
    Kubernetes.kind(
        "Queue",
        Section::Queues,
        &[VHOST, NAME, DURABLE, AUTO_DELETE, ARGUMENTS, ("type", "arguments.x-queue-type")],
    ),
    Kubernetes.kind(
        "Binding",
        Section::Bindings,
        &[
            VHOST,
            ("source", "source"),
            ("destination", "destination"),
            ("destinationType", "destination_type"),
            ("routingKey", "routing_key"),
            ARGUMENTS,
        ],
    ),
    Kubernetes.kind(
        "Policy",
        Section::Policies,
        &[
            VHOST,
            NAME,
            ("pattern", "pattern"),
            ("applyTo", "apply-to"),
            ("priority", "priority"),
            ("definition", "definition"),
        ],
    ),
    Kubernetes.parameter(
        "OperatorPolicy",
        Parameter::OPERATOR_POLICY,
        &[
            VHOST,
            NAME,
            ("pattern", "value.pattern"),
            ("applyTo", "value.apply-to"),
            ("priority", "value.priority"),
            ("definition", "value.definition"),
        ],
    ),
    Kubernetes.parameter(
        "Shovel",
        "shovel",
        &[
            VHOST,
            NAME,
            ("srcProtocol", "value.src-protocol"),
            ("srcQueue", "value.src-queue"),
            ("srcExchange", "value.src-exchange"),
            ("srcExchangeKey", "value.src-exchange-key"),
            ("srcAddress", "value.src-address"),
            ("srcDeleteAfter", "value.src-delete-after"),
            ("srcPrefetchCount", "value.src-prefetch-count"),
            ("srcConsumerArgs", "value.src-consumer-args"),
            ("destProtocol", "value.dest-protocol"),
            ("destQueue", "value.dest-queue"),
            ("destExchange", "value.dest-exchange"),
            ("destExchangeKey", "value.dest-exchange-key"),
            ("destAddress", "value.dest-address"),
            ("destAddForwardHeaders", "value.dest-add-forward-headers"),
            ("destAddTimestampHeader", "value.dest-add-timestamp-header"),
            ("destPublishProperties", "value.dest-publish-properties"),
            ("destApplicationProperties", "value.dest-application-properties"),
            ("destProperties", "value.dest-properties"),
            ("destMessageAnnotations", "value.dest-message-annotations"),
            ("ackMode", "value.ack-mode"),
            ("prefetchCount", "value.prefetch-count"),
            ("reconnectDelay", "value.reconnect-delay"),
            ("addForwardHeaders", "value.add-forward-headers"),
            ("deleteAfter", "value.delete-after"),
        ],
    ),
    Kubernetes.parameter(
        "Federation",
        Parameter::UPSTREAM,
        &[
            VHOST,
            NAME,
            ("exchange", "value.exchange"),
            ("queue", "value.queue"),
            ("ackMode", "value.ack-mode"),
            ("expires", "value.expires"),
            ("messageTTL", "value.message-ttl"),
            ("maxHops", "value.max-hops"),
            ("prefetch-count", "value.prefetch-count"),
            ("reconnectDelay", "value.reconnect-delay"),
            ("trustUserId", "value.trust-user-id"),
        ],
    ),
    Kubernetes.kind(SUPER_STREAM, Section::Exchanges, &[VHOST, NAME]),
];

/// The keys of a resource's `uriSecret`, each with the setting that it gives.
pub(crate) fn uri_keys(schema: &Schema) -> &'static [(&'static str, &'static str)] {
    match schema.kind {
        "Shovel" => &[("srcUri", "src-uri"), ("destUri", "dest-uri")],
        "Federation" => &[("uri", "uri")],
        _ => &[],
    }
}
