//! An export as the resources of the topology operator.

use std::collections::BTreeMap;

use lagomorph_core::model::Section;
use lagomorph_core::provision::Export;
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::dialect::Schema;
use crate::dialect::kubernetes::{GROUP, HASHING_ALGORITHM, SCHEMAS, uri_keys};
use crate::read::resources::path;

/// With its digest, a name then fits the 63 characters of a label.
const LONGEST_STEM: usize = 40;
const USER_TAGS: [&str; 4] = ["management", "policymaker", "monitoring", "administrator"];

/// An [`Export`] as Kubernetes manifests, which read back as the same topology.
///
/// Each Secret among them has the export's variables, to be filled in as it is deployed.
#[derive(Debug, Clone)]
pub struct Manifests {
    objects: Vec<(Option<String>, Object)>,
    beyond_the_operator: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Object {
    api_version: String,
    kind: &'static str,
    metadata: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    spec: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    string_data: Value,
}

impl Manifests {
    /// `cluster` is the `RabbitmqCluster`, as `NAME` or `NAMESPACE/NAME`.
    pub fn of(export: &Export, cluster: &str) -> Self {
        let reference = match cluster.split_once('/') {
            Some((namespace, name)) => json!({"name": name, "namespace": namespace}),
            None => json!({"name": cluster}),
        };
        let mut manifests = Self { objects: Vec::new(), beyond_the_operator: Vec::new() };
        let mut rest = BTreeMap::<&str, Vec<&Value>>::new();
        let document = json!(export.document());
        for section in Section::ALL {
            for entry in path::items(&document[section.key()]) {
                if !manifests.add(section, entry, &reference) {
                    let name = entry["name"].as_str().unwrap_or_default();
                    manifests.beyond_the_operator.push(format!("`{name}` of `{}`", section.key()));
                    rest.entry(section.key()).or_default().push(entry);
                }
            }
        }
        if !rest.is_empty() {
            let secret =
                Object::secret("rabbitmq-definitions", json!({"definitions.json": format!("{:#}\n", json!(rest))}));
            manifests.objects.push((None, secret));
        }
        manifests
    }

    /// The manifests in the order in which they can be applied, each with the vhost that it is about.
    pub fn each(&self) -> impl Iterator<Item = (Option<&str>, impl Serialize)> {
        self.objects.iter().map(|(vhost, object)| (vhost.as_deref(), object))
    }

    /// The entries that no resource can say in full. They are definitions in the Secret `rabbitmq-definitions`.
    pub fn beyond_the_operator(&self) -> &[String] {
        &self.beyond_the_operator
    }

