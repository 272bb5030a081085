//! What a rule is, and everything that one is written with.

use serde::Serialize;

pub(super) use super::context::{Context, Setter, choices};
pub(super) use super::finding::Severity;
pub(super) use super::findings::Findings;
pub(super) use super::next_step::NextStep;
pub(super) use super::violation::{Blame, Violation, path};
use crate::text::distinct;

/// The sections that decide where a message goes, apart from shovels.
pub(super) const ROUTES: &[&str] = &["exchanges", "queues", "bindings", "policies"];
pub(super) const ROUTES_AND_SHOVELS: &[&str] = &["exchanges", "queues", "bindings", "policies", "parameters"];
pub(super) const POLICIES: &[&str] = &["policies", "operator_policies", "queues", "exchanges"];

/// One check, with its page of the manual.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Rule {
    /// Its name, such as `dangling-route`.
    pub id: &'static str,
    /// The severity of its findings, in words.
    pub severity: &'static str,
    /// What it reports, in one sentence.
    pub summary: &'static str,
    /// What the broker does, and when the rule stays quiet.
    pub details: &'static str,
    /// What to do about it.
    pub fix: &'static str,
    /// The sections of the definitions that it reads.
    #[serde(skip)]
    pub(super) needs: &'static [&'static str],
    /// Whether a missing section would make it raise false alarms.
    #[serde(skip)]
    pub(super) reports_absence: bool,
    #[serde(skip)]
    pub(super) check: fn(&Context<'_>, &mut Findings<'_>),
}

impl Rule {
    /// Whether it does not run at all on a source that lacks a section which it reads.
    pub(crate) fn needs_all_its_sections(&self) -> bool {
        self.reports_absence
    }

    pub(super) fn run<'a>(&self, cx: &'a Context<'a>, found: &mut Findings<'a>) {
        let mut gaps = cx.topology.gaps_around(cx.options.vhost.as_deref());
        gaps.retain(|gap| self.needs.contains(&&*gap.section));
        gaps.retain(|gap| cx.clusters.iter().any(|cluster| cluster.name() == gap.cluster.as_deref()));
        // What can be seen is still worth judging, unless the rule reports that something is absent.
        let of_whole_sections = gaps.iter().filter(|gap| self.reports_absence && gap.vhost.is_none());
        let unjudged = distinct(of_whole_sections.map(|gap| gap.cluster.as_deref()));
        let judges_some = unjudged.len() < cx.clusters.len();
        found.start_rule(self.id, cx, unjudged.into_iter().flatten().collect());
        if judges_some {
            (self.check)(cx, found);
        }
        if let Some(gap) = gaps.first() {
            let section = gap.section_in_words();
            let cluster = gap.cluster.as_ref().filter(|_| cx.only_cluster().is_none());
            let source = cluster.map_or("the source".into(), |name| format!("the source of cluster `{name}`"));
            found.skip(match &gap.vhost {
                Some(vhost) => format!("{source} lacks the {section} of vhost `{vhost}`"),
                None => format!("{source} lacks {section}"),
            });
        }
    }
}
