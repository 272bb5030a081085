//! Taking messages from a queue, and giving back in order those that were not acknowledged.
//!
//! A classic queue is read with `basic.get`, since a consumer that leaves would delete an auto-delete queue. A quorum
//! queue would take such messages back in any order, so there each batch is read by a short-lived consumer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use lagomorph_core::Result;
use lagomorph_core::dead_letter::{DeliveryLimit, Occupancy, ReturnsLeft};
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::migrate::MOST_IN_HAND;

use super::anchor::Anchors;
use super::occupancy::{occupancy, pause};
use crate::amqp::delivery::Taken;
use crate::amqp::{Delivery, Session};
use crate::channel::{Acker, Channel, Consumer, Received, Table};

/// The most messages in hand at once, and so the most that a kill duplicates.
pub(crate) const LARGEST_BATCH: usize = MOST_IN_HAND as usize;
pub(crate) const BATCH_BYTES: usize = 4 << 20;
/// This many requests for a message are on their way at once, so that each does not cost a round trip.
const GETS_AT_ONCE: usize = 25;
/// When a channel closes, RabbitMQ 3.13 takes back what its consumers hold in the order of their tags, up to this many.
const MOST_HOLDERS_ON_A_CHANNEL: u64 = 32;
/// After this long with no message, a consumer asks whether the queue has any left.
const IDLE: Duration = Duration::from_millis(250);
/// How long to wait for counts that other clients may keep from ever being reached.
const PATIENCE: Duration = Duration::from_secs(5);

/// A message in hand, and how often it can still go back to its queue. It does go back unless it is acknowledged.
pub(crate) struct InHand {
    pub delivery: Delivery,
    pub acker: Acker,
    pub returns_left: ReturnsLeft,
}

/// One queue, while it is being read.
pub(crate) struct Source {
    session: Arc<Session>,
    queue: String,
    is_quorum: bool,
    delivery_limit: DeliveryLimit,
    at_start: Occupancy,
    /// The channels that have no room for more holders, oldest first.
    full_channels: Vec<Holding>,
    current: Holding,
    anchors: Option<Anchors>,
    /// The ackers of the latest batch, which may not be settled yet.
    ackers: Vec<Acker>,
    has_acknowledged: bool,
    next_batch_size: usize,
}

/// A channel, and what goes back when it closes.
struct Holding {
    channel: Channel,
    messages: u64,
    /// The batches that those are in. To a quorum queue, each is a consumer.
    holders: u64,
    anchor: Option<Consumer>,
}

impl Holding {
    async fn open(session: &Session) -> Result<Self> {
        Ok(Self { channel: session.channel().await?, messages: 0, holders: 0, anchor: None })
    }

    /// Fails if what it held has gone back, since that would be read a second time.
    fn check(&self) -> Result<()> {
        if self.channel.is_open() || self.messages == 0 {
            return Ok(());
        }
        Err(AmqpErrorKind::Timeout.because(
            "the messages that were held have gone back to the queue, as they do when the connection breaks or at the \
             consumer timeout. To hold them for longer, the user needs the rights to configure and read \
             `lagomorph.renew.*`, and to write to `amq.default`",
        ))
    }
}

impl Source {
    pub async fn open(session: Arc<Session>, queue: &str, is_quorum: bool, limit: DeliveryLimit) -> Result<Self> {
        Ok(Self {
            at_start: occupancy(&session, queue).await?,
            current: Holding::open(&session).await?,
            session,
            queue: queue.to_owned(),
            is_quorum,
            delivery_limit: limit,
            full_channels: Vec::new(),
            anchors: None,
            ackers: Vec::new(),
            has_acknowledged: false,
            // Nothing is known yet of how large the messages are, or how near their limit.
            next_batch_size: 1,
        })
    }

    /// Has what is held outlast the consumer timeout, if the broker lets it. It must come before the first batch.
    pub async fn anchor_with(&mut self, anchors: Anchors) -> Result<()> {
        self.anchors = Some(anchors);
        self.anchor().await
    }

