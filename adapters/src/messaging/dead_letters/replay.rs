//! Returning dead letters to the queues that they came from.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lagomorph_core::dead_letter::{Cause, Death, Obstacle, Way};
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Error, Result};

use super::addressing::{Address, Addressing, Unaddressed, keeps_key};
use super::destination::Destinations;
use super::examined::{Examined, Revived};
use super::outcome::Replayed;
use super::pass::{Letter, Pass, Purpose};
use super::selection::DeadLetters;
use crate::amqp::{Call, Message, Session};
use crate::messaging::failures::ATTEMPTS;
use crate::transfer::{LARGEST_BATCH, Move, Mover, Parcel, is_astray};

/// A replay at a set rate sends this many bursts a second.
const BURSTS_PER_SECOND: u32 = 10;

type Check<'a> = Box<dyn Fn(Candidate<'_>) -> Option<String> + Send + Sync + 'a>;

/// A [replay](DeadLetters::replay) that has not started.
#[must_use]
pub struct Replay<'a> {
    letters: &'a DeadLetters,
    to: Option<String>,
    per_second: Option<NonZeroU32>,
    dry_run: bool,
    check: Check<'a>,
}

/// A message that is about to be replayed, as [`Replay::unless`] sees it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Candidate<'a> {
    /// Where it would go.
    pub queue: &'a str,
    /// What would be published there.
    pub copy: &'a Message,
    /// The death that it is brought back from, if the broker recorded that.
    pub origin: Option<&'a Death>,
    /// That death, or the failure that a framework recorded.
    pub cause: Option<&'a Cause>,
}

impl DeadLetters {
    /// Returns each message to the queue that it came from, and to no other, with its routing key, body and properties.
    ///
    /// It goes through a short-lived exchange, or [else](Replayed::rekeyed) by the queue's name. Headers that start
    /// with `x-lagomorph-` record its exchange and routing key, and take its CC and deaths. It is acknowledged only
    /// once the copy is routed and confirmed, so a crash can duplicate a message and cannot lose one. A message stays
    /// if its destination, or a queue that it would pass on to, would drop it or another for it, or if
    /// a second death would lose it.
    ///
    /// A message that a [framework](lagomorph_core::dead_letter::Framework) gave up on is taken out of any envelope,
    /// and loses the record of that failure, so that the framework handles it as a new one.
    pub fn replay(&self) -> Replay<'_> {
        Replay { letters: self, to: None, per_second: None, dry_run: false, check: Box::new(|_| None) }
    }
}

impl<'a> Replay<'a> {
    /// Sends them all to this queue instead.
    pub fn to(self, queue: impl Into<String>) -> Self {
        Self { to: Some(queue.into()), ..self }
    }

    /// Sends at most this many a second.
    pub fn per_second(self, messages: NonZeroU32) -> Self {
        Self { per_second: Some(messages), ..self }
    }

