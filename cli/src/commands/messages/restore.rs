//! `lagomorph messages restore` sends the messages of a file back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::NonEmptyStringValueParser;
use lagomorph::amqp::{Restored, SavedFile};
use lagomorph::dead_letter::DeliveryLimit;
use lagomorph::text;

use super::queue::BrokerArgs;
use crate::connection::Connection;
use crate::failure::Failure;
use crate::interact::Consent;
use crate::output::{self, Format, count};
use crate::{interact, render};

pub const EXAMPLES: &str = r"Examples:
  lagomorph messages restore dead.jsonl --dry-run
  lagomorph messages restore poison.jsonl --to billing --yes";

#[derive(clap::Args)]
#[command(mut_arg("vhost", |flag| flag.help("The vhost to send them to [default: the one that they were saved from]")))]
#[command(mut_arg("dry_run", |flag| flag.help("Count the messages that would go to each queue, and send none")))]
pub struct Args {
    /// A file that `messages save` or `purge --save` wrote. It is not changed, so a second run sends it all again
    file: PathBuf,
    /// Send the messages to this queue, instead of those that they were saved from
    #[arg(long, value_name = "QUEUE", value_parser = NonEmptyStringValueParser::new())]
    to: Option<String>,
    #[command(flatten)]
    broker: BrokerArgs,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let Consent { dry_run, format, .. } = args.consent;
    let checking = interact::spinner("Checking every line");
    let path = if args.file == Path::new("-") && cfg!(unix) { Path::new("/dev/stdin") } else { &args.file };
    let mut file = SavedFile::open(path)?;
    drop(checking);

    let broker = args.broker.open(vhost_for(args, &file, connection)?.as_deref(), connection)?;
    if args.consent.must_ask() && !file.counts().is_empty() {
        confirm(args, &file, &broker.vhost)?;
    }
    let mut restore = match broker.survey {
        Some(survey) => broker.link.0.restore(survey),
        None => broker.link.0.restore(DeliveryLimit::Unknown),
    };
    restore = restore.force(args.broker.force).dry_run(dry_run).leftovers_to(name_for_leftovers(&args.file));
    if let Some(queue) = &args.to {
        restore = restore.to(queue);
    }

    let bar = interact::progress_bar(file.counts().values().sum());
    let outcome = restore.run(&mut file, |so_far: &Restored| bar.set_position(so_far.read)).call();
    bar.finish_and_clear();
    let outcome = outcome?;

    match format {
        Format::Text => output::print(|out| render::saving::write_restore(out, &args.file, &outcome, dry_run))?,
        Format::Json => output::print_json(&render::saving::restore_json(&outcome, dry_run))?,
    }
    render::messages::warn_of_rekeyed(outcome.rekeyed, dry_run);
    match outcome.failure {
        // The usual help is to run the command again, which would now send some messages twice.
        Some(error) if outcome.leftovers.is_some() => Err(Failure::remote(error)),
        Some(error) => Err(error.into()),
        None if outcome.left.is_empty() => Ok(ExitCode::SUCCESS),
        None => Ok(ExitCode::FAILURE),
    }
}

/// Only `--vhost` sends messages to another vhost than their own, since a URL may come from the environment.
fn vhost_for(args: &Args, file: &SavedFile, connection: &Connection) -> Result<Option<String>, Failure> {
    let vhosts: BTreeSet<_> = file.counts().keys().map(|from| from.vhost.as_str()).collect();
    let Some(&own) = vhosts.first().filter(|_| args.broker.vhost.is_none()) else { return Ok(None) };
    let address = connection.named_amqp_address(args.broker.amqp_url.as_ref())?;
    match address.as_ref().and_then(|address| address.vhost()) {
        _ if vhosts.len() > 1 => Err(Failure::input(format_args!(
            "the messages are from the vhosts {}; split the file, or send them all to one with --vhost",
            text::list(vhosts)
        ))),
        Some(other) if other != own => Err(Failure::input(format_args!(
            "the messages are from the vhost `{own}`, and the AMQP URL names `{other}`; to send them there, pass \
             --vhost too"
        ))),
        _ => Ok(Some(own.to_owned())),
    }
}

/// `dead.left.jsonl` beside `dead.jsonl`, or the first such name that is free.
fn name_for_leftovers(file: &Path) -> PathBuf {
    let is_plain_file = file.is_file() && !file.starts_with("/dev");
    let beside = if is_plain_file { file } else { Path::new("messages") };
    let mut name = beside.with_extension("left.jsonl");
    let mut number = 1;
    while name.symlink_metadata().is_ok() {
        number += 1;
        name = beside.with_extension(format!("left-{number}.jsonl"));
    }
    name
}

fn confirm(args: &Args, file: &SavedFile, vhost: &str) -> Result<(), Failure> {
    let messages = count(file.counts().values().sum::<u64>() as usize, "message");
    let queues: BTreeSet<_> = file.counts().keys().map(|from| args.to.as_ref().unwrap_or(&from.queue)).collect();
    interact::confirm(format_args!("Send {messages} to {}, in the vhost `{vhost}`?", text::list(queues)))
}
