use lagomorph_core::dead_letter::{Death, History};
use lapin::types::{AMQPValue, FieldArray};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use std::ops::Deref;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use super::message::Message;
use super::values;

// A message that is sent on by a queue's name keeps its own address in these headers.
const EXCHANGE: &str = "x-lagomorph-exchange";
const ROUTING_KEY: &str = "x-lagomorph-routing-key";
const CC: &str = "x-lagomorph-cc";
/// That name. The others hold only while it is the key, since an application may publish the message afresh.
const SENT_TO: &str = "x-lagomorph-sent-to";
const EARLIER_DEATHS: &str = "x-lagomorph-deaths";
const DEATHS: &str = "x-death";
const RETURNS: &str = "x-delivery-count";

/// A [`Message`] that came from a queue. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Delivery {
    message: Arc<Message>,
    exchange: String,
    routing_key: String,
    redelivered: bool,
}

impl Delivery {
    pub(super) fn split(raw: lapin::message::Delivery) -> (Self, lapin::Acker) {
        let message = Arc::new(Message { body: raw.data, properties: raw.properties, fault: None });
        let (exchange, routing_key) = (raw.exchange.to_string(), raw.routing_key.to_string());
        (Self { message, exchange, routing_key, redelivered: raw.redelivered }, raw.acker)
    }

    /// The exchange that it came through, as it was before any retry or replay by the queue's name.
    pub fn exchange(&self) -> &str {
        self.kept(EXCHANGE, &self.routing_key).unwrap_or(&self.exchange)
    }

    /// Its routing key, as it was before any retry or replay by the queue's name.
    pub fn routing_key(&self) -> &str {
        self.kept(ROUTING_KEY, &self.routing_key).unwrap_or(&self.routing_key)
    }

    /// Whether the queue has delivered it before.
    pub fn redelivered(&self) -> bool {
        self.redelivered
    }

    /// Its deaths.
    pub fn history(&self) -> History {
        History::from_header(&self.header(DEATHS).unwrap_or_default())
    }

    /// The key that the broker would dead-letter it with.
    pub(super) fn current_key(&self) -> &str {
        &self.routing_key
    }

    /// How often it has gone back to its quorum queue.
    pub(super) fn returns(&self) -> u64 {
        self.header(RETURNS).and_then(|count| count.as_u64()).unwrap_or(0)
    }

    fn kept(&self, name: &str, key: &str) -> Option<&str> {
        let text = |name| str::from_utf8(self.raw_header(name)?.as_long_string()?.as_bytes()).ok();
        text(name).filter(|_| text(SENT_TO) == Some(key))
    }

    /// A copy to publish by a queue's name, which will reach that queue alone.
    pub(super) fn readdressed(&self, queue: &str) -> Message {
        self.with_address(queue, &self.exchange, &self.routing_key, self.header("CC"))
    }

    /// The same for a dead letter, with the address that it had at its origin and a clean record.
    ///
    /// A consumer that counts deaths would park it again, and RabbitMQ 3.13 would drop it as part of a cycle.
    pub(super) fn revived(&self, queue: &str, origin: Option<&Death>) -> Message {
        let copy = match origin.and_then(|death| Some((death.exchange.as_ref()?, death.routing_keys.split_first()?))) {
            Some((exchange, (key, cc))) => self.with_address(queue, exchange, key, (!cc.is_empty()).then(|| json!(cc))),
            None => self.readdressed(queue),
        };
        let is_record =
            |name: &str| name == DEATHS || name.starts_with("x-first-death-") || name.starts_with("x-last-death-");
        let earlier = self.header(DEATHS).into_iter();
        earlier.fold(copy.without_headers(is_record), |copy, deaths| copy.with_header(EARLIER_DEATHS, deaths))
    }

    fn with_address(&self, queue: &str, exchange: &str, key: &str, cc: Option<Value>) -> Message {
        let mut copy = Message::clone(self).without_headers(|name| ["CC", "BCC", RETURNS].contains(&name));
        if self.kept(ROUTING_KEY, key).is_none() {
            copy =
                copy.without_headers(|name| name == CC).with_header(EXCHANGE, exchange).with_header(ROUTING_KEY, key);
            copy = cc.into_iter().fold(copy, |copy, keys| copy.with_header(CC, keys));
        }
        copy.with_header(SENT_TO, queue)
    }

    /// A copy as the broker would dead-letter it after a rejection in this queue.
    pub(super) fn rejected_in(&self, queue: &str) -> Message {
        let cc = self.header("CC").and_then(|keys| keys.as_array().cloned()).unwrap_or_default();
        let keys = [vec![json!(self.routing_key)], cc].concat();
        let death = json!({
            "queue": queue,
            "reason": "rejected",
            "count": self.history().rejections_in(queue).saturating_add(1),
            "exchange": self.exchange,
            "routing-keys": keys,
        });
        let earlier = self.raw_header(DEATHS).and_then(AMQPValue::as_array).map_or(&[][..], FieldArray::as_slice);
        let is_other =
            |entry: &&AMQPValue| ["queue", "reason"].iter().any(|key| values::json(entry)[key] != death[key]);
        let deaths = values::value(&death).map(|mut entry| {
            if let AMQPValue::FieldTable(fields) = &mut entry {
                let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
                fields.insert("time".into(), AMQPValue::Timestamp(now.as_secs()));
            }
            std::iter::once(entry).chain(earlier.iter().filter(is_other).cloned()).collect::<Vec<_>>()
        });
        let mut copy = Message::clone(self).without_headers(|name| name == RETURNS).without_property("expiration");
        for (field, value) in [("queue", queue), ("reason", "rejected"), ("exchange", &self.exchange)] {
            copy = copy.with_header(&format!("x-last-death-{field}"), value);
            if earlier.is_empty() {
                copy = copy.with_header(&format!("x-first-death-{field}"), value);
            }
        }
        copy.set(deaths, |properties, deaths| {
            let mut headers = properties.headers().clone().unwrap_or_default();
            headers.insert(DEATHS.into(), AMQPValue::FieldArray(deaths.into()));
            properties.with_headers(headers)
        })
    }
}

impl Deref for Delivery {
    type Target = Message;

    fn deref(&self) -> &Message {
        &self.message
    }
}

/// Writes all of it. A body that is not UTF-8 is `{"base64": "…"}`.
impl Serialize for Delivery {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let history = self.history();
        let shown = json!({
            "exchange": self.exchange(),
            "routing_key": self.routing_key(),
            "origin": history.origin().map(|death| &death.queue),
            "reason": history.origin().map(|death| &death.reason),
            "deaths": history,
            "properties": self.properties(),
            "headers": self.headers(),
            "bytes": self.body.len(),
            "body": values::text_or_base64(&self.body),
        });
        shown.serialize(to)
    }
}
