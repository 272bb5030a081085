//! `lagomorph messages replay` returns dead letters to the queues that they came from.

use std::num::NonZeroU32;
use std::process::ExitCode;

use clap::builder::NonEmptyStringValueParser;
use lagomorph::amqp::Replayed;

use super::filters::Filters;
use super::queue::QueueArgs;
use crate::connection::Connection;
use crate::failure::Failure;
use crate::interact::Consent;
use crate::output::{self, Format};
use crate::{interact, render};

pub const EXAMPLES: &str = r"Examples:
  lagomorph messages replay --vhost shop --queue dead --dry-run
  lagomorph messages replay --vhost shop --queue dead --origin billing \
    --rate 100 --yes";

#[derive(clap::Args)]
#[command(mut_arg("dry_run", |flag| flag.help("Count the messages that would go to each queue, and move none")))]
pub struct Args {
    #[command(flatten)]
    queue: QueueArgs,
    /// Send the messages to this queue, instead of those that they came from
    #[arg(long, value_name = "QUEUE", value_parser = NonEmptyStringValueParser::new())]
    to: Option<String>,
    /// At most this many messages a second
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU32>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let Consent { dry_run, format, .. } = args.consent;
    let queue = args.queue.open(&args.filters, connection)?;
    if args.consent.must_ask() {
        confirm(args, &queue.vhost)?;
    }
    let letters = &queue.letters;
    let mut replay = letters.replay().dry_run(dry_run);
    if let Some(queue) = &args.to {
        replay = replay.to(queue);
    }
    if let Some(rate) = args.rate {
        replay = replay.per_second(rate);
    }

    let bar = interact::progress_bar(0);
    let show_progress = |so_far: &Replayed| {
        bar.set_length(letters.most_fetched(so_far.ready));
        bar.set_position(so_far.fetched);
    };
    let outcome = replay.run(show_progress).call();
    bar.finish_and_clear();
    let outcome = outcome?;

    match format {
        Format::Text => output::print(|out| {
            render::messages::write_replay(out, &args.queue.name, args.filters.origin.as_deref(), &outcome, dry_run)
        })?,
        Format::Json => output::print_json(&render::messages::replay_json(&outcome, dry_run))?,
    }
    render::messages::warn_of_rekeyed(outcome.rekeyed, dry_run);
    render::messages::warn_of_altered(outcome.altered);
    match outcome.failure {
        Some(error) => Err(error.into()),
        None if outcome.left.is_empty() => Ok(ExitCode::SUCCESS),
        None => Ok(ExitCode::FAILURE),
    }
}

fn confirm(args: &Args, vhost: &str) -> Result<(), Failure> {
    let queue = &args.queue.name;
    let which = args.filters.limit.map_or("the messages".into(), |most| format!("up to {most} of the messages"));
    let target = args.to.as_ref().map_or("the queues that they came from".into(), |to| format!("{to:?}"));
    interact::confirm(format_args!("Replay {which} in {queue:?}, vhost {vhost:?}, to {target}?"))
}
