//! `lagomorph plan` shows what it takes to bring a broker to the state in a file.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use lagomorph::model::DEFAULT_VHOST;
use lagomorph_analysis::StandIn;

use crate::connection::Connection;
use crate::failure::Failure;
use crate::judging::ReviewFormat;
use crate::output;
use crate::planning::{Goal, PlanArgs};
use crate::render::plan::Reviewed;
use crate::render::{join, markdown};
use crate::source::{is_url, require_one_standard_input};
use crate::threads;

const EXAMPLES: &str = r"Examples:
  lagomorph plan billing.yaml --prune --check
  lagomorph plan billing.yaml --against production.json
  lagomorph plan rabbitmq/ --prune --format markdown \
    --output reviewed.json > comment.md";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The desired state: definitions as JSON or YAML, a directory of them, or `-` for standard input
    file: String,
    /// Plan against a capture, definitions or a broker's URL [default: the configured broker]
    #[arg(long, value_name = "SOURCE")]
    against: Option<String>,
    /// Exit with 1 if anything would change, or if a policy that the file lacks changes what it manages
    #[arg(long)]
    check: bool,
    /// Save the plan, without secrets, for `apply` to do exactly this
    #[arg(long, short, value_name = "PLAN")]
    output: Option<PathBuf>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: ReviewFormat,
    #[command(flatten)]
    plan: PlanArgs,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    require_one_standard_input(Some(&args.file), args.against.as_deref())?;
    if args.output.as_deref() == Some(Path::new("-")) {
        return Err(Failure::input("--output takes a file, since standard output shows the plan"));
    }
    let can_migrate = cfg!(feature = "amqp");
    let project = args.plan.reading.project()?;
    let vhost = &args.plan.options(&project, can_migrate).vhost.unwrap_or(DEFAULT_VHOST.into());
    let read_base = |path| -> Result<StandIn, Failure> { Ok(StandIn::read(&args.plan.reading.files(path)?)?) };
    let base = args.against.as_deref().filter(|against| !is_url(against)).map(read_base);
    // A snapshot takes one thread, so the other file is read meanwhile.
    let take_snapshot = || base.map(|read| Ok::<_, Failure>(read?.into_snapshot(vhost)));
    let (base, inputs) = threads::both(take_snapshot, || args.plan.read_in(project.clone(), &args.file, connection));
    let inputs = inputs?;
    if args.output.is_some() && matches!(inputs.goal, Goal::Saved(_)) {
        return Err(Failure::input("this file is already a saved plan; leave out --output"));
    }
    let reviewed = match base {
        Some(base) => args.plan.plan(inputs, base?, can_migrate)?,
        None => {
            let client = connection.client(args.against.as_deref())?;
            let mut reviewed = args.plan.plan(inputs, client.snapshot().call()?, can_migrate)?;
            reviewed.foresee(&client)?;
            reviewed
        }
    };
    match args.format {
        ReviewFormat::Text => output::print(|out| reviewed.write(out))?,
        ReviewFormat::Markdown => output::print(|out| markdown::write_plan(out, &reviewed))?,
        ReviewFormat::Json => output::print_json(&reviewed)?,
    }
    if let Some(path) = &args.output {
        save(&reviewed, path)?;
    }
    let fails = reviewed.is_refused() || (args.check && reviewed.plan.has_drift());
    // The process is about to end, and freeing a large plan piece by piece takes long.
    std::mem::forget(reviewed);
    Ok(if fails { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// A plan that is refused only for what the queues hold, or for its findings, is saved: `apply` judges those again.
fn save(reviewed: &Reviewed, path: &Path) -> Result<(), Failure> {
    if !reviewed.plan.refusals().is_empty() {
        output::note(format_args!("The plan is refused, so {} was not written.", path.display()));
        return Ok(());
    }
    let mut saved = reviewed.plan.save();
    reviewed.tolerance.store_in(&mut saved, &reviewed.effect);
    output::write_file(path, saved.to_json().as_bytes())?;
    let variables = saved.variables();
    let needs = if variables.is_empty() {
        String::new()
    } else {
        format!(" Applying it takes {}.", join(variables, usize::MAX))
    };
    output::note(format_args!("Saved the plan to {}.{needs}", path.display()));
    Ok(())
}
