//! Which dead letters are meant.

use std::sync::Arc;

use lagomorph_core::dead_letter::{Filter, Place, Survey};

use super::examined::{Examined, Parts};
use crate::amqp::{Call, Connection, Delivery};

/// The dead letters in one queue, or those of them that pass the filters.
///
/// Every message that goes back to a quorum queue counts toward its delivery limit, so one that is getting near is
/// swapped for a copy. Where that cannot be made safe, a peek or a replay is
/// [refused](lagomorph_core::error::AmqpErrorKind::WouldLoseMessages) before anything is fetched.
///
/// ```no_run
/// # use lagomorph::dead_letter::Survey;
/// # async fn run(connection: lagomorph::amqp::Connection, survey: impl Survey + 'static) -> lagomorph::Result<()> {
/// // The survey is from `lagomorph_analysis::Recovery::survey(&client)`.
/// let letters = connection.dead_letters("dead", survey).origin("billing");
/// println!("{:?}", letters.peek().await?.counts);
/// println!("{:?}", letters.replay().run(|_| {}).await?.replayed);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct DeadLetters {
    pub(super) connection: Connection,
    pub(super) queue: String,
    pub(super) survey: Arc<dyn Survey>,
    filter: Filter,
    pub(super) limit: u64,
    pub(super) force: bool,
}

impl Connection {
    /// The dead letters in a queue. AMQP shows no limit and no route, so those come from a survey of the vhost.
    pub fn dead_letters(&self, queue: &str, survey: impl Survey + 'static) -> DeadLetters {
        DeadLetters {
            connection: self.clone(),
            queue: queue.to_owned(),
            survey: Arc::new(survey),
            filter: Filter::default(),
            limit: u64::MAX,
            force: false,
        }
    }
}

impl DeadLetters {
    /// The same choice among the messages of another queue in the vhost, which takes no second survey.
    pub fn in_queue(&self, queue: &str) -> Self {
        Self { queue: queue.to_owned(), ..self.clone() }
    }

    /// Only those that pass this filter, which replaces any earlier one.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Only those that came from this queue.
    pub fn origin(mut self, queue: impl Into<String>) -> Self {
        self.filter.origin = Some(queue.into());
        self
    }

    /// Only those that left it for this [reason](lagomorph_core::dead_letter::Cause::REASONS).
    pub fn reason(mut self, reason: impl Into<String>) -> Self {
        self.filter.reason = Some(reason.into());
        self
    }

    /// At most this many.
    pub fn limit(self, limit: u64) -> Self {
        Self { limit, ..self }
    }

    /// Goes ahead where it would be refused, and past every [obstacle that is a risk](lagomorph_core::dead_letter::Obstacle::is_a_risk).
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// The most messages that a peek or a replay fetches from a queue with this many ready ones.
    ///
    /// The limit counts only those that pass the filters, so with a filter it may take all of them to reach it.
    pub fn most_fetched(&self, ready: u64) -> u64 {
        if self.has_filter() { ready } else { ready.min(self.limit) }
    }

    /// How many consumers the queue has now. No peek, replay, save or discard sees the messages that they hold.
    pub fn consumers(&self) -> Call<'_, u64> {
        Call::new(async {
            let session = self.connection.live_session().await?;
            Ok(session.counts(&self.queue).await?.consumers.into())
        })
    }

    /// Reads where and why one of these messages became a dead letter, from `x-death` or from a
    /// [framework's](lagomorph_core::dead_letter::Framework) record.
    pub fn examine(&self, delivery: &Delivery) -> Examined {
        Examined::new(delivery, Place { queue: &self.queue, survey: &*self.survey })
    }

    pub(super) fn has_filter(&self) -> bool {
        !self.filter.is_empty()
    }

    pub(super) fn selects(&self, delivery: &Delivery) -> bool {
        if !self.has_filter() {
            return true;
        }
        let letter = self.examine(delivery);
        self.filter.passes(Parts::of(&letter.original).view(), letter.cause.as_ref())
    }
}
