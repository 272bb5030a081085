//! The order of the calls, such that stopping after any of them loses no route that the file has.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::change::{Action, Note};
use super::delta::{self, Delta};
use super::inventory::Inventory;
use super::object::Object;
use super::step::{Step, StepKind};
use super::{access, fences};
use crate::model::{ObjectId, ObjectKind as Kind, Policy};
use crate::rules::{Pattern, QueueKind, keys};

pub(super) fn steps(delta: &Delta) -> Vec<Step> {
    let phases = Phases::of(delta);
    let mut schedule = Schedule::new(delta);
    for id in &phases.begun_migrations {
        schedule.migrate(id);
    }
    for id in &phases.last {
        if let Some(widened) = access::widened(delta, id) {
            schedule.steps.push(Step::new(StepKind::Widen, Arc::new(Object::Permission(widened))));
        }
    }
    for id in &phases.deletion_marks {
        schedule.delete(id);
    }
    for id in &phases.foundations {
        schedule.put(id);
    }
    for id in &phases.stopped_shovels {
        schedule.delete(id);
    }
    let first_swap = schedule.steps.len();
    let restored = schedule.swap(&phases);
    // A new queue needs its dead-letter routes and its policies, and a new shovel would stand in its migration's way.
    let links = phases.links.iter().filter(|id| !restored.contains(*id));
    let (parameters, routes): (Vec<&ObjectId>, Vec<_>) = links.partition(|id| id.kind == Kind::Parameter);
    fences::put_around(delta, &mut schedule.steps, first_swap);
    for id in routes {
        schedule.put_link(id);
    }
    for id in &phases.fenced_permissions {
        schedule.put(id);
    }
    for id in &phases.migrations {
        schedule.migrate(id);
    }
    for id in parameters {
        schedule.put(id);
    }
    for id in &phases.deletions {
        schedule.delete(id);
        schedule.revive_sources_of(id, &BTreeSet::new());
    }
    for id in phases.last.iter().rev() {
        schedule.put(id);
    }
    schedule.steps
}

/// The objects that change, by when their turn comes.
#[derive(Default)]
struct Phases<'a> {
    /// Each would keep an exchange from being declared.
    deletion_marks: Vec<&'a ObjectId>,
    /// Vhosts, users, permissions, limits, and new exchanges and queues.
    foundations: Vec<&'a ObjectId>,
    /// A running shovel would declare its queue again, with no arguments, the moment that it was deleted for a swap.
    stopped_shovels: Vec<&'a ObjectId>,
    /// The queues and exchanges that are deleted and declared again.
    swaps: BTreeSet<&'a ObjectId>,
    /// Those that a run which was cut off has left narrowed. An exchange may still lack its bindings.
    fenced_permissions: Vec<&'a ObjectId>,
    /// The queues that an earlier run has begun to migrate. Other steps would meet their scaffolding.
    begun_migrations: Vec<&'a ObjectId>,
    migrations: Vec<&'a ObjectId>,
    /// Bindings, policies and parameters.
    links: Vec<&'a ObjectId>,
    deletions: Vec<&'a ObjectId>,
    /// The password and the permissions of the user who applies the plan, with which a later call could fail.
    last: Vec<&'a ObjectId>,
}

impl<'a> Phases<'a> {
    fn of(delta: &'a Delta) -> Self {
        let mut phases = Self::default();
        let replacements = delta.changes.iter().filter(|change| change.action == Action::Replace && change.removes());
        phases.swaps = replacements.map(|change| &change.object).filter(|id| id.is_queue_or_exchange()).collect();
        for change in delta.changes.iter().filter(|change| !phases.swaps.contains(&change.object)) {
            let id = &change.object;
            let is_stopped = id.is_shovel() && change.removes() && !phases.swaps.is_empty();
            if is_stopped {
                phases.stopped_shovels.push(id);
            }
            let is_begun = delta.before.unfinished.iter().any(|own| own.concerns(id.vhost(), &id.name));
            match change.action {
                _ if change.is_a_migration() && is_begun => phases.begun_migrations.push(id),
                _ if change.is_a_migration() => phases.migrations.push(id),
                Action::Delete if is_stopped => {}
                Action::Delete if change.notes.contains(&Note::ClearsDeletionMark) => phases.deletion_marks.push(id),
                Action::Delete => phases.deletions.push(id),
                _ if access::may_lock_out(delta, id) => phases.last.push(id),
                _ if fences::is_left_standing(delta, id) => phases.fenced_permissions.push(id),
                _ if id.kind < Kind::Binding => phases.foundations.push(id),
                _ => phases.links.push(id),
            }
        }
        // A policy of low priority that applied for even one step could empty a queue. So the policies that hide the
        // others are put first, and are deleted last.
        phases.links.sort_by(|a, b| dependency_order(&delta.after, a, b));
        phases.deletions.sort_by(|a, b| dependency_order(&delta.before.objects, a, b));
        phases.deletions.reverse();
        phases
    }
}

/// Orders objects by their kind, and policies from the highest priority down.
fn dependency_order(objects: &Inventory, a: &ObjectId, b: &ObjectId) -> Ordering {
    let priority = |id: &ObjectId| if id.is_policy() { objects.policy(id).map_or(0.0, Policy::rank) } else { 0.0 };
    a.kind.cmp(&b.kind).then_with(|| priority(b).total_cmp(&priority(a)))
}

