//! The objects that clients and plugins make for as long as they need them. Nobody keeps those in a file.

use std::collections::{BTreeMap, BTreeSet};

use super::object::Object;
use super::snapshot::Snapshot;
use crate::model::{ObjectId, ObjectKind as Kind};
use crate::rules::{built_in, keys};

pub(super) struct Transient<'a> {
    snapshot: &'a Snapshot,
    /// The auto-delete exchanges that lead only to such queues, and so go with them.
    exchanges: BTreeSet<ObjectId>,
}

impl<'a> Transient<'a> {
    pub fn in_snapshot(snapshot: &'a Snapshot) -> Self {
        let mut transient = Self { snapshot, exchanges: BTreeSet::new() };
        let objects = &snapshot.objects;
        if !objects.iter().any(|object| matches!(object, Object::Exchange(exchange) if exchange.auto_delete)) {
            return transient;
        }
        let mut leads_only_there = BTreeMap::new();
        for binding in objects.bindings() {
            if objects.exchange(binding.vhost_name(), &binding.source).is_some_and(|source| source.auto_delete) {
                *leads_only_there.entry(binding.source_id()).or_insert(true) &=
                    transient.has(&binding.destination_id());
            }
        }
        transient.exchanges = leads_only_there.into_iter().filter_map(|(id, does)| does.then_some(id)).collect();
        transient
    }

    /// Whether a queue or an exchange is one.
    pub fn has(&self, id: &ObjectId) -> bool {
        if built_in::is_a_plugins(&id.name) {
            return true;
        }
        if id.kind != Kind::Queue {
            return self.exchanges.contains(id);
        }
        let goes_by_itself = self.snapshot.objects.queue(id).is_some_and(|queue| {
            queue.auto_delete || (!queue.durable && queue.arguments.contains_key(keys::EXPIRES.argument))
        });
        goes_by_itself || built_in::is_reserved(&id.name) || self.snapshot.exclusive.contains(id)
    }

    /// Whether an object is one, or binds one.
    pub fn covers(&self, object: &Object) -> bool {
        match object {
            Object::Queue(_) | Object::Exchange(_) => self.has(&object.id()),
            Object::Binding(_) => object.relies_on().iter().any(|end| self.has(end)),
            _ => false,
        }
    }
}
