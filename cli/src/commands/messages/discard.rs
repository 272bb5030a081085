//! `lagomorph messages discard` removes messages from a queue for good.

use std::process::ExitCode;

use lagomorph::amqp::{DeadLetters, Discarded, Examined, Peeked};

use super::filters::Filters;
use super::queue::QueueArgs;
use crate::connection::Connection;
use crate::failure::Failure;
use crate::interact::Consent;
use crate::output::{self, Format, count};
use crate::render::peek::Page;
use crate::{interact, render};

const SHOWN: u64 = 3;

pub const EXAMPLES: &str = r"Examples:
  lagomorph messages discard --vhost shop --queue dead --until 7d --dry-run
  lagomorph messages discard --vhost shop --queue dead --origin audit --yes";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    queue: QueueArgs,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let queue = args.queue.open(&args.filters, connection)?;
    let name = &args.queue.name;
    let mut letters = queue.letters.clone();
    // A look costs as much as the discard itself, so where nobody is asked, the discard does the showing.
    let looks_first = args.consent.dry_run || !args.consent.yes;
    if looks_first {
        let mut page = Page::text();
        let doomed = preview(&letters, &mut page)?;
        let messages = count(doomed.seen as usize, "message");
        let question = format!("Discard {messages} of {name:?} in vhost {:?}, for good?", queue.vhost);
        if doomed.seen == 0 || !args.consent.obtain(|out| page.write_text(out, name, &doomed), question)? {
            return report(args, &Discarded::from(doomed));
        }
        // Messages that have come since were not shown, and are behind those that were.
        letters = letters.limit(doomed.seen);
    }

    let bar = interact::progress_bar(0);
    let show_progress = |so_far: &Discarded| {
        bar.set_length(letters.most_fetched(so_far.summary.ready));
        bar.set_position(so_far.summary.fetched);
    };
    let mut page = Page::text();
    let outcome = letters.discard_each(|letter| add_if_among_the_first(&mut page, letter), show_progress).call();
    bar.finish_and_clear();
    let outcome = outcome?;
    if !looks_first && args.consent.format == Format::Text && outcome.summary.seen > 0 {
        output::print(|out| page.write_text(out, name, &outcome.summary))?;
    }
    report(args, &outcome)
}

fn add_if_among_the_first(page: &mut Page, letter: Examined) {
    if page.shown() < SHOWN {
        page.add(letter);
    }
}

fn preview(letters: &DeadLetters, page: &mut Page) -> Result<Peeked, Failure> {
    let show = |letter| add_if_among_the_first(page, letter);
    let bar = interact::progress_bar(0);
    let show_progress = |so_far: &Peeked| {
        bar.set_length(letters.most_fetched(so_far.ready));
        bar.set_position(so_far.fetched);
    };
    let peeked = letters.examine_each(show, show_progress).call();
    bar.finish_and_clear();
    Ok(peeked?)
}

fn report(args: &Args, outcome: &Discarded) -> Result<ExitCode, Failure> {
    let Consent { dry_run, format, .. } = args.consent;
    match format {
        Format::Text => {
            output::print(|out| render::saving::write_discard(out, &args.queue.name, outcome, dry_run))?;
        }
        Format::Json => output::print_json(&render::saving::discard_json(outcome, dry_run))?,
    }
    render::messages::warn_of_altered(outcome.summary.altered);
    outcome.failure.clone().map_or(Ok(ExitCode::SUCCESS), |error| Err(error.into()))
}
