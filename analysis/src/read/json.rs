//! A JSON value that borrows from its text, and a reader that hands over long sections one entry at a time.

use std::borrow::Cow;
use std::fmt;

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

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.members().iter().rev().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// A field, or `null` if there is none.
    pub fn at(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&Json::Null)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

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
    Document(&'s mut dyn FnMut(Entry<'de>)),
    Section(Section, &'s mut dyn FnMut(Entry<'de>)),
}

pub(super) struct Entry<'de> {
    pub section: Section,
    pub value: Json<'de>,
}

impl<'de> Deserialize<'de> for Json<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Reader::Whole.deserialize(deserializer)
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_, 'de> {
    type Value = Json<'de>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Json<'de>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_, 'de> {
    type Value = Json<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Json<'de>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json<'de>, E> {
        Ok(Json::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json<'de>, E> {
        Ok(Json::Number(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json<'de>, E> {
        Ok(Json::Number(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json<'de>, E> {
        Ok(Number::from_f64(value).map_or(Json::Null, Json::Number))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Json<'de>, E> {
        Ok(Json::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json<'de>, E> {
        Ok(Json::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Json<'de>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(Reader::Whole)? {
            match &mut self {
                Self::Section(section, sink) => sink(Entry { section: *section, value: item }),
                _ => items.push(item),
            }
        }
        Ok(Json::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Json<'de>, A::Error> {
        let mut fields = Vec::new();
        while let Some(key) = object.next_key_seed(Reader::Whole)? {
            let key = match key {
                Json::Text(key) => key,
                // Spelt as text, keys within keys would double in length at each level.
                Json::List(_) | Json::Object(_) => return Err(A::Error::custom(KEY_IS_NO_SCALAR)),
                scalar => scalar.to_value().to_string().into(),
            };
            if fields.is_empty() {
                fields = Vec::with_capacity(USUAL_FIELDS);
            }
            let reader = match &mut self {
                Self::Document(sink) if key == "definitions" => Reader::Document(*sink),
                Self::Document(sink) => {
                    Section::named(&key).map_or(Reader::Whole, |section| Reader::Section(section, *sink))
                }
                _ => Reader::Whole,
            };
            fields.push((key, object.next_value_seed(reader)?));
        }
        Ok(Json::Object(fields))
    }
}