    /// Only counts what would go where. It tries the same rights and queues, so it fails where the replay would.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Asks before each message for a reason of the caller's own to leave it.
    pub fn unless(self, objection: impl Fn(Candidate<'_>) -> Option<String> + Send + Sync + 'a) -> Self {
        Self { check: Box::new(objection), ..self }
    }

    /// Runs it, and reports after each batch.
    pub fn run(self, progress: impl FnMut(&Replayed) + Send + 'a) -> Call<'a, Replayed> {
        Call::new(async move {
            let letters = self.letters;
            if self.to.as_ref() == Some(&letters.queue) {
                return Err(Error::InvalidInput(format!("{:?} cannot be replayed to itself", letters.queue)));
            }
            let purpose = if self.dry_run || letters.has_filter() { Purpose::Look } else { Purpose::Drain };
            let mut pass = Pass::open(letters, purpose).await?;
            if !letters.force && letters.survey.queue(&letters.queue).is_none() {
                let why = "the limits of the queues that the messages would go to are not known, so a full one \
                           could drop them; they are read through the management API";
                return Err(AmqpErrorKind::WouldLoseMessages.because(why));
            }
            if let Some(queue) = &self.to {
                pass.session.counts(queue).await?;
            }
            let mut run = Run::new(&self, &pass);
            let work = run.work_through(&mut pass, progress).await;
            let ending = pass.close(work).await;
            let tidied = run.addressing.doors.close().await;
            Ok(Replayed { altered: ending.altered, failure: ending.failure.or(tidied.err()), ..run.outcome })
        })
    }

    fn rate(&self) -> Option<u32> {
        self.per_second.filter(|_| !self.dry_run).map(NonZeroU32::get)
    }

    fn burst(&self) -> usize {
        self.rate().map_or(LARGEST_BATCH, |rate| ((rate / BURSTS_PER_SECOND) as usize).clamp(1, LARGEST_BATCH))
    }

    fn queue_for(&self, cause: Option<&Cause>) -> Result<String, Obstacle> {
        let queue = match (&self.to, cause) {
            (Some(queue), _) | (None, Some(Cause { queue: Some(queue), .. })) => queue,
            (None, Some(cause)) => return Err(Obstacle::UnclearOrigin { candidates: cause.candidates.clone() }),
            (None, None) => return Err(Obstacle::NoOrigin),
        };
        if *queue == self.letters.queue { Err(Obstacle::OwnOrigin) } else { Ok(queue.clone()) }
    }
}

impl std::fmt::Debug for Replay<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Replay").field("letters", self.letters).field("to", &self.to).finish_non_exhaustive()
    }
}

/// A copy that may be sent, if there is room on its way.
struct Prepared {
    copy: Message,
    address: Address,
}

/// Moves to one queue, in a row, whose copies all go the same way from there.
struct Convoy<'l> {
    way: Way,
    moves: Vec<Move<'l>>,
}

/// A replay under way.
struct Run<'a> {
    replay: &'a Replay<'a>,
    session: Arc<Session>,
    mover: Mover,
    addressing: Addressing<'a>,
    destinations: Destinations<'a>,
    /// When the rate allows the next burst.
    next_burst: Instant,
    outcome: Replayed,
}

impl<'a> Run<'a> {
    fn new(replay: &'a Replay<'a>, pass: &Pass<'_>) -> Self {
        Self {
            replay,
            session: pass.session.clone(),
            mover: Mover::new(pass.session.clone()),
            addressing: Addressing::new(pass.session.clone(), replay.letters, replay.dry_run),
            destinations: Destinations::new(pass.session.clone(), replay.letters, replay.dry_run),
            next_burst: Instant::now(),
            outcome: Replayed { ready: pass.ready(), ..Replayed::default() },
        }
    }

    async fn work_through(&mut self, pass: &mut Pass<'_>, mut progress: impl FnMut(&Replayed)) -> Result<()> {
        // The right to publish by name covers all queues, so without it, going on would only return every message.
        if pass.ready() > 0 {
            self.mover.may_publish(None).await??;
        }
        while let Some(batch) = pass.next_batch(self.replay.burst()).await? {
            let sent = self.send(&batch).await;
            let kept = pass.put_back(&batch).await;
            self.outcome.fetched = pass.fetched;
            progress(&self.outcome);
            sent.and(kept)?;
            // The wait is best spent here, with no message in hand.
            self.await_next_burst().await;
        }
        Ok(())
    }

    async fn await_next_burst(&self) {
        if self.next_burst > Instant::now() {
            smol::Timer::at(self.next_burst).await;
        }
    }

