//! How one object differs.

use serde::Serialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

use super::object::{ObjectId, ObjectKind as Kind};
use super::state::merged;
use crate::api::password;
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
    pub notes: Vec<String>,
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

impl Change {
    pub(super) fn new(action: Action, object: &ObjectId, from: &Value, to: &Value) -> Self {
        let (from, to) = (flatten(from), flatten(to));
        let names: BTreeSet<_> = from.keys().chain(to.keys()).filter(|_| object.kind != Kind::Binding).collect();
        let differing =
            names.into_iter().filter(|name| !from.get(*name).zip(to.get(*name)).is_some_and(|(a, b)| same(a, b)));
        let field = |name: &String| {
            let [from, to] = [&from, &to].map(|side| side.get(name).map(|value| hidden(name, value)));
            FieldChange { field: name.clone(), from, to }
        };
        Self { action, object: object.clone(), fields: differing.map(field).collect(), notes: Vec::new() }
    }
}

/// What an object should be, once all that the file leaves open has been taken from the live one.
pub(super) fn completed(id: &ObjectId, wanted: &Value, live: &Value) -> Value {
    match id.kind {
        Kind::Vhost => merged(live, wanted),
        Kind::User => {
            let stored = |key: &str| live[key].as_str().unwrap_or_default();
            let is_kept = match wanted["password"].as_str() {
                Some(plain) => password::verify(plain, stored("password_hash"), stored("hashing_algorithm")),
                None => wanted["password_hash"].is_null() || wanted["password_hash"] == REDACTED,
            };
            if is_kept { merged(live, &json!({"tags": wanted["tags"]})) } else { wanted.clone() }
        }
        _ => wanted.clone(),
    }
}

/// The fields as a capture would hold them.
pub(super) fn without_secrets(id: &ObjectId, fields: &Value) -> Value {
    let mut fields = fields.clone();
    match id.kind {
        Kind::User => fields = json!({"tags": fields["tags"]}),
        Kind::Parameter | Kind::GlobalParameter => redact::json(&mut fields),
        _ => redact::uris(&mut fields),
    }
    fields
}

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
