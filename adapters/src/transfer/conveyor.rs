//! Moving a whole queue at speed, ahead of its other consumers.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use lagomorph_core::Result;
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::migrate::{Moved, StretchEnd};
use smol::future::or;

use super::cargo::{Cargo, Packer};
use super::mover::Mover;
use super::occupancy::{occupancy, pause};
use super::source::LARGEST_BATCH;
use crate::amqp::Session;
use crate::amqp::delivery::Taken;
use crate::channel::{Acker, Channel, Confirm, Consumer, FieldValue, Received, Settlement, Table};

/// How long one stretch goes on while messages keep coming.
const STRETCH: Duration = Duration::from_millis(500);
/// After this long with no message, a stretch ends.
const DRY: Duration = Duration::from_millis(100);
/// The bodies in hand should weigh no more than this.
const MOST_BYTES_IN_HAND: usize = 16 << 20;
/// What is in hand is sent and acknowledged in this many bursts, so that both queues are at work at once.
const BURSTS: usize = 4;
/// How long to wait for a count of consumers that other clients may keep from being reached.
const PATIENCE: Duration = Duration::from_secs(1);

/// The most that one stretch may send.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    pub messages: u64,
    pub bytes: u64,
}

impl Allowance {
    pub const ANY: Self = Self { messages: u64::MAX, bytes: u64::MAX };

    /// It is false, and takes nothing, if there is not enough left.
    fn take(&mut self, cargo: &Cargo) -> bool {
        let fits = cargo.messages <= self.messages && cargo.bytes <= self.bytes;
        if fits {
            self.messages -= cargo.messages;
            self.bytes -= cargo.bytes;
        }
        fits
    }
}

/// A consumer with the highest priority. What it has not acknowledged goes back to the queue when it is dropped.
pub(crate) struct Conveyor {
    session: Arc<Session>,
    queue: String,
    channel: Channel,
    /// There is none while an exclusive consumer has the queue.
    consumer: Option<Consumer>,
    prefetch: usize,
    largest_body: usize,
    holds_bundles: bool,
    /// The queue's consumers before this one came.
    other_consumers: u64,
    /// What has come and is not packed yet, oldest first.
    waiting: VecDeque<Taken>,
    /// What is packed and not sent yet, or is to be sent again, oldest first.
    unsent: VecDeque<Cargo>,
    mover: Mover,
}

/// What one stretch has sent, until all of it is settled.
#[derive(Default)]
struct Stretch {
    moved: Moved,
    /// What awaits its confirm, oldest first.
    sent: VecDeque<Sent>,
    /// The originals whose copies have arrived, and that are not acknowledged yet.
    copied: Vec<Acker>,
    refused: Vec<Cargo>,
}

struct Sent {
    cargo: Cargo,
    confirm: Confirm,
}

impl Sent {
    async fn arrival(&mut self) -> Result<()> {
        self.cargo.parcel.arrival(&mut self.confirm).await
    }
}

enum Event {
    Came(Box<Received>),
    Cancelled,
    Verdict(Result<()>),
    Nothing,
}

impl Conveyor {
    pub async fn open(session: Arc<Session>, queue: &str) -> Result<Self> {
        Ok(Self {
            other_consumers: occupancy(&session, queue).await?.consumers,
            channel: session.channel().await?,
            mover: Mover::new(session.clone()),
            session,
            queue: queue.to_owned(),
            consumer: None,
            // Nothing is known yet of how large the messages are.
            prefetch: 1,
            largest_body: 0,
            holds_bundles: false,
            waiting: VecDeque::new(),
            unsent: VecDeque::new(),
        })
    }

    pub fn queue(&self) -> &str {
        &self.queue
    }

