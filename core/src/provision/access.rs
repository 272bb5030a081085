//! The rights of the user who applies a plan, which the plan itself may change.

use std::collections::{BTreeMap, HashMap};

use super::caller::ADMINISTRATOR;
use super::change::{Action, Change};
use super::delta::Delta;
use super::inventory::Inventory;
use super::object::{Key, Object};
use super::refusal::Refusal;
use crate::migrate::fence;
use crate::model::{ObjectId, ObjectKind as Kind, Parameter, Permission, Right, User};
use crate::rules::permissions::{Activity, Grant, Need, Resource};
use crate::rules::shovel::{ShovelEnd, Side};
use crate::rules::uri::AmqpUri;

/// Refuses the changes that the permissions of the user who applies the plan do not cover.
pub(super) fn lacking_rights(delta: &Delta) -> Vec<Refusal> {
    let Some(user) = delta.before.user_name() else { return Vec::new() };
    let mut compiled = HashMap::new();
    let mut refusals = Vec::new();
    for change in &delta.changes {
        let vhost = change.object.vhost();
        // Whoever creates a vhost gets every right in it, and having no permission at all is another refusal.
        if delta.before.objects.vhost(vhost).is_none() || delta.after.permission(vhost, user).is_none() {
            continue;
        }
        let mut is_granted = |need: &Need| {
            granting(delta, vhost, user, need.right).any(|permission| {
                let pattern = permission.pattern(need.right);
                permission.allows_everything(need.right)
                    || may_match(compiled.entry(pattern).or_insert_with(|| Grant::new(pattern)), need)
            })
        };
        if let Some(Need { right, resource }) = rights_needed(delta, change).into_iter().find(|need| !is_granted(need))
        {
            refusals.push(Refusal::NotPermitted {
                user: user.into(),
                right,
                name: resource.name().into(),
                object: change.object.clone(),
            });
        }
    }
    refusals
}

/// Refuses the vhosts that the caller cannot look into, where a plan with no changes would pass for no drift.
pub(super) fn closed_vhosts(delta: &Delta) -> Vec<Refusal> {
    let Some(user) = delta.before.user_name() else { return Vec::new() };
    let closed = delta.vhosts.iter().filter(|vhost| delta.before.is_shut_out_of(vhost));
    closed.map(|vhost| Refusal::ClosedVhost { user: user.into(), vhost: vhost.clone() }).collect()
}

/// Refuses what the caller's tags do not let them change, or even read. There is one refusal for each kind of object.
pub(super) fn lacking_tags(delta: &Delta, unseen: &Inventory) -> Vec<Refusal> {
    let Some(caller) = delta.before.caller.as_ref().filter(|own| !own.is_administrator()) else { return Vec::new() };
    let user = || caller.name.clone();
    let mut by_kind = BTreeMap::new();
    let mut refusals = Vec::new();
    for change in &delta.changes {
        let id = &change.object;
        let lacking = if change.is_a_migration() { Some(ADMINISTRATOR) } else { caller.lacks_tag_for(id.kind) };
        if let Some(tag) = lacking {
            by_kind.entry(id.kind).or_insert_with(|| Refusal::NeedsTag { user: user(), tag, object: id.clone() });
        } else if id.kind == Kind::Exchange && change.action == Action::Replace && !delta.allows_loss_in(id) {
            refusals.push(Refusal::CannotFence(id.clone()));
        }
    }
    for object in unseen.iter() {
        let key = object.key();
        if key.kind != Kind::UserLimit && !key.own_vhost().is_some_and(|vhost| delta.before.is_shut_out_of(vhost)) {
            by_kind.entry(key.kind).or_insert_with(|| Refusal::Unreadable { user: user(), object: object.id() });
        }
    }
    refusals.extend(by_kind.into_values());
    refusals
}

/// Whether a user may be able to publish to one of these exchanges. One who has no permission stored in the broker
/// got theirs from elsewhere, and it may be any.
pub(super) fn may_publish(delta: &Delta, user: &str, vhost: &str, exchanges: &[String]) -> bool {
    if delta.before.objects.permission(vhost, user).is_none() {
        return true;
    }
    granting(delta, vhost, user, Right::Write).any(|permission| {
        let grant = Grant::new(&permission.write);
        exchanges.iter().any(|exchange| may_match(&grant, &Need::on_exchange(Right::Write, exchange)))
    })
}