struct Schedule<'a> {
    delta: &'a Delta,
    steps: Vec<Step>,
    /// For each exchange, the topic permissions that it takes along when it goes. A user who has none may use any key.
    topic_permissions: BTreeMap<ObjectId, BTreeSet<ObjectId>>,
    /// For each binding and each destination, the auto-delete exchanges that may lose their last binding with it.
    fragile_sources: BTreeMap<ObjectId, BTreeSet<ObjectId>>,
}

impl<'a> Schedule<'a> {
    fn new(delta: &'a Delta) -> Self {
        let mut schedule =
            Self { delta, steps: Vec::new(), topic_permissions: BTreeMap::new(), fragile_sources: BTreeMap::new() };
        for object in delta.after.iter().filter(|object| matches!(object, Object::TopicPermission(_))) {
            for exchange in object.relies_on() {
                schedule.topic_permissions.entry(exchange).or_default().insert(object.id());
            }
        }
        for object in delta.before.objects.iter() {
            let Object::Binding(binding) = object else { continue };
            if delta.after.exchange(binding.vhost_name(), &binding.source).is_some_and(|source| source.auto_delete) {
                for cause in [object.id(), binding.destination_id()] {
                    schedule.fragile_sources.entry(cause).or_default().insert(binding.source_id());
                }
            }
        }
        schedule
    }

    fn put(&mut self, id: &ObjectId) {
        let Some(object) = self.delta.after.get(id) else { return };
        self.steps.push(Step::new(StepKind::Put, object.clone()));
        // An auto-delete exchange may have gone by itself, which is why it is being put.
        if matches!(&**object, Object::Exchange(exchange) if exchange.auto_delete) {
            self.restore_topic_permissions(id);
        }
    }

    fn migrate(&mut self, id: &ObjectId) {
        if let Some(queue) = self.delta.migration_target(id) {
            self.steps.push(Step::new(StepKind::Migrate, Arc::new(Object::Queue(queue))));
        }
    }

    fn delete(&mut self, id: &ObjectId) {
        let Some(object) = self.delta.before.objects.get(id) else { return };
        self.steps.push(Step::new(StepKind::Delete, object.clone()));
        self.restore_topic_permissions(id);
    }

    fn restore_topic_permissions(&mut self, exchange: &ObjectId) {
        for permission in self.topic_permissions.get(exchange).cloned().unwrap_or_default() {
            self.put(&permission);
        }
    }

    /// Declares again the auto-delete exchanges that may have gone with an object, unless their own swap is yet to come.
    fn revive_sources_of(&mut self, id: &ObjectId, swaps_to_come: &BTreeSet<&ObjectId>) {
        for source in self.fragile_sources.get(id).cloned().unwrap_or_default() {
            if !swaps_to_come.contains(&source) {
                self.put(&source);
            }
        }
    }

    /// Replaces each queue and exchange, and binds it again at once. It returns the bindings that it has put.
    fn swap<'p>(&mut self, phases: &Phases<'p>) -> BTreeSet<&'p ObjectId> {
        // A binding between two swapped objects has to wait for the later one.
        let mut waiting = BTreeMap::<ObjectId, Vec<&ObjectId>>::new();
        for &id in phases.links.iter().filter(|id| id.kind == Kind::Binding) {
            let ends = self.delta.latest(id).map(Object::relies_on).unwrap_or_default();
            if let Some(last_swapped) = ends.into_iter().filter(|end| phases.swaps.contains(end)).max() {
                waiting.entry(last_swapped).or_default().push(id);
            }
        }
        let mut restored = BTreeSet::new();
        let mut to_come = phases.swaps.clone();
        while let Some(id) = to_come.pop_first() {
            self.delete(id);
            self.put(id);
            self.revive_sources_of(id, &to_come);
            for binding in waiting.remove(id).unwrap_or_default() {
                self.put(binding);
                restored.insert(binding);
            }
        }
        restored
    }

    fn put_link(&mut self, id: &ObjectId) {
        if let Some(policy) = self.delta.after.policy(id).filter(|policy| self.must_set_overflow_first(id, policy)) {
            let mut unlimited = policy.clone();
            unlimited.definition.retain(|key, _| !is_length_limit(key));
            self.steps.push(Step::new(StepKind::SetOverflow, Arc::new(Object::Policy(unlimited))));
        }
        self.put(id);
    }

    /// A classic queue that gets a length limit and a refusing `overflow` at once drops its head to fit the limit, and
    /// only then starts to refuse.
    fn must_set_overflow_first(&self, id: &ObjectId, new: &Policy) -> bool {
        let before = &self.delta.before.objects;
        let refuses =
            |policy: &Policy| policy.definition.text(keys::OVERFLOW.name()).is_some_and(|mode| mode != "drop-head");
        let has_same_queues =
            |old: &Policy| old.pattern == new.pattern && old.apply_to == new.apply_to && old.priority == new.priority;
        let refused_already = before.policy(id).is_some_and(|old| refuses(old) && has_same_queues(old));
        if !refuses(new) || refused_already || !new.definition.keys().any(|key| is_length_limit(key)) {
            return false;
        }
        let pattern = Pattern::new(&new.pattern);
        let mut queues = before.queues().filter(|queue| queue.vhost == new.vhost);
        queues.any(|queue| {
            delta::kind_in(before, queue) == QueueKind::Classic && pattern.matches(&queue.name) != Some(false)
        })
    }
}

fn is_length_limit(key: &str) -> bool {
    key == keys::MAX_LENGTH.name() || key == keys::MAX_LENGTH_BYTES.name()
}
