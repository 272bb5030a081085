//! Writing a queue's messages to a file.

use lagomorph_core::{Error, Result};

use super::pass::{Letter, Pass, Purpose};
use super::selection::DeadLetters;
use crate::amqp::Call;
use crate::channel::Settlement;
use crate::messaging::saved::{Originals, SaveFile, SavedMessage};
use crate::transfer::LARGEST_BATCH;

/// What a [save](DeadLetters::save) has done.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Saved {
    /// The ready messages in the queue at the start.
    pub ready: u64,
    /// Those that were looked at.
    pub fetched: u64,
    /// Those that this run has written to the file.
    pub saved: u64,
    /// How many of the messages that stayed were [altered](super::Peeked::altered).
    pub altered: u64,
    /// What ended the save early. The file should then be dropped, and not finished.
    pub failure: Option<Error>,
}

impl DeadLetters {
    /// Adds them to a file, and reports after each batch. The file says whether they stay in the queue.
    ///
    /// A message is removed only once it is on disk, so a crash can leave one in both places and cannot lose one. What
    /// a run that was cut off has saved from this queue counts toward the [limit](Self::limit).
    ///
    /// ```no_run
    /// # use lagomorph::amqp::{DeadLetters, Originals, SaveFile};
    /// # fn run(queues: [DeadLetters; 2]) -> lagomorph::Result<()> {
    /// let mut file = SaveFile::create("dead.jsonl", Originals::Removed)?;
    /// for letters in queues {
    ///     if let Some(failure) = letters.save(&mut file, |_| {}).call()?.failure {
    ///         return Err(failure);
    ///     }
    /// }
    /// file.finish()
    /// # }
    /// ```
    pub fn save<'a>(&'a self, file: &'a mut SaveFile, progress: impl FnMut(&Saved) + Send + 'a) -> Call<'a, Saved> {
        Call::new(async move {
            let earlier = file.earlier_from(self.connection.vhost(), &self.queue);
            let letters = self.clone().limit(self.limit.saturating_sub(earlier));
            let takes_all = file.originals() == Originals::Removed && !self.has_filter();
            let mut pass = Pass::open(&letters, if takes_all { Purpose::Store } else { Purpose::Look }).await?;
            let mut run = Run { letters: self, file, outcome: Saved { ready: pass.ready(), ..Saved::default() } };
            let work = run.work_through(&mut pass, progress).await;
            let ending = pass.close(work).await;
            Ok(Saved { altered: ending.altered, failure: ending.failure, ..run.outcome })
        })
    }
}

/// A save under way.
struct Run<'a> {
    letters: &'a DeadLetters,
    file: &'a mut SaveFile,
    outcome: Saved,
}

impl Run<'_> {
    async fn work_through(&mut self, pass: &mut Pass<'_>, mut progress: impl FnMut(&Saved)) -> Result<()> {
        while let Some(batch) = pass.next_batch(LARGEST_BATCH).await? {
            let stored = self.store(&batch, pass.counts_returns()).await;
            // What could not be written stays too, and must not pay for that with its last return.
            let kept = pass.put_back(&batch).await;
            self.outcome.fetched = pass.fetched;
            progress(&self.outcome);
            stored.and(kept)?;
        }
        Ok(())
    }

    async fn store(&mut self, batch: &[Letter], counts_returns: bool) -> Result<()> {
        let selected: Vec<_> = batch.iter().filter(|letter| letter.is_selected).map(|letter| &letter.taken).collect();
        let mut messages = Vec::with_capacity(selected.len());
        for taken in &selected {
            messages.push(SavedMessage {
                vhost: self.letters.connection.vhost().to_owned(),
                queue: self.letters.queue.clone(),
                message: if counts_returns { taken.delivery.uncounted() } else { taken.delivery.clone() },
            });
        }
        self.file.add(&messages).await?;
        self.outcome.saved += messages.len() as u64;
        if self.file.originals() == Originals::Removed {
            for taken in selected {
                taken.acker.settle(Settlement::Ack)?;
            }
        }
        Ok(())
    }
}
