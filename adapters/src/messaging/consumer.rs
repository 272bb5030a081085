//! A queue's messages as a stream, each to be acknowledged by hand.

use std::fmt;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt};
use lagomorph_core::Result;

use super::custody::Custody;
use super::inbox::Source;
use super::readiness::{Readiness, Reporter};
use crate::amqp::{Call, Connection, Unsettled};
use crate::lock::lock;

/// A `Stream` of a queue's messages, through any outage. Each stays in the queue until it is acknowledged.
///
/// It ends when the connection is closed, or after an error that lasts, such as refused access. Giving up on a wait
/// for the next message loses nothing. Dropping it, or closing the connection, gives back those not yet yielded.
///
/// ```no_run
/// # async fn run(connection: lagomorph::amqp::Connection) -> lagomorph::Result<()> {
/// use futures_util::TryStreamExt;
///
/// let mut orders = connection.commands("orders").prefetch(100).consume().await?;
/// while let Some(order) = orders.try_next().await? {
///     println!("{}", order.routing_key());
///     order.ack().await?;
/// }
/// # Ok(()) }
/// ```
#[must_use = "it consumes only for as long as it is kept"]
pub struct Consumer {
    /// It is gone once the stream has ended.
    inbox: Arc<Mutex<Option<Custody>>>,
    closing: BoxFuture<'static, ()>,
    readiness: Readiness,
    _ending: smol::Task<()>,
}

impl Consumer {
    pub(super) async fn open(connection: Connection, source: Source) -> Result<Self> {
        connection.live_session().await?;
        let inbox = Custody::open(&connection, Arc::new(source), Reporter::default()).await?;
        let readiness = inbox.readiness();
        let inbox = Arc::new(Mutex::new(Some(inbox)));
        let _ending = smol::spawn(end_at_closing(connection.clone(), Arc::downgrade(&inbox)));
        let closing = async move { connection.closing().await }.boxed();
        Ok(Self { inbox, closing, readiness, _ending })
    }

    /// Waits for the next message. `None` means that the stream has ended.
    pub fn receive(&mut self) -> Call<'_, Option<Unsettled>> {
        Call::new(async { self.next().await.transpose() })
    }

    /// Says whether it is subscribed. After an outage it subscribes again only while somebody waits for a message.
    pub fn readiness(&self) -> Readiness {
        self.readiness.clone()
    }
}

/// Runs by itself, since closing waits for the inbox to be given up, and nobody may be polling the stream.
async fn end_at_closing(connection: Connection, inbox: Weak<Mutex<Option<Custody>>>) {
    connection.closing().await;
    if let Some(inbox) = inbox.upgrade() {
        *lock(&inbox) = None;
    }
}

impl Stream for Consumer {
    type Item = Result<Unsettled>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let consumer = &mut *self;
        let mut kept = lock(&consumer.inbox);
        while let Some(inbox) = &mut *kept {
            if consumer.closing.poll_unpin(context).is_ready() {
                break;
            }
            // The inbox keeps its own progress, so its future need not be kept between polls.
            let next = ready!(pin!(inbox.next()).poll(context));
            match next {
                Ok(taken) if inbox.is_ours(&taken) => {
                    let no_ack = inbox.source().queue.no_ack;
                    return Poll::Ready(Some(Ok(Unsettled::consumed(taken, inbox.kind(), no_ack))));
                }
                Ok(_taken_back) => {}
                Err(error) => {
                    *kept = None;
                    return Poll::Ready(Some(Err(error)));
                }
            }
        }
        *kept = None;
        Poll::Ready(None)
    }
}

impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").field("readiness", &self.readiness).finish_non_exhaustive()
    }
}
