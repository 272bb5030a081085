//! The dead letters that a queue keeps under the strategy `at-least-once`.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::links::memory::machine::ids::{Moment, QueueId};
use crate::links::memory::machine::letter::Letter;

/// A dead letter that has no target, or that one of its targets has refused.
pub struct Stranded {
    pub letter: Arc<Letter>,
    /// The queues that have taken it so far.
    pub served: BTreeSet<QueueId>,
}

/// All those of one queue, which count toward its limits.
#[derive(Default)]
pub struct Strandings {
    letters: Vec<Stranded>,
    bytes: u64,
    retry_at: Option<Moment>,
}

impl Strandings {
    pub fn len(&self) -> u64 {
        self.letters.len() as u64
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// When they are tried again.
    pub fn retry_at(&self) -> Option<Moment> {
        self.retry_at
    }

    /// Adds one. It is tried again at this time, or sooner with those that were here before.
    pub fn add(&mut self, stranded: Stranded, retry_at: Moment) {
        self.bytes += stranded.letter.body.len() as u64;
        self.letters.push(stranded);
        self.retry_at.get_or_insert(retry_at);
    }

    /// Takes them out, if their time has come.
    pub fn take_due(&mut self, now: Moment) -> Vec<Stranded> {
        if self.retry_at.is_some_and(|time| time <= now) { std::mem::take(self).letters } else { Vec::new() }
    }
}
