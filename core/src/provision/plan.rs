//! The plan as its users see it.

use std::fmt;

use serde::{Serialize, Serializer};

use super::caller::Caller;
use super::change::{Change, NotCompared};
use super::compare::{Comparison, Coverage};
use super::delta::{Delta, PlanOptions};
use super::desired::Desired;
use super::interference::Interference;
use super::refusal::Refusal;
use super::snapshot::Snapshot;
use super::step::Step;
use super::unmanaged::Unmanaged;
use super::{access, foresee, order, scope};
use crate::error::Result;
use crate::migrate::Unfinished;
use crate::model::{Definitions, Gap, ObjectId};

/// The changes that take a broker to a desired state. It shows and serialises no secret.
#[derive(Clone)]
pub struct Plan {
    pub(super) delta: Delta,
    pub(super) coverage: Coverage,
    pub(super) refusals: Vec<Refusal>,
    /// Why the user who made the plan could not apply it, if they are taken to have made it for somebody else.
    refusals_of_reviewer: Vec<Refusal>,
    not_compared: Vec<NotCompared>,
}

impl Plan {
    /// Compares. It fails only if the desired state contradicts itself.
    pub fn new(desired: &Definitions, live: &Snapshot, options: &PlanOptions) -> Result<Self> {
        Ok(Self::of(Desired::new(desired, live, options, None)?, live, options))
    }

    /// Compares a desired state that has [`${NAME}`](super::variables) in place of its secrets.
    ///
    /// A variable is needed only for a secret that is managed and can be compared, so offline none is. The error names
    /// all that are needed and have no value.
    pub fn with_variables(
        desired: &Definitions,
        live: &Snapshot,
        options: &PlanOptions,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        Ok(Self::of(Desired::new(desired, live, options, Some(&variable))?, live, options))
    }

    pub(super) fn of(desired: Desired<'_>, live: &Snapshot, options: &PlanOptions) -> Self {
        let Comparison { delta, not_compared, mut refusals, coverage } = Comparison::new(desired, live, options);
        refusals.extend(foresee::refusals(&delta));
        let mut refusals_of_reviewer = access::lacking_tags(&delta, &coverage.declared.unseen);
        if !live.caller.as_ref().is_some_and(Caller::only_reviews) {
            refusals.append(&mut refusals_of_reviewer);
        }
        Self { delta, coverage, refusals, refusals_of_reviewer, not_compared }
    }

    /// The changes. With none, the broker is as desired.
    pub fn changes(&self) -> &[Change] {
        &self.delta.changes
    }

    /// The calls that make the changes, in their order.
    pub fn steps(&self) -> Vec<Step> {
        order::steps(&self.delta)
    }

    /// How many calls applying it takes.
    pub fn step_count(&self) -> usize {
        self.steps().len()
    }

    /// Why it must not be applied, whatever the queues hold. [`Client::refusals`](crate::Client::refusals) adds the
    /// messages that it would lose.
    pub fn refusals(&self) -> &[Refusal] {
        &self.refusals
    }

    /// The same, with the reasons that hold only for applying it through the client that read the broker.
    pub(super) fn refusals_to_apply(&self) -> Vec<Refusal> {
        let mut refusals = [&self.refusals[..], &self.refusals_of_reviewer].concat();
        refusals.extend(self.delta.before.is_offline().then_some(Refusal::Offline));
        refusals
    }

    /// The entry of [`allow_data_loss_in`](PlanOptions::allow_data_loss_in) that means this queue or exchange.
    pub fn consent_for(&self, object: &ObjectId) -> String {
        self.delta.consent_for(object)
    }

    /// What else the broker has, by why it stays.
    pub fn unmanaged(&self) -> &[Unmanaged] {
        &self.coverage.unmanaged
    }

    /// The policies among those that change what the desired state manages.
    pub fn interference(&self) -> &[Interference] {
        &self.coverage.interference
    }

    /// Whether the broker is not as desired: something would change, or a policy [interferes](Self::interference).
    pub fn has_drift(&self) -> bool {
        !self.changes().is_empty() || !self.interference().is_empty()
    }

    /// The objects of the desired state that are outside its [ownership](PlanOptions::ownership), and so are passed over.
    pub fn left_out(&self) -> &[ObjectId] {
        &self.coverage.declared.left_out
    }

    /// What the user who read the broker was not allowed to see.
    pub fn gaps(&self) -> &[Gap] {
        &self.delta.before.gaps
    }

    /// Whether it migrates a queue, and so must be [applied with](Self::apply_with) a migrator.
    pub fn migrates(&self) -> bool {
        self.changes().iter().any(Change::is_a_migration)
    }

    /// Whether it was [resumed](super::SavedPlan::resume), so that no consent turns a migration of it into a deletion.
    pub fn is_saved(&self) -> bool {
        self.delta.reviewed_migrations.is_some()
    }

    /// The migrations in its vhosts that are under way, or were cut off. The plan sees each queue as it was before its own began.
    pub fn unfinished_migrations(&self) -> &[Unfinished] {
        &self.delta.before.unfinished
    }

    /// What could not be compared, offline or with this user's rights. None of it counts as a change.
    pub fn not_compared(&self) -> &[NotCompared] {
        &self.not_compared
    }

    /// Adds a reason why it must not be applied, such as a rule of your own that it breaks.
    pub fn refuse(&mut self, account: impl Into<String>) {
        self.refusals.push(Refusal::Review(account.into()));
    }

    /// What the broker has now in the vhosts that the changes can reach, without secrets. Those are the vhosts
    /// that change, and any that shovels or federation join to them.
    pub fn definitions_before(&self) -> Definitions {
        scope::reached_part(&self.delta, &self.delta.before.objects)
    }

    /// What [`definitions_before`](Self::definitions_before) will be once the plan is applied.
    pub fn definitions_after(&self) -> Definitions {
        scope::reached_part(&self.delta, &self.delta.after)
    }
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Shown<'a> {
            changes: &'a [Change],
            refusals: &'a [Refusal],
            not_compared: &'a [NotCompared],
            unmanaged: &'a [Unmanaged],
            interference: &'a [Interference],
        }
        let shown = Shown {
            changes: self.changes(),
            refusals: &self.refusals,
            not_compared: &self.not_compared,
            unmanaged: self.unmanaged(),
            interference: self.interference(),
        };
        shown.serialize(serializer)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("changes", &self.changes())
            .field("refusals", &self.refusals)
            .finish_non_exhaustive()
    }
}
