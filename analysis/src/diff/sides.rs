//! The two sides of a comparison, and how an object of one is found in the other.

use std::ops::{Index, IndexMut};

use crate::topology::{Exchange, ExchangeId, Queue, QueueId, Topology};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Old,
    New,
}

/// Something as it is before and after the change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Sides<T> {
    pub old: T,
    pub new: T,
}

/// What an object is known by on both sides, where its ids differ.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Address<'a> {
    pub vhost: &'a str,
    pub name: &'a str,
}

/// Objects are reported together if they are in one vhost and the same thing happens to them.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct InVhost<'a, T> {
    pub vhost: &'a str,
    pub what: T,
}

/// Finds the queues of one side on the other. Both have them in name order, so the next is usually beside the last.
pub(super) struct Namesakes<'a> {
    other: &'a Topology,
    next: QueueId,
}

impl<'a> Namesakes<'a> {
    pub fn among(other: &'a Topology) -> Self {
        Self { other, next: QueueId(0) }
    }

    pub fn of(&mut self, queue: &Queue) -> Option<QueueId> {
        let address = Address::of_queue(queue);
        let is_it = |own: &Queue| own.is_listed() && Address::of_queue(own) == address;
        let is_next = self.other.queues.get(self.next.0 as usize).is_some_and(is_it);
        let found = if is_next { self.next } else { address.queue_in(self.other)? };
        self.next = QueueId(found.0 + 1);
        Some(found)
    }
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Old, Self::New];

    pub fn other(self) -> Self {
        if self == Self::Old { Self::New } else { Self::Old }
    }
}

impl<T> Sides<T> {
    pub fn from_fn(mut make: impl FnMut(Side) -> T) -> Self {
        Self { old: make(Side::Old), new: make(Side::New) }
    }

    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Sides<U> {
        Sides { old: convert(self.old), new: convert(self.new) }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        [&self.old, &self.new].into_iter()
    }
}

impl<T> Sides<Option<T>> {
    pub fn both(self) -> Option<Sides<T>> {
        Some(Sides { old: self.old?, new: self.new? })
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        if side == Side::Old { &self.old } else { &self.new }
    }
}

impl<T> IndexMut<Side> for Sides<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        if side == Side::Old { &mut self.old } else { &mut self.new }
    }
}

impl<'a> Address<'a> {
    pub fn of_exchange(exchange: &'a Exchange) -> Self {
        Self { vhost: exchange.vhost(), name: exchange.name() }
    }

    pub fn of_queue(queue: &'a Queue) -> Self {
        Self { vhost: queue.vhost(), name: queue.name() }
    }

    pub fn exchange_in(self, topology: &Topology) -> Option<ExchangeId> {
        topology.exchange_in(*topology.home().vhost_ids.get(self.vhost)?, self.name)
    }

    pub fn queue_in(self, topology: &Topology) -> Option<QueueId> {
        topology.queue_in(*topology.home().vhost_ids.get(self.vhost)?, self.name)
    }
}
