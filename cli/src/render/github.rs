//! Findings as the workflow commands of GitHub Actions.

use std::collections::BTreeMap;
use std::io::{self, Write};

use lagomorph_analysis::{Finding, Location, Severity};

use super::audit::{AuditView, placed};
use crate::output::printable;

/// GitHub shows this many annotations of each level for one step, and drops the others without a word.
const MOST_SHOWN: usize = 10;

struct Annotation<'a> {
    title: String,
    lines: Vec<String>,
    location: Option<&'a Location>,
}

pub fn write(out: &mut dyn Write, view: &AuditView<'_>) -> io::Result<()> {
    for (severity, level) in [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Note, "notice")] {
        let mut annotations = Vec::new();
        // What was not checked goes first, so that no number of notes can crowd it out.
        if severity == Severity::Note {
            for (reason, rules) in view.skipped_by_reason() {
                annotations.push(Annotation::skipped(&rules, reason));
            }
        }
        for finding in view.audit.findings.iter().filter(|finding| finding.severity == severity) {
            annotations.push(Annotation::of(finding, view));
        }
        write_level(out, level, &annotations)?;
    }
    write_plain(out, &view.summary())
}

/// If there are too many, the last one that GitHub shows counts the rest, and the log has those in full.
fn write_level(out: &mut dyn Write, level: &str, annotations: &[Annotation]) -> io::Result<()> {
    let room = if annotations.len() > MOST_SHOWN { MOST_SHOWN - 1 } else { annotations.len() };
    let (shown, rest) = annotations.split_at(room);
    for annotation in shown {
        annotation.write_command(out, level)?;
    }
    if !rest.is_empty() {
        Annotation::counting(rest, level).write_command(out, level)?;
    }
    for annotation in rest {
        annotation.write_to_log(out, level)?;
    }
    Ok(())
}

impl<'a> Annotation<'a> {
    fn of(finding: &'a Finding, view: &AuditView<'_>) -> Self {
        let mut lines = vec![placed(finding), finding.help.clone()];
        if let Some(command) = view.trace_command.of(finding) {
            lines.push(command);
        }
        Self { title: finding.rule.into(), lines, location: finding.location.as_ref() }
    }

    fn skipped(rules: &[&str], reason: &str) -> Self {
        if let [rule] = rules {
            return Self { title: format!("{rule} was skipped"), lines: vec![reason.into()], location: None };
        }
        let lines = vec![reason.into(), rules.join(", ")];
        Self { title: format!("{} rules were skipped", rules.len()), lines, location: None }
    }

    fn counting(rest: &[Annotation], level: &str) -> Self {
        let mut by_title: BTreeMap<&str, usize> = BTreeMap::new();
        for annotation in rest {
            *by_title.entry(&annotation.title).or_default() += 1;
        }
        let mut lines = vec![format!("GitHub shows only {MOST_SHOWN} {level}s. The log of this step has the others:")];
        lines.extend(by_title.iter().map(|(title, number)| format!("{title}: {number}")));
        Self { title: format!("{} more {level}s", rest.len()), lines, location: None }
    }

    fn write_command(&self, out: &mut dyn Write, level: &str) -> io::Result<()> {
        let place = match self.location {
            Some(at) => format!("file={},line={},col={},", property(&at.file), at.line, at.column),
            None => String::new(),
        };
        let lines: Vec<_> = self.lines.iter().map(|line| data(line)).collect();
        writeln!(out, "::{level} {place}title={}::{}", property(&self.title), lines.join("%0A"))
    }

    fn write_to_log(&self, out: &mut dyn Write, level: &str) -> io::Result<()> {
        let place = match self.location {
            Some(at) => format!("{}:{}:{}: ", at.file, at.line, at.column),
            None => String::new(),
        };
        write_plain(out, &printable(&format!("{place}{level}[{}]: {}", self.title, self.lines.join(" | "))))
    }
}

/// The prefix keeps a line that starts with `::` from being a command.
fn write_plain(out: &mut dyn Write, line: &str) -> io::Result<()> {
    writeln!(out, "lagomorph: {}", line.replace("##[", "## ["))
}

/// Keeps a name from starting a command of its own, with a line break or with the older syntax `##[`.
fn data(text: &str) -> String {
    printable(text).replace('%', "%25").replace("##[", "## [")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
