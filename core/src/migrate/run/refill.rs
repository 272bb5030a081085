//! Moves the held messages into the queue, oldest first, and never past its limits.

use std::time::Duration;

use super::fencing::Stage;
use super::room::Room;
use super::state::{Attempt, MOMENT, PATIENCE, Run, STATISTICS_LAG, Stretch};
use crate::error::Result;
use crate::migrate::amqp::{Amqp, Leg, MOST_IN_HAND, StretchEnd, Transfer};
use crate::migrate::record::Phase;
use crate::migrate::refusal::Refusal;
use crate::transport::AsyncTransport;

/// If publishers outpace the move for this long, the gate opens all the same, and they overtake what is still held.
const LONGEST_CHASE: Duration = Duration::from_secs(10);
/// How long a full queue is left to its consumers before those that must bind it are let in too.
const BEFORE_UNFENCING: Duration = Duration::from_secs(2);

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    pub async fn refill(&mut self) -> Attempt<Phase> {
        let [backlog, overdue, live] = self.scaffold.holding_queues();
        self.fence(Stage::MovingIn).await?;
        let mut room = self.prepare_destination().await?;
        self.move_all_back(&backlog, &mut room).await?;

        self.fence(Stage::Diverted).await?;
        self.catch_up_with(&overdue, &mut room).await?;
        self.catch_up_with(&live, &mut room).await?;
        Ok(Phase::Reopening)
    }

    pub async fn reopen(&mut self) -> Attempt<Phase> {
        let mut room = self.prepare_destination().await?;
        let queue = room.queue.clone();
        self.open_gate(&queue).await?;
        self.restore_shovels().await?;
        self.move_all_back(&self.scaffold.live.clone(), &mut room).await?;
        self.move_bindings_from_gate(&queue).await?;
        self.fence(Stage::Open).await?;
        Ok(Phase::Cleaning)
    }

    /// Goes on until no message is left, and no run that was killed still holds one.
    pub async fn move_all_back(&mut self, holding: &str, room: &mut Room) -> Attempt<()> {
        let mut stalled = Duration::ZERO;
        loop {
            let Stretch { moved, left } = self.move_back(holding, room).await?;
            if left.ready == 0 && moved.end == StretchEnd::RanDry && self.is_left_empty(holding).await? {
                return Ok(());
            }
            if moved.messages > 0 {
                stalled = Duration::ZERO;
                continue;
            }
            self.sleep(MOMENT).await?;
            stalled += MOMENT + moved.elapsed;
            if moved.end == StretchEnd::HeldUp {
                self.await_room(room, stalled).await?;
            } else if stalled > PATIENCE {
                return Err(Refusal::StillHeld.into());
            }
        }
    }

    async fn await_room(&mut self, room: &mut Room, stalled: Duration) -> Attempt<()> {
        if stalled > PATIENCE {
            if self.lets_it_overflow(room).await? {
                return Ok(());
            }
            // It may be long until the next run, and the vhost's publishers must not be refused all that time.
            self.fence(Stage::Open).await?;
            return Err(Refusal::NoRoom.into());
        }
        if stalled >= BEFORE_UNFENCING {
            let is_backlog = self.record.phase == Phase::Refilling;
            self.fence(if is_backlog { Stage::AwaitingRoom } else { Stage::Open }).await?;
            self.reread_limits(room).await?;
        }
        if stalled >= STATISTICS_LAG {
            self.weigh(room).await?;
        }
        Ok(())
    }

    /// Goes on until a holding queue that publishers are still adding to is nearly empty, or gets no shorter.
    async fn catch_up_with(&mut self, holding: &str, room: &mut Room) -> Result<()> {
        let mut chased = Duration::ZERO;
        let mut fewest_ready = u64::MAX;
        while chased < LONGEST_CHASE {
            let Stretch { moved, left } = self.move_back(holding, room).await?;
            if left.ready < MOST_IN_HAND && moved.end != StretchEnd::HeldUp {
                break;
            }
            let mut elapsed = moved.elapsed;
            if moved.end == StretchEnd::HeldUp {
                self.sleep(MOMENT).await?;
                elapsed += MOMENT;
            }
            if left.ready >= fewest_ready {
                chased += elapsed;
            }
            fewest_ready = fewest_ready.min(left.ready);
        }
        Ok(())
    }

    async fn move_back(&mut self, holding: &str, room: &mut Room) -> Result<Stretch> {
        let stretch = self.send_back(holding, room).await?;
        self.tally.moved += stretch.moved.messages;
        if self.record.phase == Phase::Refilling {
            self.keep_diverted(&room.queue).await?;
        }
        Ok(stretch)
    }

    /// One stretch from a holding queue, of no more than fits.
    pub async fn send_back(&mut self, holding: &str, room: &mut Room) -> Result<Stretch> {
        // The count also keeps a queue with `x-expires` from going while it has no consumer.
        let free = room.free(self.amqp.occupancy(&room.queue).await?.ready);
        let keeps_its_name = room.queue == self.record.from.name;
        let by_name = (keeps_its_name && self.stand_in.is_none()).then(|| room.queue.clone());
        let bundler = (self.record.has_bundles && holding == self.scaffold.backlog).then(|| self.scaffold.name.clone());
        let transfer = Transfer {
            from: holding.into(),
            to: self.scaffold.back.clone(),
            leg: Leg::Back { expired_in: self.scaffold.live.clone(), by_name, bundler },
            most_messages: free.messages,
            most_bytes: free.bytes,
        };
        let stretch = self.transfer(&transfer).await?;
        room.note_sent(stretch.moved.bytes);
        Ok(stretch)
    }
}
