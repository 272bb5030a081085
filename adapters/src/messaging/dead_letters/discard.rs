//! Removing messages from a queue for good.

use lagomorph_core::dead_letter::Groups;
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
    /// What it saw, as a peek would have. The messages that it has `seen` are gone, and their `counts` come at its end.
    pub summary: Peeked,
    /// What ended it early. The last messages that were counted may still be in the queue.
    pub failure: Option<Error>,
}

/// What a discard would do with the messages that a peek saw.
impl From<Peeked> for Discarded {
    fn from(summary: Peeked) -> Self {
        Self { summary, failure: None }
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
            let mut outcome = Discarded::from(Peeked { ready: pass.ready(), ..Peeked::default() });
            let mut groups = Groups::default();
            let count_and_visit = |delivery: &Delivery| {
                let letter = self.examine(delivery);
                groups.add(letter.cause.as_ref());
                visit(letter);
            };
            let work = work_through(&mut pass, &mut outcome, count_and_visit, progress).await;
            let ending = pass.close(work).await;
            let summary = outcome.summary.completed(groups, ending.altered);
            Ok(Discarded { summary, failure: ending.failure })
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
            outcome.summary.seen += 1;
        }
        pass.put_back(&batch).await?;
        // The others are made safe first, since the caller's code may be slow or panic.
        for letter in batch.iter().filter(|letter| letter.is_selected) {
            visit(&letter.taken.delivery);
        }
        outcome.summary.fetched = pass.fetched;
        progress(outcome);
    }
    Ok(())
}
