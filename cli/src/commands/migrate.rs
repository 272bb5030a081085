//! `lagomorph migrate` changes a queue's type, arguments or name, with traffic running.

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::builder::NonEmptyStringValueParser;
use lagomorph::api::QueueType;
use lagomorph::migrate::{Changes, Migration, Outcome, Survey};
use lagomorph_analysis::{AuditOptions, Diff, Source};

use crate::connection::Connection;
use crate::failure::Failure;
use crate::interact;
use crate::judging::EffortArgs;
use crate::migrating::{self, MigratorArgs};
use crate::output::{self, Format};
use crate::render::migration::{Preview, Results};
use crate::source::{Reading, is_url};

const EXAMPLES: &str = r"Examples:
  lagomorph migrate --queue orders --type quorum
  lagomorph migrate --vhost shop --match '.*' --type quorum --dry-run
  lagomorph migrate definitions.json --match '.*' --type quorum --dry-run
  lagomorph migrate --queue orders --set x-dead-letter-exchange=dead \
    --unset x-max-priority";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("queues").required(true).args(["queue", "pattern"]))]
pub struct Args {
    /// For a dry run: definitions, a capture or a broker's URL [default: the configured broker]
    #[arg(requires = "dry_run")]
    source: Option<String>,
    /// A queue to migrate; repeat it for several
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    queue: Vec<String>,
    /// Every queue whose name matches this regular expression anywhere, as with a policy's pattern
    #[arg(long = "match", value_name = "REGEX")]
    pattern: Option<String>,
    /// The queue type to change to
    #[arg(long = "type", value_name = "TYPE", value_parser = ["quorum", "classic"])]
    kind: Option<String>,
    /// Set a queue argument, such as x-max-length=1000; repeat it for several
    #[arg(long, value_name = "ARG=VALUE")]
    set: Vec<String>,
    /// Remove a queue argument, such as x-max-priority; repeat it for several
    #[arg(long, value_name = "ARG")]
    unset: Vec<String>,
    /// Move one queue's bindings and messages to this name
    #[arg(long, value_name = "NEW", conflicts_with = "pattern", value_parser = NonEmptyStringValueParser::new())]
    rename: Option<String>,
    /// Close the connections of the queue's consumers and of clients that publish to it by name, and keep them off it
    /// meanwhile
    #[arg(long)]
    pause_clients: bool,
    /// Only show the steps, what would differ, and what stands in the way
    #[arg(long)]
    dry_run: bool,
    /// Give up an unfinished migration, and restore the old queue if that is still possible
    #[arg(long, conflicts_with = "dry_run")]
    abort: bool,
    #[command(flatten)]
    migrating: MigratorArgs,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    effort: EffortArgs,
    /// Do not ask. Without a terminal, nothing is changed unless this is given
    #[arg(long, short)]
    yes: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let changes = args.changes()?;
    let project = args.reading.project()?;
    let survey = args.survey(connection)?.local_hosts(project.local_hosts.clone());
    let migrations = args.plan(&survey, &changes)?;
    let is_reviewed = !args.abort && migrations.iter().any(Migration::is_ready);
    let mut options = AuditOptions::default();
    options.effort = args.effort.factor();
    let effect =
        if is_reviewed { project.loader().review_migrations(&survey, &migrations, &options)? } else { Diff::default() };
    let preview = Preview { survey, migrations, effect, is_abort: args.abort };
    if args.format == Format::Text {
        output::print(|out| preview.write(out))?;
    }

