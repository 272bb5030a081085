//! What `plan` and `apply` share.

use lagomorph::api::Definitions;
use lagomorph::provision::{Foresight, Plan, PlanOptions, SavedPlan, Snapshot};
use lagomorph_analysis::{Diff, Source, Tolerance};

use crate::connection::{Connection, Variables};
use crate::failure::Failure;
use crate::judging::{EffortArgs, FailOn};
use crate::owning::OwnershipArgs;
use crate::project::Project;
use crate::render::plan::Reviewed;
use crate::source::Reading;

#[derive(clap::Args)]
pub struct PlanArgs {
    /// Delete the objects that are not in the file, in the vhosts that it names. --only and --ignore narrow that
    #[arg(long)]
    prune: bool,
    /// Where an object cannot change in place, migrate the queue, or delete the exchange and declare it again
    #[arg(long)]
    pub replace: bool,
    /// Go ahead where a change would destroy the messages of this queue or exchange, as NAME or NAME@VHOST
    #[arg(long, value_name = "QUEUE")]
    allow_data_loss_in: Vec<String>,
    /// Go ahead wherever a change would destroy messages
    #[arg(long)]
    allow_data_loss: bool,
    /// Refuse a change that adds a finding at least this severe, or breaks a contract [default: error]
    #[arg(long, value_enum)]
    fail_on: Option<FailOn>,
    /// List the notes that the change adds or removes, instead of counting them. JSON always has them
    #[arg(long)]
    notes: bool,
    #[command(flatten)]
    effort: EffortArgs,
    #[command(flatten)]
    ownership: OwnershipArgs,
    #[command(flatten)]
    pub reading: Reading,
}

/// The local files. They are read first, so that a slip in one is found before a broker is asked anything.
#[derive(Clone)]
pub struct Inputs {
    pub goal: Goal,
    pub project: Project,
    variables: Variables,
}

#[derive(Clone)]
pub enum Goal {
    State(Box<Definitions>),
    Saved(Box<SavedPlan>),
}

impl PlanArgs {
    pub fn read(&self, path: &str, connection: &Connection) -> Result<Inputs, Failure> {
        self.read_in(self.reading.project()?, path, connection)
    }

    /// The same, where the project has been read already.
    pub fn read_in(&self, project: Project, path: &str, connection: &Connection) -> Result<Inputs, Failure> {
        let files = self.reading.only_files(path)?;
        let saved = if let [file] = &files[..] { file.saved_plan()? } else { None };
        let goal = match saved {
            Some(saved) => Goal::Saved(self.with_consents(saved)?.into()),
            None => Goal::State(Source::template(&files)?.into()),
        };
        Ok(Inputs { goal, project, variables: connection.variables()? })
    }

    /// A saved plan takes more consent, but no flag that would make it another plan.
    fn with_consents(&self, mut saved: SavedPlan) -> Result<SavedPlan, Failure> {
        let options = saved.options();
        if (self.prune && !options.prune)
            || !self.ownership.agree_with(self.reading.vhost.as_deref(), &options.ownership)
        {
            return Err(Failure::input(
                "the plan was saved with another --prune, --vhost, --only or --ignore; leave those out, or plan again",
            ));
        }
        saved.allow_data_loss |= self.allow_data_loss;
        saved.allow_data_loss_in.extend_from_slice(&self.allow_data_loss_in);
        Ok(saved)
    }

    pub fn options(&self, project: &Project, can_migrate: bool) -> PlanOptions {
        let mut options = PlanOptions::default();
        options.prune = self.prune;
        options.replace = self.replace;
        options.migrate = can_migrate;
        options.allow_data_loss = self.allow_data_loss;
        options.allow_data_loss_in.clone_from(&self.allow_data_loss_in);
        options.ownership = self.ownership.with(self.reading.vhost.as_deref(), project);
        options.vhost.clone_from(&options.ownership.vhost);
        options.local_hosts.clone_from(&project.local_hosts);
        options
    }

    pub fn plan(&self, inputs: Inputs, live: Snapshot, can_migrate: bool) -> Result<Reviewed, Failure> {
        let Inputs { goal, mut project, variables } = inputs;
        let variable = |name: &str| variables.get(name).ok().flatten();
        let mut tolerance = Tolerance::default();
        let plan = match &goal {
            Goal::State(desired) => {
                Plan::with_variables(desired, &live, &self.options(&project, can_migrate), variable)?
            }
            Goal::Saved(saved) => {
                project.local_hosts.extend_from_slice(&saved.local_hosts);
                tolerance = Tolerance::of_saved(saved);
                saved.resume(&live, variable)?
            }
        };
        let effect = if plan.changes().is_empty() {
            // Freeing a large estate piece by piece takes long, and the process is about to end.
            std::mem::forget((goal, live));
            Diff::default()
        } else {
            // The review builds two topologies, and can use this memory.
            drop((goal, live));
            let mut options = project.audit_options();
            options.effort = self.effort.factor();
            project.loader().review_with(&plan, &options)?
        };
        let tolerance = self.fail_on.map_or(tolerance, FailOn::tolerance);
        let mut foresight = Foresight::default();
        foresight.refusals = plan.refusals().to_vec();
        Ok(Reviewed { plan, effect, tolerance, foresight, lists_notes: self.notes })
    }
}
