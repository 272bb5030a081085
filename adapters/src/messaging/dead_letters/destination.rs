//! The queues that replayed copies enter, at once or later, and how many copies they can take.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lagomorph_core::Result;
use lagomorph_core::dead_letter::{Arrival, Inbound, Obstacle, Occupancy, Room, Way};
use lagomorph_core::error::AmqpErrorKind;

use super::selection::DeadLetters;
use crate::amqp::errors::is_cut_off;
use crate::amqp::{Message, Session};
use crate::transfer::{Move, occupancy, pause};

/// How long a full queue's consumers are given to make room.
const PATIENCE: Duration = Duration::from_secs(5);

/// One run's account of every queue that its copies enter. Ways that meet share the room where they do.
pub(super) struct Destinations<'a> {
    session: Arc<Session>,
    letters: &'a DeadLetters,
    is_dry_run: bool,
    start: Instant,
    accounts: BTreeMap<String, Account>,
    /// The counts since the last burst, so that a full queue is not asked again for each message that stays.
    counts: BTreeMap<String, Occupancy>,
}

#[derive(Default)]
struct Account {
    /// `None` if the survey lacks the queue.
    room: Option<Room>,
    /// The queues that are known to pass their messages on to this one.
    feeders: BTreeSet<String>,
    inbound: Inbound,
    /// Whether consumers have once failed to make room in time, after which they are not waited for.
    is_stalled: bool,
    is_known_to_run: bool,
}

/// The room that one queue has for a burst.
struct Offer<'q> {
    queue: &'q str,
    /// What it holds, with all that is on its way there. `None` if it has no need to be counted.
    load: Option<Occupancy>,
    places: usize,
}

/// Why not even the first copy of a burst can be sent.
struct Refusal {
    obstacle: Obstacle,
    /// Whether consumers are at work that may clear it.
    may_clear: bool,
}

impl From<Obstacle> for Refusal {
    fn from(obstacle: Obstacle) -> Self {
        Self { obstacle, may_clear: false }
    }
}

impl<'a> Destinations<'a> {
    pub fn new(session: Arc<Session>, letters: &'a DeadLetters, is_dry_run: bool) -> Self {
        Self { session, letters, is_dry_run, start: Instant::now(), accounts: BTreeMap::new(), counts: BTreeMap::new() }
    }

    /// `None` if the survey lacks the queue.
    pub fn room(&mut self, queue: &str) -> Option<&Room> {
        self.account(queue).room.as_ref()
    }

    /// Has each queue counted afresh, though it had no room when it was last counted.
    pub fn forget_counts(&mut self) {
        self.counts.clear();
    }

    /// How many of these moves can be made now, or why the first cannot. The outer error is a lost connection.
    pub async fn admit(&mut self, queue: &str, way: &Way, moves: &[Move<'_>]) -> Result<Result<usize, Obstacle>> {
        let arrivals: Vec<_> = moves.iter().map(|own| arrival_of(&own.parcel.copy)).collect();
        // A message with no return left is destroyed if the run is killed while it is in hand.
        let can_wait = !self.is_dry_run && !moves.iter().any(|own| own.original.returns_left.are_none());
        self.make_room(queue, way, &arrivals, can_wait).await
    }

    /// [The same](Self::admit) for any copies. With `can_wait`, the consumers of a full queue get some time.
    pub async fn make_room(
        &mut self,
        queue: &str,
        way: &Way,
        arrivals: &[Arrival],
        can_wait: bool,
    ) -> Result<Result<usize, Obstacle>> {
        let start = Instant::now();
        loop {
            let refusal = match self.try_admit(queue, way, arrivals).await {
                Ok(Ok(admitted)) => {
                    self.forget_counts();
                    return Ok(Ok(admitted));
                }
                Ok(Err(refusal)) => refusal,
                Err(error) if is_cut_off(&error) => return Err(error),
                Err(error) => return Ok(Err(error.into())),
            };
            let account = self.account(queue);
            account.is_stalled |= start.elapsed() > PATIENCE;
            if account.is_stalled || !can_wait || !refusal.may_clear {
                return Ok(Err(refusal.obstacle));
            }
            pause().await;
            self.forget_counts();
        }
    }

    async fn try_admit(&mut self, queue: &str, way: &Way, arrivals: &[Arrival]) -> Result<Result<usize, Refusal>> {
        let first = match self.offer(queue, arrivals).await? {
            Ok(offer) => offer,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let admitted = match self.admit_onward(way, &arrivals[..first.places]).await? {
            Ok(admitted) => admitted,
            Err(refusal) if !way.starts_with_expiry => return Ok(Err(refusal)),
            Err(refusal) => {
                // A copy that a consumer takes at once does not go that way.
                let now = self.count(queue).await?;
                if !self.room(queue).is_some_and(|room| room.is_next_in_line(now, arrivals[0])) {
                    return Ok(Err(Refusal { may_clear: refusal.may_clear || now.is_draining(), ..refusal }));
                }
                1
            }
        };
        // A real count shows these as soon as they are confirmed.
        self.book(&first, &arrivals[..admitted], self.is_dry_run);
        Ok(Ok(admitted))
    }

    /// How many of these copies every queue on the way has room for. That room is then booked.
    async fn admit_onward(&mut self, way: &Way, arrivals: &[Arrival]) -> Result<Result<usize, Refusal>> {
        if let Some(hazard) = &way.hazard {
            return Ok(Err(hazard.clone().into()));
        }
        let mut admitted = arrivals.len();
        let mut offers = Vec::new();
        for stop in &way.stops {
            self.account(&stop.queue).feeders.extend(stop.feeders.iter().cloned());
            let there: Vec<_> = arrivals.iter().map(|arrival| arrival.at(stop, way)).collect();
            match self.offer(&stop.queue, &there).await? {
                Ok(offer) => {
                    admitted = admitted.min(offer.places);
                    offers.push(offer);
                }
                Err(refusal) => return Ok(Err(Refusal { obstacle: refusal.obstacle.onward(&stop.queue), ..refusal })),
            }
        }
        for offer in &offers {
            self.book(offer, &arrivals[..admitted], true);
        }
        Ok(Ok(admitted))
    }

    async fn offer<'q>(&mut self, queue: &'q str, arrivals: &[Arrival]) -> Result<Result<Offer<'q>, Refusal>> {
        let takes_all = Offer { queue, load: None, places: arrivals.len() };
        if self.room(queue).is_some_and(|room| arrivals.iter().all(|arrival| room.always_takes(*arrival))) {
            if self.is_dry_run {
                self.check_is_running(queue).await?;
            }
            return Ok(Ok(takes_all));
        }
        let load = self.load(queue).await?;
        let is_forced = self.letters.force;
        Ok(match &mut self.account(queue).room {
            None if is_forced => Ok(takes_all),
            None => Err(Obstacle::UnknownLimits.into()),
            Some(room) => match room.places(load, arrivals) {
                Ok(places) => Ok(Offer { queue, load: Some(load), places }),
                Err(obstacle) => Err(Refusal { obstacle, may_clear: load.is_draining() }),
            },
        })
    }

