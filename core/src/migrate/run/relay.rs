//! Keeps consumers served behind the shut gate, until statistics show what transactions were routed to the queue before.

use super::state::{MOMENT, Run, STATISTICS_LAG};
use crate::dead_letter::Occupancy;
use crate::error::Result;
use crate::migrate::amqp::{Amqp, StretchEnd};
use crate::model::{Binding, QueueDefinition};
use crate::transport::AsyncTransport;

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    /// Passes what is diverted on to the old queue. A transaction that begins meanwhile commits to a holding queue.
    pub async fn relay_to_consumers(&mut self, old: &QueueDefinition) -> Result<()> {
        let end = *self.last_routed_at.get_or_insert(self.elapsed) + STATISTICS_LAG;
        if self.is_worth_relaying(old).await? {
            let live = self.scaffold.live.clone();
            let mut room = self.room_in(old.clone()).await?;
            while self.elapsed < end && self.amqp.occupancy(&old.name).await?.consumers > 0 {
                if self.send_back(&live, &mut room).await?.moved.end == StretchEnd::HeldUp {
                    self.sleep(MOMENT).await?;
                }
                self.keep_diverted(&old.name).await?;
            }
            self.amqp.let_go().await?;
        }
        // A run that was killed may have left this binding too.
        self.courier.bindings().remove(&Binding::to_queue(&self.scaffold.back, &old.name)).await
    }

    async fn is_worth_relaying(&mut self, old: &QueueDefinition) -> Result<bool> {
        let has_consumers = self.amqp.occupancy(&old.name).await?.consumers > 0;
        // What is relayed would overtake whatever has been moved out.
        let has_moved_any = self.amqp.occupancy(&self.scaffold.backlog).await? != Occupancy::default();
        // Where a commit could be lost, the wait must cover transactions by name too, and so begins only with the tap.
        Ok(has_consumers && !has_moved_any && !self.could_swap_lose_a_commit(old).await)
    }
}
