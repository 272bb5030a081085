//! Finds the changes that take a snapshot to a desired state.

use std::collections::{BTreeMap, BTreeSet};

use super::change::{self, Action, Change, NotCompared, Note};
use super::delta::{self, Delta, PlanOptions};
use super::desired::{Declared, Desired, overlaid};
use super::interference::{self, Interference};
use super::object::Object;
use super::refusal::Refusal;
use super::snapshot::Snapshot;
use super::unmanaged::{Others, Standing, Unmanaged};
use crate::migrate::fence;
use crate::model::{ExchangeDefinition, Fields, ObjectId, ObjectKind as Kind, QueueDefinition, User};
use crate::redact::REDACTED;
use crate::rules::{Key, QueueKind, keys, password};

pub(super) struct Comparison {
    pub delta: Delta,
    pub not_compared: Vec<NotCompared>,
    /// The replacements that would remove something which the desired state cannot restore.
    pub refusals: Vec<Refusal>,
    pub coverage: Coverage,
}

/// How much of the broker the desired state accounts for.
#[derive(Clone, Default)]
pub(super) struct Coverage {
    pub declared: Declared,
    pub unmanaged: Vec<Unmanaged>,
    pub interference: Vec<Interference>,
}

impl Comparison {
    pub fn new(desired: Desired<'_>, live: &Snapshot, options: &PlanOptions) -> Self {
        let delta = Delta {
            options: options.clone(),
            vhosts: desired.vhosts.clone(),
            before: live.clone(),
            after: live.objects.clone(),
            changes: Vec::new(),
            reviewed_migrations: desired.review.as_ref().map(|review| review.migrated.clone()),
        };
        let mut comparison =
            Self { delta, not_compared: Vec::new(), refusals: Vec::new(), coverage: Coverage::default() };
        // The vhosts come first here, so a queue finds its vhost's new default type.
        for wanted in desired.differing.iter() {
            comparison.converge(wanted, live);
        }
        let others = Others::new(&desired, live, &comparison.delta.after);
        comparison.prune(&desired, &others);
        comparison.lift_fences(live);
        comparison.follow_removals(&desired, &others, live);

        let Self { delta, not_compared, coverage, .. } = &mut comparison;
        coverage.unmanaged.retain(|own| delta.after.has(&own.object));
        coverage.unmanaged.sort();
        coverage.interference = interference::find(delta, &desired, &others, &coverage.unmanaged);
        not_compared.extend(desired.unseen.iter().map(|object| NotCompared::Unseen(object.id())));
        not_compared.sort();
        delta.before.unfinished.retain(|migration| desired.vhosts.contains(&migration.vhost));
        let is_deletion = |change: &Change| change.action == Action::Delete;
        delta.changes.sort_by(|a, b| is_deletion(a).cmp(&is_deletion(b)).then_with(|| a.object.cmp(&b.object)));
        coverage.declared = desired.into_declared();
        comparison
    }

    fn converge(&mut self, wanted: &Object, snapshot: &Snapshot) {
        let public = if snapshot.is_offline() { wanted.without_secrets() } else { None };
        let mut comparable = public.as_ref().unwrap_or(wanted).clone();
        let Some(live) = snapshot.objects.get(comparable.key()) else {
            self.delta.changes.push(Change::create(wanted));
            return self.delta.after.put(wanted.clone());
        };
        let has_open_settings = snapshot.is_offline() && comparable.take_open_settings_from(live);
        if public.is_some() || has_open_settings {
            self.not_compared.push(NotCompared::Secrets(wanted.id()));
        }
        if **live != comparable {
            self.update(live, &comparable);
        }
    }

