//! `lagomorph apply` brings a broker to the state in a file, or carries out a saved plan.

use std::io::IsTerminal;
use std::process::ExitCode;

use lagomorph::blocking::Client;
use lagomorph::provision::{Outcome, Plan, StepKind};

use crate::connection::Connection;
use crate::failure::Failure;
use crate::interact;
use crate::migrating::{self, Migrator, MigratorArgs};
use crate::output::{self, Format};
use crate::planning::{Goal, Inputs, PlanArgs};
use crate::render::plan::{Attempt, Reviewed};

const EXAMPLES: &str = "Examples:
  lagomorph apply billing.yaml
  lagomorph apply billing.yaml --prune --allow-data-loss-in billing.old --yes
  lagomorph apply reviewed.json --yes";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The desired state, as for `plan`, or a plan that `plan --output` has saved
    #[arg(value_name = "FILE|PLAN")]
    file: String,
    /// Do not ask. Without a terminal, nothing is changed unless this is given
    #[arg(long, short)]
    yes: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    migrating: MigratorArgs,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let inputs = args.plan.read(&args.file, connection)?;
    let client = connection.client(None)?;
    let Planned { mut reviewed, migrator } = plan(args, inputs, &client, connection)?;
    let needs_approval = !args.yes && !reviewed.plan.changes().is_empty();
    let can_ask = interact::can_ask() && args.format == Format::Text;
    if reviewed.is_refused() || (needs_approval && can_ask) {
        // Nobody should be asked to approve what will then be refused, or have to learn of refusals one at a time.
        reviewed.foresee(&client)?;
    } else {
        if migrator.is_some() {
            reviewed.foresight.migrations = client.migrations(&reviewed.plan).call()?;
        }
        // A queue that cannot be counted may be the very reason for the consent.
        match client.allowed_losses(&reviewed.plan).call() {
            Ok(losses) => reviewed.foresight.allowed_losses = losses,
            Err(error) => {
                output::note(format_args!("warning: the messages that may be lost were not counted: {error}"))
            }
        }
    }
    if args.format == Format::Text {
        output::print(|out| reviewed.write(out))?;
    }
    let attempt = if reviewed.is_refused() {
        Attempt::Refused
    } else if needs_approval && !can_ask {
        Attempt::Withheld("there is no terminal to confirm on, so pass --yes")
    } else if needs_approval && !is_approved(&reviewed) {
        Attempt::Withheld("the answer was not `yes`")
    } else {
        Attempt::Made(apply(&client, migrator, &reviewed.plan)?)
    };
    match args.format {
        Format::Text => output::print(|out| attempt.write(out, &reviewed))?,
        Format::Json => output::print_json(&attempt.report(&reviewed))?,
    }
    match attempt {
        Attempt::Made(Outcome { failure: Some(error), .. }) => Err(error.into()),
        Attempt::Made(outcome) if outcome.is_complete() => Ok(ExitCode::SUCCESS),
        _ => Ok(ExitCode::FAILURE),
    }
}

struct Planned {
    reviewed: Reviewed,
    /// There is one if the plan migrates a queue.
    migrator: Option<Migrator>,
}

/// Where AMQP cannot be reached, a queue is still replaced if it is empty and idle, unless a saved plan says to migrate it.
fn plan(args: &Args, inputs: Inputs, client: &Client, connection: &Connection) -> Result<Planned, Failure> {
    let live = client.snapshot().call()?;
    let is_saved = matches!(inputs.goal, Goal::Saved(_));
    if args.plan.replace || is_saved {
        let can_migrate = true;
        let reviewed = args.plan.plan(inputs.clone(), live.clone(), can_migrate)?;
        let steps = reviewed.plan.steps();
        let migration = steps.iter().find(|step| step.kind == StepKind::Migrate);
        let Some(first) = migration.filter(|_| !is_saved || !reviewed.is_refused()) else {
            return Ok(Planned { reviewed, migrator: None });
        };
        match args.migrating.connect(connection, first.object.vhost.as_deref().unwrap_or_default()) {
            Ok(migrator) => return Ok(Planned { reviewed, migrator: Some(migrator) }),
            Err(failure) if is_saved => return Err(failure),
            Err(failure) => output::note(format_args!("warning: no queue can be migrated: {failure}")),
        }
    }
    let can_migrate = !args.plan.replace && cfg!(feature = "amqp");
    Ok(Planned { reviewed: args.plan.plan(inputs, live, can_migrate)?, migrator: None })
}

fn is_approved(reviewed: &Reviewed) -> bool {
    // Where the output goes to a file or a pipe, the person who is asked has not seen the plan.
    if !std::io::stdout().is_terminal() && reviewed.write(&mut std::io::stderr()).is_err() {
        return false;
    }
    interact::is_approved("Apply these changes?")
}

fn apply(client: &Client, migrator: Option<Migrator>, plan: &Plan) -> lagomorph::Result<Outcome> {
    let bar = interact::progress_bar(plan.step_count() as u64).with_message("checking the queues at risk");
    let shown = bar.clone();
    let progress = move |step: &str| {
        // A log has no bar, and is the only record of a run that is killed.
        if shown.is_hidden() {
            output::note(step);
        }
        shown.set_message(output::printable(step));
        shown.inc(1);
    };
    bar.tick();
    let outcome = match migrator {
        Some(migrator) => migrating::apply(migrator, plan, bar.clone(), progress),
        None => client.apply(plan, progress).call(),
    };
    bar.finish_and_clear();
    outcome
}
