//! Confirmed publishing.

use std::sync::Arc;

use lagomorph_core::declare::Exchange;
use lagomorph_core::error::{AmqpErrorKind, Mismatch};
use lagomorph_core::{Error, Result};

use super::call::Call;
use super::connection::Connection;
use super::errors::unknown_if_cut_off;
use super::message::Message;
use super::remembered::Existing;
use super::route::{Outgoing, Route};
use super::session::Session;
use crate::channel::{Acker, Settlement};

/// Whether an error has not ended the channel, and so says nothing of the other messages on it.
fn is_about_one_message(error: &Error) -> bool {
    matches!(error, Error::InvalidInput(_))
        || matches!(error.amqp_kind(), Some(AmqpErrorKind::Unroutable | AmqpErrorKind::Nacked))
}

/// One result for many. An error that ended the channel, after which any message may have arrived, comes first.
pub(crate) fn gravest(verdicts: Vec<Result<()>>) -> Result<()> {
    let errors = verdicts.into_iter().filter_map(Result::err);
    errors.min_by_key(is_about_one_message).map_or(Ok(()), Err)
}

impl Session {
    /// Publishes in order, and waits for every verdict.
    pub(crate) async fn publish(&self, route: Route<'_>, messages: &[Message]) -> Result<()> {
        gravest(self.publish_each(&route.for_each(messages)).await)
    }

    /// Publishes in order, and gives each message's verdict. If the channel ends or the time runs out, that is the
    /// verdict of those that are still open.
    async fn publish_each(&self, batch: &[Outgoing<'_>]) -> Vec<Result<()>> {
        let mut verdicts = Vec::with_capacity(batch.len());
        let known = &mut verdicts;
        let publishing = self.ask(|channel| async move {
            let mut confirms = Vec::with_capacity(batch.len());
            let burst = self.link.burst();
            for Outgoing { route, message } in batch {
                confirms.push(route.start(&channel, message).await);
            }
            drop(burst);
            for (Outgoing { route, .. }, confirm) in batch.iter().zip(confirms) {
                let verdict = match confirm {
                    Ok(confirm) => confirm.await,
                    Err(error) => Err(error),
                };
                known.push(verdict.and_then(|verdict| route.verdict(verdict)));
            }
            Ok(())
        });
        if let Err(error) = publishing.await {
            verdicts.resize(batch.len(), Err(error));
        }
        verdicts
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
    pub fn publish<'a>(
        &'a self,
        exchange: &Exchange,
        routing_key: impl AsRef<str> + Send + 'a,
        message: impl AsRef<Message> + Send + 'a,
    ) -> Call<'a, ()> {
        let exchange = exchange.clone();
        Call::new(async move {
            let route = Route::mandatory(&exchange.name, routing_key.as_ref());
            gravest(self.publish_to(&exchange, route.for_each([message.as_ref()])).await?)
        })
    }

    /// Publishes many, each with its own key, and waits for their confirms together, which is much faster.
    ///
    /// There is a result for each message, in their order. The call itself fails only if nothing was sent.
    ///
    /// ```no_run
    /// # async fn run(connection: lagomorph::amqp::Connection) -> lagomorph::Result<()> {
    /// use lagomorph::amqp::Message;
    /// use lagomorph::declare::Exchange;
    ///
    /// let batch = [("order.paid", Message::new("7")), ("order.sent", Message::new("8"))];
    /// for result in connection.publish_batch(&Exchange::topic("events"), batch).await? {
    ///     println!("{result:?}");
    /// }
    /// # Ok(()) }
    /// ```
    pub fn publish_batch<'a, Key, Body>(
        &'a self,
        exchange: &Exchange,
        batch: impl IntoIterator<Item = (Key, Body)>,
    ) -> Call<'a, Vec<Result<()>>>
    where
        Key: AsRef<str> + Send + 'a,
        Body: AsRef<Message> + Send + 'a,
    {
        let exchange = exchange.clone();
        let batch: Vec<_> = batch.into_iter().collect();
        Call::new(async move {
            let mut outgoing = Vec::with_capacity(batch.len());
            for (key, message) in &batch {
                let route = Route::mandatory(&exchange.name, key.as_ref());
                outgoing.push(Outgoing { route, message: message.as_ref() });
            }
            self.publish_to(&exchange, outgoing).await.map(doubted_after_refusal)
        })
    }

    pub(crate) async fn publish_to(
        &self,
        exchange: &Exchange,
        mut batch: Vec<Outgoing<'_>>,
    ) -> Result<Vec<Result<()>>> {
        let declare = |session: Arc<Session>| async {
            session.declare_exchange(exchange, Existing::UseAsItIs).await?;
            Ok(session)
        };
        for outgoing in &mut batch {
            outgoing.route.delivery_mode = exchange.delivery_mode;
        }
        self.declare_and_publish(declare, &batch, Error::is_not_found).await
    }

    /// If errors show that somebody has deleted what was declared, this declares it and sends those messages once more.
    pub(crate) async fn declare_and_publish<F: Future<Output = Result<Arc<Session>>>>(
        &self,
        declare: impl Fn(Arc<Session>) -> F,
        batch: &[Outgoing<'_>],
        shows_deletion: fn(&Error) -> bool,
    ) -> Result<Vec<Result<()>>> {
        let session = self.retrying(&declare).await?;
        let mut verdicts = session.publish_each(batch).await;

        let mut undelivered = Vec::new();
        let mut to_revise = Vec::new();
        for (outgoing, verdict) in batch.iter().zip(&mut verdicts) {
            if verdict.as_ref().is_err_and(shows_deletion) {
                undelivered.push(*outgoing);
                to_revise.push(verdict);
            }
        }
        if !undelivered.is_empty() {
            session.forget();
            match self.retrying(&declare).await {
                Ok(session) => {
                    for (verdict, revised) in to_revise.into_iter().zip(session.publish_each(&undelivered).await) {
                        *verdict = revised;
                    }
                }
                Err(error) => to_revise.into_iter().for_each(|verdict| *verdict = Err(error.clone())),
            }
        }
        Ok(verdicts.into_iter().map(|verdict| verdict.map_err(unknown_if_cut_off)).collect())
    }
}

/// A refusal of one message closes the channel, and the broker does not say which it was. Those before it that were
/// not confirmed yet may have arrived, so where several share such an error, none of them is known to have failed.
pub(crate) fn doubted_after_refusal(mut verdicts: Vec<Result<()>>) -> Vec<Result<()>> {
    let is_refusal = |error: &&mut Error| matches!(error, Error::Amqp(_)) && !is_about_one_message(error);
    let errors = verdicts.iter_mut().filter_map(|verdict| verdict.as_mut().err());
    let refusals: Vec<_> = errors.filter(is_refusal).filter(|error| !error.is_not_found()).collect();
    if refusals.len() > 1 {
        for refusal in refusals {
            *refusal = Error::OutcomeUnknown(Box::new(refusal.clone()));
        }
    }
    verdicts
}
