//! The findings that a team has accepted for now.

use std::collections::BTreeSet;

use lagomorph_core::error::TopologyError;
use lagomorph_core::model::Subject;
use lagomorph_core::stored::Format;
use serde::{Deserialize, Serialize};

use super::finding::{Finding, Severity};
use crate::source::Source;
use crate::text::Map;

const FORMAT: Format = Format { marker: "lagomorph_baseline", version: 1 };

/// Known findings, which an audit then leaves out.
///
/// A finding stays known while it is no graver and has no new subject. So mending one of its queues fails nothing, and
/// adding one does.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Baseline {
    findings: BTreeSet<Known>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Known {
    rule: String,
    /// What tells apart two findings of one rule about the same objects.
    about: String,
    subjects: BTreeSet<Subject>,
    severity: Severity,
}

impl Baseline {
    /// Accepts these findings.
    pub fn from_findings<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        let known = |finding: &Finding| Known {
            rule: finding.rule.into(),
            about: finding.aspect.clone(),
            subjects: finding.subjects.iter().cloned().collect(),
            severity: finding.severity,
        };
        Self { findings: findings.into_iter().map(known).collect() }
    }

    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_source(source: &Source) -> Result<Self, TopologyError> {
        FORMAT.read(&source.text).map_err(|error| error.in_input(&source.name))
    }

    /// The baseline as a versioned, sorted file.
    pub fn to_json(&self) -> String {
        FORMAT.write(self)
    }

    pub(super) fn knows_rule(&self, rule: &str) -> bool {
        self.findings.iter().any(|known| known.rule == rule)
    }
}

/// A baseline, arranged so that looking a finding up does not take longer as the baseline grows.
pub(crate) struct BaselineIndex<'a>(Map<Handle<'a>, Vec<&'a Known>>);

/// A known finding can be looked up by any one of its subjects.
#[derive(PartialEq, Eq, Hash)]
struct Handle<'a> {
    rule: &'a str,
    aspect: &'a str,
    subject: Option<&'a Subject>,
}

impl<'a> BaselineIndex<'a> {
    pub fn new(baseline: &'a Baseline) -> Self {
        let mut index: Map<_, Vec<_>> = Map::default();
        for known in &baseline.findings {
            let handle = |subject| Handle { rule: &known.rule, aspect: &known.about, subject };
            if known.subjects.is_empty() {
                index.entry(handle(None)).or_default().push(known);
            }
            for subject in &known.subjects {
                index.entry(handle(Some(subject))).or_default().push(known);
            }
        }
        Self(index)
    }

    pub fn knows(&self, rule: &str, aspect: &str, subjects: &[Subject], severity: Severity) -> bool {
        let Some(candidates) = self.0.get(&Handle { rule, aspect, subject: subjects.first() }) else { return false };
        candidates
            .iter()
            .any(|known| known.severity >= severity && subjects.iter().all(|own| known.subjects.contains(own)))
    }
}
