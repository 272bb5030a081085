//! What a queue does with a message: whether it takes it, how the message can die there, and where it goes then.

use std::fmt;

use super::delivery_limit::DeliveryLimit;
use super::effective::{DeadLetterRoute, DeadLetterStrategy, Effective, Overflow, QueueSettings};
use super::key::Key;
use super::keys;
use super::queue_kind::QueueKind;
use super::resolve::Settings;

/// What one queue does with its messages. `Route` is how the caller names a dead-letter route.
///
/// Ask [`admit`](Self::admit) whether a message gets in, and [`death`](Self::death) how it leaves unconsumed. One that
/// dies goes to [`dead_letter`](Self::dead_letter), or is lost if there is none.
///
/// ```
/// use lagomorph_core::api::{Fields, Policy};
/// use lagomorph_core::rules::{Admission, Consumer, Death, Fill, NEWEST_TESTED, PolicySet, QueueKind, Sender};
///
/// let policies = [Policy::new("cap", "").set("max-length", 10)];
/// let vhost = PolicySet::new(NEWEST_TESTED, &policies, []);
/// let settings = vhost.queue_settings("jobs", QueueKind::Classic, &Fields::default());
///
/// let jobs = settings.behaviour(QueueKind::Classic);
/// assert_eq!(jobs.admit(Sender::Publisher, Fill::Full), Admission::Taken);
/// assert_eq!(jobs.death(Consumer::Absent, Fill::Full), Some(Death::Overflow));
/// assert_eq!(jobs.death(Consumer::Absent, Fill::Empty), None);
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Behaviour<Route> {
    /// The type of the queue.
    pub kind: QueueKind,
    /// How long a message may wait, in milliseconds.
    pub ttl: Option<u64>,
    /// What its length limits leave room for.
    pub capacity: Capacity,
    /// What it does when it is full.
    pub overflow: Overflow,
    /// Whether a message dies once it has been requeued too often.
    pub has_delivery_limit: bool,
    /// Where it sends the messages that die in it.
    pub dead_letter: Option<Route>,
    /// Whether it keeps a dead letter until some queue takes it.
    pub at_least_once: bool,
    /// Whether messages may vanish without dying: with a queue that expires, or by a stream's retention.
    pub discards: bool,
    /// What cannot be told. The other fields then leave that setting out, so answers are no longer certain.
    pub unknown: Option<Doubt>,
}

/// What a queue's length limits leave room for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Capacity {
    /// It is never full.
    Unlimited,
    /// It can fill up.
    Limited,
    /// It is full even when it is empty.
    Nothing,
}

/// How full a queue is taken to be. This matters only if its capacity is [limited](Capacity::Limited).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fill {
    /// It holds no other message.
    Empty,
    /// It is at its limit, and stays there.
    Full,
}

/// Who hands a message to a queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sender {
    /// A client or a shovel.
    Publisher,
    /// A queue in which the message died.
    DeadLetter(DeadLetterStrategy),
}

/// What a queue does with a message that is routed to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    /// It takes the message.
    Taken,
    /// It would refuse the message, but takes it past its limit.
    Forced,
    /// It refuses the message, and the sender gets a nack.
    Refused,
    /// The sender gets a nack, and the message also dies here of [overflow](Death::Overflow).
    RefusedAndDeadLettered,
}

/// What a queue's consumers do with every message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consumer {
    /// There are none.
    Absent,
    /// They take it at once, as a shovel does.
    Acknowledges,
    /// They reject it without requeueing it.
    Rejects,
    /// They put it back.
    Requeues,
}

/// Why a queue gives a message up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Death {
    /// Its TTL ran out.
    Expiry,
    /// The queue was full.
    Overflow,
    /// A consumer rejected it.
    Rejection,
    /// It was requeued too often.
    DeliveryLimit,
}

/// Why a queue's behaviour cannot be told.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Doubt {
    /// Its type is a plugin's, or is misspelt.
    QueueType,
    /// Its dead-letter exchange or key depends on a policy that is not certain.
    DeadLetterRoute,
    /// This setting does.
    Setting(&'static Key),
}

impl<Route> Behaviour<Route> {
    /// A classic queue with no settings.
    pub fn plain() -> Self {
        Self {
            kind: QueueKind::Classic,
            ttl: None,
            capacity: Capacity::Unlimited,
            overflow: Overflow::DropHead,
            has_delivery_limit: false,
            dead_letter: None,
            at_least_once: false,
            discards: false,
            unknown: None,
        }
    }

    /// Whether a message that is routed here gets in.
    pub fn admit(&self, sender: Sender, fill: Fill) -> Admission {
        if !self.is_full(fill) {
            return Admission::Taken;
        }
        // A quorum queue refuses by telling the sender to stop, and an at-most-once dead letter has nobody to tell.
        let cannot_refuse =
            self.kind == QueueKind::Quorum && sender == Sender::DeadLetter(DeadLetterStrategy::AtMostOnce);
        match self.overflow {
            Overflow::DropHead => Admission::Taken,
            Overflow::Refuse if cannot_refuse => Admission::Forced,
            Overflow::Refuse => Admission::Refused,
            Overflow::RefuseAndDeadLetter => Admission::RefusedAndDeadLettered,
        }
    }

