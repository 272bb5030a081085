//! A team's own rules for an audit, as `lagomorph.toml` states them.

mod contract;
mod file;

use lagomorph_core::Version;
use lagomorph_core::error::Position;
use std::collections::BTreeMap;

use crate::subject::{Subject, SubjectKind};
pub use contract::{Contract, Verdict};

/// Rule levels, suppressions and contracts. The default changes nothing.
///
/// ```
/// # use lagomorph_analysis::{AuditOptions, Gate, Source, Topology};
/// let mut options = AuditOptions::default();
/// options.gate = Gate::from_source(&Source::text("lagomorph.toml", "rules.default-user = 'off'"))?;
/// assert!(Topology::parse("users: [{name: guest, tags: []}]")?.audit(&options).findings.is_empty());
/// # Ok::<(), lagomorph_core::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Gate {
    pub(crate) file: String,
    local_hosts: Vec<String>,
    pub(crate) target_version: Option<Version>,
    pub(crate) levels: BTreeMap<String, (Level, Position)>,
    pub(crate) suppressions: Vec<Suppression>,
    pub(crate) contracts: Vec<(Contract, Position)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Level {
    Off,
    Note,
    Warning,
    Error,
}

#[derive(Debug, Clone)]
pub(crate) struct Suppression {
    pub rule: String,
    vhost: Option<String>,
    name: Option<String>,
    pub position: Position,
}

impl Gate {
    /// The hosts to [confirm as local](crate::Loader::local_host) when the topology is loaded.
    pub fn local_hosts(&self) -> &[String] {
        &self.local_hosts
    }

    /// The suppressions that together hide a finding, by position. None do unless they cover all its subjects of one kind.
    ///
    /// Otherwise a suppression for one old queue would hide every new queue that comes to share its fault.
    pub(crate) fn suppressing(&self, rule: &str, subjects: &[Subject]) -> Vec<usize> {
        let own = self.suppressions.iter().enumerate().filter(|(_, suppression)| suppression.rule == rule);
        let is_covered = |kind| {
            subjects
                .iter()
                .filter(|subject| subject.kind == kind)
                .all(|subject| own.clone().any(|(_, by)| by.covers(subject)))
        };
        let takes_part = |by: &Suppression| {
            let mut kinds: Vec<_> =
                subjects.iter().filter(|subject| by.covers(subject)).map(|subject| subject.kind).collect();
            kinds.dedup();
            (by.vhost.is_none() && by.name.is_none()) || kinds.into_iter().any(is_covered)
        };
        own.clone().filter(|(_, by)| takes_part(by)).map(|(position, _)| position).collect()
    }
}

impl Suppression {
    fn covers(&self, subject: &Subject) -> bool {
        let vhost = if subject.kind == SubjectKind::Vhost { Some(&subject.name) } else { subject.vhost.as_ref() };
        let fits = |pattern: &Option<String>, text: Option<&String>| {
            pattern
                .as_ref()
                .is_none_or(|pattern| text.is_some_and(|text| wildmatch::WildMatch::new(pattern).matches(text)))
        };
        // A user belongs to no vhost, so the name alone decides.
        fits(&self.name, Some(&subject.name)) && (fits(&self.vhost, vhost) || vhost.is_none() && self.name.is_some())
    }
}

impl std::fmt::Display for Suppression {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [vhost, name] = [&self.vhost, &self.name].map(|pattern| pattern.as_deref().unwrap_or("*"));
        write!(f, "{} for {name} in {vhost}", self.rule)
    }
}
