//! Moves a queue's messages out until it is exactly empty, and then replaces it.

use std::time::Duration;

use super::emptying::{Emptying, Next};
use super::fencing::Stage;
use super::state::{Attempt, MOMENT, Run, Stretch};
use crate::api::Depth;
use crate::dead_letter::Occupancy;
use crate::error::Result;
use crate::migrate::amqp::{Amqp, Leg, Transfer};
use crate::migrate::changes::kind_of;
use crate::migrate::record::Phase;
use crate::migrate::refusal::Refusal;
use crate::model::QueueDefinition;
use crate::rules::{DeadLetterStrategy, Effective, QueueKind};
use crate::transport::AsyncTransport;

/// Consumers that will have emptied the queue within this time are left to it, which keeps the order exactly.
const HEAD_START: Duration = Duration::from_secs(5);
/// A quorum queue reports what its consumers hold every five seconds.
const QUORUM_LAG: Duration = Duration::from_secs(6);
/// Bundles move faster. Below this depth, it is worth more that an operator can look at what is held.
const BUNDLED_FROM: u64 = 50_000;

/// The queue that is being emptied.
struct OldQueue {
    definition: QueueDefinition,
    emptying: Emptying,
    /// Whether it may have messages that a passive declaration cannot rule out: held ones, or pending dead letters.
    must_await_statistics: bool,
    /// Whether publishes by name are fenced and tapped.
    is_guarded: bool,
}

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    pub async fn drain(&mut self) -> Attempt<Phase> {
        let name = self.record.from.name.clone();
        let Some(mut old) = self.old_queue().await? else {
            self.tally.vanished += 1;
            return Ok(Phase::Swapping);
        };
        self.shut_gate(&name).await?;
        self.keep_diverted(&name).await?;
        self.relay_to_consumers(&old.definition).await?;
        self.consider_bundles(&name).await?;
        if self.record.refuses_publishers_by_name() && !self.nodes.are_all_tapped() && self.keeps_growing(&name).await?
        {
            return Err(Refusal::StillArriving.into());
        }
        if self.record.pauses_clients {
            self.divert_shovels().await?;
            self.fence(Stage::MovingOut).await?;
            if self.may_fence_the_name().await? {
                self.evict_all_consumers(&name).await?;
            }
            // The rest has to wait for the guard, since those who publish by name are still at it.
            while old.emptying.is_working_off_a_backlog() {
                self.move_out(&mut old).await?;
            }
        } else {
            self.give_consumers_a_head_start(&name).await?;
            self.empty(&mut old).await?;
        }
        self.check_room_for_all_held().await?;
        self.guard_the_gap(&old.definition).await?;
        old.is_guarded = true;
        self.empty(&mut old).await?;
        self.require_copyable_bindings().await?;
        self.swap(&old.definition).await?;
        Ok(Phase::Swapping)
    }

    /// Puts the rest of the queue behind what was moved out, so that all goes back in its order.
    pub async fn undrain(&mut self) -> Attempt<Phase> {
        self.stop_tap().await?;
        let has_moved_any = self.amqp.occupancy(&self.scaffold.backlog).await? != Occupancy::default();
        let Some(mut old) = self.old_queue().await?.filter(|_| has_moved_any) else { return Ok(Phase::Refilling) };
        loop {
            let Stretch { left, .. } = self.move_out(&mut old).await?;
            match old.emptying.next() {
                _ if left.ready == 0 => break,
                Next::GoOn => {}
                Next::Evict(whom) => self.evict(&old.definition.name, whom).await?,
                // The messages must go back, in order or not.
                Next::GiveUpOnArrivals | Next::GiveUpOnHolders => break,
            }
        }
        // The consumer may still have the last ones in hand.
        self.move_out(&mut old).await?;
        self.amqp.let_go().await?;
        Ok(Phase::Refilling)
    }

    /// A client may have declared another queue in its place, so it is looked at afresh.
    async fn old_queue(&mut self) -> Result<Option<OldQueue>> {
        let Some(definition) = self.look(&self.record.from.name.clone()).await? else { return Ok(None) };
        let at_least_once = Effective::Set(DeadLetterStrategy::AtLeastOnce);
        let possible = self.settings_of(&definition).await?;
        Ok(Some(OldQueue {
            definition,
            emptying: Emptying::new(self.record.pauses_clients),
            must_await_statistics: possible.iter().any(|settings| settings.dead_letter_strategy == at_least_once),
            is_guarded: false,
        }))
    }

    async fn consider_bundles(&mut self, queue: &str) -> Result<()> {
        let is_deep = self.amqp.occupancy(queue).await?.ready >= BUNDLED_FROM;
        // A tighter limit is checked against the holding queues' counts, which must then be of messages.
        if !is_deep || self.stand_in.is_some() || self.lowers_the_length_limit().await? {
            return Ok(());
        }
        if self.amqp.takes_bundles(&self.scaffold.back).await? {
            self.record.has_bundles = true;
            self.save().await?;
        }
        Ok(())
    }

    /// Where no tap has listened, a publisher by name shows in a queue that grows behind the shut gate.
    async fn keeps_growing(&mut self, queue: &str) -> Result<bool> {
        self.wait(MOMENT).await?;
        let mut before = self.amqp.occupancy(queue).await?;
        for _ in 0..2 {
            self.wait(Duration::from_secs(1)).await?;
            let now = self.amqp.occupancy(queue).await?;
            if now.ready <= before.ready {
                return Ok(false);
            }
            before = now;
        }
        Ok(true)
    }

    async fn give_consumers_a_head_start(&mut self, queue: &str) -> Result<()> {
        let mut time_left = HEAD_START;
        let mut before = self.amqp.occupancy(queue).await?;
        while before.is_draining() && !time_left.is_zero() {
            self.wait(MOMENT).await?;
            time_left = time_left.saturating_sub(MOMENT);
            let now = self.amqp.occupancy(queue).await?;
            let moments_left = (time_left.as_millis() / MOMENT.as_millis()) as u64;
            if before.ready.saturating_sub(now.ready).saturating_mul(moments_left) < now.ready {
                break;
            }
            before = now;
        }
        Ok(())
    }

    async fn move_out(&mut self, old: &mut OldQueue) -> Result<Stretch> {
        let from = old.definition.name.clone();
        let to = self.scaffold.backlog.clone();
        // Bundles may be the very thing that has failed, so a run that goes back makes none.
        let makes_bundles = self.record.has_bundles && self.stand_in.is_none() && !self.record.is_going_back;
        let leg = Leg::Out { bundler: makes_bundles.then(|| self.scaffold.name.clone()) };
        let transfer = Transfer { from, to, leg, most_messages: u64::MAX, most_bytes: u64::MAX };
        let stretch = self.transfer(&transfer).await?;
        self.keep_diverted(&transfer.from).await?;
        old.emptying.note(&stretch);
        self.bytes_moved_out += stretch.moved.bytes;
        Ok(stretch)
    }

    /// Goes on until the queue has no message, and no client holds one.
    async fn empty(&mut self, old: &mut OldQueue) -> Attempt<()> {
        old.emptying.begin_again();
        loop {
            if old.is_guarded {
                self.hold_off_publishers().await?;
            }
            let busy_feeder = self.busy_feeder().await?;
            let stretch = self.move_out(old).await?;
            if stretch.found_nothing() && busy_feeder.is_none() && self.is_exactly_empty(old, stretch.left).await? {
                return Ok(());
            }
            let refusal = match old.emptying.next() {
                Next::GoOn => continue,
                Next::Evict(whom) => {
                    self.evict(&old.definition.name, whom).await?;
                    continue;
                }
                Next::GiveUpOnArrivals => Refusal::StillArriving,
                Next::GiveUpOnHolders => Refusal::StillHeld,
            };
            return Err(busy_feeder.map_or(refusal, Refusal::FeederStillBusy).into());
        }
    }

    async fn is_exactly_empty(&mut self, old: &mut OldQueue, left: Occupancy) -> Result<bool> {
        let name = &old.definition.name;
        let is_quorum = kind_of(&old.definition) == QueueKind::Quorum;
        // The one consumer is the migration's own, unless that waits uncounted behind a single active one.
        if is_quorum && left.consumers <= 1 && !old.must_await_statistics {
            let is_empty = self.is_left_empty(name).await?;
            old.must_await_statistics = !is_empty;
            old.emptying.quiet = Duration::ZERO;
            return Ok(is_empty);
        }
        // A classic queue's count is current. A quorum queue's must have been made since the last message came.
        let is_current = !is_quorum || old.emptying.quiet >= QUORUM_LAG;
        Ok(is_current && self.admin.queues().depth(name).await? == Some(Depth::default()))
    }

    /// A queue that could still dead-letter by name. With a consumer, it may hold a message that no count shows.
    async fn busy_feeder(&mut self) -> Result<Option<String>> {
        for feeder in &self.hindrances.feeders {
            match self.amqp.occupancy(feeder).await {
                Ok(occupancy) if occupancy != Occupancy::default() => return Ok(Some(feeder.clone())),
                Err(error) if !error.is_not_found() => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }
}
