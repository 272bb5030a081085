//! Puts the gate between a queue and its exchanges, and takes it out again.
//!
//! A queue that is bound both directly and through the open gate gets one copy, so a binding moves by being made twice
//! and then removed once. Only the gate's own bindings record what the queue had.

use super::fencing::Stage;
use super::state::{Attempt, Run};
use crate::error::Result;
use crate::migrate::amqp::Amqp;
use crate::migrate::record::Phase;
use crate::migrate::refusal::Refusal;
use crate::migrate::scaffold::{self, is_scaffolding};
use crate::migrate::shovel::{self, DivertedShovel};
use crate::model::{Binding, Parameter};
use crate::transport::AsyncTransport;

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    pub async fn divert(&mut self) -> Attempt<Phase> {
        let queue = self.record.from.name.clone();
        self.open_gate(&queue).await?;
        self.fence(Stage::Diverted).await?;
        self.move_bindings_to_gate(&queue).await?;
        self.require_copyable_bindings().await?;
        // This takes a moment, so no message that was routed by a binding of its own meets a gate that has shut meanwhile.
        self.refuse_constant_binding(&queue).await?;
        Ok(Phase::Draining)
    }

    pub async fn open_gate(&mut self, queue: &str) -> Result<()> {
        self.courier.bindings().declare(&Binding::to_queue(&self.scaffold.gate, queue)).await
    }

    pub async fn shut_gate(&mut self, queue: &str) -> Result<()> {
        self.courier.bindings().remove(&Binding::to_queue(&self.scaffold.gate, queue)).await
    }

    pub async fn require_copyable_bindings(&mut self) -> Attempt<()> {
        for binding in self.own_bindings(&self.record.from.name.clone()).await? {
            if !self.can_copy(&binding).await? {
                return Err(Refusal::UncopyableBinding(binding.source).into());
            }
        }
        Ok(())
    }

    async fn own_bindings(&mut self, queue: &str) -> Result<Vec<Binding>> {
        let mut own = self.courier.bindings().list_to_queue(queue).optional().await?.unwrap_or_default();
        own.retain(|binding| !is_scaffolding(&binding.source));
        Ok(own)
    }

    /// One that cannot be copied stays where it is.
    pub async fn move_bindings_to_gate(&mut self, queue: &str) -> Result<u64> {
        let mut copied = Vec::new();
        for binding in self.own_bindings(queue).await? {
            if self.copy_binding(&binding, self.scaffold.to_gate(&binding)).await? {
                copied.push(binding);
            }
        }
        self.unbind_all(&copied).await?;
        Ok(copied.len() as u64)
    }

    pub async fn move_bindings_from_gate(&mut self, queue: &str) -> Attempt<()> {
        let diverted = self.courier.bindings().list_to_exchange(&self.scaffold.gate).await?;
        for binding in &diverted {
            if !self.copy_binding(binding, scaffold::to_queue(binding, queue)).await? {
                return Err(Refusal::UncopyableBinding(binding.source.clone()).into());
            }
        }
        Ok(self.unbind_all(&diverted).await?)
    }

    async fn unbind_all(&mut self, listed: &[Binding]) -> Result<()> {
        for binding in listed {
            // The broker also says "not found" for a key that it cannot read, which the slower call tells apart.
            if self.courier.bindings().delete(binding).optional().await?.is_none() {
                self.courier.bindings().remove(binding).await?;
            }
        }
        Ok(())
    }

    /// Each is in the record before it is changed.
    pub async fn divert_shovels(&mut self) -> Result<()> {
        for subject in &self.hindrances.shovels {
            let client = self.admin.vhost(subject.vhost.as_deref().unwrap_or_default());
            let found = client.parameters().get(Parameter::SHOVEL, &subject.name).optional().await?;
            let Some(mut parameter) = found else { continue };
            if !self.record.diverted_shovels.iter().any(|known| known.is(&parameter)) {
                self.record.diverted_shovels.push(DivertedShovel::of(&parameter));
                self.save().await?;
            }
            shovel::divert(&mut parameter, &self.scaffold.live, &self.record.from.name);
            client.parameters().put(&parameter).await?;
        }
        Ok(())
    }

    pub async fn restore_shovels(&mut self) -> Result<()> {
        while let Some(diverted) = self.record.diverted_shovels.last() {
            let client = self.admin.vhost(&diverted.vhost);
            if let Some(mut parameter) = client.parameters().get(Parameter::SHOVEL, &diverted.name).optional().await? {
                diverted.restore(&mut parameter);
                client.parameters().put(&parameter).await?;
            }
            self.record.diverted_shovels.pop();
            self.save().await?;
        }
        Ok(())
    }
}
