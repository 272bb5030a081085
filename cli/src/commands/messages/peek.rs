//! `lagomorph messages peek` shows a queue's messages, and leaves them there.

use std::process::ExitCode;

use super::filters::Filters;
use super::queue::QueueArgs;
use crate::connection::Connection;
use crate::failure::Failure;
use crate::output::{self, Format};
use crate::render;

const PEEKED_BY_DEFAULT: u64 = 1000;
const SHOWN_BY_DEFAULT: u64 = 10;

pub const EXAMPLES: &str = r"Examples:
  lagomorph messages peek --vhost shop --queue dead
  lagomorph messages peek --vhost shop --queue dead --reason expired \
    --limit 100 --format json";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    queue: QueueArgs,
    /// A peek asks nothing, but takes the flag so that one set of flags serves for it and a replay
    #[arg(long, short, hide = true)]
    yes: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let queue = args.queue.open(&args.filters, connection)?;
    let letters = queue.letters.clone().limit(args.filters.limit.unwrap_or(PEEKED_BY_DEFAULT));
    let altered = match args.format {
        Format::Text => {
            let mut page = render::messages::PeekPage::new(args.filters.limit.unwrap_or(SHOWN_BY_DEFAULT));
            let peeked = letters.peek_each(|message| page.add(&message)).call()?;
            output::print(|out| page.write(out, &args.queue.name, &peeked))?;
            peeked.altered
        }
        Format::Json => {
            let peeked = letters.peek().call()?;
            output::print_json(&peeked)?;
            peeked.altered
        }
    };
    render::messages::warn_of_altered(altered);
    Ok(ExitCode::SUCCESS)
}
