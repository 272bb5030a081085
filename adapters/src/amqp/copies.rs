//! Copies of a delivery that are published again. All that a copy does not mean to change stays byte for byte.

use std::time::{SystemTime, UNIX_EPOCH};

use lagomorph_core::Result;
use lagomorph_core::dead_letter::{Cause, Death};

use super::delivery::{
    DEATHS, Delivery, EXCHANGE, FAILURE, PUBLISHED_DEATHS, RETURNS, ROUTING_KEY, SENT_TO, original_of,
};
use super::message::Message;
use crate::channel::{Array, FieldValue, ShortBytes, Table, escaped};

const CC: &str = "x-lagomorph-cc";
const USER_ID: &str = "x-lagomorph-user-id";
const EARLIER_DEATHS: &str = "x-lagomorph-deaths";
const EARLIER_ERROR: &str = "x-lagomorph-error";
/// An error may be as long as a whole frame, and only this many bytes of it are kept.
const LONGEST_ERROR: usize = 1000;

/// Where a message was published to.
struct Address {
    exchange: FieldValue,
    key: FieldValue,
    cc: Option<FieldValue>,
}

/// The address that a copy's headers record.
pub(crate) struct FirstAddress {
    pub exchange: Vec<u8>,
    pub key: ShortBytes,
    pub has_cc: bool,
}

impl Message {
    /// `None` if the headers hold no address that can be published with, as after a history that a client made up.
    pub(crate) fn first_address(&self) -> Option<FirstAddress> {
        Some(FirstAddress {
            exchange: self.raw_header(EXCHANGE)?.as_bytes()?.to_vec(),
            key: ShortBytes::new(self.raw_header(ROUTING_KEY)?.as_bytes()?).ok()?,
            has_cc: self.raw_header(CC).is_some(),
        })
    }

    /// Puts the start of an error's words in a header.
    pub(crate) fn with_error(self, header: &str, words: &str) -> Self {
        self.with_header(header, &words[..words.floor_char_boundary(LONGEST_ERROR)])
    }

    pub(super) fn without_returns(self) -> Self {
        if self.raw_header(RETURNS).is_none() {
            return self;
        }
        let mut message = self.without_headers(|name| name == RETURNS);
        // If that count was the only header, the broker made the table for it, and the original had none.
        message.properties.headers.take_if(|headers| headers.as_wire().is_empty());
        message
    }

    /// The same with its `user_id` in a header. The broker takes a `user_id` only from that user, or an impersonator.
    pub(crate) fn unsigned(mut self) -> Self {
        match self.properties.user_id.take() {
            Some(user) => self.with_raw_header(USER_ID, FieldValue::text(user.as_bytes())),
            None => self,
        }
    }
}

impl Delivery {
    /// An exact copy, less its count of returns. The broker would not reset that header, but deliver it again.
    pub(crate) fn renewed(&self) -> Message {
        self.copy().without_returns()
    }

    /// The message as its quorum queue was given it. On a first delivery, a count of returns is its own header.
    pub(crate) fn uncounted(&self) -> Self {
        if self.redelivered() { self.with_message(Message::clone(self).without_returns()) } else { self.clone() }
    }

    /// A copy to publish by a queue's name, which will reach that queue alone.
    pub(crate) fn readdressed(&self, queue: &str) -> Message {
        self.with_address(queue, self.current_address())
    }

    /// The same for a dead letter, with the address that it had at its origin and a clean record.
    ///
    /// A consumer that counts deaths would park it again, and RabbitMQ 3.13 would drop it as part of a cycle.
    pub(crate) fn revived(&self, queue: &str, origin: Option<&Death>) -> Message {
        let address = origin.and_then(|death| self.address_at(death)).unwrap_or_else(|| self.current_address());
        let copy = self.revived_at(queue, address);
        match self.raw_header(FAILURE) {
            Some(error) => copy.without_headers(|name| name == FAILURE).with_raw_header(EARLIER_ERROR, error),
            None => copy,
        }
    }

    /// The same for a failure that a framework recorded. If that has no key, the queue's name is the address.
    pub(crate) fn revived_after(&self, queue: &str, failure: &Cause) -> Message {
        let exchange = FieldValue::text(failure.exchange.as_deref().unwrap_or_default());
        let key = FieldValue::text(failure.routing_key.as_deref().unwrap_or(queue));
        let copy = self.revived_at(queue, Address { exchange, key, cc: self.raw_header("CC") });
        match &failure.error {
            Some(error) => copy.with_error(EARLIER_ERROR, error),
            None => copy,
        }
    }

    fn revived_at(&self, queue: &str, address: Address) -> Message {
        let is_record = |name: &str| Death::is_header(name) || name == PUBLISHED_DEATHS;
        let copy = self.with_address(queue, address).without_headers(is_record);
        let deaths = self.raw_deaths();
        if deaths.is_empty() {
            return copy;
        }
        copy.with_raw_header(EARLIER_DEATHS, FieldValue::Array(deaths.into_iter().collect()))
    }

