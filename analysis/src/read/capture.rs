//! Reads a capture: definitions, with what the broker reported and what its user could not see.

use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::model::{DEFAULT_VHOST, Definitions};
use lagomorph_core::{Capture, Error};

use super::definitions::{global_text, place_in_vhost};
use crate::facts::{Facts, Form, Observation, Reading};
use crate::source::Source;
use crate::text::Map;

/// Refuses a newer version and any damage, which the lenient reader of entries would let through.
pub(super) fn parse(source: &Source) -> Result<Capture, TopologyError> {
    Capture::from_json(&source.text).map_err(|error| match error {
        Error::Topology(error) => error.in_input(&source.name),
        other => source.error(TopologyErrorKind::StoredFile, other.to_string()),
    })
}

/// `definitions` are the capture's own. Those that were read from a file know their places in it.
pub(super) fn read(capture: &Capture, mut definitions: Definitions) -> Reading {
    let broker = &capture.broker;
    definitions.rabbit_version = Some(broker.version.clone());
    restore_link_users(capture, &mut definitions);
    let facts = Facts {
        form: Form::Capture,
        cluster_name: broker.cluster_name.clone().or_else(|| global_text(&definitions, "cluster_name")),
        cluster_id: broker.cluster_id.clone().or_else(|| global_text(&definitions, "internal_cluster_id")),
        gaps: capture.missing.clone(),
        observations: observations(capture),
        ..Facts::default()
    };
    let mut reading = Reading { definitions, facts };
    place_in_vhost(&mut reading, DEFAULT_VHOST);
    reading
}

fn restore_link_users(capture: &Capture, definitions: &mut Definitions) {
    let links = capture.observations.links.iter();
    let users: Map<[&str; 3], _> =
        links.map(|link| ([&*link.vhost, &link.component, &link.name], &link.users)).collect();
    for parameter in &mut definitions.parameters {
        let own = users.get(&[parameter.vhost_name(), &parameter.component, &parameter.name]).copied().cloned();
        parameter.link_users = own.unwrap_or_default();
    }
}

fn observations(capture: &Capture) -> Vec<Observation> {
    let mut observations = Vec::new();
    for queue in &capture.observations.queues {
        observations.push(Observation {
            vhost: queue.vhost.as_deref().unwrap_or(DEFAULT_VHOST).into(),
            name: queue.name.as_str().into(),
            is_exchange: false,
            kind: queue.kind.as_ref().map(|kind| kind.as_str().into()),
            policy: queue.policy.clone(),
            operator_policy: queue.operator_policy.clone(),
            members: queue.members.as_ref().map(Vec::len),
            online: queue.online.as_ref().map(Vec::len),
        });
    }
    for exchange in &capture.observations.exchanges {
        observations.push(Observation {
            vhost: exchange.vhost.as_deref().unwrap_or(DEFAULT_VHOST).into(),
            name: exchange.name.as_str().into(),
            is_exchange: true,
            policy: exchange.policy.clone(),
            ..Observation::default()
        });
    }
    observations
}
