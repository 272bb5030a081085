//! The findings that a change adds or removes.

use lagomorph_core::model::{Subject, SubjectKind};

use super::sides::Sides;
use crate::audit::{Audit, AuditOptions, Finding, Severity};
use crate::text::Set;
use crate::topology::Topology;

/// Rules that judge how a source is written, and not the broker that it describes.
const ABOUT_THE_FORM: [&str; 3] = ["import-fails", "shovel-import-race", "plaintext-secret"];

pub(super) struct FindingChanges {
    /// The findings that one side has and the other lacks.
    pub only_in: Sides<Vec<Finding>>,
    pub truncated: bool,
}

pub(super) fn compare(sides: Sides<&Topology>, vhost: Option<&str>) -> FindingChanges {
    // One target for both, or a version that only one source states would look like a change.
    let target_version = sides.new.version().or(sides.old.version());
    let options =
        AuditOptions { locate: false, target_version, vhost: vhost.map(String::from), ..AuditOptions::default() };
    // One after the other, since two flows at once would take too much memory.
    let audits = sides.map(|topology| topology.audit(&options));

    let mut ignored_rules = Set::default();
    if sides.old.facts.form != sides.new.facts.form || sides.old.gaps() != sides.new.gaps() {
        ignored_rules.extend(ABOUT_THE_FORM);
        ignored_rules.extend(audits.iter().flat_map(|audit| &audit.skipped).map(|skipped| skipped.rule));
    }
    FindingChanges {
        only_in: Sides::from_fn(|side| lacking(&audits[side], &audits[side.other()], &ignored_rules)),
        truncated: audits.iter().flat_map(|audit| &audit.findings).any(|finding| finding.rule == "search-incomplete"),
    }
}

/// The findings of `own` that `other` lacks.
fn lacking(own: &Audit, other: &Audit, ignored_rules: &Set<&str>) -> Vec<Finding> {
    let known: Set<_> = other.findings.iter().map(Fault::of).collect();
    let is_new = |finding: &&Finding| !ignored_rules.contains(finding.rule) && !known.contains(&Fault::of(finding));
    own.findings.iter().filter(is_new).cloned().collect()
}

/// What makes a finding the same on both sides.
#[derive(PartialEq, Eq, Hash)]
struct Fault<'a> {
    rule: &'a str,
    aspect: &'a str,
    severity: Severity,
    subjects: Vec<&'a Subject>,
}

impl<'a> Fault<'a> {
    fn of(finding: &'a Finding) -> Self {
        let is_policy = |subject: &Subject| matches!(subject.kind, SubjectKind::Policy | SubjectKind::OperatorPolicy);
        let mut subjects: Vec<_> = finding.subjects.iter().collect();
        // A fault of a queue or an exchange stays the same fault when another policy comes to cause it.
        if !finding.subjects.first().is_some_and(is_policy) {
            subjects.retain(|subject| !is_policy(subject));
        }
        subjects.sort();
        Self { rule: finding.rule, aspect: &finding.aspect, severity: finding.severity, subjects }
    }
}
