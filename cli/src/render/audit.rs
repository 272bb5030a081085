//! Findings, laid out as a compiler's.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use anstyle::Style;
use lagomorph_analysis::{Audit, Finding, Location, Severity, Topology};
use unicode_width::UnicodeWidthStr;

use super::trace_command::TraceCommand;
use super::{BLUE, BOLD, GREEN, PLAIN, RED, YELLOW, join, paint};
use crate::output::{count, printable};

const MOST_VHOSTS: usize = 5;

/// An audit, with what it takes to show it in any format.
pub struct AuditView<'a> {
    pub audit: &'a Audit,
    /// One for each cluster.
    pub topologies: &'a [Topology],
    /// The one vhost that was audited, if not all were.
    pub vhost: Option<&'a str>,
    /// Findings that are less grave were only counted.
    pub list_from: Severity,
    pub trace_command: TraceCommand<'a>,
}

impl<'a> AuditView<'a> {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for finding in &self.audit.findings {
            write_finding(out, finding, "see it", self.trace_command.of(finding).as_slice())?;
        }
        write_skipped(out, self.audit)?;
        writeln!(out, "{}", self.summary())
    }

    pub fn skipped_by_reason(&self) -> BTreeMap<&'a str, Vec<&'a str>> {
        skipped_by_reason(self.audit)
    }

    pub fn label(&self) -> Option<&'a str> {
        self.topologies.first()?.label()
    }

    pub fn summary(&self) -> String {
        let audit = self.audit;
        let censuses = Vec::from_iter(self.topologies.iter().map(|topology| topology.census(self.vhost)));
        let joined = self.topologies.iter().flat_map(Topology::joined_clusters).count();
        let clusters = match (self.topologies.first().and_then(Topology::looked_at), censuses.len().max(joined)) {
            (Some(name), _) => format!(" of cluster `{name}`"),
            (None, 0 | 1) => String::new(),
            (None, several) => format!(" of {several} clusters"),
        };
        let label = self.label().map(|label| format!("{}: ", paint(BOLD, label))).unwrap_or_default();
        let mut parts = vec![format!(
            "{label}{}, {} and {} in {} and {}{clusters}",
            self.tally(Severity::Error),
            self.tally(Severity::Warning),
            self.tally(Severity::Note),
            count(censuses.iter().map(|census| census.queues).sum(), "queue"),
            count(censuses.iter().map(|census| census.exchanges).sum(), "exchange"),
        )];
        if self.list_from > Severity::Note && audit.count(Severity::Note) > 0 {
            parts.push("--notes lists the notes".into());
        }
        if !audit.skipped.is_empty() {
            parts.push(format!("{} skipped", count(audit.skipped.len(), "rule")));
        }
        if audit.suppressed > 0 {
            parts.push(format!("{} suppressed", audit.suppressed));
        }
        if audit.in_baseline > 0 {
            parts.push(format!("{} in the baseline", audit.in_baseline));
        }
        if audit.in_base > 0 {
            parts.push(format!("{} left out as already in the --against source", audit.in_base));
        }
        if audit.truncated {
            parts.push("truncated, so there may be more findings".into());
        }
        parts.join("; ")
    }

    fn tally(&self, severity: Severity) -> String {
        tally(self.audit, severity, self.list_from)
    }
}

/// The clusters that a finding is about. There are none unless there are several to choose from.
pub fn clusters_of(finding: &Finding) -> BTreeSet<&str> {
    let of_subjects = finding.subjects.iter().filter_map(|subject| subject.cluster.as_deref());
    of_subjects.chain(finding.cluster.as_deref()).collect()
}

