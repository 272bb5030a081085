//! The simulated broker over AMQP. A kill can come between a copy and its acknowledgement, and within a swap.

use std::time::Duration;

use lagomorph_core::dead_letter::Occupancy;
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::migrate::{
    Amqp, Arrivals, Integers, MOST_IN_HAND, Moved, Publisher, Replacement, StretchEnd, Traces, Transfer,
};
use lagomorph_core::model::Binding;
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
            self.state().clients.held_from_consumer = if from == "orders" { count as usize } else { 0 };
            self.step().await;
            self.state().clients.held_from_consumer = 0;
            self.state().queues.get_mut(from).unwrap().messages.drain(..count as usize);
        }
        Ok(count)
    }

    fn occupancy_of(&self, queue: &str) -> Result<Occupancy> {
        let ready = self.state().queues.get(queue).map(|own| own.messages.len() as u64);
        let consumers = u64::from(queue == "orders" && self.state().clients.consumer.is_some());
        Ok(Occupancy { ready: ready.ok_or_else(|| AmqpErrorKind::NotFound.because(queue))?, consumers })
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
        let elapsed = Duration::from_millis(500);
        self.state().clock += elapsed;
        Ok(Moved { messages, end, elapsed, ..Moved::default() })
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

    async fn rescue(&mut self, tap: &str, traces: Traces, _: &str, to: &str) -> Result<u64> {
        if let Traces::AllBut(mut arrived) = traces {
            self.state().queues.get_mut(tap).unwrap().messages.retain(|message| !arrived.take(*message));
            return self.carry(tap, Some(to), u64::MAX).await;
        }
        // All that is published by name comes from one channel.
        let rescued = self.carry(tap, Some(to), 1).await?;
        self.carry(tap, None, u64::MAX).await?;
        Ok(rescued)
    }

    async fn take_arrivals(&mut self, queue: &str, to: &str) -> Result<Arrivals> {
        let mut arrivals = Arrivals::default();
        let mut unread = self.occupancy_of(queue)?.ready;
        self.state().queues[queue].messages.iter().for_each(|message| arrivals.add(*message));
        while unread > 0 {
            unread = unread.saturating_sub(self.carry(queue, Some(to), MOST_IN_HAND).await?.max(1));
        }
        Ok(arrivals)
    }

    async fn replace(&mut self, replacement: &Replacement<'_>) -> Result<()> {
        if let Some(old) = replacement.old {
            self.step().await;
            let mut state = self.state();
            if !state.queues[&old.name].messages.is_empty() {
                return Err(AmqpErrorKind::PreconditionFailed.because("not empty"));
            }
            state.delete_queue(&old.name);
        }
        self.step().await;
        if !self.state().declare(&replacement.new.name, json!(replacement.new)) {
            return Err(AmqpErrorKind::Conflict.because("inequivalent"));
        }
        self.step().await;
        if let Some(switch) = &replacement.switch {
            let mut state = self.state();
            state.bind(switch.on.clone());
            state.objects.bindings.retain(|own| *own != switch.off);
        }
        Ok(())
    }
}
