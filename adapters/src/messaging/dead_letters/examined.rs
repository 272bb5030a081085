//! A dead letter together with what it records.

use lagomorph_core::dead_letter::{Cause, History, Inflated, Obstacle, Place, View};
use lagomorph_core::model::Fields;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::amqp::{Delivery, Message};
use crate::channel::text_or_base64;

/// The JSON of a message has this many bytes of a gzip body's content, so that a page of them stays small.
const MOST_INFLATED_IN_JSON: usize = 256 << 10;

/// A dead letter, [with its record read](crate::amqp::DeadLetters::examine).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Examined {
    /// The message as it is in the queue.
    pub delivery: Delivery,
    /// The message that failed. That is the same, unless a framework has put it inside another.
    pub original: Delivery,
    /// Where and why it became a dead letter.
    pub cause: Option<Cause>,
    /// Why the original may not be as it was.
    doubt: Option<Obstacle>,
}

/// A copy that is ready to be replayed.
pub(super) struct Revived {
    pub copy: Message,
    /// Why it may not do for the message that failed.
    pub doubt: Option<Obstacle>,
}

/// Owns what a [`View`] of a delivery borrows.
pub(super) struct Parts<'a> {
    delivery: &'a Delivery,
    properties: Fields,
    headers: Fields,
    history: History,
}

impl<'a> Parts<'a> {
    pub fn of(delivery: &'a Delivery) -> Self {
        Self { delivery, properties: delivery.properties(), headers: delivery.headers(), history: delivery.history() }
    }

    pub fn view(&self) -> View<'_> {
        View {
            routing_key: self.delivery.routing_key(),
            properties: &self.properties,
            headers: &self.headers,
            history: &self.history,
            body: self.delivery.body(),
        }
    }
}

impl Examined {
    pub(super) fn new(delivery: &Delivery, place: Place<'_>) -> Self {
        let parts = Parts::of(delivery);
        let cause = Cause::of(parts.view(), place);
        let wrapped = cause.as_ref().and_then(|cause| cause.framework?.unwrap(parts.view()));
        let doubt = wrapped.as_ref().and_then(|wrapped| wrapped.doubt.clone());
        let original = match wrapped {
            Some(wrapped) => delivery.with_message(Message::unwrapped(wrapped)),
            None => delivery.clone(),
        };
        let cause = cause.map(|cause| original.with_own_failure(original.before_replay(cause)));
        Self { delivery: delivery.clone(), original, cause, doubt }
    }

    /// A copy for one queue, which neither the broker nor a framework takes for a message that has failed.
    pub(super) fn revived(&self, queue: &str) -> Revived {
        let Some(cause @ Cause { framework: Some(framework), .. }) = &self.cause else {
            return Revived { copy: self.delivery.revived(queue, self.delivery.history().origin()), doubt: None };
        };
        let copy = self.original.revived_after(queue, cause);
        match framework.fresh_body(Parts::of(&self.original).view()) {
            Ok(body) => {
                let copy = copy.without_headers(|name| framework.is_failure_header(name));
                let copy = if let Some(body) = body { copy.with_body(body) } else { copy };
                Revived { copy, doubt: self.doubt.clone() }
            }
            Err(obstacle) => Revived { copy, doubt: Some(obstacle) },
        }
    }
}

/// Writes the [`Delivery`] with its cause, and with the content of a gzip body or of an envelope beside the body.
impl Serialize for Examined {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let cause = self.cause.as_ref();
        let mut shown = json!(self.delivery);
        shown["origin"] = json!(cause.map(|cause| &cause.queue));
        shown["reason"] = json!(cause.map(|cause| &cause.reason));
        shown["error"] = json!(cause.map(|cause| &cause.error));
        shown["time"] = json!(cause.map(|cause| cause.time));
        shown["framework"] = json!(cause.map(|cause| cause.framework));
        if self.original.body() != self.delivery.body() {
            shown["unwrapped"] = json!({
                "properties": self.original.properties(),
                "headers": self.original.headers(),
                "body": text_or_base64(self.original.body()),
            });
        }
        if let Some(content) = Inflated::of(self.original.body(), MOST_INFLATED_IN_JSON) {
            let body = content.text().map_or_else(|| text_or_base64(&content.bytes), Into::into);
            shown["inflated"] = json!({"body": body, "whole": content.is_whole});
        }
        shown.serialize(to)
    }
}