    /// Sends messages on for one stretch, in their order.
    pub async fn run(&mut self, mut allowance: Allowance, packer: &mut impl Packer) -> Result<Moved> {
        let start = Instant::now();
        let mut stretch = Stretch::default();
        self.holds_bundles = packer.unpacks_bundles();
        while start.elapsed() < STRETCH && stretch.moved.end == StretchEnd::TimeUp {
            if !self.unsent.is_empty() {
                self.send_a_burst(&mut allowance, &mut stretch).await?;
            } else if self.await_a_burst(&mut stretch).await? {
                self.pack_a_burst(packer, &mut stretch.moved)?;
            } else {
                stretch.moved.end = StretchEnd::RanDry;
            }
        }
        self.settle_all(&mut stretch).await?;
        for cargo in stretch.refused.into_iter().rev() {
            self.unsent.push_front(cargo);
            self.mover.change_channel();
            stretch.moved.end = StretchEnd::HeldUp;
        }
        Ok(Moved { elapsed: start.elapsed(), ..stretch.moved })
    }

    fn burst_size(&self) -> usize {
        (self.prefetch / BURSTS).max(1)
    }

    fn pack_a_burst(&mut self, packer: &mut impl Packer, moved: &mut Moved) -> Result<()> {
        let mut burst = Vec::new();
        let mut originals = 0;
        while originals < self.burst_size()
            && let Some(Taken { delivery, acker }) = self.waiting.pop_front()
        {
            originals += 1;
            let copies = packer.pack(&delivery)?;
            if copies.is_empty() {
                acker.settle(Settlement::Ack)?;
                moved.messages += 1;
            }
            burst.extend(Cargo::replacing(acker, copies));
        }
        self.unsent.extend(match packer.bundler() {
            Some(signer) => Cargo::bundled(burst, signer)?,
            None => burst,
        });
        Ok(())
    }

    async fn send_a_burst(&mut self, allowance: &mut Allowance, stretch: &mut Stretch) -> Result<()> {
        let _burst = self.session.link.burst();
        while stretch.refused.is_empty()
            && let Some(cargo) = self.unsent.pop_front_if(|next| allowance.take(next))
        {
            let confirm = self.mover.send(&cargo.parcel).await?;
            stretch.sent.push_back(Sent { cargo, confirm });
        }
        if !self.unsent.is_empty() {
            stretch.moved.end = StretchEnd::HeldUp;
        }
        Ok(())
    }

    async fn settle_all(&mut self, stretch: &mut Stretch) -> Result<()> {
        while let Some(oldest) = stretch.sent.front_mut() {
            let verdict = self.session.in_time(oldest.arrival()).await;
            self.settle(verdict, stretch)?;
        }
        Ok(())
    }

    /// Acts on the verdict for the oldest copy, and on those that have come for the copies behind it.
    fn settle(&self, for_the_oldest: Result<()>, stretch: &mut Stretch) -> Result<()> {
        let mut failure = Ok(());
        let mut next = Some(for_the_oldest);
        while let Some(verdict) = next
            && let Some(Sent { cargo, .. }) = stretch.sent.pop_front()
        {
            match verdict {
                Ok(()) => {
                    stretch.moved.messages += cargo.messages;
                    stretch.moved.bytes += cargo.bytes;
                    stretch.copied.extend(cargo.arrive());
                }
                // Another publisher can take the room that was counted on.
                Err(error) if error.amqp_kind() == Some(AmqpErrorKind::Nacked) => {
                    stretch.refused.push(cargo);
                    stretch.moved.end = StretchEnd::HeldUp;
                }
                Err(error) => {
                    // It is kept, or else the last of its fellows to arrive would have their original acknowledged.
                    stretch.refused.push(cargo);
                    failure = failure.and(Err(error));
                }
            }
            next = stretch.sent.front_mut().and_then(|copy| copy.arrival().now_or_never());
        }
        if stretch.copied.len() < self.burst_size() && !stretch.sent.is_empty() && failure.is_ok() {
            return Ok(());
        }
        failure.and(self.channel.acknowledge_all(&std::mem::take(&mut stretch.copied)))
    }

