//! What applying a plan would come to, going by what the queues hold now.

use super::caller::Caller;
use super::cut_off::{self, CutOff};
use super::loss::Guard;
use super::migrations;
use super::plan::Plan;
use super::refusal::{Loss, Refusal};
use super::step::Step;
use crate::client::{Call, Client};
use crate::error::Result;
use crate::flow::InFlow;
use crate::migrate::Migration;
use crate::model::{ObjectId, ObjectKind};

/// What [`apply`](Client::apply) would refuse, lose and migrate, if it ran now.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Foresight {
    /// Every reason why it would refuse, starting with [the plan's own](Plan::refusals).
    pub refusals: Vec<Refusal>,
    /// The messages that it would destroy, because that is allowed.
    pub allowed_losses: Vec<Loss>,
    /// The connected clients that it takes a right from while they use it. That is no refusal.
    pub cut_offs: Vec<CutOff>,
    /// Its migrations, with all that will differ for the clients of each queue.
    pub migrations: Vec<Migration>,
    /// The queues whose migration was not looked into, because that takes an administrator.
    pub unexamined: Vec<ObjectId>,
}

impl<X> Client<X> {
    /// Looks at the queues that a plan puts at risk, for up to 20 seconds. It changes nothing.
    ///
    /// A `monitoring` user is taken to plan for somebody else, so their own lack of rights is no refusal here.
    pub fn foresee(&self, plan: &Plan) -> Call<X, Foresight> {
        let plan = plan.clone();
        self.workflow(|client| async move {
            let mut foresight = Foresight { refusals: plan.refusals().to_vec(), ..Foresight::default() };
            if plan.delta.before.is_offline() {
                foresight.refusals.push(Refusal::Offline);
                return Ok(foresight);
            }
            match foresight.look(&client, &plan, &plan.steps()).await {
                // What is refused already, such as a name that no request can hold, may well be why the look failed.
                Err(error) if plan.refusals().is_empty() => Err(error),
                _ => Ok(foresight),
            }
        })
    }

    /// Every reason why [`apply`](Self::apply) would refuse the plan now: the refusals of [`foresee`](Self::foresee).
    pub fn refusals(&self, plan: &Plan) -> Call<X, Vec<Refusal>> {
        let plan = plan.clone();
        self.workflow(|client| async move { Ok(client.foresee(&plan).await?.refusals) })
    }

    /// The [allowed losses](Foresight::allowed_losses) alone, which takes no watching.
    pub fn allowed_losses(&self, plan: &Plan) -> Call<X, Vec<Loss>> {
        let plan = plan.clone();
        self.workflow(|client| async move {
            let options = &plan.delta.options;
            if !options.allow_data_loss && options.allow_data_loss_in.is_empty() {
                return Ok(Vec::new());
            }
            Guard::new(&client, &plan.delta, &plan.steps()).await?.allowed_losses().await
        })
    }

    /// The plan's migrations alone, which takes no watching.
    pub fn migrations(&self, plan: &Plan) -> Call<X, Vec<Migration>> {
        let plan = plan.clone();
        self.workflow(|client| async move { migrations::planned(&client, &plan.delta, &plan.steps()).await })
    }
}

impl Foresight {
    async fn look(&mut self, client: &Client<InFlow>, plan: &Plan, steps: &[Step]) -> Result<()> {
        let mut guard = Guard::new(client, &plan.delta, steps).await?;
        self.refusals.extend(guard.losses().await?.into_iter().map(Refusal::from));
        self.allowed_losses = guard.allowed_losses().await?;
        self.cut_offs = cut_off::find(client, &plan.delta).await?;

        if !plan.delta.before.caller.as_ref().is_some_and(Caller::is_administrator) {
            let migrated = plan.changes().iter().filter(|change| change.is_a_migration());
            self.unexamined = migrated.map(|change| change.object.clone()).collect();
            return Ok(());
        }
        self.migrations = migrations::planned(client, &plan.delta, steps).await?;
        for Migration { from, refusals: causes, .. } in &self.migrations {
            let queue = ObjectId::new(ObjectKind::Queue, from.vhost.as_deref(), &from.name);
            self.refusals.extend(migrations::refusals(&queue, causes));
        }
        Ok(())
    }
}
