//! Reads a desired state. Unlike an audit, this forgives nothing: whatever it skipped would be pruned.

use lagomorph_core::Capture;
use lagomorph_core::api::Definitions;
use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::provision::Snapshot;
use serde_json::Value;
use std::fmt::Display;

use super::Loader;
use super::json::Reader;
use super::syntax;
use crate::audit::locate;
use crate::declared::{Effect, Form, Remark, Section};
use crate::source::Source;
use crate::text::{did_you_mean, nearest};

impl Source {
    /// The sources as one set of definitions, for a [plan](lagomorph_core::provision::Plan).
    ///
    /// `${NAME}` in a password, a hash or a URI comes from `variable`. An unset name, a misspelt section or key, and an
    /// entry that lacks a field are errors.
    pub fn definitions(
        sources: &[Self],
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Definitions, TopologyError> {
        let mut all = Definitions::default();
        for source in sources {
            let invalid = |Slip { path, message }| {
                let mut error = source.error(TopologyErrorKind::Validation, message);
                error.position = locate::follow(source, &path);
                error
            };
            // The lenient loader refuses what is not definitions at all, and knows which keys are slips.
            let declared = Loader::new().load([source.clone()])?.declared;
            let slip = declared.remarks.iter().find(|remark| remark.effect == Effect::Ignored);
            if let Some(remark) = slip {
                return Err(invalid(Slip::of_remark(remark)));
            }
            let mut document = syntax::parse(source, Reader::Whole)?.to_value();
            check_sections(&document).map_err(invalid)?;
            check_vhosts(&document).map_err(invalid)?;
            fill_in(&mut document, "", &variable).map_err(invalid)?;
            spell_out(&mut document);
            append(&mut all, Definitions::from_value(&document).map_err(|error| invalid(Slip::of_decoding(&error)))?);
        }
        Ok(all)
    }

    /// A capture, or else definitions, to plan against offline. Objects that name no vhost are in `vhost`.
    pub fn snapshot(sources: &[Self], vhost: &str) -> Result<Snapshot, TopologyError> {
        if let [source] = sources
            && Loader::new().load([source.clone()])?.declared.form == Form::Capture
        {
            let refused = |error: lagomorph_core::Error| source.error(TopologyErrorKind::StoredFile, error.to_string());
            return Capture::from_json(&source.text).map(|capture| Snapshot::from_capture(&capture)).map_err(refused);
        }
        // Secrets are not compared offline, so their variables need not be set.
        Ok(Snapshot::from_definitions(&Self::definitions(sources, |name| Some(format!("${{{name}}}")))?, vhost))
    }
}

/// A fault, at a path such as `queues[1].durable`.
struct Slip {
    path: String,
    message: String,
}

impl Slip {
    fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into() }
    }

    fn of_remark(remark: &Remark) -> Self {
        let entry = remark.place.and_then(|place| Some(format!("{}[{}]", place.section?.key(), place.index)));
        let path = format!("{}.{}", entry.unwrap_or_default(), remark.field.as_deref().unwrap_or_default());
        Self::new(path, format!("{}. {}", remark.message, remark.help))
    }

    /// The decoder's message starts with the path, in backticks.
    fn of_decoding(error: &lagomorph_core::Error) -> Self {
        let message = error.to_string();
        Self::new(message.split('`').nth(1).unwrap_or_default(), &message)
    }
}

fn check_sections(document: &Value) -> Result<(), Slip> {
    for (key, value) in document.as_object().into_iter().flatten() {
        if key.starts_with("lagomorph_") {
            return Err(Slip::new("", "this file holds no secrets, so it cannot be a desired state; use definitions"));
        }
        let is_comment = key.starts_with(['_', '$']) || key.starts_with("x-");
        // A per-vhost export describes its vhost at the top, and repeats the limits among its parameters.
        let is_exported = matches!(&**key, "metadata" | "limits" | "tags") && document.get("rabbit_version").is_some();
        if Section::named(key).is_none() && (value.is_array() || value.is_object()) && !is_comment && !is_exported {
            let hint = did_you_mean(key, Section::ALL.map(|(_, name)| name));
            return Err(Slip::new(key, format!("there is no section `{key}`. {hint}").trim_end()));
        }
    }
    Ok(())
}

