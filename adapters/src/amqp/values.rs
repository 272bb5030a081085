//! Between JSON and AMQP's field values.

use base64::prelude::{BASE64_STANDARD, Engine};
use lagomorph_core::{Error, Result};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

/// lapin's own conversion panics on a long text.
pub(super) fn short(text: &str) -> Result<ShortString> {
    let too_long =
        |_| Error::InvalidInput(format!("AMQP allows a name, key or property 255 bytes, not {}", text.len()));
    ShortString::try_new(text).map_err(too_long)
}

pub(super) fn table(fields: &Map<String, Value>) -> Result<FieldTable> {
    let entries = fields.iter().map(|(key, json)| Ok((short(key)?, value(json)?)));
    Ok(entries.collect::<Result<BTreeMap<_, _>>>()?.into())
}

pub(super) fn value(json: &Value) -> Result<AMQPValue> {
    Ok(match json {
        Value::Null => AMQPValue::Void,
        Value::Bool(flag) => AMQPValue::Boolean(*flag),
        Value::Number(number) => match (number.as_i64(), number.as_f64()) {
            (Some(whole), _) => AMQPValue::LongLongInt(whole),
            (None, Some(fraction)) if number.is_f64() => AMQPValue::Double(fraction),
            _ => return Err(Error::InvalidInput(format!("{number} is too large for AMQP"))),
        },
        Value::String(text) => AMQPValue::LongString(text.as_str().into()),
        Value::Array(items) => AMQPValue::FieldArray(items.iter().map(value).collect::<Result<Vec<_>>>()?.into()),
        Value::Object(fields) => AMQPValue::FieldTable(table(fields)?),
    })
}

pub(super) fn fields(table: &FieldTable) -> Map<String, Value> {
    table.inner().iter().map(|(key, value)| (key.to_string(), json(value))).collect()
}

pub(super) fn json(value: &AMQPValue) -> Value {
    match value {
        AMQPValue::Void => Value::Null,
        AMQPValue::Boolean(flag) => json!(flag),
        AMQPValue::ShortShortInt(number) => json!(number),
        AMQPValue::ShortShortUInt(number) => json!(number),
        AMQPValue::ShortInt(number) => json!(number),
        AMQPValue::ShortUInt(number) => json!(number),
        AMQPValue::LongInt(number) => json!(number),
        AMQPValue::LongUInt(number) => json!(number),
        AMQPValue::LongLongInt(number) => json!(number),
        AMQPValue::Timestamp(seconds) => json!(seconds),
        AMQPValue::Float(number) => json!(number),
        AMQPValue::Double(number) => json!(number),
        AMQPValue::DecimalValue(number) => json!(f64::from(number.value) / 10f64.powi(number.scale.into())),
        AMQPValue::ShortString(text) => json!(text.as_str()),
        AMQPValue::LongString(bytes) => text_or_base64(bytes.as_bytes()),
        AMQPValue::ByteArray(bytes) => text_or_base64(bytes.as_slice()),
        AMQPValue::FieldArray(items) => items.as_slice().iter().map(json).collect(),
        AMQPValue::FieldTable(table) => fields(table).into(),
    }
}

pub(super) fn text_or_base64(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| json!({ "base64": BASE64_STANDARD.encode(bytes) }), Value::from)
}
