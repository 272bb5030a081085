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
