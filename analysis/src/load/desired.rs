//! Reads a desired state. Unlike an audit, this forgives nothing: whatever it skipped would be pruned.

use lagomorph_core::Capture;
use lagomorph_core::api::Definitions;
use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::provision::Snapshot;
use serde_json::Value;

use super::Loader;
use super::json::Reader;
use super::syntax;
use crate::declared::{Effect, Form, Section};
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
            let invalid = |message: String| source.error(TopologyErrorKind::Validation, message);
            // The lenient loader refuses what is not definitions at all, and knows which keys are slips.
            let declared = Loader::new().load([source.clone()])?.declared;
            let slip = declared.remarks.iter().find(|remark| remark.effect == Effect::Ignored);
            if let Some(remark) = slip {
                return Err(invalid(format!("{}. {}", remark.message, remark.help)));
            }
            let mut document = syntax::parse(source, Reader::Whole)?.to_value();
            check_sections(&document).map_err(invalid)?;
            check_vhosts(&document).map_err(invalid)?;
            fill_in(&mut document, &variable).map_err(invalid)?;
            spell_out(&mut document);
            append(&mut all, Definitions::from_value(&document).map_err(|error| invalid(error.to_string()))?);
        }
        Ok(all)
    }

    /// A capture, or else definitions, to plan against offline. Objects that name no vhost are in `vhost`.
    pub fn snapshot(sources: &[Self], vhost: &str) -> Result<Snapshot, TopologyError> {
        if let [source] = sources
            && Loader::new().load([source.clone()])?.declared.form == Form::Capture
        {
            let refused = |error: lagomorph_core::Error| source.error(TopologyErrorKind::Snapshot, error.to_string());
            return Capture::from_json(&source.text).map(|capture| Snapshot::of_capture(&capture)).map_err(refused);
        }
        // Secrets are not compared offline, so their variables need not be set.
        Ok(Snapshot::of_definitions(&Self::definitions(sources, |name| Some(format!("${{{name}}}")))?, vhost))
    }
}

fn check_sections(document: &Value) -> Result<(), String> {
    for (key, value) in document.as_object().into_iter().flatten() {
        if key.starts_with("lagomorph_") {
            return Err("this file holds no secrets, so it cannot be a desired state; use definitions".into());
        }
        let is_comment = key.starts_with(['_', '$']) || key.starts_with("x-");
        // A per-vhost export describes its vhost at the top, and repeats the limits among its parameters.
        let is_exported = matches!(&**key, "metadata" | "limits" | "tags") && document.get("rabbit_version").is_some();
        if Section::named(key).is_none() && (value.is_array() || value.is_object()) && !is_comment && !is_exported {
            let hint = did_you_mean(key, Section::ALL.map(|(_, name)| name));
            return Err(format!("there is no section `{key}`. {hint}").trim_end().into());
        }
    }
    Ok(())
}

fn check_vhosts(document: &Value) -> Result<(), String> {
    const KEYS: [&str; 6] = ["name", "description", "tags", "default_queue_type", "metadata", "limits"];
    for vhost in document["vhosts"].as_array().into_iter().flatten() {
        let keys = [vhost, &vhost["metadata"]].into_iter().filter_map(Value::as_object).flat_map(|own| own.keys());
        let mut strays = keys.filter(|key| !KEYS.contains(&key.as_str()));
        if let Some((key, meant)) = strays.find_map(|key| Some((key, nearest(key, KEYS)?))) {
            return Err(format!("the broker ignores `{key}` on an entry of `vhosts`. Rename it to `{meant}`."));
        }
        // The broker exports no limits as an empty list.
        if !vhost["limits"].is_object() && !vhost["limits"].is_null() && vhost["limits"] != Value::Array(Vec::new()) {
            return Err("a vhost's `limits` are a map, such as {\"max-queues\": 100}".into());
        }
    }
    Ok(())
}

fn fill_in(document: &mut Value, variable: &impl Fn(&str) -> Option<String>) -> Result<(), String> {
    let mut pending = vec![("", document)];
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items.iter_mut().map(|item| (key, item))),
            Value::Object(fields) => pending.extend(fields.iter_mut().map(|(key, field)| (key.as_str(), field))),
            Value::String(text) if matches!(key, "password" | "password_hash") || key.ends_with("uri") => {
                *text = expand(text, variable)?
            }
            _ => {}
        }
    }
    Ok(())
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
