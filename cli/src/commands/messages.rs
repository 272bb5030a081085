//! `lagomorph messages` looks at dead letters, or puts them back.

use std::num::NonZeroU32;
use std::process::ExitCode;

use clap::builder::NonEmptyStringValueParser;
use lagomorph::amqp::{self, DeadLetters, Replayed};
use lagomorph::dead_letter::{Death, DeliveryLimit};
use lagomorph::{Secret, blocking};
use lagomorph_analysis::{Recovery, Source};

use crate::connection::Connection;
use crate::failure::Failure;
use crate::output::{self, Format};
use crate::project::{Project, ProjectArgs};
use crate::{interact, render};

const PEEKED_BY_DEFAULT: u64 = 1000;
const SHOWN_BY_DEFAULT: u64 = 10;

const EXAMPLES: &str = "Examples:
  lagomorph messages peek --vhost shop --queue dead
  lagomorph messages replay --vhost shop --queue dead";

const PEEK_EXAMPLES: &str = r"Examples:
  lagomorph messages peek --vhost shop --queue dead
  lagomorph messages peek --vhost shop --queue dead --reason expired \
    --limit 100 --format json";

const REPLAY_EXAMPLES: &str = r"Examples:
  lagomorph messages replay --vhost shop --queue dead --dry-run
  lagomorph messages replay --vhost shop --queue dead --origin billing \
    --rate 100 --yes";

#[derive(clap::Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum Action {
    /// Show a queue's messages with their death history, and leave them there
    #[command(after_help = PEEK_EXAMPLES)]
    Peek(Selection),
    /// Return each dead letter to the queue that it came from
    #[command(after_help = REPLAY_EXAMPLES)]
    Replay(ReplayArgs),
}

#[derive(clap::Args)]
pub struct Selection {
    /// The queue that holds the dead letters
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    queue: String,
    /// Its vhost [default: that of --amqp-url, or /]
    #[arg(long)]
    vhost: Option<String>,
    /// The broker's AMQP URL, such as amqp://mq.example:5672 [env: RABBITMQ_AMQP_URL] [default: the management URL's
    /// host and login]
    #[arg(long, value_name = "URL")]
    amqp_url: Option<Secret>,
    /// Only messages that came from this queue
    #[arg(long, value_name = "QUEUE")]
    origin: Option<String>,
    /// Only messages that died for this reason
    #[arg(long, value_parser = Death::REASONS)]
    reason: Option<String>,
    /// At most this many messages [default: a replay takes all; a peek counts 1000, and as text shows 10]
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    #[command(flatten)]
    project: ProjectArgs,
    /// Go ahead where a message could be lost, or with no management API to check that
    #[arg(long)]
    force: bool,
    /// Do not ask. Without a terminal, nothing is replayed unless this is given
    #[arg(long, short)]
    yes: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::Args)]
pub struct ReplayArgs {
    #[command(flatten)]
    selection: Selection,
    /// Send the messages to this queue, instead of those that they came from
    #[arg(long, value_name = "QUEUE", value_parser = NonEmptyStringValueParser::new())]
    to: Option<String>,
    /// At most this many messages a second
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU32>,
    /// Count the messages that would go to each queue, and move none
    #[arg(long)]
    dry_run: bool,
}

pub fn run(action: &Action, connection: &Connection) -> Result<ExitCode, Failure> {
    let (Action::Peek(selection) | Action::Replay(ReplayArgs { selection, .. })) = action;
    let project = selection.project.read(Source::DEFAULT_LIMIT)?;
    let client = connection.client(None)?;
    let config = connection.amqp(selection.amqp_url.as_ref(), selection.vhost.as_deref(), &client)?;
    let vhost = config.vhost().to_owned();
    let survey = survey(&client.vhost(&vhost), &project, selection.force)?;
    let broker = amqp::connect(config).call()?;
    let mut letters = match survey {
        Some(survey) => broker.dead_letters(&selection.queue, survey),
        None => broker.dead_letters(&selection.queue, DeliveryLimit::Unknown),
    };
    letters = letters.force(selection.force);
    if let Some(origin) = &selection.origin {
        letters = letters.origin(origin);
    }
    if let Some(reason) = &selection.reason {
        letters = letters.reason(reason);
    }
    let outcome = match action {
        Action::Peek(_) => peek(selection, letters),
        Action::Replay(args) => replay(args, letters, &vhost),
    };
    // The work is done, and a broker that has gone meanwhile changes nothing about it.
    drop(broker.close().call());
    outcome
}

/// `None` if the survey fails, and `--force` says to go on without it.
fn survey(client: &blocking::Client, project: &Project, force: bool) -> Result<Option<Recovery>, Failure> {
    match Recovery::survey_with(client, project.loader()).call() {
        Ok(survey) => Ok(Some(survey)),
        Err(error) if force => {
            output::note(format_args!(
                "warning: the queues' limits and routes are not checked, since the management API cannot be \
                 read: {error}"
            ));
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}

fn peek(args: &Selection, letters: DeadLetters) -> Result<ExitCode, Failure> {
    let letters = letters.limit(args.limit.unwrap_or(PEEKED_BY_DEFAULT));
    let altered = match args.format {
        Format::Text => {
            let mut page = render::messages::PeekPage::new(args.limit.unwrap_or(SHOWN_BY_DEFAULT));
            let peeked = letters.peek_each(|message| page.add(&message)).call()?;
            output::print(|out| page.write(out, &args.queue, &peeked))?;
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

fn replay(args: &ReplayArgs, mut letters: DeadLetters, vhost: &str) -> Result<ExitCode, Failure> {
    let selection = &args.selection;
    if !args.dry_run && !selection.yes {
        confirm(args, vhost)?;
    }
    if let Some(limit) = selection.limit {
        letters = letters.limit(limit);
    }
    let mut replay = letters.replay().dry_run(args.dry_run);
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

    match selection.format {
        Format::Text => output::print(|out| {
            render::messages::write_replay(out, &selection.queue, selection.origin.as_deref(), &outcome, args.dry_run)
        })?,
        Format::Json => output::print_json(&render::messages::replay_json(&outcome, args.dry_run))?,
    }
    render::messages::warn_of_rekeyed(outcome.rekeyed, args.dry_run);
    render::messages::warn_of_altered(outcome.altered);
    match outcome.failure {
        Some(error) => Err(error.into()),
        None if outcome.left.is_empty() => Ok(ExitCode::SUCCESS),
        None => Ok(ExitCode::FAILURE),
    }
}

fn confirm(args: &ReplayArgs, vhost: &str) -> Result<(), Failure> {
    if !interact::can_ask() {
        return Err(Failure::refused(
            "there is no terminal to confirm on, so pass --yes; --dry-run shows what it would do",
        ));
    }
    let Selection { queue, limit, .. } = &args.selection;
    let which = limit.map_or("the messages".into(), |most| format!("up to {most} of the messages"));
    let target = args.to.as_ref().map_or("the queues that they came from".into(), |to| format!("{to:?}"));
    if !interact::is_approved(format_args!("Replay {which} in {queue:?}, vhost {vhost:?}, to {target}?")) {
        return Err(Failure::refused("the answer was not `yes`"));
    }
    Ok(())
}
