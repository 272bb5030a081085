//! The limits of the queue that is being filled. A broker confirms a publish that pushes out an older message.

use super::state::{Attempt, Run, STATISTICS_LAG};
use crate::error::Result;
use crate::migrate::amqp::Amqp;
use crate::migrate::refusal::Refusal;
use crate::model::{Binding, QueueDefinition};
use crate::rules::{Effective, Overflow, keys};
use crate::transport::AsyncTransport;

/// Each is `u64::MAX` where there is none.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub messages: u64,
    pub bytes: u64,
}

impl Limits {
    const NONE: Self = Self { messages: u64::MAX, bytes: u64::MAX };
}

pub(super) struct Room {
    pub queue: String,
    limits: Limits,
    /// The most that its ready messages can weigh, apart from what others have published since it was last weighed.
    bytes: u64,
}

impl Room {
    /// What fits while it has this many ready messages.
    pub fn free(&mut self, ready: u64) -> Limits {
        if ready == 0 {
            self.bytes = 0;
        }
        Limits {
            messages: self.limits.messages.saturating_sub(ready),
            bytes: self.limits.bytes.saturating_sub(self.bytes),
        }
    }

    pub fn note_sent(&mut self, bytes: u64) {
        self.bytes = self.bytes.saturating_add(bytes);
    }
}

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    /// Makes the queue ready to be filled. It may have expired, or gone with a restart, while no run was at work.
    pub async fn prepare_destination(&mut self) -> Result<Room> {
        let destination = self.record.destination().clone();
        if self.look(&destination.name).await?.is_none() {
            self.tally.vanished += 1;
            self.courier.queues().declare(destination.clone()).await?;
        }
        self.room_in(destination).await
    }

    /// Opens the way back into a queue, and finds out what fits there.
    pub async fn room_in(&mut self, destination: QueueDefinition) -> Result<Room> {
        self.courier.bindings().declare(&Binding::to_queue(&self.scaffold.back, &destination.name)).await?;
        let mut room = Room { limits: self.limits_of(&destination).await?, queue: destination.name, bytes: 0 };
        if room.limits.bytes < u64::MAX && self.amqp.occupancy(&room.queue).await?.ready > 0 {
            self.wait(STATISTICS_LAG).await?;
            self.weigh(&mut room).await?;
        }
        Ok(room)
    }

    /// Goes by the statistics, which hold only if nothing has been sent for as long as they trail.
    pub async fn weigh(&mut self, room: &mut Room) -> Result<()> {
        if room.limits.bytes < u64::MAX {
            let statistics = self.admin.queues().get(&room.queue).await?;
            room.bytes = statistics.extra["message_bytes_ready"].as_u64().unwrap_or(u64::MAX);
        }
        Ok(())
    }

    /// An operator may raise a policy's limit while a run waits.
    pub async fn reread_limits(&mut self, room: &mut Room) -> Result<()> {
        room.limits = self.limits_of(&self.record.destination().clone()).await?;
        Ok(())
    }

    pub async fn lowers_the_length_limit(&mut self) -> Result<bool> {
        let old = self.limits_of(&self.record.from.clone()).await?;
        let new = self.limits_of(&self.record.to.clone()).await?;
        Ok(new.messages < old.messages)
    }

    /// The last chance to go back from a new limit that no consumer is there to make room under.
    pub async fn check_room_for_all_held(&mut self) -> Attempt<()> {
        if !self.record.was_unread {
            return Ok(());
        }
        let old = self.limits_of(&self.record.from.clone()).await?;
        let new = self.limits_of(&self.record.to.clone()).await?;
        let mut held = 0;
        for holding in self.scaffold.holding_queues() {
            held += self.amqp.occupancy(&holding).await?.ready;
        }
        if new.messages < old.messages.min(held) {
            return Err(Refusal::OverLimit { setting: keys::MAX_LENGTH.name(), limit: new.messages, held }.into());
        }
        let held = self.bytes_moved_out;
        if new.bytes < old.bytes.min(held) {
            return Err(Refusal::OverLimit { setting: keys::MAX_LENGTH_BYTES.name(), limit: new.bytes, held }.into());
        }
        Ok(())
    }

    /// Lifts the limits of a queue that nobody reads, and that would have dropped the same oldest messages with no migration.
    pub async fn lets_it_overflow(&mut self, room: &mut Room) -> Result<bool> {
        let old = self.record.from.clone();
        let old_limits = self.limits_of(&old).await?;
        let mut possible = self.settings_of(&old).await?;
        possible.extend(self.settings_of(&self.record.destination().clone()).await?);
        let drops_head = possible.iter().all(|settings| settings.overflow == Effective::Set(Overflow::DropHead));
        let is_no_tighter = room.limits.messages >= old_limits.messages && room.limits.bytes >= old_limits.bytes;
        let is_unread = self.record.was_unread && self.amqp.occupancy(&room.queue).await?.consumers == 0;
        if drops_head && is_no_tighter && is_unread {
            room.limits = Limits::NONE;
            self.tally.overflowed = true;
        }
        Ok(self.tally.overflowed)
    }

    async fn limits_of(&mut self, queue: &QueueDefinition) -> Result<Limits> {
        let mut limits = Limits::NONE;
        if self.tally.overflowed {
            return Ok(limits);
        }
        for settings in self.settings_of(queue).await? {
            limits.messages = limits.messages.min(settings.max_length.set().unwrap_or(u64::MAX));
            limits.bytes = limits.bytes.min(settings.max_length_bytes.set().unwrap_or(u64::MAX));
        }
        Ok(limits)
    }
}
