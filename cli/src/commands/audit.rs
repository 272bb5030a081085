//! `lagomorph audit` finds lost messages, loops and settings that do nothing.

use std::path::PathBuf;
use std::process::ExitCode;

use lagomorph_analysis::{Audit, Baseline, Severity, Topology};
use serde::Serialize;

use crate::auditing::{AuditArgs, Audited, Listing};
use crate::connection::Connection;
use crate::failure::Failure;
use crate::judging::FailOn;
use crate::output::{self, count};
use crate::render::audit::AuditView;
use crate::render::trace_command::TraceCommand;
use crate::render::{github, sarif};
use crate::source::SourceArgs;

const EXAMPLES: &str = r"Examples:
  lagomorph audit definitions.json
  lagomorph audit https://mq.example:15671 --vhost billing --notes
  lagomorph audit k8s/ --in rabbitmq
  lagomorph audit --cluster eu=eu.json --cluster us=https://mq.us.example
  lagomorph audit billing.yaml --against production.json
  lagomorph audit rabbitmq/ --baseline known.json --fail-on warning \
    --format github";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// The form of the output
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Exit with 1 if a finding is at least this severe
    #[arg(long, value_enum, default_value_t = FailOn::Error)]
    fail_on: FailOn,
    /// List notes too, instead of counting them. JSON always has them
    #[arg(long)]
    notes: bool,
    /// Accept today's errors and warnings: write them to a file for --baseline, and exit with 0
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    write_baseline: Option<PathBuf>,
    #[command(flatten)]
    audit: AuditArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for a GitHub Actions workflow
    Github,
}

#[derive(Serialize)]
struct Report<'a> {
    label: Option<&'a str>,
    cluster_name: Option<&'a str>,
    cluster_id: Option<&'a str>,
    #[serde(flatten)]
    audit: &'a Audit,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let list_from = if args.notes || args.format == Format::Json { Severity::Note } else { Severity::Warning };
    let Audited { clusters, audit, local_hosts, joining } =
        args.audit.run(&args.source, connection, Listing::From(list_from))?;
    if let Some(path) = &args.write_baseline {
        output::write_file(path, Baseline::from_findings(&audit.findings).to_json().as_bytes())?;
        output::note(format_args!("Wrote {} to {}.", count(audit.findings.len(), "finding"), path.display()));
        return Ok(ExitCode::SUCCESS);
    }
    let view = AuditView {
        audit: &audit,
        topologies: clusters.topologies(),
        vhost: args.source.reading.vhost.as_deref(),
        list_from,
        trace_command: TraceCommand {
            source: args.source.source.as_deref(),
            against: args.source.against.as_deref(),
            cluster: args.source.reading.cluster.as_deref(),
            local_hosts: &local_hosts,
            joining: &joining,
        },
    };
    let only = if let [only] = clusters.topologies() { Some(only) } else { None };
    match args.format {
        Format::Text => output::print(|out| view.write(out))?,
        Format::Github => output::print(|out| github::write(out, &view))?,
        Format::Sarif => output::print(|out| writeln!(out, "{:#}", sarif::log(&view)))?,
        Format::Json => output::print_json(&Report {
            label: view.label(),
            cluster_name: only.and_then(Topology::cluster_name),
            cluster_id: only.and_then(Topology::cluster_id),
            audit: &audit,
        })?,
    }
    let fails = audit.worst().is_some_and(|worst| args.fail_on.is_met_by(worst));
    // The process is about to end, and freeing a large topology piece by piece takes long.
    std::mem::forget(clusters);
    std::mem::forget(audit);
    Ok(if fails { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
