//! Remote procedure calls: sending requests, and answering them.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use lagomorph_core::Result;
use lagomorph_core::declare::Queue;
use lagomorph_core::error::AmqpErrorKind;

use super::handler::{self, Handler};
use super::inbox::{Inbox, Source};
use crate::amqp::delivery::Taken;
use crate::amqp::errors::unknown_if_cut_off;
use crate::amqp::{Call, Connection, Delivery, Message, Route, within};
use crate::channel::Settlement;

/// In a reply, the words of a handler that failed.
const ERROR: &str = "x-lagomorph-error";
/// Those words are cut to this many bytes, since all headers must fit in one frame.
const LONGEST_ERROR: usize = 1000;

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
    queue: Queue,
    timeout: Duration,
    concurrency: u16,
}

impl Connection {
    /// Calls or serves the procedure whose queue has this name. That queue goes when its last server does.
    pub fn rpc(&self, name: &str) -> Rpc {
        self.rpc_on(Queue::new(name).auto_delete())
    }

    /// The same on any queue. Only a server declares it, and one that exists is used as it is.
    pub fn rpc_on(&self, queue: Queue) -> Rpc {
        Rpc { connection: self.clone(), queue, timeout: self.timeout(), concurrency: 16 }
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
    pub fn request<'a>(&'a self, request: &'a Message) -> Call<'a, Delivery> {
        Call::new(within(self.timeout, async {
            let replies = self.connection.retrying(|session| async move { session.replies().await }).await?;
            let pending = replies.expect_one();
            let mut request = pending.address(request.clone());
            if request.properties.expiration.is_none() {
                // The broker refuses more than ten years.
                request = request.with_expiration(self.timeout.min(Duration::from_millis(u32::MAX.into())));
            }
            let route = Route::to_queue(&self.queue);
            let confirm = route.start(&replies.channel, &request).await?;
            route.verdict(confirm.await.map_err(unknown_if_cut_off)?)?;
            let reply = pending.receive().await.map_err(unknown_if_cut_off)?;
            match reply.header(ERROR) {
                Some(words) => Err(AmqpErrorKind::Remote.because(words.as_str().unwrap_or_default())),
                None => Ok(reply),
            }
        }))
    }

    /// Answers requests, through any outage, until the connection is [closed](Connection::close) or access is refused.
    ///
    /// If the handler fails or panics, the reply is empty, and has the error's words in `x-lagomorph-error`.
    pub fn serve<'a>(&'a self, handler: impl Handler<Message> + 'a) -> Call<'a, ()> {
        Call::new(async move {
            let _serving = self.connection.begin_serving().await;
            let source = Source {
                queue: self.queue.clone(),
                companions: Vec::new(),
                handlers: self.concurrency,
                prefetch: Some(self.concurrency),
            };
            let inbox = Inbox::open(&self.connection, source).await?;
            let requests = stream::try_unfold(inbox, |mut inbox| async {
                let request = self.connection.unless_closing(inbox.next()).await.transpose()?;
                Ok(request.map(|request| (request, inbox)))
            });
            let handler = &handler;
            let answer = |request| async move {
                if let Err(error) = self.answer(request, handler).await {
                    tracing::warn!(
                        queue = self.queue.name,
                        %error,
                        "cannot send the reply to a request, or acknowledge the request; its caller may time out"
                    );
                }
                Ok(())
            };
            requests.boxed().try_for_each_concurrent(usize::from(self.concurrency), answer).await
        })
    }

    async fn answer(&self, request: Taken, handler: &impl Handler<Message>) -> Result<()> {
        if !request.acker.is_held() {
            // Its queue has taken it back, and delivers it again.
            return Ok(());
        }
        if self.queue.no_ack {
            request.acker.settle(Settlement::Ack)?;
        }
        let outcome = handler::attempt(handler, &request.delivery).await;
        let replied = self.reply(&request.delivery, outcome).await;
        request.acker.settle(Settlement::Ack)?;
        replied
    }

    async fn reply(&self, request: &Delivery, outcome: Result<Message, String>) -> Result<()> {
        let Some(caller) = &request.properties.reply_to else { return Ok(()) };
        let mut reply = match outcome {
            Ok(Message { fault: Some(fault), .. }) => error_reply(&fault.to_string()),
            Ok(reply) => reply,
            Err(words) => error_reply(&words),
        };
        if let Some(id) = &request.properties.correlation_id {
            reply.properties.correlation_id = Some(id.clone());
        }
        let route = Route { mandatory: false, ..Route::mandatory("", caller.as_bytes()) };
        self.connection.live_session().await?.publish(route, &[reply]).await
    }
}

fn error_reply(words: &str) -> Message {
    Message::default().with_header(ERROR, &words[..words.floor_char_boundary(LONGEST_ERROR)])
}
