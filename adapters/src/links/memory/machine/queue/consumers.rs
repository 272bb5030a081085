//! A queue's consumers, and whose turn it is.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use lagomorph_core::model::Fields;
use lagomorph_core::rules::QueueKind;

use crate::channel::ConsumerId;
use crate::links::memory::machine::ids::{ChannelId, Counter};

/// What a consumer has asked for.
#[derive(Clone, Copy)]
pub struct Consumer {
    pub id: ConsumerId,
    pub channel: ChannelId,
    pub no_ack: bool,
    /// How many unsettled messages it may hold. Zero sets no limit.
    pub prefetch: u16,
    pub priority: i64,
}

pub struct Consumers {
    kind: QueueKind,
    seats: HashMap<ConsumerId, Seat>,
    /// Those who wait for a message. One that is found to have no room leaves, and joins at the back when it has.
    line: BTreeMap<Position, ConsumerId>,
    tickets: Counter,
    /// Whether only one consumer gets messages. Then all stay in the line, in the order in which they would take over.
    is_single_active: bool,
    active: Option<ConsumerId>,
}

struct Seat {
    consumer: Consumer,
    held: u64,
    position: Option<Position>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    priority: Reverse<i64>,
    /// Of those that wait to become its active consumer, a quorum queue prefers the one that takes most at once.
    appetite: Reverse<u16>,
    ticket: u64,
}

impl Seat {
    fn has_room(&self) -> bool {
        self.consumer.prefetch == 0 || self.held < self.consumer.prefetch.into()
    }

    fn hand_over(&mut self) -> Consumer {
        self.held += u64::from(!self.consumer.no_ack);
        self.consumer
    }
}

impl Consumers {
    pub fn new(kind: QueueKind, arguments: &Fields) -> Self {
        Self {
            kind,
            seats: HashMap::default(),
            line: BTreeMap::new(),
            tickets: Counter::default(),
            is_single_active: arguments["x-single-active-consumer"] == true,
            active: None,
        }
    }

    pub fn len(&self) -> usize {
        self.seats.len()
    }

    pub fn is_empty(&self) -> bool {
        self.seats.is_empty()
    }

    pub fn is_single_active(&self) -> bool {
        self.is_single_active
    }

    pub fn iter(&self) -> impl Iterator<Item = &Consumer> {
        self.seats.values().map(|seat| &seat.consumer)
    }

    pub fn add(&mut self, consumer: Consumer) {
        self.seats.insert(consumer.id, Seat { consumer, held: 0, position: None });
        self.join_line(consumer.id);
        self.active.get_or_insert(consumer.id);
    }

    pub fn remove(&mut self, id: ConsumerId) {
        if let Some(position) = self.seats.remove(&id).and_then(|seat| seat.position) {
            self.line.remove(&position);
        }
        if self.active == Some(id) {
            self.active = self.line.values().next().copied();
        }
    }

    /// Notes that a consumer has settled a message, and so has room for another.
    pub fn release(&mut self, id: ConsumerId) {
        let Some(seat) = self.seats.get_mut(&id) else { return };
        seat.held = seat.held.saturating_sub(1);
        self.join_line(id);
    }

    /// The consumer that gets the next message, if any has room. From now on it counts as holding that.
    pub fn choose(&mut self) -> Option<Consumer> {
        if self.is_single_active {
            return self.choose_active();
        }
        loop {
            let (_, id) = self.line.pop_first()?;
            let seat = self.seats.get_mut(&id)?;
            seat.position = None;
            if seat.has_room() {
                let consumer = seat.hand_over();
                // A classic queue sees that a consumer is full only when its turn comes again.
                if seat.has_room() || self.kind != QueueKind::Quorum {
                    self.join_line(id);
                }
                return Some(consumer);
            }
        }
    }

    fn choose_active(&mut self) -> Option<Consumer> {
        let (first_position, &first) = self.line.first_key_value()?;
        let active = self.seats.get(&self.active?)?;
        // In a quorum queue a higher priority takes over, once the active consumer has settled all that it holds.
        if self.kind == QueueKind::Quorum && first_position.priority.0 > active.consumer.priority {
            if active.held > 0 {
                return None;
            }
            self.active = Some(first);
        }
        self.seats.get_mut(&self.active?).filter(|seat| seat.has_room()).map(Seat::hand_over)
    }

    fn join_line(&mut self, id: ConsumerId) {
        let Some(seat) = self.seats.get_mut(&id).filter(|seat| seat.position.is_none()) else { return };
        let Consumer { priority, prefetch, .. } = seat.consumer;
        let heeds_appetite = self.is_single_active && self.kind == QueueKind::Quorum;
        let appetite = if heeds_appetite && prefetch > 0 { prefetch } else { u16::MAX };
        let position =
            Position { priority: Reverse(priority), appetite: Reverse(appetite), ticket: self.tickets.next() };
        seat.position = Some(position);
        self.line.insert(position, id);
    }
}
