//! Confirmed publishing.

use lagomorph_core::declare::{DeliveryMode, Exchange};
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Error, Result};
use lapin::options::BasicPublishOptions;
use lapin::{Channel, Confirmation, PublisherConfirm};
use std::sync::Arc;

use super::call::Call;
use super::connection::Connection;
use super::declarations::Existing;
use super::errors::{translate, unknown_if_cut_off};
use super::message::Message;
use super::session::Session;
use super::values::short;

/// Where messages go, and how.
#[derive(Clone, Copy)]
pub(super) struct Route<'a> {
    pub exchange: &'a str,
    pub key: &'a str,
    pub mandatory: bool,
    /// For messages that have none.
    pub delivery_mode: Option<DeliveryMode>,
}

impl<'a> Route<'a> {
    pub fn mandatory(exchange: &'a str, key: &'a str) -> Self {
        Self { exchange, key, mandatory: true, delivery_mode: None }
    }

    pub async fn start(&self, channel: &Channel, message: &Message) -> Result<PublisherConfirm> {
        if let Some(fault) = &message.fault {
            return Err(Error::clone(fault));
        }
        let properties = match (message.properties.delivery_mode(), self.delivery_mode) {
            (None, Some(mode)) => message.properties.clone().with_delivery_mode(mode as u8),
            _ => message.properties.clone(),
        };
        let options = BasicPublishOptions { mandatory: self.mandatory, immediate: false };
        let (exchange, key) = (short(self.exchange)?, short(self.key)?);
        channel.basic_publish(exchange, key, options, &message.body, properties).await.map_err(translate)
    }

    pub fn unroutable(&self) -> Error {
        AmqpErrorKind::Unroutable.because(match self.exchange {
            "" => format!("there is no queue {:?}", self.key),
            exchange => format!("no queue is bound to {exchange:?} for the key {:?}", self.key),
        })
    }
}

impl Session {
    /// Publishes, and says for each message whether its queues have it. An error for all means that any may have arrived.
    pub(super) async fn publish_each(&self, route: Route<'_>, messages: &[Message]) -> Result<Vec<bool>> {
        self.with_channel(|channel| async move {
            let mut started = Vec::with_capacity(messages.len());
            let publish = async {
                for message in messages {
                    started.push(route.start(&channel, message).await?);
                }
                Ok(())
            };
            let published = super::call::within(self.timeout, publish).await;
            // Also after an error: these carry the broker's reason, and the channel's next user must not get their returns.
            let confirms = self.answer(async {
                let mut confirms = Vec::with_capacity(started.len());
                for confirm in started {
                    confirms.push(confirm.await?);
                }
                Ok(confirms)
            });
            let confirms = confirms.await?;
            published?;
            if confirms
                .iter()
                .any(|confirm| matches!(confirm, Confirmation::Ack(Some(_)) | Confirmation::Nack(Some(_))))
            {
                return Err(route.unroutable());
            }
            Ok(confirms.iter().map(Confirmation::is_ack).collect())
        })
        .await
    }

    pub(super) async fn publish(&self, route: Route<'_>, messages: &[Message]) -> Result<()> {
        match self.publish_each(route, messages).await?.iter().filter(|taken| !**taken).count() {
            0 => Ok(()),
            refused => Err(nacked(format_args!("{refused} of {} messages", messages.len()))),
        }
    }
}

pub(super) fn nacked(what: impl std::fmt::Display) -> Error {
    AmqpErrorKind::Nacked.because(format_args!("a queue refused {what}; it may be full"))
}

impl Connection {
    /// Declares an exchange unless it exists, publishes to it and waits for the broker's confirm.
    ///
    /// A message that reaches no queue is [unroutable](AmqpErrorKind::Unroutable).
    pub fn publish<'a>(&'a self, exchange: &'a Exchange, routing_key: &'a str, message: &'a Message) -> Call<'a, ()> {
        Call::new(self.publish_to(exchange, Route::mandatory(&exchange.name, routing_key), message))
    }

    pub(super) async fn publish_to(&self, exchange: &Exchange, route: Route<'_>, message: &Message) -> Result<()> {
        let declare = |session: Arc<Session>| async {
            session.declare_exchange(exchange, Existing::UseAsItIs).await?;
            Ok(session)
        };
        let route = Route { delivery_mode: exchange.delivery_mode, ..route };
        self.declare_and_publish(declare, route, std::slice::from_ref(message), Error::is_not_found).await
    }

    /// If an error shows that somebody has deleted what was declared, this declares it and publishes once more.
    pub(super) async fn declare_and_publish<F: Future<Output = Result<Arc<Session>>>>(
        &self,
        declare: impl Fn(Arc<Session>) -> F,
        route: Route<'_>,
        messages: &[Message],
        shows_deletion: fn(&Error) -> bool,
    ) -> Result<()> {
        if let Some(fault) = messages.iter().find_map(|message| message.fault.as_deref()) {
            return Err(fault.clone());
        }
        let session = self.retrying(&declare).await?;
        let mut outcome = session.publish(route, messages).await;
        if outcome.as_ref().is_err_and(shows_deletion) {
            session.forget();
            outcome = self.retrying(&declare).await?.publish(route, messages).await;
        }
        outcome.map_err(unknown_if_cut_off)
    }
}
