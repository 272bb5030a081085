//! Checks every risk before the first write, and each again just before its step.

use std::collections::BTreeSet;

use super::risk::Risk;
use super::survey::{self, Survey};
use super::watch::Watch;
use super::{backlog, rehearsal, verdict};
use crate::api::{DeleteIf, QueueType};
use crate::client::Client;
use crate::error::{ApiErrorKind, Result};
use crate::flow::InFlow;
use crate::model::{Binding, ObjectId, ObjectKind as Kind};
use crate::provision::caller::Caller;
use crate::provision::delta::Delta;
use crate::provision::refusal::{Evidence, Harm, Loss};
use crate::provision::requests;
use crate::provision::step::Step;

/// The longest wait for one answer. Statistics can take ten seconds to show a use, which must then be seen to be over.
const PATIENCE_SECONDS: u32 = 20;

pub(in crate::provision) struct Guard<'a> {
    client: &'a Client<InFlow>,
    delta: &'a Delta,
    /// In the order of their steps.
    risks: Vec<Risk>,
    /// Those that the plan allows, and that therefore stop nothing.
    allowed: Vec<Risk>,
    watch: Watch,
}

impl<'a> Guard<'a> {
    /// Finds the risks of the steps on the broker as it is now.
    pub async fn new(client: &'a Client<InFlow>, delta: &'a Delta, steps: &[Step]) -> Result<Self> {
        let mut surveys = Vec::new();
        for vhost in survey::vhosts_at_stake(delta, steps) {
            surveys.push(Survey::read(client, vhost).await?);
        }
        let risks = if surveys.is_empty() { Vec::new() } else { rehearsal::risks(delta, steps, &surveys) };
        let mut watch = Watch::new(client, delta.before.caller.as_ref().is_none_or(Caller::sees_all_clients));
        if !risks.is_empty() {
            watch.find_clients().await?;
        }
        let (allowed, risks) = risks.into_iter().partition(|risk| delta.allows_loss_in(&risk.object));
        Ok(Self { client, delta, risks, allowed, watch })
    }

    /// What the whole plan would lose: one loss for each queue or exchange.
    pub async fn losses(&mut self) -> Result<Vec<Loss>> {
        Ok(one_for_each_object(settle(self.delta, &mut self.watch, before_any_step(&self.risks), &[]).await?))
    }

    /// The backlogs that the plan is allowed to destroy, as one look shows them.
    pub async fn allowed_losses(&mut self) -> Result<Vec<Loss>> {
        let risks = before_any_step(&self.allowed);
        self.watch.look(&risks).await?;
        let losses = risks.into_iter().filter_map(|risk| {
            let excess = backlog::excess(&self.watch, risk)?;
            Some(risk.loss(excess.holder, excess.evidence))
        });
        Ok(one_for_each_object(losses.collect()))
    }

    /// Takes a step, unless it would now lose messages.
    pub async fn take(&mut self, position: usize, step: &Step) -> Result<Option<Loss>> {
        let first = self.risks.partition_point(|risk| risk.step < position);
        let end = self.risks.partition_point(|risk| risk.step <= position);
        let own = &self.risks[first..end];
        let later = &self.risks[end..];
        let mut loss = settle(self.delta, &mut self.watch, own.iter().collect(), later).await?.into_iter().next();
        if loss.is_none() {
            let is_deletion =
                |risk: &&Risk| risk.harm.is_removal() && risk.object == step.object && risk.object.kind == Kind::Queue;
            match own.iter().find(is_deletion).cloned() {
                Some(risk) => {
                    loss = self.delete_queue(step, &risk).await?;
                    // Nothing that was seen of this queue holds for one that takes its name.
                    self.watch.sights.remove(&risk.object);
                }
                None => requests::take(self.client, step).await?,
            }
        }
        Ok(loss.map(|loss| Loss { is_late: true, ..loss }))
    }

    async fn delete_queue(&mut self, step: &Step, risk: &Risk) -> Result<Option<Loss>> {
        let id = &risk.object;
        let Some(sight) = self.watch.sights.get(id) else { return Ok(None) };
        if sight.kind != Some(QueueType::Classic) {
            return self.close_and_delete(step, risk).await;
        }
        let client = self.client.vhost(id.vhost());
        match client.queues().delete_if(&id.name, DeleteIf::EmptyAndUnused).await {
            Err(error) if error.api_kind() == Some(ApiErrorKind::PreconditionFailed) => {
                Ok(Some(risk.loss(id, Evidence::Traffic)))
            }
            outcome => requests::unless_gone(&client, id, outcome).await.map(|_| None),
        }
    }

