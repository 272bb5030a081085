//! Field tables, which hold headers and arguments, and their JSON form.
//!
//! A table keeps its bytes and reads a value only when asked. So the entries that nobody changes leave as they came,
//! in their order and with their types.

use std::hash::{BuildHasher, Hash};

use base64::prelude::{BASE64_STANDARD, Engine};
use lagomorph_core::{Error, Result};
use serde_json::{Map, Value, json};

use super::codec::{Decoder, Encoder, ShortBytes, escaped, malformed};

/// A publisher can nest values deeply enough to overflow the stack. Below this depth, JSON shows their bytes.
const DEEPEST: usize = 32;

/// Named values.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Table(Vec<u8>);

/// Values in a row.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Array(Vec<u8>);

/// A value in a table or an array.
#[derive(Clone, PartialEq)]
pub enum FieldValue {
    Void,
    Bool(bool),
    /// An integer of any width. It is written with 64 bits.
    Integer(i64),
    Float(f32),
    Double(f64),
    Decimal {
        scale: u8,
        digits: u32,
    },
    /// Seconds since 1970.
    Timestamp(u64),
    /// What AMQP calls a string, which need not be UTF-8.
    Text(Vec<u8>),
    Bytes(Vec<u8>),
    Array(Array),
    Table(Table),
}

/// One entry of a table.
struct Entry<'a> {
    name: &'a [u8],
    value: FieldValue,
    /// The name and the value, as they are on the wire.
    encoded: &'a [u8],
}

impl Table {
    pub fn from_wire(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }

    pub fn as_wire(&self) -> &[u8] {
        &self.0
    }

    /// The entries, up to any that cannot be read.
    fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut decoder = Decoder::new(&self.0);
        std::iter::from_fn(move || {
            let before = decoder.rest();
            if before.is_empty() {
                return None;
            }
            let name = decoder.short_slice().ok()?;
            let value = FieldValue::decode(&mut decoder).ok()?;
            Some(Entry { name, value, encoded: &before[..before.len() - decoder.rest().len()] })
        })
    }

    /// Each name with its value.
    pub fn entries(&self) -> impl Iterator<Item = (&[u8], FieldValue)> {
        self.iter().map(|entry| (entry.name, entry.value))
    }

    pub fn get(&self, name: &str) -> Option<FieldValue> {
        self.iter().find(|entry| entry.name == name.as_bytes()).map(|entry| entry.value)
    }

    /// A hash of every entry but the named one. It ignores their order, since the broker may sort them.
    pub fn hash_without(&self, name: &str) -> u64 {
        let mut sum = 0_u64;
        for entry in self.iter().filter(|entry| entry.name != name.as_bytes()) {
            sum = sum.wrapping_add(hash_of(entry.encoded));
        }
        sum
    }

    /// Sets a value, in place of any of that name.
    pub fn insert(&mut self, name: &str, value: &FieldValue) -> Result<()> {
        let entry = value.encode(Encoder::default().short(&ShortBytes::new(name)?));
        self.retain(|other| other != name.as_bytes());
        self.0.extend_from_slice(entry.bytes());
        Ok(())
    }

    /// Adds a value under a name that the table does not have yet.
    pub fn push(&mut self, name: &str, value: &FieldValue) -> Result<()> {
        self.0.extend_from_slice(value.encode(Encoder::default().short(&ShortBytes::new(name)?)).bytes());
        Ok(())
    }

    /// Keeps the entries whose names pass, and whatever cannot be read.
    pub fn retain(&mut self, is_wanted: impl Fn(&[u8]) -> bool) {
        let mut kept = Vec::with_capacity(self.0.len());
        let mut read = 0;
        for entry in self.iter() {
            read += entry.encoded.len();
            if is_wanted(entry.name) {
                kept.extend_from_slice(entry.encoded);
            }
        }
        kept.extend_from_slice(&self.0[read..]);
        self.0 = kept;
    }

    pub fn from_json<'a>(fields: impl IntoIterator<Item = (&'a String, &'a Value)>) -> Result<Self> {
        let mut encoder = Encoder::default();
        for (name, json) in fields {
            encoder = FieldValue::from_json(json)?.encode(encoder.short(&ShortBytes::new(name)?));
        }
        Ok(Self(encoder.finish()))
    }

    /// The same table, with each whole number at its top in no more bytes than it needs, and in no fewer than `least`.
    pub fn with_narrow_integers(&self, least: usize) -> Self {
        let mut bytes = Vec::new();
        for entry in self.iter() {
            let FieldValue::Integer(number) = entry.value else {
                bytes.extend(entry.encoded);
                continue;
            };
            let fits = |width: usize| width >= least && number >> (8 * width - 1) == number >> 63;
            let widths = [(b'b', 1), (b's', 2), (b'I', 4)];
            let (letter, width) = widths.into_iter().find(|(_, width)| fits(*width)).unwrap_or((b'l', 8));
            bytes.extend(entry.encoded.iter().take(1 + entry.name.len()));
            bytes.push(letter);
            bytes.extend(number.to_be_bytes().iter().skip(8 - width));
        }
        Self(bytes)
    }

    /// A name that is not UTF-8 is [`escaped`], and such a value is [`text_or_base64`].
    pub fn to_json(&self) -> Map<String, Value> {
        self.render(text_or_base64, 0)
    }

    fn render(&self, text: fn(&[u8]) -> Value, depth: usize) -> Map<String, Value> {
        let mut fields = Map::new();
        for entry in self.iter() {
            // Of two entries with one name, the broker goes by the first.
            fields.entry(escaped(entry.name)).or_insert_with(|| entry.value.render(text, depth + 1));
        }
        fields
    }
}

