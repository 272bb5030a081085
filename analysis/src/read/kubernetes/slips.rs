//! Slips in how a manifest is written, which Kubernetes lets pass or which would hide it from the audit.

use lagomorph_core::model::Section;
use lagomorph_core::rules::{Key, keys};
use serde_json::Value;

use super::manifest::Manifest;
use crate::dialect::kubernetes::SCHEMAS;
use crate::read::resources::{Resource, path};
use crate::remark::Slip;
use crate::text::{Map, nearest};

/// Why a document that is no resource of the operator must not be passed over as another's.
pub(super) fn near_miss(manifest: &Manifest) -> Option<String> {
    let body = &manifest.body;
    if manifest.is_of_rabbitmq() && body["kind"].is_string() {
        let meant = nearest(manifest.kind(), SCHEMAS.iter().map(|schema| schema.kind))?;
        return Some(format!("the operator has no kind `{}`; should it be `{meant}`?", manifest.kind()));
    }
    let lacking = ["apiVersion", "kind"].into_iter().find(|field| !body[field].is_string())?;
    let is_definitions = Section::ALL.iter().any(|section| body[section.key()].is_array());
    let is_meant = is_definitions || manifest.spec().get("rabbitmqClusterReference").is_some();
    is_meant.then(|| {
        format!(
            "document {} has no `{lacking}`, so it is no manifest; definitions need a file of their own",
            manifest.document + 1
        )
    })
}

/// The first resource of each kind, namespace and name.
#[derive(Default)]
pub(super) struct Namesakes<'a>(Map<(&'a str, Option<&'a str>, &'a str), &'a Manifest>);

impl<'a> Namesakes<'a> {
    /// Kubernetes keeps only one of two such resources. Two for one object, or for two clusters, are another matter.
    pub fn check(&mut self, manifest: &'a Manifest, resource: &mut Resource) {
        let first = *self.0.entry((manifest.kind(), manifest.namespace(), manifest.name())).or_insert(manifest);
        let differs_in = |field: &str| first.spec()[field] != manifest.spec()[field];
        let is_another_object =
            ["name", "vhost", "source", "destination", "routingKey", "user"].into_iter().any(differs_in);
        if is_another_object && !differs_in("rabbitmqClusterReference") && !manifest.name().is_empty() {
            resource.slips.push((Slip::SameName(resource.anchor.title()), "metadata".into()));
        }
    }
}

/// Kubernetes drops a field that the schema lacks. One that is like none that it has may be of a newer operator.
pub(super) fn check_keys(spec: &Value, resource: &mut Resource) {
    let schema = resource.anchor.schema;
    let known = || schema.fields.iter().filter_map(|(own, _)| own.split('.').next());
    for (key, _) in path::members(spec).filter(|(key, _)| !known().any(|known| known == *key)) {
        let is_an_argument = Key::of_argument(key).is_some() || key == keys::ALTERNATE_EXCHANGE.argument;
        let meant = if is_an_argument && known().any(|own| own == "arguments") {
            Some(format!("arguments.{key}"))
        } else if key == "args" {
            Some("arguments".into())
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
