//! A message that has come from a queue, with the address and the deaths that it really has.

use std::ops::Deref;
use std::sync::Arc;

use lagomorph_core::dead_letter::{Cause, History};
use lagomorph_core::rules::Death;
use lagomorph_core::rules::name::LONGEST;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::message::Message;
use crate::channel::{Acker, FieldValue, Received, ShortBytes, escaped, text_or_base64};

// A message that is replayed, or sent on by a queue's name, keeps its own address in these headers.
pub(super) const EXCHANGE: &str = "x-lagomorph-exchange";
pub(super) const ROUTING_KEY: &str = "x-lagomorph-routing-key";
/// The name of that queue. The two headers above count only while this is still the message's routing key, since an
/// application may publish the message afresh with all its headers.
pub(super) const SENT_TO: &str = "x-lagomorph-sent-to";
pub(super) const DEATHS: &str = "x-death";
/// A copy of `x-death` as it was published from here. The broker does not keep what a client sends in that header:
/// RabbitMQ 4 replaces it at the next death, and 3.13 rewrites the keys in it that are not UTF-8.
pub(super) const PUBLISHED_DEATHS: &str = "x-lagomorph-published-deaths";
/// What a handler failed with, in a command that its server has dead-lettered or parked.
pub(crate) const FAILURE: &str = "x-lagomorph-failure";
pub(crate) const RETURNS: &str = "x-delivery-count";
/// The header that says where in its stream a message is, and the consumer argument that says where to start.
pub(crate) const STREAM_OFFSET: &str = "x-stream-offset";
/// Starts the name of an exchange that stands in for another. An id, a dot and the other's name follow.
pub(crate) const STAND_IN: &str = "lagomorph.renew.";
const STAND_IN_ID_DIGITS: usize = 16;

/// The name of an exchange whose deliveries count as having come through `original`.
pub(crate) fn stand_in_for(original: &[u8], id: u64) -> String {
    let mut name = format!("{STAND_IN}{id:0STAND_IN_ID_DIGITS$x}.{}", escaped(original));
    name.truncate(name.floor_char_boundary(LONGEST));
    name
}

/// The exchange that this one stands in for, or else itself.
pub(super) fn original_of(exchange: &[u8]) -> &[u8] {
    let after_prefix = exchange.strip_prefix(STAND_IN.as_bytes());
    after_prefix.and_then(|rest| rest.get(STAND_IN_ID_DIGITS..)?.strip_prefix(b".")).unwrap_or(exchange)
}

/// A [`Message`] that came from a queue. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Delivery(Arc<Delivered>);

#[derive(Debug)]
struct Delivered {
    message: Message,
    /// The exchange and the key that the broker delivered it with.
    current_exchange: ShortBytes,
    current_key: ShortBytes,
    /// Those that it had before it was sent on by a queue's name.
    exchange: String,
    routing_key: String,
    routing_key_bytes: Vec<u8>,
    redelivered: bool,
}

/// A message in hand. It goes back to its queue unless it is settled.
#[derive(Clone)]
pub(crate) struct Taken {
    pub delivery: Delivery,
    pub acker: Acker,
}

impl From<Received> for Taken {
    fn from(Received { arrival, acker }: Received) -> Self {
        let message = Message { body: arrival.body, properties: arrival.properties, fault: None };
        Self { delivery: Delivery::new(message, arrival.exchange, arrival.routing_key, arrival.redelivered), acker }
    }
}

impl Delivery {
    pub(crate) fn new(message: Message, came_through: ShortBytes, current_key: ShortBytes, redelivered: bool) -> Self {
        let key = current_key.as_bytes();
        let current_exchange = ShortBytes::new(original_of(came_through.as_bytes())).unwrap_or(came_through);
        let exchange = message.kept(EXCHANGE, key).unwrap_or_else(|| current_exchange.as_bytes().to_vec());
        let routing_key_bytes = message.kept(ROUTING_KEY, key).unwrap_or_else(|| key.to_vec());
        Self(Arc::new(Delivered {
            message,
            current_exchange,
            current_key,
            exchange: escaped(&exchange).into_owned(),
            routing_key: escaped(&routing_key_bytes).into_owned(),
            routing_key_bytes,
            redelivered,
        }))
    }

    /// Another message, delivered as this one was.
    pub(crate) fn with_message(&self, message: Message) -> Self {
        Self::new(message, self.0.current_exchange.clone(), self.0.current_key.clone(), self.0.redelivered)
    }

    /// The exchange that it came through, as it was before any retry or replay by the queue's name.
    pub fn exchange(&self) -> &str {
        &self.0.exchange
    }

