//! What the commands share to pass or fail on findings.

use lagomorph_analysis::{Severity, Tolerance};

#[derive(clap::Args)]
pub struct EffortArgs {
    /// Allow searches this many times their usual steps. Raise it if you get the finding `search-incomplete`
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    effort: u32,
}

impl EffortArgs {
    pub fn factor(&self) -> f64 {
        self.effort.into()
    }
}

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
