//! Definitions as a person would write them.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::model::{Definitions, Section};

/// What names an object comes first. Any other field follows, by its name.
const FIELD_ORDER: [&str; 18] = [
    "vhost",
    "component",
    "name",
    "user",
    "exchange",
    "source",
    "destination",
    "destination_type",
    "routing_key",
    "type",
    "durable",
    "description",
    "pattern",
    "apply-to",
    "priority",
    "configure",
    "write",
    "read",
];

/// Definitions without their defaults and their empty sections, to be serialised as JSON or YAML.
#[derive(Debug, Clone, PartialEq)]
pub struct Document(Vec<(Section, Vec<Entry>)>);

#[derive(Debug, Clone, PartialEq)]
struct Entry(Vec<(String, Value)>);

impl Document {
    pub(super) fn of(definitions: &Definitions) -> Self {
        let mut all = json!(definitions);
        let mut sections = Vec::new();
        for section in Section::ALL {
            let Value::Array(entries) = all[section.key()].take() else { continue };
            sections.push((section, Vec::from_iter(entries.into_iter().map(|entry| Entry::new(section, entry)))));
        }
        // A document with no section at all would not be taken for definitions.
        let is_empty = sections.iter().all(|(_, entries)| entries.is_empty());
        sections.retain(|(section, entries)| !entries.is_empty() || (is_empty && *section == Section::Vhosts));
        Self(sections)
    }
}

impl Entry {
    fn new(section: Section, entry: Value) -> Self {
        let mut fields = if let Value::Object(fields) = entry { Vec::from_iter(fields) } else { Vec::new() };
        fields.retain(|(name, value)| !is_default(section, name, value));
        fields.sort_by_key(|(name, _)| FIELD_ORDER.iter().position(|first| first == name).unwrap_or(FIELD_ORDER.len()));
        Self(fields)
    }
}

/// `durable` always stays, since tools disagree on its default. So do a user's tags, which an import needs.
fn is_default(section: Section, field: &str, value: &Value) -> bool {
    match field {
        "metadata" => true,
        "auto_delete" | "internal" => *value == false,
        "arguments" => *value == json!({}),
        "description" => *value == "",
        "tags" => section == Section::Vhosts && *value == json!([]),
        "default_queue_type" => *value == "classic",
        "apply-to" => *value == "all",
        "priority" => *value == 0,
        _ => false,
    }
}

impl Serialize for Document {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(section, entries)| (section.key(), entries)))
    }
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}
