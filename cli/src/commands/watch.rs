//! `lagomorph watch` follows how deep queues are.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Duration;

use lagomorph::watch::{Scope, Trends};
use lagomorph::{NamePattern, Reach};

use crate::connection::Connection;
use crate::failure::Failure;
use crate::output::{self, Format};
use crate::queues::{QueueArgs, Queues};
use crate::{render, units};

const EXAMPLES: &str = "Examples:
  lagomorph watch --vhost shop
  lagomorph watch --match '^orders' --top 10
  lagomorph watch --vhost shop --queue orders --once --format json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    queues: QueueArgs,
    /// Every queue whose name matches, instead of --queue
    #[arg(long = "match", value_name = "REGEX", conflicts_with = "queue")]
    pattern: Option<NamePattern>,
    /// Show only this many queues, the deepest
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
    /// The time between readings, such as 500ms or 1m
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = units::period)]
    interval: Duration,
    /// Print one reading and exit
    #[arg(long)]
    once: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let Queues { client, names, reach } = args.queues.resolve(connection)?;
    let scope = if let Some(pattern) = &args.pattern {
        Scope::Matching(reach, pattern.clone())
    } else if !names.is_empty() {
        Scope::Queues(names.into_iter().collect())
    } else if reach == Reach::Vhost {
        Scope::Vhost
    } else {
        Scope::AllVhosts
    };
    // A mistake in the settings shows at once. A later failure is an outage, which passes.
    let mut reading = Ok(client.queue_activity(&scope).call()?);
    let mut trends = Trends::default();
    loop {
        let total = reading.as_ref().map_or(0, Vec::len);
        if let Ok(moment) = &mut reading {
            trends.record(moment);
            moment.truncate(args.top.map_or(usize::MAX, NonZeroUsize::get));
        }
        let is_read = output::stream(|out| match args.format {
            Format::Json => render::watch::write_json(out, &reading),
            Format::Text if std::io::stdout().is_terminal() => {
                render::watch::write_table(out, &reading, total, &trends, !args.once)
            }
            Format::Text => render::watch::write_lines(out, &reading),
        })?;
        if args.once || !is_read {
            return Ok(ExitCode::SUCCESS);
        }
        std::thread::sleep(args.interval);
        reading = client.queue_activity(&scope).call();
    }
}
