use lagomorph::Version;
use lagomorph_analysis::{Audit, AuditOptions, Loader, Severity};
use serde::Serialize;
use std::process::ExitCode;

use crate::connection::Connection;
use crate::failure::Failure;
use crate::output::{self, Format};
use crate::render;
use crate::source::{Loaded, SourceArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// JSON has every finding, notes included
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Exit with 1 if a finding is at least this grave
    #[arg(long, value_enum, default_value_t = FailOn::Error)]
    fail_on: FailOn,
    /// List notes too, instead of counting them
    #[arg(long)]
    notes: bool,
    /// The most structural cycles to look for
    #[arg(long, value_name = "N", default_value_t = AuditOptions::default().max_cycles)]
    max_cycles: usize,
    /// A name for this topology in the output
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// The RabbitMQ version that it must work on [default: the source's own, else 4.2]
    #[arg(long, value_name = "X.Y")]
    target_version: Option<Version>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Error,
    Warning,
    Never,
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
    let Loaded { topology, .. } = args.source.load(args.label.iter().fold(Loader::new(), Loader::label), connection)?;
    let least_shown = if args.notes || args.format != Format::Text { Severity::Note } else { Severity::Warning };
    let mut options = AuditOptions::default();
    options.max_cycles = args.max_cycles;
    options.target_version = args.target_version;
    options.locate_from = Some(least_shown);
    options.vhost = args.source.reading.vhost.clone();
    let audit = topology.audit(&options);
    match args.format {
        Format::Text => output::print(|out| render::audit::write(out, &audit, &topology, &args.source, least_shown))?,
        Format::Json => output::print_json(&Report {
            label: topology.label(),
            cluster_name: topology.cluster_name(),
            cluster_id: topology.cluster_id(),
            audit: &audit,
        })?,
    }
    let fails = match args.fail_on {
        FailOn::Error => audit.worst() >= Some(Severity::Error),
        FailOn::Warning => audit.worst() >= Some(Severity::Warning),
        FailOn::Never => false,
    };
    // Freeing a large topology piece by piece would take a tenth of the run.
    std::mem::forget((topology, audit));
    Ok(if fails { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
