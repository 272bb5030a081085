//! The settings that decide what becomes of a queue's messages, typed, and as the queue really acts on them.

use serde_json::Value;

use super::delivery_limit::DeliveryLimit;
use super::key::Key;
use super::keys;
use super::queue_kind::QueueKind;
use super::resolve::{Resolved, Settings};
use super::values::age_in_millis;

/// The state of one setting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Effective<T> {
    /// It has no value.
    Unset,
    /// It has this value.
    Set(T),
    /// It depends on a tie, on a pattern that cannot be evaluated, on a policy that is unseen, or on a value that comes later.
    Unknown,
}

impl<T> Effective<T> {
    /// The value, if it certainly has one.
    pub fn set(self) -> Option<T> {
        if let Self::Set(value) = self { Some(value) } else { None }
    }

    /// Whether it cannot be told.
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown)
    }

    /// Converts the value, if there is one.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Effective<U> {
        match self {
            Self::Unset => Effective::Unset,
            Self::Set(value) => Effective::Set(convert(value)),
            Self::Unknown => Effective::Unknown,
        }
    }
}

/// What a full queue does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Overflow {
    /// `drop-head`: it drops or dead-letters its oldest message.
    #[default]
    DropHead,
    /// `reject-publish`: it refuses the new message.
    Refuse,
    /// `reject-publish-dlx`: it refuses the new message, and dead-letters it.
    RefuseAndDeadLetter,
}

/// Where a queue sends its dead letters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct DeadLetterRoute<Text = String> {
    /// The exchange. The empty name is the default exchange.
    pub exchange: Text,
    /// The key that replaces the message's own.
    pub routing_key: Option<Text>,
}

/// What becomes of a dead letter that no queue takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DeadLetterStrategy {
    /// It is lost.
    AtMostOnce,
    /// It stays in its queue, neither ready nor unacknowledged, until one does.
    AtLeastOnce,
}

/// The settings in force on one queue.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueSettings<Text = String> {
    /// How long a message may wait, in milliseconds.
    pub message_ttl: Effective<u64>,
    /// How long the queue may go unused before it is deleted, in milliseconds.
    pub expires: Effective<u64>,
    /// The most ready messages.
    pub max_length: Effective<u64>,
    /// The most bytes of ready messages.
    pub max_length_bytes: Effective<u64>,
    /// How long a stream keeps messages, in milliseconds.
    pub max_age: Effective<u64>,
    /// What it does when it is full. Only a stream has this unset.
    pub overflow: Effective<Overflow>,
    /// Where its dead letters go.
    pub dead_letter: Effective<DeadLetterRoute<Text>>,
    /// How they go there. It is unset if they go nowhere.
    pub dead_letter_strategy: Effective<DeadLetterStrategy>,
    /// How often a message may go back to it.
    pub delivery_limit: DeliveryLimit,
}

impl<'a> Settings<'a> {
    /// All the settings that decide what becomes of this queue's messages.
    pub fn effective(&self) -> QueueSettings {
        self.effective_as()
    }

    pub(super) fn effective_as<Text: From<&'a str>>(&self) -> QueueSettings<Text> {
        let convert = |route: DeadLetterRoute<&'a str>| DeadLetterRoute {
            exchange: route.exchange.into(),
            routing_key: route.routing_key.map(Text::from),
        };
        QueueSettings {
            message_ttl: self.number(keys::MESSAGE_TTL),
            expires: self.number(keys::EXPIRES),
            max_length: self.number(keys::MAX_LENGTH),
            max_length_bytes: self.number(keys::MAX_LENGTH_BYTES),
            max_age: self.typed(keys::MAX_AGE, age_in_millis),
            overflow: self.overflow(),
            dead_letter: self.dead_letter_route().map(convert),
            dead_letter_strategy: self.dead_letter_strategy(),
            delivery_limit: self.delivery_limit(),
        }
    }

    /// A setting that is a count, a size or a time in milliseconds.
    pub fn number(&self, key: &Key) -> Effective<u64> {
        self.typed(key, Value::as_u64)
    }

    /// What the queue does when it is full. A quorum queue accepts `reject-publish-dlx`, and acts as `drop-head`.
    fn overflow(&self) -> Effective<Overflow> {
        if self.kind == Some(QueueKind::Stream) {
            return Effective::Unset;
        }
        Effective::Set(match self.typed(keys::OVERFLOW, Value::as_str) {
            Effective::Unknown => return Effective::Unknown,
            Effective::Set("reject-publish") => Overflow::Refuse,
            Effective::Set("reject-publish-dlx") if self.kind != Some(QueueKind::Quorum) => {
                Overflow::RefuseAndDeadLetter
            }
            _ => Overflow::DropHead,
        })
    }

    /// Where the queue sends its dead letters.
    fn dead_letter_route(&self) -> Effective<DeadLetterRoute<&'a str>> {
        let exchange = self.typed(keys::DEAD_LETTER_EXCHANGE, Value::as_str);
        if exchange == Effective::Unset {
            return Effective::Unset;
        }
        match self.typed(keys::DEAD_LETTER_KEY, Value::as_str) {
            Effective::Unknown => Effective::Unknown,
            routing_key => exchange.map(|exchange| DeadLetterRoute { exchange, routing_key: routing_key.set() }),
        }
    }

    /// The strategy in force. `at-least-once` holds only on a quorum queue whose overflow is `reject-publish`.
    fn dead_letter_strategy(&self) -> Effective<DeadLetterStrategy> {
        match self.typed(keys::DEAD_LETTER_EXCHANGE, Value::as_str) {
            Effective::Unset => return Effective::Unset,
            Effective::Unknown => return Effective::Unknown,
            Effective::Set(_) => {}
        }
        let asked_for = match self.typed(keys::DEAD_LETTER_STRATEGY, Value::as_str) {
            Effective::Set("at-least-once") => Effective::Set(DeadLetterStrategy::AtLeastOnce),
            Effective::Unknown => Effective::Unknown,
            _ => return Effective::Set(DeadLetterStrategy::AtMostOnce),
        };
        match self.overflow() {
            Effective::Set(Overflow::Refuse) => asked_for,
            Effective::Unknown => Effective::Unknown,
            _ => Effective::Set(DeadLetterStrategy::AtMostOnce),
        }
    }

    /// An exchange's alternate. An empty name does not stand for the default exchange here: it routes nothing.
    pub fn alternate_exchange(&self) -> Effective<&'a str> {
        self.typed(keys::ALTERNATE_EXCHANGE, |value| value.as_str().filter(|name| !name.is_empty()))
    }

    fn typed<T>(&self, key: &Key, read: impl FnOnce(&'a Value) -> Option<T>) -> Effective<T> {
        // Most settings of most queues are plainly unset.
        if self.has_no_policy() && !self.arguments.contains_key(key.argument) {
            return Effective::Unset;
        }
        // No policy, not even an unseen one, can give a queue a setting that its type lacks.
        let is_foreign = |kind| kind != QueueKind::Other && !key.fits_in_policy(kind, self.version);
        if self.kind.is_some_and(is_foreign) {
            return Effective::Unset;
        }
        match self.resolve(key) {
            Resolved::Unset => Effective::Unset,
            Resolved::Set(winner) => read(winner.value).map_or(Effective::Unset, Effective::Set),
            Resolved::Unknown => Effective::Unknown,
        }
    }
}
