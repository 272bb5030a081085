//! Reads definitions: works out who wrote them, and gives a vhost to the objects that name none.

use lagomorph_core::Version;
use lagomorph_core::model::{Definitions, Parameter, QueueType, Vhost};

use crate::facts::{Form, Reading};
use crate::remark::{Remark, Slip};

/// Objects that name no vhost go to `usual_vhost`, unless the document names one.
pub(super) fn read(mut reading: Reading, usual_vhost: &str) -> Reading {
    let Reading { definitions, facts } = &mut reading;
    facts.cluster_id = global_text(definitions, "internal_cluster_id");
    facts.cluster_name = global_text(definitions, "cluster_name");
    if facts.cluster_name.is_none() {
        facts.cluster_name = definitions.extra.text("original_cluster_name").map(Into::into);
    }
    facts.form = form(definitions, facts.cluster_id.is_some());
    definitions.rabbit_version = version(definitions);
    if facts.form == Form::HandWritten {
        // An export cannot help holding the passwords in its URIs, so only a person's file is told about them.
        facts.hand_written_parameters = definitions.parameters.iter().map(|entry| entry.origin.place).collect();
    }
    place_in_vhost(&mut reading, usual_vhost);
    reading
}

/// The text of a global parameter.
pub(super) fn global_text(definitions: &Definitions, name: &str) -> Option<String> {
    let parameter = definitions.global_parameters.iter().rfind(|parameter| parameter.name == name)?;
    parameter.value.as_str().map(Into::into)
}

/// Puts the operator policies of a topology back among the parameters, where a file has them.
pub(super) fn wrap_operator_policies(definitions: &mut Definitions) {
    let imposed = definitions.policies.extract_if(.., |policy| policy.is_operator);
    definitions.parameters.extend(imposed.map(|policy| Parameter::of_operator_policy(&policy)));
}

pub(super) fn version(definitions: &Definitions) -> Option<String> {
    let text = definitions.extra.text("rabbitmq_version").or(definitions.rabbit_version.as_deref())?;
    // Development builds call themselves 0.0.0.
    text.parse::<Version>().is_ok_and(|version| version.major > 0).then(|| text.into())
}

fn form(definitions: &Definitions, has_cluster_id: bool) -> Form {
    let header = &definitions.extra;
    let is_export = header.contains_key("rabbitmq_version") || header.contains_key("rabbitmq_definition_format");
    if !is_export && !has_cluster_id {
        Form::HandWritten
    } else if is_by_rabbitmqctl(definitions) {
        Form::CtlExport
    } else {
        Form::Export
    }
}

/// An export by `rabbitmqctl` does not say who made it, so it is known by what only that command writes.
fn is_by_rabbitmqctl(export: &Definitions) -> bool {
    let header = &export.extra;
    if header.text("explanation").is_some_and(|text| text.contains("rabbitmqctl")) {
        return true;
    }
    let is_over_http = header.contains_key("product_name") || export.exported_vhost().is_some();
    let has_both_versions = export.rabbit_version.is_some() && header.contains_key("rabbitmq_version");
    if is_over_http || !has_both_versions {
        return false;
    }
    if export.queues.is_empty() {
        !export.vhosts.is_empty() && export.vhosts.iter().all(|vhost| vhost.extra.contains_key("limits"))
    } else {
        export.queues.iter().all(|queue| queue.extra.contains_key("type"))
    }
}

/// Naming no vhost is normal in a per-vhost file, and fails the import of a cluster-wide one.
pub(super) fn place_in_vhost(Reading { definitions, facts }: &mut Reading, usual_vhost: &str) {
    let exported = definitions.exported_vhost().map(str::to_owned);
    let name = exported.as_deref().unwrap_or(usual_vhost);
    let mut unplaced = Vec::new();
    for placement in definitions.placements() {
        if let Some(vhost @ None) = placement.vhost {
            *vhost = Some(name.into());
            unplaced.push(placement.origin.place);
        }
    }
    let subjects = facts.remarks.iter_mut().filter_map(|remark| remark.subject.as_mut());
    for subject in subjects.filter(|subject| subject.vhost.as_deref() == Some("")) {
        subject.vhost = Some(name.into());
    }

    if exported.is_some() || (definitions.vhosts.is_empty() && !unplaced.is_empty()) {
        facts.per_vhost = true;
        let header = &definitions.extra;
        let stated = [header["default_queue_type"].as_str(), header["metadata"]["default_queue_type"].as_str()];
        let mut vhost = Vhost::new(name);
        vhost.default_queue_type = stated.into_iter().flatten().find_map(QueueType::stated);
        definitions.vhosts.push(vhost);
    } else if let Some(&place) = unplaced.first() {
        facts.remarks.push(Remark { slip: Slip::NoVhost(unplaced), subject: None, place, field: None });
    }
}
