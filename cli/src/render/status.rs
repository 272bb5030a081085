//! A few lines on the cluster, and then each problem with the command to run next.

use std::io::{self, Write};

use lagomorph_analysis::{Severity, Status, Summary};
use serde_json::{Value, json};

use super::audit::{tally, write_finding, write_skipped};
use super::next_command::NextCommand;
use super::{BOLD, PLAIN, paint};
use crate::output::count;

const MOST_OF_ONE_RULE: usize = 10;

pub struct StatusView<'a> {
    pub status: &'a Status,
    pub next_command: NextCommand<'a>,
    pub lists_all: bool,
}

impl StatusView<'_> {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Status { summary, audit, .. } = self.status;
        writeln!(out, "{}\n{}\n{}\n", cluster(summary), paint(PLAIN, queues(summary)), messages(summary))?;
        for findings in audit.findings.chunk_by(|a, b| a.rule == b.rule) {
            let shown = if self.lists_all { findings.len() } else { findings.len().min(MOST_OF_ONE_RULE) };
            for finding in &findings[..shown] {
                let commands: Vec<_> = finding.next.iter().map(|step| self.next_command.of(step)).collect();
                write_finding(out, finding, "next", &commands)?;
            }
            if let [first, ..] = &findings[shown..] {
                writeln!(out, "and {} more of {}; --all lists them\n", findings.len() - shown, first.rule)?;
            }
        }
        write_skipped(out, audit)?;
        writeln!(out, "{}", self.verdict())
    }

    /// The status, with the command for each next step.
    pub fn json(&self) -> Value {
        let mut json = json!(self.status);
        for (position, finding) in self.status.audit.findings.iter().enumerate() {
            for (number, step) in finding.next.iter().enumerate() {
                json["findings"][position]["next"][number]["command"] = self.next_command.of(step).into();
            }
        }
        json
    }

    fn verdict(&self) -> String {
        let audit = &self.status.audit;
        let [errors, warnings, notes] =
            [Severity::Error, Severity::Warning, Severity::Note].map(|severity| tally(audit, severity, Severity::Note));
        let mut verdict = match audit.count(Severity::Note) {
            0 => format!("{errors} and {warnings}"),
            _ => format!("{errors}, {warnings} and {notes}"),
        };
        let skipped = audit.skipped.chunk_by(|a, b| a.rule == b.rule).count();
        if skipped > 0 {
            verdict += &format!("; {} skipped, wholly or in part", count(skipped, "rule"));
        }
        if audit.suppressed > 0 {
            verdict += &format!("; {} suppressed", audit.suppressed);
        }
        verdict
    }
}

fn cluster(summary: &Summary) -> String {
    let mut parts = vec![format!("RabbitMQ {}", summary.version)];
    if let (Some(running), Some(nodes)) = (summary.running_nodes, summary.nodes) {
        parts.push(format!("{running} of {} running", count(nodes, "node")));
    }
    parts.extend(summary.connections.map(|connections| count(connections as usize, "connection")));
    let name = summary.cluster_name.as_deref().unwrap_or("The cluster");
    format!("{}: {}", paint(BOLD, name), paint(PLAIN, parts.join(", ")))
}

fn queues(summary: &Summary) -> String {
    let mut line = count(summary.queues, "queue");
    if let Some(vhost) = &summary.vhost {
        line += &format!(" in vhost `{vhost}`");
    }
    if summary.queues_without_statistics > 0 {
        line += &format!(" ({} without statistics)", summary.queues_without_statistics);
    }
    match summary.consumers {
        Some(consumers) => format!("{line}, {}", count(consumers as usize, "consumer")),
        None => format!("{line}, consumers unknown"),
    }
}

fn messages(summary: &Summary) -> String {
    let depth = match summary.messages {
        Some(depth) => {
            format!("{} ready, {} unacknowledged", count(depth.ready as usize, "message"), depth.unacknowledged)
        }
        None => "messages unknown".into(),
    };
    match (summary.rate_in, summary.rate_out) {
        (Some(rate_in), Some(rate_out)) => format!("{depth}; {rate_in:.1}/s in, {rate_out:.1}/s out"),
        _ => format!("{depth}; rates unknown"),
    }
}
