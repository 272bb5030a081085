//! Runs every rule over a topology.

mod context;
mod finding;
mod locate;
mod rule;
mod rules;

use lagomorph_core::Version;
use serde::Serialize;

use crate::flow::{Flow, rings};
use crate::text::Set;
use crate::topology::Topology;
use context::{Context, Findings};
pub use finding::{Excerpt, Finding, Location, Severity};
pub use rule::Rule;

/// The newest version whose behaviour the rules are tested against.
const NEWEST_KNOWN: Version = Version::new(4, 2, 0);

/// How to audit.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct AuditOptions {
    /// The most structural cycles to list. The default is 100.
    pub max_cycles: usize,
    /// The version that the topology must work on. The default is its own, or else 4.2.
    pub target_version: Option<Version>,
    /// The least severity for which a finding gets its [`Location`], which costs a second parse. The default is all.
    pub locate_from: Option<Severity>,
    /// Keeps only findings that concern this vhost, or none at all.
    pub vhost: Option<String>,
}

impl Default for AuditOptions {
    fn default() -> Self {
        Self { max_cycles: 100, target_version: None, locate_from: Some(Severity::Note), vhost: None }
    }
}

/// What an audit found.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// A search hit its limit, so there may be more findings.
    pub truncated: bool,
    /// The rules that lacked evidence, for everything or for a part.
    pub skipped: Vec<Skipped>,
    /// Errors, then warnings, then notes. Within each, in the order of [`Rule::all`], whatever the order of the source.
    pub findings: Vec<Finding>,
}

/// A rule that could not give a verdict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// The rule's id.
    pub rule: &'static str,
    /// What it lacked.
    pub reason: String,
}

impl Audit {
    /// How many findings have this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// The gravest severity among the findings.
    pub fn worst(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).max()
    }
}

impl Topology {
    /// Runs every rule.
    ///
    /// ```
    /// # use lagomorph_analysis::{AuditOptions, Topology};
    /// let topology = Topology::parse("queues: [{name: orders, arguments: {x-dead-letter-exchange: dlx}}]")?;
    /// assert_eq!(topology.audit(&AuditOptions::default()).findings[0].rule, "dangling-route");
    /// # Ok::<(), lagomorph_core::Error>(())
    /// ```
    pub fn audit(&self, options: &AuditOptions) -> Audit {
        let flow = Flow::expected(self);
        let rings = rings::find(&flow);
        let target = options.target_version.or(self.version()).unwrap_or(NEWEST_KNOWN);
        let context =
            Context { topology: self, flow: &flow, rings: &rings.all, target, max_cycles: options.max_cycles };
        let (mut found, mut skipped) = (Findings::default(), Vec::new());
        for rule in Rule::all() {
            found.rule = rule.id;
            let gaps: Vec<_> = self.gaps().iter().filter(|gap| rule.needs.contains(&&*gap.section)).collect();
            // What can be seen is still worth judging, unless the rule reports that something is absent.
            if !(rule.reports_absence && gaps.iter().any(|gap| gap.vhost.is_none())) {
                (rule.check)(&context, &mut found);
            }
            let lack = gaps.first().map(|gap| match &gap.vhost {
                Some(vhost) => format!("the source lacks the {} of vhost `{vhost}`", gap.section.replace('_', " ")),
                None => format!("the source lacks {}", gap.section.replace('_', " ")),
            });
            skipped.extend(lack.or(found.skipped.take()).map(|reason| Skipped { rule: rule.id, reason }));
            found.skipped = None;
        }
        let mut findings = found.list;
        if let Some(vhost) = &options.vhost {
            findings.retain(|finding| concerns(finding, vhost));
        }
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        for Finding { subjects, .. } in &mut findings {
            let mut seen = Set::default();
            let is_first: Vec<_> = subjects.iter().map(|subject| seen.insert(subject)).collect();
            let mut is_first = is_first.into_iter();
            subjects.retain(|_| is_first.next().unwrap_or(true));
        }
        let wanted =
            findings.iter_mut().filter(|finding| options.locate_from.is_some_and(|least| finding.severity >= least));
        locate::locate(&self.sources, wanted);
        Audit { truncated: found.truncated || flow.truncated || rings.truncated, skipped, findings }
    }
}

fn concerns(finding: &Finding, vhost: &str) -> bool {
    let mut vhosts = finding.subjects.iter().filter_map(|subject| match subject.kind {
        crate::subject::SubjectKind::Vhost => Some(&subject.name),
        _ => subject.vhost.as_ref(),
    });
    vhosts.clone().next().is_none() || vhosts.any(|name| name == vhost)
}
