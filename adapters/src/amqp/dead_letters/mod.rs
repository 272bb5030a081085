//! Looking at dead letters and putting them back, without losing any.

mod reader;
mod replay;

use lagomorph_core::Result;
use lagomorph_core::dead_letter::{Death, DeliveryLimit};
use lagomorph_core::error::AmqpErrorKind;
use serde::Serialize;
use std::collections::BTreeMap;

use super::call::Call;
use super::connection::Connection;
use super::delivery::Delivery;
use reader::Reader;
pub use replay::{Candidate, Left, Replay, Replayed};

/// The dead letters in one queue, or those of them that pass the filters.
///
/// Every requeue counts toward a quorum queue's delivery limit. Unless the queue is known to have none, whatever would
/// requeue is [refused](AmqpErrorKind::WouldLoseMessages) before anything is fetched.
///
/// ```no_run
/// # async fn run(connection: lagomorph::amqp::Connection) -> lagomorph::Result<()> {
/// use lagomorph::dead_letter::DeliveryLimit;
///
/// // A classic queue has no delivery limit.
/// let letters = connection.dead_letters("dead", DeliveryLimit::Unlimited).origin("billing");
/// println!("{:?}", letters.peek().await?.counts);
/// println!("{:?}", letters.replay().run(|_| {}).await?.replayed);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct DeadLetters {
    connection: Connection,
    queue: String,
    delivery_limit: DeliveryLimit,
    origin: Option<String>,
    reason: Option<String>,
    limit: u64,
    force: bool,
}

/// What a [peek](DeadLetters::peek) saw.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Peeked {
    /// The ready messages in the queue.
    pub ready: u64,
    /// Those that passed the filters, up to the limit.
    pub messages: Vec<Delivery>,
    /// The same, counted, with the most common first.
    pub counts: Vec<Tally>,
}

/// How many messages died in one queue for one reason. Both are `None` for those with no history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// Their [origin](lagomorph_core::dead_letter::History::origin).
    pub origin: Option<String>,
    /// The reason for that death.
    pub reason: Option<String>,
    /// Their number.
    pub count: u64,
}

impl Connection {
    /// The dead letters in a queue. AMQP does not show its delivery limit; `Topology::delivery_limit` does.
    pub fn dead_letters(&self, queue: &str, delivery_limit: DeliveryLimit) -> DeadLetters {
        let (connection, queue) = (self.clone(), queue.to_owned());
        DeadLetters { connection, queue, delivery_limit, origin: None, reason: None, limit: u64::MAX, force: false }
    }
}

impl DeadLetters {
    /// Only those that came from this queue.
    pub fn origin(self, queue: impl Into<String>) -> Self {
        Self { origin: Some(queue.into()), ..self }
    }

    /// Only those that died there for this [reason](Death::reason).
    pub fn reason(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// At most this many.
    pub fn limit(self, limit: u64) -> Self {
        Self { limit, ..self }
    }

    /// Requeues in spite of a delivery limit. A message that may be close to it moves to the back instead.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Reads them, and leaves them in the queue.
    pub fn peek(&self) -> Call<'_, Peeked> {
        Call::new(async {
            self.may_requeue("a peek")?;
            let (mut reader, mut messages, mut counts) = (Reader::open(self).await?, Vec::new(), BTreeMap::new());
            while let Some(letter) = reader.next().await? {
                let (origin, reason) = letter.origin.clone().map(|death| (death.queue, death.reason)).unzip();
                *counts.entry((origin, reason)).or_default() += 1;
                reader.leave(&letter).await?;
                messages.push(letter.delivery);
            }
            let ready = reader.ready;
            reader.close().await?;
            let mut counts: Vec<_> =
                counts.into_iter().map(|((origin, reason), count)| Tally { origin, reason, count }).collect();
            counts.sort_by_key(|tally| std::cmp::Reverse(tally.count));
            Ok(Peeked { ready, messages, counts })
        })
    }

    fn selects(&self, origin: Option<&Death>) -> bool {
        let passes = |wanted: &Option<String>, own: Option<&String>| wanted.is_none() || wanted.as_ref() == own;
        passes(&self.origin, origin.map(|death| &death.queue))
            && passes(&self.reason, origin.map(|death| &death.reason))
    }

    fn may_requeue(&self, what: &str) -> Result<()> {
        let Self { queue, delivery_limit, force, .. } = self;
        if *force || *delivery_limit == DeliveryLimit::Unlimited {
            return Ok(());
        }
        Err(AmqpErrorKind::WouldLoseMessages.because(format_args!(
            "{queue:?} has {delivery_limit}, and {what} requeues messages, which counts toward it. To lift the limit, \
             set `delivery-limit` to -1 in the queue's policy (before RabbitMQ 4.0, remove it); a limit in an operator \
             policy or in the `x-delivery-limit` argument still holds"
        )))
    }
}
