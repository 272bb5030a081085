//! Commands: each is sent to one queue, and handled there at least once.

use std::sync::Arc;

use lagomorph_core::declare::{DeliveryMode, Queue, Retry};
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Error, Result};

use super::consumer::Consumer;
use super::failures::{Failures, OnFailure};
use super::handler::Attempts;
use super::inbox::Source;
use super::server::Server;
use super::verdict::HandlerError;
use super::worker::Worker;
use crate::amqp::{Call, Connection, Delivery, Message, Route, Session, doubted_after_refusal, gravest};

/// A queue of commands, each of which is handled at least once. Clones are cheap, and its calls do not borrow it.
///
/// ```no_run
/// # async fn run(connection: lagomorph::amqp::Connection) -> lagomorph::Result<()> {
/// use lagomorph::amqp::Message;
/// use lagomorph::declare::Queue;
///
/// let invoices = connection.commands(Queue::quorum("invoices")).concurrency(4);
/// invoices.send(&Message::json(&7)?).await?;
/// invoices.serve(async |command| command.parse::<u32>().map(|id| println!("{id}"))).await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Commands {
    connection: Connection,
    queue: Arc<Queue>,
    retry: Option<Arc<Retry>>,
    on_failure: OnFailure,
    prefetch: Option<u16>,
    concurrency: u16,
}

impl Connection {
    /// Sends and serves commands on this queue. A queue or an exchange that exists is used as it is.
    pub fn commands(&self, queue: impl Into<Queue>) -> Commands {
        Commands {
            connection: self.clone(),
            queue: Arc::new(queue.into()),
            retry: None,
            on_failure: OnFailure::default(),
            prefetch: None,
            concurrency: 1,
        }
    }

    /// The same on a retry design: a command that fails waits and comes back, and is parked when it is out of attempts.
    pub fn commands_with_retry(&self, retry: &Retry) -> Commands {
        Commands { retry: Some(Arc::new(retry.clone())), ..self.commands(&retry.work) }
    }

    /// Gives a queue's messages as a `Stream`. This is short for [`Commands::consume`], with the usual prefetch.
    pub fn consume(&self, queue: impl Into<Queue>) -> Call<'static, Consumer> {
        self.commands(queue).consume()
    }
}

impl Commands {
    /// Sets how many commands a server holds at once. The default is 32, and on a quorum queue only those it handles.
    ///
    /// A quorum queue counts each return of a command toward its delivery limit. So a server that holds more than it
    /// handles moves those that wait to the back of the queue when it closes, and when they have been returned before.
    pub fn prefetch(self, commands: u16) -> Self {
        Self { prefetch: Some(commands.max(1)), ..self }
    }

    /// Sets how many a server handles at once. The default is 1, which keeps their order.
    pub fn concurrency(self, handlers: u16) -> Self {
        Self { concurrency: handlers.max(1), ..self }
    }

    /// Says what becomes of a command whose handler fails or panics.
    pub fn on_failure(self, on_failure: OnFailure) -> Self {
        Self { on_failure, ..self }
    }

    /// Sends a command, and returns once a queue has confirmed it.
    ///
    /// It goes through the queue's exchange with its key, or by its name if it has no exchange or the key is a pattern.
    /// It is persistent unless the message itself says otherwise.
    pub fn send<'a>(&self, command: impl AsRef<Message> + Send + 'a) -> Call<'a, ()> {
        let queue = self.clone();
        Call::new(async move {
            let sending = queue.send_or_fail(std::slice::from_ref(command.as_ref()));
            sending.await
        })
    }

    /// Sends many, and waits for their confirms together, which is much faster. After an error, some may have arrived.
    pub fn send_all<'a>(&self, commands: &'a [Message]) -> Call<'a, ()> {
        let queue = self.clone();
        Call::new(async move { queue.send_or_fail(commands).await })
    }

    /// The same with a result for each command, in their order. The call itself fails only if nothing was sent.
    pub fn send_batch<'a>(&self, commands: &'a [Message]) -> Call<'a, Vec<Result<()>>> {
        let queue = self.clone();
        Call::new(async move { queue.verdicts_on(commands).await.map(doubted_after_refusal) })
    }

    async fn send_or_fail(&self, commands: &[Message]) -> Result<()> {
        if let Some(fault) = commands.iter().find_map(|command| command.fault.as_deref()) {
            return Err(fault.clone());
        }
        gravest(self.verdicts_on(commands).await?)
    }

    async fn verdicts_on(&self, commands: &[Message]) -> Result<Vec<Result<()>>> {
        let declare = move |session: Arc<Session>| async move {
            let companions: Vec<_> = self.companions().collect();
            session.declare_with_companions(&self.queue, &companions).await?;
            Ok(session)
        };
        let route = Route { delivery_mode: Some(DeliveryMode::Persistent), ..Route::to_queue(&self.queue) };
        let is_gone =
            |error: &Error| matches!(error.amqp_kind(), Some(AmqpErrorKind::NotFound | AmqpErrorKind::Unroutable));
        self.connection.declare_and_publish(declare, &route.for_each(commands), is_gone).await
    }

    /// Handles commands until the [`Server`] is stopped. It borrows nothing from this, so it can be spawned.
    ///
    /// A command is acknowledged after its [handler](super::Handler) succeeds, so one may be handled twice.
    // The bounds are those of `Handler`. They are spelt out because only then is a closure's argument inferred.
    pub fn serve<'a, Work, E, Kind>(
        &self,
        handler: impl FnOnce(Delivery) -> Work + Clone + Send + Sync + 'a,
    ) -> Server<'a>
    where
        Work: Future<Output = Result<(), E>> + Send,
        E: HandlerError<Kind>,
    {
        let commands = self.clone();
        let handler = Attempts::new(&self.queue.name, handler);
        Server::new(&self.connection, self.source(), move |inbox, stop| async move {
            let Self { connection, queue, retry, on_failure, .. } = &commands;
            let failures = Failures::new(connection, queue, retry.as_deref(), *on_failure);
            Worker::new(inbox, &stop, &handler, &failures).run().await
        })
    }

    /// Subscribes, and gives the commands as a `Stream` to acknowledge by hand.
    ///
    /// No more come while [`prefetch`](Self::prefetch) of them are unsettled, and on a quorum queue that is 1 by default.
    pub fn consume(&self) -> Call<'static, Consumer> {
        Call::new(Consumer::open(self.connection.clone(), self.source()))
    }

    fn source(&self) -> Source {
        Source {
            queue: Queue::clone(&self.queue),
            companions: self.companions().cloned().collect(),
            handlers: self.concurrency,
            prefetch: self.prefetch,
        }
    }

    /// The other queues of a retry design.
    fn companions(&self) -> impl Iterator<Item = &Queue> {
        self.retry.iter().flat_map(|retry| [&retry.parking, &retry.wait])
    }
}
