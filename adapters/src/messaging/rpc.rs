//! Remote procedure calls: sending requests, and answering them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use lagomorph_core::Result;
use lagomorph_core::declare::Queue;
use lagomorph_core::error::AmqpErrorKind;

use super::beside::beside;
use super::custody::Custody;
use super::handler::Attempts;
use super::inbox::Source;
use super::server::{Server, Stop};
use super::verdict::{Failure, HandlerError};
use crate::amqp::delivery::Taken;
use crate::amqp::errors::unknown_if_cut_off;
use crate::amqp::{Call, Connection, Delivery, Message, Route, within};
use crate::channel::Settlement;

/// In a reply, the words of a handler that failed.
const ERROR: &str = "x-lagomorph-error";

/// Requests and replies, over [direct reply-to](https://www.rabbitmq.com/docs/direct-reply-to).
///
/// ```no_run
/// # async fn run(connection: lagomorph::amqp::Connection) -> lagomorph::Result<()> {
/// use lagomorph::amqp::{Delivery, Message};
///
/// // In the server:
/// let add = |request: Delivery| async move { Message::json(&request.parse::<Vec<u32>>()?.iter().sum::<u32>()) };
/// connection.rpc("add").serve(add).await?;
/// // In a client:
/// let sum: u32 = connection.rpc("add").request(&Message::json(&[2, 3])?).await?.parse()?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Rpc {
    connection: Connection,
    queue: Arc<Queue>,
    timeout: Duration,
    concurrency: u16,
}

impl Connection {
    /// Calls or serves the procedure whose queue has this name. That queue goes when its last server does.
    pub fn rpc(&self, name: impl AsRef<str>) -> Rpc {
        self.rpc_on(Queue::new(name.as_ref()).auto_delete())
    }

    /// The same on any queue. Only a server declares it, and one that exists is used as it is.
    pub fn rpc_on(&self, queue: Queue) -> Rpc {
        Rpc { connection: self.clone(), queue: Arc::new(queue), timeout: self.timeout(), concurrency: 16 }
    }
}

impl Rpc {
    /// Sets how long a request waits for its reply. By default that is the connection's timeout.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets how many requests a server handles at once. The default is 16.
    pub fn concurrency(self, handlers: u16) -> Self {
        Self { concurrency: handlers.max(1), ..self }
    }

    /// Sends a request and waits for its reply. Any number may be under way at once.
    ///
    /// With no server's queue it is [unroutable](AmqpErrorKind::Unroutable) at once. One that no server has taken
    /// expires with the timeout.
    pub fn request(&self, request: impl AsRef<Message>) -> Call<'static, Delivery> {
        let request = request.as_ref().clone();
        let Self { connection, queue, timeout, .. } = self.clone();
        Call::new(within(timeout, async move {
            let replies = connection.retrying(|session| async move { session.replies().await }).await?;
            let pending = replies.expect_one();
            let mut request = pending.address(request);
            if request.properties.expiration.is_none() {
                // The broker refuses more than ten years.
                request = request.with_expiration(timeout.min(Duration::from_millis(u32::MAX.into())));
            }
            let route = Route::to_queue(&queue);
            let confirm = route.start(&replies.channel, &request).await?;
            route.verdict(confirm.await.map_err(unknown_if_cut_off)?)?;
            let reply = pending.receive().await.map_err(unknown_if_cut_off)?;
            match reply.header(ERROR) {
                Some(words) => Err(AmqpErrorKind::Remote.because(words.as_str().unwrap_or_default())),
                None => Ok(reply),
            }
        }))
    }

    /// Answers requests until the [`Server`] is stopped. It borrows nothing from this, so it can be spawned.
    ///
    /// If the [handler](super::Handler) fails or panics, the reply is empty, and has the error and its causes in `x-lagomorph-error`.
    // The bounds are those of `Handler`. They are spelt out because only then is a closure's argument inferred.
    pub fn serve<'a, Work, E, Kind>(
        &self,
        handler: impl FnOnce(Delivery) -> Work + Clone + Send + Sync + 'a,
    ) -> Server<'a>
    where
        Work: Future<Output = Result<Message, E>> + Send,
        E: HandlerError<Kind>,
    {
        let source = Source {
            queue: Queue::clone(&self.queue),
            companions: Vec::new(),
            handlers: self.concurrency,
            prefetch: Some(self.concurrency),
        };
        let rpc = self.clone();
        let handler = Attempts::new(&self.queue.name, handler);
        Server::new(
            &self.connection,
            source,
            move |inbox, stop| async move { rpc.answer_all(inbox, &stop, &handler).await },
        )
    }

    async fn answer_all(&self, mut inbox: Custody, stop: &Stop, handler: &Attempts<'_, Message>) -> Result<()> {
        let mut answers = FuturesUnordered::new();
        let outcome = loop {
            // Under `no_ack` the prefetch limits nothing, so the handlers are counted here.
            let is_busy = answers.len() >= usize::from(self.concurrency);
            if is_busy && stop.unless_stopping(answers.next()).await.is_none() {
                break Ok(());
            }
            match beside(&mut answers, drop, stop.unless_stopping(inbox.next())).await {
                Some(Ok(request)) => {
                    inbox.watch(&request);
                    answers.push(self.answer(request, handler));
                }
                Some(Err(error)) => break Err(error),
                None => break Ok(()),
            }
        };
        // Each of these was on its way to a free handler, and its caller is waiting.
        for request in beside(&mut answers, drop, inbox.stop()).await {
            answers.push(self.answer(request, handler));
        }
        while answers.next().await.is_some() {}
        outcome
    }

    async fn answer(&self, request: Taken, handler: &Attempts<'_, Message>) {
        if let Err(error) = self.try_to_answer(request, handler).await {
            tracing::warn!(
                queue = self.queue.name,
                %error,
                "cannot send the reply to a request, or acknowledge the request; its caller may time out"
            );
        }
    }

    async fn try_to_answer(&self, request: Taken, handler: &Attempts<'_, Message>) -> Result<()> {
        if !request.acker.is_held() {
            // Its queue has taken it back, and delivers it again.
            return Ok(());
        }
        if self.queue.no_ack {
            request.acker.settle(Settlement::Ack)?;
        }
        let outcome = handler.on(&request.delivery).await;
        let replied = self.reply(&request.delivery, outcome).await;
        request.acker.settle(Settlement::Ack)?;
        replied
    }

    async fn reply(&self, request: &Delivery, outcome: Result<Message, Failure>) -> Result<()> {
        let Some(caller) = &request.properties.reply_to else { return Ok(()) };
        let mut reply = match outcome {
            Ok(Message { fault: Some(fault), .. }) => error_reply(&fault.to_string()),
            Ok(reply) => reply,
            Err(failure) => error_reply(&failure.words),
        };
        if let Some(id) = &request.properties.correlation_id {
            reply.properties.correlation_id = Some(id.clone());
        }
        let route = Route { mandatory: false, ..Route::mandatory("", caller.as_bytes()) };
        self.connection.live_session().await?.publish(route, &[reply]).await
    }
}

fn error_reply(words: &str) -> Message {
    Message::default().with_error(ERROR, words)
}
