//! What becomes of a command whose handler has failed.

use std::time::{Duration, Instant};

use lagomorph_core::Result;
use lagomorph_core::declare::{Queue, Retry};
use smol::lock::Mutex;

use super::verdict::Failure;
use crate::amqp::delivery::{FAILURE, Taken};
use crate::amqp::{Connection, Delivery, Existing, Message, Route, backoff};
use crate::channel::Settlement;

pub(super) const ATTEMPTS: &str = "x-lagomorph-attempts";
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// How long the queue's arguments are relied on. They change only if it is deleted and made again.
const TRUST: Duration = Duration::from_secs(60);

/// What becomes of a command whose handler fails or panics. On a stream it is always tried again in place.
///
/// One whose handler says [`park`](super::park) is never tried again. If it is not dead-lettered, it goes to a queue
/// named as its own with `.parking` added. On a stream it is passed over.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnFailure {
    /// It is dead-lettered if the queue's arguments name an exchange that routes it, and otherwise tried again.
    #[default]
    Detect,
    /// It is rejected. Choose this where a policy sets the dead-letter exchange, since AMQP does not show policies.
    DeadLetter,
    /// It goes to the back of its queue, after a backoff that doubles from 200 ms to 30 s.
    TryAgain,
}

pub(super) struct Failures<'a> {
    connection: &'a Connection,
    queue: &'a Queue,
    retry: Option<&'a Retry>,
    on_failure: OnFailure,
    known: Mutex<Option<DeadLetterArguments>>,
}

/// Where the queue's arguments send its dead letters.
#[derive(Clone)]
struct DeadLetterArguments {
    read_at: Instant,
    exchange: Option<String>,
    key: Option<String>,
}

impl<'a> Failures<'a> {
    pub fn new(connection: &'a Connection, queue: &'a Queue, retry: Option<&'a Retry>, on_failure: OnFailure) -> Self {
        Self { connection, queue, retry, on_failure, known: Mutex::new(None) }
    }

    /// Dead-letters or parks a command, and says how to settle it. `None` means that it must be tried again.
    pub async fn dispose_of(&self, command: &Delivery, failure: &Failure) -> Option<Settlement> {
        let attempts = || command.history().rejections_in(&self.queue.name).saturating_add(1);
        let mut moved = match (self.retry, self.on_failure) {
            (Some(retry), _) if failure.is_final || attempts() >= retry.attempts => {
                self.park(command, failure, &retry.parking).await.map(Some)
            }
            (_, OnFailure::Detect) => self.dead_letter(command, failure).await,
            (_, OnFailure::DeadLetter) => Ok(Some(Settlement::Reject)),
            (_, OnFailure::TryAgain) => Ok(None),
        };
        if failure.is_final && self.retry.is_none() && !matches!(moved, Ok(Some(_))) {
            moved = self.park_beside(command, failure).await.map(Some);
        }
        moved.unwrap_or_else(|error| {
            tracing::warn!(queue = self.queue.name, %error, "cannot dead-letter a command, so it is tried again");
            None
        })
    }

    /// Waits before a command is tried again. It has had `tries` in place already.
    pub async fn back_off(&self, command: &Delivery, tries: u32) {
        let wait = backoff(attempts(command, tries), LONGEST_BACKOFF);
        smol::Timer::after(wait).await;
    }

    /// Swaps a command for a copy at the back of its queue, with one more attempt on record.
    ///
    /// A requeue would block the head of the queue, and a quorum queue would drop the command at its delivery limit.
    pub async fn move_to_back(&self, command: &Taken, tries: u32) -> Result<()> {
        let name = &self.queue.name;
        let attempts = attempts(&command.delivery, tries).saturating_add(1);
        // The copy keeps its `user_id`, since the handler may check that.
        let copy = command.delivery.readdressed(name).with_header(ATTEMPTS, attempts);
        self.connection.live_session().await?.move_to_back(name, copy, &command.acker).await
    }

    async fn park(&self, command: &Delivery, failure: &Failure, parking: &Queue) -> Result<Settlement> {
        let copy = self.dead_copy(command, failure);
        let exchange = Route::to_queue(parking).exchange;
        if !exchange.is_empty() {
            return self.send(Route::mandatory(exchange, command.current_key()), copy).await;
        }
        // Through the default exchange, its `CC` would name other queues.
        self.send(Route::mandatory("", &parking.name), copy.without_headers(|name| name == "CC")).await
    }

    /// Parks a command whose queue has no place for it, in the queue that a retry design would have.
    async fn park_beside(&self, command: &Delivery, failure: &Failure) -> Result<Settlement> {
        let mut parking = Retry::new(self.queue.clone(), Duration::ZERO).parking;
        parking.exchange = None;
        let session = self.connection.live_session().await?;
        session.declare_queue(&parking, Existing::UseAsItIs).await?;
        // If somebody has deleted that queue since, the next failure declares it again.
        self.park(command, failure, &parking).await.inspect_err(|_| session.forget())
    }

    fn dead_copy(&self, command: &Delivery, failure: &Failure) -> Message {
        command.rejected_in(&self.queue.name).with_error(FAILURE, &failure.words)
    }

    /// The broker silently drops a rejected message that has no route, and a route can go at any time. So the command
    /// is published to the dead-letter exchange from here, where that shows.
    async fn dead_letter(&self, command: &Delivery, failure: &Failure) -> Result<Option<Settlement>> {
        let arguments = self.dead_letter_arguments().await?;
        let Some(exchange) = &arguments.exchange else { return Ok(None) };
        let key = arguments.key.as_ref().map_or(command.current_key(), String::as_bytes);
        if exchange.is_empty() && key == self.queue.name.as_bytes() {
            // It would come straight back.
            return Ok(None);
        }
        if let Some(retry) = self.retry.filter(|retry| Route::to_queue(&retry.wait).exchange == exchange) {
            // The design's own route is known, and only the broker's rejections are counted all the way round it.
            self.connection.live_session().await?.counts(&retry.wait.name).await?;
            return Ok(Some(Settlement::Reject));
        }
        let mut copy = self.dead_copy(command, failure);
        if arguments.key.is_some() {
            copy = copy.without_headers(|name| name == "CC");
        }
        self.send(Route::mandatory(exchange, key), copy).await.map(Some)
    }

    async fn dead_letter_arguments(&self) -> Result<DeadLetterArguments> {
        let mut known = self.known.lock().await;
        if let Some(known) = known.as_ref().filter(|known| known.read_at.elapsed() < TRUST) {
            return Ok(known.clone());
        }
        let session = self.connection.live_session().await?;
        let found = if self.queue.no_declare { None } else { session.existing_queue(self.queue).await? };
        let arguments = found.map(|found| found.arguments).unwrap_or_default();
        let text = |name| arguments.text(name).map(str::to_owned);
        let read = DeadLetterArguments {
            read_at: Instant::now(),
            exchange: text("x-dead-letter-exchange"),
            key: text("x-dead-letter-routing-key"),
        };
        Ok(known.insert(read).clone())
    }

    async fn send(&self, route: Route<'_>, copy: Message) -> Result<Settlement> {
        self.connection.live_session().await?.publish_copy(route, copy).await?;
        Ok(Settlement::Ack)
    }
}

/// How often a command has failed before the latest time.
fn attempts(command: &Delivery, tries_in_place: u32) -> u32 {
    let recorded = command.header(ATTEMPTS).and_then(|count| u32::try_from(count.as_u64()?).ok());
    recorded.unwrap_or(0).saturating_add(tries_in_place)
}
