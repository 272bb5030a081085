//! Reading dead letters, and leaving them in their queue.

use lagomorph_core::Result;
use lagomorph_core::dead_letter::{Groups, Tally};
use serde::Serialize;

use super::examined::Examined;
use super::pass::{Pass, Purpose};
use super::selection::DeadLetters;
use crate::amqp::{Call, Delivery};
use crate::transfer::LARGEST_BATCH;

/// What a [peek](DeadLetters::peek) saw.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Peeked {
    /// The ready messages in the queue.
    pub ready: u64,
    /// Those that were looked at.
    pub fetched: u64,
    /// How many passed the filters, up to the limit.
    pub seen: u64,
    /// Those messages. Only [`DeadLetters::peek`] fills this.
    pub messages: Vec<Delivery>,
    /// The same, counted by origin, reason and error, with the most common first.
    pub counts: Vec<Tally>,
    /// How many are in none of the counts, because there were [too many kinds](Groups).
    pub ungrouped: u64,
    /// How many messages were saved from the delivery limit by a copy that has their `user_id` or key in a header,
    /// because this user may not make an exact one.
    pub altered: u64,
}

impl Peeked {
    /// Adds what is known only at the end of a pass.
    pub(super) fn completed(self, groups: Groups, altered: u64) -> Self {
        Self { ungrouped: groups.ungrouped(), counts: groups.into_tallies(), altered, ..self }
    }
}

impl DeadLetters {
    /// Reads them into memory, and leaves them in the queue.
    pub fn peek(&self) -> Call<'_, Peeked> {
        Call::new(async {
            let mut messages = Vec::new();
            let peeked = self.peek_each(|message| messages.push(message)).await?;
            Ok(Peeked { messages, ..peeked })
        })
    }

    /// Counts them, hands each to `visit`, and leaves them in the queue. It keeps none, so any number take little memory.
    pub fn peek_each<'a>(&'a self, mut visit: impl FnMut(Delivery) + Send + 'a) -> Call<'a, Peeked> {
        self.examine_each(move |letter| visit(letter.delivery), |_| {})
    }

    /// [The same](Self::peek_each), with the cause of each. After each batch it reports how far it is, without counts.
    pub fn examine_each<'a>(
        &'a self,
        mut visit: impl FnMut(Examined) + Send + 'a,
        progress: impl FnMut(&Peeked) + Send + 'a,
    ) -> Call<'a, Peeked> {
        Call::new(async move {
            let mut pass = Pass::open(self, Purpose::Look).await?;
            let mut groups = Groups::default();
            let count_and_visit = |delivery: &Delivery| {
                let letter = self.examine(delivery);
                groups.add(letter.cause.as_ref());
                visit(letter);
            };
            let reading = read(&mut pass, count_and_visit, progress).await;
            let peeked = so_far(&pass);
            let ending = pass.close(reading).await;
            if let Some(failure) = ending.failure {
                return Err(failure);
            }
            Ok(peeked.completed(groups, ending.altered))
        })
    }
}

async fn read(pass: &mut Pass<'_>, mut visit: impl FnMut(&Delivery), mut progress: impl FnMut(&Peeked)) -> Result<()> {
    while let Some(batch) = pass.next_batch(LARGEST_BATCH).await? {
        // The messages are made safe first, since the caller's code may be slow or panic.
        pass.put_back(&batch).await?;
        for letter in batch.iter().filter(|letter| letter.is_selected) {
            visit(&letter.taken.delivery);
        }
        progress(&so_far(pass));
    }
    Ok(())
}

fn so_far(pass: &Pass<'_>) -> Peeked {
    Peeked { ready: pass.ready(), fetched: pass.fetched, seen: pass.selected, ..Peeked::default() }
}
