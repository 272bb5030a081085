//! Declaring and binding.

use lagomorph_core::Result;
use lagomorph_core::api::{self, QueueDefinition};
use lagomorph_core::declare::{Binding, Design, Destination, Exchange, Queue};
use lagomorph_core::error::AmqpErrorKind;

use super::call::Call;
use super::connection::Connection;
use super::remembered::Existing;
use super::session::Session;
use crate::channel::QueueCounts;
use crate::lock::lock;

impl Connection {
    /// Declares a queue with its exchanges and bindings, and returns its name.
    ///
    /// What this connection has declared is skipped, unless it can vanish by expiry or auto-deletion, was deleted or
    /// unbound through it, or dates from before a reconnection.
    pub fn declare_queue(&self, queue: &Queue) -> Call<'_, String> {
        let queue = queue.clone();
        Call::new(async move {
            let queue = &queue;
            self.retrying(|session| async move { session.declare_queue(queue, Existing::MustMatch).await }).await
        })
    }

    /// Declares an exchange with those that it is bound to.
    pub fn declare_exchange(&self, exchange: &Exchange) -> Call<'_, ()> {
        let exchange = exchange.clone();
        Call::new(async move {
            let exchange = &exchange;
            self.retrying(|session| async move { session.declare_exchange(exchange, Existing::MustMatch).await }).await
        })
    }

    /// Declares a whole design.
    pub fn declare(&self, design: &Design) -> Call<'_, ()> {
        let design = design.clone().resolved();
        Call::new(async move {
            for exchange in &design.exchanges {
                self.declare_exchange(exchange).await?;
            }
            for queue in &design.queues {
                self.declare_queue(queue).await?;
            }
            Ok(())
        })
    }

    /// Binds a queue or an exchange. Both ends must exist.
    pub fn bind<'a>(&self, destination: impl Into<Destination<'a>>, binding: &Binding) -> Call<'_, ()> {
        let binding = binding.to(destination.into());
        Call::new(async move {
            let binding = &binding;
            self.retrying(|session| async move { session.bind(binding).await }).await
        })
    }

    /// Removes a binding, if it exists.
    pub fn unbind<'a>(&self, destination: impl Into<Destination<'a>>, binding: &Binding) -> Call<'_, ()> {
        let binding = binding.to_unbind(destination.into());
        Call::new(async move {
            let binding = &binding;
            self.retrying(|session| async move { session.unbind(binding).await }).await
        })
    }
}

impl Session {
    /// Declares a queue with its exchanges and bindings, and returns its name.
    pub(crate) async fn declare_queue(&self, queue: &Queue, existing: Existing) -> Result<String> {
        if queue.no_declare || lock(&self.remembered).has_queue(queue, existing) {
            return Ok(queue.name.clone());
        }
        self.link.check_queue(queue)?;
        let bindings = queue.all_bindings();
        for binding in &bindings {
            self.declare_exchange(&binding.exchange, existing).await?;
        }
        let is_there = existing == Existing::UseAsItIs && !queue.name.is_empty() && self.has_queue(&queue.name).await?;
        let name =
            if is_there { queue.name.clone() } else { self.create_queue(&queue.into(), queue.exclusive).await? };
        for binding in &bindings {
            self.bind_or_trust(&binding.to(Destination::Queue(&name)), is_there).await?;
        }
        lock(&self.remembered).add_queue(queue, existing);
        Ok(name)
    }

    /// Declares the queues that another relies on, and then that one, whose name it returns. Any may exist already.
    pub(crate) async fn declare_with_companions(&self, queue: &Queue, companions: &[&Queue]) -> Result<String> {
        if !companions.is_empty() && !queue.no_declare {
            // A refusal should name what the caller has asked for, and leave no companion behind.
            self.link.check_queue(queue)?;
        }
        for companion in companions {
            self.declare_queue(companion, Existing::UseAsItIs).await?;
        }
        self.declare_queue(queue, Existing::UseAsItIs).await
    }

    pub(crate) async fn create_queue(&self, queue: &QueueDefinition, exclusive: bool) -> Result<String> {
        let declared = self.ask(|channel| async move { channel.declare_queue(queue, exclusive).await }).await?;
        Ok(declared.name)
    }

    /// A queue's ready messages and consumers. It fails if the queue is missing.
    pub(crate) async fn counts(&self, queue: &str) -> Result<QueueCounts> {
        self.ask(|channel| async move { channel.inspect_queue(queue).await }).await
    }

    async fn has_queue(&self, name: &str) -> Result<bool> {
        exists(self.counts(name).await.map(drop))
    }

    pub(super) async fn declare_exchange(&self, exchange: &Exchange, existing: Existing) -> Result<()> {
        if exchange.no_declare || lock(&self.remembered).has_exchange(exchange, existing) {
            return Ok(());
        }
        self.link.check_exchange(exchange)?;
        let is_there =
            exchange.is_built_in() || (existing == Existing::UseAsItIs && self.has_exchange(&exchange.name).await?);
        if !is_there {
            let definition = exchange.into();
            self.ask(|channel| async move { channel.declare_exchange(&definition).await }).await?;
        }
        for binding in &exchange.bindings {
            Box::pin(self.declare_exchange(&binding.exchange, existing)).await?;
            self.bind_or_trust(&binding.to(exchange.into()), is_there && existing == Existing::UseAsItIs).await?;
        }
        lock(&self.remembered).add_exchange(exchange, existing);
        Ok(())
    }

    async fn has_exchange(&self, name: &str) -> Result<bool> {
        exists(self.ask(|channel| async move { channel.inspect_exchange(name).await }).await)
    }

    /// A user who may only publish or consume cannot bind, and takes an existing object with the bindings that it has.
    async fn bind_or_trust(&self, binding: &api::Binding, may_trust: bool) -> Result<()> {
        match self.bind(binding).await {
            Err(error) if may_trust && error.amqp_kind() == Some(AmqpErrorKind::AccessRefused) => {
                tracing::warn!(
                    destination = binding.destination,
                    %error,
                    "this user may not bind, so the binding is assumed to exist; if not, another user must make it"
                );
                Ok(())
            }
            outcome => outcome,
        }
    }

    async fn bind(&self, binding: &api::Binding) -> Result<()> {
        self.ask(|channel| async move { channel.bind(binding).await }).await
    }

    async fn unbind(&self, binding: &api::Binding) -> Result<()> {
        self.forget();
        self.ask(|channel| async move { channel.unbind(binding).await }).await
    }
}

fn exists(passive_declaration: Result<()>) -> Result<bool> {
    match passive_declaration {
        Err(error) if error.is_not_found() => Ok(false),
        // A user who may only publish or consume takes it on trust.
        Err(error) if error.amqp_kind() == Some(AmqpErrorKind::AccessRefused) => Ok(true),
        outcome => outcome.map(|()| true),
    }
}
