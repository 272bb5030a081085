use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use crate::redact;

/// Named JSON values: arguments, a policy's definition, or the fields that a model does not know.
///
/// `Debug` hides secrets. The broker's `[]` and `null` are read as no fields.
#[derive(Clone, Default)]
pub struct Fields {
    parsed: Map<String, Value>,
    /// Stands in for `parsed` until something changes the fields.
    deferred: Option<Box<Deferred>>,
}

/// Fields that are parsed when they are first read.
#[derive(Clone)]
struct Deferred {
    /// A JSON object, and whatever follows it.
    json: Bytes,
    is_left_out: fn(&str) -> bool,
    parsed: OnceLock<Map<String, Value>>,
}

impl Fields {
    pub(super) fn deferred(json: Bytes, is_left_out: fn(&str) -> bool) -> Self {
        Self { parsed: Map::new(), deferred: Some(Box::new(Deferred { json, is_left_out, parsed: OnceLock::new() })) }
    }

    /// Sets one field.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<Value>) {
        self.insert(key.into(), value.into());
    }

    /// Whether there are no fields.
    pub fn is_empty(&self) -> bool {
        Map::is_empty(self)
    }
}

impl Deferred {
    /// Also leaves out a value that `Value` cannot hold, such as a number out of range.
    fn parse(&self) -> Map<String, Value> {
        let mut json = serde_json::Deserializer::from_slice(&self.json);
        let mut fields = BTreeMap::<String, &RawValue>::deserialize(&mut json).unwrap_or_default();
        fields.retain(|key, _| !(self.is_left_out)(key));
        fields.into_iter().filter_map(|(key, value)| Some((key, serde_json::from_str(value.get()).ok()?))).collect()
    }
}

impl Deref for Fields {
    type Target = Map<String, Value>;

    fn deref(&self) -> &Self::Target {
        self.deferred.as_ref().map_or(&self.parsed, |deferred| deferred.parsed.get_or_init(|| deferred.parse()))
    }
}

impl DerefMut for Fields {
    fn deref_mut(&mut self) -> &mut Self::Target {
        if let Some(deferred) = self.deferred.take() {
            self.parsed = deferred.parse();
        }
        &mut self.parsed
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Fields {}

impl From<Map<String, Value>> for Fields {
    fn from(fields: Map<String, Value>) -> Self {
        Self { parsed: fields, deferred: None }
    }
}

impl From<Fields> for Value {
    fn from(mut fields: Fields) -> Self {
        Self::Object(std::mem::take(&mut *fields))
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Map::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Value::deserialize(from)? {
            Value::Object(fields) => Ok(fields.into()),
            Value::Array(items) if items.is_empty() => Ok(Self::default()),
            Value::Null => Ok(Self::default()),
            _ => Err(serde::de::Error::custom("expected an object")),
        }
    }
}

impl fmt::Debug for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", redact::copy(self))
    }
}
