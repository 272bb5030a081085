//! One pass over a queue, under a peek, a replay, a save and a discard.

use std::sync::Arc;

use lagomorph_core::dead_letter::DeliveryLimit;
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::rules::QueueKind;
use lagomorph_core::{Error, Result};

use super::selection::DeadLetters;
use crate::amqp::Session;
use crate::transfer::{Anchors, InHand, Keeper, LARGEST_BATCH, Source};

/// A pass that has begun to renew messages reads on through at most this many more, only to keep the queue's order.
const MOST_READ_FOR_ORDER: u64 = 10_000;
/// Looking does not use up a delivery limit this high, so it takes no right to renew.
const HIGH_LIMIT: u64 = 100_000;
/// A look at no more messages than this is over long before any consumer timeout.
const QUICK_LOOK: u64 = 1000;

/// What a pass is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// It leaves messages in the queue by design.
    Look,
    /// It takes every message that it can.
    Drain,
    /// It takes every message, unless it fails.
    Store,
    /// It takes every message, and none is wanted any more.
    Destroy,
}

pub(super) struct Letter {
    pub taken: InHand,
    /// Whether it passes the filters, and is within the limit.
    pub is_selected: bool,
}

pub(super) struct Pass<'a> {
    pub session: Arc<Session>,
    pub fetched: u64,
    pub selected: u64,
    letters: &'a DeadLetters,
    source: Source,
    keeper: Keeper,
}

/// How a pass ended.
pub(super) struct Ending {
    pub altered: u64,
    pub failure: Option<Error>,
}

impl<'a> Pass<'a> {
    pub async fn open(letters: &'a DeadLetters, purpose: Purpose) -> Result<Self> {
        let queue = &letters.queue;
        let limit = letters.survey.delivery_limit(queue);
        let is_quorum = match letters.survey.queue(queue).map(|facts| facts.kind) {
            Some(QueueKind::Stream) => {
                return Err(Error::InvalidInput(format!(
                    "{queue:?} is a stream, and messages cannot be taken from one"
                )));
            }
            Some(kind) => kind == QueueKind::Quorum,
            None => matches!(limit, DeliveryLimit::Returns(_)),
        };
        let session = letters.connection.live_session().await?;
        let source = Source::open(session.clone(), queue, is_quorum, limit).await?;
        let keeper = Keeper::new(session.clone(), queue);
        let mut pass = Self { session, fetched: 0, selected: 0, letters, source, keeper };
        if !letters.force && pass.unread() > 0 && letters.limit > 0 && purpose != Purpose::Destroy {
            pass.refuse_unless_safe(limit, purpose).await?;
        }
        // A broker that allows no second connection leaves the pass to the consumer timeout.
        if pass.may_hold_for_long(purpose)
            && let Ok(publisher) = letters.connection.spare_session().await
        {
            pass.source.anchor_with(Anchors::new(pass.session.clone(), publisher, &*letters.survey)).await?;
        }
        Ok(pass)
    }

    fn may_hold_for_long(&self, purpose: Purpose) -> bool {
        let most_fetched = self.letters.most_fetched(self.ready());
        match purpose {
            Purpose::Look if !self.letters.has_filter() => most_fetched > QUICK_LOOK,
            // A replay may be paced, or wait for room.
            Purpose::Look | Purpose::Drain => most_fetched > 1,
            Purpose::Store | Purpose::Destroy => false,
        }
    }

    /// Whether the queue writes a count of returns into the messages that it delivers.
    pub fn counts_returns(&self) -> bool {
        self.source.is_quorum()
    }

