//! Reads what `terraform show -json` or `tofu show -json` prints, of a state or of a plan.

mod instances;
mod provider;
mod replacing;

use std::collections::BTreeMap;

pub(super) use instances::Moment;
use instances::{Instance, Shown};
use lagomorph_core::model::{DEFAULT_VHOST, Subject, SubjectKind};
use serde_json::Value;

use super::json::Json;
use super::resources::Resources;

pub(super) fn is_shown(root: &Json<'_>) -> bool {
    // All that is shown of an empty state is the version of the format.
    root.text("format_version").is_some()
        && (root.has("terraform_version") || root.has("values") || is_a_plan(root) || root.keys().count() == 1)
}

pub(super) fn is_a_plan(root: &Json<'_>) -> bool {
    root.has("planned_values") || root.has("resource_changes")
}

/// The resources by their clusters. Only a plan shows which configuration of the provider each one uses.
pub(super) fn read(
    root: &Value,
    source: u32,
    moment: Moment,
) -> Result<BTreeMap<Option<String>, Resources>, &'static str> {
    if root["errored"] == true {
        return Err("Terraform failed as it made this plan, so it lacks resources; fix that error, and plan again");
    }
    let shown = Shown::new(root);
    let mut clusters = at(&shown, source, moment);
    if moment == Moment::After {
        let mut destroyed = BTreeMap::<_, Vec<_>>::new();
        for instance in shown.instances(Moment::Before).iter().filter(|own| own.is_changed) {
            destroyed.entry(shown.cluster_of(instance)).or_default().extend(provider::read(instance, source));
        }
        let made = shown.creations();
        for (cluster, resources) in &mut clusters {
            replacing::follow(resources, destroyed.get(cluster).map_or(&[], Vec::as_slice), &made);
        }
    }
    Ok(clusters)
}

fn at(shown: &Shown<'_>, source: u32, moment: Moment) -> BTreeMap<Option<String>, Resources> {
    let mut clusters = BTreeMap::<_, Resources>::new();
    for instance in shown.instances(moment) {
        let resources = clusters.entry(shown.cluster_of(&instance)).or_default();
        if instance.is_managed {
            resources.declared.extend(provider::read(&instance, source));
        } else {
            resources.looked_up.extend(looked_up(&instance));
        }
    }
    clusters
}

fn looked_up(data: &Instance<'_>) -> Option<Subject> {
    let kind = match data.schema.kind {
        "rabbitmq_queue" => SubjectKind::Queue,
        "rabbitmq_exchange" => SubjectKind::Exchange,
        _ => return None,
    };
    Some(Subject::new(kind, data.values["vhost"].as_str().unwrap_or(DEFAULT_VHOST), data.values["name"].as_str()?))
}
