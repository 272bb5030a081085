//! Questions and progress, for a person at a terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::failure::Failure;
use crate::output::{self, Format};

pub fn can_ask() -> bool {
    std::io::stdin().is_terminal()
}

pub fn is_approved(question: impl Display) -> bool {
    output::note(format_args!("{question} Type `yes` to go on."));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).is_ok() && matches!(&*answer.trim().to_lowercase(), "yes" | "y")
}

/// Asks, and fails unless the answer is yes.
pub fn confirm(question: impl Display) -> Result<(), Failure> {
    if !can_ask() {
        return Err(Failure::refused(
            "there is no terminal to confirm on, so pass --yes; --dry-run shows what it would do",
        ));
    }
    if !is_approved(question) {
        return Err(Failure::refused("the answer was not `yes`"));
    }
    Ok(())
}

/// The flags by which a command that moves or destroys something is allowed to.
#[derive(clap::Args)]
pub struct Consent {
    /// Show what it would hit, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask. Without a terminal, nothing is done unless this is given
    #[arg(long, short)]
    pub yes: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

impl Consent {
    /// Whether it would change something, and has no consent yet.
    pub fn must_ask(&self) -> bool {
        !self.dry_run && !self.yes
    }

    /// Shows what would be hit, asks if it must, and says whether to go ahead.
    pub fn obtain(
        &self,
        show: impl Fn(&mut dyn Write) -> io::Result<()>,
        question: impl Display,
    ) -> Result<bool, Failure> {
        if self.format == Format::Text {
            output::print(&show)?;
        }
        if !self.must_ask() {
            return Ok(!self.dry_run);
        }
        // Where the output is JSON, or goes to a file or a pipe, the person who is asked has not seen it.
        if can_ask() && (self.format != Format::Text || !io::stdout().is_terminal()) {
            show(&mut io::stderr()).map_err(Failure::input)?;
        }
        confirm(question).map(|()| true)
    }
}

/// A bar on standard error, which is hidden unless that is a terminal.
pub fn progress_bar(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}").unwrap_or(ProgressStyle::default_bar());
    ProgressBar::new(length).with_style(style)
}

/// A sign of life on standard error until it is dropped, which is hidden unless that is a terminal.
pub fn spinner(doing: &'static str) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_message(doing).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}
