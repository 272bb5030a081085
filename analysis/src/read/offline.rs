//! Reads the files that stand in for a broker, where there is to be a plan, a migration or an export with none.

use std::fmt;

use lagomorph_core::Capture;
use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::migrate::Survey;
use lagomorph_core::model::{Definitions, Gap};
use lagomorph_core::provision::{Export, ExportOptions, Snapshot};
use lagomorph_core::rules::NEWEST_TESTED;
use serde_json::json;

use super::cluster::Cluster;
use super::desired::{self, Durability};
use super::document::{Document, Kind};
use super::gather::Gatherer;
use super::json::Json;
use super::terraform::Moment;
use super::{capture, definitions, stored};
use crate::facts::Reading;
use crate::packed::Packing;
use crate::source::Source;

/// A capture, or else definitions, to plan against in place of a broker.
///
/// ```
/// # use lagomorph_analysis::{Source, StandIn};
/// let file = Source::text("broker.yaml", "queues: [{name: orders, durable: true}]");
/// let snapshot = StandIn::read(&[file])?.into_snapshot("/");
/// # Ok::<(), lagomorph_core::Error>(())
/// ```
pub struct StandIn(Offline);

impl StandIn {
    /// Reads sources of any kind that are for one cluster. It keeps none of their text.
    pub fn read(sources: &[Source]) -> Result<Self, TopologyError> {
        Offline::read(sources).map(Self)
    }

    /// Objects that name no vhost are in `vhost`.
    pub fn into_snapshot(self, vhost: &str) -> Snapshot {
        match self.0 {
            Offline::Capture(capture) => Snapshot::from_capture(&capture),
            Offline::Definitions(definitions, gaps) => {
                Snapshot::from_owned_definitions(*definitions, vhost).with_gaps(gaps)
            }
        }
    }
}

impl fmt::Debug for StandIn {
    /// Leaves out the objects, which may hold secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StandIn").finish_non_exhaustive()
    }
}

impl Source {
    /// A [`StandIn`]'s snapshot, in one step.
    pub fn snapshot(sources: &[Self], vhost: &str) -> Result<Snapshot, TopologyError> {
        Ok(StandIn::read(sources)?.into_snapshot(vhost))
    }

    /// One vhost of a capture, or else of definitions, to plan migrations on with no broker.
    pub fn migration_survey(sources: &[Self], vhost: Option<&str>) -> Result<Survey, TopologyError> {
        Ok(match Offline::read(sources)? {
            Offline::Capture(capture) => Survey::from_capture(&capture, vhost),
            Offline::Definitions(_, gaps)
                if gaps.iter().any(|gap| !matches!(&*gap.section, "users" | "permissions")) =>
            {
                let message = "a migration cannot be planned on resources whose values are not all known; `lagomorph audit --notes` lists those";
                return Err(TopologyError::new(TopologyErrorKind::Validation, message));
            }
            Offline::Definitions(definitions, _) => Survey::from_definitions(&definitions, vhost),
        })
    }

    /// The sources as a desired state for version control.
    pub fn export(sources: &[Self], options: &ExportOptions) -> Result<Export, TopologyError> {
        Ok(match Offline::read(sources)? {
            Offline::Capture(capture) => Export::of_capture(&capture, options),
            Offline::Definitions(definitions, gaps) => {
                let mut export = Export::of_definitions(&definitions, options);
                export.gaps.extend(gaps);
                export
            }
        })
    }
}

enum Offline {
    Capture(Box<Capture>),
    /// The gaps are for the resources that are left out, because they are not known in full.
    Definitions(Box<Definitions>, Vec<Gap>),
}

impl Offline {
    fn read(sources: &[Source]) -> Result<Self, TopologyError> {
        let inspect = |place, entry: &Json<'_>| desired::check_entry(place, entry, Durability::AsInAnImport);
        let read = |document: Document<'_>, kind| {
            let source = document.source;
            Ok(match kind {
                Kind::Capture if sources.len() == 1 => {
                    drop(document);
                    Self::Capture(capture::parse(source)?.into())
                }
                Kind::StoredTopology if sources.len() == 1 => Self::Capture(stored_as_capture(source)?.into()),
                _ => Self::Definitions(desired::of_document(document, kind)?.into(), Vec::new()),
            })
        };
        let mut gathered = Gatherer { inspect: &inspect, read: &read, moment: Moment::Wanted, packing: Packing::Off }
            .gather(sources.to_vec())?;
        let Cluster { documents, mut resources, .. } = gathered.take_only_cluster()?;
        let gaps = resources.leave_out_unknown();
        let mut all = desired::of_resources(resources, &gathered.sources)?;
        for document in documents {
            match document {
                Self::Definitions(own, _) => all.append(*own),
                capture => return Ok(capture),
            }
        }
        Ok(Self::Definitions(all.into(), gaps))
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
    serde_json::from_value(capture).map_err(|_| {
        source.error(TopologyErrorKind::StoredFile, "this topology file is damaged; save it again from its source")
    })
}
