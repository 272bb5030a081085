//! The handles through which messaging uses a channel of any transport.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_channel::mpsc;
use futures_util::StreamExt;
use lagomorph_core::Result;
use lagomorph_core::api::Binding;

use super::content::{Arrival, Settlement};
use super::operations::{ConsumerId, Operations, Subscriber};
use super::table::Table;

/// A channel with confirms on. Clones share it, and it closes when the last is dropped.
#[derive(Clone)]
pub struct Channel(Arc<dyn Operations>);

/// A message from a queue, with the means to settle it.
pub struct Received {
    pub arrival: Arrival,
    pub acker: Acker,
}

/// Settles one message. It keeps the channel open, and a message that is never settled goes back when that closes.
#[derive(Clone)]
pub struct Acker {
    channel: Channel,
    tag: u64,
}

/// The messages that a queue pushes. Dropping it cancels it.
pub struct Consumer {
    channel: Channel,
    id: ConsumerId,
    arrivals: mpsc::UnboundedReceiver<Arrival>,
}

impl Channel {
    pub fn new(operations: impl Operations + 'static) -> Self {
        Self(Arc::new(operations))
    }

    pub fn is_open(&self) -> bool {
        self.check_open().is_ok()
    }

    pub async fn bind(&self, binding: &Binding) -> Result<()> {
        self.bind_with(binding, &Table::from_json(&binding.arguments)?).await
    }

    /// Takes one message, if the queue has one ready.
    pub async fn get(&self, queue: &str) -> Result<Option<Received>> {
        Ok(self.take_one(queue).await?.map(|arrival| self.received(arrival)))
    }

    /// Starts a consumer. With `no_ack`, messages leave the queue as they are sent.
    pub async fn consume(&self, queue: &str, no_ack: bool, arguments: &Table) -> Result<Consumer> {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let id = ConsumerId(STARTED.fetch_add(1, Ordering::Relaxed));
        let (sender, arrivals) = mpsc::unbounded();
        // It is made first, so that giving up half way cancels it.
        let consumer = Consumer { channel: self.clone(), id, arrivals };
        self.subscribe(queue, Subscriber { id, no_ack, arrivals: sender }, arguments).await?;
        Ok(consumer)
    }

    /// Acknowledges messages that came on this channel, at less cost to the broker than one by one.
    pub fn acknowledge_all(&self, ackers: &[Acker]) -> Result<()> {
        self.acknowledge_many(ackers.iter().map(|acker| acker.tag).collect())
    }

    fn received(&self, arrival: Arrival) -> Received {
        Received { acker: Acker { channel: self.clone(), tag: arrival.tag }, arrival }
    }
}

impl Deref for Channel {
    type Target = dyn Operations;

    fn deref(&self) -> &Self::Target {
        self.0.as_ref()
    }
}

impl Consumer {
    /// The next message. Once all that came has been read, it is `None` after a cancel by either side, and an error if
    /// the channel has ended.
    pub async fn next(&mut self) -> Result<Option<Received>> {
        match self.arrivals.next().await {
            Some(arrival) => Ok(Some(self.channel.received(arrival))),
            None => self.channel.check_open().map(|()| None),
        }
    }

    /// Asks at once for no more messages. Those that have come by the time of the answer can be read and settled.
    pub fn cancel(&self) -> impl Future<Output = Result<()>> + use<> {
        self.channel.cancel(self.id)
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        drop(self.cancel());
    }
}

impl Acker {
    /// Whether the message is still to be settled here. It is not once its channel has closed.
    pub fn is_held(&self) -> bool {
        self.channel.holds(self.tag)
    }

    /// Leaves the message to go back when its channel closes, at no cost in memory. It is false if it was settled.
    pub fn leave(&self) -> bool {
        self.channel.leave(self.tag)
    }

    /// Puts the settlement on its way. The broker does not answer it. A second one does nothing.
    pub fn settle(&self, settlement: Settlement) -> Result<()> {
        self.channel.settle(self.tag, settlement)
    }
}
