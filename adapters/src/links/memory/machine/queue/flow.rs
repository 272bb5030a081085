//! How messages enter a queue and leave it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use lagomorph_core::model::QueueDefinition;
use lagomorph_core::rules::{
    Admission, Behaviour, DeadLetterRoute, Death, DeliveryLimit, Fill, Overflow, QueueKind, QueueSettings, Sender,
};

use super::backlog::Backlog;
use super::consumers::{Consumer, Consumers};
use super::entry::Entry;
use super::limits::Load;
use super::stranded::Strandings;
use crate::channel::{ConsumerId, Settlement};
use crate::links::memory::machine::ids::{ConnectionId, Counter, Moment, QueueId};
use crate::links::memory::machine::letter::Letter;

/// The time of a change, and the messages that have left their queues because of it.
#[derive(Default)]
pub struct Turn {
    pub now: Moment,
    pub departures: VecDeque<Departure>,
}

/// A message that has left a queue, and that the vhost has yet to take further.
pub enum Departure {
    Sent { from: QueueId, kind: QueueKind, entry: Entry, consumer: Consumer },
    Died { from: QueueId, letter: Arc<Letter>, death: Death },
}

pub struct Queue {
    pub id: QueueId,
    pub definition: QueueDefinition,
    pub kind: QueueKind,
    /// The connection that it is exclusive to.
    pub owner: Option<ConnectionId>,
    settings: QueueSettings,
    pub ready: Backlog,
    pub consumers: Consumers,
    pub stranded: Strandings,
    /// The time for which the vhost has it on its schedule.
    pub scheduled: Option<Moment>,
    numbers: Counter,
    /// How many of its messages clients hold.
    held: u64,
    last_used: Moment,
    publishers: Publishers,
}

/// A quorum queue refuses messages by telling the publishers that it knows to stop.
#[derive(Clone, Copy, PartialEq)]
enum Publishers {
    Unknown,
    Welcome,
    Stopped,
}

impl Queue {
    pub fn new(
        id: QueueId,
        definition: QueueDefinition,
        kind: QueueKind,
        settings: QueueSettings,
        now: Moment,
    ) -> Self {
        Self {
            id,
            ready: Backlog::new(kind, &definition.arguments),
            consumers: Consumers::new(kind, &definition.arguments),
            definition,
            kind,
            owner: None,
            settings,
            stranded: Strandings::default(),
            scheduled: None,
            numbers: Counter::default(),
            held: 0,
            last_used: now,
            publishers: Publishers::Unknown,
        }
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }

    pub fn behaviour(&self) -> Behaviour<&DeadLetterRoute> {
        self.settings.behaviour(self.kind)
    }

    /// Puts other settings in force, as a new policy does.
    pub fn reconfigure(&mut self, settings: QueueSettings, turn: &mut Turn) {
        self.settings = settings;
        self.publishers = Publishers::Unknown;
        self.last_used = turn.now;
        self.run(turn);
    }

    /// Offers it a message, and says whether it has taken that.
    pub fn offer(&mut self, letter: Arc<Letter>, sender: Sender, turn: &mut Turn) -> bool {
        if sender == Sender::Publisher && self.publishers == Publishers::Unknown {
            self.publishers = Publishers::Welcome;
        }
        match self.behaviour().admit(sender, self.fill_for(&letter)) {
            Admission::Taken | Admission::Forced => {
                self.enqueue(letter, turn);
                true
            }
            Admission::Refused => {
                self.review_publishers();
                false
            }
            Admission::RefusedAndDeadLettered => {
                turn.departures.push_back(Departure::Died { from: self.id, letter, death: Death::Overflow });
                false
            }
        }
    }

    fn fill_for(&self, letter: &Letter) -> Fill {
        let is_full = match self.kind {
            QueueKind::Quorum => self.publishers == Publishers::Stopped || self.load().exceeds(&self.settings),
            _ => self.load().plus(letter.body.len() as u64).exceeds(&self.settings),
        };
        if is_full { Fill::Full } else { Fill::Empty }
    }

    fn enqueue(&mut self, letter: Arc<Letter>, turn: &mut Turn) {
        let own_ttl = letter.ttl.filter(|_| self.kind != QueueKind::Stream);
        let ttl = [self.settings.message_ttl.set().map(Duration::from_millis), own_ttl].into_iter().flatten().min();
        let expires = ttl.map(|ttl| turn.now.saturating_add(ttl));
        let was_empty = self.ready.is_empty();
        self.ready.add(Entry { failures: letter.failures, letter, number: self.numbers.next(), expires, returns: 0 });
        // A consumer that waits gets the message before any limit applies, even a TTL of zero.
        if was_empty {
            self.deliver_one(turn);
        }
        self.drop_excess(turn);
        self.run(turn);
    }

    /// Gives a client the next message, to hold until it is settled.
    pub fn take_one(&mut self, turn: &mut Turn) -> Option<Entry> {
        self.last_used = turn.now;
        let entry = self.ready.take()?;
        self.held += 1;
        self.run(turn);
        Some(entry)
    }

