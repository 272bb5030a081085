//! What to do about a live finding, as data. A program turns it into a command, a link or a call.

use lagomorph_core::model::Subject;
use serde::Serialize;

/// A way to learn more about a finding, or to end it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "action", content = "subject", rename_all = "snake_case")]
pub enum NextStep {
    /// See the state of each node.
    ListNodes,
    /// See which queues hold the most messages.
    ListLargestQueues,
    /// See the connections of this vhost, or of all.
    ListConnections(Option<Subject>),
    /// See which channels of this vhost publish what is dropped.
    ListChannels(Subject),
    /// See the shovels of this shovel's vhost.
    ListShovels(Subject),
    /// See who consumes from this queue.
    ListConsumers(Subject),
    /// Close the connections of this queue's consumers, which puts back the messages that they hold.
    CloseConsumers(Subject),
    /// Follow this queue's depth and rates.
    Watch(Subject),
    /// Look at the messages at the head of this queue.
    Peek(Subject),
    /// Count this queue's dead letters by their origin and their error.
    Summarize(Subject),
    /// Put this queue's dead letters back where they came from.
    Replay(Subject),
    /// See the settings and routes of this queue or exchange.
    Explain(Subject),
}