    /// Says whether resources hold all of the entry.
    fn add(&mut self, section: Section, entry: &Value, reference: &Value) -> bool {
        let fits = |schema: &&Schema| schema.section == section && schema.component == entry["component"].as_str();
        let Some(schema) = SCHEMAS.iter().find(fits) else { return false };
        let name = resource_name(section, entry);
        let mut rest = entry.clone();
        let mut spec = take_spec(schema, &mut rest);
        spec["rabbitmqClusterReference"] = reference.clone();
        let secret = take_secret(schema, &mut rest).map(|(field, data)| {
            let own_name = format!("{name}-{}", schema.kind.to_lowercase());
            spec[field] = json!({"name": own_name});
            Object::secret(&own_name, data)
        });
        path::remove(&mut rest, "component");
        let is_whole = path::members(&rest).all(|(_, value)| path::is_zero(value)) && is_within_schema(schema, &spec);
        // What is in a vhost needs it, whatever else there is to say about it.
        if is_whole || section == Section::Vhosts {
            let vhost = entry[if section == Section::Vhosts { "name" } else { "vhost" }].as_str().map(String::from);
            let api_version = format!("{GROUP}/v1beta1");
            let resource = Object {
                api_version,
                kind: schema.kind,
                metadata: json!({"name": name}),
                spec,
                string_data: Value::Null,
            };
            self.objects.extend(secret.into_iter().chain([resource]).map(|object| (vhost.clone(), object)));
        }
        is_whole
    }
}

impl Object {
    fn secret(name: &str, string_data: Value) -> Self {
        // Newer operators read only the Secrets that have this label.
        let metadata = json!({"name": name, "labels": {"rabbitmq.com/topology-operator": "true"}});
        Self { api_version: "v1".into(), kind: "Secret", metadata, spec: Value::Null, string_data }
    }
}

/// Moves into a spec all of an entry that its kind has a field for.
fn take_spec(schema: &Schema, entry: &mut Value) -> Value {
    let mut spec = json!({});
    // Only the newest operators know limits. Going backwards takes a queue's type out of its arguments first.
    for (own, field) in schema.fields.iter().rev().filter(|(own, _)| !own.starts_with("limits.")) {
        // The operator leaves out such a setting, and the broker's default may be another.
        let is_unsendable = !uri_keys(schema).is_empty() && [json!(0), json!("")].contains(path::get(entry, field));
        if is_unsendable {
            continue;
        }
        match path::remove(entry, field) {
            None => {}
            Some(Value::Object(members)) if members.is_empty() => {}
            Some(Value::Number(count)) if field.ends_with("delete-after") => spec[own] = count.to_string().into(),
            // An operator policy applies to nothing but queues.
            Some(all) if *field == "value.apply-to" && all == "all" => {}
            Some(value) => path::set(&mut spec, own, value),
        }
    }
    spec
}

/// The field that names a resource's Secret, and what that holds.
fn take_secret(schema: &Schema, entry: &mut Value) -> Option<(&'static str, Value)> {
    let mut data = json!({});
    if schema.section == Section::Users {
        data["username"] = path::remove(entry, "name")?;
        // The operator takes only a hash of its own algorithm, or the empty one of a user with no password.
        if entry["password_hash"] == "" || entry["hashing_algorithm"] == HASHING_ALGORITHM {
            data["passwordHash"] = path::remove(entry, "password_hash")?;
            path::remove(entry, "hashing_algorithm");
        } else if let Some(password) = path::remove(entry, "password") {
            data["password"] = password;
        }
        return Some(("importCredentialsSecret", data));
    }
    for (key, setting) in uri_keys(schema) {
        let written = &entry["value"][setting];
        let is_a_list = written.is_array() && schema.kind == "Shovel";
        let uris = if is_a_list { path::items(written) } else { std::slice::from_ref(written) };
        let uris: Option<Vec<_>> = uris.iter().map(|uri| Some(uri.as_str()?.replace(',', "%2C"))).collect();
        data[key] = uris?.join(",").into();
        path::remove(entry, &format!("value.{setting}"));
    }
    (!path::is_zero(&data)).then_some(("uriSecret", data))
}

/// Whether each value is one that the operator's schema takes, which is narrower than what the broker does.
fn is_within_schema(schema: &Schema, spec: &Value) -> bool {
    path::members(spec).all(|(field, value)| match field.as_str() {
        "tags" if schema.section == Section::Users => {
            path::items(value).iter().all(|tag| USER_TAGS.iter().any(|own| tag == own))
        }
        "srcProtocol" | "destProtocol" => value == "amqp091" || value == "amqp10",
        "priority" | "expires" | "messageTTL" | "maxHops" | "reconnectDelay" => value.is_i64(),
        "srcConsumerArgs"
        | "destPublishProperties"
        | "destApplicationProperties"
        | "destProperties"
        | "destMessageAnnotations" => value.is_object(),
        _ => !value.is_null(),
    })
}

/// A name that Kubernetes takes. It has a digest unless it is the object's own, so that no two objects share one.
fn resource_name(section: Section, entry: &Value) -> String {
    let fields: &[&str] = match section {
        Section::Bindings => &["source", "destination", "destination_type", "routing_key", "arguments"],
        Section::Permissions | Section::TopicPermissions => &["user", "exchange"],
        _ => &["name"],
    };
    let vhost = entry["vhost"].as_str().filter(|vhost| *vhost != "/");
    let readable = vhost.into_iter().chain(fields.iter().take(2).filter_map(|field| entry[field].as_str()));
    let readable = Vec::from_iter(readable).join(" ");
    let words = readable.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut stem = Vec::from_iter(words).join("-").to_ascii_lowercase();
    stem.truncate(LONGEST_STEM);
    let stem = stem.trim_end_matches('-');
    if stem == readable && section != Section::Bindings && !stem.is_empty() {
        return readable;
    }
    let identity = json!([vhost, Vec::from_iter(fields.iter().map(|field| &entry[field]))]);
    let digest: String =
        Sha256::digest(identity.to_string()).iter().take(5).map(|byte| format!("{byte:02x}")).collect();
    format!("{}-{digest}", if stem.is_empty() { "rabbitmq" } else { stem })
}