    pub fn subscribe(&mut self, consumer: Consumer, turn: &mut Turn) {
        self.consumers.add(consumer);
        self.run(turn);
    }

    /// Removes a consumer. Call [`run`](Self::run) once all that it gives back has been settled.
    pub fn unsubscribe(&mut self, consumer: ConsumerId, now: Moment) {
        self.consumers.remove(consumer);
        self.last_used = now;
    }

    /// Settles a message that a client holds. Call [`run`](Self::run) after the last of those that come together.
    pub fn settle(&mut self, mut entry: Entry, by: Option<ConsumerId>, settlement: Settlement, turn: &mut Turn) {
        self.held = self.held.saturating_sub(1);
        if let Some(consumer) = by {
            self.consumers.release(consumer);
        }
        if self.kind == QueueKind::Quorum {
            self.last_used = turn.now;
        }
        match settlement {
            Settlement::Ack => {}
            Settlement::Reject => self.give_up(self.failed(entry), Death::Rejection, turn),
            Settlement::Requeue => {
                entry.returns += 1;
                match self.settings.delivery_limit {
                    DeliveryLimit::Returns(most) if entry.returns > most => {
                        self.give_up(entry, Death::DeliveryLimit, turn);
                    }
                    _ => self.ready.add(entry),
                }
            }
        }
    }

    /// The same for a message whose channel has ended.
    pub fn take_back(&mut self, entry: Entry, turn: &mut Turn) {
        self.settle(self.failed(entry), None, Settlement::Requeue, turn);
    }

    fn failed(&self, mut entry: Entry) -> Entry {
        entry.failures += u64::from(self.kind == QueueKind::Quorum);
        entry
    }

    /// Does all that is due: expires messages, delivers them, and keeps to the limits.
    pub fn run(&mut self, turn: &mut Turn) {
        // Only a quorum queue serves its consumers before it looks at its length.
        if self.kind != QueueKind::Quorum {
            self.drop_excess(turn);
        }
        self.drop_expired(turn);
        while self.deliver_one(turn) {
            self.drop_expired(turn);
        }
        self.drop_excess(turn);
        self.drop_expired(turn);
        self.review_publishers();
    }

    fn deliver_one(&mut self, turn: &mut Turn) -> bool {
        if !self.ready.is_empty()
            && let Some(consumer) = self.consumers.choose()
            && let Some(entry) = self.ready.take()
        {
            self.held += u64::from(!consumer.no_ack);
            turn.departures.push_back(Departure::Sent { from: self.id, kind: self.kind, entry, consumer });
            return true;
        }
        false
    }

    /// A message expires only at the head, so one with a short TTL waits behind one with a long TTL.
    fn drop_expired(&mut self, turn: &mut Turn) {
        while self.next_expiry().is_some_and(|expiry| expiry <= turn.now)
            && let Some(entry) = self.ready.take()
        {
            self.give_up(entry, Death::Expiry, turn);
        }
    }

    fn drop_excess(&mut self, turn: &mut Turn) {
        while self.settings.overflow.set().unwrap_or_default() == Overflow::DropHead
            && self.load().exceeds(&self.settings)
            && let Some(entry) = self.ready.take()
        {
            self.give_up(entry, Death::Overflow, turn);
        }
    }

    fn give_up(&self, entry: Entry, death: Death, turn: &mut Turn) {
        turn.departures.push_back(Departure::Died { from: self.id, letter: entry.into_letter(), death });
    }

    fn review_publishers(&mut self) {
        self.publishers = match self.publishers {
            Publishers::Welcome if self.load().exceeds(&self.settings) => Publishers::Stopped,
            Publishers::Stopped if self.load().is_well_within(&self.settings) => Publishers::Welcome,
            unchanged => unchanged,
        };
    }

    /// What counts toward its limits. The messages that clients hold do not.
    fn load(&self) -> Load {
        Load { messages: self.ready.len() + self.stranded.len(), bytes: self.ready.bytes() + self.stranded.bytes() }
    }

    /// Notes that it was declared again, which keeps a classic queue from expiring, though not a quorum queue.
    pub fn redeclared(&mut self, now: Moment) {
        if self.kind != QueueKind::Quorum {
            self.last_used = now;
        }
    }

    /// When it is deleted, unless it is used before.
    pub fn end_of_lease(&self) -> Option<Moment> {
        let lease = Duration::from_millis(self.settings.expires.set()?);
        let is_in_use = !self.consumers.is_empty() || (self.kind == QueueKind::Quorum && self.held > 0);
        (!is_in_use).then(|| self.last_used.saturating_add(lease))
    }

    fn next_expiry(&self) -> Option<Moment> {
        self.ready.head()?.expires
    }

    /// When it next has something to do by itself.
    pub fn next_deadline(&self) -> Option<Moment> {
        [self.next_expiry(), self.end_of_lease(), self.stranded.retry_at()].into_iter().flatten().min()
    }
}
