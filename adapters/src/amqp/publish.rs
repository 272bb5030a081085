//! Confirmed publishing.

use futures_util::future::join_all;
use lagomorph_core::declare::{DeliveryMode, Exchange};
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Error, Result};
use lapin::options::BasicPublishOptions;
use lapin::{Channel, PublisherConfirm};
use std::sync::Arc;

use super::call::Call;
use super::connection::Connection;
use super::declarations::Existing;
use super::errors::{is_cut_off, translate, unknown_if_cut_off};
use super::message::Message;
use super::session::Session;
use super::values::short;

const USER_ID: &str = "x-lagomorph-user-id";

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

    pub fn nacked(&self) -> Error {
        AmqpErrorKind::Nacked
            .because(format_args!("the queue for the key {:?} refused a message, and may be full", self.key))
    }

    pub fn unroutable(&self) -> Error {
        AmqpErrorKind::Unroutable.because(match self.exchange {
            "" => format!("there is no queue {:?}", self.key),
            exchange => format!("no queue is bound to {exchange:?} for the key {:?}", self.key),
        })
    }
}

impl Session {
    /// Publishes, and gives each message's verdict. An error for all means that any of them may have arrived.
    pub(super) async fn publish_each(&self, route: Route<'_>, messages: &[Message]) -> Result<Vec<Result<()>>> {
        let publish = |channel| async move {
            // Each is queued when it is first polled, so the order holds. Awaiting each would cost a write apiece.
            let started = join_all(messages.iter().map(|message| route.start(&channel, message))).await;
            let (mut verdicts, mut any_returned) = (Vec::with_capacity(started.len()), false);
            for confirm in started {
                verdicts.push(match confirm {
                    Ok(confirm) => {
                        let confirm = confirm.await.map_err(translate)?;
                        let verdict = if confirm.is_ack() { Ok(()) } else { Err(route.nacked()) };
                        any_returned |= confirm.take_message().is_some();
                        verdict
                    }
                    Err(error) if is_cut_off(&error) => return Err(error),
                    Err(unsendable) => Err(unsendable),
                });
            }
            if any_returned { Err(route.unroutable()) } else { Ok(verdicts) }
        };
        self.with_channel(|channel| self.in_time(publish(channel))).await
    }

    pub(super) async fn publish(&self, route: Route<'_>, messages: &[Message]) -> Result<()> {
        self.publish_each(route, messages).await?.into_iter().collect()
    }

    /// Publishes a copy that must not be lost. If its `user_id` is refused as somebody else's, that moves to a header.
    pub(super) async fn publish_copy(&self, route: Route<'_>, copy: Message) -> Result<()> {
        match (self.publish(route, std::slice::from_ref(&copy)).await, copy.properties.user_id().clone()) {
            (Err(Error::Amqp(refusal)), Some(user)) if refusal.reason.starts_with("user_id property") => {
                self.publish(route, &[copy.without_property("user_id").with_header(USER_ID, user.as_str())]).await
            }
            (outcome, _) => outcome,
        }
    }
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
