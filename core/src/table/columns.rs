//! The columns of each kind, and where the broker's objects keep their values.

use serde_json::Value;

/// One column of a [`Table`](super::Table).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Column {
    /// The management API's name for it, where that has one.
    pub name: &'static str,
    /// A name that is short enough to stand over it.
    pub heading: &'static str,
    /// What its values are.
    pub unit: Unit,
    /// Whether a first look includes it.
    pub is_usual: bool,
    /// Whether people call the object by it.
    pub is_a_name: bool,
    /// The keys that lead to it in the object, with dots between them.
    pub(super) path: &'static str,
}

/// What the values of a [`Column`] are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// Text, a flag, a list or a table.
    Text,
    /// A number of things.
    Count,
    /// Things each second.
    Rate,
    /// Bytes.
    Bytes,
    /// A length of time in milliseconds.
    Millis,
    /// Milliseconds since the Unix epoch.
    Moment,
}

impl Column {
    pub(super) fn read(&self, object: &Value) -> Value {
        self.path.split('.').fold(object, |value, key| &value[key]).clone()
    }

    const fn headed(self, heading: &'static str) -> Self {
        Self { heading, ..self }
    }

    const fn at(self, path: &'static str) -> Self {
        Self { path, ..self }
    }

    const fn on_request(self) -> Self {
        Self { is_usual: false, ..self }
    }
}

const fn column(name: &'static str, unit: Unit) -> Column {
    Column { name, heading: name, unit, is_usual: true, is_a_name: false, path: name }
}

const fn name(name: &'static str) -> Column {
    Column { is_a_name: true, ..text(name) }
}

const fn text(name: &'static str) -> Column {
    column(name, Unit::Text)
}

const fn count(name: &'static str) -> Column {
    column(name, Unit::Count)
}

const fn rate(name: &'static str, heading: &'static str) -> Column {
    column(name, Unit::Rate).headed(heading)
}

const fn bytes(name: &'static str) -> Column {
    column(name, Unit::Bytes)
}

const VHOST: Column = text("vhost");
const READY: Column = count("messages_ready").headed("ready");
const UNACKNOWLEDGED: Column = count("messages_unacknowledged").headed("unacked");
const PREFETCH: Column = count("prefetch_count").headed("prefetch");
const PUBLISHED: Column = rate("rate_published", "published/s").at("message_stats.publish_details.rate");
const ACKNOWLEDGED: Column = rate("rate_acknowledged", "acked/s").at("message_stats.ack_details.rate");
const DROPPED: Column = rate("rate_dropped", "dropped/s").at("message_stats.drop_unroutable_details.rate");

pub(super) const QUEUES: &[Column] = &[
    VHOST,
    name("name"),
    text("type"),
    count("messages"),
    UNACKNOWLEDGED,
    count("consumers"),
    rate("rate_in", "in/s"),
    rate("rate_out", "out/s"),
    text("policy"),
    text("state"),
    READY.on_request(),
    rate("rate_redelivered", "again/s").on_request(),
    bytes("message_bytes").headed("size").on_request(),
    bytes("memory").on_request(),
    text("durable").on_request(),
    text("auto_delete").on_request(),
    text("exclusive").on_request(),
    text("operator_policy").on_request(),
    text("node").on_request(),
    text("members").on_request(),
    text("online").on_request(),
    text("arguments").on_request(),
];

pub(super) const EXCHANGES: &[Column] = &[
    VHOST,
    name("name"),
    text("type"),
    rate("rate_in", "in/s").at("message_stats.publish_in_details.rate"),
    rate("rate_out", "out/s").at("message_stats.publish_out_details.rate"),
    text("durable"),
    text("policy"),
    text("arguments"),
    text("auto_delete").on_request(),
    text("internal").on_request(),
];

pub(super) const BINDINGS: &[Column] = &[
    VHOST,
    name("source"),
    name("destination"),
    text("destination_type").headed("to"),
    text("routing_key").headed("key"),
    text("arguments"),
];

pub(super) const CONSUMERS: &[Column] = &[
    VHOST.at("queue.vhost"),
    name("queue").at("queue.name"),
    text("connection").at("channel_details.connection_name"),
    text("user").at("channel_details.user"),
    PREFETCH,
    text("activity_status").headed("status"),
    text("consumer_tag").headed("tag"),
    text("channel").at("channel_details.name").on_request(),
    text("peer_host").headed("host").at("channel_details.peer_host").on_request(),
    text("ack_required").on_request(),
    text("active").on_request(),
    text("exclusive").on_request(),
    column("consumer_timeout", Unit::Millis).headed("timeout").on_request(),
    text("arguments").on_request(),
];

pub(super) const CONNECTIONS: &[Column] = &[
    VHOST,
    name("name"),
    text("user"),
    text("state"),
    name("client").at("client_properties.connection_name"),
    count("channels"),
    column("connected_at", Unit::Moment).headed("since"),
    text("protocol"),
    text("peer_host").headed("host").on_request(),
    text("product").at("client_properties.product").on_request(),
    text("node").on_request(),
    text("ssl").headed("tls").on_request(),
    bytes("recv_oct").headed("received").on_request(),
    bytes("send_oct").headed("sent").on_request(),
];

pub(super) const CHANNELS: &[Column] = &[
    VHOST,
    name("name"),
    text("user"),
    count("consumer_count").headed("consumers"),
    UNACKNOWLEDGED,
    PUBLISHED,
    ACKNOWLEDGED,
    DROPPED,
    PREFETCH,
    text("state"),
    count("messages_unconfirmed").headed("unconfirmed").on_request(),
    text("connection").at("connection_details.name").on_request(),
    text("confirm").on_request(),
    text("transactional").on_request(),
    text("node").on_request(),
];

pub(super) const POLICIES: &[Column] = &[
    VHOST,
    name("name"),
    text("pattern"),
    text("apply_to").at("apply-to"),
    count("priority"),
    text("operator"),
    text("definition"),
];

pub(super) const SHOVELS: &[Column] = &[
    VHOST,
    name("name"),
    text("state"),
    text("reason"),
    text("src_queue"),
    text("dest_queue"),
    text("dest_exchange"),
    text("src_exchange").on_request(),
    text("src_uri").on_request(),
    text("dest_uri").on_request(),
    text("node").on_request(),
];

pub(super) const USERS: &[Column] = &[name("name"), text("tags"), text("limits")];

pub(super) const PERMISSIONS: &[Column] = &[VHOST, name("user"), text("configure"), text("write"), text("read")];

pub(super) const VHOSTS: &[Column] = &[
    name("name"),
    count("messages"),
    UNACKNOWLEDGED,
    PUBLISHED,
    text("default_queue_type").headed("queue_type"),
    text("description"),
    READY.on_request(),
    ACKNOWLEDGED.on_request(),
    DROPPED.on_request(),
    text("tags").on_request(),
];

pub(super) const NODES: &[Column] = &[
    name("name"),
    text("running"),
    text("mem_alarm"),
    text("disk_free_alarm").headed("disk_alarm"),
    bytes("mem_used"),
    bytes("disk_free"),
    bytes("mem_limit"),
    column("uptime", Unit::Millis),
    text("partitions"),
    bytes("disk_free_limit").on_request(),
    text("being_drained").on_request(),
    count("fd_used").on_request(),
    count("fd_total").on_request(),
    count("proc_used").on_request(),
];
