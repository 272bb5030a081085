//! What the provider sends to a broker for one of its resources.

use lagomorph_core::model::Section;
use serde_json::{Value, json};

use super::instances::Instance;
use crate::dialect::Anchor;
use crate::read::resources::{Resource, path};
use crate::remark::{Expected, Unknown};

const SENT_AS_TEXT: &str = "Terraform sends each value under `arguments` as text. Write `arguments_json = jsonencode({ … })` instead, which keeps types.";
const SENT_AS_NUMBER: &str = "The provider sends each value of a `definition` that is made of digits as a number. Choose one with a letter in it.";
const FLAG_AS_TEXT: &str =
    "The provider sends `true` and `false` in a `definition` as text. Set this policy by other means.";

/// The objects that a resource declares. Only topic permissions have more than one.
pub(super) fn read(instance: &Instance<'_>, source: u32) -> Vec<Resource> {
    let blocks = match instance.schema.section {
        Section::TopicPermissions => path::items(&instance.values["permissions"]).len().max(1),
        _ => 1,
    };
    (0..blocks).map(|block| read_block(instance, source, block)).collect()
}

fn read_block(instance: &Instance<'_>, source: u32, block: usize) -> Resource {
    let anchor = Anchor {
        schema: instance.schema,
        name: instance.address.into(),
        document: 0,
        path: instance.path.clone(),
        omits_durable: instance.written["expressions"]["settings"][0]["durable"].is_null(),
        traps: Vec::new(),
    };
    let mut resource = Resource::new(source, anchor);
    for (own, field) in instance.schema.fields {
        copy(instance, &own.replace(".0.", &format!(".{block}.")), field, &mut resource);
    }
    resource
}

fn copy(instance: &Instance<'_>, own: &str, field: &str, resource: &mut Resource) {
    let mut value = path::get(instance.values, own).clone();
    if is_marked(instance.unknown, own) {
        return hide(resource, field, Unknown::AfterApply);
    }
    // A state has a zero for each field that was not set.
    let may_be_empty = matches!(field, "source" | "destination" | "pattern" | "value.pattern");
    if value.is_null() || (path::is_zero(&value) && !may_be_empty) {
        return hide_settings(instance, own, field, resource);
    }
    // These lose their secrets by themselves, and the rest of a URI says where messages go.
    let is_cleaned_later = field == "password" || field.ends_with("uri");
    if is_marked(instance.sensitive, own) && !is_cleaned_later {
        return hide(resource, field, Unknown::Sensitive);
    }
    if own.ends_with("arguments_json") {
        let Some(parsed) = value.as_str().and_then(|text| serde_json::from_str(text).ok()) else {
            return resource.refuse(Expected::Object.at("arguments"));
        };
        value = parsed;
    } else if field == "arguments" {
        send_as_text(&mut value, resource);
    } else if field.ends_with("definition") {
        send_digits_as_numbers(&mut value, resource);
    } else if field.starts_with("limits.") || field.ends_with("delete-after") {
        path::make_whole_number(&mut value);
    } else if field == "default_queue_type" && value == "undefined" {
        return;
    }
    path::set(&mut resource.entry, field, value);
    hide_settings(instance, own, field, resource);
}

/// Whether a value, or a block around it, is marked as a whole.
fn is_marked(marks: &Value, own: &str) -> bool {
    own.split('.')
        .scan(marks, |marks, key| {
            *marks = path::step(marks, key);
            Some(*marks)
        })
        .any(|mark| *mark == true)
}

fn hide(resource: &mut Resource, field: &str, cause: Unknown) {
    // No verdict needs a password, and the provider fills in the others by itself.
    if matches!(field, "password" | "description") || field.starts_with("limits.") {
        return;
    }
    // Two names that are not known are not the same name.
    let stand_in = if field == "name" { format!("<{}>", resource.anchor.name) } else { stand_in_for(&cause).into() };
    path::set(&mut resource.entry, field, stand_in.into());
    resource.note_unknown(field, cause);
}

fn stand_in_for(cause: &Unknown) -> &'static str {
    if *cause == Unknown::Sensitive { "<sensitive>" } else { "<known after apply>" }
}

/// A map can be known but for some of its values.
fn hide_settings(instance: &Instance<'_>, own: &str, field: &str, resource: &mut Resource) {
    for (marks, cause) in [(instance.unknown, Unknown::AfterApply), (instance.sensitive, Unknown::Sensitive)] {
        for (key, _) in path::members(path::get(marks, own)).filter(|(_, mark)| **mark == true) {
            let mut settings = path::get(&resource.entry, field).as_object().cloned().unwrap_or_default();
            settings.insert(key.clone(), stand_in_for(&cause).into());
            path::set(&mut resource.entry, field, settings.into());
            resource.note_unknown(&format!("{field}.{key}"), cause.clone());
        }
    }
}

fn send_as_text(arguments: &mut Value, resource: &mut Resource) {
    let Value::Object(arguments) = arguments else { return };
    arguments.retain(|_, value| !value.is_null());
    for (key, value) in arguments {
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        if text.parse::<f64>().is_ok_and(f64::is_finite) || text.parse::<bool>().is_ok() {
            resource.anchor.traps.push((key.clone(), SENT_AS_TEXT));
        }
        *value = text.into();
    }
}

fn send_digits_as_numbers(definition: &mut Value, resource: &mut Resource) {
    let Value::Object(settings) = definition else { return };
    settings.retain(|_, value| !value.is_null());
    let names_nodes = settings.get("ha-mode").is_some_and(|mode| mode == "nodes");
    for (key, value) in settings {
        if let Some(nodes) = value.as_str().filter(|_| names_nodes && key == "ha-params") {
            *value = json!(Vec::from_iter(nodes.split(',')));
        } else if path::make_whole_number(value) && (key.ends_with("-exchange") || key.ends_with("-key")) {
            resource.anchor.traps.push((key.clone(), SENT_AS_NUMBER));
        } else if value == "true" || value == "false" {
            resource.anchor.traps.push((key.clone(), FLAG_AS_TEXT));
        }
    }
}
