//! A restore under way.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lagomorph_core::dead_letter::Obstacle;
use lagomorph_core::{Error, Result};

use super::request::{Restore, Restored};
use super::routes::{Routed, Routes, Unrouted};
use crate::amqp::{Call, Session};
use crate::messaging::dead_letters::destination::{Destinations, arrival_of};
use crate::messaging::dead_letters::outcome::Left;
use crate::messaging::saved::{Originals, SaveFile, SavedFile, SavedMessage};
use crate::transfer::{BATCH_BYTES, LARGEST_BATCH, Mover, is_astray, survivable};

impl Restore {
    /// Runs it, and reports after each batch. It reads the file on the caller's thread.
    pub fn run<'a>(
        &'a self,
        file: &'a mut SavedFile,
        progress: impl FnMut(&Restored) + Send + 'a,
    ) -> Call<'a, Restored> {
        Call::new(async move {
            let mut run = Run::new(self, self.letters.connection.live_session().await?, file.counts().values().sum());
            run.check(&self.queues_for(file)).await?;
            let failure = run.work_through(&mut file.messages()?, progress).await.err();
            Ok(run.close(failure).await)
        })
    }

    fn queues_for<'a>(&'a self, file: &'a SavedFile) -> BTreeSet<&'a str> {
        file.counts().keys().map(|from| self.queue_for(&from.queue)).collect()
    }
}

/// A message of the file.
struct Entry {
    saved: SavedMessage,
    /// It is `None` until the message is sent or held back.
    verdict: Option<Result<(), Obstacle>>,
}

impl Entry {
    fn is_restored(&self) -> bool {
        self.verdict == Some(Ok(()))
    }
}

/// A message that may be sent, if there is room on its way.
struct Prepared<'e> {
    entry: &'e mut Entry,
    queue: String,
    routed: Routed,
}

struct Run<'a> {
    restore: &'a Restore,
    session: Arc<Session>,
    mover: Mover,
    routes: Routes<'a>,
    destinations: Destinations<'a>,
    /// Why nothing can be sent to a queue, such as that it is gone.
    unusable: BTreeMap<String, Obstacle>,
    leftovers: Leftovers,
    outcome: Restored,
}

/// The file for what is not restored.
enum Leftovers {
    NotNeededYet,
    Open(SaveFile),
    /// The restore goes on without it, since the first file still has every message.
    Failed(Error),
}

impl<'a> Run<'a> {
    fn new(restore: &'a Restore, session: Arc<Session>, messages: u64) -> Self {
        Self {
            restore,
            mover: Mover::new(session.clone()),
            routes: Routes::new(session.clone(), &restore.letters, restore.dry_run),
            destinations: Destinations::new(session.clone(), &restore.letters, restore.dry_run),
            session,
            unusable: BTreeMap::new(),
            leftovers: Leftovers::NotNeededYet,
            outcome: Restored { messages, ..Restored::default() },
        }
    }

    /// Fails if nothing at all can be sent.
    async fn check(&mut self, queues: &BTreeSet<&str>) -> Result<()> {
        for &queue in queues {
            match survivable(self.session.counts(queue).await)? {
                Ok(_) => {}
                Err(error) if queues.len() == 1 => return Err(error),
                Err(error) => drop(self.unusable.insert(queue.to_owned(), error.into())),
            }
        }
        if queues.is_empty() { Ok(()) } else { self.mover.may_publish(None).await? }
    }

    async fn work_through(
        &mut self,
        messages: &mut impl Iterator<Item = Result<SavedMessage>>,
        mut progress: impl FnMut(&Restored),
    ) -> Result<()> {
        let mut sending = Ok(());
        loop {
            let mut batch = next_batch(messages)?;
            if batch.is_empty() {
                return sending;
            }
            // After a failure the rest is only read, to go to the leftovers.
            if sending.is_ok() {
                sending = self.send(&mut batch).await;
                self.count(&batch);
                progress(&self.outcome);
            }
            if sending.is_err() && self.outcome.restored.is_empty() {
                return sending;
            }
            self.set_aside(batch).await;
        }
    }

    async fn send(&mut self, batch: &mut [Entry]) -> Result<()> {
        self.send_once(batch.iter_mut().collect(), Attempt::First).await?;
        let astray: Vec<_> = batch.iter_mut().filter(|entry| entry.verdict.is_none()).collect();
        if !astray.is_empty() {
            self.routes.doors.doubt();
        }
        self.send_once(astray, Attempt::Last).await
    }

    async fn send_once(&mut self, entries: Vec<&mut Entry>, attempt: Attempt) -> Result<()> {
        let mut ready = Vec::with_capacity(entries.len());
        for entry in entries {
            let queue = self.restore.queue_for(&entry.saved.queue).to_owned();
            match self.prepare(&entry.saved, &queue).await? {
                Ok(routed) => ready.push(Prepared { entry, queue, routed }),
                Err(obstacle) => entry.verdict = Some(Err(obstacle)),
            }
        }
        // The sort is stable, so each queue gets its messages in the order of the file.
        ready.sort_by(|one, other| one.queue.cmp(&other.queue));
        for convoy in ready.chunk_by_mut(|one, next| one.queue == next.queue && one.routed.way == next.routed.way) {
            self.deliver(convoy, attempt).await?;
        }
        Ok(())
    }

