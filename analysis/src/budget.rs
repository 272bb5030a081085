//! The limit on the work of a search.
//!
//! Whether some key gets through a web of patterns is NP-hard to decide, so every search counts its steps. A step is
//! about one comparison of two words.

use std::cell::Cell;

/// A search stopped before it had its answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct TooHard;

/// The steps that some searches may take together.
#[derive(Debug)]
pub(crate) struct Budget {
    limit: u64,
    spent: Cell<u64>,
    gave_up: Cell<bool>,
}

impl Budget {
    pub fn new(limit: u64) -> Self {
        Self { limit, spent: Cell::new(0), gave_up: Cell::new(false) }
    }

    /// For work that something else bounds, such as routing one message.
    pub fn unlimited() -> Self {
        Self::new(u64::MAX)
    }

    /// Counts some steps, and fails once they are past the limit.
    pub fn spend(&self, steps: usize) -> Result<(), TooHard> {
        if self.spent.get() > self.limit {
            return Err(self.give_up());
        }
        self.spent.set(self.spent.get().saturating_add(steps as u64));
        Ok(())
    }

    /// Records that one search was abandoned. Easier ones may still use the steps that are left.
    pub fn give_up(&self) -> TooHard {
        self.gave_up.set(true);
        TooHard
    }

    /// Whether any search went without its answer.
    pub fn gave_up(&self) -> bool {
        self.gave_up.get()
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn spent(&self) -> u64 {
        self.spent.get()
    }

    /// Takes over what has been spent from another budget, and whether that gave up.
    pub fn absorb(&self, other: &Self) {
        self.spent.set(self.spent().saturating_add(other.spent()));
        self.gave_up.set(self.gave_up() || other.gave_up());
    }

    /// Allows the whole limit again, and returns what had been spent. It still remembers having given up.
    pub fn renew(&self) -> u64 {
        self.spent.take()
    }
}