    /// Only a classic queue can be deleted on the condition that it is empty. Any other loses its bindings before the
    /// last look, so that nothing is routed to it afterwards. A pruned queue has lost them in earlier steps.
    async fn close_and_delete(&mut self, step: &Step, risk: &Risk) -> Result<Option<Loss>> {
        let bindings = if risk.harm == Harm::Replaced { self.bindings_to(&risk.object) } else { Vec::new() };
        let outcome = self.unbind_and_delete(step, risk, &bindings).await;
        if !matches!(outcome, Ok(None)) {
            for binding in bindings {
                requests::bind(self.client, binding).await?;
            }
        }
        outcome
    }

    async fn unbind_and_delete(&mut self, step: &Step, risk: &Risk, bindings: &[&Binding]) -> Result<Option<Loss>> {
        for binding in bindings {
            requests::unbind(self.client, binding).await?;
        }
        // Publishes go nowhere now, so there is no waiting for a doubt to clear.
        self.watch.look_at_queue(&risk.object).await?;
        if let Some(objection) = verdict::objection(self.delta, &self.watch, risk) {
            // Another run's deletion lengthens the queue's log, just as a message does.
            let is_going = risk.harm == Harm::Deleted && requests::is_going(self.client, &risk.object).await?;
            return Ok((!is_going).then_some(objection.loss));
        }
        requests::take(self.client, step).await?;
        Ok(None)
    }

    /// It leaves out those of an auto-delete exchange, which would go with its last binding.
    fn bindings_to(&self, queue: &ObjectId) -> Vec<&'a Binding> {
        let before = &self.delta.before.objects;
        let is_to_it = |binding: &&Binding| {
            binding.is_to_queue() && binding.destination == queue.name && binding.vhost == queue.vhost
        };
        let has_lasting_source = |binding: &&Binding| {
            before.exchange(binding.vhost_name(), &binding.source).is_none_or(|source| !source.auto_delete)
        };
        before.bindings().filter(is_to_it).filter(has_lasting_source).collect()
    }
}

/// A harm that an earlier step is to prevent can only be judged after that step.
fn before_any_step(risks: &[Risk]) -> Vec<&Risk> {
    risks.iter().filter(|risk| !risk.awaits_overflow).collect()
}

fn one_for_each_object(mut losses: Vec<Loss>) -> Vec<Loss> {
    // That a queue would be deleted is the first thing to know about it.
    losses.sort_by_key(|loss| (loss.object.clone(), !loss.harm.is_removal()));
    losses.dedup_by(|later, first| later.object == first.object);
    losses
}

/// Watches until each risk is cleared or is a loss. What is still in doubt when patience runs out is a loss.
async fn settle(delta: &Delta, watch: &mut Watch, risks: Vec<&Risk>, later: &[Risk]) -> Result<Vec<Loss>> {
    let start = watch.seconds;
    let mut losses = Vec::new();
    let mut open = risks;
    while !open.is_empty() {
        watch.look(&open).await?;
        let is_out_of_time = watch.seconds >= start + PATIENCE_SECONDS;
        let mut is_in_doubt = false;
        let mut lost = BTreeSet::new();
        for risk in &open {
            match verdict::objection(delta, watch, risk) {
                Some(objection) if objection.is_final || is_out_of_time => {
                    lost.insert(&risk.object);
                    losses.push(objection.loss);
                }
                Some(_) => is_in_doubt = true,
                None => {}
            }
        }
        if !is_in_doubt {
            break;
        }
        // A risk that is clear stays under watch, since messages can arrive while another is waited for.
        open.retain(|risk| !lost.contains(&risk.object));
        if watch.seconds == start {
            // A step that stirred one queue may have stirred many, and one wait can then serve them all.
            watch.look(&later.iter().collect::<Vec<_>>()).await?;
        }
        if !open.is_empty() {
            watch.wait_a_second().await?;
        }
    }
    Ok(losses)
}
