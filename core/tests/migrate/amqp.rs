//! The simulated broker over AMQP. A kill can come between a copy and its acknowledgement, and within a swap.

use std::time::Duration;

use lagomorph_core::dead_letter::Occupancy;
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::migrate::{Amqp, Integers, MOST_IN_HAND, Moved, Publisher, StretchEnd, Transfer};
use lagomorph_core::model::{Binding, QueueDefinition};
use lagomorph_core::{Result, Secret};
use serde_json::json;

use crate::broker::Broker;

impl Broker {
    /// Sends on the first messages of a queue, and then removes them.
    async fn carry(&self, from: &str, to: Option<&str>, most: u64) -> Result<u64> {
        self.step().await;
        let count = self.occupancy_of(from)?.ready.min(most);
        for position in 0..count as usize {
            let mut state = self.state();
            let message = state.queues[from].messages[position];
            if to.is_some_and(|exchange| !state.route(exchange, message)) {
                return Err(AmqpErrorKind::Unroutable.because("no queue is bound"));
            }
        }
        if count > 0 {
            self.step().await;
            self.state().queues.get_mut(from).unwrap().messages.drain(..count as usize);
        }
        Ok(count)
    }

    fn occupancy_of(&self, queue: &str) -> Result<Occupancy> {
        let ready = self.state().queues.get(queue).map(|own| own.messages.len() as u64);
        Ok(Occupancy { ready: ready.ok_or_else(|| AmqpErrorKind::NotFound.because(queue))?, consumers: 0 })
    }
}

impl Amqp for Broker {
    async fn lock(&mut self, _: &str) -> Result<bool> {
        Ok(true)
    }

    async fn unlock(&mut self, _: &str) -> Result<()> {
        Ok(())
    }

    fn check_locks(&self) -> Result<()> {
        Ok(())
    }

    fn new_password(&mut self) -> Result<Secret> {
        Ok("simulated".into())
    }

    async fn log_in(&mut self, _: &str, _: &Secret) -> Result<()> {
        Ok(())
    }

    async fn log_out(&mut self) {}

    async fn bind(&mut self, binding: &Binding, _: Integers) -> Result<()> {
        self.step().await;
        self.state().bind(binding.clone());
        Ok(())
    }

    async fn occupancy(&mut self, queue: &str) -> Result<Occupancy> {
        self.occupancy_of(queue)
    }

    async fn transfer(&mut self, transfer: &Transfer) -> Result<Moved> {
        let messages = self.carry(&transfer.from, Some(&transfer.to), transfer.most_messages.min(MOST_IN_HAND)).await?;
        let is_empty = self.occupancy_of(&transfer.from)?.ready == 0;
        let end = match is_empty {
            true => StretchEnd::RanDry,
            false if messages == transfer.most_messages => StretchEnd::HeldUp,
            false => StretchEnd::TimeUp,
        };
        Ok(Moved { messages, end, elapsed: Duration::from_millis(500), ..Moved::default() })
    }

    async fn takes_bundles(&mut self, _: &str) -> Result<bool> {
        Ok(false)
    }

    async fn let_go(&mut self) -> Result<()> {
        Ok(())
    }

    async fn listen(&mut self, tap: &str, _: &str) -> Result<Vec<Publisher>> {
        let messages = self.carry(tap, None, u64::MAX).await?;
        Ok(Vec::from_iter((messages > 0).then(|| Publisher { connection: "busy".into(), user: "app".into() })))
    }

    async fn rescue(&mut self, tap: &str, _: &str, to: &str) -> Result<u64> {
        self.carry(tap, Some(to), u64::MAX).await
    }

    async fn replace(&mut self, old: &QueueDefinition, new: &QueueDefinition) -> Result<()> {
        self.step().await;
        if self.occupancy_of(&old.name)?.ready > 0 {
            return Err(AmqpErrorKind::PreconditionFailed.because("not empty"));
        }
        self.state().delete_queue(&old.name);
        self.step().await;
        let is_declared = self.state().declare(&new.name, json!(new));
        if is_declared { Ok(()) } else { Err(AmqpErrorKind::Conflict.because("inequivalent")) }
    }
}
