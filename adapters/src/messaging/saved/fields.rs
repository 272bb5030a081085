//! Header values as JSON, from which the same bytes can be made again.
//!
//! What JSON has a type for is written plainly. Any other value is an object whose one key names its type.

use std::collections::HashSet;

use lagomorph_core::{Error, Result};
use serde_json::Number;

use super::json::{BASE64, Damage, Json, short_bytes};
use crate::channel::{Decoder, Encoder, Table};

/// Readers of JSON limit its depth, so what is nested deeper than this is written as its bytes.
const DEEPEST: usize = 24;

/// One of AMQP's types of whole number.
struct Whole {
    tag: &'static str,
    letter: u8,
    bytes: usize,
    is_signed: bool,
}

const INT64: Whole = Whole { tag: "int64", letter: b'l', bytes: 8, is_signed: true };
const WHOLES: [Whole; 8] = [
    Whole { tag: "int8", letter: b'b', bytes: 1, is_signed: true },
    Whole { tag: "uint8", letter: b'B', bytes: 1, is_signed: false },
    Whole { tag: "int16", letter: b's', bytes: 2, is_signed: true },
    Whole { tag: "uint16", letter: b'u', bytes: 2, is_signed: false },
    Whole { tag: "int32", letter: b'I', bytes: 4, is_signed: true },
    Whole { tag: "uint32", letter: b'i', bytes: 4, is_signed: false },
    INT64,
    Whole { tag: "timestamp", letter: b'T', bytes: 8, is_signed: false },
];

impl Whole {
    fn least(&self) -> i128 {
        if self.is_signed { -(self.count() / 2) } else { 0 }
    }

    fn most(&self) -> i128 {
        self.least() + self.count() - 1
    }

    /// How many numbers it can hold.
    fn count(&self) -> i128 {
        1 << (8 * self.bytes)
    }

    fn to_json(&self, from: &mut Decoder<'_>) -> Result<Json> {
        let mut number = 0;
        for _ in 0..self.bytes {
            number = number << 8 | i128::from(from.u8()?);
        }
        if number > self.most() {
            number -= self.count();
        }
        Ok(match Json::whole(number) {
            plain @ Json::Number(_) if self.letter == INT64.letter => plain,
            other => Json::tagged(self.tag, other),
        })
    }

    fn encode(&self, json: &Json, to: Encoder) -> Result<Encoder, Damage> {
        let bytes = json.to_whole(self.least(), self.most())?.to_be_bytes();
        Ok(to.u8(self.letter).raw(&bytes[bytes.len() - self.bytes..]))
    }
}

pub(super) fn headers_to_json(headers: &Table) -> Result<Json> {
    table_to_json(headers.as_wire(), 0)
}

/// An object, or a list of pairs if a name is repeated or is not UTF-8.
fn table_to_json(bytes: &[u8], depth: usize) -> Result<Json> {
    let mut from = Decoder::new(bytes);
    let mut entries = Vec::new();
    while !from.rest().is_empty() {
        entries.push((from.short_slice()?, value_to_json(&mut from, depth)?));
    }
    let mut seen = HashSet::new();
    if entries.iter().all(|(name, _)| str::from_utf8(name).is_ok() && seen.insert(*name)) {
        let named = entries.into_iter().map(|(name, value)| (String::from_utf8_lossy(name).into_owned(), value));
        return Ok(Json::Object(named.collect()));
    }
    Ok(Json::List(entries.into_iter().map(|(name, value)| Json::List(vec![Json::string(name), value])).collect()))
}

fn array_to_json(bytes: &[u8], depth: usize) -> Result<Json> {
    let mut from = Decoder::new(bytes);
    let mut items = Vec::new();
    while !from.rest().is_empty() {
        items.push(value_to_json(&mut from, depth)?);
    }
    Ok(Json::List(items))
}

fn value_to_json(from: &mut Decoder<'_>, depth: usize) -> Result<Json> {
    let before = from.rest();
    let readable = readable_value(from, depth)?;
    let encoded = &before[..before.len() - from.rest().len()];
    Ok(readable.unwrap_or_else(|| Json::tagged("raw", Json::base64(encoded))))
}

/// Reads one value. It is `None` if only its bytes can say exactly what it is.
fn readable_value(from: &mut Decoder<'_>, depth: usize) -> Result<Option<Json>> {
    let letter = from.u8()?;
    if let Some(whole) = WHOLES.iter().find(|whole| whole.letter == letter) {
        return whole.to_json(from).map(Some);
    }
    let fraction = |tag, number: f64| Number::from_f64(number).map(|finite| Json::tagged(tag, Json::Number(finite)));
    Ok(match letter {
        b'V' => Some(Json::Null),
        b't' => match from.u8()? {
            flag @ (0 | 1) => Some(Json::Bool(flag == 1)),
            _ => None,
        },
        b'S' => Some(Json::string(from.long()?)),
        b'x' => Some(Json::tagged("bytes", Json::base64(from.long()?))),
        b'f' => fraction("float", f32::from_be_bytes(from.array()?).into()),
        b'd' => fraction("double", f64::from_be_bytes(from.array()?)),
        b'D' => {
            let scale = Json::whole(from.u8()?.into());
            let digits = Json::whole(from.u32()?.into());
            Some(Json::tagged("decimal", Json::List(vec![digits, scale])))
        }
        b'A' | b'F' if depth >= DEEPEST => from.long().map(|_| None)?,
        b'A' => Some(array_to_json(from.long()?, depth + 1)?),
        b'F' => Some(Json::tagged("table", table_to_json(from.long()?, depth + 1)?)),
        // These are the specification's letters for two types that RabbitMQ has other letters for.
        b'U' => from.u16().map(|_| None)?,
        b'L' => from.u64().map(|_| None)?,
        _ => return Err(Error::InvalidInput("a header has a type that AMQP does not know".into())),
    })
}

