//! What an audit gives back.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use lagomorph_core::model::Subject;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::next_step::NextStep;
use crate::fix::Fix;
use crate::read::locate::{Location, Spot};
use crate::trace::Publish;

/// What an audit found.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// There may be more findings: a search hit its limit, which is also an error, or there are more cycles than were asked for.
    pub truncated: bool,
    /// The rules that lacked evidence, for everything or for a part.
    pub skipped: Vec<Skipped>,
    /// How many findings the gate suppresses.
    pub suppressed: usize,
    /// How many are left out because the baseline knows them.
    pub in_baseline: usize,
    /// How many are left out because the topology is [a part](crate::Loader::on_top_of), and its base has them anyway.
    pub in_base: usize,
    /// Errors, then warnings, then notes. Within each, in the order of [`Rule::all`](crate::Rule::all), whatever the order of the source.
    pub findings: Vec<Finding>,
    /// The findings that `suppressed`, `in_baseline` and `in_base` count, gravest first, if they are [asked for](crate::AuditOptions::list_hidden).
    #[serde(skip)]
    pub hidden: Vec<Hidden>,
    /// What its searches cost.
    #[serde(skip)]
    pub work: Work,
    #[serde(skip)]
    pub(super) unlisted: BTreeMap<Severity, usize>,
}

impl Audit {
    pub(crate) fn append(&mut self, later: Self) {
        self.truncated |= later.truncated;
        self.suppressed += later.suppressed;
        self.in_baseline += later.in_baseline;
        self.in_base += later.in_base;
        self.findings.extend(later.findings);
        self.hidden.extend(later.hidden);
        for skipped in later.skipped {
            if !self.skipped.contains(&skipped) {
                self.skipped.push(skipped);
            }
        }
        for (severity, count) in later.unlisted {
            *self.unlisted.entry(severity).or_default() += count;
        }
    }

    /// The findings, and then the hidden ones.
    pub(super) fn all_findings_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        self.findings.iter_mut().chain(self.hidden.iter_mut().map(|hidden| &mut hidden.finding))
    }

    pub(super) fn sort_gravest_first(&mut self) {
        self.findings.sort_by_key(|finding| Reverse(finding.severity));
        self.hidden.sort_by_key(|hidden| Reverse(hidden.finding.severity));
    }

    /// How many findings have this severity, listed or not.
    pub fn count(&self, severity: Severity) -> usize {
        let listed = self.findings.iter().filter(|finding| finding.severity == severity).count();
        listed + self.unlisted.get(&severity).unwrap_or(&0)
    }

    /// The gravest severity among the findings, listed or not.
    pub fn worst(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).chain(self.unlisted.keys().copied()).max()
    }
}

/// How bad a finding is. Errors sort last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// A fact that may well be intended.
    Note,
    /// Very likely a mistake.
    Warning,
    /// Certain: messages are lost or loop, or the import fails.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// One cause, with everything that it affects. Names in its text are raw: escape them for where they are shown.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The [rule](super::Rule)'s id.
    pub rule: &'static str,
    /// How bad it is.
    pub severity: Severity,
    /// What happens, and to which messages.
    pub message: String,
    /// How to fix it.
    pub help: String,
    /// The same as data, where one change is clear and can do no harm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
    /// What to do next about a finding of a [`Status`](crate::Status), in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub next: Vec<NextStep>,
    /// The objects involved, causes and victims alike.
    pub subjects: Vec<Subject>,
    /// The cluster that they are in, if there are several and they are all in one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The same for the same fault, however the source is ordered or laid out.
    pub fingerprint: String,
    /// A message whose [trace](crate::Topology::trace) shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witness: Option<Publish>,
    /// The place in a source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    /// What its message only counts and its subjects do not have, such as keys or cycles, if that is
    /// [asked for](crate::AuditOptions::itemise).
    #[serde(skip)]
    pub items: Vec<String>,
    #[serde(skip)]
    pub(super) spot: Option<Spot>,
    /// What tells it apart from another finding of its rule about the same objects.
    #[serde(skip)]
    pub(crate) aspect: String,
}

impl Finding {
    /// Says which of several clusters it is in. The same fault in another has another fingerprint.
    pub(crate) fn place_in(&mut self, cluster: Option<&str>) {
        self.cluster = cluster.map(Into::into);
        self.fingerprint = fingerprint(&self.fingerprint, cluster.unwrap_or_default(), &[]);
    }

    /// Whether it is about a line of `lagomorph.toml`.
    pub(super) fn is_of_the_gate(&self) -> bool {
        self.spot.is_none() && self.location.is_some()
    }
}

/// A finding that does not count towards an audit's verdict.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Hidden {
    /// What would have been reported.
    pub finding: Finding,
    /// Why it is not.
    pub by: HiddenBy,
}

/// What hides a finding.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HiddenBy {
    /// Suppressions of the gate cover it.
    Suppression {
        /// The reasons that they give, each once.
        reasons: Vec<String>,
    },
    /// The baseline knows it.
    Baseline,
    /// The topology is [a part](crate::Loader::on_top_of), and its base has the finding anyway.
    Base,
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

/// The cost of following keys through a topology, in steps of about one comparison of two words.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Work {
    /// The steps that all rules took.
    pub steps: u64,
    /// The steps that one rule may take, in all parts of the topology together.
    pub budget: u64,
}

/// Stored baselines and code-scanning alerts rely on this staying the same.
pub(super) fn fingerprint(rule: &str, aspect: &str, subjects: &[Subject]) -> String {
    let mut sorted: Vec<_> = subjects.iter().collect();
    sorted.sort();
    let identity = serde_json::to_vec(&(rule, aspect, sorted)).unwrap_or_default();
    let digest = Sha256::digest(identity);
    let first_half = digest.first_chunk().copied().unwrap_or_default();
    format!("{:032x}", u128::from_be_bytes(first_half))
}
