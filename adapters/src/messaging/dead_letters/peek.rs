//! Reading dead letters, and leaving them in their queue.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use lagomorph_core::Result;
use lagomorph_core::dead_letter::Death;
use serde::Serialize;

use super::pass::{Pass, Purpose};
use super::selection::DeadLetters;
use crate::amqp::{Call, Delivery};
use crate::transfer::LARGEST_BATCH;

/// What a [peek](DeadLetters::peek) saw.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Peeked {
    /// The ready messages in the queue.
    pub ready: u64,
    /// How many passed the filters, up to the limit.
    pub seen: u64,
    /// Those messages. [`DeadLetters::peek_each`] leaves this empty.
    pub messages: Vec<Delivery>,
    /// The same, counted, with the most common first.
    pub counts: Vec<Tally>,
    /// How many messages were saved from the delivery limit by a copy that has their `user_id` or key in a header,
    /// because this user may not make an exact one.
    pub altered: u64,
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

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cause {
    origin: Option<String>,
    reason: Option<String>,
}

impl From<Death> for Cause {
    fn from(death: Death) -> Self {
        Self { origin: Some(death.queue), reason: Some(death.reason) }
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
    pub fn peek_each<'a>(&'a self, visit: impl FnMut(Delivery) + Send + 'a) -> Call<'a, Peeked> {
        Call::new(async move {
            let mut pass = Pass::open(self, Purpose::Look).await?;
            let mut causes = BTreeMap::new();
            let reading = read(&mut pass, &mut causes, visit).await;
            let ready = pass.ready();
            let seen = pass.selected;
            let ending = pass.close(reading).await;
            if let Some(failure) = ending.failure {
                return Err(failure);
            }
            let mut counts = Vec::new();
            for (Cause { origin, reason }, count) in causes {
                counts.push(Tally { origin, reason, count });
            }
            counts.sort_by_key(|tally| Reverse(tally.count));
            Ok(Peeked { ready, seen, messages: Vec::new(), counts, altered: ending.altered })
        })
    }
}

async fn read(pass: &mut Pass<'_>, causes: &mut BTreeMap<Cause, u64>, mut visit: impl FnMut(Delivery)) -> Result<()> {
    while let Some(batch) = pass.next_batch(LARGEST_BATCH).await? {
        // The messages are made safe first, since the caller's code may be slow or panic.
        pass.put_back(&batch).await?;
        for letter in batch.into_iter().filter(|letter| letter.is_selected) {
            let cause = letter.taken.delivery.history().origin().cloned().map(Cause::from).unwrap_or_default();
            *causes.entry(cause).or_default() += 1;
            visit(letter.taken.delivery);
        }
    }
    Ok(())
}
