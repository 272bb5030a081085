//! `lagomorph purge` empties queues.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::NonEmptyStringValueParser;
use lagomorph::NamePattern;
use lagomorph::amqp::{Originals, SaveFile};
use lagomorph::blocking::Client;
use lagomorph::intervene::{Purge, QueueChoice};
use serde::Serialize;

use super::messages::queue::{BrokerArgs, OpenQueue};
use super::messages::save;
use crate::connection::Connection;
use crate::failure::Failure;
use crate::interact::Consent;
use crate::output::{self, Format, count};
use crate::render;

const EXAMPLES: &str = r"Examples:
  lagomorph purge --vhost shop --queue orders.dead --save dead.jsonl
  lagomorph purge --vhost shop --match '^tmp\.' --yes";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Keep a copy in this new file, which `messages restore` reads. A message goes only once it is on disk
    #[arg(long, value_name = "FILE", value_parser = save::plain_file)]
    save: Option<PathBuf>,
    #[command(flatten)]
    broker: BrokerArgs,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Which {
    /// A queue; repeat it for several
    #[arg(long)]
    queue: Vec<String>,
    /// Every queue whose name matches anywhere, as it would a policy's pattern
    // An unset shell variable would give the empty pattern, which matches every queue.
    #[arg(long = "match", value_name = "REGEX", value_parser = NonEmptyStringValueParser::new())]
    pattern: Option<String>,
}

#[derive(Serialize)]
struct Answer<'a> {
    vhost: &'a str,
    #[serde(flatten)]
    purge: &'a Purge,
    dry_run: bool,
    #[serde(flatten)]
    done: &'a Done,
}

#[derive(Default, Serialize)]
struct Done {
    /// The queues that are emptied.
    purged: Vec<String>,
    /// The messages that this run has put into the file, if there is one.
    saved: Option<u64>,
    #[serde(skip)]
    failure: Option<Failure>,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let (client, _) = connection.client_in(args.broker.vhost.as_deref())?;
    let vhost = client.vhost_name();
    let purge = client.plan_purge(args.which.choice()?).call()?;
    if purge.queues.is_empty() && purge.passed_over.is_empty() {
        return Err(Failure::input(format_args!("--match: no queue in vhost `{vhost}` matches")));
    }
    // A file or a connection that cannot be had shows before the question, and in a dry run too.
    let saving = args.save.as_deref().map(|path| Saving::open(path, &args.broker, vhost, connection)).transpose()?;
    let queues = count(purge.queues.len(), "queue");
    let what = format!("{} from {queues}", render::purge::ready_in(&purge));
    let question = match &args.save {
        Some(path) => format!("Move {what} in vhost {vhost:?} to {}?", path.display()),
        None => format!("Drop {what} in vhost {vhost:?}, for good?"),
    };
    let done = match (args.consent.obtain(|out| render::purge::write(out, &purge), question)?, saving) {
        (false, _) => Done::default(),
        (true, None) => drop_all(&client, &purge),
        (true, Some(saving)) => saving.move_all(&purge),
    };

    let dry_run = args.consent.dry_run;
    let mut verdict = match (&done.failure, done.saved) {
        _ if dry_run => format!("Would purge {what}"),
        (Some(_), _) => format!("Purged the first {} of {queues}", done.purged.len()),
        (None, Some(_)) => format!("Purged {queues}"),
        (None, None) => format!("Purged {what}"),
    };
    if let (Some(saved), Some(path)) = (done.saved, &args.save) {
        verdict += &format!(", and saved {} to {}", output::messages(saved), path.display());
    }
    match args.consent.format {
        Format::Json => output::print_json(&Answer { vhost, purge: &purge, dry_run, done: &done })?,
        Format::Text => output::print(|out| writeln!(out, "{}.", output::printable(&verdict)))?,
    }
    done.failure.map_or(Ok(ExitCode::SUCCESS), Err)
}

fn drop_all(client: &Client, purge: &Purge) -> Done {
    let mut done = Done::default();
    for queue in &purge.queues {
        if let Err(error) = client.queues().purge(&queue.name).call() {
            return Done { failure: Some(error.into()), ..done };
        }
        done.purged.push(queue.name.clone());
    }
    done
}

/// All that a purge with a copy needs.
struct Saving {
    file: SaveFile,
    /// It lends its connection and its survey to each queue in turn.
    any_queue: OpenQueue,
}

impl Saving {
    fn open(path: &Path, args: &BrokerArgs, vhost: &str, connection: &Connection) -> Result<Self, Failure> {
        let file = SaveFile::create(path, Originals::Removed)?;
        Ok(Self { file, any_queue: args.open_queue("", Some(vhost), connection)? })
    }

    fn move_all(mut self, purge: &Purge) -> Done {
        let mut done = Done::default();
        for queue in &purge.queues {
            let letters = self.any_queue.letters.in_queue(&queue.name);
            let outcome = save::with_progress(&letters, &mut self.file);
            *done.saved.get_or_insert_default() += outcome.as_ref().map_or(0, |outcome| outcome.saved);
            if let Some(error) = outcome.map_or_else(Some, |outcome| outcome.failure) {
                return Done { failure: Some(error.into()), ..done };
            }
            done.purged.push(queue.name.clone());
        }
        Done { failure: self.file.finish().err().map(Failure::from), ..done }
    }
}

impl Which {
    fn choice(&self) -> Result<QueueChoice, Failure> {
        Ok(match &self.pattern {
            Some(pattern) => QueueChoice::Matching(pattern.parse::<NamePattern>()?),
            None => QueueChoice::Named(self.queue.iter().cloned().collect()),
        })
    }
}
