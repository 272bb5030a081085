//! The plan for one queue.

use super::difference::Difference;
use super::feeders::{ByName, Hindrances, Routes};
use super::review::{Context, Review};
use super::survey::Survey;
use crate::error::{Error, Result};
use crate::migrate::changes::{Changes, are_alike, kind_of};
use crate::migrate::record::Phase;
use crate::migrate::refusal::Refusal;
use crate::model::{Definitions, QueueDefinition};
use crate::name_pattern::NamePattern;
use crate::rules::QueueKind;
use crate::text::did_you_mean;

/// The plan for one queue.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Migration {
    /// The queue as it is, or as it was before an unfinished migration. It names its vhost and its type.
    pub from: QueueDefinition,
    /// The queue as it is to be.
    pub to: QueueDefinition,
    /// Whether there is anything to do.
    pub standing: Standing,
    /// Why it must not start. A run can find more, such as a client that publishes by name.
    pub refusals: Vec<Refusal>,
    /// What will differ besides.
    pub differences: Vec<Difference>,
    /// How many messages it holds, if that is known.
    pub messages: Option<u64>,
    pub(in crate::migrate) pauses_clients: bool,
    pub(in crate::migrate) hindrances: Hindrances,
}

/// Whether a [`Migration`] has anything to do.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standing {
    /// The queue differs from what is asked for.
    Needed,
    /// It is as asked for already.
    Done,
    /// A pattern has matched it, but no migration can take it, for this reason.
    PassedOver(Refusal),
    /// An earlier run has stopped in this phase, or is still in it.
    Unfinished(Phase),
    /// An earlier run was given up, and has stopped in this phase on its way back. The next one first goes the rest of it.
    GoingBack(Phase),
}

impl Migration {
    /// Whether a run would do anything.
    pub fn is_ready(&self) -> bool {
        match self.standing {
            Standing::Needed | Standing::Unfinished(_) => self.refusals.is_empty(),
            Standing::GoingBack(_) => true,
            Standing::Done | Standing::PassedOver(_) => false,
        }
    }

    /// Whether an earlier run has begun it.
    pub fn is_begun(&self) -> bool {
        matches!(self.standing, Standing::Unfinished(_) | Standing::GoingBack(_))
    }

    fn new(from: &QueueDefinition, to: QueueDefinition, changes: &Changes) -> Self {
        Self {
            standing: if are_alike(from, &to) { Standing::Done } else { Standing::Needed },
            from: from.clone(),
            to,
            refusals: Vec::new(),
            differences: Vec::new(),
            messages: None,
            pauses_clients: changes.may_pause_clients,
            hindrances: Hindrances::default(),
        }
    }
}

impl Survey {
    /// Plans for one queue. It fails if there is no such queue, or if the record of its migration cannot be read.
    pub fn plan(&self, queue: &str, changes: &Changes) -> Result<Migration> {
        self.check_record(queue)?;
        if let Some(from) = self.queue(queue) {
            return Ok(plan(&self.context(), from, changes));
        }
        if self.exclusive.contains(queue) {
            let from = QueueDefinition { vhost: Some(self.vhost.clone()), ..QueueDefinition::new(queue) };
            let migration = Migration::new(&from, changes.applied_to(&from), changes);
            return Ok(Migration { standing: Standing::Needed, refusals: vec![Refusal::Temporary], ..migration });
        }
        // The same command is run again after it has renamed the queue.
        let renamed = changes.new_name().and_then(|name| self.queue(name));
        match renamed.map(|queue| Migration::new(queue, changes.applied_to(queue), changes)) {
            Some(migration) if migration.standing == Standing::Done => Ok(migration),
            _ => {
                let mut hint = did_you_mean(queue, self.queues());
                if hint.is_empty() {
                    hint = "If it is in another vhost, name that vhost.".into();
                }
                let message = format!("there is no queue `{queue}` in vhost `{}`. {hint}", self.vhost);
                Err(Error::InvalidInput(message.trim_end().into()))
            }
        }
    }

    /// Plans for every queue whose name matches, as it would a policy's pattern. Streams and temporary queues are passed over.
    pub fn plan_matching(&self, pattern: &str, changes: &Changes) -> Result<Vec<Migration>> {
        let context = self.context();
        let pattern: NamePattern = pattern.parse()?;
        let mut migrations = Vec::new();
        for from in &self.definitions.queues {
            if !pattern.accepts(&from.name)? {
                continue;
            }
            let mut migration = plan(&context, from, changes);
            if let Some(reason) = never_movable(from).filter(|_| migration.standing == Standing::Needed) {
                migration.standing = Standing::PassedOver(reason);
                migration.refusals.clear();
            }
            migrations.push(migration);
        }
        Ok(migrations)
    }

    /// The vhost, with every shovel of the cluster, once those of the migrations that are ready have run.
    pub fn definitions_after(&self, migrations: &[Migration]) -> Definitions {
        let mut definitions = self.definitions.clone();
        for Migration { from, to, .. } in migrations.iter().filter(|migration| migration.is_ready()) {
            if let Ok(position) = self.definitions.queues.binary_search_by(|queue| queue.name.cmp(&from.name)) {
                definitions.queues[position] = to.clone();
            }
            if from.name != to.name {
                let own =
                    definitions.bindings.iter_mut().filter(|own| own.is_to_queue() && own.destination == from.name);
                own.for_each(|binding| binding.destination.clone_from(&to.name));
            }
        }
        definitions
    }

    fn context(&self) -> Context<'_> {
        let policies = self.policies();
        Context { survey: self, routes: Routes::of(self, &policies), policies }
    }
}

/// Why no migration can take messages out of this queue, or into it.
pub(crate) fn never_movable(queue: &QueueDefinition) -> Option<Refusal> {
    match kind_of(queue) {
        QueueKind::Classic | QueueKind::Quorum => queue.auto_delete.then_some(Refusal::Temporary),
        other => Some(Refusal::Unmovable(other)),
    }
}

fn plan(context: &Context<'_>, from: &QueueDefinition, changes: &Changes) -> Migration {
    let mut migration = Migration::new(from, changes.applied_to(from), changes);
    let unfinished = context.survey.unfinished.iter().find(|own| own.queue == from.name);
    match unfinished.and_then(|own| own.record.as_ref()) {
        Some(record) if record.is_going_back => migration.standing = Standing::GoingBack(record.phase),
        Some(record) => {
            if changes.is_empty() {
                migration.to = record.to.clone();
            } else if !are_alike(&migration.to, &record.to) {
                migration.refusals.push(Refusal::OtherUnfinished);
            }
            // It was reviewed when it began, and a refusal now would leave its messages where they are held.
            let hindrances = context.routes.by_name(&from.name, false).hindrances;
            return Migration { standing: Standing::Unfinished(record.phase), hindrances, ..migration };
        }
        None => {}
    }
    if are_alike(from, &migration.to) {
        return migration;
    }
    if let Some(refusal) = never_movable(from).or_else(|| never_movable(&migration.to)) {
        migration.refusals.push(refusal);
        return migration;
    }

    let to = migration.to.clone();
    let review = Review::of(context, from, &to);
    let ByName { refusals: mut by_name, hindrances } = context.routes.by_name(&from.name, to.name != from.name);
    by_name.retain(|refusal| !(migration.pauses_clients && refusal.yields_to_a_pause()));
    migration.messages = review.messages();
    migration.refusals.extend(review.refusals.into_iter().chain(by_name));
    migration.refusals.dedup();
    let mut differences = review.differences;
    differences.extend(migration.pauses_clients.then_some(Difference::Paused));
    Migration { differences, hindrances, ..migration }
}
