//! The cluster's nodes and their memory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::client::{Call, Client};
use crate::decode::{self, Decoded, Undecodable};
use crate::model::Fields;
use crate::operation::Operation;

/// Calls about [the cluster's nodes](https://www.rabbitmq.com/docs/clustering).
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// for node in client.nodes().list().call()? {
///     println!("{} uses {:?} of {:?} bytes", node.name, node.mem_used, node.mem_limit);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Nodes<'c, X>(&'c Client<X>);

/// A member of the cluster. One that is stopped, has just started or collects no statistics reports few fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Node {
    /// Such as `rabbit@mq1`.
    pub name: String,
    /// Whether it is up.
    pub running: Option<bool>,
    /// Whether it is in maintenance mode.
    pub being_drained: Option<bool>,
    /// How long it has run.
    #[serde(rename = "uptime")]
    pub uptime_millis: Option<u64>,
    /// The nodes that a network partition cuts it off from.
    pub partitions: Option<Vec<String>>,
    /// Memory in use, in bytes.
    pub mem_used: Option<u64>,
    /// The use at which the memory alarm goes off.
    pub mem_limit: Option<u64>,
    /// Whether the memory alarm blocks publishers.
    pub mem_alarm: Option<bool>,
    /// Free disk space, in bytes.
    pub disk_free: Option<u64>,
    /// The free space at which the disk alarm goes off.
    pub disk_free_limit: Option<u64>,
    /// Whether the disk alarm blocks publishers.
    pub disk_free_alarm: Option<bool>,
    /// Open file descriptors.
    pub fd_used: Option<u64>,
    /// The most file descriptors that it may open.
    pub fd_total: Option<u64>,
    /// Erlang processes.
    pub proc_used: Option<u64>,
    /// The most Erlang processes that it may run.
    pub proc_total: Option<u64>,
    /// The cores that it sees.
    pub processors: Option<u64>,
    /// Erlang processes that wait for a core.
    pub run_queue: Option<u64>,
    /// The plugins that were turned on by name.
    pub enabled_plugins: Option<Vec<String>>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

/// What a node's memory is used for, in bytes or in percent as the call says.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemoryUse {
    /// The whole. For a node, it is measured the way that the memory alarm measures it.
    pub total: Option<u64>,
    /// Each category or table. Percentages are rounded, and a part that is not empty is at least 1.
    pub parts: BTreeMap<String, u64>,
    /// Every other field, such as `strategy` and the other measures of the `total`.
    pub extra: Fields,
}

impl<X> Client<X> {
    /// Calls about the cluster's nodes.
    pub fn nodes(&self) -> Nodes<'_, X> {
        Nodes(self)
    }
}

impl<X> Nodes<'_, X> {
    /// Every node, running or not.
    pub fn list(&self) -> Call<X, Vec<Node>> {
        self.0.list(Operation::get(["nodes"]))
    }

    /// One node.
    pub fn get(&self, node: impl AsRef<str>) -> Call<X, Node> {
        self.0.object(Operation::get(["nodes", node.as_ref()]))
    }

    /// A node's memory by category, in bytes. `None` if the node cannot be reached.
    pub fn memory(&self, node: impl AsRef<str>) -> Call<X, Option<MemoryUse>> {
        self.measure(Operation::get(["nodes", node.as_ref(), "memory"]), "memory")
    }

    /// [`memory`](Self::memory) in percent.
    pub fn memory_percent(&self, node: impl AsRef<str>) -> Call<X, Option<MemoryUse>> {
        self.measure(Operation::get(["nodes", node.as_ref(), "memory", "relative"]), "memory")
    }

    /// The bytes in a node's ETS tables. `None` if the node cannot be reached.
    ///
    /// `owner` keeps the tables of one registered Erlang process, or with `management` those of the statistics.
    pub fn table_memory(&self, node: impl AsRef<str>, owner: Option<&str>) -> Call<X, Option<MemoryUse>> {
        self.measure(tables(node.as_ref(), owner), TABLES)
    }

    /// [`table_memory`](Self::table_memory) in percent.
    pub fn table_memory_percent(&self, node: impl AsRef<str>, owner: Option<&str>) -> Call<X, Option<MemoryUse>> {
        self.measure(tables(node.as_ref(), owner).segment("relative"), TABLES)
    }

    fn measure(&self, operation: Operation, key: &'static str) -> Call<X, Option<MemoryUse>> {
        self.0.decoded(operation, move |response| memory_use(response.body(), key))
    }
}

const TABLES: &str = "ets_tables_memory";

fn tables(node: &str, owner: Option<&str>) -> Operation {
    let all = Operation::get(["nodes", node, "memory", "ets"]);
    match owner {
        Some(owner) => all.segment_beside(owner, &["relative"]),
        None => all,
    }
}

fn memory_use(body: &[u8], key: &str) -> Decoded<Option<MemoryUse>> {
    let mut memory = MemoryUse { total: None, parts: BTreeMap::new(), extra: Fields::default() };
    match &decode::json(body)?[key] {
        Value::String(word) if word == "no_tables" => memory.total = Some(0),
        Value::String(_) => return Ok(None),
        report @ Value::Object(fields) => {
            for (name, value) in fields {
                if let Some(amount) = value.as_u64() {
                    memory.parts.insert(name.clone(), amount);
                } else {
                    memory.extra.set(name, value.clone());
                }
            }
            // A node's total is given for each way to measure it, and `strategy` names the one in force.
            let measure = report["strategy"].as_str().unwrap_or_default();
            memory.total = memory.parts.remove("total").or(report["total"][measure].as_u64());
        }
        _ => return Err(Undecodable { json_path: key.into(), cause: "expected an object".into() }),
    }
    Ok(Some(memory))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_memory_of_an_unreachable_node_is_unknown() {
        assert_eq!(memory_use(br#"{"memory":"not_available"}"#, "memory").unwrap(), None);
        assert_eq!(memory_use(b"{}", "memory").unwrap_err().json_path, "memory");
    }
}
