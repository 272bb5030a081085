//! The members of quorum queues.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::{Call, Client};
use crate::model::Fields;
use crate::operation::Operation;

/// Calls about [the members of quorum queues](https://www.rabbitmq.com/docs/quorum-queues#replica-management).
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// client.quorum_queues().add_member("invoices", "rabbit@mq-3").call()?;
/// for member in client.quorum_queues().status("invoices").call()? {
///     println!("{}: {:?}", member.node, member.raft_state);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct QuorumQueues<'c, X>(&'c Client<X>);

/// One replica's Raft state.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct QuorumMember {
    /// The node that holds it.
    #[serde(rename = "Node Name")]
    pub node: String,
    /// Such as `leader` or `follower`, or `noproc` when it is down.
    #[serde(rename = "Raft State")]
    pub raft_state: Option<String>,
    /// `voter`, or `promotable` while it catches up.
    #[serde(rename = "Membership")]
    pub membership: Option<String>,
    /// The election term.
    #[serde(rename = "Term")]
    pub term: Option<u64>,
    /// The newest entry in its log.
    #[serde(rename = "Last Log Index")]
    pub last_log_index: Option<u64>,
    /// The newest entry that a majority holds.
    #[serde(rename = "Commit Index")]
    pub commit_index: Option<u64>,
    /// The newest entry that it has applied.
    #[serde(rename = "Last Applied")]
    pub last_applied: Option<u64>,
    /// The entry of its last snapshot, if it has taken one.
    #[serde(rename = "Snapshot Index")]
    pub snapshot_index: Option<u64>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

/// Which of the matching queues [`QuorumQueues::grow`] adds a member to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum GrowStrategy {
    /// All of them.
    All,
    /// Those with an even number of members.
    Even,
}

impl<X> Client<X> {
    /// Calls about the members of quorum queues.
    pub fn quorum_queues(&self) -> QuorumQueues<'_, X> {
        QuorumQueues(self)
    }
}

impl<X> QuorumQueues<'_, X> {
    /// The members of a queue. A queue of another type is a bad request.
    pub fn status(&self, queue: impl AsRef<str>) -> Call<X, Vec<QuorumMember>> {
        self.0.list(Operation::get(["queues", "quorum", &self.0.vhost, queue.as_ref(), "status"]))
    }

    /// Gives a queue a member on a node.
    pub fn add_member(&self, queue: impl AsRef<str>, node: impl AsRef<str>) -> Call<X, ()> {
        self.change_member(
            Operation::post(["queues", "quorum", &self.0.vhost, queue.as_ref(), "replicas", "add"]),
            node.as_ref(),
        )
    }

    /// Takes away a queue's member on a node. The last member is refused.
    pub fn delete_member(&self, queue: impl AsRef<str>, node: impl AsRef<str>) -> Call<X, ()> {
        self.change_member(
            Operation::delete(["queues", "quorum", &self.0.vhost, queue.as_ref(), "replicas", "delete"]),
            node.as_ref(),
        )
    }

    /// Gives a member on a node to the queues whose vhost and name match these regular expressions.
    ///
    /// The broker does not report the queues that it failed on: check their [`status`](Self::status).
    pub fn grow(
        &self,
        node: impl AsRef<str>,
        vhost_pattern: impl AsRef<str>,
        queue_pattern: impl AsRef<str>,
        strategy: GrowStrategy,
    ) -> Call<X, ()> {
        let body = json!({ "vhost_pattern": vhost_pattern.as_ref(), "queue_pattern": queue_pattern.as_ref(), "strategy": strategy });
        self.0.command(Operation::post(["queues", "quorum", "replicas", "on", node.as_ref(), "grow"]).json(body).slow())
    }

    /// Takes away a node's members of every queue in every vhost. A queue's last member silently stays.
    pub fn shrink(&self, node: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(Operation::delete(["queues", "quorum", "replicas", "on", node.as_ref(), "shrink"]).slow())
    }

    /// Starts to spread the leaders of all replicated queues over the nodes, and does not wait for that.
    pub fn rebalance(&self) -> Call<X, ()> {
        self.0.command(Operation::post(["rebalance", "queues"]))
    }

    fn change_member(&self, operation: Operation, node: &str) -> Call<X, ()> {
        self.0.command(operation.json(json!({ "node": node })).slow())
    }
}