    /// Its routing key, as it was before any retry or replay by the queue's name. A byte that is not UTF-8 is `\xNN`.
    pub fn routing_key(&self) -> &str {
        &self.0.routing_key
    }

    /// The same key, exactly as it was published.
    pub fn routing_key_bytes(&self) -> &[u8] {
        &self.0.routing_key_bytes
    }

    /// Whether the queue has delivered it before.
    pub fn redelivered(&self) -> bool {
        self.0.redelivered
    }

    /// Its deaths. In their keys, a byte that is not UTF-8 is `\xNN`.
    ///
    /// A death after a replay names the exchange that the message first came through, and not the replay's own.
    pub fn history(&self) -> History {
        let mut deaths: Vec<_> = self.raw_deaths().iter().map(FieldValue::to_escaped_json).collect();
        for exchange in deaths.iter_mut().filter_map(|death| death.get_mut("exchange")) {
            if let Some(name) = exchange.as_str() {
                *exchange = escaped(original_of(name.as_bytes())).into();
            }
        }
        History::from_header(&deaths.into())
    }

    /// The entries of `x-death`, with those put back that the broker has taken out or rewritten.
    pub(super) fn raw_deaths(&self) -> Vec<FieldValue> {
        let entries = |header| self.raw_header(header).map(|deaths| deaths.items()).unwrap_or_default();
        let mut deaths = entries(DEATHS);
        for published in entries(PUBLISHED_DEATHS) {
            let agrees = |death: &FieldValue, field| death.get(field) == published.get(field);
            match deaths.iter_mut().find(|death| agrees(death, "queue") && agrees(death, "reason")) {
                Some(death) if agrees(death, "count") && agrees(death, "time") => *death = published,
                Some(_later_death) => {}
                None => deaths.push(published),
            }
        }
        deaths
    }

    /// The cause of a rejection, with the error that a server of this crate has recorded beside the broker's fields.
    pub(crate) fn with_own_failure(&self, mut cause: Cause) -> Cause {
        if cause.error.is_none() && cause.reason == Death::Rejection.reason() {
            cause.error = self.header(FAILURE).and_then(|words| Some(words.as_str()?.to_owned()));
        }
        cause
    }

    /// A framework records a replay's own exchange, which is gone by now. The replay has recorded where it led.
    pub(crate) fn before_replay(&self, mut cause: Cause) -> Cause {
        let Some(exchange) = cause.exchange.as_mut().filter(|name| name.starts_with(STAND_IN)) else { return cause };
        *exchange = escaped(original_of(exchange.as_bytes())).into_owned();
        let sent_to = || self.header(SENT_TO)?.as_str().map(str::to_owned);
        cause.queue = cause.queue.or_else(sent_to);
        cause
    }

    /// The exchange that the broker would record at its death.
    pub(crate) fn current_exchange(&self) -> &[u8] {
        self.0.current_exchange.as_bytes()
    }

    /// The key that the broker would dead-letter it with.
    pub(crate) fn current_key(&self) -> &[u8] {
        self.0.current_key.as_bytes()
    }

    /// How often it has gone back to its quorum queue.
    pub(crate) fn returns(&self) -> u64 {
        self.header(RETURNS).and_then(|count| count.as_u64()).unwrap_or(0)
    }
}

impl Message {
    /// A part of the address that it had before it was sent on by the queue's name `key`, if it was.
    pub(super) fn kept(&self, header: &str, key: &[u8]) -> Option<Vec<u8>> {
        if self.raw_header(SENT_TO)?.as_bytes()? != key {
            return None;
        }
        Some(self.raw_header(header)?.as_bytes()?.to_vec())
    }
}

impl Deref for Delivery {
    type Target = Message;

    fn deref(&self) -> &Message {
        &self.0.message
    }
}

impl AsRef<Message> for Delivery {
    fn as_ref(&self) -> &Message {
        self
    }
}

/// Writes all of it. A body, key, property or header value that is not UTF-8 is `{"base64": "…"}`.
impl Serialize for Delivery {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let history = self.history();
        let shown = json!({
            "exchange": self.exchange(),
            "routing_key": text_or_base64(self.routing_key_bytes()),
            "origin": history.origin().map(|death| &death.queue),
            "reason": history.origin().map(|death| &death.reason),
            "deaths": history,
            "properties": self.properties(),
            "headers": self.headers(),
            "bytes": self.body.len(),
            "body": text_or_base64(&self.body),
        });
        shown.serialize(to)
    }
}
