//! Finds the changes that take a snapshot to a desired state.

use std::collections::{BTreeMap, BTreeSet};

use super::change::{self, Action, Change, NotCompared, Note};
use super::delta::{self, Delta, PlanOptions};
use super::inventory::{self, Inventory};
use super::object::{self, Object, has_stated_tags};
use super::refusal::Refusal;
use super::snapshot::Snapshot;
use crate::error::{Error, Result};
use crate::migrate::{Unfinished, fence};
use crate::model::{
    DEFAULT_VHOST, Definitions, ExchangeDefinition, Fields, ObjectId, ObjectKind as Kind, QueueDefinition, User, Vhost,
};
use crate::redact::REDACTED;
use crate::rules::{Key, QueueKind, built_in, keys, password};

pub(super) struct Comparison {
    pub delta: Delta,
    pub not_compared: Vec<NotCompared>,
    /// The replacements that would remove something which the desired state cannot restore.
    pub refusals: Vec<Refusal>,
}

/// A desired state that does not contradict itself.
///
/// Nearly every object is as the broker has it, so those are only marked, and need no second look.
struct Desired<'a> {
    live: &'a Inventory,
    /// For each live object, whether it is wanted as it is.
    is_kept: Vec<bool>,
    /// A file that was made from an export lists the live objects in their order, so the next is most likely here.
    next_position: usize,
    /// The objects that the broker lacks, or has otherwise.
    differing: Inventory,
    /// The vhosts that it names, which are those that may be pruned.
    vhosts: BTreeSet<String>,
}

impl Comparison {
    pub fn new(desired: &Definitions, live: &Snapshot, options: &PlanOptions) -> Result<Self> {
        let usual_vhost = options.vhost.as_deref().or(desired.exported_vhost()).unwrap_or(DEFAULT_VHOST);
        let desired = Desired::new(desired, usual_vhost, &live.objects)?;
        let delta =
            Delta { options: options.clone(), before: live.clone(), after: live.objects.clone(), changes: Vec::new() };
        let mut comparison = Self { delta, not_compared: Vec::new(), refusals: Vec::new() };
        // The vhosts come first here, so a queue finds its vhost's new default type.
        for wanted in desired.differing.iter() {
            comparison.converge(wanted, live);
        }
        if options.prune {
            comparison.prune(&desired, live);
        }
        comparison.lift_fences(live);
        comparison.follow_removals(&desired, live);
        comparison.not_compared.sort();
        comparison.delta.before.unfinished.retain(|migration| desired.vhosts.contains(&migration.vhost));
        let is_deletion = |change: &Change| change.action == Action::Delete;
        comparison
            .delta
            .changes
            .sort_by(|a, b| is_deletion(a).cmp(&is_deletion(b)).then_with(|| a.object.cmp(&b.object)));
        Ok(comparison)
    }