    /// What to send, or what is wrong with this one message. The outer error is a lost connection.
    async fn prepare(&mut self, saved: &SavedMessage, queue: &str) -> Result<Result<Routed, Obstacle>> {
        if let Some(obstacle) = self.unusable.get(queue) {
            return Ok(Err(obstacle.clone()));
        }
        if let Err(refusal) = self.session.check_sendable(&saved.message) {
            return Ok(Err(refusal.into()));
        }
        if let Some(user) = &saved.message.properties.user_id
            && let Err(refusal) = self.mover.may_publish(Some(user)).await?
        {
            return Ok(Err(refusal.into()));
        }
        self.routes.choose(Unrouted { saved, queue, room: self.destinations.room(queue) }).await
    }

    /// Sends messages that all go to one queue, and the same way from there.
    async fn deliver(&mut self, mut convoy: &mut [Prepared<'_>], attempt: Attempt) -> Result<()> {
        self.destinations.forget_counts();
        let can_wait = !self.restore.dry_run;
        while let Some(first) = convoy.first() {
            let arrivals: Vec<_> = convoy.iter().map(|own| arrival_of(&own.routed.parcel.copy)).collect();
            let done = match self.destinations.make_room(&first.queue, &first.routed.way, &arrivals, can_wait).await? {
                Ok(admitted) => {
                    self.carry(&mut convoy[..admitted], attempt).await?;
                    admitted
                }
                Err(obstacle) => {
                    convoy[0].entry.verdict = Some(Err(obstacle));
                    1
                }
            };
            convoy = &mut convoy[done..];
        }
        Ok(())
    }

    async fn carry(&mut self, burst: &mut [Prepared<'_>], attempt: Attempt) -> Result<()> {
        let parcels: Vec<_> = burst.iter().map(|own| &own.routed.parcel).collect();
        let verdicts =
            if self.restore.dry_run { vec![Ok(()); parcels.len()] } else { self.mover.deliver(&parcels).await? };
        for (own, verdict) in burst.iter_mut().zip(verdicts) {
            if attempt == Attempt::First && is_astray(&verdict) {
                continue;
            }
            let is_rekeyed = own.routed.parcel.key != own.entry.saved.message.current_key();
            self.outcome.rekeyed += u64::from(verdict.is_ok() && is_rekeyed);
            own.entry.verdict = Some(verdict.map_err(Obstacle::from));
        }
        Ok(())
    }

    fn count(&mut self, batch: &[Entry]) {
        self.outcome.read += batch.len() as u64;
        for entry in batch {
            let queue = self.restore.queue_for(&entry.saved.queue);
            match &entry.verdict {
                Some(Ok(())) => *self.outcome.restored.entry(queue.to_owned()).or_default() += 1,
                Some(Err(obstacle)) => Left::count(&mut self.outcome.left, Some(queue), obstacle.clone()),
                None => {}
            }
        }
    }

    async fn set_aside(&mut self, batch: Vec<Entry>) {
        let unsent: Vec<_> = batch.into_iter().filter(|entry| !entry.is_restored()).map(|entry| entry.saved).collect();
        let Some(path) = &self.restore.leftovers else { return };
        if unsent.is_empty() || self.restore.dry_run {
            return;
        }
        if matches!(self.leftovers, Leftovers::NotNeededYet) {
            self.leftovers = SaveFile::create(path, Originals::Kept).map_or_else(Leftovers::Failed, Leftovers::Open);
        }
        if let Leftovers::Open(file) = &mut self.leftovers
            && let Err(error) = file.add(&unsent).await
        {
            self.leftovers = Leftovers::Failed(error);
        }
    }

    async fn close(mut self, failure: Option<Error>) -> Restored {
        let tidied = self.routes.doors.close().await;
        // If nothing was restored, the first file serves for the next run. If it could not be read to its end, only it does.
        let is_wanted = !self.outcome.restored.is_empty() && !matches!(failure, Some(Error::InvalidInput(_)));
        let set_aside = match self.leftovers {
            Leftovers::Open(file) if is_wanted => {
                file.finish().map(|()| self.outcome.leftovers.clone_from(&self.restore.leftovers))
            }
            Leftovers::Failed(error) if is_wanted => Err(error),
            _ => Ok(()),
        };
        Restored { failure: failure.or(set_aside.and(tidied).err()), ..self.outcome }
    }
}

/// A message whose exchange has vanished is tried once more.
#[derive(Clone, Copy, PartialEq)]
enum Attempt {
    First,
    Last,
}

fn next_batch(messages: &mut impl Iterator<Item = Result<SavedMessage>>) -> Result<Vec<Entry>> {
    let mut batch = Vec::new();
    let mut bytes = 0;
    while batch.len() < LARGEST_BATCH
        && bytes < BATCH_BYTES
        && let Some(saved) = messages.next().transpose()?
    {
        bytes += saved.message.body().len();
        batch.push(Entry { saved, verdict: None });
    }
    Ok(batch)
}
