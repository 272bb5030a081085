//! Calls about queues, and what the broker reports of one.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::statistics::{Depth, MessageStats};
use crate::client::{Call, Client};
use crate::listing::{Identity, Listed, Listing};
use crate::model::{AppliedPolicy, Fields, QueueDefinition, QueueType};
use crate::operation::Operation;
use crate::rules::name::ROUTES_BESIDE_VHOSTS;

/// Calls about [queues](https://www.rabbitmq.com/docs/queues) and streams.
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// use lagomorph::api::NewQueue;
///
/// client.queues().declare(NewQueue::quorum("invoices").delivery_limit(5)).call()?;
/// for queue in client.queues().list().name_contains("invoice").call()? {
///     println!("{}: {:?}", queue.name, queue.messages);
/// }
/// let is_there = client.queues().get("refunds").optional().call()?.is_some();
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Queues<'c, X>(pub(super) &'c Client<X>);

/// A queue as the broker reports it. Statistics trail by seconds, and a new queue has none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Queue {
    /// The name.
    pub name: String,
    /// The vhost.
    pub vhost: Option<String>,
    /// The type.
    #[serde(rename = "type")]
    pub kind: Option<QueueType>,
    /// Whether it survives a restart.
    pub durable: Option<bool>,
    /// Whether it goes when its last consumer does.
    pub auto_delete: Option<bool>,
    /// Whether it belongs to one connection.
    pub exclusive: Option<bool>,
    /// The arguments that it was declared with.
    #[serde(default)]
    pub arguments: Fields,
    /// The policy that applies.
    #[serde(default, skip_serializing_if = "AppliedPolicy::is_unknown")]
    pub policy: AppliedPolicy,
    /// The operator policy that applies.
    #[serde(default, skip_serializing_if = "AppliedPolicy::is_unknown")]
    pub operator_policy: AppliedPolicy,
    /// The settings of both policies, merged.
    pub effective_policy_definition: Option<Fields>,
    /// Such as `running` or `down`.
    pub state: Option<String>,
    /// The node that holds it, or its leader.
    pub node: Option<String>,
    /// The nodes that hold a replica.
    pub members: Option<Vec<String>>,
    /// The members that are running.
    pub online: Option<Vec<String>>,
    /// Ready messages, unacknowledged ones and pending dead letters together.
    pub messages: Option<u64>,
    /// Messages that wait for a consumer.
    pub messages_ready: Option<u64>,
    /// Messages that a consumer holds.
    pub messages_unacknowledged: Option<u64>,
    /// Consumers.
    pub consumers: Option<u64>,
    /// Counters and rates. A queue that has seen no traffic has none.
    pub message_stats: Option<MessageStats>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl Listed for Queue {
    fn identity(&self) -> Identity {
        Identity { vhost: self.vhost.clone(), name: self.name.clone() }
    }
}

impl super::queue_page::Deferring for Queue {
    #[rustfmt::skip]
    fn is_typed(key: &str) -> bool {
        matches!(key, "name" | "vhost" | "type" | "durable" | "auto_delete" | "exclusive" | "arguments" | "policy"
            | "operator_policy" | "effective_policy_definition" | "state" | "node" | "members" | "online" | "messages"
            | "messages_ready" | "messages_unacknowledged" | "consumers" | "message_stats")
    }

    fn arguments(&mut self) -> &mut Fields {
        &mut self.arguments
    }

    fn extra(&mut self) -> &mut Fields {
        &mut self.extra
    }
}

impl Queue {
    /// Its depth in this response, if that has the counts and the queue is in a state to keep them up to date.
    /// [`Queues::depth`] knows which response to believe.
    pub fn depth(&self) -> Option<Depth> {
        if matches!(self.state.as_deref(), Some("down" | "minority" | "stopped" | "crashed" | "timeout")) {
            return None;
        }
        let mut depth = Depth::new(self.messages_ready?, self.messages_unacknowledged?);
        if self.kind == Some(QueueType::Quorum) {
            depth.pending_dead_letters = self.messages.unwrap_or_default().saturating_sub(depth.total());
        }
        Some(depth)
    }
}