    /// How a message dies that was not [refused](Admission::Refused). `None` if it is consumed, or waits for ever.
    pub fn death(&self, consumer: Consumer, fill: Fill) -> Option<Death> {
        if self.kind == QueueKind::Stream {
            return None;
        }
        let overflow = self.is_full(fill).then_some(self.overflow);
        match consumer {
            // This happens at the door, before any consumer sees the message.
            _ if overflow == Some(Overflow::RefuseAndDeadLetter) => Some(Death::Overflow),
            Consumer::Acknowledges => None,
            Consumer::Rejects => Some(Death::Rejection),
            Consumer::Requeues if self.has_delivery_limit => Some(Death::DeliveryLimit),
            _ if overflow == Some(Overflow::DropHead) => Some(Death::Overflow),
            _ => self.ttl.map(|_| Death::Expiry),
        }
    }

    /// The same for a message that may have a TTL of its own, which any queue but a stream heeds.
    pub fn death_with_own_ttl(&self, consumer: Consumer, fill: Fill, has_own_ttl: bool) -> Option<Death> {
        let may_expire = has_own_ttl && self.kind != QueueKind::Stream && consumer != Consumer::Acknowledges;
        self.death(consumer, fill).or(may_expire.then_some(Death::Expiry))
    }

    /// What the queue is to those that get its dead letters.
    pub fn as_sender(&self) -> Sender {
        let strategy =
            if self.at_least_once { DeadLetterStrategy::AtLeastOnce } else { DeadLetterStrategy::AtMostOnce };
        Sender::DeadLetter(strategy)
    }

    /// Whether its consumers share its messages. Those of a stream each read them all, and leave them there.
    pub fn consumers_compete(&self) -> bool {
        self.kind != QueueKind::Stream
    }

    /// The same behaviour, with its dead-letter route named in another way.
    pub fn map_route<Other>(self, convert: impl FnOnce(Route) -> Other) -> Behaviour<Other> {
        Behaviour {
            kind: self.kind,
            ttl: self.ttl,
            capacity: self.capacity,
            overflow: self.overflow,
            has_delivery_limit: self.has_delivery_limit,
            dead_letter: self.dead_letter.map(convert),
            at_least_once: self.at_least_once,
            discards: self.discards,
            unknown: self.unknown,
        }
    }

    fn is_full(&self, fill: Fill) -> bool {
        match self.capacity {
            Capacity::Unlimited => false,
            Capacity::Limited => fill == Fill::Full,
            Capacity::Nothing => true,
        }
    }
}

impl<Text> QueueSettings<Text> {
    /// What a queue of this type does with its messages under these settings.
    pub fn behaviour(&self, kind: QueueKind) -> Behaviour<&DeadLetterRoute<Text>> {
        if kind == QueueKind::Stream {
            let discards = self.max_age != Effective::Unset || self.max_length_bytes != Effective::Unset;
            return Behaviour { kind, discards, ..Behaviour::plain() };
        }
        let overflow = self.overflow.set().unwrap_or_default();
        // A quorum queue starts to refuse only once it is past its limit, so it takes one message too many.
        let overshoots = kind == QueueKind::Quorum && overflow == Overflow::Refuse;
        let capacity = match [self.max_length, self.max_length_bytes].into_iter().filter_map(Effective::set).min() {
            None => Capacity::Unlimited,
            Some(0) if !overshoots => Capacity::Nothing,
            Some(_) => Capacity::Limited,
        };
        Behaviour {
            kind,
            ttl: self.message_ttl.set(),
            capacity,
            overflow,
            has_delivery_limit: matches!(self.delivery_limit, DeliveryLimit::Returns(_)),
            dead_letter: if let Effective::Set(route) = &self.dead_letter { Some(route) } else { None },
            at_least_once: self.dead_letter_strategy == Effective::Set(DeadLetterStrategy::AtLeastOnce),
            discards: self.expires != Effective::Unset,
            unknown: self.first_doubt(kind),
        }
    }

    fn first_doubt(&self, kind: QueueKind) -> Option<Doubt> {
        let doubts = [
            (kind == QueueKind::Other, Doubt::QueueType),
            (self.dead_letter.is_unknown(), Doubt::DeadLetterRoute),
            (self.message_ttl.is_unknown(), Doubt::Setting(keys::MESSAGE_TTL)),
            (self.max_length.is_unknown(), Doubt::Setting(keys::MAX_LENGTH)),
            (self.max_length_bytes.is_unknown(), Doubt::Setting(keys::MAX_LENGTH_BYTES)),
            (self.overflow.is_unknown(), Doubt::Setting(keys::OVERFLOW)),
            (self.dead_letter_strategy.is_unknown(), Doubt::Setting(keys::DEAD_LETTER_STRATEGY)),
        ];
        doubts.into_iter().find_map(|(holds, doubt)| holds.then_some(doubt))
    }
}

impl<'a> Settings<'a> {
    /// What this queue does with its messages. Unlike [`effective`](Self::effective), it allocates nothing.
    pub fn behaviour(&self) -> Behaviour<DeadLetterRoute<&'a str>> {
        let settings: QueueSettings<&str> = self.effective_as();
        settings.behaviour(self.kind.unwrap_or(QueueKind::Other)).map_route(|route| *route)
    }
}

impl Death {
    /// The reason as the broker writes it in a dead letter's headers.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Expiry => "expired",
            Self::Overflow => "maxlen",
            Self::Rejection => "rejected",
            Self::DeliveryLimit => "delivery_limit",
        }
    }

    /// The broker drops a dead letter on its way into a queue that it has died in, unless such a death came since.
    pub fn resets_cycle(self) -> bool {
        self == Self::Rejection
    }
}

/// The words can follow "the".
impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::QueueType => "queue type",
            Self::DeadLetterRoute => "dead-letter route",
            Self::Setting(key) => key.name(),
        })
    }
}
