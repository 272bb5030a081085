//! How many copies take each step, where a walk has followed only one of several that are alike.

use std::collections::BTreeMap;

use super::facts::{Ending, Facts, Place, Step, StepId};
use super::report::Branch;
use crate::topology::{Node, QueueId};

impl Facts<'_> {
    /// The queues in which several copies certainly come to rest, each with their number.
    pub fn repeated_rests(&self) -> BTreeMap<QueueId, u64> {
        self.repeated(|step| matches!(step.ending, Some(Ending::Rests | Ending::Redelivered)))
    }

    /// The queues that several copies certainly enter, each with their number.
    pub fn repeated_arrivals(&self) -> BTreeMap<QueueId, u64> {
        self.repeated(|step| step.gets_in() && !matches!(step.ending, Some(Ending::Repeats(_))))
    }

    /// It finds none if a copy circles for ever, or if copies were merged, since there is then no number to give.
    fn repeated(&self, counts: impl Fn(&Step<'_>) -> bool) -> BTreeMap<QueueId, u64> {
        let mut by_queue = BTreeMap::new();
        let certain = || self.steps.iter().enumerate().filter(|(_, step)| step.branch == Branch::Certain);
        if self.is_merged || certain().any(|(_, step)| matches!(step.ending, Some(Ending::Loops))) {
            return by_queue;
        }
        let copies = self.copies();
        for (id, step) in certain() {
            if let Place::Object(Node::Queue(queue)) = step.to
                && counts(step)
            {
                let total: &mut u64 = by_queue.entry(queue).or_default();
                *total = total.saturating_add(copies[id]);
            }
        }
        by_queue.retain(|_, total| *total > 1);
        by_queue
    }

    /// For each step, the copies that take it: those of its parent, and those of every step that repeats it.
    fn copies(&self) -> Vec<u64> {
        let mut heirs: Vec<Vec<StepId>> = vec![Vec::new(); self.steps.len()];
        let mut awaited = vec![0_usize; self.steps.len()];
        for (id, step) in self.steps.iter().enumerate() {
            if let Some(parent) = step.parent {
                heirs[parent].push(id);
                awaited[id] += 1;
            }
            if let Some(Ending::Repeats(first)) = step.ending {
                heirs[id].push(first);
                awaited[first] += 1;
            }
        }
        let mut copies: Vec<u64> = self.steps.iter().map(|step| step.parent.is_none().into()).collect();
        let mut ready = Vec::from_iter((0..self.steps.len()).filter(|&id| awaited[id] == 0));
        while let Some(id) = ready.pop() {
            for &heir in &heirs[id] {
                copies[heir] = copies[heir].saturating_add(copies[id]);
                awaited[heir] -= 1;
                if awaited[heir] == 0 {
                    ready.push(heir);
                }
            }
        }
        copies
    }
}
