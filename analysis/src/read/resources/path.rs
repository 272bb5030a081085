//! Values by their paths, such as `settings.0.durable`.

use serde_json::{Map, Value};

/// The value at a path, or `null`.
pub(in crate::read) fn get<'a>(root: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(root, step)
}

pub(in crate::read) fn step<'a>(value: &'a Value, key: &str) -> &'a Value {
    match (value, key.parse::<usize>()) {
        (Value::Array(_), Ok(position)) => &value[position],
        _ => &value[key],
    }
}

/// Makes the objects on the way. If something else is in the way, it stays, and is reported as it is.
pub(in crate::read) fn set(root: &mut Value, path: &str, value: Value) {
    let mut place = root;
    for key in path.split('.') {
        if place.is_null() {
            *place = Map::new().into();
        }
        let Value::Object(members) = place else { return };
        place = members.entry(key).or_insert(Value::Null);
    }
    *place = value;
}

/// Takes the value at a path out of its object.
pub(in crate::read) fn remove(root: &mut Value, path: &str) -> Option<Value> {
    match path.split_once('.') {
        Some((first, rest)) => remove(root.get_mut(first)?, rest),
        None => root.as_object_mut()?.remove(path),
    }
}

pub(in crate::read) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(in crate::read) fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Whether it is what a tool written in Go holds for a field that was not set, and leaves out as it sends it.
pub(in crate::read) fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
    }
}

/// Turns text that is a whole number into that number, and says whether it was one.
pub(in crate::read) fn make_whole_number(value: &mut Value) -> bool {
    let Some(number) = value.as_str().and_then(|text| text.parse::<i64>().ok()) else { return false };
    *value = number.into();
    true
}
