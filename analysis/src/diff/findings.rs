//! The findings that a change adds or removes.

use std::cmp::Reverse;
use std::sync::Arc;

use lagomorph_core::model::{Section, Subject, SubjectKind};

use super::sides::{Side, Sides};
use crate::audit::{Audit, AuditOptions, Baseline, BaselineIndex, Finding, Rule, Severity};
use crate::routing::Router;
use crate::text::Set;
use crate::topology::Topology;

/// Rules that judge how a source is written, and not the broker that it describes.
const ABOUT_THE_FORM: [&str; 6] = [
    "import-fails",
    "shovel-import-race",
    "plaintext-secret",
    "conflicting-declarations",
    "transient-by-default",
    "unresolved-value",
];
/// A suppression may be used in a vhost that the two sides leave out.
const ABOUT_THE_GATE: &str = "unused-suppression";
const CONTRACT_BROKEN: &str = "contract-broken";

pub(super) struct FindingChanges {
    /// The findings that one side has and the other lacks.
    pub only_in: Sides<Vec<Finding>>,
    pub truncated: bool,
}

pub(super) fn compare(
    routers: &Sides<Arc<Router<'_>>>,
    untouched: &Set<&str>,
    options: &AuditOptions,
) -> FindingChanges {
    let sides = Sides::from_fn(|side| routers[side].topology);
    // One target for both, or a version that only one source states would look like a change.
    let asked_for = options.target_version.or(options.gate.target_version);
    let target_version = asked_for.or(sides.new.version()).or(sides.old.version());
    let options = AuditOptions { locate: false, list_from: Severity::Note, target_version, ..options.clone() };
    let audit = |side: Side| sides[side].audit_sparing(untouched, &routers[side], &options);
    let (old, new) = sides.new.threads().join(|| audit(Side::Old), || audit(Side::New));
    let audits = Sides { old, new };

    let forms = sides.map(|topology| (topology.home().facts.form, topology.home().facts.anchors.is_empty()));
    // Before a first apply, there is nothing to have a form.
    let are_alike = (forms.old == forms.new || sides.old.is_empty()) && sides.old.gaps() == sides.new.gaps();
    let mut only_in = Sides::from_fn(|side| {
        let other = side.other();
        let mut lacking = lacking(side, &audits);
        lacking.retain(|finding| are_alike || could_find(sides[other], &audits[other], finding));
        lacking
    });
    if sides.old.gaps() == sides.new.gaps() && options.gate.level(CONTRACT_BROKEN).is_none() {
        // A user who may not read shovels can never prove a contract broken. That it held, and no longer does, must do.
        for finding in only_in.new.iter_mut().filter(|finding| finding.rule == CONTRACT_BROKEN) {
            finding.severity = Severity::Error;
        }
        only_in.new.sort_by_key(|finding| Reverse(finding.severity));
    }
    let truncated = audits.iter().flat_map(|audit| &audit.findings).any(|finding| finding.rule == "search-incomplete");
    FindingChanges { only_in, truncated }
}

/// The findings of one side that the other lacks.
///
/// As with a baseline, a finding that loses some of its subjects, or gets milder, is nothing new.
fn lacking(side: Side, audits: &Sides<Audit>) -> Vec<Finding> {
    let others = &audits[side.other()].findings;
    let same: Set<_> = others.iter().map(|other| (&other.fingerprint, other.severity)).collect();
    let mut own: Vec<&Finding> = audits[side].findings.iter().collect();
    own.retain(|own| own.rule != ABOUT_THE_GATE && !same.contains(&(&own.fingerprint, own.severity)));

    let rules: Set<&str> = own.iter().map(|finding| finding.rule).collect();
    let known = Baseline::from_findings(others.iter().filter(|other| rules.contains(other.rule)));
    let known = BaselineIndex::new(&known);
    own.retain(|own| !known.knows(own.rule, &own.aspect, &lasting_subjects(own), own.severity));
    own.into_iter().cloned().collect()
}

/// A fault of a queue or an exchange stays the same fault when another policy comes to cause it.
fn lasting_subjects(finding: &Finding) -> Vec<Subject> {
    let is_policy = |subject: &Subject| matches!(subject.kind, SubjectKind::Policy | SubjectKind::OperatorPolicy);
    let mut subjects = finding.subjects.clone();
    if !subjects.first().is_some_and(is_policy) {
        subjects.retain(|subject| !is_policy(subject));
    }
    subjects
}

/// Whether an audit of another kind of source would have had this finding, if its broker had the fault.
fn could_find(topology: &Topology, audit: &Audit, finding: &Finding) -> bool {
    let was_skipped = audit.skipped.iter().any(|skipped| skipped.rule == finding.rule);
    let did_not_run = was_skipped && Rule::find(finding.rule).is_ok_and(Rule::needs_all_its_sections);
    let is_hidden = |subject: &Subject| {
        let section = match subject.kind {
            SubjectKind::User => Section::Permissions,
            SubjectKind::Shovel | SubjectKind::Parameter => Section::Parameters,
            _ => Section::Queues,
        };
        let is_in_unseen_vhost =
            subject.vhost.as_deref().is_some_and(|vhost| !topology.home().vhost_ids.contains_key(vhost));
        topology.gap(section.key(), subject.vhost.as_deref()).is_some()
            || (is_in_unseen_vhost && topology.gap(Section::Vhosts.key(), None).is_some())
    };
    !ABOUT_THE_FORM.contains(&finding.rule) && !did_not_run && !finding.subjects.iter().any(is_hidden)
}
