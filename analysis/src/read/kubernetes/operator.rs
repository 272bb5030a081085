//! What the topology operator sends to a broker for one of its resources.

use lagomorph_core::model::Section;
use lagomorph_core::redact;
use lagomorph_core::rules::{Key, keys};
use serde_json::{Value, json};

use super::manifest::Manifest;
use super::secrets::Secrets;
use crate::dialect::kubernetes::{SUPER_STREAM, uri_keys};
use crate::dialect::{Anchor, Schema};
use crate::read::resources::{Resource, path};
use crate::remark::{Expected, Slip, Unknown};
use crate::text::{is_placeholder, nearest};

const USUAL_PARTITIONS: u64 = 3;
const MOST_PARTITIONS: u64 = 10_000;
const SHA_512: &str = "rabbit_password_hashing_sha512";

/// The objects that a resource declares. Only a super stream has more than one.
pub(super) fn read(
    manifest: &Manifest,
    schema: &'static Schema,
    secrets: &Secrets<'_>,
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
    check_keys(spec, &mut resource);
    match schema.kind {
        SUPER_STREAM => return super_stream(manifest, resource),
        "User" => add_credentials(manifest, secrets, &mut resource),
        "Permission" | "TopicPermission" => add_referred_user(manifest, secrets, &mut resource),
        _ => add_uris(manifest, secrets, &mut resource),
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

/// Kubernetes drops a field that the schema lacks. One that is like none that it has may be of a newer operator.
fn check_keys(spec: &Value, resource: &mut Resource) {
    let schema = resource.anchor.schema;
    let known = || schema.fields.iter().filter_map(|(own, _)| own.split('.').next());
    for (key, _) in path::members(spec).filter(|(key, _)| !known().any(|known| known == *key)) {
        let is_an_argument = Key::of_argument(key).is_some() || key == keys::ALTERNATE_EXCHANGE.argument;
        let meant = if is_an_argument && known().any(|own| own == "arguments") {
            Some(format!("arguments.{key}"))
        } else {
            let unused = || known().filter(|own| spec[own].is_null());
            let respelt = unused().find(|own| own.eq_ignore_ascii_case(&key.replace(['_', '-'], "")));
            respelt.or_else(|| nearest(key, unused()).filter(|_| !is_of_the_operator(key))).map(String::from)
        };
        if meant.is_some() || (key == "internal" && schema.section == Section::Exchanges && spec[key] == true) {
            resource.slips.push((Slip::UnknownField { kind: schema.kind, key: key.clone(), meant }, key.clone()));
        }
    }
}

/// Whether it is a field that the operator has, and that gives no field of an entry.
fn is_of_the_operator(key: &str) -> bool {
    const FIELDS: [&str; 9] = [
        "rabbitmqClusterReference",
        "uriSecret",
        "userReference",
        "tracing",
        "deletionPolicy",
        "partitions",
        "routingKeys",
        "srcQueueArgs",
        "destQueueArgs",
    ];
    FIELDS.contains(&key)
}

fn add_uris(manifest: &Manifest, secrets: &Secrets<'_>, resource: &mut Resource) {
    let secret = manifest.spec()["uriSecret"]["name"].as_str().unwrap_or_default();
    let mut is_lacking = false;
    for (key, setting) in uri_keys(resource.anchor.schema) {
        let found = secrets.value(manifest, secret, key);
        is_lacking |= found.is_none();
        let uris = found.unwrap_or_else(|| variable(secret, key));
        let uris: Vec<_> = uris.trim().split(',').collect();
        resource.entry["value"][setting] = if let [only] = uris[..] { json!(only) } else { json!(uris) };
    }
    if is_lacking && secret.is_empty() {
        resource.refuse(Expected::Object.at("uriSecret"));
    } else if is_lacking {
        resource.note_unknown("uriSecret", Unknown::UriInSecret(secret.into()));
    }
}

/// A plan takes the value of an absent Secret from a variable.
fn variable(secret: &str, key: &str) -> String {
    let name = format!("MQ_{secret}_{key}").to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("${{{name}}}")
}

/// The Secret that a User is made from or, once the operator has run, the one that it has written.
fn secret_of(user: &Manifest) -> String {
    let imported = user.spec()["importCredentialsSecret"]["name"].as_str();
    imported.map_or_else(|| format!("{}-user-credentials", user.name()), String::from)
}

fn name_of(user: &Manifest, secrets: &Secrets<'_>) -> Result<String, Unknown> {
    let known = secrets
        .value(user, &secret_of(user), "username")
        .or_else(|| user.body["status"]["username"].as_str().map(String::from));
    known.ok_or_else(|| match user.spec()["importCredentialsSecret"] {
        Value::Null => Unknown::GeneratedName,
        _ => Unknown::NameInSecret(secret_of(user)),
    })
}

fn stand_in_for_user(resource_name: &str) -> String {
    format!("<User {resource_name}>")
}

fn add_credentials(user: &Manifest, secrets: &Secrets<'_>, resource: &mut Resource) {
    let name = name_of(user, secrets).unwrap_or_else(|cause| {
        resource.note_unknown("importCredentialsSecret", cause);
        stand_in_for_user(user.name())
    });
    resource.entry["name"] = name.into();
    if let Some(hash) = secrets.value(user, &secret_of(user), "passwordHash") {
        resource.entry["hashing_algorithm"] = if hash.is_empty() { Value::Null } else { SHA_512.into() };
        resource.entry["password_hash"] = hash.into();
    } else if let Some(password) = secrets.value(user, &secret_of(user), "password") {
        resource.entry["password"] = password.into();
    }
}

fn add_referred_user(permission: &Manifest, secrets: &Secrets<'_>, resource: &mut Resource) {
    let Some(referred) = permission.spec()["userReference"]["name"].as_str() else { return };
    let name = secrets
        .user(permission, referred)
        .map_or(Err(Unknown::AbsentUser(referred.into())), |user| name_of(user, secrets));
    resource.entry["user"] = name
        .unwrap_or_else(|cause| {
            resource.note_unknown("userReference", cause);
            stand_in_for_user(referred)
        })
        .into();
}

/// A direct exchange, with a stream for each key. The operator names them after the resource, and not its `spec.name`.
fn super_stream(manifest: &Manifest, mut exchange: Resource) -> Result<Vec<Resource>, String> {
    let spec = manifest.spec();
    let name = Some(manifest.name()).filter(|name| !name.is_empty()).unwrap_or(exchange.text("name")).to_owned();
    exchange.entry["name"] = name.as_str().into();
    exchange.entry["durable"] = true.into();
    let partitions = spec["partitions"].as_u64().filter(|count| *count > 0).unwrap_or(USUAL_PARTITIONS);
    if partitions > MOST_PARTITIONS {
        return Err(format!("{} has more partitions than the limit of {MOST_PARTITIONS}", exchange.anchor.title()));
    }
    let mut keys = path::items(&spec["routingKeys"]).to_vec();
    if keys.is_empty() {
        keys.extend((0..partitions).map(|number| Value::from(number.to_string())));
    }
    if keys.len() as u64 != partitions || !keys.iter().all(Value::is_string) {
        exchange.refuse(Expected::OneForEachPartition.at("routingKeys"));
        exchange.is_left_out = true;
        return Ok(vec![exchange]);
    }
    let vhost = &exchange.entry["vhost"];
    let part = |section, entry| Resource { section, entry, slips: Vec::new(), ..exchange.clone() };
    let mut all = vec![exchange.clone()];
    for (order, key) in keys.iter().enumerate() {
        let stream = format!("{name}-{}", key.as_str().unwrap_or_default());
        all.push(part(
            Section::Queues,
            json!({"vhost": vhost, "name": stream, "durable": true, "arguments": {"x-queue-type": "stream"}}),
        ));
        all.push(part(
            Section::Bindings,
            json!({
                "vhost": vhost,
                "source": name,
                "destination": stream,
                "destination_type": "queue",
                "routing_key": key,
                "arguments": {"x-stream-partition-order": order},
            }),
        ));
    }
    Ok(all)
}