/// Why the user who applies the plan could not make a change, or could not log in after it.
pub(super) fn refusals(delta: &Delta, change: &Change) -> Vec<Refusal> {
    let Some(user) = delta.before.user_name() else { return Vec::new() };
    let id = &change.object;
    let entered = match (id.kind, delta.after.get(id).and_then(|object| object.as_shovel())) {
        (Kind::Queue | Kind::Exchange | Kind::Binding, _) => vec![id.vhost().to_owned()],
        (_, Some(shovel)) => vhosts_entered_as_its_author(shovel),
        _ => Vec::new(),
    };
    let mut refusals = Vec::new();
    for vhost in entered {
        let permission = Key::in_vhost(Kind::Permission, &vhost, user);
        let has_none = !delta.after.has(permission) && !delta.before.is_blind_to(permission);
        if delta.before.objects.vhost(&vhost).is_some() && has_none {
            refusals.push(Refusal::NoAccess { user: user.into(), vhost });
        }
    }
    if let Some(new) = delta.after.user(user).filter(|_| id.kind == Kind::User && id.name == user) {
        if !new.is_administrator() {
            refusals.push(Refusal::TakesOwnTag(user.into()));
        }
        let has_hash = |user: &User| user.password_hash.as_ref().map(|hash| !hash.expose().is_empty());
        if has_hash(new) == Some(false) && delta.before.objects.user(user).and_then(has_hash) == Some(true) {
            refusals.push(Refusal::TakesOwnPassword(user.into()));
        }
    }
    refusals
}

/// A new password or a narrower permission for the user who is applying would fail every later call.
pub(super) fn may_lock_out(delta: &Delta, id: &ObjectId) -> bool {
    if Some(id.name.as_str()) != delta.before.user_name() {
        return false;
    }
    let before = &delta.before.objects;
    match id.kind {
        Kind::User => true,
        Kind::Permission => {
            let is_first_access = !before.has(id) && before.vhost(id.vhost()).is_some();
            let unfenced = before.permission(id.vhost(), &id.name).map(|old| fence::lifted(old, |_| true));
            let new = delta.after.permission(id.vhost(), &id.name);
            !is_first_access && !new.is_some_and(|new| new.is_unrestricted() || unfenced.as_ref() == Some(new))
        }
        _ => false,
    }
}

/// A permission that grants what the old or the new one does, if the calls before its change may need the new one.
pub(super) fn widened(delta: &Delta, id: &ObjectId) -> Option<Permission> {
    let old = delta.before.objects.permission(id.vhost(), &id.name).filter(|_| id.kind == Kind::Permission)?;
    let needs_rights = |Change { object, .. }: &Change| {
        object.vhost == id.vhost
            && matches!(object.kind, Kind::Queue | Kind::Exchange | Kind::Binding | Kind::Parameter)
    };
    if old.is_unrestricted() || !delta.changes.iter().any(needs_rights) {
        return None;
    }
    let either = |right| {
        let patterns = granting(delta, id.vhost(), &id.name, right).map(|own| format!("(?:{})", own.pattern(right)));
        Vec::from_iter(patterns).join("|")
    };
    Some(old.clone().configure(either(Right::Configure)).write(either(Right::Write)).read(either(Right::Read)))
}

/// The user's old permission and their new one, less any whose pattern for this right is empty and so grants nothing.
fn granting<'a>(
    delta: &'a Delta,
    vhost: &str,
    user: &str,
    right: Right,
) -> impl Iterator<Item = &'a Permission> + use<'a> {
    let both = [delta.before.objects.permission(vhost, user), delta.after.permission(vhost, user)];
    both.into_iter().flatten().filter(move |permission| !permission.pattern(right).is_empty())
}

fn rights_needed(delta: &Delta, change: &Change) -> Vec<Need> {
    let is_deleted = change.action == Action::Delete;
    let activity = match delta.latest(&change.object) {
        Some(Object::Queue(queue)) if is_deleted => Activity::Delete(Resource::Queue(queue.name.clone())),
        Some(Object::Queue(queue)) => Activity::declare_queue(&queue.name, &queue.arguments),
        Some(Object::Exchange(exchange)) if is_deleted => Activity::Delete(Resource::Exchange(exchange.name.clone())),
        Some(Object::Exchange(exchange)) => Activity::declare_exchange(exchange),
        Some(Object::Binding(binding)) => Activity::bind(binding),
        _ => return Vec::new(),
    };
    activity.needs()
}

fn vhosts_entered_as_its_author(shovel: &Parameter) -> Vec<String> {
    let mut vhosts = Vec::new();
    for end in Side::BOTH.map(|side| ShovelEnd::of(shovel, side)) {
        let direct = end.uris().filter_map(AmqpUri::parse).filter(AmqpUri::connects_as_its_author);
        vhosts.extend(direct.filter_map(|uri| end.vhost(&uri).ok()));
    }
    vhosts
}

fn may_match(grant: &Grant, need: &Need) -> bool {
    grant.covers_resource(&need.resource) != Some(false)
}
