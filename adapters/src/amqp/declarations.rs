//! Declaring and binding, and remembering what need not be declared again.

use lagomorph_core::api::{self, DestinationType, QueueDefinition};
use lagomorph_core::declare::{Binding, Design, Destination, Exchange, Queue};
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Error, Result};
use lapin::ExchangeKind;
use lapin::options::{ExchangeDeclareOptions, QueueDeclareOptions};
use std::collections::HashMap;

use super::call::Call;
use super::connection::Connection;
use super::session::{Session, lock};
use super::values::{short, table};

/// What to make of an object that exists with other properties.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Existing {
    UseAsItIs,
    MustMatch,
}

/// What a session has declared, by name.
#[derive(Default)]
pub(super) struct Declared {
    queues: HashMap<String, (Queue, Existing)>,
    exchanges: HashMap<String, (Exchange, Existing)>,
}

fn covers<T: PartialEq>(known: Option<&(T, Existing)>, wanted: &T, existing: Existing) -> bool {
    known.is_some_and(|(declared, checked)| declared == wanted && *checked >= existing)
}

impl Connection {
    /// Declares a queue with its exchanges and bindings, and returns its name.
    ///
    /// What this connection has declared is skipped, unless it [can vanish](Queue::can_vanish), was deleted or unbound
    /// through it, or dates from before a reconnection.
    pub fn declare_queue<'a>(&'a self, queue: &'a Queue) -> Call<'a, String> {
        Call::new(self.retrying(move |session| async move { session.declare_queue(queue, Existing::MustMatch).await }))
    }

    /// Declares an exchange with those that it is bound to.
    pub fn declare_exchange<'a>(&'a self, exchange: &'a Exchange) -> Call<'a, ()> {
        Call::new(
            self.retrying(move |session| async move { session.declare_exchange(exchange, Existing::MustMatch).await }),
        )
    }

    /// Declares a whole design.
    pub fn declare<'a>(&'a self, design: &'a Design) -> Call<'a, ()> {
        Call::new(async move {
            let design = design.clone().resolved();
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
        self.link(binding.to(destination.into()), true)
    }

    /// Removes a binding, if it exists.
    pub fn unbind<'a>(&self, destination: impl Into<Destination<'a>>, binding: &Binding) -> Call<'_, ()> {
        self.link(binding.to_unbind(destination.into()), false)
    }

    fn link(&self, binding: api::Binding, wanted: bool) -> Call<'_, ()> {
        Call::new(async move {
            self.retrying(|session| {
                let binding = &binding;
                async move { session.link(binding, wanted).await }
            })
            .await
        })
    }
}

impl Session {
    /// Forgets every declaration, since one object's going takes the bindings of others with it.
    pub(super) fn forget(&self) {
        *lock(&self.declared) = Declared::default();
    }

    pub(super) async fn declare_queue(&self, queue: &Queue, existing: Existing) -> Result<String> {
        if queue.no_declare || covers(lock(&self.declared).queues.get(&queue.name), queue, existing) {
            return Ok(queue.name.clone());
        }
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
        if !queue.can_vanish() && !queue.name.is_empty() {
            lock(&self.declared).queues.insert(name.clone(), (queue.clone(), existing));
        }
        Ok(name)
    }

    pub(super) async fn create_queue(&self, queue: &QueueDefinition, exclusive: bool) -> Result<String> {
        let options = QueueDeclareOptions {
            durable: queue.durable,
            auto_delete: queue.auto_delete,
            exclusive,
            ..Default::default()
        };
        let (name, arguments) = (unbroken(&queue.name)?, table(&queue.arguments)?);
        let declared = self.ask(|channel| async move { channel.queue_declare(name, options, arguments).await }).await?;
        Ok(declared.name().to_string())
    }

    /// The number of ready messages.
    pub(super) async fn depth(&self, queue: &str) -> Result<u32> {
        let (name, options) = (named(queue)?, QueueDeclareOptions { passive: true, ..Default::default() });
        let found = self.ask(|channel| async move { channel.queue_declare(name, options, Default::default()).await });
        Ok(found.await?.message_count())
    }