    async fn anchor(&mut self) -> Result<()> {
        let Some(anchors) = &self.anchors else { return Ok(()) };
        match anchors.anchor(&self.current.channel).await {
            Ok(anchor) => self.current.anchor = anchor,
            // Most runs end long before the timeout, so a user who may only read goes on.
            Err(error) => {
                tracing::info!(%error, "messages can be held only until the consumer timeout");
                self.anchors = None;
                self.current = Holding::open(&self.session).await?;
            }
        }
        Ok(())
    }

    pub fn is_quorum(&self) -> bool {
        self.is_quorum
    }

    /// The ready messages at the start.
    pub fn ready(&self) -> u64 {
        self.at_start.ready
    }

    /// The next messages, up to `most`, or none if the queue is empty. What is left of the last batch is now held.
    pub async fn take(&mut self, most: usize) -> Result<Vec<InHand>> {
        self.count_what_is_held();
        self.full_channels.iter().chain([&self.current]).try_for_each(Holding::check)?;
        if self.needs_next_channel() {
            let next = Holding::open(&self.session).await?;
            self.full_channels.push(std::mem::replace(&mut self.current, next));
            self.anchor().await?;
        }
        let size = self.next_batch_size.min(most).max(1);
        let received = if self.is_quorum { self.consume(size).await? } else { self.get(size).await? };
        let batch: Vec<_> = received.into_iter().map(|message| self.in_hand(message)).collect();
        self.ackers = batch.iter().map(|taken| taken.acker.clone()).collect();
        self.next_batch_size = size_after(&batch);
        Ok(batch)
    }

    fn needs_next_channel(&self) -> bool {
        // For each acknowledgement the broker searches all that the channel holds, so a classic queue needs this too.
        let must_stay_short = self.is_quorum || self.has_acknowledged;
        // With no channel to spare, going on is worth more than speed, or the order in which the rest goes back.
        let has_one_to_spare = self.full_channels.len() < usize::from(self.session.link.channel_max() / 2);
        must_stay_short && has_one_to_spare && self.current.holders >= MOST_HOLDERS_ON_A_CHANNEL
    }

    fn in_hand(&self, received: Received) -> InHand {
        let Taken { delivery, acker } = received.into();
        // On a first delivery, a count of returns is only a header that the message brought along.
        let returns = if delivery.redelivered() { delivery.returns() } else { 0 };
        InHand { delivery, acker, returns_left: ReturnsLeft::new(self.delivery_limit, returns) }
    }

    async fn get(&self, size: usize) -> Result<Vec<Received>> {
        let mut batch = Vec::new();
        let mut bytes = 0;
        while batch.len() < size && bytes < BATCH_BYTES {
            let asked = GETS_AT_ONCE.min(size - batch.len());
            let gets = (0..asked).map(|_| self.current.channel.get(&self.queue));
            let got: Vec<_> = self.session.in_time(try_join_all(gets)).await?.into_iter().flatten().collect();
            let has_run_dry = got.len() < asked;
            bytes += got.iter().map(|received| received.arrival.body.len()).sum::<usize>();
            batch.extend(got);
            if has_run_dry {
                break;
            }
        }
        Ok(batch)
    }

    /// The prefetch is the size of the batch, so no message is sent that is not looked at.
    async fn consume(&self, size: usize) -> Result<Vec<Received>> {
        let channel = &self.current.channel;
        let no_ack = false;
        self.session.in_time(channel.set_prefetch(u16::try_from(size).unwrap_or(u16::MAX))).await?;
        let mut consumer = self.session.in_time(channel.consume(&self.queue, no_ack, &Table::default())).await?;
        let mut batch = Vec::new();
        while batch.len() < size {
            match self.next_of(&mut consumer).await {
                Ok(Some(received)) => batch.push(received),
                Err(error) if batch.is_empty() => return Err(error),
                // What is in hand must be looked after, and the next batch will meet the error again.
                Ok(None) | Err(_) => break,
            }
        }
        // Dropping the consumer cancels it. If it still has credit, more may come before the broker hears of that.
        if batch.len() < size {
            self.session.in_time(consumer.cancel()).await?;
            while let Some(received) = consumer.next().await? {
                batch.push(received);
            }
        }
        Ok(batch)
    }

