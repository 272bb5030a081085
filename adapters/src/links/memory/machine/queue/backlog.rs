//! A queue's ready messages, in the order in which it gives them out.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use lagomorph_core::model::Fields;
use lagomorph_core::rules::QueueKind;

use super::entry::Entry;

/// A quorum queue knows two priorities. Any above this one is high.
const HIGHEST_NORMAL: u8 = 4;
/// It gives out this many messages by priority, and then one by age, so that none waits for ever.
const BY_PRIORITY: u8 = 2;

pub struct Backlog {
    order: Order,
    /// A message is only ever taken from the front of a lane.
    entries: BTreeMap<Place, Entry>,
    bytes: u64,
    /// How many messages have gone back, which orders the lane of those.
    returned: u64,
}

#[derive(Clone, Copy)]
enum Order {
    /// By priority, and then by age. A message that goes back has its old place.
    Classic { highest: u8 },
    /// Those that have gone back come first, in the order in which they did.
    Quorum { taken_by_priority: u8 },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    lane: Lane,
    number: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lane {
    Returned,
    Priority(Reverse<u8>),
}

impl Lane {
    const NORMAL: Self = Self::Priority(Reverse(0));
    const HIGH: Self = Self::Priority(Reverse(1));
}

impl Backlog {
    pub fn new(kind: QueueKind, arguments: &Fields) -> Self {
        let order = if kind == QueueKind::Quorum {
            Order::Quorum { taken_by_priority: 0 }
        } else {
            // RabbitMQ reads a maximum of 0 as 1.
            let stated = arguments["x-max-priority"].as_u64().and_then(|highest| u8::try_from(highest).ok());
            Order::Classic { highest: stated.map_or(0, |highest| highest.max(1)) }
        };
        Self { order, entries: BTreeMap::new(), bytes: 0, returned: 0 }
    }

    pub fn len(&self) -> u64 {
        self.entries.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The size of the bodies.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Adds a message that is new, or that has gone back.
    pub fn add(&mut self, entry: Entry) {
        let by_age = |lane| Place { lane, number: entry.number };
        let place = match self.order {
            Order::Classic { highest } => by_age(Lane::Priority(Reverse(entry.priority().min(highest)))),
            Order::Quorum { .. } if entry.returns > 0 => {
                self.returned += 1;
                Place { lane: Lane::Returned, number: self.returned }
            }
            Order::Quorum { .. } if entry.priority() > HIGHEST_NORMAL => by_age(Lane::HIGH),
            Order::Quorum { .. } => by_age(Lane::NORMAL),
        };
        self.bytes += entry.size();
        self.entries.insert(place, entry);
    }

    /// The message that is next.
    pub fn head(&self) -> Option<&Entry> {
        self.entries.get(&self.order.next_of(&self.entries)?)
    }

    pub fn take(&mut self) -> Option<Entry> {
        let entry = self.order.take_from(&mut self.entries)?;
        self.bytes -= entry.size();
        Some(entry)
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.bytes = 0;
        if let Order::Quorum { taken_by_priority } = &mut self.order {
            *taken_by_priority = 0;
        }
    }

    /// Every message, in the order in which they would be taken.
    pub fn in_order(&self) -> impl Iterator<Item = &Entry> {
        let mut order = self.order;
        let mut rest: BTreeMap<Place, &Entry> = self.entries.iter().map(|(place, entry)| (*place, entry)).collect();
        std::iter::from_fn(move || order.take_from(&mut rest))
    }
}

impl Order {
    fn next_of<T>(self, entries: &BTreeMap<Place, T>) -> Option<Place> {
        let first = *entries.keys().next()?;
        if first.lane == Lane::HIGH && matches!(self, Self::Quorum { taken_by_priority: BY_PRIORITY }) {
            let oldest_normal = entries.range(Place { lane: Lane::NORMAL, number: 0 }..).next();
            return Some(
                oldest_normal.map(|(place, _)| *place).filter(|own| own.number < first.number).unwrap_or(first),
            );
        }
        Some(first)
    }

    fn take_from<T>(&mut self, entries: &mut BTreeMap<Place, T>) -> Option<T> {
        let place = self.next_of(entries)?;
        if let Self::Quorum { taken_by_priority } = self
            && place.lane != Lane::Returned
        {
            *taken_by_priority = (*taken_by_priority + 1) % (BY_PRIORITY + 1);
        }
        entries.remove(&place)
    }
}
