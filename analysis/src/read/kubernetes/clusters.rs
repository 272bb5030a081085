//! Which cluster a manifest is for, and what to call each.

use std::collections::{BTreeMap, BTreeSet};

use lagomorph_core::Version;
use serde_json::Value;

use super::manifest::Manifest;
use crate::read::resources::path;
use crate::text::is_placeholder;

/// A `RabbitmqCluster`, or the Secret that says how to connect to a cluster.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Reference {
    name: String,
    namespace: Option<String>,
}

impl Reference {
    pub fn of_resource(manifest: &Manifest) -> Option<Self> {
        let reference = &manifest.spec()["rabbitmqClusterReference"];
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(String::from);
        let name = text(&reference["name"]).or_else(|| text(&reference["connectionSecret"]["name"]))?;
        let namespace = text(&reference["namespace"]).or_else(|| manifest.namespace().map(String::from));
        Some(Self { name, namespace: namespace.filter(|own| !is_placeholder(own)) })
    }

    pub fn of_broker(broker: &Manifest) -> Self {
        Self { name: broker.name().into(), namespace: broker.namespace().map(String::from) }
    }

    /// The clusters that mount a ConfigMap or a Secret.
    pub fn of_holders(held: &Manifest, brokers: &[&Manifest]) -> Vec<Self> {
        let holders = brokers.iter().filter(|broker| broker.is_beside(held) && mounts(broker.spec(), held));
        holders.map(|broker| Self::of_broker(broker)).collect()
    }
}

/// The version in an image such as `rabbitmq:3.13.7-management`.
pub(super) fn version_of(broker: &Manifest) -> Option<String> {
    let (_, tag) = broker.spec()["image"].as_str()?.split('@').next()?.rsplit_once(':')?;
    let version = tag.split('-').next()?;
    // A tag of one number follows every release of its series.
    (version.contains('.') && version.parse::<Version>().is_ok()).then(|| version.into())
}

fn mounts(spec: &Value, held: &Manifest) -> bool {
    let volume = &spec[if held.kind() == "Secret" { "secret" } else { "configMap" }];
    let mut parts = path::items(spec).iter().chain(path::members(spec).map(|(_, part)| part));
    volume["name"] == held.name() || volume["secretName"] == held.name() || parts.any(|part| mounts(part, held))
}

/// For each name of a cluster, the namespaces that it is said to be in.
pub(super) struct ClusterNames(BTreeMap<String, BTreeSet<String>>);

impl ClusterNames {
    pub fn of<'a>(references: impl Iterator<Item = &'a Reference>) -> Self {
        let mut namespaces = BTreeMap::<_, BTreeSet<_>>::new();
        for Reference { name, namespace } in BTreeSet::from_iter(references) {
            namespaces.entry(name.clone()).or_default().extend(namespace.clone());
        }
        Self(namespaces)
    }

    /// A name needs its namespace only if it is in several. So a reference that has none joins the only one there is.
    pub fn get(&self, reference: Option<Reference>) -> Option<String> {
        let Reference { name, namespace } = reference?;
        let is_shared = self.0.get(&name).is_some_and(|namespaces| namespaces.len() > 1);
        Some(match namespace {
            Some(namespace) if is_shared => format!("{namespace}/{name}"),
            _ => name,
        })
    }
}
