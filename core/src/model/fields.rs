//! Named JSON values, kept small enough for a million objects.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Index;
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::redact;

/// Named JSON values: arguments, a policy's definition, or the fields that a model does not know.
///
/// They are in the order of their names, and a clone shares them. `Debug` hides secrets. The broker's `[]` and `null`
/// are read as no fields.
#[derive(Clone, Default)]
pub struct Fields(Option<Arc<Store>>);

/// A name and its value.
type Field = (Arc<String>, Value);

/// Most queues of a large estate have some of these arguments, so one copy of each name serves them all.
static COMMON_NAMES: LazyLock<Vec<Arc<String>>> = LazyLock::new(|| {
    let names = [
        "x-queue-type",
        "x-dead-letter-exchange",
        "x-dead-letter-routing-key",
        "x-message-ttl",
        "x-delivery-limit",
        "x-max-length",
        "x-overflow",
    ];
    names.into_iter().map(|name| Arc::new(name.into())).collect()
});

fn shared(name: impl AsRef<str> + Into<String>) -> Arc<String> {
    let common = COMMON_NAMES.iter().find(|common| ***common == name.as_ref());
    common.cloned().unwrap_or_else(|| Arc::new(name.into()))
}

enum Store {
    Parsed { fields: Box<[Field]>, may_hold_a_uri: bool },
    Deferred(Box<Deferred>),
}

/// Fields that are parsed when they are first read.
struct Deferred {
    /// A JSON object, and whatever follows it.
    json: Bytes,
    is_left_out: fn(&str) -> bool,
    parsed: OnceLock<Fields>,
}

impl Fields {
    pub(crate) fn deferred(json: Bytes, is_left_out: fn(&str) -> bool) -> Self {
        let deferred = Deferred { json, is_left_out, parsed: OnceLock::new() };
        Self(Some(Arc::new(Store::Deferred(Box::new(deferred)))))
    }

    /// The value of one field.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_slice().iter().find(|(name, _)| **name == key).map(|(_, value)| value)
    }

    /// The value of one field, if it is text.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    /// Whether there is a field of this name.
    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Each name with its value.
    #[inline]
    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    /// Each name.
    pub fn keys(&self) -> impl Iterator<Item = &String> + Clone {
        self.iter().map(|(name, _)| name)
    }

    /// Each value.
    pub fn values(&self) -> impl Iterator<Item = &Value> + Clone {
        self.iter().map(|(_, value)| value)
    }

    /// How many fields there are.
    pub fn len(&self) -> usize {
        self.as_slice().len()
    }

    /// Whether there are no fields.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.as_slice().is_empty()
    }

    /// Whether some value [may hold a URI](redact::may_hold_a_uri), and so a password. It looks at none of them again.
    pub fn may_hold_a_uri(&self) -> bool {
        match self.0.as_deref() {
            None => false,
            Some(Store::Parsed { may_hold_a_uri, .. }) => *may_hold_a_uri,
            Some(Store::Deferred(deferred)) => deferred.parsed().may_hold_a_uri(),
        }
    }

    /// The fields as serde_json's own map.
    pub fn to_map(&self) -> Map<String, Value> {
        self.iter().map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// Sets one field.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<Value>) {
        self.extend([(key.into(), value.into())]);
    }

    /// Sets one field, and returns the value that it had.
    pub fn insert(&mut self, key: String, value: Value) -> Option<Value> {
        let old = self.get(&key).cloned();
        self.set(key, value);
        old
    }

    /// Removes one field, and returns its value.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        let old = self.get(key)?.clone();
        self.retain(|name, _| name != key);
        Some(old)
    }

    /// Keeps the fields that pass a test.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, &Value) -> bool) {
        *self = Self::sorted(self.as_slice().iter().filter(|(name, value)| keep(name, value)).cloned().collect());
    }

    fn sorted(mut fields: Vec<Field>) -> Self {
        if fields.is_empty() {
            return Self(None);
        }
        fields.reverse();
        fields.sort_by(|(a, _), (b, _)| a.cmp(b));
        fields.dedup_by(|(a, _), (b, _)| a == b);
        let may_hold_a_uri = fields.iter().any(|(_, value)| redact::may_hold_a_uri(value));
        Self(Some(Arc::new(Store::Parsed { fields: fields.into(), may_hold_a_uri })))
    }

    #[inline]
    fn as_slice(&self) -> &[Field] {
        match self.0.as_deref() {
            None => &[],
            Some(Store::Parsed { fields, .. }) => fields,
            Some(Store::Deferred(deferred)) => deferred.parsed().as_slice(),
        }
    }
}

impl Deferred {
    #[cold]
    fn parsed(&self) -> &Fields {
        self.parsed.get_or_init(|| self.parse())
    }

    /// Also leaves out a value that `Value` cannot hold, such as a number out of range.
    fn parse(&self) -> Fields {
        let mut json = serde_json::Deserializer::from_slice(&self.json);
        let mut fields = BTreeMap::<String, &RawValue>::deserialize(&mut json).unwrap_or_default();
        fields.retain(|key, _| !(self.is_left_out)(key));
        fields.into_iter().filter_map(|(key, value)| Some((key, serde_json::from_str(value.get()).ok()?))).collect()
    }
}

/// Of two fields with one name, the later counts.
impl<K: AsRef<str> + Into<String>> FromIterator<(K, Value)> for Fields {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(fields: I) -> Self {
        Self::sorted(fields.into_iter().map(|(name, value)| (shared(name), value)).collect())
    }
}

impl Extend<(String, Value)> for Fields {
    fn extend<I: IntoIterator<Item = (String, Value)>>(&mut self, fields: I) {
        let added = fields.into_iter().map(|(name, value)| (shared(name), value));
        *self = Self::sorted(self.as_slice().iter().cloned().chain(added).collect());
    }
}

impl<'a> IntoIterator for &'a Fields {
    type Item = (&'a String, &'a Value);
    type IntoIter = std::iter::Map<std::slice::Iter<'a, Field>, fn(&'a Field) -> Self::Item>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.as_slice().iter().map(|(name, value)| (&**name, value))
    }
}

/// A field that is absent reads as `null`.
impl Index<&str> for Fields {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        self.get(key).unwrap_or(&Value::Null)
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.as_slice(), other.as_slice()) || self.as_slice() == other.as_slice()
    }
}

impl Eq for Fields {}

/// JSON values have no order of their own, so fields that differ go by their text.
impl Ord for Fields {
    fn cmp(&self, other: &Self) -> Ordering {
        let text = |fields| serde_json::to_string(fields).unwrap_or_default();
        if self == other { Ordering::Equal } else { text(self).cmp(&text(other)) }
    }
}

impl PartialOrd for Fields {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Fields {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_slice().hash(state);
    }
}

impl From<Map<String, Value>> for Fields {
    fn from(fields: Map<String, Value>) -> Self {
        fields.into_iter().collect()
    }
}

impl From<Fields> for Value {
    fn from(fields: Fields) -> Self {
        Self::Object(fields.to_map())
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self)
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
