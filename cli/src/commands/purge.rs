//! `lagomorph purge` empties queues.

use std::process::ExitCode;

use clap::builder::NonEmptyStringValueParser;
use lagomorph::NamePattern;
use lagomorph::blocking::Client;
use lagomorph::intervene::{Purge, QueueChoice};
use serde::Serialize;

use crate::connection::Connection;
use crate::failure::Failure;
use crate::interact::Consent;
use crate::output::{self, Format, count};
use crate::render::intervention;

const EXAMPLES: &str = r"Examples:
  lagomorph purge --vhost shop --queue orders.dead
  lagomorph purge --vhost shop --match '^tmp\.' --yes";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Their vhost [default: /]
    #[arg(long)]
    vhost: Option<String>,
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
    #[serde(skip)]
    failure: Option<Failure>,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let (client, _) = connection.client_in(args.vhost.as_deref())?;
    let vhost = client.vhost_name();
    let purge = client.plan_purge(args.which.choice()?).call()?;
    if purge.queues.is_empty() && purge.passed_over.is_empty() {
        return Err(Failure::input(format_args!("--match: no queue in vhost `{vhost}` matches")));
    }
    let what = format!("{} from {}", intervention::ready_in(&purge), count(purge.queues.len(), "queue"));
    let question = format!("Drop {what} in vhost {vhost:?}, for good?");
    let is_approved = args.consent.obtain(|out| intervention::write_purge(out, &purge), question)?;
    let done = if is_approved { drop_all(&client, &purge) } else { Done::default() };

    let dry_run = args.consent.dry_run;
    match args.consent.format {
        Format::Json => output::print_json(&Answer { vhost, purge: &purge, dry_run, done: &done })?,
        Format::Text => output::print(|out| match &done.failure {
            None if dry_run => writeln!(out, "Would purge {what}."),
            None => writeln!(out, "Purged {what}."),
            Some(_) => {
                writeln!(out, "Purged the first {} of {}.", done.purged.len(), count(purge.queues.len(), "queue"))
            }
        })?,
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

impl Which {
    fn choice(&self) -> Result<QueueChoice, Failure> {
        Ok(match &self.pattern {
            Some(pattern) => QueueChoice::Matching(pattern.parse::<NamePattern>()?),
            None => QueueChoice::Named(self.queue.iter().cloned().collect()),
        })
    }
}
