//! What can be told, before the first write, to be refused by the broker or by the options.
//!
//! A refusal that was found only half way could leave a replaced queue deleted.

use std::collections::{BTreeMap, BTreeSet};

use super::change::{Action, Change};
use super::delta::Delta;
use super::object::Object;
use super::refusal::Refusal;
use super::{access, requests};
use crate::model::{AppliedPolicy, ObjectId, ObjectKind as Kind, Policy, User, Vhost};
use crate::rules::{Chooser, Flaw, built_in, validity};

pub(super) fn refusals(delta: &Delta) -> Vec<Refusal> {
    let mut refusals = access::closed_vhosts(delta);
    for change in &delta.changes {
        refusals.extend(refusals_of(delta, change));
    }
    refusals.extend(clashes_with_migrations(delta));
    refusals.extend(unmergeable_policies(delta));
    refusals.extend(access::lacking_rights(delta));
    refusals.extend(over_queue_limits(delta));
    // Every object in a vhost that is missing or closed finds that out by itself, and once is enough.
    let mut reported = BTreeSet::new();
    refusals.retain(|refusal| match refusal {
        Refusal::MissingVhost(vhost) | Refusal::NoAccess { vhost, .. } => reported.insert(vhost.clone()),
        _ => true,
    });
    refusals
}

fn refusals_of(delta: &Delta, change: &Change) -> Vec<Refusal> {
    let id = &change.object;
    let Some(object) = delta.latest(id) else { return Vec::new() };
    let invalid = |flaw| Refusal::Invalid { object: id.clone(), flaw };
    let mut refusals = Vec::new();
    if let Some(name) = requests::bad_name(object, change.action) {
        refusals.push(invalid(Flaw::BadName(name)));
    }
    if change.action == Action::Replace && id.is_queue_or_exchange() && !delta.options.replace {
        refusals.push(Refusal::NeedsReplacing(id.clone()));
    }
    refusals.extend(access::refusals(delta, change));
    if change.action != Action::Delete {
        refusals.extend(flaw(delta, id, object).map(invalid));
        refusals.extend(missing_objects(delta, id, object));
    }
    refusals
}

/// For each unfinished migration that the plan does not finish first, one change that would upset it.
fn clashes_with_migrations(delta: &Delta) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    for migration in delta.before.unfinished.iter().filter(|own| !delta.finishes(own)) {
        let diverted_shovels = || migration.record.iter().flat_map(|record| &record.diverted_shovels);
        let upsets = |change: &&Change| match delta.latest(&change.object) {
            Some(Object::Queue(queue)) => migration.concerns(queue.vhost_name(), &queue.name),
            Some(Object::Binding(own)) => own.is_to_queue() && migration.concerns(own.vhost_name(), &own.destination),
            Some(Object::Permission(own)) => own.vhost_name() == migration.vhost,
            Some(Object::Exchange(own)) => own.vhost_name() == migration.vhost && change.action == Action::Replace,
            // One above the shield would reach the holding queues.
            Some(Object::Policy(own)) => own.vhost_name() == migration.vhost && change.action != Action::Delete,
            Some(Object::Parameter(own)) => diverted_shovels().any(|shovel| shovel.is(own)),
            _ => false,
        };
        if let Some(change) = delta.changes.iter().find(upsets) {
            let queue = ObjectId::new(Kind::Queue, Some(&migration.vhost), &migration.queue);
            refusals.push(Refusal::UnfinishedMigration { queue, object: change.object.clone() });
        }
    }
    refusals
}

/// The first thing that is certainly wrong with an object that the plan puts.
fn flaw(delta: &Delta, id: &ObjectId, object: &Object) -> Option<Flaw> {
    let version = delta.before.broker_version();
    let flaws = match object {
        Object::Vhost(vhost) => Vec::from_iter(vhost_flaw(delta, vhost)),
        Object::User(user) => return user_flaw(delta, user),
        Object::VhostLimit(limit) => return validity::vhost_limit(&limit.name, &limit.value),
        Object::UserLimit(limit) => return validity::user_limit(&limit.name, &limit.value),
        Object::Permission(permission) => return validity::permission(permission),
        Object::Exchange(exchange) => validity::exchange(exchange, &delta.before.exchange_types),
        Object::Queue(_) if delta.before.exclusive.contains(id) => return Some(Flaw::Exclusive),
        Object::Queue(queue) => validity::queue(queue, delta.kind_of_new(queue), version),
        Object::Binding(binding) => {
            let built_in = built_in::exchange(&binding.source);
            let source = built_in.as_ref().or(delta.after.exchange(binding.vhost_name(), &binding.source));
            validity::binding(binding, source.map(|exchange| &exchange.kind), version)
        }
        Object::Policy(policy) => validity::policy(policy, version),
        Object::Parameter(parameter) => validity::parameter(parameter, version),
        Object::TopicPermission(_) | Object::GlobalParameter(_) => return None,
    };
    // A plan that is made offline is never applied, so its placeholders may still be filled in.
    flaws.into_iter().find(|flaw| flaw.is_certain() && !(delta.before.is_offline() && flaw.is_in_placeholder()))
}

