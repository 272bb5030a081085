//! What `audit`, `diff`, `plan` and `apply` share to pass or fail on findings.

use lagomorph_analysis::{Severity, Tolerance};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum FailOn {
    Error,
    Warning,
    Never,
}

impl FailOn {
    fn least(self) -> Option<Severity> {
        match self {
            Self::Error => Some(Severity::Error),
            Self::Warning => Some(Severity::Warning),
            Self::Never => None,
        }
    }

    pub fn is_met_by(self, severity: Severity) -> bool {
        self.least().is_some_and(|least| severity >= least)
    }

    pub fn tolerance(self) -> Tolerance {
        Tolerance::new(self.least())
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
