//! `lagomorph messages peek` shows a queue's messages, and leaves them there.

use std::process::ExitCode;

use lagomorph::amqp::{Examined, Peeked};

use super::filters::Filters;
use super::queue::QueueArgs;
use crate::connection::Connection;
use crate::failure::Failure;
use crate::output::{self, Format};
use crate::render::peek::Page;
use crate::{interact, render};

const SHOWN_AS_TEXT: u64 = 10;
const SHOWN_AS_JSON: u64 = 1000;

pub const EXAMPLES: &str = r"Examples:
  lagomorph messages peek --vhost shop --queue dead
  lagomorph messages peek --vhost shop --queue dead --summary --since 2h
  lagomorph messages peek --vhost shop --queue dead --reason expired \
    --limit 100 --format json";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    queue: QueueArgs,
    /// Print only the counts by origin, reason and error [default: also the first 10 messages, or 1000 as JSON, or as
    /// many as --limit says]
    #[arg(long)]
    summary: bool,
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
    let letters = &queue.letters;
    let (mut page, shown_by_default) = match args.format {
        Format::Text => (Page::text(), SHOWN_AS_TEXT),
        Format::Json => (Page::json(), SHOWN_AS_JSON),
    };
    let most_shown = if args.summary { 0 } else { args.filters.limit.unwrap_or(shown_by_default) };
    let show = |letter: Examined| {
        if page.shown() < most_shown {
            page.add(letter);
        }
    };

    let bar = interact::progress_bar(0);
    let show_progress = |so_far: &Peeked| {
        bar.set_length(letters.most_fetched(so_far.ready));
        bar.set_position(so_far.fetched);
    };
    let peeked = letters.examine_each(show, show_progress).call();
    bar.finish_and_clear();
    let peeked = peeked?;

    page.print(&args.queue.name, &peeked)?;
    if args.filters.needs_time() && peeked.seen == 0 && peeked.ready > 0 && args.format == Format::Text {
        output::note("note: --since and --until pass over a message that has no time of death and no timestamp");
    }
    render::messages::warn_of_altered(peeked.altered);
    Ok(ExitCode::SUCCESS)
}
