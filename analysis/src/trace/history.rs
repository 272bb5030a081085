//! The queues that a copy has died in, for the broker's cycle rule.

use std::hash::BuildHasher;

use crate::text::Map;
use crate::topology::QueueId;

/// One copy's view of the [`Deaths`] on the way to it.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct History {
    /// Deaths before this position no longer count: a rejection or a shovel came after them.
    start: usize,
    end: usize,
    /// The same for the same set of queues, in any order.
    pub digest: u128,
}

impl History {
    pub fn forgotten(self) -> Self {
        Self { start: self.end, end: self.end, digest: 0 }
    }
}

/// The deaths along the way that a depth-first walk is on. Copies share it, so a long chain costs no more than its length.
#[derive(Default)]
pub(super) struct Deaths {
    /// Each with the position of that queue's death before.
    log: Vec<(QueueId, Option<usize>)>,
    latest: Map<QueueId, usize>,
}

impl Deaths {
    /// Goes back to where a copy branched off.
    pub fn rewind(&mut self, history: History) {
        for (queue, before) in self.log.drain(history.end.min(self.log.len())..).rev() {
            match before {
                Some(position) => self.latest.insert(queue, position),
                None => self.latest.remove(&queue),
            };
        }
    }

    pub fn counts(&self, history: History, queue: QueueId) -> bool {
        self.latest.get(&queue).is_some_and(|position| *position >= history.start)
    }

    pub fn add(&mut self, history: History, queue: QueueId) -> History {
        if self.counts(history, queue) {
            return history;
        }
        self.log.push((queue, self.latest.insert(queue, self.log.len())));
        let half = |seed| u128::from(foldhash::quality::FixedState::with_seed(seed).hash_one(queue));
        History { end: self.log.len(), digest: history.digest ^ (half(1) << 64 | half(2)), ..history }
    }
}
