//! `lagomorph report` writes an audit as one HTML page.

use std::path::PathBuf;
use std::process::ExitCode;

use lagomorph::redact;

use crate::auditing::{AuditArgs, Audited, Listing};
use crate::connection::Connection;
use crate::failure::Failure;
use crate::output;
use crate::render::html;
use crate::source::SourceArgs;

const EXAMPLES: &str = "Examples:
  lagomorph report definitions.json --output report.html";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// The HTML file to write, or `-` for standard output
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    audit: AuditArgs,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let Audited { clusters, audit, local_hosts, .. } = args.audit.run(&args.source, connection, Listing::Everything)?;
    let topology = clusters.into_only()?;
    let source = args.source.source.as_deref().filter(|source| *source != "-").map(redact::uri);
    let joined = Some(Vec::from_iter(topology.joined_clusters()).join(", ")).filter(|names| !names.is_empty());
    let title =
        topology.label().or(source.as_deref()).or(topology.cluster_name()).or(joined.as_deref()).unwrap_or("Topology");
    let scope = html::Scope { title, vhost: args.source.reading.vhost.as_deref(), local_hosts: &local_hosts };
    let page = html::page(&scope, &topology, &audit)?;
    output::write_file(&args.output, &page)?;
    // The process is about to end, and freeing a large topology piece by piece takes long.
    std::mem::forget((topology, audit));
    Ok(ExitCode::SUCCESS)
}
