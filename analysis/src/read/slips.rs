//! Finds the slips in how a definitions file is written. Each becomes a remark, never a failed load.

use lagomorph_core::model::{Parameter, Place, Section, Subject, SubjectKind};
use lagomorph_core::rules::{Key, keys};

use super::json::Json;
use crate::remark::{Expected, Fault, Remark, Slip};
use crate::text::{Set, nearest};

const QUEUE_KEYS: [&str; 6] = ["vhost", "name", "durable", "auto_delete", "arguments", "type"];
const BINDING_KEYS: [&str; 6] = ["vhost", "source", "destination", "destination_type", "routing_key", "arguments"];

/// The first slip in an entry. `unreadable` is the fault that kept it out of the model, if one did.
pub(super) fn in_entry(section: Section, place: Place, entry: &Json<'_>, unreadable: Option<Fault>) -> Option<Remark> {
    let (slip, field) = match unreadable.or_else(|| check_form(section, entry).err()) {
        Some(fault) => {
            let misspelt = nearest(fault.field, entry.keys());
            (Slip::Unusable { section, fault, misspelt: misspelt.map(Into::into) }, misspelt.unwrap_or(fault.field))
        }
        None if has_only_usual_keys(section, entry) => return None,
        None => entry.keys().find_map(|key| Some((stray_key(section, entry, key)?, key)))?,
    };
    Some(Remark { slip, subject: subject(section, entry), place: Some(place), field: Some(field.into()) })
}

/// The sections that are repeated, misspelt or of the wrong shape.
pub(super) fn in_sections(root: &Json<'_>, source: u32) -> Vec<Remark> {
    let place = Some(Place { source, section: None, index: 0 });
    let mut remarks = Vec::new();
    let mut seen = Set::default();
    for (key, value) in root.members() {
        let is_repeated = !seen.insert(key);
        let slip = match (Section::named(key), value) {
            (Some(section), Json::List(_)) if is_repeated => Some(Slip::RepeatedSection(section)),
            (Some(_), Json::List(_) | Json::Null) => None,
            (Some(section), _) => Some(Slip::NotAList(section)),
            (None, Json::List(items)) if !items.is_empty() => unknown_section(key),
            (None, _) => None,
        };
        if let Some(slip) = slip {
            remarks.push(Remark { slip, subject: None, place, field: Some(key.to_string()) });
        }
    }
    remarks
}

fn unknown_section(key: &str) -> Option<Slip> {
    if let Some(meant) = nearest(key, Section::ALL.map(Section::key)).and_then(Section::named) {
        return Some(Slip::MisspeltSection { key: key.into(), meant });
    }
    matches!(key, "shovels" | "operator_policies" | "operator-policies").then(|| Slip::BelongsInParameters(key.into()))
}

/// What the broker refuses although its meaning is plain, so that the entry still counts in the topology.
pub(super) fn check_form(section: Section, entry: &Json<'_>) -> Result<(), Fault> {
    match section {
        Section::Queues => {
            require_unquoted(entry, "durable")?;
            require_unquoted(entry, "auto_delete")?;
            check_arguments(entry)
        }
        Section::Exchanges | Section::Bindings => check_arguments(entry),
        Section::Users => {
            let has_only_numbers =
                entry.at("limits").members().iter().all(|(_, limit)| matches!(limit, Json::Number(_)));
            require(has_only_numbers, Expected::ObjectOfNumbers.at("limits"))?;
            require(entry.has("tags"), Expected::List.at("tags"))
        }
        Section::Policies => check_policy(entry),
        Section::Parameters if entry.text("component") == Some(Parameter::OPERATOR_POLICY) => {
            // An import gives a default priority to a policy, but not to an operator policy.
            require(entry.at("value").has("priority"), Expected::Number.at("priority"))?;
            check_policy(entry.at("value"))
        }
        _ => Ok(()),
    }
}

fn check_arguments(entry: &Json<'_>) -> Result<(), Fault> {
    require(!entry.get("arguments").is_some_and(holds_null), Expected::ObjectWithoutNull.at("arguments"))
}

fn check_policy(body: &Json<'_>) -> Result<(), Fault> {
    require(!body.get("priority").is_some_and(Json::is_null), Expected::Number.at("priority"))?;
    require(body.get("apply-to").is_none_or(|kind| kind.as_text().is_some()), Expected::Text.at("apply-to"))
}

pub(super) fn require_unquoted(entry: &Json<'_>, key: &'static str) -> Result<(), Fault> {
    require(matches!(entry.get(key), None | Some(Json::Bool(_))), Expected::UnquotedFlag.at(key))
}

pub(super) fn require(holds: bool, otherwise: Fault) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn holds_null(value: &Json<'_>) -> bool {
    value.is_null()
        || value.items().iter().any(holds_null)
        || value.members().iter().any(|(_, member)| holds_null(member))
}

/// A quick test for the long sections. The compiler knows these lists, and so compares with no call.
fn has_only_usual_keys(section: Section, entry: &Json<'_>) -> bool {
    match section {
        Section::Queues => entry.keys().all(|key| QUEUE_KEYS.into_iter().any(|known| known == key)),
        Section::Bindings => entry.keys().all(|key| BINDING_KEYS.into_iter().any(|known| known == key)),
        _ => false,
    }
}

/// A key that was plainly meant to do something. Comments, and the further fields of a listing, are left alone.
fn stray_key(section: Section, entry: &Json<'_>, key: &str) -> Option<Slip> {
    let known: &[&'static str] = match section {
        Section::Queues => &QUEUE_KEYS,
        Section::Exchanges => &["vhost", "name", "type", "durable", "auto_delete", "internal", "arguments"],
        Section::Bindings => &BINDING_KEYS,
        Section::Policies => &["vhost", "name", "pattern", "apply-to", "priority", "definition"],
        Section::Users => &["name", "password", "password_hash", "hashing_algorithm", "tags", "limits"],
        _ => return None,
    };
    if known.contains(&key) {
        return None;
    }
    let is_an_argument = Key::of_argument(key).is_some() || key == keys::ALTERNATE_EXCHANGE.argument;
    if is_an_argument && known.contains(&"arguments") {
        return Some(Slip::StrayArgument { section, key: key.into() });
    }
    let absent = known.iter().copied().filter(|known| !entry.has(known));
    let meant = if key == "args" { "arguments" } else { nearest(key, absent)? };
    Some(Slip::MisspeltKey { section, key: key.into(), meant })
}

/// Its vhost is empty if the entry names none, until the whole document has shown which is meant.
pub(super) fn subject(section: Section, entry: &Json<'_>) -> Option<Subject> {
    let (kind, key) = match section {
        Section::Vhosts => (SubjectKind::Vhost, "name"),
        Section::Users => (SubjectKind::User, "name"),
        Section::Permissions | Section::TopicPermissions => (SubjectKind::User, "user"),
        Section::Exchanges => (SubjectKind::Exchange, "name"),
        Section::Queues => (SubjectKind::Queue, "name"),
        Section::Bindings => (SubjectKind::Exchange, "source"),
        Section::Policies => (SubjectKind::Policy, "name"),
        Section::Parameters | Section::GlobalParameters => (SubjectKind::Parameter, "name"),
    };
    Some(Subject::new(kind, entry.text("vhost").unwrap_or_default(), entry.text(key)?))
}
