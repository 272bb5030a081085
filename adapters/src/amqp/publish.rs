//! Confirmed publishing.

use std::borrow::Cow;
use std::sync::Arc;

use lagomorph_core::api::ExchangeType;
use lagomorph_core::declare::{DeliveryMode, Exchange, Queue};
use lagomorph_core::error::{AmqpErrorKind, Mismatch};
use lagomorph_core::rules::has_wildcard;
use lagomorph_core::{Error, Result};

use super::call::Call;
use super::connection::Connection;
use super::errors::unknown_if_cut_off;
use super::message::Message;
use super::remembered::Existing;
use super::session::Session;
use crate::channel::{Acker, Channel, Confirm, Publish, Settlement, ShortBytes, Verdict, escaped};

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

impl Session {
    /// Publishes in order. An error that ended the channel, after which any message may have arrived, is reported first.
    pub(crate) async fn publish(&self, route: Route<'_>, messages: &[Message]) -> Result<()> {
        let mut first_refusal = None;
        for error in self.publish_each(route, messages).await?.into_iter().filter_map(Result::err) {
            let is_about_one_message =
                matches!(error.amqp_kind(), None | Some(AmqpErrorKind::Unroutable | AmqpErrorKind::Nacked));
            if !is_about_one_message {
                return Err(error);
            }
            first_refusal.get_or_insert(error);
        }
        first_refusal.map_or(Ok(()), Err)
    }

    /// Publishes in order, and gives each message's verdict. If the channel ends, that is the verdict of those still open.
    async fn publish_each(&self, route: Route<'_>, messages: &[Message]) -> Result<Vec<Result<()>>> {
        self.ask(|channel| async move {
            let mut confirms = Vec::with_capacity(messages.len());
            for message in messages {
                confirms.push(route.start(&channel, message).await);
            }
            let mut verdicts = Vec::with_capacity(confirms.len());
            for confirm in confirms {
                let verdict = match confirm {
                    Ok(confirm) => confirm.await,
                    Err(error) => Err(error),
                };
                verdicts.push(verdict.and_then(|verdict| route.verdict(verdict)));
            }
            Ok(verdicts)
        })
        .await
    }

    /// Swaps a message that is held for a copy at the back of its queue. Unlike a return, that counts toward nothing.
    pub(crate) async fn move_to_back(&self, queue: &str, copy: Message, original: &Acker) -> Result<()> {
        self.publish(Route::mandatory("", queue), &[copy]).await?;
        original.settle(Settlement::Ack)
    }

    /// Publishes a copy that must not be lost. If its `user_id` is refused as somebody else's, that moves to a header.
    pub(crate) async fn publish_copy(&self, route: Route<'_>, copy: Message) -> Result<()> {
        match self.publish(route, std::slice::from_ref(&copy)).await {
            Err(refusal) if refusal.mismatch() == Some(&Mismatch::UserId) => {
                self.publish(route, &[copy.unsigned()]).await
            }
            outcome => outcome,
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

    pub(crate) async fn publish_to(&self, exchange: &Exchange, route: Route<'_>, message: &Message) -> Result<()> {
        let declare = |session: Arc<Session>| async {
            session.declare_exchange(exchange, Existing::UseAsItIs).await?;
            Ok(session)
        };
        let route = Route { delivery_mode: exchange.delivery_mode, ..route };
        self.declare_and_publish(declare, route, std::slice::from_ref(message), Error::is_not_found).await
    }

    /// If errors show that somebody has deleted what was declared, this declares it and sends those messages once more.
    pub(crate) async fn declare_and_publish<F: Future<Output = Result<Arc<Session>>>>(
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
        let verdicts = session.publish_each(route, messages).await.map_err(unknown_if_cut_off)?;
        let mut undelivered = Vec::new();
        for (message, verdict) in messages.iter().zip(verdicts) {
            match verdict {
                Err(error) if shows_deletion(&error) => undelivered.push(message.clone()),
                verdict => verdict.map_err(unknown_if_cut_off)?,
            }
        }
        if undelivered.is_empty() {
            return Ok(());
        }
        session.forget();
        self.retrying(&declare).await?.publish(route, &undelivered).await.map_err(unknown_if_cut_off)
    }
}
