//! How a copy reaches its destination alone: through a side door with its own key, or else by the queue's name.

use std::sync::Arc;

use lagomorph_core::Result;
use lagomorph_core::dead_letter::{Cause, Obstacle, Room, Sending, Way};

use super::destination::arrival_of;
use super::doors::Doors;
use super::selection::DeadLetters;
use crate::amqp::{Message, Session};
use crate::transfer::Move;

/// A copy that needs an address.
#[derive(Clone, Copy)]
pub(super) struct Unaddressed<'a> {
    pub copy: &'a Message,
    pub queue: &'a str,
    pub cause: Option<&'a Cause>,
    /// `None` if the survey lacks the queue.
    pub room: Option<&'a Room>,
}

/// What a copy is published with, and where it goes from its destination.
pub(super) struct Address {
    pub exchange: String,
    pub key: Vec<u8>,
    pub way: Way,
}

impl Address {
    fn by_name(queue: &str, way: Way) -> Self {
        Self { exchange: String::new(), key: queue.into(), way }
    }
}

/// One run's choice of addresses, and the side doors that it makes for them.
pub(super) struct Addressing<'a> {
    letters: &'a DeadLetters,
    pub doors: Doors<'a>,
}

impl<'a> Addressing<'a> {
    pub fn new(session: Arc<Session>, letters: &'a DeadLetters, is_dry_run: bool) -> Self {
        Self { letters, doors: Doors::new(session, letters, is_dry_run) }
    }

    /// The address to send it to, or why none is safe. The outer error is a lost connection.
    ///
    /// A forced run chooses as any other does, and then minds nothing beyond the destination.
    pub async fn choose(&mut self, letter: Unaddressed<'_>) -> Result<Result<Address, Obstacle>> {
        let chosen = self.safest(letter).await?;
        Ok(if self.letters.force { chosen.map(|address| Address { way: Way::default(), ..address }) } else { chosen })
    }

    async fn safest(&mut self, letter: Unaddressed<'_>) -> Result<Result<Address, Obstacle>> {
        let Some(first) = letter.copy.first_address() else { return Ok(self.without_key(letter)) };
        let is_usual_key =
            !first.has_cc && letter.cause.is_some_and(|cause| cause.queue.as_deref() == Some(letter.queue));
        let key = first.key.as_bytes();
        if key == letter.queue.as_bytes() {
            let way = self.way_of(letter, None, is_usual_key && first.exchange.is_empty());
            return Ok(self.unless_forced(way).map(|way| Address::by_name(letter.queue, way)));
        }
        let way = match self.way_of(letter, Some(&String::from_utf8_lossy(key)), is_usual_key) {
            Ok(way) => way,
            Err(Obstacle::NeedsItsExchange { .. }) => return Ok(self.without_key(letter)),
            Err(obstacle) => match self.way_of(letter, None, false) {
                Ok(way) => return Ok(Ok(Address::by_name(letter.queue, way))),
                Err(_) if self.letters.force => Way::default(),
                Err(_) => return Ok(Err(obstacle)),
            },
        };
        Ok(match self.doors.open(letter.queue, &first.exchange).await? {
            Some(exchange) => Ok(Address { exchange, key: key.into(), way }),
            None => self.without_key(letter),
        })
    }

    /// The queue's name, for a copy that cannot keep its key.
    fn without_key(&self, letter: Unaddressed<'_>) -> Result<Address, Obstacle> {
        let way = self.way_of(letter, None, false).map_err(|obstacle| Obstacle::ByName(Box::new(obstacle)));
        Ok(Address::by_name(letter.queue, self.unless_forced(way)?))
    }

    fn unless_forced(&self, way: Result<Way, Obstacle>) -> Result<Way, Obstacle> {
        if self.letters.force { Ok(Way::default()) } else { way }
    }

    fn way_of(&self, letter: Unaddressed<'_>, kept_key: Option<&str>, is_usual_key: bool) -> Result<Way, Obstacle> {
        let Some(room) = letter.room else { return Ok(Way::default()) };
        let arrival = arrival_of(letter.copy);
        self.letters.survey.way(Sending {
            from: &self.letters.queue,
            to: letter.queue,
            kept_key,
            is_usual_key,
            headers: &letter.copy.headers().to_map(),
            expires_soon: arrival.expires_soon(),
            may_expire: room.may_expire(arrival) || letter.cause.is_some_and(|cause| cause.reason == "expired"),
        })
    }

    /// Makes the doors of these moves again, since another run removes them when it ends.
    pub async fn reopen(&mut self, queue: &str, moves: &[Move<'_>]) -> Result<()> {
        let Some(doors) = self.doors.to(queue) else { return Ok(()) };
        doors.doubt();
        for first in
            moves.iter().filter(|own| !own.parcel.exchange.is_empty()).filter_map(|own| own.parcel.copy.first_address())
        {
            doors.open(&first.exchange).await?;
        }
        Ok(())
    }
}

/// Whether a copy is published with the key that it first had.
pub(super) fn keeps_key(own: &Move<'_>) -> bool {
    own.parcel.copy.first_address().is_some_and(|first| first.key.as_bytes() == own.parcel.key)
}
