//! Readies a whole topology to have a part, such as one repository's, laid on top of it.

use std::sync::Arc;

use lagomorph_core::model::{AppliedPolicy, Definitions, Parameter, Subject, SubjectKind};

use super::definitions::wrap_operator_policies;
use crate::facts::{Base, Observation, Reading};
use crate::text::Set;
use crate::topology::Topology;

/// The base, less the objects that the part has too. It is the base that says which broker this is.
pub(super) fn make_room_for(part: &mut Reading, base: &Topology, local_hosts: &[String]) -> Reading {
    let mut whole = without_its_files(base);
    // Some rules hold only for what a person wrote, and would otherwise blame the part for the base's objects.
    whole.facts.form = whole.facts.form.max(part.facts.form);
    whole.facts.local_hosts.extend_from_slice(local_hosts);
    let alone = whole.clone();

    if whole.definitions.rabbit_version.is_some() {
        part.definitions.rabbit_version = None;
    }
    part.facts.per_vhost &= whole.facts.per_vhost;
    let subjects = subjects_of(&part.definitions);
    remove_namesakes(&mut whole.definitions, &part.definitions, &subjects);
    forget_outdated(&mut whole.facts.observations, &subjects);
    whole.facts.base = Some(Arc::new(Base { alone, part: subjects }));
    whole
}

/// How the base was written is no concern of the part, and its places would point into the part's files.
fn without_its_files(base: &Topology) -> Reading {
    let mut reading = base.to_reading();
    wrap_operator_policies(&mut reading.definitions);
    for placement in reading.definitions.placements() {
        placement.origin.place = None;
    }
    let facts = &mut reading.facts;
    for migration in &mut facts.migrations {
        migration.origin.place = None;
    }
    facts.label = None;
    facts.remarks.clear();
    facts.anchors.clear();
    facts.passwords.clear();
    facts.hand_written_parameters.clear();
    facts.passwords_in_uris.clear();
    facts.terse_entries.clear();
    reading
}

fn subjects_of(part: &Definitions) -> Set<Subject> {
    let mut subjects = Set::default();
    subjects.extend(part.queues.iter().map(|own| Subject::new(SubjectKind::Queue, own.vhost_name(), &own.name)));
    subjects.extend(part.exchanges.iter().map(|own| Subject::new(SubjectKind::Exchange, own.vhost_name(), &own.name)));
    subjects.extend(part.policies.iter().map(|own| own.subject()));
    subjects.extend(part.parameters.iter().map(subject_of_parameter));
    subjects.extend(part.users.iter().map(|own| Subject::user(&own.name)));
    subjects
}

fn subject_of_parameter(parameter: &Parameter) -> Subject {
    parameter.operator_policy().map_or_else(|| parameter.subject(), |policy| policy.subject())
}

fn remove_namesakes(base: &mut Definitions, part: &Definitions, subjects: &Set<Subject>) {
    base.queues.retain(|own| !subjects.contains(&Subject::new(SubjectKind::Queue, own.vhost_name(), &own.name)));
    base.exchanges.retain(|own| !subjects.contains(&Subject::new(SubjectKind::Exchange, own.vhost_name(), &own.name)));
    base.policies.retain(|own| !subjects.contains(&own.subject()));
    base.users.retain(|own| !subjects.contains(&Subject::user(&own.name)));
    let parameters: Set<_> = part.parameters.iter().map(|own| (&own.vhost, &own.component, &own.name)).collect();
    base.parameters.retain(|own| !parameters.contains(&(&own.vhost, &own.component, &own.name)));
    let permissions: Set<_> = part.permissions.iter().map(|own| (&own.vhost, &own.user)).collect();
    base.permissions.retain(|own| !permissions.contains(&(&own.vhost, &own.user)));
    let on_topics: Set<_> = part.topic_permissions.iter().map(|own| (&own.vhost, &own.user, &own.exchange)).collect();
    base.topic_permissions.retain(|own| !on_topics.contains(&(&own.vhost, &own.user, &own.exchange)));
}

/// What the broker reported no longer holds for an object that the part has, or for a policy that it may hide.
fn forget_outdated(observations: &mut Vec<Observation>, part: &Set<Subject>) {
    let policies = part.iter().filter(|own| matches!(own.kind, SubjectKind::Policy | SubjectKind::OperatorPolicy));
    let vhosts_with_policies: Set<&str> = policies.filter_map(|own| own.vhost.as_deref()).collect();
    observations.retain_mut(|seen| {
        if vhosts_with_policies.contains(seen.vhost.as_str()) {
            seen.policy = AppliedPolicy::Unknown;
            seen.operator_policy = AppliedPolicy::Unknown;
        }
        let kind = if seen.is_exchange { SubjectKind::Exchange } else { SubjectKind::Queue };
        !part.contains(&Subject::new(kind, &seen.vhost, &seen.name))
    });
}
