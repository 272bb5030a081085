//! Reads Kubernetes manifests: the topology operator's resources, and definitions in ConfigMaps and Secrets.

mod clusters;
mod credentials;
mod manifest;
mod operator;
mod secrets;
mod slips;
mod super_stream;
mod write;

use clusters::{ClusterNames, Reference};
use lagomorph_core::error::{TopologyError, TopologyErrorKind};
pub(super) use manifest::{Manifest, is_a_manifest};
use secrets::Secrets;
use serde::Deserialize;
use slips::Namesakes;
pub use write::Manifests;

use super::embedded::Embedded;
use super::helm;
use super::json::Json;
use super::resources::{Resource, path};
use crate::dialect::kubernetes::SCHEMAS;
use crate::source::{Host, Source};
use crate::text::Set;

/// What some manifests hold, each part with the name of its cluster if it has one.
#[derive(Default)]
pub(super) struct Contents {
    pub resources: Vec<(Option<String>, Resource)>,
    pub definitions: Vec<(Option<String>, Embedded)>,
    /// Those of the images that the clusters run.
    pub versions: Vec<(Option<String>, String)>,
}

pub(super) fn read(manifests: &[Manifest], sources: &[Source]) -> Result<Contents, TopologyError> {
    require_no_patches(manifests, sources)?;
    let secrets = Secrets::among(manifests);
    let brokers = Vec::from_iter(manifests.iter().filter(|own| own.kind() == "RabbitmqCluster"));
    let mut namesakes = Namesakes::default();
    let mut resources = Vec::new();
    let mut definitions = Vec::new();
    for manifest in manifests {
        let source = &sources[manifest.source as usize];
        let refusal = |why: String| source.error(TopologyErrorKind::Validation, why);
        if let Some(schema) = manifest.schema() {
            let mut own = operator::read(manifest, schema, &secrets, &source.text).map_err(refusal)?;
            own.iter_mut().take(1).for_each(|resource| namesakes.check(manifest, resource));
            resources.extend(own.into_iter().map(|resource| (Reference::of_resource(manifest), resource)));
        } else if let Some(why) = slips::near_miss(manifest) {
            return Err(refusal(why));
        }
        for found in definitions_in(manifest, source) {
            let holders = Reference::of_holders(manifest, &brokers);
            definitions.extend(holders.iter().map(|holder| (Some(holder.clone()), found.clone())));
            definitions.extend(holders.is_empty().then_some((None, found)));
        }
    }
    let references = resources.iter().map(|(cluster, _)| cluster).chain(definitions.iter().map(|(cluster, _)| cluster));
    let names = ClusterNames::of(references.flatten());
    let version =
        |broker: &&Manifest| Some((names.get(Some(Reference::of_broker(broker))), clusters::version_of(broker)?));
    Ok(Contents {
        versions: brokers.iter().filter_map(version).collect(),
        resources: resources.into_iter().map(|(cluster, own)| (names.get(cluster), own)).collect(),
        definitions: definitions.into_iter().map(|(cluster, own)| (names.get(cluster), own)).collect(),
    })
}

fn definitions_in(manifest: &Manifest, source: &Source) -> Vec<Embedded> {
    // Flux and Argo CD keep a chart's values in a resource.
    if matches!(manifest.kind(), "HelmRelease" | "Application")
        && let Ok(body) = Json::deserialize(&manifest.body)
    {
        return helm::definitions(&body, source, manifest.document, &manifest.path);
    }
    let mut found = Vec::new();
    for secrets::Item { field, key, text, is_encoded } in secrets::items(manifest) {
        let host = || Host {
            source: source.clone(),
            document: manifest.document,
            path: [&manifest.path[..], &[field.into(), key.into()]].concat(),
            is_encoded,
            is_secret: manifest.kind() == "Secret",
            added: 0,
        };
        found.extend(Embedded::new(&text, &[manifest.name(), key], host));
    }
    found
}

/// Read as they are, the base and the patches of a kustomization would contradict each other.
fn require_no_patches(manifests: &[Manifest], sources: &[Source]) -> Result<(), TopologyError> {
    for kustomization in manifests.iter().filter(|manifest| manifest.is_kustomization()) {
        let fields = ["patches", "patchesStrategicMerge", "patchesJson6902", "replacements"];
        let patches: Vec<_> = fields.iter().flat_map(|field| path::items(&kustomization.body[field])).collect();
        let mentions_ours = |patch: &&serde_json::Value| {
            let text = patch.to_string();
            let may_be_any_kind = patch["target"].is_object() && patch["target"]["kind"].is_null();
            may_be_any_kind
                || text.contains("rabbitmq.com")
                || SCHEMAS.iter().any(|schema| text.contains(&format!("\"kind\":\"{}\"", schema.kind)))
        };
        let has_namesakes = || {
            let mut seen = Set::default();
            let mut ours = manifests.iter().filter(|manifest| manifest.schema().is_some());
            ours.any(|manifest| !seen.insert((manifest.kind(), manifest.name())))
        };
        if patches.iter().any(mentions_ours) || (!patches.is_empty() && has_namesakes()) {
            let message = "this kustomization patches RabbitMQ resources, so build it first: `kustomize build DIRECTORY | lagomorph audit -`";
            return Err(sources[kustomization.source as usize].error(TopologyErrorKind::Definitions, message));
        }
    }
    Ok(())
}
