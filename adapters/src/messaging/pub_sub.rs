//! Publish and subscribe: each subscriber has a queue of its own on one exchange.

use lagomorph_core::Result;
use lagomorph_core::declare::{Binding, Exchange, Queue};
use smol::channel::{Receiver, Sender};

use super::inbox::{Inbox, Source};
use crate::amqp::{Call, Connection, Delivery, Message, Route};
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
    exchange: Exchange,
}

/// One subscriber's messages. Dropping it unsubscribes.
#[derive(Debug)]
pub struct Subscription {
    messages: Receiver<Result<Delivery>>,
    _forwarding: smol::Task<()>,
}

impl Connection {
    /// Publishes and subscribes over the durable fanout exchange of this name. One that exists is used as it is.
    pub fn pub_sub(&self, exchange: &str) -> PubSub {
        self.pub_sub_on(Exchange::fanout(exchange))
    }

    /// The same over any exchange. Messages are published with the empty routing key.
    ///
    /// A subscriber gets every key from a topic exchange. A direct one has no binding for that, and gives it the empty key.
    pub fn pub_sub_on(&self, exchange: Exchange) -> PubSub {
        PubSub { connection: self.clone(), exchange }
    }
}

impl PubSub {
    /// Publishes, and waits for the broker's confirm. Having no subscriber is no error.
    pub fn publish<'a>(&'a self, message: &'a Message) -> Call<'a, ()> {
        let route = Route { mandatory: false, ..Route::mandatory(&self.exchange.name, "") };
        Call::new(self.connection.publish_to(&self.exchange, route, message))
    }

    /// Subscribes to all that is published once this has returned.
    pub fn subscribe(&self) -> Call<'_, Subscription> {
        // An exchange that exists may have any type, so the queue is bound with both `""` and `#`. It gets one copy.
        let every_topic = Binding::new(&self.exchange, "#");
        let queue = Queue::server_named().auto_delete().exchange(&self.exchange).binding(every_topic);
        let source = Source { queue, companions: Vec::new(), handlers: 1, prefetch: Some(PREFETCH) };
        Call::new(async {
            let inbox = Inbox::open(&self.connection, source).await?;
            let (sender, messages) = smol::channel::bounded(1);
            Ok(Subscription { messages, _forwarding: smol::spawn(forward(self.connection.clone(), inbox, sender)) })
        })
    }
}

/// Runs by itself, so that a subscription comes back after an outage even while nobody waits for a message.
async fn forward(connection: Connection, mut inbox: Inbox, messages: Sender<Result<Delivery>>) {
    while let Some(next) = connection.unless_closing(inbox.next()).await {
        let has_failed = next.is_err();
        if let Ok(taken) = &next {
            // This only opens the prefetch window, so it matters to no channel that has closed.
            drop(taken.acker.settle(Settlement::Ack));
        }
        if messages.send(next.map(|taken| taken.delivery)).await.is_err() || has_failed {
            break;
        }
    }
}

impl Subscription {
    /// Waits for the next message, through any outage. `None` means that the connection was closed.
    ///
    /// Giving up on the wait loses nothing.
    pub fn receive(&self) -> Call<'_, Option<Delivery>> {
        Call::new(async { self.messages.recv().await.ok().transpose() })
    }
}
