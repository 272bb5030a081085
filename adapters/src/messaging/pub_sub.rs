//! Publish and subscribe: each subscriber has a queue of its own on one exchange.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::{Stream, StreamExt};
use lagomorph_core::api::ExchangeType;
use lagomorph_core::declare::{Binding, Exchange, Queue};
use lagomorph_core::{Error, Result};
use smol::channel::{Receiver, Sender};

use super::inbox::{Inbox, Source};
use super::readiness::{Readiness, Reporter};
use crate::amqp::delivery::Taken;
use crate::amqp::{Call, Connection, Delivery, Message, Route, gravest};
use crate::channel::Settlement;

const PREFETCH: u16 = 256;

/// Gives each message to everybody who is subscribed at that time.
///
/// A subscriber misses what is published while it is away. For one that must not, bind a durable queue to the exchange
/// and serve it as [`Commands`](super::Commands).
///
/// ```no_run
/// # async fn run(connection: lagomorph::amqp::Connection) -> lagomorph::Result<()> {
/// let news = connection.pub_sub("news");
/// let subscription = news.subscribe().await?;
/// news.publish(&lagomorph::amqp::Message::new("open")).await?;
/// while let Some(delivery) = subscription.receive().await? {
///     println!("{} bytes", delivery.body().len());
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct PubSub {
    connection: Connection,
    exchange: Arc<Exchange>,
}

/// One subscriber's messages, which it also gives as a `Stream`. Dropping it unsubscribes.
pub struct Subscription {
    messages: Pin<Box<Receiver<Result<Taken>>>>,
    readiness: Readiness,
    _forwarding: smol::Task<()>,
}

impl Connection {
    /// Publishes and subscribes over the durable fanout exchange of this name. One that exists is used as it is.
    pub fn pub_sub(&self, exchange: impl AsRef<str>) -> PubSub {
        self.pub_sub_on(Exchange::fanout(exchange.as_ref()))
    }

    /// The same over a topic exchange, where a message has a key and a subscriber has patterns.
    ///
    /// ```no_run
    /// # async fn run(connection: lagomorph::amqp::Connection) -> lagomorph::Result<()> {
    /// let events = connection.topics("events");
    /// let payments = events.subscribe_to("order.*.paid").await?;
    /// events.publish_with_key("order.eu.paid", lagomorph::amqp::Message::new("7")).await?;
    /// println!("{:?}", payments.receive().await?);
    /// # Ok(()) }
    /// ```
    pub fn topics(&self, exchange: impl AsRef<str>) -> PubSub {
        self.pub_sub_on(Exchange::topic(exchange.as_ref()))
    }

    /// The same over any exchange.
    ///
    /// A subscriber with no pattern gets every key from a topic exchange. A direct one has no binding for that, and gives it the empty key.
    pub fn pub_sub_on(&self, exchange: Exchange) -> PubSub {
        PubSub { connection: self.clone(), exchange: Arc::new(exchange) }
    }
}

impl PubSub {
    /// Publishes with the empty routing key, and waits for the broker's confirm. Having no subscriber is no error.
    pub fn publish<'a>(&self, message: impl AsRef<Message> + Send + 'a) -> Call<'a, ()> {
        self.publish_with_key("", message)
    }

    /// The same with a routing key.
    pub fn publish_with_key<'a>(
        &self,
        key: impl AsRef<str> + Send + 'a,
        message: impl AsRef<Message> + Send + 'a,
    ) -> Call<'a, ()> {
        let Self { connection, exchange } = self.clone();
        Call::new(async move {
            let route = Route { mandatory: false, ..Route::mandatory(&exchange.name, key.as_ref()) };
            gravest(connection.publish_to(&exchange, route.for_each([message.as_ref()])).await?)
        })
    }

    /// Subscribes to all that is published once this has returned.
    pub fn subscribe(&self) -> Call<'static, Subscription> {
        // An exchange that exists may have any type, so the queue is bound with both `""` and `#`. It gets one copy.
        Call::new(self.clone().open(vec![String::new(), "#".into()]))
    }

    /// Subscribes to the keys that match a pattern, such as `order.*.paid` or `audit.#`, from when this returns.
    pub fn subscribe_to(&self, pattern: impl AsRef<str>) -> Call<'static, Subscription> {
        self.subscribe_to_any([pattern])
    }

    /// The same for several patterns. A message that matches more than one comes once.
    pub fn subscribe_to_any(&self, patterns: impl IntoIterator<Item: AsRef<str>>) -> Call<'static, Subscription> {
        let patterns: Vec<_> = patterns.into_iter().map(|pattern| pattern.as_ref().to_owned()).collect();
        let topics = self.clone();
        Call::new(async move {
            let Exchange { name, kind, .. } = topics.exchange.as_ref();
            if matches!(kind, ExchangeType::Fanout | ExchangeType::Headers) {
                let kind = kind.as_str();
                let problem = format!("{name:?} is a {kind} exchange, which ignores patterns; use `topics`");
                return Err(Error::InvalidInput(problem));
            }
            if patterns.is_empty() {
                return Err(Error::InvalidInput("a subscription with no pattern would get nothing".into()));
            }
            topics.open(patterns).await
        })
    }

    async fn open(self, keys: Vec<String>) -> Result<Subscription> {
        let mut queue = Queue::server_named().auto_delete();
        for key in keys {
            queue = queue.binding(Binding::new(self.exchange.as_ref(), key));
        }
        let source = Source { queue, companions: Vec::new(), handlers: 1, prefetch: Some(PREFETCH) };
        let inbox = Inbox::open(&self.connection, source.into(), Reporter::default()).await?;
        // The prefetch is what bounds this, since a message is acknowledged only when the subscriber takes it.
        let (sender, messages) = smol::channel::unbounded();
        let readiness = inbox.readiness();
        Ok(Subscription { messages: Box::pin(messages), readiness, _forwarding: smol::spawn(forward(inbox, sender)) })
    }
}

/// Runs by itself, so that a subscription comes back after an outage even while nobody waits for a message.
async fn forward(mut inbox: Inbox, messages: Sender<Result<Taken>>) {
    let connection = inbox.connection().clone();
    let forwarding = async { while !inbox.has_stopped() && messages.send(inbox.next().await).await.is_ok() {} };
    smol::future::or(connection.closing(), forwarding).await;
}

fn accept(next: Result<Taken>) -> Result<Delivery> {
    let Taken { delivery, acker } = next?;
    // This only opens the prefetch window, so it matters to no channel that has closed.
    drop(acker.settle(Settlement::Ack));
    Ok(delivery)
}

impl Subscription {
    /// Waits for the next message, through any outage. `None` means that the connection was closed.
    ///
    /// Giving up on the wait loses nothing.
    pub fn receive(&self) -> Call<'_, Option<Delivery>> {
        Call::new(async { self.messages.recv().await.ok().map(accept).transpose() })
    }

    /// Says whether it gets what is published now. It does from the start, and again after each outage.
    pub fn readiness(&self) -> Readiness {
        self.readiness.clone()
    }
}

impl Stream for Subscription {
    type Item = Result<Delivery>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.messages.poll_next_unpin(context).map(|next| next.map(accept))
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").field("readiness", &self.readiness).finish_non_exhaustive()
    }
}
