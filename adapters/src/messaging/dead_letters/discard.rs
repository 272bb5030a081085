//! Removing messages from a queue for good.

use lagomorph_core::dead_letter::{Groups, Tally};
use lagomorph_core::{Error, Result};

use super::examined::Examined;
use super::pass::{Pass, Purpose};
use super::peek::Peeked;
use super::selection::DeadLetters;
use crate::amqp::{Call, Delivery};
use crate::channel::Settlement;
use crate::transfer::LARGEST_BATCH;

/// What a [discard](DeadLetters::discard) has done.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Discarded {
    /// The ready messages in the queue at the start.
    pub ready: u64,
    /// Those that were looked at.
    pub fetched: u64,
    /// Those that are gone.
    pub discarded: u64,
    /// The same, counted by origin, reason and error, once it has ended.
    pub counts: Vec<Tally>,
    /// How many are in [none of the counts](Peeked::ungrouped).
    pub ungrouped: u64,
    /// How many of the messages that stayed were [altered](super::Peeked::altered).
    pub altered: u64,
    /// What ended it early. The last messages that were counted may still be in the queue.
    pub failure: Option<Error>,
}

/// What a discard would do with the messages that a peek saw.
impl From<&Peeked> for Discarded {
    fn from(peeked: &Peeked) -> Self {
        let &Peeked { ready, fetched, seen, ungrouped, altered, .. } = peeked;
        Self { ready, fetched, discarded: seen, counts: peeked.counts.clone(), ungrouped, altered, failure: None }
    }
}

/// What a peek would have seen of the messages that a discard removed.
impl From<&Discarded> for Peeked {
    fn from(outcome: &Discarded) -> Self {
        let &Discarded { ready, fetched, discarded, ungrouped, altered, .. } = outcome;
        let counts = outcome.counts.clone();
        Self { ready, fetched, seen: discarded, messages: Vec::new(), counts, ungrouped, altered }
    }
}

impl DeadLetters {
    /// Removes them, with no copy and no dead-lettering, and reports after each batch.
    ///
    /// A [peek](Self::peek_each) shows what it would remove, and fails wherever this would.
    pub fn discard<'a>(&'a self, progress: impl FnMut(&Discarded) + Send + 'a) -> Call<'a, Discarded> {
        self.discard_each(|_| {}, progress)
    }

    /// [The same](Self::discard), and hands each message to `visit` as it goes.
    pub fn discard_each<'a>(
        &'a self,
        mut visit: impl FnMut(Examined) + Send + 'a,
        progress: impl FnMut(&Discarded) + Send + 'a,
    ) -> Call<'a, Discarded> {
        Call::new(async move {
            let mut pass = Pass::open(self, if self.has_filter() { Purpose::Look } else { Purpose::Destroy }).await?;
            let mut outcome = Discarded { ready: pass.ready(), ..Discarded::default() };
            let mut groups = Groups::default();
            let count_and_visit = |delivery: &Delivery| {
                let letter = self.examine(delivery);
                groups.add(letter.cause.as_ref());
                visit(letter);
            };
            let work = work_through(&mut pass, &mut outcome, count_and_visit, progress).await;
            let ending = pass.close(work).await;
            outcome.ungrouped = groups.ungrouped();
            outcome.counts = groups.into_tallies();
            Ok(Discarded { altered: ending.altered, failure: ending.failure, ..outcome })
        })
    }
}

async fn work_through(
    pass: &mut Pass<'_>,
    outcome: &mut Discarded,
    mut visit: impl FnMut(&Delivery),
    mut progress: impl FnMut(&Discarded),
) -> Result<()> {
    while let Some(batch) = pass.next_batch(LARGEST_BATCH).await? {
        for letter in batch.iter().filter(|letter| letter.is_selected) {
            letter.taken.acker.settle(Settlement::Ack)?;
            outcome.discarded += 1;
        }
        pass.put_back(&batch).await?;
        // The others are made safe first, since the caller's code may be slow or panic.
        for letter in batch.iter().filter(|letter| letter.is_selected) {
            visit(&letter.taken.delivery);
        }
        outcome.fetched = pass.fetched;
        progress(outcome);
    }
    Ok(())
}
