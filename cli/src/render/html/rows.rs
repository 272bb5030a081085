//! The page's data, as `assets/data.js` describes it. Rows are arrays, since field names would double its size.

use std::collections::BTreeSet;

use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::texts::Table;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    pub caveats: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clusters: Option<Value>,
    pub edges: Vec<[usize; 4]>,
    pub findings: Vec<FindingRow>,
    pub hidden: Vec<HiddenRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub homes: Option<Vec<usize>>,
    pub lists: Table<Members>,
    pub nodes: Vec<NodeRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only_cluster: Option<Value>,
    pub only_vhost: Option<String>,
    pub sentences: Table<Vec<usize>>,
    pub strings: Table<String>,
    pub title: String,
    pub version: Option<String>,
    pub vhosts: Vec<String>,
}

/// The objects of a list.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Members {
    pub nodes: BTreeSet<usize>,
    /// The sentences that name those that are not drawn as nodes, such as shovels.
    pub others: BTreeSet<usize>,
}

pub struct NodeRow {
    pub kind: usize,
    pub vhost: usize,
    pub name: usize,
    pub type_name: usize,
    pub lines: Vec<usize>,
    pub exists: bool,
    pub extras: Option<Value>,
}

impl Serialize for NodeRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = serializer.serialize_seq(None)?;
        for string in [self.kind, self.vhost, self.name, self.type_name] {
            row.serialize_element(&string)?;
        }
        row.serialize_element(&self.lines)?;
        row.serialize_element(&u8::from(self.exists))?;
        if let Some(extras) = &self.extras {
            row.serialize_element(extras)?;
        }
        row.end()
    }
}

/// Declares a struct that serialises as the array of its fields.
macro_rules! row {
    ($name:ident { $($field:ident: $type:ty,)* }) => {
        pub struct $name {
            $(pub $field: $type,)*
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                ($(&self.$field,)*).serialize(serializer)
            }
        }
    };
}

row!(FindingRow {
    rule: usize,
    severity: usize,
    message: usize,
    help: usize,
    nodes: Vec<usize>,
    vhosts: BTreeSet<usize>,
    location: Option<[usize; 2]>,
    headers: usize,
    hops: Vec<HopRow>,
    is_cut: bool,
    fingerprint: String,
    others: Vec<usize>,
    edits: Vec<usize>,
    clusters: Vec<usize>,
    items: Vec<usize>,
});

row!(HiddenRow {
    finding: FindingRow,
    by: usize,
    reasons: Vec<usize>,
});

row!(HopRow {
    parent: Option<usize>,
    node: Option<usize>,
    to: usize,
    cause: usize,
    because: usize,
    branch: usize,
    end: usize,
    detail: usize,
});