    let ready: Vec<_> = preview.migrations.iter().filter(|migration| migration.is_ready()).cloned().collect();
    let mut results = Results { outcomes: Vec::new(), withheld: None };
    if !args.dry_run && !ready.is_empty() {
        results = attempt(args, connection, &preview, &ready)?;
    }
    match args.format {
        Format::Text => output::print(|out| results.write(out))?,
        Format::Json => output::print_json(&results.report(&preview, args.dry_run))?,
    }
    if let Some(error) = results.outcomes.iter().find_map(|outcome| outcome.failure.clone()) {
        return Err(error.into());
    }
    let is_refused = results.withheld.is_some()
        || preview.migrations.iter().any(|migration| !migration.refusals.is_empty())
        || !results.outcomes.iter().all(Outcome::is_complete);
    Ok(if is_refused { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

impl Args {
    fn changes(&self) -> Result<Changes, Failure> {
        let mut changes = Changes::default().pause_clients(self.pause_clients);
        // The flags of the run that is to be aborted may stay on the command line.
        if self.abort {
            return Ok(changes);
        }
        for setting in &self.set {
            changes = changes.set_typed(setting).map_err(|error| Failure::input(format_args!("--set: {error}")))?;
        }
        changes = self.unset.iter().fold(changes, |changes, argument| changes.unset(argument));
        if let Some(kind) = self.kind.as_deref().and_then(QueueType::stated) {
            changes = changes.queue_type(kind);
        }
        match &self.rename {
            Some(_) if self.queue.len() > 1 => Err(Failure::input("--rename takes one --queue")),
            Some(name) => Ok(changes.rename(name)),
            None => Ok(changes),
        }
    }

    fn survey(&self, connection: &Connection) -> Result<Survey, Failure> {
        let named = self.reading.vhost.as_deref();
        if let Some(path) = self.source.as_deref().filter(|source| !is_url(source)) {
            return Ok(Source::migration_survey(&self.reading.only_files(path)?, named)?);
        }
        self.reading.require_a_choice(false)?;
        let client = connection.client(self.source.as_deref())?;
        let in_url = self.migrating.vhost(connection)?;
        if named.zip(in_url.as_deref()).is_some_and(|(in_flag, in_url)| in_flag != in_url) {
            return Err(Failure::input(
                "--vhost and --amqp-url name different vhosts; make them agree, or leave the vhost out of the URL",
            ));
        }
        let vhost = named.or(in_url.as_deref()).unwrap_or(client.vhost_name());
        Ok(client.vhost(vhost).migration_survey().call()?)
    }

    fn plan(&self, survey: &Survey, changes: &Changes) -> Result<Vec<Migration>, Failure> {
        let mut migrations = match &self.pattern {
            Some(pattern) => survey.plan_matching(pattern, changes)?,
            None => Vec::new(),
        };
        for queue in &self.queue {
            if !migrations.iter().any(|known| known.from.name == *queue) {
                migrations.push(survey.plan(queue, changes)?);
            }
        }
        if migrations.is_empty() {
            return Err(Failure::input(format_args!("--match: no queue in vhost `{}` matches", survey.vhost())));
        }
        if changes.is_empty() {
            migrations.retain(Migration::is_begun);
        }
        if migrations.is_empty() && !self.abort {
            return Err(Failure::input(
                "no change is named, and there is no migration to resume; pass --type, --set, --unset or --rename",
            ));
        }
        Ok(migrations)
    }
}

/// Gets the migrations approved, if they need that, and runs them.
fn attempt(args: &Args, connection: &Connection, preview: &Preview, ready: &[Migration]) -> Result<Results, Failure> {
    let withheld = |reason| Ok(Results { outcomes: Vec::new(), withheld: Some(reason) });
    if !args.yes && (!interact::can_ask() || args.format != Format::Text) {
        return withheld("there is no terminal to confirm on, so pass --yes");
    }
    let migrator = args.migrating.connect(connection, preview.survey.vhost())?;
    if !args.yes {
        // Where the output goes to a file or a pipe, the person who is asked has not seen it.
        let is_shown = std::io::stdout().is_terminal() || preview.write(&mut std::io::stderr()).is_ok();
        let verb = if args.abort { "Abort the migration of" } else { "Migrate" };
        if !is_shown || !interact::is_approved(format_args!("{verb} {}?", output::count(ready.len(), "queue"))) {
            return withheld("the answer was not `yes`");
        }
    }

    migrating::explain_an_interruption();
    let bar = interact::progress_bar(ready.len() as u64);
    let migrator = migrator.on_progress(migrating::show_on(bar.clone()));
    let count = |_: &Outcome| bar.inc(1);
    let running = if args.abort { migrator.abort_all(ready, count) } else { migrator.run_all(ready, count) };
    let outcomes = running.call();
    bar.finish_and_clear();
    Ok(Results { outcomes: outcomes?, withheld: None })
}
