//! Taking messages from a queue, and settling them.

use std::sync::atomic::{AtomicU64, Ordering};

use futures_channel::mpsc;
use futures_util::StreamExt;
use lagomorph_core::Result;

use super::channel::{Channel, reserved};
use super::channel_state::{Answer, Arrival};
use super::codec::{Encoder, ShortBytes};
use super::method::MethodId;
use super::table::Table;
use super::topology::{NO_WAIT, queue_name};

/// A message from a queue, with the means to settle it.
pub struct Received {
    pub arrival: Arrival,
    pub acker: Acker,
}

/// What becomes of a message that was received.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Settlement {
    Ack,
    /// It is dead-lettered, or dropped if its queue has no route for that.
    Reject,
    /// It goes back, which counts toward a quorum queue's delivery limit.
    Requeue,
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
    tag: ShortBytes,
    arrivals: mpsc::UnboundedReceiver<Arrival>,
}

impl Channel {
    /// Takes one message, if the queue has one ready.
    pub async fn get(&self, queue: &str) -> Result<Option<Received>> {
        let no_ack = false;
        match self.request(MethodId::BASIC_GET, reserved().short(&queue_name(queue)?).flags(&[no_ack])).await? {
            Answer::Message(arrival) => Ok(Some(self.received(*arrival))),
            _ => Ok(None),
        }
    }

    /// Sets how many unsettled messages each consumer that starts from now on may hold. Zero sets no limit.
    pub async fn set_prefetch(&self, messages: u16) -> Result<()> {
        let any_size = 0;
        let global = false;
        let arguments = Encoder::default().u32(any_size).u16(messages).flags(&[global]);
        self.request(MethodId::BASIC_QOS, arguments).await.map(drop)
    }

    /// Starts a consumer. With `no_ack`, messages leave the queue as they are sent.
    pub async fn consume(&self, queue: &str, no_ack: bool, arguments: &Table) -> Result<Consumer> {
        // A quorum queue of RabbitMQ 3.13 takes back what a channel's consumers hold in the order of their tags.
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let tag = ShortBytes::new(format!("lagomorph-{:016x}", STARTED.fetch_add(1, Ordering::Relaxed)))?;
        let no_local = false;
        let exclusive = false;
        let arguments = reserved()
            .short(&queue_name(queue)?)
            .short(&tag)
            .flags(&[no_local, no_ack, exclusive, NO_WAIT])
            .long(arguments.as_wire());
        let arrivals = self.state().subscribe(tag.clone(), no_ack);
        let consumer = Consumer { channel: self.clone(), tag, arrivals };
        self.request(MethodId::BASIC_CONSUME, arguments).await?;
        Ok(consumer)
    }

    /// Acknowledges messages that came on this channel, at less cost to the broker than one by one.
    pub fn acknowledge_all(&self, ackers: &[Acker]) -> Result<()> {
        self.state().acknowledge_all(ackers.iter().map(|acker| acker.tag).collect())
    }

    fn received(&self, arrival: Arrival) -> Received {
        Received { acker: Acker { channel: self.clone(), tag: arrival.tag }, arrival }
    }
}

impl Consumer {
    /// The next message. Once all that came has been read, it is `None` after a cancel by either side, and an error if
    /// the channel has ended.
    pub async fn next(&mut self) -> Result<Option<Received>> {
        match self.arrivals.next().await {
            Some(arrival) => Ok(Some(self.channel.received(arrival))),
            None => self.channel.state().check_open().map(|()| None),
        }
    }

    /// Asks at once for no more messages. Those that have come by the time of the answer can be read and settled.
    pub fn cancel(&self) -> impl Future<Output = Result<()>> + use<> {
        let answer =
            self.channel.request(MethodId::BASIC_CANCEL, Encoder::default().short(&self.tag).flags(&[NO_WAIT]));
        async { answer.await.map(drop) }
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        let is_running = self.channel.state().has_subscriber(&self.tag);
        if is_running {
            drop(self.cancel());
        }
    }
}

impl Acker {
    /// Whether the message is still to be settled here. It is not once its channel has closed.
    pub fn is_held(&self) -> bool {
        self.channel.state().holds(self.tag)
    }

    /// Leaves the message to go back when its channel closes, at no cost in memory. It is false if it was settled.
    pub fn leave(&self) -> bool {
        self.channel.state().forget(self.tag)
    }

    /// Puts the settlement in line to be written. The broker does not answer it. A second one does nothing.
    pub fn settle(&self, settlement: Settlement) -> Result<()> {
        let and_earlier = false;
        let id = if settlement == Settlement::Ack { MethodId::BASIC_ACK } else { MethodId::BASIC_NACK };
        let method = id.begin().u64(self.tag).flags(&[and_earlier, settlement == Settlement::Requeue]);
        self.channel.state().settle(self.tag, &method)
    }
}
