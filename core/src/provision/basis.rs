//! The part of a broker that a saved plan rests on. Other teams and clients may change the rest meanwhile.

use std::collections::{BTreeMap, BTreeSet};

use super::change::differing_fields;
use super::delta::kind_in;
use super::inventory::{self, Inventory};
use super::object::Object;
use super::ownership::{Ownership, Territory};
use super::refusal::Staleness;
use super::snapshot::Snapshot;
use super::transient::Transient;
use crate::model::{Definitions, ObjectId, ObjectKind as Kind};
use crate::rules::Pattern;

/// What a plan prunes.
pub(super) struct Pruned<'a> {
    pub vhosts: &'a BTreeSet<String>,
    pub ownership: &'a Ownership,
}

/// Tells which live objects would have made a plan, or its effect on messages, another one.
pub(super) struct Bearing<'a> {
    transient: Transient<'a>,
    changed: BTreeSet<ObjectId>,
    /// The queues and exchanges that change, or whose bindings do.
    touched: BTreeSet<ObjectId>,
    /// For each vhost with a change, the old and new patterns of the policies that change.
    patterns: BTreeMap<String, Vec<Pattern>>,
    pruned: Option<(&'a BTreeSet<String>, Territory<'a>)>,
}

impl<'a> Bearing<'a> {
    pub fn new(live: &'a Snapshot, changes: [&Definitions; 2], pruned: Option<Pruned<'a>>) -> Self {
        let mut bearing = Self {
            transient: Transient::in_snapshot(live),
            changed: BTreeSet::new(),
            touched: BTreeSet::new(),
            patterns: BTreeMap::new(),
            pruned: pruned.map(|pruned| (pruned.vhosts, Territory::of(pruned.ownership))),
        };
        for definitions in changes {
            for object in Inventory::of(definitions).iter() {
                bearing.add_change(object, live);
            }
        }
        bearing
    }

    fn add_change(&mut self, object: &Object, live: &Snapshot) {
        let id = object.public_id();
        if let Some(vhost) = object.key().own_vhost() {
            let patterns = self.patterns.entry(vhost.into()).or_default();
            if let Object::Policy(policy) = object {
                patterns
                    .extend([policy].into_iter().chain(live.objects.policy(&id)).map(|own| Pattern::new(&own.pattern)));
            }
        }
        match object {
            Object::Queue(_) | Object::Exchange(_) => self.touched.extend([id.clone()]),
            // Other queues come and go on a shared exchange, but losing a binding matters to all of its routes.
            Object::Binding(_) if live.objects.has(&id) => self.touched.extend(object.relies_on()),
            Object::Binding(binding) => self.touched.extend([binding.destination_id()]),
            _ => {}
        }
        self.changed.insert(id);
    }

    /// Whether the plan would have pruned it, if the desired state lacks it.
    fn is_pruned(&self, object: &Object) -> bool {
        let vhost = object.key().own_vhost();
        let prunes = |(vhosts, territory): &(&BTreeSet<String>, Territory<'_>)| {
            vhost.is_some_and(|vhost| vhosts.contains(vhost)) && territory.may_prune(object)
        };
        self.pruned.as_ref().is_some_and(prunes)
    }

    /// Whether a parameter that the planner could not read would have been pruned, or has a queue that changes.
    fn needs_review_of(&self, object: &Object) -> bool {
        let has_changed_queue = || object.relies_on().iter().any(|queue| self.changed.contains(queue));
        matches!(object, Object::Parameter(_)) && (self.is_pruned(object) || has_changed_queue())
    }

    fn has(&self, object: &Object) -> bool {
        let id = object.public_id();
        if self.changed.contains(&id) {
            return true;
        }
        let Some(vhost) = object.key().own_vhost().filter(|_| !self.transient.covers(object)) else { return false };
        if self.is_pruned(object) {
            return true;
        }
        let patterns = self.patterns.get(vhost);
        match id.kind {
            Kind::Vhost | Kind::Policy | Kind::OperatorPolicy => patterns.is_some(),
            Kind::Queue | Kind::Exchange => {
                let is_matched = patterns.into_iter().flatten().any(|pattern| pattern.matches(&id.name) != Some(false));
                is_matched || self.touched.contains(&id)
            }
            _ => object.relies_on().iter().any(|used| self.touched.contains(used)),
        }
    }
}

/// The live objects that bear on the plan or that its desired state has, sorted.
pub(super) fn of(live: &Snapshot, is_declared: &[bool], bearing: &Bearing<'_>) -> Definitions {
    let mut objects = BTreeMap::new();
    for (object, &is_declared) in live.objects.iter().zip(is_declared) {
        // A queue that goes by itself may do so at any time, whoever has declared it.
        if bearing.has(object) || (is_declared && !bearing.transient.covers(object)) {
            objects.insert(object.public_id(), comparable(object, live));
        }
    }
    inventory::to_definitions(objects.into_values())
}

/// How the broker differs `now` from the basis, in what both users were allowed to read.
pub(super) fn differences(
    then: &Snapshot,
    unseen: &Inventory,
    now: &Snapshot,
    bearing: &Bearing<'_>,
) -> Vec<Staleness> {
    let mut current = Inventory::default();
    let mut differences = Vec::new();
    for object in now.objects.iter() {
        let id = object.public_id();
        if then.objects.has(&id) || unseen.has(&id) {
            current.put(comparable(object, now));
        } else if then.is_blind_to((&id).into()) {
            differences.extend(bearing.needs_review_of(object).then_some(Staleness::Unreviewed(id)));
        } else if bearing.has(object) {
            differences.push(Staleness::Appeared(id));
        }
    }
    for old in then.objects.iter().filter(|old| !now.is_blind_to(old.key())) {
        match current.get(old.key()) {
            None => differences.push(Staleness::Gone(old.id())),
            Some(new) if !are_alike(old, new) => differences.push(Staleness::Changed(old.id())),
            Some(_) => {}
        }
    }
    for wanted in unseen.iter().filter(|wanted| !now.is_blind_to(wanted.key())) {
        let is_as_wanted = current.get(wanted.key()).is_some_and(|live| {
            let mut wanted = wanted.clone();
            wanted.take_open_settings_from(live);
            are_alike(&wanted, live)
        });
        if !is_as_wanted {
            differences.push(Staleness::Unreviewed(wanted.id()));
        }
    }
    differences.sort();
    differences
}

/// An object with no secret, and in one form whether an export, a capture or a listing has shown it.
fn comparable(object: &Object, among: &Snapshot) -> Object {
    let mut public = object.to_public();
    if let Object::Queue(queue) = &mut public
        && !queue.arguments.contains_key("x-queue-type")
    {
        queue.arguments.set("x-queue-type", kind_in(&among.objects, queue).name());
    }
    public
}

pub(super) fn are_alike(one: &Object, other: &Object) -> bool {
    one == other || differing_fields(&one.body(), &other.body()).is_empty()
}
