//! Questions and progress, for a person at a terminal.

use std::fmt::Display;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::output;

pub fn can_ask() -> bool {
    std::io::stdin().is_terminal()
}

pub fn is_approved(question: impl Display) -> bool {
    output::note(format_args!("{question} Type `yes` to go on."));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).is_ok() && matches!(&*answer.trim().to_lowercase(), "yes" | "y")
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
