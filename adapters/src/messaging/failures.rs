//! What becomes of a command whose handler has failed.

use std::time::{Duration, Instant};

use lagomorph_core::Result;
use lagomorph_core::declare::{Queue, Retry};
use smol::lock::Mutex;

use crate::amqp::delivery::Taken;
use crate::amqp::{Connection, Delivery, Message, Route, backoff};
use crate::channel::Settlement;

pub(super) const ATTEMPTS: &str = "x-lagomorph-attempts";
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// How long the queue's arguments are relied on. They change only if it is deleted and made again.
const TRUST: Duration = Duration::from_secs(60);

/// What becomes of a command whose handler fails or panics. On a stream it is always tried again in place.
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
    pub async fn dispose_of(&self, command: &Delivery) -> Option<Settlement> {
        let attempts = || command.history().rejections_in(&self.queue.name).saturating_add(1);
        let moved = match (self.retry, self.on_failure) {
            (Some(retry), _) if attempts() >= retry.attempts => self.park(command, retry).await.map(Some),
            (_, OnFailure::Detect) => self.dead_letter(command).await,
            (_, OnFailure::DeadLetter) => Ok(Some(Settlement::Reject)),
            (_, OnFailure::TryAgain) => Ok(None),
        };
        moved.unwrap_or_else(|error| {
            tracing::warn!(queue = self.queue.name, %error, "cannot dead-letter a command, so it is tried again");
            None
        })
    }

    /// Waits before a command is tried again, unless the connection is closing. It has had `tries` in place already.
    pub async fn back_off(&self, command: &Delivery, tries: u32) {
        let wait = backoff(attempts(command, tries), LONGEST_BACKOFF);
        self.connection.unless_closing(smol::Timer::after(wait)).await;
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

    async fn park(&self, command: &Delivery, retry: &Retry) -> Result<Settlement> {
        let exchange = Route::to_queue(&retry.parking).exchange;
        let key = if exchange.is_empty() { retry.parking.name.as_bytes() } else { command.current_key() };
        self.send(Route::mandatory(exchange, key), command.rejected_in(&retry.work.name)).await
    }

    /// The broker silently drops a rejected message that has no route, and a route can go at any time. So the command
    /// is published to the dead-letter exchange from here, where that shows.
    async fn dead_letter(&self, command: &Delivery) -> Result<Option<Settlement>> {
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
        let mut copy = command.rejected_in(&self.queue.name);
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