/// One finding, and then some commands that each get the label.
pub fn write_finding(out: &mut dyn Write, finding: &Finding, label: &str, commands: &[String]) -> io::Result<()> {
    let style = style(finding.severity);
    let title = paint(style, format_args!("{}[{}]", finding.severity, finding.rule));
    writeln!(out, "{title}: {}", paint(BOLD, &finding.message))?;
    let gutter = " ".repeat(finding.location.as_ref().map_or(1, |location| location.line.to_string().len()));
    if let Some(location) = &finding.location {
        write_location(out, location, &gutter, style)?;
    }

    let mut write_remark = |label: &str, text: &str| {
        writeln!(out, "{gutter} {} {}: {}", paint(BLUE, "="), paint(BOLD, label), paint(PLAIN, text))
    };
    let clusters = clusters_of(finding);
    if !clusters.is_empty() {
        write_remark(if clusters.len() == 1 { "cluster" } else { "clusters" }, &join(&clusters, usize::MAX))?;
    }
    let vhosts: BTreeSet<&str> = finding.subjects.iter().filter_map(|subject| subject.vhost.as_deref()).collect();
    if vhosts.iter().any(|vhost| *vhost != "/") {
        write_remark("vhost", &join(&vhosts, MOST_VHOSTS))?;
    }
    write_remark("help", &finding.help)?;
    for command in commands {
        write_remark(label, command)?;
    }
    writeln!(out)
}

pub fn write_skipped(out: &mut dyn Write, audit: &Audit) -> io::Result<()> {
    for (reason, rules) in skipped_by_reason(audit) {
        writeln!(out, "{} {}: {}", paint(BOLD, "skipped"), rules.join(", "), paint(PLAIN, reason))?;
    }
    Ok(())
}

/// The ids of the rules that were skipped, for each reason.
fn skipped_by_reason(audit: &Audit) -> BTreeMap<&str, Vec<&str>> {
    let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for skipped in &audit.skipped {
        by_reason.entry(&skipped.reason).or_default().push(skipped.rule);
    }
    by_reason
}

/// How many findings have a severity, in its colour if they are listed.
pub fn tally(audit: &Audit, severity: Severity, list_from: Severity) -> String {
    let number = audit.count(severity);
    let is_listed = number > 0 && severity >= list_from;
    paint(if is_listed { style(severity) } else { PLAIN }, count(number, &severity.to_string()))
}

/// A finding's message, after its cluster and its Terraform address, for a format that has no place for those.
pub fn placed(finding: &Finding) -> String {
    let clusters = clusters_of(finding);
    let noun = if clusters.len() == 1 { "cluster" } else { "clusters" };
    let cluster = (!clusters.is_empty()).then(|| format!("{noun} {}: ", join(&clusters, usize::MAX)));
    let address = finding.location.as_ref().and_then(|at| at.address.as_ref()).map(|address| format!("{address}: "));
    format!("{}{}{}", cluster.unwrap_or_default(), address.unwrap_or_default(), finding.message)
}

fn style(severity: Severity) -> Style {
    match severity {
        Severity::Error => RED,
        Severity::Warning => YELLOW,
        Severity::Note => GREEN,
    }
}

fn write_location(out: &mut dyn Write, location: &Location, gutter: &str, style: Style) -> io::Result<()> {
    let Location { file, line, column, address, excerpt, .. } = location;
    if let Some(address) = address {
        return writeln!(out, "{gutter}{} {}, in {}", paint(BLUE, "-->"), paint(PLAIN, address), paint(PLAIN, file));
    }
    writeln!(out, "{gutter}{} {}:{line}:{column}", paint(BLUE, "-->"), paint(PLAIN, file))?;
    if excerpt.marked.is_empty() {
        return Ok(());
    }
    let shown = |text: &str| printable(&text.replace('\t', " "));
    let before = shown(&excerpt.before);
    let marked = shown(&excerpt.marked);
    let bar = paint(BLUE, "|");
    writeln!(out, "{gutter} {bar}")?;
    writeln!(out, "{} {bar} {before}{marked}{}", paint(BLUE, line), shown(&excerpt.after))?;
    writeln!(out, "{gutter} {bar} {}{}", " ".repeat(before.width()), paint(style, "^".repeat(marked.width())))
}