pub(super) fn table_from_json(json: &Json) -> Result<Table, Damage> {
    let mut to = Encoder::default();
    match json {
        Json::Object(entries) => {
            for (name, value) in entries {
                to = encode_entry(name.as_bytes(), value, to)?;
            }
        }
        Json::List(pairs) => {
            for pair in pairs {
                let [name, value] = as_pair(pair).ok_or_else(not_a_table)?;
                to = encode_entry(&name.to_bytes()?, value, to)?;
            }
        }
        _ => return Err(not_a_table()),
    }
    Ok(Table::from_wire(to.bytes()))
}

fn not_a_table() -> Damage {
    Damage::new("must be an object, or a list of [name, value] pairs")
}

fn as_pair(json: &Json) -> Option<&[Json; 2]> {
    let Json::List(items) = json else { return None };
    items.as_slice().try_into().ok()
}

fn encode_entry(name: &[u8], value: &Json, to: Encoder) -> Result<Encoder, Damage> {
    let name = short_bytes(name).map_err(|damage| damage.inside("(a name)"))?;
    encode_value(value, to.short(&name)).map_err(|damage| damage.inside(name))
}

fn encode_value(json: &Json, to: Encoder) -> Result<Encoder, Damage> {
    match json {
        Json::Null => Ok(to.u8(b'V')),
        Json::Bool(flag) => Ok(to.u8(b't').u8(u8::from(*flag))),
        Json::Number(number) if number.is_f64() => encode_tagged("double", json, to),
        Json::Number(_) => INT64.encode(json, to),
        Json::Text(text) => Ok(to.u8(b'S').long(text.as_bytes())),
        Json::List(items) => {
            let mut array = Encoder::default();
            for (position, item) in items.iter().enumerate() {
                array = encode_value(item, array).map_err(|damage| damage.inside(position))?;
            }
            Ok(to.u8(b'A').long(array.bytes()))
        }
        Json::Object(_) => {
            let (tag, value) = json.as_tagged().ok_or_else(names_no_type)?;
            encode_tagged(tag, value, to)
        }
    }
}

fn encode_tagged(tag: &str, value: &Json, to: Encoder) -> Result<Encoder, Damage> {
    if let Some(whole) = WHOLES.iter().find(|whole| whole.tag == tag) {
        return whole.encode(value, to);
    }
    Ok(match tag {
        BASE64 => to.u8(b'S').long(&value.decode_base64()?),
        "bytes" => to.u8(b'x').long(&value.decode_base64()?),
        "table" => to.u8(b'F').long(table_from_json(value)?.as_wire()),
        "double" => to.u8(b'd').raw(&to_fraction(value)?.to_be_bytes()),
        "float" => match to_fraction(value)? as f32 {
            number if number.is_finite() => to.u8(b'f').raw(&number.to_be_bytes()),
            _ => return Err(Damage::new("is too large for a float")),
        },
        "decimal" => {
            let [digits, scale] = as_pair(value).ok_or_else(|| Damage::new("must be [digits, scale]"))?;
            to.u8(b'D').u8(scale.to_whole(0, u8::MAX.into())? as u8).u32(digits.to_whole(0, u32::MAX.into())? as u32)
        }
        "raw" => {
            let encoded = value.decode_base64()?;
            let mut from = Decoder::new(&encoded);
            if readable_value(&mut from, 0).is_err() || !from.rest().is_empty() {
                return Err(Damage::new("is not the bytes of one AMQP value"));
            }
            to.raw(&encoded)
        }
        _ => return Err(names_no_type()),
    })
}

fn to_fraction(json: &Json) -> Result<f64, Damage> {
    let number = if let Json::Number(number) = json { number.as_f64() } else { None };
    number.ok_or_else(|| Damage::new("must be a number"))
}

fn names_no_type() -> Damage {
    Damage::new(r#"is an object that names no type, as {"int32": 7} and {"table": {"a": 1}} do"#)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(wire: &[u8]) -> String {
        let text = serde_json::to_string(&table_to_json(wire, 0).unwrap()).unwrap();
        let read = table_from_json(&serde_json::from_str(&text).unwrap()).ok().unwrap();
        assert_eq!(read.as_wire(), wire, "{text}");
        text
    }

    #[test]
    fn names_keep_their_order_and_their_bytes() {
        assert_eq!(written(b"\x01zb\xff\x01aB\xff"), r#"{"z":{"int8":-1},"a":{"uint8":255}}"#);
        assert_eq!(written(b"\x01aV\x01at\x01"), r#"[["a",null],["a",true]]"#);
        assert_eq!(written(b"\x01\xffV"), r#"[[{"base64":"/w=="},null]]"#);
    }

    #[test]
    fn any_bits_come_back_in_each_type_of_a_fixed_size() {
        let mut random = fastrand::Rng::with_seed(7);
        let sizes = [("tbB", 1), ("suU", 2), ("Iif", 4), ("D", 5), ("lLTd", 8)];
        for (letters, size) in sizes {
            for letter in letters.bytes() {
                for _ in 0..500 {
                    let mut wire = vec![1, b'a', letter];
                    for _ in 0..size {
                        let any = random.u8(..);
                        wire.extend(random.choice([0, 0x7f, 0x80, 0xff, any]));
                    }
                    written(&wire);
                }
            }
        }
    }

    #[test]
    fn nesting_of_any_depth_comes_back() {
        let nest = |inner: Vec<u8>, _| Encoder::default().raw(b"\x01\xffF").long(&inner).finish();
        assert!(written(&(0..2_000).fold(Vec::new(), nest)).contains("raw"));
    }
}