    /// Records a change, unless the two differ only in what the file leaves open.
    fn update(&mut self, live: &Object, wanted: &Object) {
        let (live, wanted) = match (live, wanted) {
            (Object::Vhost(old), Object::Vhost(new)) => (live.clone(), Object::Vhost(overlaid(old, new))),
            (Object::User(old), Object::User(new)) => (live.clone(), Object::User(with_kept_password(old, new))),
            (Object::Queue(old), Object::Queue(new)) => {
                let (old, new) = self.with_types(old, new);
                (Object::Queue(old), Object::Queue(new))
            }
            _ => (live.clone(), wanted.clone()),
        };
        if live == wanted {
            return;
        }
        let mut old_body = live.body();
        if let Object::User(User { password: Some(_), .. }) = &wanted {
            // A password takes the place of a hash. Shown as one secret that changes, it tells nothing about either.
            old_body = serde_json::json!({"tags": old_body["tags"], "password": REDACTED});
        }
        let mut change = Change::new(Action::Update, wanted.id(), change::differing_fields(&old_body, &wanted.body()));
        if change.fields.is_empty() {
            return;
        }
        let policy_would_do = would_a_policy_do(&live, &wanted);
        self.delta.after.put(wanted);
        if change.object.is_queue_or_exchange() {
            let is_migrated = self.delta.migration_target(&change.object).is_some();
            change.action = Action::Replace;
            change.notes.push(if is_migrated { Note::Migrated } else { Note::UnroutedDuringSwap });
            change.notes.extend(policy_would_do.then_some(Note::PolicyWouldDo));
        }
        self.delta.changes.push(change);
    }

    /// Restores the permissions that a run has left fenced, where the file does not say what they are to be.
    fn lift_fences(&mut self, snapshot: &Snapshot) {
        for object in snapshot.objects.iter() {
            let Object::Permission(fenced) = object else { continue };
            let lifted = fence::lifted(fenced, |owner| owner == fence::OF_A_PLAN);
            if lifted != *fenced && self.delta.after.permission(fenced.vhost_name(), &fenced.user) == Some(fenced) {
                self.update(object, &Object::Permission(lifted));
                if let Some(change) = self.delta.changes.last_mut() {
                    change.notes.push(Note::LiftsFence);
                }
            }
        }
    }

    /// The live queue and the wanted one, of which both name a type if either does.
    fn with_types(&self, live: &QueueDefinition, wanted: &QueueDefinition) -> (QueueDefinition, QueueDefinition) {
        const TYPE: &str = "x-queue-type";
        let before = &self.delta.before;
        let mut live = live.clone();
        let mut wanted = wanted.clone();
        match (live.arguments.get(TYPE).cloned(), wanted.arguments.contains_key(TYPE)) {
            (None, true) => live.arguments.set(TYPE, delta::kind_in(&before.objects, &live).name()),
            (Some(live_type), false) => {
                // A classic queue may be older than its vhost's default, and no export shows the default of a node.
                let id = ObjectId::new(Kind::Queue, live.vhost.as_deref(), &live.name);
                let kind = self.delta.kind_of_new(&wanted);
                let may_stay = live_type == "classic" || kind == QueueKind::Other || before.untyped.contains(&id);
                wanted.arguments.set(TYPE, if may_stay { live_type } else { kind.name().into() });
            }
            _ => {}
        }
        (live, wanted)
    }

    /// Deletes what is to go, and notes what stays beside the desired state.
    fn prune(&mut self, desired: &Desired<'_>, others: &Others<'_>) {
        for object in desired.other_live_objects() {
            if object.marked_exchange().is_some_and(|exchange| desired.has((&exchange).into())) {
                self.delta.changes.push(Change { notes: vec![Note::ClearsDeletionMark], ..Change::delete(object) });
                self.delta.after.remove(object.key());
                continue;
            }
            let standing = others.standing_of(object);
            let is_deleted = match &desired.review {
                Some(review) => review.deleted.has(&object.public_id()),
                None => standing == Some(Standing::Prunable) && self.delta.options.prune,
            };
            if is_deleted {
                self.delta.changes.push(Change::delete(object));
                self.delta.after.remove(object.key());
            } else if let Some(standing) = standing {
                self.coverage.unmanaged.push(Unmanaged { standing, object: object.id() });
            }
        }
    }

