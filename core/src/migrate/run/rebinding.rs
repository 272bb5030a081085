//! Clients that bind the queue past the fence, as a channel can that has bound it before and has not been idle since.
//!
//! While the gate is shut, such a binding doubles each publish: one copy is held, and one goes to the queue. Nothing but
//! idleness or its end makes a channel forget, and the held copy bears no sign of the other. So a client that keeps
//! binding is found while that is still harmless, and any other binding is removed as soon as it is seen.

use std::time::Duration;

use super::state::{Attempt, MOMENT, Run};
use super::tap::LISTENING;
use crate::error::Result;
use crate::migrate::amqp::Amqp;
use crate::migrate::record::Phase;
use crate::migrate::refusal::Refusal;
use crate::transport::AsyncTransport;

/// A binding that comes back less often than this may be from consumers that happen to be starting.
const COMEBACKS_OF_A_HABIT: u32 = 3;
const GLANCE: Duration = Duration::from_millis(20);
/// Consumers get nothing while the new queue is watched.
const LONGEST_WATCH: Duration = Duration::from_secs(1);

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    /// Removes what a client has bound past the shut gate, and tells whether there was any.
    pub async fn keep_diverted(&mut self, queue: &str) -> Result<bool> {
        let rebound = self.move_bindings_to_gate(queue).await?;
        self.tally.rebound += rebound;
        if rebound > 0 {
            self.last_routed_at = Some(self.elapsed);
        }
        Ok(rebound > 0)
    }

    /// Sleeps. While the gate is shut, it keeps the queue diverted meanwhile.
    pub async fn wait(&mut self, duration: Duration) -> Result<()> {
        let queue = match self.record.phase {
            Phase::Draining => self.record.from.name.clone(),
            Phase::Refilling => self.record.destination().name.clone(),
            _ => return self.sleep(duration).await,
        };
        let end = self.elapsed + duration;
        while self.elapsed < end {
            self.sleep(MOMENT.min(end - self.elapsed)).await?;
            self.keep_diverted(&queue).await?;
        }
        Ok(())
    }

    /// Takes at least a moment from the last binding that it moves. The gate must still be open.
    pub async fn refuse_constant_binding(&mut self, queue: &str) -> Attempt<()> {
        // With no fence, each client of Celery binds as it connects. It publishes by name, which no binding doubles.
        if self.record.pauses_clients && !self.may_fence_the_name().await? {
            return Ok(self.sleep(MOMENT).await?);
        }
        let patience = if self.clients().await?.is_empty() { MOMENT } else { LISTENING };
        for _ in 0..COMEBACKS_OF_A_HABIT {
            if !self.is_bound_again_within(queue, patience).await? {
                return Ok(());
            }
        }
        Err(Refusal::Rebound.into())
    }

    async fn is_bound_again_within(&mut self, queue: &str, patience: Duration) -> Result<bool> {
        let end = self.elapsed + patience;
        while self.elapsed < end {
            self.sleep(MOMENT).await?;
            if self.move_bindings_to_gate(queue).await? > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The swap cancels the queue's consumers, and many answer that by declaring and binding it again at once.
    pub async fn watch_returning_consumers(&mut self, queue: &str) -> Result<()> {
        self.keep_diverted(queue).await?;
        if self.clients().await?.is_empty() {
            return Ok(());
        }
        let latest_end = self.elapsed + LONGEST_WATCH;
        let mut end = self.elapsed + MOMENT;
        while self.elapsed < end {
            if self.keep_diverted(queue).await? {
                end = latest_end.min(self.elapsed + MOMENT);
            }
            self.sleep(GLANCE).await?;
        }
        Ok(())
    }
}
