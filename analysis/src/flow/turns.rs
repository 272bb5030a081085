//! A priority queue for items that mostly come in their order already.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// Gives out the least item first.
pub(super) struct Turns<T> {
    in_order: VecDeque<T>,
    /// Those that came after a greater one.
    others: BinaryHeap<Reverse<T>>,
}

impl<T: Ord> Turns<T> {
    pub fn new() -> Self {
        Self { in_order: VecDeque::new(), others: BinaryHeap::new() }
    }

    pub fn push(&mut self, item: T) {
        if self.in_order.back().is_none_or(|last| *last <= item) {
            self.in_order.push_back(item);
        } else {
            self.others.push(Reverse(item));
        }
    }

    pub fn pop(&mut self) -> Option<T> {
        match (self.in_order.front(), self.others.peek()) {
            (Some(first), Some(Reverse(other))) if first <= other => self.in_order.pop_front(),
            (_, None) => self.in_order.pop_front(),
            (_, Some(_)) => self.others.pop().map(|Reverse(other)| other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_heap() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut turns, mut heap) = (Turns::new(), BinaryHeap::new());
        for step in 0..5000 {
            if random.u8(..5) < 2 {
                assert_eq!(turns.pop(), heap.pop().map(|Reverse(item)| item));
            } else {
                let item = step / 10 + random.u32(..8);
                turns.push(item);
                heap.push(Reverse(item));
            }
        }
    }
}
