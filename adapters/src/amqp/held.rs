//! A message as it waits in a migration's holding queue, and as it comes out again.

use lagomorph_core::dead_letter::Death;

use super::bundle::Keyed;
use super::delivery::{DEATHS, Delivery};
use super::message::Message;
use crate::channel::{FieldValue, Properties, ShortBytes, Table};

/// A holding queue would act on these two properties, so they wait in headers.
const EXPIRATION: &str = "x-lagomorph-held-expiration";
const PRIORITY: &str = "x-lagomorph-held-priority";
/// Marks a message that came through the default exchange.
const BY_NAME: &str = "x-lagomorph-held-by-name";

/// A message that has left a holding queue.
pub(crate) struct Released {
    pub message: Message,
    pub came_by_name: bool,
}

impl Message {
    /// The form in which it is held.
    pub(crate) fn held(mut self, came_by_name: bool) -> Self {
        if let Some(expiration) = self.properties.expiration.take() {
            self = self.with_raw_header(EXPIRATION, FieldValue::text(expiration.as_bytes()));
        }
        if let Some(priority) = self.properties.priority.take() {
            self = self.with_raw_header(PRIORITY, FieldValue::Integer(priority.into()));
        }
        // Through the default exchange, its `CC` would route it to other queues again.
        if came_by_name && self.raw_header("CC").is_none() {
            self = self.with_header(BY_NAME, true);
        }
        self
    }

    /// The message as it was before it was held.
    pub(crate) fn released(mut self) -> Released {
        let came_by_name = self.raw_header(BY_NAME).is_some();
        if let Some(expiration) = self.raw_header(EXPIRATION) {
            self.properties.expiration = short_text(&expiration);
        }
        if let Some(priority) = self.header(PRIORITY) {
            self.properties.priority = priority.as_u64().and_then(|priority| priority.try_into().ok());
        }
        Released { message: self.without_added(|name| [EXPIRATION, PRIORITY, BY_NAME].contains(&name)), came_by_name }
    }

    /// Removes headers that were added on the way. If they were the only ones, the original had no table.
    fn without_added(self, is_added: impl Fn(&str) -> bool) -> Self {
        let had_any = self.properties.headers.as_ref().is_some_and(|headers| !headers.as_wire().is_empty());
        let mut message = self.without_headers(is_added);
        message.properties.headers.take_if(|headers| had_any && headers.as_wire().is_empty());
        message
    }

    /// Strikes out its latest death, if that was in this queue, and gives it back the time to live that it died of.
    fn without_death_in(self, queue: &str) -> Self {
        let mut deaths = self.raw_header(DEATHS).map(|deaths| deaths.items()).unwrap_or_default();
        let is_there = |death: &FieldValue| death.get("queue") == Some(FieldValue::text(queue));
        let Some(position) = deaths.iter().position(is_there) else { return self };
        let death = deaths.remove(position);
        let was_first = self.raw_header("x-first-death-queue") == death.get("queue");
        let mut message =
            self.without_added(|name| Death::is_header(name) && (was_first || !name.starts_with("x-first-")));
        message.properties.expiration = death.get("original-expiration").as_ref().and_then(short_text);
        if let Some(latest) = deaths.first() {
            for field in ["queue", "reason", "exchange"] {
                if let Some(value) = latest.get(field) {
                    message = message.with_raw_header(&format!("x-last-death-{field}"), value);
                }
            }
            message = message.with_raw_header(DEATHS, FieldValue::Array(deaths.into_iter().collect()));
        }
        message
    }
}

impl Delivery {
    pub(crate) fn came_by_the_name(&self, queue: &str) -> bool {
        self.current_exchange().is_empty() && self.current_key() == queue.as_bytes()
    }

    /// The message as it was before it was held, or before it expired in the holding queue `expired_in`.
    pub(crate) fn released_from(&self, expired_in: &str) -> Released {
        self.renewed().without_death_in(expired_in).released()
    }

    /// The message that this is the broker's trace of, with its key, if that was published to the queue by its name.
    pub(crate) fn traced_publish(&self, queue: &str) -> Option<Keyed> {
        // For the default exchange, the broker lists every key here, whether or not a queue has that name.
        self.raw_header("routed_queues")?.items().contains(&FieldValue::text(queue)).then_some(())?;
        let key = self.raw_header("routing_keys")?.items().first()?.as_bytes()?.to_vec();
        let properties = self.raw_header("properties").unwrap_or(FieldValue::Table(Table::default()));
        let message = Message { properties: properties_of(&properties), ..Message::new(self.body()) };
        Some(Keyed { message: message.without_added(|name| name == "BCC"), key })
    }
}

fn properties_of(table: &FieldValue) -> Properties {
    let text = |name| short_text(&table.get(name)?);
    let number = |name| table.get(name)?.to_json().as_i64();
    let small = |name| u8::try_from(number(name)?).ok();
    Properties {
        content_type: text("content_type"),
        content_encoding: text("content_encoding"),
        headers: match table.get("headers") {
            Some(FieldValue::Table(headers)) => Some(headers),
            _ => None,
        },
        delivery_mode: small("delivery_mode"),
        priority: small("priority"),
        correlation_id: text("correlation_id"),
        reply_to: text("reply_to"),
        expiration: text("expiration"),
        message_id: text("message_id"),
        // A trace has only 32 bits for it, which the broker writes as a signed number.
        timestamp: number("timestamp").map(|seconds| u64::from(seconds as u32)),
        kind: text("type"),
        user_id: text("user_id"),
        app_id: text("app_id"),
        cluster_id: text("cluster_id"),
    }
}

fn short_text(value: &FieldValue) -> Option<ShortBytes> {
    ShortBytes::new(value.as_bytes()?).ok()
}
