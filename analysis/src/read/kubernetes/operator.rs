//! What the topology operator sends to a broker for one of its resources.

use lagomorph_core::redact;
use serde_json::Value;

use super::manifest::Manifest;
use super::secrets::Secrets;
use super::{credentials, slips, super_stream};
use crate::dialect::kubernetes::SUPER_STREAM;
use crate::dialect::{Anchor, Schema};
use crate::read::resources::{Resource, path};
use crate::remark::{Expected, Slip, Unknown};
use crate::text::is_placeholder;

/// The objects that a resource declares. Only a super stream has more than one.
pub(super) fn read(
    manifest: &Manifest,
    schema: &'static Schema,
    secrets: &Secrets<'_>,
    file: &str,
) -> Result<Vec<Resource>, String> {
    let spec = manifest.spec();
    let anchor = Anchor {
        schema,
        name: manifest.name().into(),
        document: manifest.document,
        path: manifest.path.clone(),
        omits_durable: spec["durable"].is_null(),
        traps: Vec::new(),
    };
    let mut resource = Resource::new(manifest.source, anchor);
    for (own, field) in schema.fields {
        copy(path::get(spec, own), field, &mut resource);
    }
    slips::check_keys(spec, &mut resource);
    if spec.get("routingKey").is_some_and(Value::is_null) && file.contains("routingKey: #") {
        resource.slips.push((Slip::KeyIsAComment, "routing_key".into()));
    }
    match schema.kind {
        SUPER_STREAM => return super_stream::read(manifest, resource),
        "User" => credentials::add_credentials(manifest, secrets, &mut resource),
        "Permission" | "TopicPermission" => credentials::add_referred_user(manifest, secrets, &mut resource),
        _ => credentials::add_uris(manifest, secrets, &mut resource),
    }
    Ok(vec![resource])
}

fn copy(written: &Value, field: &str, resource: &mut Resource) {
    let is_setting_of_a_link = field.starts_with("value.") && !resource.is_operator_policy();
    let is_defaulted = matches!(field, "vhost" | "type" | "arguments.x-queue-type" | "apply-to" | "value.apply-to");
    if written.is_null() || ((is_setting_of_a_link || is_defaulted) && path::is_zero(written)) {
        return;
    }
    let mut value = written.clone();
    if field.ends_with("delete-after") {
        path::make_whole_number(&mut value);
    }
    note_placeholder(written, field, resource);
    for (key, setting) in path::members(written) {
        note_placeholder(setting, &format!("{field}.{key}"), resource);
    }
    if let Some(flag) = ["durable", "auto_delete"].into_iter().find(|flag| *flag == field) {
        value = flag_in(written).unwrap_or_else(|| {
            resource.refuse(Expected::UnquotedFlag.at(flag));
            (written == "true").into()
        });
    } else if field == "vhost" && !written.is_string() {
        resource.refuse(Expected::Text.at("vhost"));
        resource.is_left_out = true;
    }
    path::set(&mut resource.entry, field, value);
}

/// Kubernetes reads YAML 1.1, which has more words for a boolean.
fn flag_in(written: &Value) -> Option<Value> {
    let Some(text) = written.as_str() else { return written.is_boolean().then(|| written.clone()) };
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "True" | "TRUE" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "False" | "FALSE" => Some(false.into()),
        _ => is_placeholder(text).then(|| written.clone()),
    }
}

fn note_placeholder(value: &Value, field: &str, resource: &mut Resource) {
    if let Some(text) = value.as_str().filter(|text| is_placeholder(text)) {
        let text = if redact::is_secret_key(field) { redact::REDACTED.into() } else { redact::uri(text) };
        // A variable for the login of a URI leaves nothing in doubt.
        if is_placeholder(&text) || text == redact::REDACTED {
            resource.note_unknown(field, Unknown::Placeholder(text));
        }
    }
}
