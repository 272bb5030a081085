//! What `audit`, `diff`, `plan` and `apply` share to pass or fail on findings.

use lagomorph_analysis::{Diff, Finding, Severity};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum FailOn {
    Error,
    Warning,
    Never,
}

impl FailOn {
    pub fn is_met_by(self, severity: Severity) -> bool {
        match self {
            Self::Error => severity >= Severity::Error,
            Self::Warning => severity >= Severity::Warning,
            Self::Never => false,
        }
    }

    /// The findings that a change adds, and that fail it.
    pub fn failing(self, diff: &Diff) -> impl Iterator<Item = &Finding> {
        diff.added_findings.iter().filter(move |finding| self.is_met_by(finding.severity))
    }
}

/// The forms in which a change can be shown.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum ReviewFormat {
    #[default]
    Text,
    Json,
    /// A comment for a pull request
    Markdown,
}