    /// A deletion takes bindings and topic permissions along, and a running shovel would declare the queue again.
    fn follow_removals(&mut self, desired: &Desired<'_>, others: &Others<'_>, snapshot: &Snapshot) {
        let removals = self.delta.changes.iter().filter(|change| change.removes());
        let removed: BTreeMap<ObjectId, Action> =
            removals.map(|change| (change.object.clone(), change.action)).collect();
        if removed.is_empty() {
            return;
        }
        let mut followers = BTreeMap::new();
        let names: BTreeSet<&str> = removed.keys().map(|id| id.name.as_str()).collect();
        // Making the ids of both ends of every binding takes long, and their names rule out nearly all.
        let may_follow = |object: &&Object| match object {
            Object::Binding(own) => names.contains(&*own.source) || names.contains(&*own.destination),
            _ => true,
        };
        for object in snapshot.objects.iter().filter(may_follow) {
            let Some(cause) = object.relies_on().into_iter().find(|used| removed.contains_key(used)) else { continue };
            followers.insert(object.id(), (object, cause));
        }
        followers.retain(|id, _| !removed.contains_key(id));
        for (id, (object, cause)) in followers {
            let is_wanted = desired.has(object.key());
            let is_gone_for_good = removed.get(&cause) == Some(&Action::Delete);
            if is_gone_for_good && (is_wanted || id.kind == Kind::TopicPermission) {
                // A wanted binding to nothing is refused later, and the broker removes the topic permission itself.
                continue;
            }
            let is_foreign = others.standing_of(object) == Some(Standing::Foreign);
            if is_wanted || (!is_gone_for_good && (is_foreign || others.can_restore_for_a_client(object))) {
                self.restore(id, cause);
            } else if is_foreign && !object.is_binding_to(&cause) {
                self.delta.after.remove(object.key());
                self.refusals.push(Refusal::UsedByOthers { deleted: cause, user: id });
            } else if others.is_a_subscription(object)
                && !object.is_binding_to(&cause)
                && !self.delta.allows_loss_in(&cause)
            {
                self.delta.after.remove(object.key());
                self.refusals.push(Refusal::CutsOffClient { exchange: cause, binding: id });
            } else if id.kind == Kind::Binding && (self.delta.options.prune || others.is_a_subscription(object)) {
                self.delta.after.remove(object.key());
                self.delta
                    .changes
                    .push(Change { notes: vec![Note::GoesWith(cause)], ..Change::new(Action::Delete, id, Vec::new()) });
            } else {
                self.refusals.push(Refusal::WouldBreak { replaced: cause, broken: id });
            }
        }
    }

    fn restore(&mut self, id: ObjectId, cause: ObjectId) {
        let changes = &mut self.delta.changes;
        // A binding has no fields to update, which spares the commonest case this search.
        let update =
            if id.kind == Kind::Binding { None } else { changes.iter().position(|change| change.object == id) };
        let fields = update.map(|position| changes.swap_remove(position).fields).unwrap_or_default();
        changes.push(Change { notes: vec![Note::RestoredAfter(cause)], ..Change::new(Action::Replace, id, fields) });
    }
}

/// The wanted user, who keeps the live one's hash if the file gives no password, or gives the same.
fn with_kept_password(live: &User, wanted: &User) -> User {
    let is_kept = match (&wanted.password, &live.password_hash, &live.hashing_algorithm) {
        (Some(plain), Some(hash), Some(algorithm)) => password::verify(plain.expose(), hash.expose(), algorithm),
        (Some(_), ..) => false,
        (None, ..) => wanted.password_hash.as_ref().is_none_or(|hash| hash.expose() == REDACTED),
    };
    if is_kept { User { tags: wanted.tags.clone(), ..live.clone() } } else { wanted.clone() }
}

fn would_a_policy_do(live: &Object, wanted: &Object) -> bool {
    match (live, wanted) {
        (Object::Queue(old), Object::Queue(new)) => {
            *old == QueueDefinition { arguments: old.arguments.clone(), ..new.clone() }
                && only_tightens(&old.arguments, &new.arguments)
        }
        (Object::Exchange(old), Object::Exchange(new)) => {
            *old == ExchangeDefinition { arguments: old.arguments.clone(), ..new.clone() }
                && only_tightens(&old.arguments, &new.arguments)
        }
        _ => false,
    }
}

/// A policy can add a setting, and lower a limit, but it cannot lift what an argument sets.
fn only_tightens(old: &Fields, new: &Fields) -> bool {
    let is_for_policies = |name: &str| {
        name == keys::ALTERNATE_EXCHANGE.argument || Key::of_argument(name).is_some_and(Key::is_for_policies)
    };
    let can_be_set = |(name, value): (&String, &serde_json::Value)| match old.get(name) {
        Some(was) if was == value => true,
        Some(was) => is_for_policies(name) && value.as_u64().is_some_and(|limit| Some(limit) < was.as_u64()),
        None => is_for_policies(name),
    };
    old.keys().all(|name| new.contains_key(name)) && new.iter().all(can_be_set)
}