    /// How near a message is to its limit shows only once it is in hand, and by then it is too late to refuse.
    async fn refuse_unless_safe(&mut self, limit: DeliveryLimit, purpose: Purpose) -> Result<()> {
        let queue = &self.letters.queue;
        let refuse =
            |why: &str| Err(AmqpErrorKind::WouldLoseMessages.because(format_args!("{queue:?} has {limit}, {why}")));
        match limit {
            DeliveryLimit::Unlimited | DeliveryLimit::Returns(HIGH_LIMIT..) => return Ok(()),
            DeliveryLimit::Returns(1..) => {}
            DeliveryLimit::Returns(0) => {
                return refuse(
                    "so the message in hand is destroyed if this run is cut off. \
                     Before RabbitMQ 4.0, a limit of -1 means 0",
                );
            }
            _ => return refuse("so a message that goes back may be destroyed"),
        }
        let may_renew = self.keeper.may_renew().await;
        if may_renew.is_err() && self.session.link.is_blocked() {
            return refuse(
                "and during a memory or disk alarm the broker takes none of the fresh copies that keep messages from \
                 reaching that limit",
            );
        }
        if let Err(refusal) = may_renew? {
            return refuse(&format!(
                "and this user may not publish the fresh copies that keep messages from \
                 reaching that limit ({refusal})"
            ));
        }
        let is_too_full =
            self.letters.survey.queue(queue).is_some_and(|facts| facts.is_too_full_for_copies(self.ready()));
        if is_too_full && purpose == Purpose::Look {
            return refuse(
                "and is past its length limit, so it refuses the copies that keep messages from the delivery limit. \
                 Raise the length limit, or replay with no filter",
            );
        }
        Ok(())
    }

    /// The depth at the start. The pass ends there, so messages that die again meanwhile cannot prolong it.
    pub fn ready(&self) -> u64 {
        self.source.ready()
    }

    fn unread(&self) -> u64 {
        self.ready().saturating_sub(self.fetched)
    }

    /// The next messages, or `None` at the end. Each batch must be [put back](Self::put_back) before the next.
    ///
    /// A filter may pass over nearly all, so with one, a batch is not cut to what is `wanted`.
    pub async fn next_batch(&mut self, wanted: usize) -> Result<Option<Vec<Letter>>> {
        let to_select = usize::try_from(self.letters.limit - self.selected).unwrap_or(usize::MAX);
        if to_select == 0 {
            return Ok(None);
        }
        let most = if self.letters.has_filter() { LARGEST_BATCH } else { wanted.min(to_select) };
        let Some(batch) = self.take(most).await? else { return Ok(None) };
        let mut read = Vec::with_capacity(batch.len());
        for taken in batch {
            let is_selected = self.selected < self.letters.limit && self.letters.selects(&taken.delivery);
            self.selected += u64::from(is_selected);
            read.push(Letter { taken, is_selected });
        }
        Ok(Some(read))
    }

    async fn take(&mut self, most: usize) -> Result<Option<Vec<InHand>>> {
        let unread = usize::try_from(self.unread()).unwrap_or(usize::MAX);
        if unread == 0 {
            return Ok(None);
        }
        let mut batch = self.source.take(most.min(unread)).await?;
        if batch.is_empty() {
            return Ok(None);
        }
        batch.retain(|taken| !self.keeper.recognises(taken));
        self.fetched += batch.len() as u64;
        Ok(Some(batch))
    }

    /// Leaves in the queue those of a batch that were not moved.
    pub async fn put_back(&mut self, batch: &[Letter]) -> Result<()> {
        let unmoved: Vec<_> = batch.iter().map(|letter| &letter.taken).filter(|taken| taken.acker.is_held()).collect();
        self.keeper.keep(&unmoved).await
    }

    /// Ends the pass, however its work went, once the queue has all that was held.
    pub async fn close(mut self, work: Result<()>) -> Ending {
        let work = match work {
            Ok(()) => self.restore_order().await,
            failed => failed,
        };
        let altered = self.keeper.altered();
        let given_back = self.source.close().await;
        let tidied = self.keeper.close().await;
        Ending { altered, failure: work.and(given_back).and(tidied).err() }
    }

    /// Renewed messages are at the back, behind those that were not read. Renewing those too restores the order.
    async fn restore_order(&mut self) -> Result<()> {
        if !self.keeper.is_renewing() || self.unread() > MOST_READ_FOR_ORDER {
            return Ok(());
        }
        while let Some(batch) = self.take(LARGEST_BATCH).await? {
            self.keeper.keep(&Vec::from_iter(&batch)).await?;
        }
        Ok(())
    }
}