/// A guard that the broker checks as it [deletes](Queues::delete_if) a queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeleteIf {
    /// It has no ready message.
    Empty,
    /// It has no consumer.
    Unused,
    /// Both. Only this protects unacknowledged messages, since a consumer holds them.
    EmptyAndUnused,
}

impl<X> Listing<X, Queue> {
    /// Gives the [depths](Queue::depth) that the queues' leaders report, and no other statistics.
    ///
    /// A quorum queue's new leader reports 0 at first. [`Queues::counts`] tells that from an empty queue.
    pub fn totals(self) -> Self {
        self.disable_stats().query("enable_queue_totals", "true")
    }
}

impl<X> Client<X> {
    /// Calls about queues and streams.
    pub fn queues(&self) -> Queues<'_, X> {
        Queues(self)
    }
}

impl<X> Queues<'_, X> {
    fn listing(&self, operation: Operation) -> Listing<X, Queue> {
        Listing::new(self.0, operation).decoded_by(super::queue_page::decode)
    }

    /// The queues in the client's vhost.
    pub fn list(&self) -> Listing<X, Queue> {
        self.listing(Operation::get(["queues"]).segment_beside(&self.0.vhost, ROUTES_BESIDE_VHOSTS))
    }

    /// The queues in every vhost that the user may see.
    pub fn list_all_vhosts(&self) -> Listing<X, Queue> {
        self.listing(Operation::get(["queues"]))
    }

    /// The queues in every vhost, with all the fields that [`get`](Self::get) gives. It is the slowest listing.
    pub fn list_detailed(&self) -> Listing<X, Queue> {
        self.listing(Operation::get(["queues", "detailed"]).since(3, 13))
    }

    /// A listing that includes the client's vhost, even the one whose own listing a fixed route hides.
    pub(crate) fn list_with_own_vhost(&self) -> Listing<X, Queue> {
        if self.0.vhost_name() == "detailed" { self.list_all_vhosts() } else { self.list() }
    }

    /// One queue.
    pub fn get(&self, name: impl AsRef<str>) -> Call<X, Queue> {
        self.0.object(Operation::get(["queues", &self.0.vhost, name.as_ref()]))
    }

    /// Creates a queue. One that exists with other properties is a [conflict](crate::error::ApiErrorKind::Conflict).
    pub fn declare(&self, queue: impl Into<QueueDefinition>) -> Call<X, ()> {
        let QueueDefinition { name, vhost, durable, auto_delete, arguments, .. } = queue.into();
        let operation =
            self.0.in_vhost_of(vhost.as_deref(), |vhost| Operation::put(["queues", vhost, &name])).declaring(&name);
        let body = json!({ "durable": durable, "auto_delete": auto_delete, "arguments": arguments });
        self.0.declare_or_conflict(operation, body, json!({ "auto_delete": false, "arguments": {} }))
    }

    /// Drops a queue's ready messages. A repeat would drop newer ones, so it is never retried.
    pub fn purge(&self, name: impl AsRef<str>) -> Call<X, ()> {
        let name = name.as_ref();
        self.0.command(
            Operation::delete(["queues", &self.0.vhost, name, "contents"]).changing(name).safe_to_repeat(false),
        )
    }

    /// Deletes a queue with its messages and bindings.
    pub fn delete(&self, name: impl AsRef<str>) -> Call<X, ()> {
        let name = name.as_ref();
        self.0.command(Operation::delete(["queues", &self.0.vhost, name]).changing(name))
    }

    /// Deletes a queue unless a guard holds, which is a [failed precondition](crate::error::ApiErrorKind::PreconditionFailed).
    ///
    /// The broker's guards are weak. [`DeleteIf::Empty`] deletes a classic queue that has only unacknowledged messages,
    /// and any stream, however full. A quorum queue refuses both guards, as a bad request.
    pub fn delete_if(&self, name: impl AsRef<str>, guard: DeleteIf) -> Call<X, ()> {
        let name = name.as_ref();
        let operation = Operation::delete(["queues", &self.0.vhost, name]).changing(name);
        let guards = [("if-empty", guard != DeleteIf::Unused), ("if-unused", guard != DeleteIf::Empty)];
        let guards = guards.into_iter().filter(|(_, wanted)| *wanted);
        self.0.command(guards.fold(operation, |operation, (flag, _)| operation.query(flag, true)))
    }
}