    async fn has_queue(&self, name: &str) -> Result<bool> {
        exists(self.depth(name).await.map(drop))
    }

    pub(super) async fn declare_exchange(&self, exchange: &Exchange, existing: Existing) -> Result<()> {
        if exchange.no_declare || covers(lock(&self.declared).exchanges.get(&exchange.name), exchange, existing) {
            return Ok(());
        }
        let is_there = exchange.is_built_in()
            || (existing == Existing::UseAsItIs && exists(self.create_exchange(exchange, true).await)?);
        if !is_there {
            self.create_exchange(exchange, false).await?;
        }
        for binding in &exchange.bindings {
            Box::pin(self.declare_exchange(&binding.exchange, existing)).await?;
            self.bind_or_trust(&binding.to(exchange.into()), is_there && existing == Existing::UseAsItIs).await?;
        }
        if !exchange.can_vanish() {
            lock(&self.declared).exchanges.insert(exchange.name.clone(), (exchange.clone(), existing));
        }
        Ok(())
    }

    pub(super) async fn create_exchange(&self, exchange: &Exchange, passive: bool) -> Result<()> {
        let Exchange { durable, auto_delete, internal, .. } = *exchange;
        let options = ExchangeDeclareOptions { passive, durable, auto_delete, internal, nowait: false };
        let kind = ExchangeKind::Custom(short(exchange.kind.as_str())?.to_string());
        let (name, arguments) = (unbroken(&exchange.name)?, table(&exchange.arguments)?);
        self.ask(|channel| async move { channel.exchange_declare(name, kind, options, arguments).await }).await
    }

    /// A user who may only publish or consume cannot bind, and takes an existing object with the bindings that it has.
    async fn bind_or_trust(&self, binding: &api::Binding, may_trust: bool) -> Result<()> {
        match self.link(binding, true).await {
            Err(error) if may_trust && error.amqp_kind() == Some(AmqpErrorKind::AccessRefused) => {
                tracing::warn!(destination = binding.destination, %error, "a binding is taken on trust");
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Makes or removes a binding.
    async fn link(&self, binding: &api::Binding, wanted: bool) -> Result<()> {
        let (to, from, key) = (named(&binding.destination)?, unbroken(&binding.source)?, short(&binding.routing_key)?);
        let (is_queue, arguments) = (binding.destination_type == DestinationType::Queue, table(&binding.arguments)?);
        if !wanted {
            self.forget();
        }
        self.ask(|channel| async move {
            match (is_queue, wanted) {
                (true, true) => channel.queue_bind(to, from, key, Default::default(), arguments).await,
                (true, false) => channel.queue_unbind(to, from, key, arguments).await,
                (false, true) => channel.exchange_bind(to, from, key, Default::default(), arguments).await,
                (false, false) => channel.exchange_unbind(to, from, key, Default::default(), arguments).await,
            }
        })
        .await
    }
}

/// In a request, an empty name stands for the queue that its channel declared last, which may be anybody's.
pub(super) fn named(name: &str) -> Result<lapin::types::ShortString> {
    if name.is_empty() {
        return Err(Error::InvalidInput("a server-named queue goes by the name that declaring it returned".into()));
    }
    unbroken(name)
}

/// The broker strips line breaks from a name, and would act on another object.
pub(super) fn unbroken(name: &str) -> Result<lapin::types::ShortString> {
    if name.contains(['\r', '\n']) {
        return Err(Error::InvalidInput(format!("AMQP cannot address {name:?}, which holds a line break")));
    }
    short(name)
}

fn exists(passive_declaration: Result<()>) -> Result<bool> {
    match passive_declaration {
        Err(error) if error.is_not_found() => Ok(false),
        // A user who may only publish or consume takes it on trust.
        Err(error) if error.amqp_kind() == Some(AmqpErrorKind::AccessRefused) => Ok(true),
        outcome => outcome.map(|()| true),
    }
}