    fn converge(&mut self, wanted: &Object, snapshot: &Snapshot) {
        if snapshot.is_blind_to(wanted.key()) {
            return self.not_compared.push(NotCompared::Unseen(wanted.id()));
        }
        let public = if snapshot.is_offline() { wanted.without_secrets() } else { None };
        let comparable = public.as_ref().unwrap_or(wanted);
        let Some(live) = snapshot.objects.get(comparable.key()) else {
            self.delta.changes.push(Change::create(wanted));
            return self.delta.after.put(wanted.clone());
        };
        if public.is_some() {
            self.not_compared.push(NotCompared::Secrets(wanted.id()));
        }
        if **live != *comparable {
            self.update(live, comparable);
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
                self.delta.changes.last_mut().into_iter().for_each(|change| change.notes.push(Note::LiftsFence));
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

    fn prune(&mut self, desired: &Desired<'_>, snapshot: &Snapshot) {
        let is_unwanted = |object: &Object| {
            object.key().vhost.is_some_and(|vhost| desired.vhosts.contains(vhost)) && !desired.has(object.key())
        };
        let lasting_shovels = self.delta.after.shovels().filter(|shovel| !is_unwanted(shovel));
        let shovelled: BTreeSet<ObjectId> = lasting_shovels.flat_map(Object::relies_on).collect();
        let with_permissions = desired.vhosts_with_permissions();
        let is_a_clients = |id: &ObjectId| {
            let is_server_named = id.kind == Kind::Queue && built_in::is_reserved(&id.name);
            is_server_named || built_in::is_a_plugins(&id.name) || snapshot.exclusive.contains(id)
        };
        for object in desired.other_live_objects().filter(|object| is_unwanted(object)) {
            let id = object.id();
            let is_spared = match id.kind {
                Kind::Permission | Kind::TopicPermission => {
                    !with_permissions.contains(id.vhost()) || Some(&id.name) == snapshot.user.as_ref()
                }
                Kind::Exchange => id.name.is_empty() || built_in::is_reserved(&id.name) || is_a_clients(&id),
                Kind::Queue => is_a_clients(&id) || shovelled.contains(&id),
                Kind::Binding => object.relies_on().iter().any(is_a_clients),
                _ => false,
            };
            if !is_spared {
                self.delta.changes.push(Change::delete(object));
                self.delta.after.remove(object.key());
            }
        }
    }

    /// A deletion takes bindings and topic permissions along, and a running shovel would declare the queue again.
    fn follow_removals(&mut self, desired: &Desired<'_>, snapshot: &Snapshot) {
        let removals = self.delta.changes.iter().filter(|change| change.removes());
        let removed: BTreeMap<ObjectId, Action> =
            removals.map(|change| (change.object.clone(), change.action)).collect();
        if removed.is_empty() {
            return;
        }
        let mut followers = BTreeMap::new();
        for object in snapshot.objects.iter() {
            let Some(cause) = object.relies_on().into_iter().find(|used| removed.contains_key(used)) else { continue };
            followers.insert(object.id(), cause);
        }
        followers.retain(|id, _| !removed.contains_key(id));
        for (id, cause) in followers {
            let is_wanted = desired.has((&id).into());
            let is_gone_for_good = removed.get(&cause) == Some(&Action::Delete);
            if is_gone_for_good && (is_wanted || id.kind == Kind::TopicPermission) {
                // A wanted binding to nothing is refused later, and the broker removes the topic permission itself.
                continue;
            }
            if is_wanted {
                self.restore(id, cause);
            } else if id.kind == Kind::Binding && self.delta.options.prune {
                self.delta.after.remove((&id).into());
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

impl<'a> Desired<'a> {
    fn new(definitions: &Definitions, usual_vhost: &str, live: &'a Inventory) -> Result<Self> {
        definitions.require_one_cluster()?;
        let mut desired = Self {
            live,
            is_kept: vec![false; live.len()],
            next_position: 0,
            differing: Inventory::default(),
            vhosts: BTreeSet::new(),
        };
        let mut contradiction = None;
        // An export that was made during a migration must not bring back its scaffolding and its fences.
        let (definitions, _) = Unfinished::set_aside(definitions, usual_vhost);
        inventory::each_object(&definitions, usual_vhost, |object| {
            if let Err(id) = desired.add(object) {
                contradiction.get_or_insert(id);
            }
        });
        match contradiction {
            Some(id) => Err(Error::InvalidInput(format!("{id} is declared twice, with different settings"))),
            None => Ok(desired),
        }
    }

    /// Fails with the object's id if it is there already, with other settings.
    fn add(&mut self, object: Object) -> Result<(), ObjectId> {
        if let Some(vhost) = object.key().own_vhost().filter(|vhost| !self.vhosts.contains(*vhost)) {
            self.vhosts.insert(vhost.to_owned());
        }
        if is_the_brokers(&object) {
            return Ok(());
        }
        let live = self.live.find_near(self.next_position, object.key());
        if let Some((position, _)) = live {
            self.next_position = position + 1;
        }
        let kept = live.filter(|&(position, _)| self.is_kept[position]).map(|(_, kept)| kept);
        match (self.differing.get(object.key()).map(|known| &**known).or(kept), object) {
            (None, object) => match live {
                Some((position, live)) if *live == object => self.is_kept[position] = true,
                _ => self.differing.put(object),
            },
            // Each of several files may name the vhost that only one of them describes.
            (Some(Object::Vhost(known)), Object::Vhost(own)) if overlaid(known, &own) == overlaid(&own, known) => {
                self.differing.put(Object::Vhost(overlaid(known, &own)));
            }
            (Some(known), object) if *known == object => {}
            (Some(_), object) => return Err(object.id()),
        }
        Ok(())
    }

    fn has(&self, key: object::Key<'_>) -> bool {
        self.differing.has(key) || self.live.find(key).is_some_and(|(position, _)| self.is_kept[position])
    }

    fn kept_objects(&self) -> impl Iterator<Item = &'a Object> {
        self.live.iter().zip(&self.is_kept).filter_map(|(object, is_kept)| is_kept.then_some(object))
    }

    fn other_live_objects(&self) -> impl Iterator<Item = &'a Object> {
        self.live.iter().zip(&self.is_kept).filter_map(|(object, is_kept)| (!is_kept).then_some(object))
    }

    /// A per-vhost export cannot hold permissions, so its lack of them says nothing.
    fn vhosts_with_permissions(&self) -> BTreeSet<&str> {
        let keys = self.differing.iter().chain(self.kept_objects()).map(Object::key);
        let telling = keys.filter(|key| matches!(key.kind, Kind::Vhost | Kind::Permission | Kind::TopicPermission));
        telling.filter_map(|key| key.own_vhost()).collect()
    }
}

/// Built-in exchanges, and the server-named queues that an export holds with their bindings.
fn is_the_brokers(object: &Object) -> bool {
    match object {
        Object::Exchange(exchange) => built_in::exchange(&exchange.name).is_some(),
        Object::Queue(queue) => built_in::is_server_named(&queue.name),
        Object::Binding(binding) => built_in::is_server_named(&binding.destination),
        _ => false,
    }
}

/// `over`, with what it leaves unsaid taken from `base`.
fn overlaid(base: &Vhost, over: &Vhost) -> Vhost {
    let with_tags = if has_stated_tags(over) { over } else { base };
    Vhost {
        description: over.description.clone().or(base.description.clone()),
        default_queue_type: over.default_queue_type.clone().or(base.default_queue_type.clone()),
        ..with_tags.clone()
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
