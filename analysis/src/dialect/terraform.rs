//! The resources of the provider `cyrilgdn/rabbitmq`. Terraform shows a block as a list of one.

use lagomorph_core::model::{Parameter, Section};

use super::Dialect::Terraform;
use super::Schema;

const NAME: (&str, &str) = ("name", "name");
const VHOST: (&str, &str) = ("vhost", "vhost");
const USER: (&str, &str) = ("user", "user");
const DURABLE: (&str, &str) = ("settings.0.durable", "durable");
const AUTO_DELETE: (&str, &str) = ("settings.0.auto_delete", "auto_delete");
const ARGUMENTS: (&str, &str) = ("settings.0.arguments", "arguments");
const ARGUMENTS_JSON: (&str, &str) = ("settings.0.arguments_json", "arguments");

pub(crate) const SCHEMAS: &[Schema] = &[
    Terraform.kind(
        "rabbitmq_vhost",
        Section::Vhosts,
        &[
            NAME,
            ("description", "description"),
            ("default_queue_type", "default_queue_type"),
            ("max_connections", "limits.max-connections"),
            ("max_queues", "limits.max-queues"),
        ],
    ),
    Terraform.kind("rabbitmq_user", Section::Users, &[NAME, ("password", "password"), ("tags", "tags")]),
    Terraform.kind(
        "rabbitmq_permissions",
        Section::Permissions,
        &[
            VHOST,
            USER,
            ("permissions.0.configure", "configure"),
            ("permissions.0.write", "write"),
            ("permissions.0.read", "read"),
        ],
    ),
    Terraform.kind(
        "rabbitmq_topic_permissions",
        Section::TopicPermissions,
        &[
            VHOST,
            USER,
            ("permissions.0.exchange", "exchange"),
            ("permissions.0.write", "write"),
            ("permissions.0.read", "read"),
        ],
    ),
    Terraform.kind(
        "rabbitmq_exchange",
        Section::Exchanges,
        &[
            VHOST,
            NAME,
            ("settings.0.type", "type"),
            DURABLE,
            AUTO_DELETE,
            ("settings.0.internal", "internal"),
            ARGUMENTS,
            ARGUMENTS_JSON,
        ],
    ),
    Terraform.kind("rabbitmq_queue", Section::Queues, &[VHOST, NAME, DURABLE, AUTO_DELETE, ARGUMENTS, ARGUMENTS_JSON]),
    Terraform.kind(
        "rabbitmq_binding",
        Section::Bindings,
        &[
            VHOST,
            ("source", "source"),
            ("destination", "destination"),
            ("destination_type", "destination_type"),
            ("routing_key", "routing_key"),
            ("arguments", "arguments"),
            ("arguments_json", "arguments"),
        ],
    ),
    Terraform.kind(
        "rabbitmq_policy",
        Section::Policies,
        &[
            VHOST,
            NAME,
            ("policy.0.pattern", "pattern"),
            ("policy.0.apply_to", "apply-to"),
            ("policy.0.priority", "priority"),
            ("policy.0.definition", "definition"),
        ],
    ),
    Terraform.parameter(
        "rabbitmq_operator_policy",
        Parameter::OPERATOR_POLICY,
        &[
            VHOST,
            NAME,
            ("policy.0.pattern", "value.pattern"),
            ("policy.0.apply_to", "value.apply-to"),
            ("policy.0.priority", "value.priority"),
            ("policy.0.definition", "value.definition"),
        ],
    ),
    Terraform.parameter(
        "rabbitmq_shovel",
        "shovel",
        &[
            VHOST,
            NAME,
            ("info.0.source_uri", "value.src-uri"),
            ("info.0.source_protocol", "value.src-protocol"),
            ("info.0.source_queue", "value.src-queue"),
            ("info.0.source_exchange", "value.src-exchange"),
            ("info.0.source_exchange_key", "value.src-exchange-key"),
            ("info.0.source_address", "value.src-address"),
            ("info.0.source_delete_after", "value.src-delete-after"),
            ("info.0.source_prefetch_count", "value.src-prefetch-count"),
            ("info.0.destination_uri", "value.dest-uri"),
            ("info.0.destination_protocol", "value.dest-protocol"),
            ("info.0.destination_queue", "value.dest-queue"),
            ("info.0.destination_queue_arguments", "value.dest-queue-args"),
            ("info.0.destination_exchange", "value.dest-exchange"),
            ("info.0.destination_exchange_key", "value.dest-exchange-key"),
            ("info.0.destination_address", "value.dest-address"),
            ("info.0.destination_add_forward_headers", "value.dest-add-forward-headers"),
            ("info.0.destination_add_timestamp_header", "value.dest-add-timestamp-header"),
            ("info.0.destination_publish_properties", "value.dest-publish-properties"),
            ("info.0.destination_application_properties", "value.dest-application-properties"),
            ("info.0.destination_properties", "value.dest-properties"),
            ("info.0.ack_mode", "value.ack-mode"),
            ("info.0.prefetch_count", "value.prefetch-count"),
            ("info.0.reconnect_delay", "value.reconnect-delay"),
            ("info.0.add_forward_headers", "value.add-forward-headers"),
            ("info.0.delete_after", "value.delete-after"),
        ],
    ),
    Terraform.parameter(
        "rabbitmq_federation_upstream",
        Parameter::UPSTREAM,
        &[
            VHOST,
            NAME,
            ("definition.0.uri", "value.uri"),
            ("definition.0.exchange", "value.exchange"),
            ("definition.0.queue", "value.queue"),
            ("definition.0.ack_mode", "value.ack-mode"),
            ("definition.0.expires", "value.expires"),
            ("definition.0.message_ttl", "value.message-ttl"),
            ("definition.0.max_hops", "value.max-hops"),
            ("definition.0.prefetch_count", "value.prefetch-count"),
            ("definition.0.reconnect_delay", "value.reconnect-delay"),
            ("definition.0.trust_user_id", "value.trust-user-id"),
        ],
    ),
];
