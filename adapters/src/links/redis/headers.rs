//! Headers in kombu's JSON, which marks bytes and times as `{"__type__": …, "__value__": …}`.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use lagomorph_core::{Error, Result};
use serde_json::{Map, Value, json};

use crate::channel::{FieldValue, Table, escaped};

const TYPE: &str = "__type__";
const VALUE: &str = "__value__";
/// The marks that kombu reads, and that stay tables here. Its consumer fails on one that it does not know.
const PASSED_THROUGH: [&str; 5] = ["date", "datetime", "decimal", "time", "uuid"];
const UTC: &str = "+00:00";
const DEEPEST: usize = 32;
/// The end of the year 9999, which is Python's last.
const LAST_SECOND: u64 = 253_402_300_799;

/// Refuses what would not come back as it is.
pub fn encode(headers: &Table) -> Result<Map<String, Value>> {
    // RabbitMQ also routes by the keys in these.
    if let Some(name) = ["CC", "BCC"].into_iter().find(|name| headers.get(name).is_some()) {
        return Err(Error::InvalidInput(format!("Redis cannot honour the header `{name}`")));
    }
    encode_table(headers, 0).map_err(|cause| Error::InvalidInput(format!("Redis cannot carry the header {cause}")))
}

fn encode_table(table: &Table, depth: usize) -> Result<Map<String, Value>, String> {
    let mut fields = Map::new();
    for (name, value) in table.entries() {
        let name = str::from_utf8(name).map_err(|_| format!("`{}`: its name is not UTF-8", escaped(name)))?;
        let value = encode_value(&value, depth + 1).map_err(|cause| format!("`{name}`: {cause}"))?;
        fields.entry(name).or_insert(value);
    }
    if is_marked(&fields) && !PASSED_THROUGH.iter().any(|kind| fields[TYPE] == *kind) {
        return Err(format!("`{TYPE}`: kombu would take it, with `{VALUE}`, for a type of its own"));
    }
    Ok(fields)
}

fn encode_value(value: &FieldValue, depth: usize) -> Result<Value, String> {
    let marked = |kind: &str, text: String| json!({ TYPE: kind, VALUE: text });
    Ok(match value {
        _ if depth > DEEPEST => return Err(format!("it is nested more than {DEEPEST} deep")),
        FieldValue::Decimal { .. } => return Err("it is a decimal".into()),
        FieldValue::Float(_) | FieldValue::Double(_) if value.to_json().is_null() => {
            return Err("it is not a finite number".into());
        }
        FieldValue::Timestamp(seconds) if *seconds > LAST_SECOND => return Err("it is after the year 9999".into()),
        FieldValue::Timestamp(seconds) => marked("datetime", time_text(*seconds)),
        FieldValue::Text(bytes) if str::from_utf8(bytes).is_ok() => value.to_json(),
        FieldValue::Text(bytes) | FieldValue::Bytes(bytes) => marked("base64", BASE64_STANDARD.encode(bytes)),
        FieldValue::Array(items) => {
            items.iter().map(|item| encode_value(&item, depth + 1)).collect::<Result<_, _>>()?
        }
        FieldValue::Table(table) => encode_table(table, depth)?.into(),
        plain => plain.to_json(),
    })
}

fn time_text(seconds: u64) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
    humantime::format_rfc3339_seconds(time).to_string().replace('Z', UTC)
}

pub fn decode(fields: &Map<String, Value>) -> Result<Table> {
    let mut table = Table::default();
    for (name, json) in fields {
        table.push(name, &decode_value(json)?)?;
    }
    Ok(table)
}

fn decode_value(json: &Value) -> Result<FieldValue> {
    match json {
        Value::Array(items) => Ok(FieldValue::Array(items.iter().map(decode_value).collect::<Result<_>>()?)),
        Value::Object(fields) => decode_marked(fields).map_or_else(|| decode(fields).map(FieldValue::Table), Ok),
        // AMQP has no whole number of this size.
        Value::Number(number) if number.is_u64() && !number.is_i64() => Ok(FieldValue::text(number.to_string())),
        plain => FieldValue::from_json(plain),
    }
}

/// The value that a mark stands for, if AMQP has such a type.
fn decode_marked(fields: &Map<String, Value>) -> Option<FieldValue> {
    let text = fields.get(VALUE).filter(|_| is_marked(fields))?.as_str()?;
    match fields.get(TYPE)?.as_str()? {
        "bytes" => Some(FieldValue::Bytes(text.into())),
        "base64" => BASE64_STANDARD.decode(text).ok().map(FieldValue::Bytes),
        "datetime" => {
            let time = humantime::parse_rfc3339(&text.replace(UTC, "Z")).ok()?;
            let seconds = time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs();
            (seconds <= LAST_SECOND && time_text(seconds) == text).then_some(FieldValue::Timestamp(seconds))
        }
        _ => None,
    }
}

fn is_marked(fields: &Map<String, Value>) -> bool {
    fields.len() == 2 && fields.contains_key(TYPE) && fields.contains_key(VALUE)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(value: &FieldValue) -> Table {
        let mut table = Table::default();
        table.insert("h", value).unwrap();
        table
    }

    #[test]
    fn types_that_json_lacks_come_back() {
        let inner = [FieldValue::Bytes(vec![0xff, 0]), FieldValue::Timestamp(0), FieldValue::Timestamp(LAST_SECOND)];
        let table = holding(&FieldValue::Array(inner.into_iter().collect()));
        assert!(decode(&encode(&table).unwrap()).unwrap() == table);
    }

    #[test]
    fn what_would_not_come_back_is_refused_by_name() {
        let deep = (0..40).fold(FieldValue::Void, |inner, _| FieldValue::Array([inner].into_iter().collect()));
        let marked = FieldValue::from_json(&json!({TYPE: "mine", VALUE: 1})).unwrap();
        let decimal = FieldValue::Decimal { scale: 1, digits: 5 };
        for value in [FieldValue::Double(f64::NAN), FieldValue::Timestamp(u64::MAX), decimal, deep, marked] {
            assert!(encode(&holding(&value)).unwrap_err().to_string().contains("header `h`"));
        }
    }
}
