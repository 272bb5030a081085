//! Reads the topology that live statistics show. A `monitoring` user sees no policies, only what each comes to.

use lagomorph_core::model::{AppliedPolicy, DEFAULT_VHOST, Fields, Gap, Policy, QueueDefinition};
use lagomorph_core::status::{Part, QueueVitals, Vitals};

use super::definitions::place_in_vhost;
use crate::facts::{Facts, Observation, Reading};
use crate::text::Map;

pub(super) fn read(vitals: &Vitals) -> Reading {
    let mut definitions = vitals.routes.clone();
    definitions.rabbit_version = Some(vitals.overview.rabbitmq_version.clone());
    let mut facts = Facts { per_vhost: true, ..Facts::default() };
    let unread: &[&str] = if vitals.lacks(Part::Routes) { &["policies", "exchanges"] } else { &["policies"] };
    facts.gaps.extend(unread.iter().map(|section| Gap::new(*section, None, "they were not read")));

    let mut stand_ins = StandIns::default();
    for queue in &vitals.queues {
        let mut entry = QueueDefinition::new(&queue.now.name);
        entry.vhost = Some(queue.vhost().to_owned());
        entry.arguments = queue.now.arguments.clone();
        definitions.queues.push(entry);
        facts.observations.push(Observation {
            vhost: queue.vhost().into(),
            name: queue.now.name.as_str().into(),
            kind: queue.now.kind.as_ref().map(|kind| kind.as_str().into()),
            policy: stand_ins.policy_of(queue),
            operator_policy: AppliedPolicy::None,
            ..Observation::default()
        });
    }
    definitions.policies = stand_ins.0.into_values().collect();
    let mut reading = Reading { definitions, facts };
    place_in_vhost(&mut reading, DEFAULT_VHOST);
    reading
}

/// A policy for each definition that is in force in a vhost. Such a definition includes the operator policy.
#[derive(Default)]
struct StandIns<'a>(Map<(&'a str, &'a Fields), Policy>);

impl<'a> StandIns<'a> {
    fn policy_of(&mut self, queue: &'a QueueVitals) -> AppliedPolicy {
        let now = &queue.now;
        let names_a_policy = now.policy.name().or(now.operator_policy.name()).is_some();
        match &now.effective_policy_definition {
            Some(definition) if !definition.is_empty() => AppliedPolicy::Named(self.name_of(queue.vhost(), definition)),
            // A new queue names no policy even if it has one, until it has counts.
            _ if names_a_policy || now.messages.is_none() => AppliedPolicy::Unknown,
            _ => AppliedPolicy::None,
        }
    }

    fn name_of(&mut self, vhost: &'a str, definition: &'a Fields) -> String {
        let number = self.0.len();
        let policy = self.0.entry((vhost, definition)).or_insert_with(|| {
            let mut policy = Policy::new(number.to_string(), "^$");
            policy.vhost = Some(vhost.to_owned());
            policy.definition = definition.clone();
            policy
        });
        policy.name.clone()
    }
}
