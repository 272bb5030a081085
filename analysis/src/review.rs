//! What the routing model says about a plan, or about migrations.

use lagomorph_core::error::TopologyError;
use lagomorph_core::migrate::{Migration, Survey};
use lagomorph_core::model::{Definitions, Gap};
use lagomorph_core::provision::Plan;

use crate::audit::{AuditOptions, Finding, Severity};
use crate::diff::{Diff, EffectKind};
use crate::read::Loader;
use crate::threads::Threads;

impl Loader {
    /// Works out a plan's effect on messages and on clients, in the vhosts that its changes can reach.
    ///
    /// It only informs: a plan refuses by itself all that the broker would.
    pub fn review(self, plan: &Plan) -> Result<Diff, TopologyError> {
        self.review_with(plan, &AuditOptions::default())
    }

    /// The same, with findings that follow the options' rule levels, suppressions and contracts.
    pub fn review_with(self, plan: &Plan, options: &AuditOptions) -> Result<Diff, TopologyError> {
        self.effect(|| plan.definitions_before(), || plan.definitions_after(), plan.gaps(), options)
    }

    /// Works out the effect on messages of those migrations that are ready.
    pub fn review_migrations(
        self,
        survey: &Survey,
        migrations: &[Migration],
        options: &AuditOptions,
    ) -> Result<Diff, TopologyError> {
        let after = || survey.definitions_after(migrations);
        let mut diff = self.effect(|| survey.definitions_after(&[]), after, &[], options)?;
        // Each migration has that among its differences, with the users that it concerns.
        diff.effects.retain(|effect| effect.kind != EffectKind::DeclarationFails);
        Ok(diff)
    }

    fn effect(
        self,
        before: impl FnOnce() -> Definitions,
        after: impl Fn() -> Definitions + Sync,
        gaps: &[Gap],
        options: &AuditOptions,
    ) -> Result<Diff, TopologyError> {
        let load = |definitions| self.clone().load_with_gaps(definitions, gaps);
        let (before, after) = Threads::available().join(|| load(before()), || load(after()));
        let mut diff = before?.diff_with(&after?, options);
        diff.added_findings.retain(|finding| !repeats_a_refusal(finding, options));
        Ok(diff)
    }
}

/// A plan goes by the broker's own version, so it says nothing of a feature that only the target has removed.
fn repeats_a_refusal(finding: &Finding, options: &AuditOptions) -> bool {
    let has_target = options.target_version.or(options.gate.target_version).is_some();
    let is_refused = finding.rule == "import-fails" || (finding.rule == "removed-feature" && !has_target);
    is_refused && finding.severity == Severity::Error
}
