//! Parses a source, and tells what kind of document it is.

use lagomorph_core::Capture;
use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::model::{Fields, Section};
use lagomorph_core::provision::SavedPlan;

use super::intake::{Intake, Manner};
use super::json::{Json, Reader};
use super::{halves, helm, kubernetes, listing, slips, stored, syntax, terraform, unrendered};
use crate::facts::Reading;
use crate::packed::PackedBindings;
use crate::remark::Remark;
use crate::source::Source;
use crate::text::nearest;

/// The fields beside the sections that say who exported a file, and from where.
const HEADER: [&str; 8] = [
    "rabbitmq_version",
    "rabbitmq_definition_format",
    "product_name",
    "explanation",
    "original_cluster_name",
    "original_vhost_name",
    "default_queue_type",
    "metadata",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Definitions,
    Capture,
    /// The body of `/api/queues` or `/api/exchanges`.
    Listing,
    StoredTopology,
    SavedPlan,
    Manifests,
    HelmValues,
    /// A state or a plan, as Terraform shows it.
    Terraform,
}

/// A source that has been parsed.
pub(super) struct Document<'a> {
    pub source: &'a Source,
    /// The source's position.
    pub number: u32,
    /// The whole document, but with its sections empty.
    pub root: Json<'a>,
    /// The entries of those sections, as they are written, but for the packed bindings.
    pub reading: Reading,
    pub packed: PackedBindings,
    /// The inspector's first objection.
    pub objection: Option<Remark>,
    /// Only manifests may have more than one document.
    later_roots: Vec<Json<'a>>,
    entries: usize,
    usable_entries: usize,
}

impl<'a> Document<'a> {
    pub fn parse(source: &'a Source, manner: Manner<'_>) -> Result<Self, TopologyError> {
        let number = manner.source;
        let (root, later_roots, intake) = match halves::read(source, manner) {
            Some((root, intake)) => (root, Vec::new(), intake),
            None => {
                let mut intake = Intake::new(manner);
                let (root, later_roots) = roots(source, &mut intake)?;
                (root, later_roots, intake)
            }
        };
        let count = intake.count();
        let Intake { entries, objection, usable, .. } = intake;
        let mut reading = entries.reading;
        reading.definitions.rabbit_version = root.text("rabbit_version").map(Into::into);
        reading.definitions.extra = header(&root);
        reading.facts.remarks.extend(slips::in_sections(&root, number));
        Ok(Self {
            source,
            number,
            root,
            reading,
            packed: entries.packed.unwrap_or_default(),
            objection,
            later_roots,
            entries: count,
            usable_entries: usable,
        })
    }

    /// Fails, with the likeliest reason, if it is of no kind that is known.
    pub fn kind(&self) -> Result<Kind, TopologyError> {
        if self.root.has(stored::FORMAT.marker) {
            Ok(Kind::StoredTopology)
        } else if self.root.has(SavedPlan::FORMAT.marker) {
            Ok(Kind::SavedPlan)
        } else if listing::objects(&self.root).is_some() {
            Ok(Kind::Listing)
        } else if self.root.has(Capture::FORMAT.marker) {
            Ok(Kind::Capture)
        } else if kubernetes::is_a_manifest(&self.root) || !self.later_roots.is_empty() {
            Ok(Kind::Manifests)
        } else if terraform::is_shown(&self.root) {
            Ok(Kind::Terraform)
        } else if self.source.host.is_none() && !self.has_a_topology() && helm::may_hold_definitions(&self.root) {
            Ok(Kind::HelmValues)
        } else if self.is_definitions() {
            Ok(Kind::Definitions)
        } else if let Some(advice) = unrendered::advice_on(&self.root) {
            Err(self.source.error(TopologyErrorKind::Definitions, advice))
        } else {
            let message = format!("this is not RabbitMQ definitions: {}", self.why_not_definitions());
            Err(unrendered::explain(self.source, self.source.error(TopologyErrorKind::Definitions, message)))
        }
    }

    /// Each of its documents.
    pub fn into_roots(mut self) -> Vec<Json<'a>> {
        self.later_roots.insert(0, self.root);
        self.later_roots
    }

    /// The error for a saved plan where a topology is wanted.
    pub fn is_only_to_be_applied(&self) -> TopologyError {
        self.source.error(
            TopologyErrorKind::Definitions,
            "this is a saved plan, not a topology; give it to `lagomorph apply`, with no other file",
        )
    }

    /// Whether all that it has is users with no tags, as many another file does.
    pub fn has_only_names_of_users(&self) -> bool {
        let users = &self.reading.definitions.users;
        self.entries > 0
            && users.len() == self.entries
            && !self.source.text.contains("tags")
            && !self.source.text.contains("password")
    }

    fn has_a_topology(&self) -> bool {
        self.is_definitions() && self.usable_entries > self.reading.definitions.users.len()
    }

    fn has_a_section(&self) -> bool {
        Section::ALL.iter().any(|section| matches!(self.root.at(section.key()), Json::List(_)))
    }

    /// Other software's files have lists called `users` or `queues` too, so a section alone is not enough.
    fn is_definitions(&self) -> bool {
        let has_version = self.root.text("rabbitmq_version").or(self.root.text("rabbit_version")).is_some();
        let has_only_sections = self.root.keys().all(|key| Section::named(key).is_some());
        let has_a_named_entry = self.reading.facts.remarks.iter().any(|remark| remark.subject.is_some());
        let is_plainly_meant = has_only_sections && (self.entries == 0 || has_a_named_entry);
        self.has_a_section() && (self.usable_entries > 0 || has_version || is_plainly_meant)
    }

    fn why_not_definitions(&self) -> String {
        if !matches!(self.root, Json::Object(_)) {
            return "definitions are an object with sections such as `queues`".into();
        }
        if self.root.has("error") && self.root.has("reason") {
            return "it is an error that the management API sent, so the export failed; check the login, and export again".into();
        }
        if self.has_a_section() {
            return "no entry in it is a RabbitMQ object, such as a queue or an exchange".into();
        }
        for section in Section::ALL.map(Section::key) {
            if let Some(key) = nearest(section, self.root.keys()) {
                return format!("it has no known section; should `{key}` be `{section}`?");
            }
        }
        "it has no list of `queues`, `exchanges`, `bindings`, `policies`, `users` or the like".into()
    }
}

/// The first document, whose entries go to the intake, and any others.
fn roots<'a>(source: &'a Source, intake: &mut Intake<'_>) -> Result<(Json<'a>, Vec<Json<'a>>), TopologyError> {
    match syntax::parse(source, Reader::Document(&mut |section, entry| intake.take(section, entry))) {
        Ok(root) => Ok((root, Vec::new())),
        Err(error) => several_manifests(source, error).map_err(|error| unrendered::explain(source, error)),
    }
}

/// The first document and the others, if `error` says only that there are several and they are manifests.
fn several_manifests(source: &Source, error: TopologyError) -> Result<(Json<'_>, Vec<Json<'_>>), TopologyError> {
    if !syntax::has_several_documents(&error) {
        return Err(error);
    }
    let mut roots = syntax::parse_all(source)?;
    if roots.iter().any(kubernetes::is_a_manifest) { Ok((roots.remove(0), roots)) } else { Err(error) }
}

fn header(root: &Json<'_>) -> Fields {
    HEADER.into_iter().filter_map(|key| Some((key, root.get(key)?.to_value()))).collect()
}
