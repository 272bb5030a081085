//! Where a message is published to, and what the broker's verdict on that means.

use std::borrow::Cow;

use lagomorph_core::api::ExchangeType;
use lagomorph_core::declare::{DeliveryMode, Exchange, Queue};
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::rules::has_wildcard;
use lagomorph_core::{Error, Result};

use super::message::Message;
use crate::channel::{Channel, Confirm, Publish, ShortBytes, Verdict, escaped};

/// Where messages go, and how.
#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    pub exchange: &'a str,
    pub key: &'a [u8],
    pub mandatory: bool,
    /// The delivery mode of messages that have none of their own.
    pub delivery_mode: Option<DeliveryMode>,
}

impl<'a> Route<'a> {
    pub fn mandatory(exchange: &'a str, key: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { exchange, key: key.as_ref(), mandatory: true, delivery_mode: None }
    }

    /// The way to a queue: through its exchange with its key, or by its name if it has no exchange or no plain key.
    pub fn to_queue(queue: &'a Queue) -> Self {
        match &queue.exchange {
            Some(exchange) if !exchange.name.is_empty() && !is_pattern(&queue.routing_key, exchange) => {
                Self::mandatory(&exchange.name, &queue.routing_key)
            }
            _ => Self::mandatory("", &queue.name),
        }
    }

    /// These messages, all on this route.
    pub fn for_each(self, messages: impl IntoIterator<Item = &'a Message>) -> Vec<Outgoing<'a>> {
        messages.into_iter().map(|message| Outgoing { route: self, message }).collect()
    }

    /// Puts a message in line to be written. [`Error::InvalidInput`] means that this one message cannot be sent.
    pub async fn start(&self, channel: &Channel, message: &Message) -> Result<Confirm> {
        if let Some(fault) = &message.fault {
            return Err(Error::clone(fault));
        }
        let mut properties = Cow::Borrowed(&message.properties);
        if let (None, Some(mode)) = (properties.delivery_mode, self.delivery_mode) {
            properties.to_mut().delivery_mode = Some(mode as u8);
        }
        let publish = Publish {
            exchange: &ShortBytes::new(self.exchange)?,
            routing_key: &ShortBytes::new(self.key)?,
            mandatory: self.mandatory,
            properties: &properties,
            body: &message.body,
        };
        channel.publish(publish).await
    }

    /// The broker's verdict on a message that took this route, as a result.
    pub fn verdict(&self, verdict: Verdict) -> Result<()> {
        let key = escaped(self.key);
        match (verdict, self.exchange) {
            (Verdict::Confirmed, _) => Ok(()),
            (Verdict::Nacked, _) => Err(AmqpErrorKind::Nacked
                .because(format_args!("the queue for the key {key:?} refused a message, and may be full"))),
            (Verdict::Returned, "") => {
                Err(AmqpErrorKind::Unroutable.because(format_args!("there is no queue {key:?}")))
            }
            (Verdict::Returned, exchange) => Err(AmqpErrorKind::Unroutable
                .because(format_args!("no queue is bound to {exchange:?} for the key {key:?}"))),
        }
    }
}

/// An exchange that is given by its name alone counts as direct, but may be a topic exchange on the broker.
fn is_pattern(key: &str, exchange: &Exchange) -> bool {
    let ignores_keys = matches!(exchange.kind, ExchangeType::Fanout | ExchangeType::Headers);
    !ignores_keys && has_wildcard(key)
}

/// A message with its route.
#[derive(Clone, Copy)]
pub(crate) struct Outgoing<'a> {
    pub route: Route<'a>,
    pub message: &'a Message,
}
