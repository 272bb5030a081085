//! The gap between deleting a queue and declaring the new one, in which a publish by name is confirmed and dropped.
//!
//! The fence has such a publish refused, and holds through a restart. The tap rescues one that gets past it.

use super::fencing::Stage;
use super::state::{Attempt, MOMENT, Run};
use super::tap::LISTENING;
use crate::error::{AmqpErrorKind, Error, Result};
use crate::migrate::amqp::{Amqp, Arrivals, Replacement, Traces};
use crate::migrate::changes::are_alike;
use crate::migrate::record::Phase;
use crate::migrate::refusal::Refusal;
use crate::model::{Binding, QueueDefinition};
use crate::transport::AsyncTransport;

const MOST_SWAPS: u32 = 5;

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    pub async fn guard_the_gap(&mut self, old: &QueueDefinition) -> Attempt<()> {
        let must_see_all_transactions = self.could_swap_lose_a_commit(old).await;
        // Even where a commit would only fail, that must not happen to one that came through an exchange.
        if !must_see_all_transactions {
            self.await_statistics_of(self.last_routed_at.unwrap_or(self.elapsed)).await?;
        }
        self.start_tap().await?;
        let mut tapped_at = self.elapsed;
        // The tap shows any that begins from now on, so this wait needs no fence.
        if must_see_all_transactions && self.nodes.are_all_tapped() {
            self.await_statistics_of(tapped_at).await?;
        }
        self.fence(Stage::Gap).await?;
        if self.is_the_reserve_needed().await? {
            self.call_up_the_reserve().await?;
            self.start_tap().await?;
            tapped_at = self.elapsed;
            self.wait(LISTENING).await?;
        }
        let mut doubts = self.doubts(&self.nodes.untapped.clone()).await?;
        if self.record.pauses_clients {
            for publisher in std::mem::take(&mut doubts.unseen) {
                self.close(&publisher.connection).await?;
            }
        }
        doubts.require_none()?;
        if must_see_all_transactions {
            self.await_statistics_of(tapped_at).await?;
        }
        self.await_transactions().await
    }

    async fn is_the_reserve_needed(&mut self) -> Result<bool> {
        let reserve: Vec<_> = self.nodes.reserve.iter().map(|node| node.name.clone()).collect();
        if reserve.is_empty() {
            return Ok(false);
        }
        // A doubt that shows already spares the wait for fresh statistics.
        Ok(!self.doubts_so_far(&reserve).await?.is_empty() || !self.doubts(&reserve).await?.is_empty())
    }

    /// Empties the tap while the old queue still takes what it shows, and deals with whoever got past the fence.
    pub async fn hold_off_publishers(&mut self) -> Attempt<()> {
        let publishers = self.amqp.listen(&self.scaffold.tap, &self.record.from.name).await?;
        if self.record.refuses_publishers_by_name() && !publishers.is_empty() {
            return Err(Refusal::PublishersByName(publishers).into());
        }
        for publisher in publishers {
            self.close(&publisher.connection).await?;
        }
        Ok(())
    }

    /// Tries once to replace a queue that was just seen to be empty.
    pub async fn swap(&mut self, old: &QueueDefinition) -> Attempt<()> {
        self.amqp.let_go().await?;
        self.courier.bindings().declare(&Binding::to_queue(&self.scaffold.witness, &old.name)).await?;
        self.enter(Phase::Swapping).await?;
        if self.amqp.occupancy(&old.name).await?.ready > 0 {
            return Ok(());
        }
        Ok(self.replace(Some(old), &self.record.to.clone()).await?)
    }

    async fn replace(&mut self, old: Option<&QueueDefinition>, new: &QueueDefinition) -> Result<()> {
        // After a rename, nothing that is published by the old name arrives, so all of it is for the tap.
        let switch = (new.name == self.record.from.name).then(|| self.switch_to_tail());
        match self.amqp.replace(&Replacement { old, new, switch }).await {
            Err(error) if was_overtaken(&error) => Ok(()),
            outcome => outcome,
        }
    }

    /// Finds out what came of a swap, whether this run or one that was killed has tried it.
    pub async fn finish_swap(&mut self) -> Attempt<Phase> {
        let old_name = self.record.from.name.clone();
        if self.look(&old_name).await?.is_none() && !self.has_new_queue().await? {
            self.fill_the_gap().await?;
        }
        // After a rename, a queue of the old name is emptied too, unless a client insists on having one.
        let is_old_name_in_use = self.record.is_a_rename() && self.look(&old_name).await?.is_some();
        let must_empty_it = is_old_name_in_use && self.failed_swaps < 2 && !self.record.is_going_back;
        let is_swapped = self.has_new_queue().await? && !must_empty_it;

        if is_swapped {
            // This also gives the traces of the gap a moment to come. One that is later still is found in the last phase.
            self.watch_returning_consumers(&old_name).await?;
            let arrived = self.take_traced_arrivals().await?;
            self.stop_tap().await?;
            self.rescue_from_tap(arrived).await?;
            self.record.is_going_back = false;
            return Ok(Phase::Refilling);
        }
        let is_in_doubt = self.may_have_been_missing().await?;
        let arrived = if is_in_doubt { self.take_traced_arrivals().await? } else { Arrivals::default() };
        self.stop_tap().await?;
        self.sleep(MOMENT).await?;
        // A node of a cluster may have heard of the deletion only meanwhile.
        if is_in_doubt || self.may_have_been_missing().await? {
            self.rescue_from_tap(arrived).await?;
        }
        self.failed_swaps += 1;
        if self.failed_swaps >= MOST_SWAPS && !self.record.is_going_back {
            return Err(Refusal::Redeclared.into());
        }
        Ok(Phase::Draining)
    }

    async fn has_new_queue(&mut self) -> Result<bool> {
        let found = self.look(&self.record.to.name.clone()).await?;
        Ok(found.is_some_and(|queue| are_alike(&queue, &self.record.to)))
    }

    /// Its definition does not tell the old queue from one that a client has declared in the gap, but its witness does.
    async fn may_have_been_missing(&mut self) -> Result<bool> {
        Ok(self.courier.bindings().list_from_exchange(&self.scaffold.witness).await?.is_empty())
    }

    async fn fill_the_gap(&mut self) -> Result<()> {
        // If the tail has any trace, it is the new queue that has gone, and those messages with it.
        self.rescue(&self.scaffold.tail.clone(), Traces::ALL).await?;
        self.replace(None, &self.record.destination().clone()).await
    }
}

/// Whether a message came before the deletion after all, or a client declared the queue first.
fn was_overtaken(error: &Error) -> bool {
    matches!(error.amqp_kind(), Some(AmqpErrorKind::PreconditionFailed | AmqpErrorKind::Conflict))
}
