//! Tolerant decoding. The broker writes `"undefined"` for a number, `[]` for an object, and sometimes a key twice.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_path_to_error::Segment;

/// Where and why decoding stopped.
#[derive(Debug)]
pub(crate) struct Undecodable {
    pub json_path: String,
    pub cause: String,
}

impl Undecodable {
    pub fn whole(cause: impl Into<String>) -> Self {
        Self { json_path: ".".into(), cause: cause.into() }
    }

    fn at(error: &serde_path_to_error::Error<serde_json::Error>) -> Self {
        // Serde quotes the value that it refused, and that may be a secret.
        let cause = error.inner().to_string();
        let cause = match cause.rsplit_once(", expected ") {
            Some((_, expected)) => format!("expected {expected}"),
            None => cause,
        };
        Self { json_path: error.path().to_string(), cause }
    }
}

pub(crate) type Decoded<T> = Result<T, Undecodable>;

/// Decodes all of the body or none of it. The second, slower attempt takes a repeated key, and says where it stops.
pub(crate) fn exact<T: DeserializeOwned>(body: &[u8]) -> Decoded<T> {
    serde_json::from_slice(body).or_else(|_| exact_value(&json(body)?))
}

pub(crate) fn exact_value<T: DeserializeOwned>(value: &Value) -> Decoded<T> {
    serde_path_to_error::deserialize(value).map_err(|error| Undecodable::at(&error))
}

/// Decodes an object. An optional field of an unexpected type is read as absent.
pub(crate) fn object<T: DeserializeOwned>(body: &[u8]) -> Decoded<T> {
    serde_json::from_slice(body).or_else(|_| without_odd_fields(json(body)?))
}

/// Decodes a list of objects.
pub(crate) fn list<T: DeserializeOwned>(body: &[u8]) -> Decoded<Vec<T>> {
    serde_json::from_slice(body).or_else(|_| items(json(body)?, ""))
}

/// Leaves out, with a warning, an item that lacks even its identity. A list of nothing else is an error.
pub(crate) fn items<T: DeserializeOwned>(list: Value, path: &str) -> Decoded<Vec<T>> {
    let Value::Array(items) = list else { return Err(Undecodable::whole("expected a list")) };
    let mut decoded = Vec::with_capacity(items.len());
    let mut first_failure = None;
    for (index, item) in items.into_iter().enumerate() {
        match without_odd_fields(item) {
            Ok(item) => decoded.push(item),
            Err(Undecodable { json_path, cause }) => {
                let json_path = format!("{path}[{index}].{json_path}").trim_end_matches('.').to_owned();
                tracing::warn!(json_path, cause, "left an unreadable object out of a listing");
                first_failure.get_or_insert(Undecodable { json_path, cause });
            }
        }
    }
    match first_failure {
        Some(failure) if decoded.is_empty() => Err(failure),
        _ => Ok(decoded),
    }
}

pub(crate) fn json(body: &[u8]) -> Decoded<Value> {
    serde_json::from_slice(body).map_err(|error| {
        Undecodable::whole(match body.trim_ascii_start().first() {
            None => "the body is empty".to_owned(),
            Some(b'<') => "the body is HTML, not JSON; is this the management API's URL?".to_owned(),
            Some(_) => format!("the body is not JSON: {}", syntax_error(&error)),
        })
    })
}

/// Serde's words for a syntax error, with the limit on nesting that they leave out.
pub(crate) fn syntax_error(error: &serde_json::Error) -> String {
    error.to_string().replace("recursion limit exceeded", "values are nested deeper than the limit of 128")
}

const MOST_ODD_FIELDS: usize = 64;

/// Decodes a value, and each time that fails removes the field at fault and tries again.
fn without_odd_fields<T: DeserializeOwned>(mut value: Value) -> Decoded<T> {
    let mut first_failure = None;
    for _ in 0..MOST_ODD_FIELDS {
        let error = match serde_path_to_error::deserialize(&value) {
            Ok(decoded) => return Ok(decoded),
            Err(error) => error,
        };
        first_failure.get_or_insert_with(|| Undecodable::at(&error));
        if remove(&mut value, &error.path().iter().collect::<Vec<_>>()).is_none() {
            break;
        }
    }
    Err(first_failure.unwrap_or_else(|| Undecodable::whole("too many fields have values of an unexpected type")))
}

fn remove(mut value: &mut Value, path: &[&Segment]) -> Option<Value> {
    let (last, parents) = path.split_last()?;
    for segment in parents {
        value = match segment {
            Segment::Map { key } => value.get_mut(key)?,
            Segment::Seq { index } => value.get_mut(index)?,
            _ => return None,
        };
    }
    match (value, last) {
        (Value::Object(fields), Segment::Map { key }) => fields.remove(key),
        (Value::Array(items), Segment::Seq { index }) if *index < items.len() => Some(items.remove(*index)),
        _ => None,
    }
}

/// For `deserialize_with`: reads `null` as the default.
pub(crate) fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// For `deserialize_with`: reads tags from a list, or from comma-separated text.
pub(crate) fn tags<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(from)? {
        Value::Null => Ok(Vec::new()),
        Value::String(text) => {
            Ok(text.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(String::from).collect())
        }
        list => Vec::deserialize(list).map_err(serde::de::Error::custom),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Deserialize, PartialEq)]
    struct Thing {
        name: String,
        port: Option<u16>,
    }

    #[test]
    fn an_odd_object_does_not_lose_the_listing() {
        let body = br#"[{"name":"a","port":"undefined"},{"name":"b","port":1,"port":2},[],{"port":3}]"#;
        let expected = [Thing { name: "a".into(), port: None }, Thing { name: "b".into(), port: Some(2) }];
        assert_eq!(list::<Thing>(body).unwrap(), expected);
    }

    #[test]
    fn a_failure_names_the_place_and_not_the_value() {
        let failure = list::<Thing>(br#"[{"name":["hunter2"]}]"#).unwrap_err();
        assert_eq!((&*failure.json_path, &*failure.cause), ("[0].name", "expected a string"));
    }
}
