//! The JSON of a saved message. Unlike `serde_json::Value`, it keeps the order of an object, which headers have.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Number;

use crate::channel::ShortBytes;

/// Tools that hold every number as a double, as `jq` does, would round one that is larger.
const LARGEST_EXACT: u128 = 1 << 53;
/// The tag of a string that is not UTF-8.
pub(super) const BASE64: &str = "base64";

pub(super) enum Json {
    Null,
    Bool(bool),
    Number(Number),
    Text(String),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

/// What is wrong with a value, and where. It quotes no value, since a message may hold anything.
pub(super) struct Damage {
    /// The names that lead to the value, innermost first.
    path: Vec<String>,
    problem: String,
}

impl Damage {
    pub fn new(problem: impl fmt::Display) -> Self {
        Self { path: Vec::new(), problem: problem.to_string() }
    }

    pub fn inside(mut self, name: impl fmt::Display) -> Self {
        self.path.push(name.to_string());
        self
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outermost_first: Vec<_> = self.path.iter().rev().map(String::as_str).collect();
        write!(f, "`{}` {}", outermost_first.join("."), self.problem)
    }
}

impl Json {
    /// An object whose only key says what its value is.
    pub fn tagged(tag: &str, value: Self) -> Self {
        Self::Object(vec![(tag.to_owned(), value)])
    }

    pub fn as_tagged(&self) -> Option<(&str, &Self)> {
        let Self::Object(entries) = self else { return None };
        let [(tag, value)] = &entries[..] else { return None };
        Some((tag, value))
    }

    /// A number, or its digits as text if it is too large to be safe as one.
    pub fn whole(number: i128) -> Self {
        match Number::from_i128(number) {
            Some(exact) if number.unsigned_abs() <= LARGEST_EXACT => Self::Number(exact),
            _ => Self::Text(number.to_string()),
        }
    }

    pub fn to_whole(&self, least: i128, most: i128) -> Result<i128, Damage> {
        let number = match self {
            Self::Number(number) => number.as_i128(),
            Self::Text(digits) => digits.parse().ok(),
            _ => None,
        };
        let in_range = number.filter(|number| (least..=most).contains(number));
        in_range.ok_or_else(|| Damage::new(format_args!("must be a whole number from {least} to {most}")))
    }

    pub fn base64(bytes: &[u8]) -> Self {
        Self::Text(BASE64_STANDARD.encode(bytes))
    }

    pub fn decode_base64(&self) -> Result<Vec<u8>, Damage> {
        let Self::Text(text) = self else { return Err(Damage::new("must be base64, as a string")) };
        BASE64_STANDARD.decode(text).map_err(|_| Damage::new("is not valid base64"))
    }

    /// A string, or `{"base64": "…"}` for bytes that are not UTF-8.
    pub fn string(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self::Text(text.to_owned()),
            Err(_) => Self::tagged(BASE64, Self::base64(bytes)),
        }
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>, Damage> {
        match (self, self.as_tagged()) {
            (Self::Text(text), _) => Ok(text.as_bytes().to_vec()),
            (_, Some((BASE64, encoded))) => encoded.decode_base64(),
            _ => Err(Damage::new(r#"must be a string, or {"base64": "…"}"#)),
        }
    }

    pub fn to_short_bytes(&self) -> Result<ShortBytes, Damage> {
        short_bytes(&self.to_bytes()?)
    }
}

pub(super) fn short_bytes(bytes: &[u8]) -> Result<ShortBytes, Damage> {
    let too_long = |_| Damage::new(format_args!("has {} bytes, and AMQP allows at most 255", bytes.len()));
    ShortBytes::new(bytes).map_err(too_long)
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => to.serialize_unit(),
            Self::Bool(flag) => to.serialize_bool(*flag),
            Self::Number(number) => number.serialize(to),
            Self::Text(text) => to.serialize_str(text),
            Self::List(items) => to.collect_seq(items),
            Self::Object(entries) => to.collect_map(entries.iter().map(|(name, value)| (name, value))),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(AnyJson)
    }
}

struct AnyJson;

impl<'de> Visitor<'de> for AnyJson {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json, E> {
        Ok(Json::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json, E> {
        Ok(Json::Number(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(Json::Number(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json, E> {
        Ok(Number::from_f64(number).map_or(Json::Null, Json::Number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(Json::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut from: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = from.next_element()? {
            items.push(item);
        }
        Ok(Json::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut from: A) -> Result<Json, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = from.next_entry()? {
            entries.push(entry);
        }
        Ok(Json::Object(entries))
    }
}
