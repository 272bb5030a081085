use serde::{Deserialize, Serialize};
use serde_json::json;

use super::fields::Fields;
use super::policies::AppliedPolicy;
use super::queue_type::QueueType;
use crate::client::{Call, Client};
use crate::listing::Listing;
use crate::operation::Operation;

/// Calls about [queues](https://www.rabbitmq.com/docs/queues) and streams.
#[derive(Debug)]
pub struct Queues<'c, X>(&'c Client<X>);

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
    /// Ready and unacknowledged messages together.
    pub messages: Option<u64>,
    /// Messages that wait for a consumer.
    pub messages_ready: Option<u64>,
    /// Messages that a consumer holds.
    pub messages_unacknowledged: Option<u64>,
    /// Consumers.
    pub consumers: Option<u64>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

/// What declares a queue, as in a definitions file. Build one with [`NewQueue`](super::NewQueue).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct QueueDefinition {
    /// The name.
    pub name: String,
    /// The vhost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Option<String>,
    /// Whether it survives a restart.
    pub durable: bool,
    /// Whether it goes when its last consumer does.
    #[serde(default)]
    pub auto_delete: bool,
    /// The arguments. Without `x-queue-type`, the vhost's default type applies.
    #[serde(default)]
    pub arguments: Fields,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl<X> Client<X> {
    /// Calls about queues and streams.
    pub fn queues(&self) -> Queues<'_, X> {
        Queues(self)
    }
}

impl<X> Queues<'_, X> {
    /// The queues in the client's vhost.
    pub fn list(&self) -> Listing<X, Queue> {
        Listing::new(self.0, Operation::get(["queues"]).segment_beside(&self.0.vhost, &["detailed"]))
    }

    /// The queues in every vhost that the user may see.
    pub fn list_all_vhosts(&self) -> Listing<X, Queue> {
        Listing::new(self.0, Operation::get(["queues"]))
    }

    /// One queue.
    pub fn get(&self, name: &str) -> Call<X, Queue> {
        self.0.object(Operation::get(["queues", &self.0.vhost, name]))
    }

    /// Creates a queue. One that exists with other properties is a [conflict](crate::error::ApiErrorKind::Conflict).
    pub fn declare(&self, queue: impl Into<QueueDefinition>) -> Call<X, ()> {
        let QueueDefinition { name, vhost, durable, auto_delete, arguments, .. } = queue.into();
        let operation = Operation::put(["queues", self.0.vhost_or_own(&vhost), &name]).declaring(&name);
        let body = json!({ "durable": durable, "auto_delete": auto_delete, "arguments": arguments });
        self.0.declare(operation, body, json!({ "auto_delete": false, "arguments": {} }))
    }

    /// Drops a queue's ready messages. A repeat would drop newer ones, so it is never retried.
    pub fn purge(&self, name: &str) -> Call<X, ()> {
        self.0.command(
            Operation::delete(["queues", &self.0.vhost, name, "contents"]).changing(name).safe_to_repeat(false),
        )
    }

    /// Deletes a queue with its messages and bindings.
    pub fn delete(&self, name: &str) -> Call<X, ()> {
        self.0.command(Operation::delete(["queues", &self.0.vhost, name]).changing(name))
    }
}