    /// Acknowledges what is confirmed meanwhile. It is false if no message comes, although there is room for one.
    ///
    /// Fewer messages than a burst wait only while copies are on their way, so the last ones are not held up.
    async fn await_a_burst(&mut self, stretch: &mut Stretch) -> Result<bool> {
        if self.waiting.is_empty() && (self.consumer.is_none() || self.prefetch != self.fitting_prefetch()) {
            // The old consumer's messages must be settled first, or else more than one prefetch would be in hand.
            self.unsubscribe().await?;
            if self.waiting.is_empty() {
                self.settle_all(stretch).await?;
                self.subscribe().await?;
            }
        }
        while self.waiting.is_empty() || (self.waiting.len() < self.burst_size() && !stretch.sent.is_empty()) {
            match self.next_event(&mut stretch.sent).await? {
                Event::Came(received) => self.take(*received),
                Event::Cancelled => self.consumer = None,
                Event::Verdict(verdict) => self.settle(verdict, stretch)?,
                Event::Nothing => return Ok(false),
            }
        }
        Ok(true)
    }

    async fn next_event(&mut self, sent: &mut VecDeque<Sent>) -> Result<Event> {
        let consumer = self.consumer.as_mut();
        let arrival = async {
            let Some(consumer) = consumer else { return std::future::pending().await };
            match consumer.next().await? {
                Some(received) => Ok(Event::Came(Box::new(received))),
                None => Ok(Event::Cancelled),
            }
        };
        match sent.front_mut() {
            Some(oldest) => {
                let confirm = oldest.arrival().map(|verdict| Ok(Event::Verdict(verdict)));
                self.session.in_time(or(confirm, arrival)).await
            }
            None => or(arrival, smol::Timer::after(DRY).map(|_| Ok(Event::Nothing))).await,
        }
    }

    fn take(&mut self, received: Received) {
        let taken = Taken::from(received);
        self.largest_body = self.largest_body.max(taken.delivery.body().len().max(1));
        self.waiting.push_back(taken);
    }

    fn fitting_prefetch(&self) -> usize {
        // A bundle holds up to a whole burst, so this many of them are all that a kill may repeat.
        let most = if self.holds_bundles { BURSTS } else { LARGEST_BATCH };
        match self.largest_body {
            0 => 1,
            largest => (MOST_BYTES_IN_HAND / largest.next_power_of_two()).clamp(1, most),
        }
    }

    async fn subscribe(&mut self) -> Result<()> {
        if !self.channel.is_open() {
            self.channel = self.session.channel().await?;
        }
        self.prefetch = self.fitting_prefetch();
        self.session.in_time(self.channel.set_prefetch(u16::try_from(self.prefetch).unwrap_or(1))).await?;
        let mut arguments = Table::default();
        arguments.insert("x-priority", &FieldValue::Integer(i32::MAX.into()))?;
        let no_ack = false;
        match self.session.in_time(self.channel.consume(&self.queue, no_ack, &arguments)).await {
            Ok(consumer) => self.consumer = Some(consumer),
            // A classic queue with an exclusive consumer refuses all others.
            Err(error) if error.amqp_kind() == Some(AmqpErrorKind::AccessRefused) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn unsubscribe(&mut self) -> Result<()> {
        let Some(mut consumer) = self.consumer.take() else { return Ok(()) };
        self.session.in_time(consumer.cancel()).await?;
        while let Some(received) = consumer.next().await? {
            self.take(received);
        }
        Ok(())
    }

    /// Gives back what it holds, and returns once the queue has that.
    pub async fn close(mut self) -> Result<()> {
        self.unsubscribe().await?;
        // A channel saves up acknowledgements for a busy quorum queue, and closing it would drop them. Such a queue counts
        // a consumer for as long as it holds a message.
        let holders = u64::from(!self.waiting.is_empty() || !self.unsent.is_empty());
        self.await_consumers(self.other_consumers + holders).await?;
        self.session.farewell(self.channel.close()).await?;
        if holders > 0 { self.await_consumers(self.other_consumers).await } else { Ok(()) }
    }

    async fn await_consumers(&self, most: u64) -> Result<()> {
        let start = Instant::now();
        while start.elapsed() < PATIENCE && occupancy(&self.session, &self.queue).await?.consumers > most {
            pause().await;
        }
        Ok(())
    }
}
