//! Which of the findings that a change adds make it fail.

use std::collections::BTreeMap;

use lagomorph_core::provision::SavedPlan;
use serde::{Deserialize, Serialize};

use super::Diff;
use crate::audit::{Finding, Severity};

/// The findings that a change may add. The default is all that are no errors.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    fail_on: Option<Severity>,
    /// The fingerprints of the findings that a review has let pass, each with how grave it was then.
    findings: BTreeMap<String, Severity>,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self::new(Some(Severity::Error))
    }
}

impl Tolerance {
    /// Fails on a finding at least this grave, or on none.
    pub fn new(fail_on: Option<Severity>) -> Self {
        Self { fail_on, findings: BTreeMap::new() }
    }

    /// What [`store_in`](Self::store_in) has left in a plan, or else the default.
    pub fn of_saved(plan: &SavedPlan) -> Self {
        Self::deserialize(&plan.accepted).unwrap_or_default()
    }

    /// The added findings that fail a change.
    pub fn failing<'a>(&self, change: &'a Diff) -> Vec<&'a Finding> {
        let fails = |finding: &&Finding| {
            let is_accepted = self.findings.get(&finding.fingerprint).is_some_and(|then| finding.severity <= *then);
            !is_accepted && self.fail_on.is_some_and(|least| finding.severity >= least)
        };
        change.added_findings.iter().filter(fails).collect()
    }

    /// Has a plan accept the findings with which it passed its review. Any other error fails it later.
    pub fn store_in(&self, plan: &mut SavedPlan, reviewed: &Diff) {
        let mut stored = Self::new(self.fail_on.or(Some(Severity::Error)));
        if self.failing(reviewed).is_empty() {
            let passed = stored.failing(reviewed).into_iter();
            stored.findings = passed.map(|finding| (finding.fingerprint.clone(), finding.severity)).collect();
        }
        plan.accepted = serde_json::json!(stored);
    }
}
