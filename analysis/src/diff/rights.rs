//! Who gains or loses a right, by a change to their own permissions.

use std::collections::{BTreeMap, BTreeSet};

use lagomorph_core::model::{Permission, Right, Subject, TopicPermission};
use lagomorph_core::rules::built_in::spelt_out;
use lagomorph_core::rules::permissions::Grant;

use super::comparison::Comparison;
use super::facts::{AccessChange, Fact, GainOrLoss};
use super::sides::{Side, Sides};
use crate::topology::Topology;

/// One user in one vhost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member<'a> {
    vhost: &'a str,
    user: &'a str,
}

impl<'a> Comparison<'a> {
    pub(super) fn compare_rights(&mut self) {
        if !self.shows_access() {
            return;
        }
        let mut permissions = BTreeMap::<Member<'_>, Sides<Option<&Permission>>>::new();
        let mut topics = BTreeMap::<(Member<'_>, &str), Sides<Option<&TopicPermission>>>::new();
        for side in Side::BOTH {
            for own in self.sides[side].permissions() {
                permissions.entry(Member { vhost: own.vhost_name(), user: &own.user }).or_default()[side] = Some(own);
            }
            for own in self.sides[side].topic_permissions() {
                let member = Member { vhost: own.vhost_name(), user: &own.user };
                topics.entry((member, &own.exchange)).or_default()[side] = Some(own);
            }
        }
        for (&member, &own) in &permissions {
            if self.vhosts.contains(member.vhost) && !self.hides_rights_in(member.vhost) {
                self.compare_permission(member, own);
            }
        }
        for ((member, exchange), own) in topics {
            let stays = permissions.get(&member).is_some_and(|own| own.both().is_some());
            if stays && self.vhosts.contains(member.vhost) && !self.hides_rights_in(member.vhost) {
                self.compare_keys(member, exchange, own);
            }
        }
        self.compare_administrators();
    }

    /// A file that names no user and no permission leaves them to some other means.
    pub(super) fn shows_access(&self) -> bool {
        let shows_it = |topology: &&Topology| !(topology.users().is_empty() && topology.permissions().is_empty());
        self.sides.iter().all(shows_it)
    }

    fn hides_rights_in(&self, vhost: &str) -> bool {
        let hides = |topology: &Topology| {
            ["permissions", "topic_permissions"].iter().any(|own| topology.gap(own, Some(vhost)).is_some())
        };
        self.sides.iter().any(|topology| hides(topology))
    }

    fn compare_permission(&mut self, member: Member<'a>, permission: Sides<Option<&'a Permission>>) {
        let mut add = |change| self.facts.push(Fact::Access { user: member.user, vhost: Some(member.vhost), change });
        if permission.new.is_none() {
            return add(AccessChange::LeavesVhost);
        }
        // Rights that go with the same objects make one sentence.
        let mut rights_by_objects = BTreeMap::<(GainOrLoss, Vec<Subject>), Vec<Right>>::new();
        for right in Right::ALL {
            let patterns = permission.map(|own| own.map_or("", |own| own.pattern(right)));
            if patterns.old != patterns.new {
                for (direction, objects) in shifts(self.sides, member.vhost, patterns.map(Grant::new)) {
                    rights_by_objects.entry((direction, objects)).or_default().push(right);
                }
            }
        }
        if permission.old.is_none() && rights_by_objects.is_empty() {
            add(AccessChange::EntersVhost);
        }
        for ((direction, objects), rights) in rights_by_objects {
            add(AccessChange::Rights { direction, rights, objects });
        }
    }

    fn compare_keys(&mut self, member: Member<'a>, exchange: &'a str, topic: Sides<Option<&'a TopicPermission>>) {
        let writes = topic.map(|own| own.map(|own| own.write.as_str()));
        let reads = topic.map(|own| own.map(|own| own.read.as_str()));
        for (right, patterns) in [(Right::Write, writes), (Right::Read, reads)] {
            // No topic permission allows every key, as this pattern does.
            let patterns = patterns.map(|pattern| pattern.filter(|pattern| *pattern != ".*"));
            if patterns.old != patterns.new {
                let change = AccessChange::Keys { exchange, right, patterns };
                self.facts.push(Fact::Access { user: member.user, vhost: Some(member.vhost), change });
            }
        }
    }

    fn compare_administrators(&mut self) {
        if self.sides.iter().any(|topology| topology.users().is_empty() || topology.gap("users", None).is_some()) {
            return;
        }
        let administrators = self.sides.map(|topology| {
            BTreeSet::from_iter(topology.users().iter().filter(|user| user.is_administrator()).map(|user| &*user.name))
        });
        for (direction, side) in [(GainOrLoss::Loss, Side::Old), (GainOrLoss::Gain, Side::New)] {
            for user in administrators[side].difference(&administrators[side.other()]) {
                self.facts.push(Fact::Access { user, vhost: None, change: AccessChange::Administrator(direction) });
            }
        }
    }
}

/// The objects that only one of two patterns covers. An object that goes is not lost to anyone in particular.
fn shifts(sides: Sides<&Topology>, vhost: &str, grants: Sides<Grant>) -> BTreeMap<GainOrLoss, Vec<Subject>> {
    let Some(&id) = sides.new.home().vhost_ids.get(vhost) else { return BTreeMap::new() };
    let direction = |name: &str, is_new: bool| match (grants.old.covers(name), grants.new.covers(name)) {
        (Some(true), Some(false)) if !is_new => Some(GainOrLoss::Loss),
        (Some(false), Some(true)) => Some(GainOrLoss::Gain),
        _ => None,
    };
    let mut shifts = BTreeMap::<GainOrLoss, Vec<Subject>>::new();
    for queue in sides.new.vhosts[id].queues.values().map(|&id| &sides.new[id]).filter(|queue| queue.is_listed()) {
        if let Some(direction) = direction(queue.name(), sides.old.queue(vhost, queue.name()).is_none()) {
            shifts.entry(direction).or_default().push(queue.subject());
        }
    }
    for exchange in sides.new.vhosts[id].exchanges.values().map(|&id| &sides.new[id]) {
        let is_new = sides.old.exchange(vhost, exchange.name()).is_none();
        if let Some(direction) = direction(spelt_out(exchange.name()), is_new).filter(|_| exchange.presence.exists()) {
            shifts.entry(direction).or_default().push(exchange.subject());
        }
    }
    for objects in shifts.values_mut() {
        // The objects that somebody declared say more than the built-in ones, and so come first.
        objects.sort_by_cached_key(|object| (spelt_out(&object.name).starts_with("amq."), object.clone()));
    }
    shifts
}
