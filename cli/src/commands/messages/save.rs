//! `lagomorph messages save` writes a queue's messages to a file.

use std::path::PathBuf;
use std::process::ExitCode;

use lagomorph::amqp::{DeadLetters, Originals, SaveFile, Saved};

use super::filters::Filters;
use super::queue::QueueArgs;
use crate::connection::Connection;
use crate::failure::Failure;
use crate::output::{self, Format};
use crate::render::saving::SaveReport;
use crate::{interact, render};

pub const EXAMPLES: &str = r"Examples:
  lagomorph messages save --vhost shop --queue dead --output dead.jsonl
  lagomorph messages save --vhost shop --queue dead --id 4711 --remove \
    --output poison.jsonl";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    queue: QueueArgs,
    /// The new file: JSON Lines, one message to a line, which only its owner can read
    #[arg(long, short, value_name = "FILE", value_parser = plain_file)]
    output: PathBuf,
    /// Remove each message from the queue once it is on disk. If the run is cut off, the same command finishes it
    #[arg(long)]
    remove: bool,
    /// A save asks nothing, but takes the flag so that one set of flags serves for it and a discard
    #[arg(long, short, hide = true)]
    yes: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

pub fn plain_file(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    if text == "-" || text.ends_with(std::path::is_separator) || path.file_name().is_none() {
        return Err("expected the name of a new file");
    }
    Ok(path)
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let mut file = SaveFile::create(&args.output, if args.remove { Originals::Removed } else { Originals::Kept })?;
    let earlier = file.earlier();
    let queue = args.queue.open(&args.filters, connection)?;

    let mut outcome = with_progress(&queue.letters, &mut file)?;
    if outcome.failure.is_none() {
        outcome.failure = file.finish().err();
    }

    let report =
        SaveReport { queue: &args.queue.name, path: &args.output, removes: args.remove, earlier, outcome: &outcome };
    match args.format {
        Format::Text => output::print(|out| report.write(out))?,
        Format::Json => output::print_json(&report.json())?,
    }
    render::messages::warn_of_altered(outcome.altered);
    outcome.failure.map_or(Ok(ExitCode::SUCCESS), |error| Err(error.into()))
}

pub fn with_progress(letters: &DeadLetters, file: &mut SaveFile) -> lagomorph::Result<Saved> {
    let bar = interact::progress_bar(0);
    let show_progress = |so_far: &Saved| {
        bar.set_length(letters.most_fetched(so_far.ready));
        bar.set_position(so_far.fetched);
    };
    let outcome = letters.save(file, show_progress).call();
    bar.finish_and_clear();
    outcome
}
