//! A message on its way in or out, and what becomes of it.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_channel::oneshot;
use lagomorph_core::Result;
use lagomorph_core::error::AmqpErrorKind;

use super::codec::ShortBytes;
use super::properties::Properties;

/// A message, and where it goes.
pub struct Publish<'a> {
    pub exchange: &'a ShortBytes,
    pub routing_key: &'a ShortBytes,
    /// Whether it comes back if it reaches no queue.
    pub mandatory: bool,
    pub properties: &'a Properties,
    pub body: &'a [u8],
}

/// What the broker has done with a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Confirmed,
    /// It reached no queue.
    Returned,
    /// A queue refused it.
    Nacked,
}

/// The verdict on a publish. It is an error if the channel ends first.
#[must_use]
pub enum Confirm {
    Known(Verdict),
    Awaited(oneshot::Receiver<Result<Verdict>>),
}

impl Future for Confirm {
    type Output = Result<Verdict>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let cut_off = |_| Err(AmqpErrorKind::Connection.because("the channel ended before a publish was confirmed"));
        match self.get_mut() {
            Self::Known(verdict) => Poll::Ready(Ok(*verdict)),
            Self::Awaited(verdict) => Pin::new(verdict).poll(context).map(|sent| sent.unwrap_or_else(cut_off)),
        }
    }
}

/// A whole message from a queue.
pub struct Arrival {
    /// The number by which its channel settles it.
    pub tag: u64,
    pub redelivered: bool,
    pub exchange: ShortBytes,
    pub routing_key: ShortBytes,
    pub properties: Properties,
    pub body: Vec<u8>,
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