    async fn send(&mut self, batch: &[Letter]) -> Result<()> {
        let replay = self.replay;
        let mut by_queue = BTreeMap::<String, Vec<Convoy<'_>>>::new();
        for letter in batch.iter().filter(|letter| letter.is_selected) {
            let examined = replay.letters.examine(&letter.taken.delivery);
            let queue = match replay.queue_for(examined.cause.as_ref()) {
                Ok(queue) => queue,
                Err(obstacle) => {
                    self.outcome.note_left(None, obstacle);
                    continue;
                }
            };
            match self.prepare(&examined, &queue).await? {
                Ok(Prepared { copy, address: Address { exchange, key, way } }) => {
                    let next = Move { original: &letter.taken, parcel: Parcel { copy, exchange, key } };
                    let convoys = by_queue.entry(queue).or_default();
                    match convoys.last_mut() {
                        Some(last) if last.way == way => last.moves.push(next),
                        _ => convoys.push(Convoy { way, moves: vec![next] }),
                    }
                }
                Err(obstacle) => self.outcome.note_left(Some(&queue), obstacle),
            }
        }
        for (queue, convoys) in by_queue {
            for convoy in &convoys {
                self.deliver(&queue, convoy).await?;
            }
        }
        Ok(())
    }

    /// The copy to send, or what is wrong with this one message. The outer error is a lost connection.
    async fn prepare(&mut self, letter: &Examined, queue: &str) -> Result<Result<Prepared, Obstacle>> {
        let Revived { copy, doubt } = letter.revived(queue);
        if let Some(doubt) = doubt.filter(|_| !self.replay.letters.force) {
            return Ok(Err(doubt));
        }
        let copy = copy.without_headers(|name| name == ATTEMPTS);
        if let Err(refusal) = self.session.check_sendable(&copy) {
            return Ok(Err(refusal.into()));
        }
        let cause = letter.cause.as_ref();
        let history = letter.delivery.history();
        let origin = history.origin().filter(|_| cause.is_some_and(|cause| cause.framework.is_none()));
        if let Some(objection) = (self.replay.check)(Candidate { queue, copy: &copy, origin, cause }) {
            return Ok(Err(Obstacle::Objection(objection)));
        }
        let unaddressed = Unaddressed { copy: &copy, queue, cause, room: self.destinations.room(queue) };
        let address = match self.addressing.choose(unaddressed).await? {
            Ok(address) => address,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        if let Some(user) = &copy.properties.user_id
            && let Err(refusal) = self.mover.may_publish(Some(user)).await?
        {
            return Ok(Err(refusal.into()));
        }
        Ok(Ok(Prepared { copy, address }))
    }

    async fn deliver(&mut self, queue: &str, convoy: &Convoy<'_>) -> Result<()> {
        self.destinations.forget_counts();
        let mut moves = &convoy.moves[..];
        while !moves.is_empty() {
            self.await_next_burst().await;
            let burst = &moves[..moves.len().min(self.replay.burst())];
            let done = match self.destinations.admit(queue, &convoy.way, burst).await? {
                Ok(admitted) => {
                    self.carry(queue, &burst[..admitted]).await?;
                    admitted
                }
                Err(obstacle) => {
                    self.outcome.note_left(Some(queue), obstacle);
                    1
                }
            };
            moves = &moves[done..];
        }
        Ok(())
    }

    async fn carry(&mut self, queue: &str, moves: &[Move<'_>]) -> Result<()> {
        if let Some(rate) = self.replay.rate() {
            self.next_burst = Instant::now() + Duration::from_secs(moves.len() as u64) / rate;
        }
        let mut verdicts =
            if self.replay.dry_run { vec![Ok(()); moves.len()] } else { self.mover.carry(moves).await? };
        if moves.iter().zip(&verdicts).any(|(own, verdict)| !own.parcel.exchange.is_empty() && is_astray(verdict)) {
            self.addressing.reopen(queue, moves).await?;
            for (own, verdict) in moves.iter().zip(&mut verdicts).filter(|(_, verdict)| is_astray(verdict)) {
                *verdict = self.mover.carry(std::slice::from_ref(own)).await?.into_iter().collect();
            }
        }
        for (own, verdict) in moves.iter().zip(verdicts) {
            match verdict {
                Ok(()) => self.outcome.note_replayed(queue, keeps_key(own)),
                Err(refusal) => self.outcome.note_left(Some(queue), refusal.into()),
            }
        }
        Ok(())
    }
}