    /// A real run learns from its first copy that a queue is gone or that its node is down, and a dry run must ask.
    async fn check_is_running(&mut self, queue: &str) -> Result<()> {
        if self.account(queue).is_known_to_run {
            return Ok(());
        }
        match self.session.counts(queue).await {
            Err(error) if is_cut_off(&error) || error.amqp_kind() == Some(AmqpErrorKind::NotFound) => {
                return Err(error);
            }
            // A queue that refuses to be counted, such as another connection's exclusive one, still takes messages.
            _ => self.account(queue).is_known_to_run = true,
        }
        Ok(())
    }

    fn book(&mut self, offer: &Offer<'_>, sent: &[Arrival], is_inbound: bool) {
        let Some(load) = offer.load else { return };
        let now = self.clock();
        let account = self.account(offer.queue);
        if let Some(room) = &mut account.room {
            room.note_sent(load, sent);
        }
        if is_inbound || !account.feeders.is_empty() {
            account.inbound.add(load.ready, sent.len() as u64, now);
        }
    }

    /// What a queue holds, with all that is on its way there.
    async fn load(&mut self, queue: &str) -> Result<Occupancy> {
        let sent = self.account(queue).inbound.sent();
        // The feeders come first, so that a message that moves on meanwhile is not missed.
        let mut waiting = 0;
        for feeder in self.account(queue).feeders.clone() {
            let there = self.count(&feeder).await?;
            // The backlog of a work queue is for its consumers, so only the copies in it are expected.
            waiting += if there.consumers > 0 { there.ready.min(sent) } else { there.ready };
        }
        let own = self.count(queue).await?;
        if self.is_dry_run && own.consumers > 0 {
            return Ok(own);
        }
        let now = self.clock();
        Ok(Occupancy { ready: self.account(queue).inbound.load(own.ready + waiting, now), ..own })
    }

    async fn count(&mut self, queue: &str) -> Result<Occupancy> {
        if let Some(known) = self.counts.get(queue) {
            return Ok(*known);
        }
        let mut now = occupancy(&self.session, queue).await?;
        // A dry run takes it that consumers keep up.
        if self.is_dry_run && now.consumers > 0 {
            now.ready = 0;
        }
        self.counts.insert(queue.to_owned(), now);
        Ok(now)
    }

    /// The time since the run began. It stands still in a dry run, whose copies never show in a count.
    fn clock(&self) -> Duration {
        if self.is_dry_run { Duration::ZERO } else { self.start.elapsed() }
    }

    fn account(&mut self, queue: &str) -> &mut Account {
        let letters = self.letters;
        self.accounts.entry(queue.to_owned()).or_insert_with(|| Account {
            room: letters.survey.queue(queue).map(|facts| Room::new(facts, letters.force)),
            ..Account::default()
        })
    }
}

pub(super) fn arrival_of(copy: &Message) -> Arrival {
    let expiration = copy.properties.expiration.as_ref().and_then(|text| text.as_str()?.parse().ok());
    Arrival { bytes: copy.body().len() as u64, expiration: expiration.map(Duration::from_millis), is_spare: false }
}