/// The queues that cannot be declared, because the broker cannot merge their policy with their operator policy.
fn unmergeable_policies(delta: &Delta) -> Vec<Refusal> {
    let mut by_vhost: BTreeMap<&str, Vec<Policy>> = BTreeMap::new();
    for object in delta.after.iter() {
        if let Object::Policy(policy) = object {
            by_vhost.entry(policy.vhost_name()).or_default().push(policy.clone());
        }
    }
    let mut refusals = Vec::new();
    for (vhost, policies) in by_vhost {
        let (imposed, own): (Vec<_>, Vec<_>) = (0..policies.len()).partition(|&id| policies[id].is_operator);
        let clash = |own: usize, imposed: usize| validity::merged_policies(&policies[own], &policies[imposed]);
        if !imposed.iter().any(|&imposed| own.iter().any(|&own| clash(own, imposed).is_some())) {
            continue;
        }
        let own = Chooser::new(delta.before.broker_version(), &policies, own);
        let imposed = Chooser::new(delta.before.broker_version(), &policies, imposed);
        for change in delta.changes.iter().filter(|change| change.object.vhost.as_deref() == Some(vhost)) {
            let Some(Object::Queue(queue)) = delta.after.get(&change.object).map(|object| &**object) else { continue };
            let kind = Some(delta.kind_of_new(queue));
            let winner = |among: &Chooser| among.choose(&policies, &queue.name, kind, &AppliedPolicy::Unknown).winner();
            if let Some(own) = winner(&own)
                && let Some(imposed) = winner(&imposed)
                && let Some(flaw) = clash(own, imposed)
            {
                refusals.push(Refusal::Invalid { object: change.object.clone(), flaw });
            }
        }
    }
    refusals
}

/// A default type that the broker has already is not the plan's doing.
fn vhost_flaw(delta: &Delta, vhost: &Vhost) -> Option<Flaw> {
    let old = delta.before.objects.vhost(&vhost.name);
    let is_kept = old.is_some_and(|old| old.default_queue_type == vhost.default_queue_type);
    if is_kept { None } else { validity::vhost(vhost) }
}

fn user_flaw(delta: &Delta, user: &User) -> Option<Flaw> {
    if user.password.is_some() {
        return validity::password(user);
    }
    let old = delta.before.objects.user(&user.name);
    let is_kept = old
        .is_some_and(|old| old.password_hash == user.password_hash && old.hashing_algorithm == user.hashing_algorithm);
    // Offline, a hash can be a placeholder.
    if is_kept || delta.before.is_offline() { None } else { validity::password_hash(user) }
}

fn missing_objects(delta: &Delta, id: &ObjectId, object: &Object) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    if let Some(vhost) = &id.vhost
        && !will_exist(delta, &ObjectId::new(Kind::Vhost, None, vhost))
    {
        refusals.push(Refusal::MissingVhost(vhost.clone()));
    }
    let needed = match id.kind {
        Kind::Permission | Kind::TopicPermission => vec![ObjectId::new(Kind::User, None, &id.name)],
        Kind::Binding => object.relies_on(),
        _ => Vec::new(),
    };
    for needed in needed.into_iter().filter(|needed| !will_exist(delta, needed)) {
        refusals.push(Refusal::MissingObject { object: id.clone(), needed });
    }
    refusals
}

fn will_exist(delta: &Delta, id: &ObjectId) -> bool {
    let is_built_in = id.kind == Kind::Exchange && built_in::exchange(&id.name).is_some();
    is_built_in || delta.after.has(id) || delta.before.is_blind_to(id.into())
}

/// Pruning comes last, so the new queues must fit beside the old.
fn over_queue_limits(delta: &Delta) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    for object in delta.after.iter() {
        let Object::VhostLimit(limit) = object else { continue };
        let Some(most) = limit.value.as_u64().filter(|_| limit.name == "max-queues") else { continue };
        let is_here = |id: &&ObjectId| id.kind == Kind::Queue && id.vhost() == limit.owner;
        let created = delta.changes.iter().filter(|change| change.action == Action::Create);
        let new = created.map(|change| &change.object).filter(is_here).count();
        if new == 0 {
            continue;
        }
        let old = delta.before.objects.queues().filter(|queue| queue.vhost_name() == limit.owner).count();
        let count = new + old + delta.before.exclusive.iter().filter(is_here).count();
        if count as u64 > most {
            refusals.push(Refusal::TooManyQueues { limit: object.id(), count });
        }
    }
    refusals
}
