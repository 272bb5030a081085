//! A JSON value that borrows from its text, and a reader that hands over long sections one entry at a time.

use std::borrow::Cow;
use std::{fmt, mem};

use lagomorph_core::model::Section;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Number, Value};

const KEY_IS_NO_SCALAR: &str = "a key is a list or a map; a placeholder such as `{{ name }}` needs quotes";
const USUAL_FIELDS: usize = 8;

/// A key of an object, and its value.
pub(super) type Member<'a> = (Cow<'a, str>, Json<'a>);

#[derive(Debug, Clone, Hash)]
pub(super) enum Json<'a> {
    Null,
    Bool(bool),
    Number(Number),
    Text(Cow<'a, str>),
    List(Vec<Json<'a>>),
    Object(Vec<Member<'a>>),
}

impl<'a> Json<'a> {
    pub fn members(&self) -> &[Member<'a>] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.members().iter().map(|(key, _)| &**key)
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.members().iter().rev().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// A field, or `null` if there is none.
    #[inline]
    pub fn at(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&Json::Null)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    #[inline]
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_text()
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether it is one of the broker's three spellings of an empty object.
    pub fn is_blank(&self) -> bool {
        match self {
            Self::Null => true,
            Self::List(items) => items.is_empty(),
            Self::Object(members) => members.is_empty(),
            _ => false,
        }
    }

    pub fn equals(&self, other: &Value) -> bool {
        match self {
            // Text is by far the commonest value, and comparing it needs no copy.
            Self::Text(text) => other.as_str() == Some(text),
            _ => self.to_value() == *other,
        }
    }

    pub fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Number(number) => number.clone().into(),
            Self::Text(text) => (**text).into(),
            Self::List(items) => items.iter().map(Self::to_value).collect(),
            Self::Object(fields) => fields.iter().map(|(key, value)| (&**key, value.to_value())).collect(),
        }
    }
}

/// Reads any value. The entries of sections go to the sink, and leave an empty list behind.
pub(super) enum Reader<'s, 'de> {
    Whole,
    Document(Sink<'s, 'de>),
    Section(Section, Sink<'s, 'de>),
}

/// Is shown the entries of a document's sections, in their order.
type Sink<'s, 'de> = &'s mut dyn FnMut(Section, &Json<'de>);

impl<'de> Deserialize<'de> for Json<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Reader::Whole.deserialize(deserializer)
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_, 'de> {
    type Value = Json<'de>;

    fn deserialize<D: Deserializer<'de>>(mut self, deserializer: D) -> Result<Json<'de>, D::Error> {
        let mut value = Json::Null;
        self.filling(&mut value).deserialize(deserializer)?;
        Ok(value)
    }
}

impl<'s, 'de> Reader<'s, 'de> {
    fn filling<'r>(&'r mut self, slot: &'r mut Json<'de>) -> Filler<'r, 's, 'de> {
        Filler { reader: self, slot }
    }

    /// The reader for the value of one of an object's keys.
    #[inline]
    pub fn below(&mut self, key: &str) -> Reader<'_, 'de> {
        let Self::Document(sink) = self else { return Reader::Whole };
        match Section::named(key) {
            Some(section) => Reader::Section(section, *sink),
            None if key == "definitions" => Reader::Document(*sink),
            None => Reader::Whole,
        }
    }
}

/// Writes a value where it is to stay. Handing each one up through the parser's calls would copy it at every level.
struct Filler<'r, 's, 'de> {
    reader: &'r mut Reader<'s, 'de>,
    slot: &'r mut Json<'de>,
}

impl<'de> Filler<'_, '_, 'de> {
    #[inline]
    fn fill<E>(self, value: Json<'de>) -> Result<(), E> {
        let earlier = mem::replace(self.slot, value);
        // Nearly every value is one of these, which own nothing and so need no call to drop them.
        if matches!(earlier, Json::Text(Cow::Borrowed(_)) | Json::Bool(_) | Json::Null) {
            mem::forget(earlier);
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Filler<'_, '_, 'de> {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Filler<'_, '_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.fill(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.fill(Json::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.fill(Json::Number(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.fill(Json::Number(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.fill(Number::from_f64(value).map_or(Json::Null, Json::Number))
    }

    #[inline]
    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<(), E> {
        self.fill(Json::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.fill(Json::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let mut items = Vec::new();
        let mut item = Json::Null;
        while list.next_element_seed(Reader::Whole.filling(&mut item))?.is_some() {
            match self.reader {
                Reader::Section(section, sink) => sink(*section, &item),
                _ => items.push(mem::replace(&mut item, Json::Null)),
            }
        }
        self.fill(Json::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        // The entries of a section take turns in one slot, so each writes over the lists of the one before.
        let mut members = if let Json::Object(earlier) = self.slot { mem::take(earlier) } else { Vec::new() };
        let mut count = 0;
        let mut written_key = Json::Null;
        while object.next_key_seed(Reader::Whole.filling(&mut written_key))?.is_some() {
            if count == members.len() {
                members.reserve(if count == 0 { USUAL_FIELDS } else { 1 });
                members.push((Cow::Borrowed(""), Json::Null));
            }
            let (key, value) = &mut members[count];
            count += 1;
            *key = match written_key {
                Json::Text(Cow::Borrowed(key)) => Cow::Borrowed(key),
                _ => Cow::Owned(key_as_text(&written_key)?),
            };
            object.next_value_seed(self.reader.below(key).filling(value))?;
        }
        members.truncate(count);
        self.fill(Json::Object(members))
    }
}

/// YAML allows any value as a key.
fn key_as_text<E: Error>(key: &Json<'_>) -> Result<String, E> {
    match key {
        Json::Text(text) => Ok(text.to_string()),
        // Spelt as text, keys within keys would double in length at each level.
        Json::List(_) | Json::Object(_) => Err(E::custom(KEY_IS_NO_SCALAR)),
        scalar => Ok(scalar.to_value().to_string()),
    }
}