    /// The consumer's next message, or `None` once the queue is empty.
    async fn next_of(&self, consumer: &mut Consumer) -> Result<Option<Received>> {
        let start = Instant::now();
        let mut was_empty = false;
        while start.elapsed() < self.session.timeout {
            let idle = async {
                smol::Timer::after(IDLE).await;
                None
            };
            if let Some(next) = smol::future::or(async { Some(consumer.next().await) }, idle).await {
                return next;
            }
            // The last messages may be on their way, so one empty count is not enough.
            if was_empty {
                return Ok(None);
            }
            was_empty = occupancy(&self.session, &self.queue).await?.ready == 0;
        }
        let queue = &self.queue;
        Err(AmqpErrorKind::Timeout.because(format_args!(
            "{queue:?} gives its messages to another consumer first; stop that consumer, and try again"
        )))
    }

    fn count_what_is_held(&mut self) {
        let batch = std::mem::take(&mut self.ackers);
        let held = batch.iter().filter(|acker| acker.leave()).count();
        self.has_acknowledged |= held < batch.len();
        self.current.messages += held as u64;
        self.current.holders += u64::from(held > 0);
    }

    /// Gives back what is held, and returns once the queue has it.
    pub async fn close(mut self) -> Result<()> {
        self.count_what_is_held();
        let mut holdings: Vec<_> = self.full_channels.iter().chain([&self.current]).collect();
        if self.is_quorum && self.has_acknowledged {
            // A channel saves up acknowledgements for a busy quorum queue, and closing it would drop them.
            let holders: u64 = holdings.iter().map(|holding| holding.holders).sum();
            self.wait_until(|now| now.consumers <= self.at_start.consumers + holders).await?;
        }
        if !self.is_quorum && self.at_start.consumers == 0 {
            // A classic queue finds each message's old place by a search from its front, so this order is the quickest.
            holdings.reverse();
        }
        for holding in holdings {
            self.give_back(holding).await?;
        }
        Ok(())
    }

    /// Closes a channel, and waits until its messages are back, since a quorum queue hears of the close only later.
    async fn give_back(&self, holding: &Holding) -> Result<()> {
        if holding.messages == 0 {
            return self.session.farewell(holding.channel.close()).await;
        }
        let before = occupancy(&self.session, &self.queue).await?;
        self.session.farewell(holding.channel.close()).await?;
        // Only a quorum queue counts holders. Others may consume what comes back, so its depth alone does not tell.
        let counts_holders = before.consumers >= holding.holders && self.is_quorum;
        self.wait_until(|now| {
            let are_ready = now.ready >= before.ready + holding.messages;
            let have_left = counts_holders && now.consumers <= before.consumers - holding.holders;
            // A classic queue has taken them back by the time that it answers.
            are_ready || have_left || (!self.is_quorum && now.consumers <= self.at_start.consumers)
        })
        .await
    }

    async fn wait_until(&self, is_done: impl Fn(Occupancy) -> bool) -> Result<()> {
        let mut waited = Duration::ZERO;
        while waited < PATIENCE && !is_done(occupancy(&self.session, &self.queue).await?) {
            // The time that the queue takes to answer does not count, since then it is busy with the messages.
            let start = Instant::now();
            pause().await;
            waited += start.elapsed();
        }
        Ok(())
    }
}

/// Batches double while their messages are small, and far from the delivery limit.
fn size_after(batch: &[InHand]) -> usize {
    if batch.iter().any(|taken| taken.returns_left.are_few()) {
        return 1;
    }
    let largest_body = batch.iter().map(|taken| taken.delivery.body().len()).max().unwrap_or_default();
    (batch.len() * 2).min(LARGEST_BATCH).min(BATCH_BYTES / largest_body.max(1))
}
