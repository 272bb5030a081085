//! `lagomorph diff` shows what a change of topology does to messages.

use std::process::ExitCode;

use crate::connection::Connection;
use crate::failure::Failure;
use crate::judging::{EffortArgs, FailOn, ReviewFormat};
use crate::output::{self, Format};
use crate::render::diff::DiffView;
use crate::render::{gaps, markdown};
use crate::source::{Reading, is_url, require_one_standard_input};
use crate::threads;

const EXAMPLES: &str = "Examples:
  lagomorph diff production.json definitions.json
  lagomorph diff terraform-plan.json
  lagomorph diff main.yaml branch.yaml --fail-on error --format markdown";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The topology before the change: a file, a directory or a broker's URL. Without NEW, a Terraform plan as JSON
    old: String,
    /// The topology after the change
    new: Option<String>,
    #[command(flatten)]
    reading: Reading,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: ReviewFormat,
    /// Exit with 1 if the change adds a finding at least this severe, or breaks a contract
    #[arg(long, value_enum, default_value_t = FailOn::Never)]
    fail_on: FailOn,
    /// List the notes that the change adds or removes, instead of counting them. JSON always has them
    #[arg(long)]
    notes: bool,
    #[command(flatten)]
    effort: EffortArgs,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    require_one_standard_input(Some(&args.old), args.new.as_deref())?;
    let project = args.reading.project()?;
    let load = |source| args.reading.load(Some(source), project.loader(), connection);
    let (old, new) = match &args.new {
        Some(new) => {
            // A broker may ask for a password, so only files are read side by side.
            let (old, new) = if is_url(&args.old) || is_url(new) {
                (load(&args.old)?, load(new)?)
            } else {
                let (old, new) = threads::both(|| load(&args.old), || load(new));
                (old?, new?)
            };
            args.reading.require_a_choice(old.has_chosen || new.has_chosen)?;
            (old.clusters, new.clusters)
        }
        None if is_url(&args.old) => {
            return Err(Failure::input(
                "only one source is named; add a second to compare the broker with: `lagomorph diff OLD NEW`",
            ));
        }
        None => project.loader().load_change(&args.reading.only_files(&args.old)?)?,
    };
    if let (Some(named), None) = (&args.reading.vhost, &args.new) {
        old.require_vhost(named).or_else(|_| new.require_vhost(named))?;
    }
    let mut options = project.audit_options();
    options.vhost.clone_from(&args.reading.vhost);
    options.effort = args.effort.factor();
    let diff = old.diff_with(&new, &options)?;
    let gaps = old.diff_gaps(&new, options.vhost.as_deref());
    let view = DiffView { diff: &diff, lists_notes: args.notes };
    match args.format {
        ReviewFormat::Markdown => output::print(|out| markdown::write_diff(out, view, &gaps))?,
        ReviewFormat::Json => gaps::print_answer(Format::Json, &view, &gaps, DiffView::write_alone)?,
        ReviewFormat::Text => gaps::print_answer(Format::Text, &view, &gaps, DiffView::write_alone)?,
    }
    // The process is about to end, and freeing large topologies piece by piece takes long.
    std::mem::forget((old, new));
    Ok(if args.fail_on.tolerance().failing(&diff).is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
