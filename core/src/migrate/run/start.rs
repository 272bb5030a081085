//! Takes a queue's lock, and begins its migration or takes up the one that is recorded.

use std::time::Duration;

use super::locks::lock;
use super::state::{Report, Run, look};
use crate::client::Client;
use crate::error::Result;
use crate::migrate::amqp::Amqp;
use crate::migrate::changes::are_alike;
use crate::migrate::outcome::{Ending, Outcome};
use crate::migrate::plan::{Migration, Standing};
use crate::migrate::record::{Phase, Record};
use crate::migrate::refusal::Refusal;
use crate::migrate::scaffold::Scaffold;
use crate::transport::AsyncTransport;

/// The lock of a run that was just killed takes a moment to go.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// What a run finds when it asks for the lock.
enum Found {
    AnotherRun,
    NoRecord,
    Record(Box<Record>),
}

/// A migration, and all that running it takes.
struct Start<'a, X, A> {
    migration: &'a Migration,
    client: Client<X>,
    amqp: &'a mut A,
    progress: &'a Report<'a>,
}

impl Migration {
    /// Migrates the queue, or finishes what an earlier run has begun. The client's user must be an administrator.
    ///
    /// The future may be dropped at any point, with its `amqp`. An error means that this run has changed nothing.
    pub async fn run<X: AsyncTransport>(
        &self,
        client: &Client<X>,
        amqp: &mut impl Amqp,
        progress: &Report<'_>,
    ) -> Result<Outcome> {
        let mut start = Start::new(self, client, amqp, progress);
        if !self.is_ready() {
            return Ok(start.untouched(self.refusals.clone()));
        }
        let earlier = match start.lock().await? {
            Found::AnotherRun => return Ok(start.untouched(vec![Refusal::Locked])),
            Found::NoRecord => start.untouched(Vec::new()),
            Found::Record(record) if record.is_going_back => start.take_up(*record).await,
            Found::Record(record) if are_alike(&record.to, &self.to) => return Ok(start.take_up(*record).await),
            Found::Record(_) => return Ok(start.untouched(vec![Refusal::OtherUnfinished])),
        };
        if !earlier.is_complete() || earlier.ending == Ending::Migrated || are_alike(&self.from, &self.to) {
            return Ok(earlier);
        }
        let later = start.begin().await?;
        Ok(earlier.followed_by(later))
    }

    /// Goes on with a run that was cut off, in whichever direction it had. It never begins a new one.
    pub async fn resume<X: AsyncTransport>(
        &self,
        client: &Client<X>,
        amqp: &mut impl Amqp,
        progress: &Report<'_>,
    ) -> Result<Outcome> {
        let mut start = Start::new(self, client, amqp, progress);
        Ok(match start.lock().await? {
            Found::AnotherRun => start.untouched(vec![Refusal::Locked]),
            Found::Record(record) => start.take_up(*record).await,
            Found::NoRecord => {
                let ending = if start.has_new_queue().await? { Ending::Migrated } else { Ending::WentBack };
                Outcome { ending, ..start.untouched(Vec::new()) }
            }
        })
    }

    /// Gives up an unfinished migration, and restores the old queue if the new one has not taken its place yet.
    pub async fn abort<X: AsyncTransport>(
        &self,
        client: &Client<X>,
        amqp: &mut impl Amqp,
        progress: &Report<'_>,
    ) -> Result<Outcome> {
        let mut start = Start::new(self, client, amqp, progress);
        let record = match start.lock().await? {
            Found::AnotherRun => return Ok(start.untouched(vec![Refusal::Locked])),
            Found::NoRecord => return Ok(start.untouched(Vec::new())),
            Found::Record(record) => *record,
        };
        if !record.is_going_back && record.phase >= Phase::Swapping {
            let new = look(&start.client, &record.to.name).await?;
            if record.phase > Phase::Swapping || new.is_some_and(|queue| are_alike(&queue, &record.to)) {
                return Ok(start.untouched(vec![Refusal::TooLate]));
            }
        }
        Ok(start.take_up(Record { is_going_back: true, ..record }).await)
    }
}

impl<'a, X: AsyncTransport, A: Amqp> Start<'a, X, A> {
    fn new(migration: &'a Migration, client: &Client<X>, amqp: &'a mut A, progress: &'a Report<'a>) -> Self {
        Self { client: client.vhost(migration.from.vhost_name()), migration, amqp, progress }
    }

    fn untouched(&self, refusals: Vec<Refusal>) -> Outcome {
        Outcome::untouched(&self.migration.from.name, refusals)
    }

    fn scaffold(&self) -> Scaffold {
        Scaffold::of(self.client.vhost_name(), &self.migration.from.name)
    }

    async fn lock(&mut self) -> Result<Found> {
        let scaffold = self.scaffold();
        if !lock(&self.client, self.amqp, &scaffold.lock, LOCK_PATIENCE).await? {
            return Ok(Found::AnotherRun);
        }
        match self.client.global_parameters().get(&scaffold.name).optional().await? {
            Some(parameter) => Ok(Found::Record(Record::from_value(&parameter.value)?.into())),
            None => Ok(Found::NoRecord),
        }
    }

    async fn has_new_queue(&mut self) -> Result<bool> {
        let Migration { from, to, .. } = self.migration;
        let is_there = look(&self.client, &to.name).await?.is_some_and(|queue| are_alike(&queue, to));
        Ok(is_there && !are_alike(from, to))
    }

    async fn take_up(&mut self, mut record: Record) -> Outcome {
        record.pauses_clients |= self.migration.pauses_clients;
        let mut outcome = self.complete(record).await;
        outcome.tally.resumptions += 1;
        outcome
    }

    async fn begin(&mut self) -> Result<Outcome> {
        let Migration { from, to, standing, refusals, pauses_clients, .. } = self.migration;
        if !refusals.is_empty() {
            return Ok(self.untouched(refusals.clone()));
        }
        let is_as_planned = look(&self.client, &from.name).await?.is_some_and(|queue| are_alike(&queue, from));
        if !is_as_planned && self.has_new_queue().await? {
            return Ok(Outcome { ending: Ending::Migrated, ..self.untouched(Vec::new()) });
        }
        let is_name_taken = to.name != from.name && look(&self.client, &to.name).await?.is_some();
        // A plan to finish a migration has no review, so it cannot stand in for one that somebody has aborted since.
        if !is_as_planned || is_name_taken || matches!(standing, Standing::Unfinished(_)) {
            return Ok(self.untouched(vec![Refusal::Stale]));
        }
        let record = Record {
            from: from.clone(),
            to: to.clone(),
            phase: Phase::Preparing,
            is_going_back: false,
            pauses_clients: *pauses_clients,
            was_unread: false,
            has_bundles: false,
            diverted_shovels: Vec::new(),
        };
        self.client.global_parameters().put(&self.scaffold().name, record.to_value()).await?;
        Ok(self.complete(record).await)
    }

    async fn complete(&mut self, record: Record) -> Outcome {
        Run::new(&self.client, self.amqp, record, &self.migration.hindrances, self.progress).complete().await
    }
}
