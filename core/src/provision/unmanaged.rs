//! What a broker has beside the desired state, and which of that a plan may prune.

use std::collections::BTreeSet;

use serde::Serialize;

use super::desired::Desired;
use super::inventory::Inventory;
use super::object::Object;
use super::snapshot::Snapshot;
use super::transient::Transient;
use crate::model::{ObjectId, ObjectKind as Kind};
use crate::rules::built_in;

/// An object that the desired state lacks, and that the plan leaves as it is.
///
/// It is in a vhost that the desired state names, or is a vhost, a user or a global parameter.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Unmanaged {
    /// Why it is left.
    pub standing: Standing,
    /// The object.
    pub object: ObjectId,
}

/// Why a plan leaves an object alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// Only because the plan does not [prune](super::PlanOptions::prune).
    Prunable,
    /// It is outside the [ownership](super::Ownership).
    Foreign,
    /// A client or a plugin has made it, and it goes by itself.
    Transient,
    /// No plan prunes it: a vhost, a user, a global parameter, the queue of a shovel that stays with its bindings, or a
    /// permission that is the caller's own or in a vhost whose permissions the desired state does not speak of.
    Spared,
}

/// Judges the live objects that a desired state lacks.
pub(super) struct Others<'a> {
    desired: &'a Desired<'a>,
    snapshot: &'a Snapshot,
    transient: Transient<'a>,
    shovelled: BTreeSet<ObjectId>,
    vhosts_with_permissions: BTreeSet<&'a str>,
}

impl<'a> Others<'a> {
    /// `converged` has the live objects and the desired ones.
    pub fn new(desired: &'a Desired<'a>, snapshot: &'a Snapshot, converged: &Inventory) -> Self {
        let stays = |shovel: &&Object| {
            let is_in_named_vhost = shovel.key().vhost.is_some_and(|vhost| desired.vhosts.contains(vhost));
            desired.has(shovel.key()) || !is_in_named_vhost || !desired.territory.may_prune(shovel)
        };
        // A user who may not read shovels still knows of those that the desired state has.
        let shovels = converged.shovels().filter(stays).chain(desired.unseen.shovels());
        Self {
            desired,
            snapshot,
            transient: Transient::in_snapshot(snapshot),
            shovelled: shovels.flat_map(Object::relies_on).collect(),
            vhosts_with_permissions: desired.vhosts_with_permissions(),
        }
    }

    /// `None` for what is not worth a word: the broker's own objects, and the contents of other vhosts.
    pub fn standing_of(&self, object: &Object) -> Option<Standing> {
        let key = object.key();
        let Some(vhost) = key.vhost else {
            let is_implied = key.kind == Kind::Vhost && self.desired.vhosts.contains(key.name);
            let is_minor = key.kind == Kind::UserLimit || object.describes_its_cluster();
            return (!is_implied && !is_minor).then_some(Standing::Spared);
        };
        let is_built_in = key.kind == Kind::Exchange && (key.name.is_empty() || built_in::is_reserved(key.name));
        if is_built_in || !self.desired.vhosts.contains(vhost) {
            return None;
        }
        let is_spared = match object {
            Object::Permission(_) | Object::TopicPermission(_) => {
                !self.vhosts_with_permissions.contains(vhost) || Some(key.name) == self.snapshot.user_name()
            }
            Object::Queue(_) => self.shovelled.contains(&object.id()),
            Object::Binding(_) if self.shovelled.is_empty() => false,
            Object::Binding(binding) => {
                let queue = binding.destination_id();
                self.shovelled.contains(&queue) && !self.desired.has((&queue).into())
            }
            _ => false,
        };
        Some(if self.is_transient(object) {
            Standing::Transient
        } else if !self.desired.territory.may_prune(object) {
            Standing::Foreign
        } else if is_spared {
            Standing::Spared
        } else {
            Standing::Prunable
        })
    }

    /// A queue that the desired state has is managed, with its bindings, however soon it may go.
    pub fn is_transient(&self, object: &Object) -> bool {
        let is_a_clients = |id: &ObjectId| self.transient.has(id) && !self.desired.has(id.into());
        match object {
            Object::Queue(_) | Object::Exchange(_) => is_a_clients(&object.id()),
            Object::Binding(_) => object.relies_on().iter().any(is_a_clients),
            _ => false,
        }
    }

    /// Whether it is a binding by which a client gets messages now.
    pub fn is_a_subscription(&self, object: &Object) -> bool {
        matches!(object, Object::Binding(_)) && self.is_transient(object)
    }

    /// Only its own connection can bind an exclusive queue, and a server-named one or a plugin's may be one unseen.
    pub fn can_restore_for_a_client(&self, object: &Object) -> bool {
        let Object::Binding(binding) = object else { return false };
        let is_private = built_in::is_reserved(&binding.destination) || built_in::is_a_plugins(&binding.destination);
        self.is_transient(object) && !is_private && !self.snapshot.exclusive.contains(&binding.destination_id())
    }
}