fn check_vhosts(document: &Value) -> Result<(), Slip> {
    const KEYS: [&str; 6] = ["name", "description", "tags", "default_queue_type", "metadata", "limits"];
    for (index, vhost) in document["vhosts"].as_array().into_iter().flatten().enumerate() {
        let keys = [vhost, &vhost["metadata"]].into_iter().filter_map(Value::as_object).flat_map(|own| own.keys());
        let mut strays = keys.filter(|key| !KEYS.contains(&key.as_str()));
        if let Some((key, meant)) = strays.find_map(|key| Some((key, nearest(key, KEYS)?))) {
            let message = format!("the broker ignores `{key}` on an entry of `vhosts`. Rename it to `{meant}`.");
            return Err(Slip::new(format!("vhosts[{index}].{key}"), message));
        }
        // The broker exports no limits as an empty list.
        if !vhost["limits"].is_object() && !vhost["limits"].is_null() && vhost["limits"] != Value::Array(Vec::new()) {
            let message = "a vhost's `limits` are a map, such as {\"max-queues\": 100}";
            return Err(Slip::new(format!("vhosts[{index}].limits"), message));
        }
    }
    Ok(())
}

fn fill_in(value: &mut Value, key: &str, variable: &impl Fn(&str) -> Option<String>) -> Result<(), Slip> {
    let within = |step: &dyn Display, slip: Slip| Slip { path: format!("{step}.{}", slip.path), ..slip };
    match value {
        Value::Array(items) => items
            .iter_mut()
            .enumerate()
            .try_for_each(|(index, item)| fill_in(item, key, variable).map_err(|slip| within(&index, slip))),
        Value::Object(fields) => fields
            .iter_mut()
            .try_for_each(|(key, field)| fill_in(field, key, variable).map_err(|slip| within(key, slip))),
        Value::String(text) if matches!(key, "password" | "password_hash") || key.ends_with("uri") => {
            expand(text, variable).map(|filled| *text = filled).map_err(|message| Slip::new("", message))
        }
        _ => Ok(()),
    }
}

fn expand(text: &str, variable: &impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut pieces = text.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        // The text around it may be a password, so the message does not quote it.
        let (name, rest) = piece
            .split_once('}')
            .filter(|(name, _)| is_name(name))
            .ok_or("a `${` is not followed by a variable's name and `}`")?;
        filled += &variable(name)
            .filter(|value| !value.is_empty())
            .ok_or_else(|| format!("the variable `{name}` is not set, or is empty"))?;
        filled += rest;
    }
    Ok(filled)
}

/// Writes out what typed definitions could not otherwise tell: empty tags from none, and the vhost of a per-vhost export.
fn spell_out(document: &mut Value) {
    let Some(sections) = document.as_object_mut() else { return };
    sections.retain(|_, section| !section.is_null());
    let vhost = sections.get("original_vhost_name").cloned();
    for (section, entries) in
        sections.iter_mut().filter_map(|(key, list)| Some((Section::named(key)?, list.as_array_mut()?)))
    {
        for entry in entries.iter_mut().filter_map(Value::as_object_mut) {
            // The broker ignores a type beside the arguments, and would make a classic queue.
            let kind = entry.get("type").filter(|kind| *kind == "quorum" || *kind == "stream").cloned();
            if let (Section::Queues, Some(kind)) = (section, kind)
                && let Value::Object(arguments) = entry.entry("arguments").or_insert(Value::Object(Default::default()))
            {
                arguments.entry("x-queue-type").or_insert(kind);
            }
            match (section, entry.get("tags").cloned(), &vhost) {
                (Section::Vhosts, Some(tags), _) => {
                    let metadata = entry.entry("metadata").or_insert(Value::Object(Default::default()));
                    metadata.as_object_mut().map(|metadata| metadata.insert("tags".into(), tags));
                }
                (Section::Vhosts | Section::Users | Section::GlobalParameters, ..) | (_, _, None) => {}
                (_, _, Some(vhost)) => _ = entry.entry("vhost").or_insert(vhost.clone()),
            }
        }
    }
}

fn append(all: &mut Definitions, mut own: Definitions) {
    all.rabbit_version = all.rabbit_version.take().or(own.rabbit_version);
    all.vhosts.append(&mut own.vhosts);
    all.users.append(&mut own.users);
    all.permissions.append(&mut own.permissions);
    all.topic_permissions.append(&mut own.topic_permissions);
    all.parameters.append(&mut own.parameters);
    all.global_parameters.append(&mut own.global_parameters);
    all.policies.append(&mut own.policies);
    all.queues.append(&mut own.queues);
    all.exchanges.append(&mut own.exchanges);
    all.bindings.append(&mut own.bindings);
}
