//! Reads the files that stand in for a broker, where there is to be a plan, a migration or an export with none.

use lagomorph_core::Capture;
use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::migrate::Survey;
use lagomorph_core::model::Definitions;
use lagomorph_core::provision::{Export, ExportOptions, Snapshot};
use lagomorph_core::rules::NEWEST_TESTED;
use serde_json::json;

use super::desired::{Durability, Strict};
use super::document::Kind;
use super::{capture, definitions, stored};
use crate::facts::Reading;
use crate::source::Source;

impl Source {
    /// A capture, or else definitions, to plan against offline. Objects that name no vhost are in `vhost`.
    pub fn snapshot(sources: &[Self], vhost: &str) -> Result<Snapshot, TopologyError> {
        Ok(match Offline::read(sources)? {
            Offline::Capture(capture) => Snapshot::from_capture(&capture),
            Offline::Definitions(definitions) => Snapshot::from_definitions(&definitions, vhost),
        })
    }

    /// One vhost of a capture, or else of definitions, to plan migrations on with no broker.
    pub fn migration_survey(sources: &[Self], vhost: Option<&str>) -> Result<Survey, TopologyError> {
        Ok(match Offline::read(sources)? {
            Offline::Capture(capture) => Survey::from_capture(&capture, vhost),
            Offline::Definitions(definitions) => Survey::from_definitions(&definitions, vhost),
        })
    }

    /// The sources as a desired state for version control.
    pub fn export(sources: &[Self], options: &ExportOptions) -> Result<Export, TopologyError> {
        Ok(match Offline::read(sources)? {
            Offline::Capture(capture) => Export::of_capture(&capture, options),
            Offline::Definitions(definitions) => Export::of_definitions(&definitions, options),
        })
    }
}

enum Offline {
    Capture(Box<Capture>),
    Definitions(Box<Definitions>),
}

impl Offline {
    fn read(sources: &[Source]) -> Result<Self, TopologyError> {
        let mut all = Definitions::default();
        for (number, source) in (0..).zip(sources) {
            let parsed = Strict::parse(source, number, Durability::AsInAnImport)?;
            match parsed.kind {
                Kind::Capture if sources.len() == 1 => {
                    drop(parsed);
                    return Ok(Self::Capture(capture::parse(source)?.into()));
                }
                Kind::StoredTopology if sources.len() == 1 => {
                    return Ok(Self::Capture(stored_as_capture(source)?.into()));
                }
                _ => all.append(parsed.into_definitions()?),
            }
        }
        Ok(Self::Definitions(all.into()))
    }
}

/// A stored topology is like a capture in all that matters here: it has no secrets, and may have gaps.
fn stored_as_capture(source: &Source) -> Result<Capture, TopologyError> {
    let Reading { mut definitions, facts } = stored::read(source)?;
    definitions::wrap_operator_policies(&mut definitions);
    let queues = facts.observations.iter().filter(|seen| !seen.is_exchange);
    let queues: Vec<_> =
        queues.map(|seen| json!({"vhost": seen.vhost, "name": seen.name, "type": seen.kind})).collect();
    let mut missing = json!(facts.gaps);
    if let Some(gaps) = missing.as_array_mut() {
        gaps.push(json!({"section": "topic_permissions", "reason": "a stored topology has none"}));
    }
    let capture = json!({
        "broker": {"version": definitions.rabbit_version.clone().unwrap_or_else(|| NEWEST_TESTED.to_string())},
        "definitions": definitions,
        "observations": {"queues": queues, "exchanges": []},
        "missing": missing,
    });
    serde_json::from_value(capture)
        .map_err(|_| source.error(TopologyErrorKind::StoredFile, "this topology file is damaged"))
}
