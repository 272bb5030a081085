//! The gap between deleting a queue and declaring the new one, in which a publish by name is confirmed and dropped.
//!
//! The fence has such a publish refused, and holds through a restart. The tap rescues one that gets past it.

use super::fencing::Stage;
use super::state::{Attempt, MOMENT, Run};
use super::tap::LISTENING;
use crate::error::{AmqpErrorKind, ApiErrorKind, Error, Result};
use crate::migrate::amqp::Amqp;
use crate::migrate::changes::are_alike;
use crate::migrate::record::Phase;
use crate::migrate::refusal::Refusal;
use crate::model::QueueDefinition;
use crate::transport::AsyncTransport;

const MOST_SWAPS: u32 = 5;

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    pub async fn guard_the_gap(&mut self, old: &QueueDefinition) -> Attempt<()> {
        self.start_tap().await?;
        let mut tapped_at = self.slept;
        let must_see_all_transactions = self.could_swap_lose_a_commit(old).await;
        // The tap shows any that begins from now on, so this wait needs no fence.
        if must_see_all_transactions && self.nodes.are_all_tapped() {
            self.await_statistics_of(tapped_at).await?;
        }
        self.fence(Stage::Gap).await?;
        if self.is_the_reserve_needed().await? {
            self.call_up_the_reserve().await?;
            self.start_tap().await?;
            tapped_at = self.slept;
            self.sleep(LISTENING).await?;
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
        self.enter(Phase::Swapping).await?;
        if self.amqp.occupancy(&old.name).await?.ready > 0 {
            return Ok(());
        }
        match self.amqp.replace(old, &self.record.to).await {
            // From here on, what the tap catches has also arrived.
            Ok(()) => self.stop_tap().await,
            Err(error) if was_overtaken(&error) => Ok(()),
            Err(error) => Err(error.into()),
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

        self.stop_tap().await?;
        self.sleep(MOMENT).await?;
        self.rescue_from_tap().await?;
        if is_swapped {
            self.record.is_going_back = false;
            return Ok(Phase::Refilling);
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

    async fn fill_the_gap(&mut self) -> Result<()> {
        match self.courier.queues().declare(self.record.destination().clone()).await {
            Err(error) if error.api_kind() == Some(ApiErrorKind::Conflict) => Ok(()),
            outcome => outcome,
        }
    }
}

/// Whether a message came before the deletion after all, or a client declared the queue first.
fn was_overtaken(error: &Error) -> bool {
    matches!(error.amqp_kind(), Some(AmqpErrorKind::PreconditionFailed | AmqpErrorKind::Conflict))
}
