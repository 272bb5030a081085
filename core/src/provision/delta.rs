//! A broker before and after a plan, with the changes between.

use std::collections::BTreeSet;

use super::caller::Caller;
use super::change::Change;
use super::inventory::Inventory;
use super::object::{Key, Object};
use super::ownership::Ownership;
use super::snapshot::Snapshot;
use crate::migrate::{self, Unfinished};
use crate::model::{ObjectId, ObjectKind, QueueDefinition};
use crate::rules::QueueKind;

/// What a plan may do beyond creating and updating. By default, nothing.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct PlanOptions {
    /// Delete what the desired state lacks, inside the vhosts that it names.
    pub prune: bool,
    /// Delete and create again the queues and exchanges that cannot change in place.
    pub replace: bool,
    /// Replace a queue by [migrating](crate::migrate) it, which keeps its messages. That takes AMQP, so the plan must be
    /// [applied with](super::Plan::apply_with) a migrator. It does not hold where data loss is allowed.
    pub migrate: bool,
    /// Go ahead even where messages may be lost.
    pub allow_data_loss: bool,
    /// Go ahead where only these queues or exchanges may lose messages. Where vhosts of the desired state share a name,
    /// it must be `name@vhost`. [`Plan::consent_for`](super::Plan::consent_for) gives the spelling.
    pub allow_data_loss_in: Vec<String>,
    /// What the desired state manages.
    pub ownership: Ownership,
    /// The vhost of objects that name none. The default is the one that a per-vhost export names, or `/`.
    pub vhost: Option<String>,
    /// Each `host` or `host:port` that means this cluster in a shovel's URI, besides those that the client talks to.
    pub local_hosts: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Delta {
    pub options: PlanOptions,
    /// The managed vhosts that the desired state names.
    pub vhosts: BTreeSet<String>,
    pub before: Snapshot,
    pub after: Inventory,
    /// Deletions last, and otherwise in the order of their ids.
    pub changes: Vec<Change>,
    /// For a saved plan, the queues that it migrates.
    pub reviewed_migrations: Option<BTreeSet<ObjectId>>,
}

impl Delta {
    /// An object as it will be or, if it is deleted, as it was.
    pub fn latest(&self, id: &ObjectId) -> Option<&Object> {
        self.after.get(id).or(self.before.objects.get(id)).map(|object| &**object)
    }

    pub fn allows_loss_in(&self, id: &ObjectId) -> bool {
        let named = &self.options.allow_data_loss_in;
        if self.options.allow_data_loss || named.is_empty() {
            return self.options.allow_data_loss;
        }
        // A name that has an `@` of its own means that object, and no other in a vhost of that ending.
        let in_full = with_vhost(id);
        let is_taken = || self.vhosts.iter().any(|vhost| self.has_queue_or_exchange(vhost, &in_full));
        named.contains(&self.consent_for(id)) || (named.contains(&in_full) && !is_taken())
    }

    /// The shortest name that means only this queue or exchange.
    pub fn consent_for(&self, id: &ObjectId) -> String {
        let has_namesake = |vhost: &String| vhost != id.vhost() && self.has_queue_or_exchange(vhost, &id.name);
        if self.vhosts.iter().any(has_namesake) { with_vhost(id) } else { id.name.clone() }
    }

    fn has_queue_or_exchange(&self, vhost: &str, name: &str) -> bool {
        let kinds = [ObjectKind::Queue, ObjectKind::Exchange];
        kinds.into_iter().any(|kind| self.before.objects.has(Key::in_vhost(kind, vhost, name)))
    }

    /// What a queue becomes by a migration, with its type, if it differs and is not simply deleted and declared again.
    pub fn migration_target(&self, id: &ObjectId) -> Option<QueueDefinition> {
        let typed = |objects: &Inventory| {
            let Object::Queue(queue) = &**objects.get(id)? else { return None };
            let mut typed = queue.clone();
            typed.arguments.set("x-queue-type", kind_in(objects, queue).name());
            Some(typed).filter(|queue| migrate::never_movable(queue).is_none())
        };
        let may_migrate = match &self.reviewed_migrations {
            Some(queues) => queues.contains(id),
            None => {
                let is_entitled = self.before.caller.as_ref().is_none_or(Caller::may_plan_migrations);
                self.options.migrate && is_entitled && !self.allows_loss_in(id)
            }
        };
        if id.kind != ObjectKind::Queue || !may_migrate {
            return None;
        }
        let old = typed(&self.before.objects)?;
        typed(&self.after).filter(|new| !migrate::are_alike(&old, new))
    }

    /// Whether the plan finishes a migration that an earlier run has left.
    pub fn finishes(&self, unfinished: &Unfinished) -> bool {
        let target =
            self.migration_target(&ObjectId::new(ObjectKind::Queue, Some(&unfinished.vhost), &unfinished.queue));
        match (&unfinished.record, target) {
            (Some(record), Some(target)) => record.is_going_back || migrate::are_alike(&record.to, &target),
            _ => false,
        }
    }

    /// The type that a queue gets when the plan declares it.
    pub fn kind_of_new(&self, queue: &QueueDefinition) -> QueueKind {
        kind_in(&self.after, queue)
    }
}

/// The type that a queue gets when it is declared among these objects.
pub(super) fn kind_in(objects: &Inventory, queue: &QueueDefinition) -> QueueKind {
    let vhost_default = objects.vhost(queue.vhost_name()).map_or(QueueKind::Classic, QueueKind::default_of);
    QueueKind::on_declaring(queue, vhost_default)
}

fn with_vhost(id: &ObjectId) -> String {
    format!("{}@{}", id.name, id.vhost())
}
