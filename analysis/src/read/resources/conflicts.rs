//! Resources that declare the same object.

use std::collections::hash_map::Entry;

use lagomorph_core::model::Section;
use serde_json::Value;

use super::{Resource, path};
use crate::remark::Slip;
use crate::text::{Map, Name};

/// Whichever comes first makes the object. So each later one is left out, with a slip if it differs.
pub(super) fn keep_first(resources: &mut [Resource]) {
    let mut firsts = Map::default();
    for position in 0..resources.len() {
        let Some(identity) = identity(&resources[position]) else { continue };
        let first = match firsts.entry(identity) {
            Entry::Occupied(known) => &resources[*known.get()],
            Entry::Vacant(place) => {
                place.insert(position);
                continue;
            }
        };
        let later = &resources[position];
        let field = differing_field(first, later).filter(|_| first.is_known() && later.is_known());
        let conflict = field.zip(later.subject()).map(|(field, subject)| {
            let word = later.anchor.schema.word_for(&field).unwrap_or_else(|| field.clone());
            (Slip::Conflict { subject, first: first.anchor.title(), later: later.anchor.title(), field: word }, field)
        });
        resources[position].slips.extend(conflict);
        resources[position].is_left_out = true;
    }
}

/// Two bindings cannot differ and be the same, so they have none.
fn identity(resource: &Resource) -> Option<(Section, [Name; 3])> {
    let (name, qualifier) = match resource.section {
        Section::Bindings => return None,
        Section::Permissions | Section::TopicPermissions => ("user", "exchange"),
        _ => ("name", "component"),
    };
    let is_named = resource.entry[name].is_string() && !resource.is_left_out;
    is_named.then(|| (resource.section, ["vhost", name, qualifier].map(|field| resource.text(field).into())))
}

fn differing_field(one: &Resource, other: &Resource) -> Option<String> {
    let [one, other] = [one, other].map(comparable);
    let mut fields = path::members(&one).chain(path::members(&other)).map(|(field, _)| field);
    let differs = |own: &Value, other: &Value| own != other && !(path::is_zero(own) && path::is_zero(other));
    let field = fields.find(|field| differs(&one[field], &other[field]))?;
    let mut keys = path::members(&one[field]).chain(path::members(&other[field])).map(|(key, _)| key);
    let key = keys.find(|key| one[field][key] != other[field][key]);
    Some(key.map_or_else(|| field.clone(), |key| format!("{field}.{key}")))
}

/// An entry without its secrets, and without the defaults that one resource may spell out and another not.
fn comparable(resource: &Resource) -> Value {
    let mut entry = resource.entry.clone();
    for (field, default) in [("arguments.x-queue-type", "classic"), ("apply-to", "all")] {
        if path::get(&entry, field) == default {
            path::remove(&mut entry, field);
        }
    }
    for secret in ["password", "password_hash", "hashing_algorithm"] {
        path::remove(&mut entry, secret);
    }
    entry
}
