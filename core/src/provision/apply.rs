use serde_json::Value;

use super::object::ObjectKind as Kind;
use super::order::Step;
use super::plan::Plan;
use super::{guards, requests};
use crate::client::{Call, Client};
use crate::error::{Error, Result};
use crate::flow::InFlow;

/// What came of applying a plan. Each step is one call, in words.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// The steps that were made.
    pub done: Vec<String>,
    /// The steps that were not, from the one at which it stopped. Planning and applying again finishes the job.
    pub not_done: Vec<String>,
    /// Why it would not start, or would not go on.
    pub refusals: Vec<String>,
    /// How the first step that is not done failed. If its answer was lost, it may have taken effect.
    pub failure: Option<Error>,
}

impl Outcome {
    /// Whether the broker is now as planned.
    pub fn is_complete(&self) -> bool {
        self.not_done.is_empty() && self.refusals.is_empty()
    }
}

impl Plan {
    /// How many calls applying it takes.
    pub fn step_count(&self) -> usize {
        self.steps().len()
    }
}

impl<X> Client<X> {
    /// Every reason why [`apply`](Self::apply) would refuse the plan now. It changes nothing.
    ///
    /// Where queues are at risk, this waits up to 15 seconds for counts that can be trusted.
    pub fn refusals(&self, plan: &Plan) -> Call<X, Vec<String>> {
        let plan = plan.clone();
        self.workflow(|client| async move { refusals(&client, &plan).await })
    }

    /// Makes the plan's calls one at a time, tells `progress` of each, and stops at the first failure.
    ///
    /// An error means that nothing was written. After the first write, a failure is in the outcome.
    pub fn apply(&self, plan: &Plan, mut progress: impl FnMut(&str) + Send + 'static) -> Call<X, Outcome> {
        let plan = plan.clone();
        self.workflow(|client| async move {
            let (steps, mut outcome) =
                (plan.steps(), Outcome { refusals: refusals(&client, &plan).await?, ..Outcome::default() });
            for step in &steps {
                if outcome.refusals.is_empty() && outcome.failure.is_none() {
                    match take(&client, &plan, step).await {
                        Ok(refusal) => outcome.refusals.extend(refusal),
                        Err(error) => outcome.failure = Some(error),
                    }
                }
                if outcome.refusals.is_empty() && outcome.failure.is_none() {
                    progress(outcome.done.push_mut(step.to_string()));
                } else {
                    outcome.not_done.push(step.to_string());
                }
            }
            Ok(outcome)
        })
    }
}

async fn refusals(client: &Client<InFlow>, plan: &Plan) -> Result<Vec<String>> {
    let mut reasons = plan.refusals.clone();
    if plan.before.user.is_none() {
        reasons.push("the plan was made offline, where secrets are not compared".into());
    } else if !plan.options.allow_data_loss && reasons.is_empty() {
        reasons.extend(guards::data_losses(client, plan).await?);
    }
    Ok(reasons)
}

/// The answer is why the step was refused.
async fn take(client: &Client<InFlow>, plan: &Plan, step: &Step) -> Result<Option<String>> {
    match step {
        Step::Put(id) => requests::put(client, id, plan.after.get(id).unwrap_or(&Value::Null)).await?,
        Step::Widen(id) => requests::put(client, id, &plan.widened(id)).await?,
        Step::Delete(id) if id.kind == Kind::Queue && !plan.options.allow_data_loss => {
            return guards::delete_if_idle(client, id).await;
        }
        Step::Delete(id) => requests::delete(client, id, plan.before.state.get(id).unwrap_or(&Value::Null)).await?,
    }
    Ok(None)
}
