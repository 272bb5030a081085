//! The caller's code that handles a delivery, and how it is run.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tracing::{Instrument, Span};

use super::verdict::{Failure, HandlerError, Sendable};
use crate::amqp::Delivery;

/// What handles deliveries: `async move |delivery| { … }`, an `async fn`, or a [`blocking`] closure.
///
/// It yields a `Result` of `T` and any [error](HandlerError). Each delivery goes to a clone of it, so what it owns
/// must be `Clone`, and is best a reference or an `Arc`. `Kind` is always inferred.
pub trait Handler<T, Kind = Sendable>: FnOnce(Delivery) -> Self::Work + Clone + Send + Sync {
    /// The handling of one delivery.
    type Work: Future<Output = Result<T, Self::Error>> + Send;
    /// What that can fail with.
    type Error: HandlerError<Kind>;
}

impl<T, Kind, F, Work, E> Handler<T, Kind> for F
where
    F: FnOnce(Delivery) -> Work + Clone + Send + Sync,
    Work: Future<Output = Result<T, E>> + Send,
    E: HandlerError<Kind>,
{
    type Work = Work;
    type Error = E;
}

/// A handler that may block. It runs on a pool of threads.
pub fn blocking<T: Send + 'static, Kind, E: HandlerError<Kind>>(
    handler: impl Fn(Delivery) -> Result<T, E> + Send + Sync + 'static,
) -> impl Handler<T> {
    let handler = Arc::new(handler);
    move |delivery| {
        let span = Span::current();
        smol::unblock(move || span.in_scope(|| handler(delivery).map_err(Failure::of)))
    }
}

/// A handler whose type is erased, with the queue that it serves.
pub(super) struct Attempts<'a, T> {
    queue: String,
    begin: Box<dyn Fn(Delivery) -> BoxFuture<'a, Result<T, Failure>> + Send + Sync + 'a>,
}

impl<'a, T> Attempts<'a, T> {
    pub fn new<Kind>(queue: &str, handler: impl Handler<T, Kind> + 'a) -> Self {
        let begin = move |delivery| {
            let handler = handler.clone();
            async move { handler(delivery).await.map_err(Failure::of) }.boxed()
        };
        Self { queue: queue.to_owned(), begin: Box::new(begin) }
    }

    /// Runs the handler once, in a span of its own, and takes a panic for a failure.
    pub async fn on(&self, delivery: &Delivery) -> Result<T, Failure> {
        let routing_key = delivery.routing_key();
        let message_id = delivery.message_id();
        let span = tracing::info_span!(
            "handle",
            queue = self.queue,
            routing_key,
            message_id,
            correlation_id = delivery.correlation_id(),
            redelivered = delivery.redelivered(),
        );
        let handling = (self.begin)(delivery.clone()).instrument(span.clone());
        let outcome = AssertUnwindSafe(handling).catch_unwind().await;
        let outcome = outcome.unwrap_or_else(|_| Err(Failure::of("the handler panicked")));
        if let Err(error) = &outcome {
            // A subscriber that keeps only warnings does not keep the span, so this names the message too.
            tracing::warn!(parent: &span, routing_key, message_id, %error, "a handler failed");
        }
        outcome
    }
}
