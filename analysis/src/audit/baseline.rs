//! The findings that a team has accepted for now.

use lagomorph_core::error::TopologyError;
use lagomorph_core::stored::Format;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;

use super::finding::{Finding, Severity};
use crate::source::Source;
use crate::subject::Subject;
use crate::text::{Map, grouped};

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

    pub(super) fn knows(&self, rule: &str) -> bool {
        self.findings.iter().any(|known| known.rule == rule)
    }

    pub(super) fn remove_known(&self, findings: &mut Vec<Finding>) {
        let by_subject = self.findings.iter().flat_map(|known| {
            let subjects = known.subjects.iter().map(Some).chain(known.subjects.is_empty().then_some(None));
            subjects.map(move |subject| ((&*known.rule, &*known.about, subject.cloned()), known))
        });
        let index: Map<_, _> = grouped(by_subject).into_iter().collect();
        findings.retain(|finding| {
            let covers = |known: &&Known| {
                known.severity >= finding.severity && finding.subjects.iter().all(|own| known.subjects.contains(own))
            };
            let key = (finding.rule, &*finding.aspect, finding.subjects.first().cloned());
            !index.get(&key).is_some_and(|candidates| candidates.iter().any(covers))
        });
    }
}

/// Stored baselines and code-scanning alerts rely on this staying the same.
pub(super) fn fingerprint(finding: &Finding) -> String {
    let mut subjects: Vec<_> = finding.subjects.iter().collect();
    subjects.sort();
    let identity = serde_json::to_vec(&(finding.rule, &finding.aspect, subjects)).unwrap_or_default();
    let digest = Sha256::digest(identity);
    format!("{:032x}", digest.iter().take(16).fold(0u128, |number, byte| number << 8 | u128::from(*byte)))
}
