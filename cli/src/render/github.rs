//! Findings as the workflow commands of GitHub Actions.

use lagomorph_analysis::{Audit, Severity};
use std::io::{self, Write};

use super::audit::trace_command;
use crate::output::printable;
use crate::source::SourceArgs;

pub fn write(out: &mut dyn Write, audit: &Audit, source: &SourceArgs, summary: &str) -> io::Result<()> {
    for finding in &audit.findings {
        let command = match finding.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "notice",
        };
        let place = finding
            .location
            .as_ref()
            .map(|at| format!("file={},line={},col={},", property(&at.file), at.line, at.column));
        let trace = finding.witness.as_ref().map(|witness| trace_command(witness, source));
        let lines: Vec<_> =
            [&finding.message, &finding.help].into_iter().chain(&trace).map(|line| data(line)).collect();
        writeln!(out, "::{command} {}title={}::{}", place.unwrap_or_default(), finding.rule, lines.join("%0A"))?;
    }
    for skipped in &audit.skipped {
        writeln!(out, "::notice title={} was skipped::{}", skipped.rule, data(&skipped.reason))?;
    }
    // The prefix keeps a label that starts with `::` from being a command.
    writeln!(out, "lagomorph: {}", summary.replace("##[", "## ["))
}

/// A line break would start a command of the name's choosing, and so may the older `##[` anywhere in a line.
fn data(text: &str) -> String {
    printable(text).replace('%', "%25").replace("##[", "## [")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