impl Array {
    /// The values, up to any that cannot be read.
    pub fn iter(&self) -> impl Iterator<Item = FieldValue> {
        let mut decoder = Decoder::new(&self.0);
        std::iter::from_fn(move || if decoder.rest().is_empty() { None } else { FieldValue::decode(&mut decoder).ok() })
    }
}

impl FromIterator<FieldValue> for Array {
    fn from_iter<I: IntoIterator<Item = FieldValue>>(values: I) -> Self {
        Self(values.into_iter().fold(Encoder::default(), |encoder, value| value.encode(encoder)).finish())
    }
}

impl FieldValue {
    pub fn text(bytes: impl AsRef<[u8]>) -> Self {
        Self::Text(bytes.as_ref().to_vec())
    }

    /// The bytes of a string.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Text(bytes) | Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The values of an array. Anything else has none.
    pub fn items(&self) -> Vec<Self> {
        match self {
            Self::Array(array) => array.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// A value of a table. Anything else has none.
    pub fn get(&self, name: &str) -> Option<Self> {
        match self {
            Self::Table(table) => table.get(name),
            _ => None,
        }
    }

    /// The type letters are RabbitMQ's, which differ from those of the specification.
    fn decode(from: &mut Decoder<'_>) -> Result<Self> {
        Ok(match from.u8()? {
            b'V' => Self::Void,
            b't' => Self::Bool(from.u8()? != 0),
            b'b' => Self::Integer(i8::from_be_bytes(from.array()?).into()),
            b'B' => Self::Integer(from.u8()?.into()),
            b's' | b'U' => Self::Integer(i16::from_be_bytes(from.array()?).into()),
            b'u' => Self::Integer(from.u16()?.into()),
            b'I' => Self::Integer(i32::from_be_bytes(from.array()?).into()),
            b'i' => Self::Integer(from.u32()?.into()),
            b'l' | b'L' => Self::Integer(i64::from_be_bytes(from.array()?)),
            b'f' => Self::Float(f32::from_be_bytes(from.array()?)),
            b'd' => Self::Double(f64::from_be_bytes(from.array()?)),
            b'D' => Self::Decimal { scale: from.u8()?, digits: from.u32()? },
            b'T' => Self::Timestamp(from.u64()?),
            b'S' => Self::Text(from.long()?.to_vec()),
            b'x' => Self::Bytes(from.long()?.to_vec()),
            b'A' => Self::Array(Array(from.long()?.to_vec())),
            b'F' => Self::Table(Table::from_wire(from.long()?)),
            _ => return Err(malformed()),
        })
    }

    fn encode(&self, to: Encoder) -> Encoder {
        match self {
            Self::Void => to.u8(b'V'),
            Self::Bool(flag) => to.u8(b't').u8(u8::from(*flag)),
            Self::Integer(number) => to.u8(b'l').raw(&number.to_be_bytes()),
            Self::Float(number) => to.u8(b'f').raw(&number.to_be_bytes()),
            Self::Double(number) => to.u8(b'd').raw(&number.to_be_bytes()),
            Self::Decimal { scale, digits } => to.u8(b'D').u8(*scale).u32(*digits),
            Self::Timestamp(seconds) => to.u8(b'T').u64(*seconds),
            Self::Text(bytes) => to.u8(b'S').long(bytes),
            Self::Bytes(bytes) => to.u8(b'x').long(bytes),
            Self::Array(array) => to.u8(b'A').long(&array.0),
            Self::Table(table) => to.u8(b'F').long(&table.0),
        }
    }

    pub fn from_json(json: &Value) -> Result<Self> {
        Ok(match json {
            Value::Null => Self::Void,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => match (number.as_i64(), number.as_f64()) {
                (Some(whole), _) => Self::Integer(whole),
                (None, Some(fraction)) if number.is_f64() => Self::Double(fraction),
                _ => {
                    return Err(Error::InvalidInput(format!(
                        "{number} is too large for AMQP, whose whole numbers are signed and have \
                         64 bits; send it as text"
                    )));
                }
            },
            Value::String(text) => Self::text(text),
            Value::Array(items) => Self::Array(items.iter().map(Self::from_json).collect::<Result<_>>()?),
            Value::Object(fields) => Self::Table(Table::from_json(fields)?),
        })
    }

    /// A string that is not UTF-8 is [`text_or_base64`].
    pub fn to_json(&self) -> Value {
        self.render(text_or_base64, 0)
    }

    /// Every string stays a string, and is [`escaped`] if it must be.
    pub fn to_escaped_json(&self) -> Value {
        self.render(|bytes| escaped(bytes).into(), 0)
    }

    fn render(&self, text: fn(&[u8]) -> Value, depth: usize) -> Value {
        match self {
            Self::Void => Value::Null,
            Self::Bool(flag) => json!(flag),
            Self::Integer(number) => json!(number),
            Self::Float(number) => json!(number),
            Self::Double(number) => json!(number),
            Self::Decimal { scale, digits } => json!(f64::from(*digits) / 10f64.powi(i32::from(*scale))),
            Self::Timestamp(seconds) => json!(seconds),
            Self::Text(bytes) | Self::Bytes(bytes) => text(bytes),
            Self::Array(Array(bytes)) | Self::Table(Table(bytes)) if depth > DEEPEST => base64(bytes),
            Self::Array(array) => array.iter().map(|item| item.render(text, depth + 1)).collect(),
            Self::Table(table) => table.render(text, depth).into(),
        }
    }
}

/// A hash that is the same in every run of one build.
pub fn hash_of(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

/// A JSON string, or `{"base64": "…"}` for bytes that are not UTF-8.
pub fn text_or_base64(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| base64(bytes), Value::from)
}

fn base64(bytes: &[u8]) -> Value {
    json!({ "base64": BASE64_STANDARD.encode(bytes) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_leaves_the_other_entries_as_they_were() {
        let others = b"\x01zs\xff\xfe\x02\xff\x00S\x00\x00\x00\x01\x80\x01af\x7f\xc0\x00\x01";
        let mut table = Table::from_wire(&[b"\x03oldV".as_slice(), others].concat());
        table.retain(|name| name != b"old");
        table.insert("new", &FieldValue::Bool(true)).unwrap();
        assert_eq!(table.as_wire(), [others.as_slice(), b"\x03newt\x01"].concat());
        let shown = json!({"z": -2, "\\xff\0": {"base64": "gA=="}, "a": null, "new": true});
        assert_eq!(Value::from(table.to_json()), shown);
    }

    #[test]
    fn json_comes_back_the_same() {
        let json = json!({"a": [1, -2.5, null, {"b": "é"}], "c": false, "d": i64::MIN});
        assert_eq!(FieldValue::from_json(&json).unwrap().to_json(), json);
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        let nest = |inner, _| FieldValue::Array(Array::from_iter([inner]));
        let deep = (0..20_000).fold(FieldValue::Void, nest);
        assert!(deep.to_json().to_string().contains("base64"));
    }
}
