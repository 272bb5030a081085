//! How a saved message reaches one queue alone, and unchanged if it can.

use std::sync::Arc;

use lagomorph_core::Result;
use lagomorph_core::dead_letter::{Obstacle, Room, Sending, Way};

use crate::amqp::Session;
use crate::messaging::dead_letters::destination::arrival_of;
use crate::messaging::dead_letters::doors::Doors;
use crate::messaging::dead_letters::selection::DeadLetters;
use crate::messaging::saved::SavedMessage;
use crate::transfer::Parcel;

/// A saved message, and the queue that it is for.
#[derive(Clone, Copy)]
pub(super) struct Unrouted<'a> {
    pub saved: &'a SavedMessage,
    pub queue: &'a str,
    /// `None` if the survey lacks the queue.
    pub room: Option<&'a Room>,
}

/// What is published, and where it goes from its destination.
pub(super) struct Routed {
    pub parcel: Parcel,
    pub way: Way,
}

/// One run's choice of routes, and the side doors that it makes for them.
pub(super) struct Routes<'a> {
    letters: &'a DeadLetters,
    pub doors: Doors<'a>,
}

impl<'a> Routes<'a> {
    pub fn new(session: Arc<Session>, letters: &'a DeadLetters, is_dry_run: bool) -> Self {
        Self { letters, doors: Doors::new(session, letters, is_dry_run) }
    }

    /// The route to send it by, or why none is safe. The outer error is a lost connection.
    pub async fn choose(&mut self, letter: Unrouted<'_>) -> Result<Result<Routed, Obstacle>> {
        let message = &letter.saved.message;
        if message.came_by_the_name(letter.queue) && message.raw_header("CC").is_none() {
            return Ok(self.by_name(letter));
        }
        let way = match self.way_of(letter, Some(&String::from_utf8_lossy(message.current_key()))) {
            Ok(way) => way,
            Err(Obstacle::NeedsItsExchange { .. }) => return Ok(self.by_name(letter)),
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        Ok(match self.doors.open(letter.queue, message.current_exchange()).await? {
            Some(exchange) => {
                Ok(Routed { parcel: Parcel { copy: message.copy(), exchange, key: message.current_key().into() }, way })
            }
            None => self.by_name(letter),
        })
    }

    /// Through the default exchange. Any other key moves to a header, and so does a `CC`, which would route it further.
    fn by_name(&self, letter: Unrouted<'_>) -> Result<Routed, Obstacle> {
        let message = &letter.saved.message;
        let keeps_key = message.current_key() == letter.queue.as_bytes();
        let way = self.way_of(letter, None);
        let way = if keeps_key { way? } else { way.map_err(|obstacle| Obstacle::ByName(Box::new(obstacle)))? };
        let is_exact = keeps_key && message.raw_header("CC").is_none();
        let copy = if is_exact { message.copy() } else { message.readdressed(letter.queue) };
        Ok(Routed { parcel: Parcel { copy, exchange: String::new(), key: letter.queue.into() }, way })
    }

    fn way_of(&self, letter: Unrouted<'_>, kept_key: Option<&str>) -> Result<Way, Obstacle> {
        let Some(room) = letter.room else { return Ok(Way::default()) };
        let message = &letter.saved.message;
        let arrival = arrival_of(message);
        let keeps_key = kept_key.is_some() || message.current_key() == letter.queue.as_bytes();
        let is_as_it_was = keeps_key && letter.saved.queue == letter.queue;
        let may_expire = room.may_expire(arrival);
        let way = self.letters.survey.way(Sending {
            from: &self.letters.queue,
            to: letter.queue,
            kept_key,
            is_usual_key: is_as_it_was && message.raw_header("CC").is_none(),
            headers: &message.headers().to_map(),
            expires_soon: arrival.expires_soon(),
            may_expire,
        });
        match way {
            Err(Obstacle::NeedsItsExchange { .. }) if kept_key.is_some() => way,
            _ if self.letters.force => Ok(Way::default()),
            // What a rejection would do to it was no different before it was saved.
            Err(Obstacle::SecondDeathUnroutable { .. } | Obstacle::SecondDeathCycles { .. })
                if is_as_it_was && !may_expire =>
            {
                Ok(Way::default())
            }
            way => way,
        }
    }
}
