//! What the routing model says about a plan, or about migrations.

use std::mem;

use lagomorph_core::error::TopologyError;
use lagomorph_core::migrate::{Migration, Survey};
use lagomorph_core::model::Definitions;
use lagomorph_core::provision::Plan;

use crate::audit::{Finding, Severity};
use crate::diff::Diff;
use crate::read::Loader;
use crate::threads::Threads;

impl Loader {
    /// Works out a plan's effect on messages, in the vhosts that its changes can reach.
    ///
    /// It only informs: a plan refuses by itself all that the broker would.
    pub fn review(self, plan: &Plan) -> Result<Diff, TopologyError> {
        self.effect(plan.definitions_before(), plan.definitions_after())
    }

    /// Works out the effect on messages of those migrations that are ready.
    pub fn review_migrations(self, survey: &Survey, migrations: &[Migration]) -> Result<Diff, TopologyError> {
        self.effect(survey.definitions_after(&[]), survey.definitions_after(migrations))
    }

    fn effect(self, before: Definitions, mut after: Definitions) -> Result<Diff, TopologyError> {
        let load = |definitions| self.clone().load_definitions(definitions);
        let threads = Threads::for_objects(after.queues.len() + after.bindings.len());
        let (before, after) = threads.join(|| load(before), || load(mem::take(&mut after)));
        let mut diff = before?.diff(&after?);
        diff.added_findings.retain(|finding| !repeats_a_refusal(finding));
        Ok(diff)
    }
}

fn repeats_a_refusal(finding: &Finding) -> bool {
    matches!(finding.rule, "import-fails" | "removed-feature") && finding.severity == Severity::Error
}