    /// A copy as the broker would dead-letter it after a rejection in this queue.
    pub(crate) fn rejected_in(&self, queue: &str) -> Message {
        let earlier = self.raw_deaths();
        let mut copy = self.copy().without_headers(|name| name == RETURNS);
        copy.properties.expiration = None;
        let summary = [
            ("queue", FieldValue::text(queue)),
            ("reason", FieldValue::text("rejected")),
            ("exchange", FieldValue::text(self.current_exchange())),
        ];
        for (field, value) in summary {
            if earlier.is_empty() {
                copy = copy.with_raw_header(&format!("x-first-death-{field}"), value.clone());
            }
            copy = copy.with_raw_header(&format!("x-last-death-{field}"), value);
        }
        let others = earlier.into_iter().filter(|entry| !is_death(entry, queue, "rejected"));
        match self.rejection_in(queue) {
            Ok(rejection) => {
                let deaths = std::iter::once(FieldValue::Table(rejection)).chain(others);
                let deaths = FieldValue::Array(deaths.collect());
                copy.with_raw_header(DEATHS, deaths.clone()).with_raw_header(PUBLISHED_DEATHS, deaths)
            }
            Err(fault) => copy.with_fault(fault),
        }
    }

    /// The entry of `x-death` for a rejection that happens now.
    fn rejection_in(&self, queue: &str) -> Result<Table> {
        let Address { exchange, key, cc } = self.current_address();
        let keys = std::iter::once(key).chain(cc.iter().flat_map(FieldValue::items));
        let count = self.history().rejections_in(queue).saturating_add(1);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();

        let mut entry = Table::default();
        entry.insert("count", &FieldValue::Integer(i64::try_from(count).unwrap_or(i64::MAX)))?;
        entry.insert("exchange", &exchange)?;
        entry.insert("queue", &FieldValue::text(queue))?;
        entry.insert("reason", &FieldValue::text("rejected"))?;
        entry.insert("routing-keys", &FieldValue::Array(keys.collect()))?;
        entry.insert("time", &FieldValue::Timestamp(now.as_secs()))?;
        Ok(entry)
    }

    /// A copy from which the keys of its deaths can be read as they are now, on any version of the broker.
    pub(crate) fn copy(&self) -> Message {
        let copy = Message::clone(self);
        let deaths = FieldValue::Array(self.raw_deaths().into_iter().collect());
        let is_all_text = deaths.to_json() == deaths.to_escaped_json();
        if is_all_text { copy } else { copy.with_raw_header(PUBLISHED_DEATHS, deaths) }
    }

    fn current_address(&self) -> Address {
        Address {
            exchange: FieldValue::text(self.current_exchange()),
            key: FieldValue::text(self.current_key()),
            cc: self.raw_header("CC"),
        }
    }

    /// A [`Death`] holds only text, so the bytes of its address are read from the header again.
    fn address_at(&self, death: &Death) -> Option<Address> {
        let entry = self.raw_deaths().into_iter().find(|entry| is_death(entry, &death.queue, &death.reason))?;
        let keys = entry.get("routing-keys")?.items();
        let (key, cc) = keys.split_first()?;
        let cc = (!cc.is_empty()).then(|| FieldValue::Array(Array::from_iter(cc.iter().cloned())));
        let exchange = FieldValue::text(original_of(entry.get("exchange")?.as_bytes()?));
        Some(Address { exchange, key: key.clone(), cc })
    }

    /// A copy to send to one queue. It records `address` in headers, unless an earlier copy has recorded the first.
    fn with_address(&self, queue: &str, address: Address) -> Message {
        let mut copy = self.copy().without_headers(|name| ["CC", "BCC", RETURNS].contains(&name));
        let has_kept_its_first_address =
            address.key.as_bytes().is_some_and(|key| self.kept(ROUTING_KEY, key).is_some());
        // A replayed message still has the recorded exchange and key, but its `CC` keys are only in the record.
        let is_recorded = address.cc.is_none()
            && self.raw_header(EXCHANGE).as_ref() == Some(&address.exchange)
            && self.raw_header(ROUTING_KEY).as_ref() == Some(&address.key);
        if !has_kept_its_first_address && !is_recorded {
            copy = copy.without_headers(|name| name == CC);
            copy = copy.with_raw_header(EXCHANGE, address.exchange).with_raw_header(ROUTING_KEY, address.key);
            if let Some(keys) = address.cc {
                copy = copy.with_raw_header(CC, keys);
            }
        }
        copy.with_header(SENT_TO, queue)
    }
}

/// Whether an entry of `x-death` is the one for this queue and reason.
fn is_death(entry: &FieldValue, queue: &str, reason: &str) -> bool {
    has_text(entry, "queue", queue) && has_text(entry, "reason", reason)
}

fn has_text(table: &FieldValue, field: &str, wanted: &str) -> bool {
    let Some(value) = table.get(field) else { return false };
    value.as_bytes().is_some_and(|bytes| escaped(bytes) == wanted)
}
