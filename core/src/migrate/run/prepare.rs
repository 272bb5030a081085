//! The first phase: the scaffolding, and the last checks that cost clients nothing.

use super::state::{Attempt, MOMENT, Run};
use super::tap::LISTENING;
use crate::api::Policies;
use crate::dead_letter::Occupancy;
use crate::error::Result;
use crate::migrate::amqp::Amqp;
use crate::migrate::plan::backlog_refusals;
use crate::migrate::record::Phase;
use crate::migrate::refusal::Refusal;
use crate::migrate::scaffold::{Scaffold, fanout, is_scaffolding};
use crate::model::{Binding, QueueDefinition};
use crate::rules::{Effective, Overflow, QueueSettings};
use crate::transport::AsyncTransport;

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    pub async fn prepare(&mut self) -> Attempt<Phase> {
        self.check_backlog().await?;
        self.put_shields().await?;
        // A fence cannot make up for a publisher that is missed here, since the old name is gone for good.
        if self.record.is_a_rename() && !self.nodes.reserve.is_empty() && self.has_clients().await? {
            self.call_up_the_reserve().await?;
        }
        self.require_copyable_bindings().await?;
        self.try_the_definition().await?;
        self.build_scaffolding().await?;
        if self.record.refuses_publishers_by_name() && !self.nodes.tapped.is_empty() {
            self.start_tap().await?;
            self.listen().await?;
            self.stop_tap().await?;
            self.hold_off_publishers().await?;
        }
        if !self.record.pauses_clients {
            self.doubts(&self.nodes.untapped.clone()).await?.require_none()?;
        }
        self.await_new_clients().await?;
        Ok(Phase::Diverting)
    }

    /// It is cut short in a vhost with no client and no publish by name on record, since the fence stops whoever comes
    /// later. A fence does not last, so that is not enough for a rename.
    async fn listen(&mut self) -> Result<()> {
        self.sleep(MOMENT).await?;
        let is_deserted = self.clients().await?.is_empty() && self.publishes_by_name().await? == Some(0);
        if is_deserted && !self.record.is_a_rename() { Ok(()) } else { self.sleep(LISTENING - MOMENT).await }
    }

    /// A client that is refused may connect for only a few milliseconds at a time, so this looks often.
    async fn has_clients(&mut self) -> Result<bool> {
        for _ in 0..200 {
            // One connection holds the lock.
            if self.current_connections().await?.len() > 1 {
                return Ok(true);
            }
            self.sleep(MOMENT / 50).await?;
        }
        Ok(false)
    }

    pub async fn put_shields(&mut self) -> Result<()> {
        put_shield(self.admin.policies(), &self.scaffold).await?;
        put_shield(self.admin.operator_policies(), &self.scaffold).await
    }

    async fn check_backlog(&mut self) -> Attempt<()> {
        let Occupancy { ready, consumers } = self.amqp.occupancy(&self.record.from.name).await?;
        self.record.was_unread = consumers == 0;
        let before = self.settings_of(&self.record.from.clone()).await?;
        let after = self.settings_of(&self.record.to.clone()).await?;
        for before in &before {
            let mut refusals = after.iter().flat_map(|after| backlog_refusals(before, after, ready, 0));
            if let Some(refusal) = refusals.next() {
                return Err(refusal.into());
            }
        }
        // The holding queues would confirm what it refuses now, and it would never have room for that.
        let is_refusing = |settings: &QueueSettings| {
            let is_full = settings.max_length.set().is_some_and(|limit| ready >= limit);
            is_full && settings.overflow != Effective::Set(Overflow::DropHead)
        };
        if consumers == 0 && after.iter().any(is_refusing) && self.has_clients().await? {
            return Err(Refusal::AlwaysFull.into());
        }
        Ok(())
    }

    /// A refusal that came only after the old queue was deleted would leave no queue at all.
    async fn try_the_definition(&mut self) -> Result<()> {
        let trial = QueueDefinition { name: self.scaffold.trial.clone(), ..self.record.to.clone() };
        self.courier.queues().declare(trial).await?;
        self.courier.queues().delete(&self.scaffold.trial).optional().await.map(drop)
    }

    pub async fn build_scaffolding(&mut self) -> Result<()> {
        self.courier.queues().declare(self.scaffold.queue(&self.scaffold.tap)).await?;
        self.courier.queues().declare(self.scaffold.queue(&self.scaffold.tail)).await?;
        for name in self.scaffold.holding_queues() {
            self.courier.exchanges().declare(fanout(&name)).await?;
            self.courier.queues().declare(self.scaffold.queue(&name)).await?;
            self.courier.bindings().declare(&Binding::to_queue(&name, &name)).await?;
        }
        self.courier.exchanges().declare(fanout(&self.scaffold.back)).await?;
        self.courier.exchanges().declare(fanout(&self.scaffold.witness).internal()).await?;
        self.courier.exchanges().declare(self.scaffold.gate_exchange(&self.record.from.name)).await
    }
}

/// Puts the shield above every other policy of its kind, before there is anything for it to shield.
async fn put_shield<X: AsyncTransport>(policies: Policies<'_, X>, scaffold: &Scaffold) -> Result<()> {
    let others = policies.list().await?.into_iter().filter(|policy| !is_scaffolding(&policy.name));
    let highest = others.map(|policy| policy.rank().ceil() as i64).max().unwrap_or_default();
    policies.put(&scaffold.shield(highest.saturating_add(1))).await
}
