//! Makes a plan's calls, and says what came of them.

use std::sync::{Arc, Mutex};

use super::loss::Guard;
use super::migrations::{self, Migrate};
use super::plan::Plan;
use super::refusal::Refusal;
use super::requests;
use super::step::{Step, StepKind};
use crate::client::{Call, Client};
use crate::error::{Error, Result};
use crate::flow::InFlow;
use crate::lock::lock;
use crate::migrate;
use crate::transport::AsyncTransport;

/// What came of applying a plan.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// The steps that were made.
    pub done: Vec<Step>,
    /// The steps that were not, from the one at which it stopped. Planning and applying again finishes the job.
    pub not_done: Vec<Step>,
    /// Why it would not start, or would not go on.
    pub refusals: Vec<Refusal>,
    /// How the first step that is not done failed. If its answer was lost, it may have taken effect.
    pub failure: Option<Error>,
    /// What came of each migration that it began.
    pub migrations: Vec<migrate::Outcome>,
}

impl Outcome {
    /// Whether the broker is now as planned.
    pub fn is_complete(&self) -> bool {
        self.not_done.is_empty() && self.refusals.is_empty()
    }

    fn of_migration(step: &Step, migration: migrate::Outcome) -> Self {
        let mut outcome = Self {
            refusals: migrations::refusals(&step.object, &migration.refusals),
            failure: migration.failure.clone(),
            ..Self::default()
        };
        let steps = if migration.is_complete() { &mut outcome.done } else { &mut outcome.not_done };
        steps.push(step.clone());
        Self { migrations: vec![migration], ..outcome }
    }

    fn append(&mut self, later: Self) {
        self.migrations.extend(later.migrations);
        self.done.extend(later.done);
        self.not_done.extend(later.not_done);
        self.refusals.extend(later.refusals);
        self.failure = self.failure.take().or(later.failure);
    }

    fn has_stopped(&self) -> bool {
        !self.refusals.is_empty() || self.failure.is_some()
    }
}

impl<X> Client<X> {
    /// Makes the plan's [steps](Plan::steps) one at a time, tells `progress` of each in words, and stops at the first failure.
    ///
    /// Unless the plan allows data loss, it first finds the queues whose messages a step could destroy, on the broker as
    /// it is now. It looks at them before the first write, and again before that step.
    ///
    /// An error means that nothing was written. After the first write, a failure is in the outcome.
    pub fn apply(&self, plan: &Plan, mut progress: impl FnMut(&str) + Send + 'static) -> Call<X, Outcome> {
        let plan = plan.clone();
        self.workflow(|client| async move {
            let steps = plan.steps();
            if plan.migrates() {
                let mut refusals = plan.refusals_to_apply();
                refusals.extend(refusals.is_empty().then_some(Refusal::NeedsMigrator));
                return Ok(Outcome { not_done: steps, refusals, ..Outcome::default() });
            }
            take(&client, &plan, &steps, &mut progress).await
        })
    }
}

impl Plan {
    /// Does what [`Client::apply`] does, and has `migrator` make each [migration](super::PlanOptions::migrate).
    pub async fn apply_with<X: AsyncTransport>(
        &self,
        client: &Client<X>,
        migrator: &impl Migrate,
        progress: impl FnMut(&str) + Send + 'static,
    ) -> Result<Outcome> {
        let steps = self.steps();
        let mut outcome = Outcome { refusals: self.refusals_to_apply(), ..Outcome::default() };
        if outcome.refusals.is_empty() {
            outcome.refusals = client.refusals(self).await?;
        }
        let progress = Arc::new(Mutex::new(progress));
        let is_a_call = |step: &Step| step.kind != StepKind::Migrate;
        for part in steps.chunk_by(|one, next| is_a_call(one) && is_a_call(next)) {
            let untaken = Outcome { not_done: part.to_vec(), ..Outcome::default() };
            let taken = match part {
                _ if outcome.has_stopped() => Ok(untaken.clone()),
                [step] if !is_a_call(step) => {
                    let migrated = migrations::take(client, &self.delta, step, migrator).await;
                    if migrated.as_ref().is_ok_and(migrate::Outcome::is_complete) {
                        lock(&progress)(&step.to_string());
                    }
                    migrated.map(|migration| Outcome::of_migration(step, migration))
                }
                calls => self.take_calls(client, calls.to_vec(), progress.clone()).await,
            };
            outcome.append(taken.unwrap_or_else(|error| Outcome { failure: Some(error), ..untaken }));
        }
        Ok(outcome)
    }

    /// The queues at risk are found afresh for each stretch of calls, since a migration before it may have taken long.
    fn take_calls<X>(
        &self,
        client: &Client<X>,
        calls: Vec<Step>,
        progress: Arc<Mutex<impl FnMut(&str) + Send + 'static>>,
    ) -> Call<X, Outcome> {
        let plan = self.clone();
        client.workflow(|client| async move { take(&client, &plan, &calls, &mut |step| lock(&progress)(step)).await })
    }
}

async fn take(
    client: &Client<InFlow>,
    plan: &Plan,
    steps: &[Step],
    progress: &mut (impl FnMut(&str) + Send),
) -> Result<Outcome> {
    let Checked { refusals, mut guard } = check(client, plan, steps).await?;
    let mut outcome = Outcome { refusals, ..Outcome::default() };
    for (position, step) in steps.iter().enumerate() {
        if !outcome.has_stopped() {
            let taken = match &mut guard {
                Some(guard) => guard.take(position, step).await,
                None => requests::take(client, step).await.map(|()| None),
            };
            match taken {
                Ok(loss) => outcome.refusals.extend(loss.map(Refusal::from)),
                Err(error) => outcome.failure = Some(error),
            }
        }
        // A refusal leaves every exchange whole, so nobody need be kept from one. After a failure, one may lack its routes.
        let is_fenced = |own: &Step| own.kind == StepKind::Fence && own.object == step.object;
        let must_unfence =
            step.kind == StepKind::Unfence && outcome.failure.is_none() && outcome.done.iter().any(is_fenced);
        if !outcome.has_stopped() || (must_unfence && requests::take(client, step).await.is_ok()) {
            progress(&step.to_string());
            outcome.done.push(step.clone());
        } else {
            outcome.not_done.push(step.clone());
        }
    }
    Ok(outcome)
}

/// A plan that has been checked against the broker.
struct Checked<'a> {
    refusals: Vec<Refusal>,
    /// There is none if the plan is refused already, or allows data loss.
    guard: Option<Guard<'a>>,
}

async fn check<'a>(client: &'a Client<InFlow>, plan: &'a Plan, steps: &[Step]) -> Result<Checked<'a>> {
    let mut refusals = plan.refusals_to_apply();
    if plan.delta.options.allow_data_loss || !refusals.is_empty() {
        return Ok(Checked { refusals, guard: None });
    }
    let mut guard = Guard::new(client, &plan.delta, steps).await?;
    refusals.extend(guard.losses().await?.into_iter().map(Refusal::from));
    Ok(Checked { refusals, guard: Some(guard) })
}
