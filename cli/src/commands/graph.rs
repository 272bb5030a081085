//! `lagomorph graph` prints the topology for other programs to draw.

use std::process::ExitCode;

use crate::connection::Connection;
use crate::failure::Failure;
use crate::render::gaps::WithGaps;
use crate::source::SourceArgs;
use crate::{output, render};

/// Mermaid's `maxEdges`, which a chart cannot raise for itself.
const MERMAID_EDGES: usize = 500;

const EXAMPLES: &str = "Examples:
  lagomorph graph definitions.json | dot -Tsvg > topology.svg
  lagomorph graph definitions.json --format mermaid --around orders --depth 1";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// The form of the output
    #[arg(long, value_enum, default_value_t = Format::Dot)]
    format: Format,
    /// Draw only what is near the queues and exchanges of this name
    #[arg(long, value_name = "NAME")]
    around: Option<String>,
    /// How many routes to follow from --around
    #[arg(long, value_name = "N", default_value_t = 2, requires = "around")]
    depth: usize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Dot,
    Mermaid,
    Json,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let topology = args.source.load(connection)?.topology;
    let vhost = args.source.reading.vhost.as_deref();
    let graph = match &args.around {
        Some(name) => topology.graph_around(name, vhost, args.depth)?,
        None => topology.graph(vhost),
    };
    let gaps = topology.routing_gaps(vhost);
    match args.format {
        Format::Dot => output::print(|out| render::dot::write(out, &graph))?,
        Format::Mermaid => {
            output::print(|out| render::mermaid::write(out, &graph))?;
            if graph.edges.len() > MERMAID_EDGES {
                output::note(format_args!(
                    "By default Mermaid draws at most {MERMAID_EDGES} routes, and this has {}. Narrow it with --around or --vhost.",
                    graph.edges.len()
                ));
            }
        }
        Format::Json => output::print_json(&WithGaps { answer: &graph, gaps: &gaps })?,
    }
    // A drawing goes straight into another program, so its gaps are told on standard error.
    if !matches!(args.format, Format::Json) {
        for line in render::gaps::lines(&gaps) {
            output::note(format_args!("{} {line}", render::gaps::LABEL));
        }
    }
    Ok(ExitCode::SUCCESS)
}
