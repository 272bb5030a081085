//! Keeps publishers from an exchange while it is replaced.
//!
//! Between its declaration and its last binding, it confirms a publish and drops it. The guard refuses the plan if a
//! client that is connected may have published there. So no channel remembers the right to, and a fence stops all others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::access;
use super::delta::Delta;
use super::object::Object;
use super::step::{Step, StepKind};
use crate::migrate::fence::{self, Fence};
use crate::model::{ObjectId, ObjectKind as Kind, Permission};
use crate::rules::{PolicySet, keys};

/// Puts a fence before the steps from `first` on, which replace queues and exchanges, and lifts it after them.
pub(super) fn put_around(delta: &Delta, steps: &mut Vec<Step>, first: usize) {
    let swaps = &steps[first..];
    let mut replaced = BTreeMap::<&str, BTreeSet<&str>>::new();
    let needs_a_fence = |id: &ObjectId| id.kind == Kind::Exchange && !delta.allows_loss_in(id);
    for step in swaps.iter().filter(|step| step.is_deletion() && needs_a_fence(&step.object)) {
        replaced.entry(step.object.vhost()).or_default().insert(&step.object.name);
    }
    if replaced.is_empty() {
        return;
    }
    let mut raising = Vec::new();
    let mut lifting = Vec::new();
    for (vhost, exchanges) in replaced {
        let ways_in = with_all_that_lead_there(delta, vhost, exchanges);
        for permission in permissions_in(delta, vhost) {
            let is_own = Some(permission.user.as_str()) == delta.before.user_name();
            let barred = ways_in.iter().filter(|name| !is_own || !swaps.iter().any(|step| writes_to(step, name)));
            let fence = Fence { write: barred.map(|name| (*name).to_owned()).collect(), ..Fence::default() };
            let fenced = fence.around(&permission, fence::OF_A_PLAN);
            if fenced != permission {
                raising.push(Step::new(StepKind::Fence, Arc::new(Object::Permission(fenced))));
                lifting.push(Step::new(StepKind::Unfence, Arc::new(Object::Permission(permission))));
            }
        }
    }
    steps.splice(first..first, raising);
    steps.extend(lifting);
}

/// Whether this is a permission that an earlier run has left fenced.
pub(super) fn is_left_standing(delta: &Delta, id: &ObjectId) -> bool {
    let old = delta.before.objects.permission(id.vhost(), &id.name).filter(|_| id.kind == Kind::Permission);
    old.is_some_and(|old| fence::lifted(old, |owner| owner == fence::OF_A_PLAN) != *old)
}

/// A binding between two exchanges, or an alternate.
struct Link<'a> {
    from: &'a str,
    to: String,
}

fn with_all_that_lead_there<'a>(delta: &'a Delta, vhost: &str, mut exchanges: BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    let in_vhost = || delta.before.objects.iter().filter(|object| object.key().vhost == Some(vhost));
    let policies = in_vhost().filter_map(|object| match object {
        Object::Policy(policy) if !policy.is_operator => Some(policy),
        _ => None,
    });
    let policies = PolicySet::new(delta.before.broker_version(), policies, []);
    let mut links = Vec::new();
    for object in in_vhost() {
        match object {
            Object::Binding(own) if !own.is_to_queue() => {
                links.push(Link { from: &own.source, to: own.destination.clone() })
            }
            Object::Exchange(own) => {
                let alternate = policies.alternate_exchange(&own.name, &own.arguments).set();
                links.extend(alternate.map(|to| Link { from: &own.name, to }));
            }
            _ => {}
        }
    }
    loop {
        let inbound: Vec<_> = links.extract_if(.., |link| exchanges.contains(link.to.as_str())).collect();
        if inbound.is_empty() {
            return exchanges;
        }
        exchanges.extend(inbound.into_iter().map(|link| link.from));
    }
}

/// The permissions as they are at that point of the plan, by their users' names.
fn permissions_in(delta: &Delta, vhost: &str) -> Vec<Permission> {
    let all = delta.before.objects.iter().chain(delta.after.iter()).map(Object::key);
    let users: BTreeSet<_> =
        all.filter(|key| key.kind == Kind::Permission && key.vhost == Some(vhost)).map(|key| key.name).collect();
    let mut permissions = Vec::new();
    for user in users {
        let id = ObjectId::new(Kind::Permission, Some(vhost), user);
        let old = delta.before.objects.permission(vhost, user);
        let new = delta.after.permission(vhost, user);
        let comes_last = old != new && access::may_lock_out(delta, &id);
        permissions.extend(if comes_last {
            access::widened(delta, &id).or(old.cloned())
        } else {
            new.or(old).cloned()
        });
    }
    permissions
}

/// Whether a step takes the right to write to an exchange.
fn writes_to(step: &Step, exchange: &str) -> bool {
    let outlet = match &*step.content {
        Object::Binding(binding) => Some(binding.destination.as_str()),
        Object::Exchange(own) => own.arguments.text(keys::ALTERNATE_EXCHANGE.argument),
        Object::Queue(own) => own.arguments.text(keys::DEAD_LETTER_EXCHANGE.argument),
        _ => None,
    };
    !step.is_deletion() && outlet == Some(exchange)
}
