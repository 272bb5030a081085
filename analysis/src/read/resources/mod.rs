//! Kubernetes and Terraform resources, once each is an entry of definitions, and how they become a reading.

mod conflicts;
pub(super) mod path;
mod unknowns;

use lagomorph_core::model::{DEFAULT_VHOST, Gap, Parameter, Place, Section, Subject, SubjectKind};
use serde::Deserialize;
use serde_json::{Value, json};

use super::entries::Entries;
use super::json::Json;
use super::slips;
use crate::dialect::{Anchor, Dialect};
use crate::facts::{Form, Reading, Replacement};
use crate::remark::{Fault, Remark, Slip, Unknown};

/// One object that a resource declares.
#[derive(Clone)]
pub(super) struct Resource {
    /// The position of its source.
    pub source: u32,
    pub anchor: Anchor,
    pub section: Section,
    /// What is sent to the broker. A placeholder stands for each value that is not known.
    pub entry: Value,
    /// What was noticed as it was read, each with the field to point at.
    pub slips: Vec<(Slip, String)>,
    /// Whether it cannot be told what it is, or it has no effect.
    pub is_left_out: bool,
}

/// The resources of one cluster.
#[derive(Clone, Default)]
pub(super) struct Resources {
    pub declared: Vec<Resource>,
    /// The queues and exchanges that are only looked up, and so exist with settings that are not known.
    pub looked_up: Vec<Subject>,
    pub replacements: Vec<Replacement>,
    /// The broker's, if the sources say.
    pub version: Option<String>,
}

impl Resource {
    /// A resource whose entry has only what the schema leaves unsaid.
    pub fn new(source: u32, anchor: Anchor) -> Self {
        let schema = anchor.schema;
        let mut entry = match schema.section {
            Section::Queues => json!({"durable": false}),
            Section::Exchanges => json!({"durable": false, "type": "direct"}),
            Section::Bindings => json!({"routing_key": ""}),
            Section::Users => json!({"tags": []}),
            Section::Permissions => json!({"configure": "", "write": "", "read": ""}),
            Section::TopicPermissions => json!({"exchange": "", "write": "", "read": ""}),
            Section::Parameters => json!({"component": schema.component, "value": {}}),
            _ => json!({}),
        };
        if !matches!(schema.section, Section::Vhosts | Section::Users) {
            entry["vhost"] = DEFAULT_VHOST.into();
        }
        let mut resource =
            Self { source, section: schema.section, anchor, entry, slips: Vec::new(), is_left_out: false };
        if resource.is_operator_policy() {
            resource.entry["value"] = json!({"apply-to": "queues", "priority": 0});
        }
        resource
    }

    pub fn text(&self, field: &str) -> &str {
        path::get(&self.entry, field).as_str().unwrap_or_default()
    }

    /// The source and the destination of a binding.
    pub fn ends(&self) -> Option<[Subject; 2]> {
        let to = if self.entry["destination_type"] == "exchange" { SubjectKind::Exchange } else { SubjectKind::Queue };
        let end = |kind, field| Subject::new(kind, self.text("vhost"), self.text(field));
        (self.section == Section::Bindings).then(|| [end(SubjectKind::Exchange, "source"), end(to, "destination")])
    }

    pub fn is_operator_policy(&self) -> bool {
        self.anchor.schema.component == Some(Parameter::OPERATOR_POLICY)
    }

    /// Notes that a field of the entry, or of the resource, is not known.
    pub fn note_unknown(&mut self, field: &str, cause: Unknown) {
        let word = self.anchor.schema.word_for(field).unwrap_or_else(|| match self.anchor.dialect() {
            Dialect::Kubernetes if !field.contains('.') => self.anchor.schema.spelt(field),
            _ => field.rsplit('.').next().unwrap_or(field).into(),
        });
        self.slips.push((Slip::Unresolved { field: word, cause }, field.into()));
    }

    pub fn subject(&self) -> Option<Subject> {
        slips::subject(self.section, &Json::deserialize(&self.entry).ok()?)
    }

    /// Whether all of it is known, but for secrets that variables stand for.
    pub fn is_known(&self) -> bool {
        self.obstacle().is_none()
    }

    /// The first value that is not.
    pub fn obstacle(&self) -> Option<&Slip> {
        let mut slips = self.slips.iter().map(|(slip, _)| slip);
        slips.find(|slip| matches!(slip, Slip::Unresolved { cause, .. } if !cause.is_a_variable()))
    }

    pub fn refuse(&mut self, fault: Fault) {
        let schema = self.anchor.schema;
        let field = schema.word_for(fault.field).unwrap_or_else(|| schema.spelt(fault.field));
        self.slips
            .push((Slip::UnusableResource { kind: schema.kind, field, expected: fault.expected }, fault.field.into()));
    }
}

impl Resources {
    pub fn is_empty(&self) -> bool {
        self.declared.is_empty()
    }

    pub fn append(&mut self, other: Self) {
        self.declared.extend(other.declared);
        self.looked_up.extend(other.looked_up);
        self.replacements.extend(other.replacements);
    }

    /// Drops each resource that is not known in full, and returns the gaps that leaves.
    pub fn leave_out_unknown(&mut self) -> Vec<Gap> {
        let unknown = self.declared.extract_if(.., |resource| !resource.is_known());
        unknowns::gaps(unknown.map(|resource| unknowns::lack_of(&resource)))
    }

    /// The resources as definitions, with what each entry was made from.
    pub fn read(mut self) -> Reading {
        conflicts::keep_first(&mut self.declared);
        let gaps = unknowns::confine(&mut self);
        let mut entries = Entries::default();
        for (index, mut resource) in (0..).zip(self.declared) {
            let place = Place { source: resource.source, section: Some(resource.section), index };
            if !resource.is_left_out
                && let Ok(entry) = Json::deserialize(&resource.entry)
                && let Err(fault) = entries
                    .add(resource.section, place, &entry)
                    .and_then(|()| slips::check_form(resource.section, &entry))
            {
                resource.refuse(fault);
            }
            let facts = &mut entries.reading.facts;
            for (slip, field) in std::mem::take(&mut resource.slips) {
                facts.remarks.push(Remark {
                    slip,
                    subject: resource.subject(),
                    place: Some(place),
                    field: Some(field),
                });
            }
            facts.anchors.insert(place, resource.anchor);
        }
        let mut reading = entries.reading;
        if !reading.facts.anchors.is_empty() {
            reading.facts.form = Form::HandWritten;
        }
        reading.definitions.rabbit_version = self.version;
        reading.facts.gaps = gaps;
        reading.facts.replacements = self.replacements;
        reading
    }
}
