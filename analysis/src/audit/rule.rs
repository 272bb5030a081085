use serde::Serialize;

use super::context::{Context, Findings};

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
    pub(super) check: fn(&Context<'_>, &mut Findings),
}
