//! How one object differs, and the words for it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::object::Object;
use crate::model::ObjectId;
use crate::redact::{self, REDACTED};

/// One object's part in a plan. It holds no secret.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// What is done to it.
    pub action: Action,
    /// The object.
    pub object: ObjectId,
    /// The fields that differ.
    pub fields: Vec<FieldChange>,
    /// What else a reviewer should know.
    pub notes: Vec<Note>,
}

/// The kinds of [`Change`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// It does not exist yet.
    Create,
    /// It changes in place.
    Update,
    /// It cannot change in place, so it is deleted and created again.
    Replace,
    /// It is pruned.
    Delete,
}

/// One field's old and new value. Where only a secret differs, the two look the same.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FieldChange {
    /// Such as `durable` or `arguments.x-message-ttl`.
    pub field: String,
    /// The value now, if there is one.
    pub from: Option<Value>,
    /// The value afterwards, if there is one.
    pub to: Option<Value>,
}

/// Something about a [`Change`] that its fields do not show. It displays and serialises as a sentence.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Note {
    /// Between its deletion and its declaration, the object takes no messages.
    UnroutedDuringSwap,
    /// The queue is migrated, and so keeps its messages and its bindings.
    Migrated,
    /// An earlier run was cut off while it kept this user from an exchange.
    LiftsFence,
    /// A deletion of the exchange of this name was cut off. Until this goes, that exchange cannot be declared.
    ClearsDeletionMark,
    /// A policy could do the same without replacing the object.
    PolicyWouldDo,
    /// It goes when this object is replaced, and is then made again.
    RestoredAfter(ObjectId),
    /// It goes when this object does.
    GoesWith(ObjectId),
}

/// What a plan could not compare. It displays and serialises as a sentence.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum NotCompared {
    /// The capture, or the user's view of the broker, would not show this object if it existed.
    Unseen(ObjectId),
    /// The secrets of this object.
    Secrets(ObjectId),
}

impl Change {
    pub(super) fn create(object: &Object) -> Self {
        Self::new(Action::Create, object.id(), differing_fields(&Value::Null, &object.body()))
    }

    pub(super) fn delete(object: &Object) -> Self {
        Self::new(Action::Delete, object.id(), differing_fields(&object.body(), &Value::Null))
    }

    pub(super) fn new(action: Action, object: ObjectId, fields: Vec<FieldChange>) -> Self {
        Self { action, object, fields, notes: Vec::new() }
    }

    /// Whether the object is deleted at some step.
    pub(super) fn removes(&self) -> bool {
        matches!(self.action, Action::Replace | Action::Delete) && !self.is_a_migration()
    }

    pub(super) fn is_a_migration(&self) -> bool {
        self.notes.contains(&Note::Migrated)
    }
}

/// The fields in which two bodies differ, with their secrets hidden.
pub(super) fn differing_fields(from: &Value, to: &Value) -> Vec<FieldChange> {
    let from = flatten(from);
    let to = flatten(to);
    let names: BTreeSet<&String> = from.keys().chain(to.keys()).collect();
    let mut fields = Vec::new();
    for name in names {
        match (from.get(name), to.get(name)) {
            (Some(old), Some(new)) if same(old, new) => {}
            (old, new) => fields.push(FieldChange {
                field: name.clone(),
                from: old.map(|value| hidden(name, value)),
                to: new.map(|value| hidden(name, value)),
            }),
        }
    }
    fields
}

/// Gives each argument or setting a name of its own, such as `arguments.x-expires`, and leaves out what is empty.
fn flatten(fields: &Value) -> BTreeMap<String, &Value> {
    let mut flat = BTreeMap::new();
    for (name, value) in fields.as_object().into_iter().flatten() {
        match value {
            Value::Object(inner) => flat.extend(inner.iter().map(|(key, value)| (format!("{name}.{key}"), value))),
            Value::Array(items) if items.is_empty() => {}
            Value::String(text) if text.is_empty() && name == "description" => {}
            _ => _ = flat.insert(name.clone(), value),
        }
    }
    flat
}

/// The broker gives an empty object back as an empty list.
fn same(a: &Value, b: &Value) -> bool {
    let is_empty = |value: &Value| *value == json!([]) || *value == json!({});
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, own)| b.get(key).is_some_and(|other| same(own, other)))
        }
        _ => a == b || (is_empty(a) && is_empty(b)),
    }
}

fn hidden(name: &str, value: &Value) -> Value {
    let mut field = json!({ name: value });
    redact::json(&mut field);
    // With no scheme, there is no telling which part of a URI is its login.
    let is_doubtful = name.ends_with("uri") && field[name].to_string().contains('@');
    if is_doubtful || name.starts_with("password") { REDACTED.into() } else { field[name].take() }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnroutedDuringSwap => f.write_str("publishes during the swap are not routed to it"),
            Self::Migrated => f.write_str("it is migrated, with its messages and its bindings"),
            Self::LiftsFence => f.write_str("an interrupted run left this permission restricted"),
            Self::ClearsDeletionMark => f.write_str("an interrupted deletion left this, which blocks the exchange"),
            Self::PolicyWouldDo => f.write_str("a policy could make this change in place"),
            Self::RestoredAfter(cause) => write!(f, "it is restored after {cause} is replaced"),
            Self::GoesWith(cause) => write!(f, "it goes with {cause}"),
        }
    }
}

impl fmt::Display for NotCompared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unseen(object) => write!(f, "{object}, which the user may not read"),
            Self::Secrets(object) => write!(f, "the secrets of {object}"),
        }
    }
}

impl Serialize for Note {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for NotCompared {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
