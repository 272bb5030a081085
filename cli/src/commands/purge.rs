//! `lagomorph purge` empties queues.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use lagomorph::amqp::{self, Originals, SaveFile};
use lagomorph::blocking::Client;
use lagomorph::intervene::{Purge, QueueChoice};
use lagomorph::{NamePattern, text};
use serde::Serialize;

use super::messages::queue::{BrokerArgs, Link, OpenQueue};
use super::messages::save;
use crate::connection::Connection;
use crate::failure::Failure;
use crate::interact::Consent;
use crate::output::{self, Format, count};
use crate::render;

/// How long a purge waits for an AMQP port, which a firewall may hide.
const PATIENCE: Duration = Duration::from_secs(5);

const FORCE: &str = "With --save, go ahead where reading a message could destroy it, or where that cannot be checked";

const EXAMPLES: &str = r"Examples:
  lagomorph purge --vhost shop --queue orders.dead --save dead.jsonl
  lagomorph purge --vhost shop --match '^tmp\.' --yes";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("force", |force| force.help(FORCE)))]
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
    let mut purge = client.plan_purge(args.which.choice()?).call()?;
    if purge.queues.is_empty() && purge.passed_over.is_empty() {
        return Err(Failure::input(format_args!("--match: no queue in vhost `{vhost}` matches")));
    }
    // A file or a connection that cannot be had shows before the question, and in a dry run too.
    let saving = args.save.as_deref().map(|path| Saving::open(path, &args.broker, vhost, connection)).transpose()?;
    match &saving {
        Some(saving) => look_closer(&saving.any_queue.link, &mut purge, args)?,
        None => look_closer_if_needed(&mut purge, args, &client, connection)?,
    }
    if args.consent.dry_run {
        require_the_right(&purge, vhost)?;
    }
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

/// A purge needs no AMQP, so one that cannot have it goes on with what the management API has said.
fn look_closer_if_needed(
    purge: &mut Purge,
    args: &Args,
    client: &Client,
    connection: &Connection,
) -> Result<(), Failure> {
    let lacks_a_right = args.consent.dry_run && purge.queues.iter().any(|queue| queue.is_allowed.is_none());
    if !lacks_a_right && purge.queues.iter().all(|queue| queue.is_current) {
        return Ok(());
    }
    let config = connection.amqp_with_the_same_login(args.broker.amqp_url.as_ref(), client);
    let link = config.and_then(|config| Ok(Link(amqp::connect(config).timeout(PATIENCE).call()?)));
    match link.and_then(|link| look_closer(&link, purge, args)) {
        Err(failure) if lacks_a_right => Err(Failure::remote(format_args!(
            "it is not known whether this user may purge, which only AMQP can tell: {failure}"
        ))),
        _ => Ok(()),
    }
}

/// Counts quorum queues afresh, and for a dry run checks the rights that are unknown.
fn look_closer(Link(amqp): &Link, purge: &mut Purge, args: &Args) -> Result<(), Failure> {
    // A copy is made by the user of the AMQP URL, who may be another than that of the management API.
    if args.save.is_some() {
        purge.queues.iter_mut().for_each(|queue| queue.is_allowed = None);
    }
    if args.consent.dry_run {
        amqp.check_rights(purge).call()?;
    }
    Ok(amqp.recount(purge).call()?)
}

/// Fails where the broker would refuse the real run.
fn require_the_right(purge: &Purge, vhost: &str) -> Result<(), Failure> {
    let refused = purge.queues.iter().filter(|queue| queue.is_allowed == Some(false));
    let names = text::list(refused.map(|queue| &queue.name));
    if names.is_empty() {
        return Ok(());
    }
    Err(Failure::remote(format_args!(
        "this user may not purge {names} in vhost `{vhost}`: that takes the right `read`"
    )))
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
