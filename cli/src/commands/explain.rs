//! `lagomorph explain` describes a queue, an exchange or a rule.

use std::process::ExitCode;

use lagomorph_analysis::{Explainer, Rule};

use crate::connection::Connection;
use crate::failure::Failure;
use crate::output::{self, Format};
use crate::render;
use crate::source::{Loaded, SourceArgs};

const EXAMPLES: &str = "Examples:
  lagomorph explain definitions.json --vhost shop --queue orders
  lagomorph explain --rule dead-letter-unroutable";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("what").required(true))]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// A queue: its settings, the keys that reach it, and where its dead letters go
    #[arg(long, group = "what")]
    queue: Option<String>,
    /// An exchange: its settings and its routes
    #[arg(long, group = "what")]
    exchange: Option<String>,
    /// A rule of `audit` or `status`; this needs no source
    #[arg(long, group = "what", value_name = "ID")]
    rule: Option<String>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    if let Some(id) = &args.rule {
        let rule = Rule::find(id)?;
        match args.format {
            Format::Text => output::print(|out| render::explain::write_rule(out, rule))?,
            Format::Json => output::print_json(rule)?,
        }
        return Ok(ExitCode::SUCCESS);
    }
    let Loaded { topology, vhost, .. } = args.source.load(connection)?;
    let explainer = Explainer::for_one_question(&topology);
    let explanation = match &args.queue {
        Some(queue) => explainer.queue(&vhost, queue)?,
        None => explainer.exchange(&vhost, args.exchange.as_deref().unwrap_or_default())?,
    };
    let gaps = topology.routing_gaps(Some(&vhost));
    render::gaps::print_answer(args.format, &explanation, &gaps, render::explain::write)?;
    // The process is about to end, and freeing a large topology piece by piece takes long.
    std::mem::forget(explainer);
    std::mem::forget(topology);
    Ok(ExitCode::SUCCESS)
}
