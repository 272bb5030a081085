//! What a trace answers.

use lagomorph_core::model::Subject;
use serde::Serialize;

use crate::topology::Queue;

/// Where one message goes as time passes. Only hops on the [certain](Branch::Certain) branch count in the lists.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Trace {
    /// The step limit was reached, so the lists may lack entries.
    pub truncated: bool,
    /// A copy circles for ever.
    pub loops: bool,
    /// A tree of hops. The first is the publish, and a parent comes before its children.
    pub hops: Vec<Hop>,
    /// The queues that take the publish itself.
    pub delivered_to: Vec<QueueName>,
    /// The queues that may take the publish itself, behind a consistent-hash exchange.
    pub one_of: Vec<QueueName>,
    /// The queues that hold a copy in the end.
    pub rests_in: Vec<QueueName>,
    /// Those of `rests_in` that hold more than one copy. It is empty if a copy circles for ever.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<Copies>,
    /// Those of `rests_in` whose consumer requeues the copy without end.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub redelivered_in: Vec<QueueName>,
    /// Where copies are lost.
    pub drops: Vec<Loss>,
    /// Why some copy's fate is unknown, or lies outside this cluster.
    pub unknown: Vec<String>,
}

impl Trace {
    /// Whether its lists tell all: no way was left to chance, unknown or cut short.
    pub fn is_certain(&self) -> bool {
        self.one_of.is_empty() && self.unknown.is_empty() && !self.truncated
    }
}

/// A queue.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct QueueName {
    /// Its cluster, where several are joined.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// Its vhost.
    pub vhost: String,
    /// Its name.
    pub name: String,
}

impl QueueName {
    pub(super) fn of(queue: &Queue) -> Self {
        Self { cluster: queue.cluster().map(Into::into), vhost: queue.vhost().into(), name: queue.name().into() }
    }
}

/// Several copies of one message in a queue.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Copies {
    /// The queue.
    #[serde(flatten)]
    pub queue: QueueName,
    /// How many.
    pub count: u64,
}

/// A copy that the broker drops.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Loss {
    /// Why.
    pub reason: LossReason,
    /// The name of the exchange that could not route it, or of the queue that it died in or could not enter.
    pub at: String,
    /// The vhost of that.
    pub vhost: String,
    /// The cluster of that, where several are joined.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
}

/// The reasons for a [`Loss`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LossReason {
    /// It reaches no queue.
    Unroutable,
    /// It would enter a queue that it already died in.
    Cycle,
    /// It expires in a queue that has no dead-letter exchange.
    Expired,
    /// A full queue refuses it, or drops it with no dead-letter exchange.
    Overflow,
    /// It is rejected in a queue that has no dead-letter exchange.
    Rejected,
    /// It is requeued too often in a queue that has no dead-letter exchange.
    DeliveryLimit,
    /// It is deleted with a queue that expires before it does.
    QueueExpired,
}

impl std::fmt::Display for LossReason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One move of a copy.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Hop {
    /// The position of the hop before it.
    pub parent: Option<usize>,
    /// The exchange, queue or shovel that it reaches. A death with no dead-letter route reaches nothing.
    pub to: Option<Subject>,
    /// The kind of move.
    pub cause: Cause,
    /// The binding or setting behind it, in words.
    pub because: String,
    /// The copy's routing key on arrival.
    pub routing_key: String,
    /// How sure it is to happen.
    pub branch: Branch,
    /// How the copy's way ends here, if it does.
    pub end: Option<End>,
    /// Why it ends so, in words.
    pub detail: Option<String>,
    /// The position of an earlier hop whose copy has the same future. What follows that hop follows this one too.
    #[serde(skip)]
    pub same_as: Option<usize>,
}

/// The kinds of [`Hop`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// A client publishes.
    Publish,
    /// A binding matches, or the default exchange finds the queue's name.
    Binding,
    /// No binding matches, and the alternate exchange takes over.
    Alternate,
    /// The message expires.
    Expiry,
    /// The queue overflows.
    Overflow,
    /// A consumer rejects the message.
    Rejection,
    /// A shovel moves it.
    Shovel,
    /// A federation link carries it, or may.
    Federation,
    /// A consumer requeues the message too often.
    DeliveryLimit,
    /// The queue or the exchange goes: it expires, loses its last consumer, or does not outlast a restart.
    Deletion,
}

/// How sure a [`Hop`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Branch {
    /// It happens.
    Certain,
    /// It is one of several ways, among which a hash or competing shovels choose.
    OneOf,
    /// It would happen after a rejection, an overflow or a deletion, or for a consumer, that the trace was not asked to assume.
    Side,
}

/// How a copy's way ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum End {
    /// It waits in this queue for a consumer.
    Rests,
    /// It is lost.
    Dropped,
    /// This way leads nowhere, but the same publish takes another.
    DeadEnd,
    /// It cannot move on, and stays in the queue before.
    Stuck,
    /// It is back in a state that it was in, so it circles for ever.
    Loops,
    /// It goes on as another copy in the trace does.
    Repeats,
    /// It leaves this cluster.
    Leaves,
    /// The source does not say what happens.
    Unknown,
    /// The step limit was reached.
    Truncated,
}
