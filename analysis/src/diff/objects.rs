//! Queues and exchanges that go, and shovels that change.

use std::collections::BTreeMap;
use std::mem::discriminant;

use lagomorph_core::model::Subject;

use super::comparison::Comparison;
use super::facts::{Fact, Removal, ShovelRoute, ShovelTarget};
use super::sides::{InVhost, Side, Sides};
use crate::routing::Handover;
use crate::text::Groups;
use crate::topology::{Destination, Node, ShovelId, Topology};

impl Comparison<'_> {
    pub(super) fn compare_objects(&mut self) {
        let Sides { old: before, new: after } = self.sides;
        let mut removals = Groups::default();
        let mut add = |vhost, what, subject| removals.entry(InVhost { vhost, what }).or_default().push(subject);
        for &(id, namesake) in &self.queues {
            if namesake.is_none() {
                add(before[id].vhost(), Removal::Queue, before[id].subject());
            }
        }
        for old in before.exchanges().filter(|old| !old.is_built_in() && self.vhosts.contains(old.vhost())) {
            let removal = match after.exchange(old.vhost(), old.name()) {
                None if old.is_internal() => Removal::InternalExchange,
                None => Removal::Exchange,
                Some(new) if new.is_internal() && !old.is_internal() => Removal::MadeInternal,
                Some(_) => continue,
            };
            add(old.vhost(), removal, old.subject());
        }
        for (removal, subjects) in removals {
            self.facts.push(Fact::Removed(removal.what, subjects));
        }
    }

    pub(super) fn compare_shovels(&mut self) {
        let mut all = BTreeMap::<Subject, Sides<Option<ShovelRoute<'_>>>>::new();
        for side in Side::BOTH {
            let topology = self.sides[side];
            for (id, shovel) in topology.each_shovel() {
                if self.vhosts.contains(shovel.entry.vhost_name()) {
                    all.entry(shovel.entry.subject()).or_default()[side] = Some(shovel_route(topology, id));
                }
            }
        }
        for (shovel, routes) in all {
            let is_unseen = self.sides.iter().any(|side| side.gap("parameters", shovel.vhost.as_deref()).is_some());
            match (&routes.old, &routes.new) {
                (Some(old), Some(new)) if are_alike(old, new) => {}
                (None, _) | (_, None) if is_unseen => self.facts.push(Fact::HiddenShovel(shovel)),
                _ => self.facts.push(Fact::Shovel(shovel, Box::new(routes))),
            }
        }
    }
}

fn shovel_route(topology: &Topology, id: ShovelId) -> ShovelRoute<'_> {
    let shovel = &topology.shovels[id];
    let source = shovel.source_exchange.map(Node::Exchange).or(shovel.queue.map(Node::Queue));
    let (to, key) = match &shovel.destination {
        Destination::Queue(queue) => (ShovelTarget::Object(topology[*queue].subject()), None),
        Destination::Exchange(exchange, key) => (ShovelTarget::Object(topology[*exchange].subject()), key.as_deref()),
        Destination::Original(vhost, key) => (ShovelTarget::OriginalIn(&topology.vhosts[*vhost].name), key.as_deref()),
        Destination::Elsewhere(host) => (ShovelTarget::Host(host), None),
        Destination::MissingVhost(named) => (ShovelTarget::MissingVhost(&named.name), None),
        Destination::Unresolved(_) | Destination::Unusable(_) | Destination::Keyless => (ShovelTarget::Unknown, None),
    };
    let stall = if let Handover::Stalls(hitch) = topology.handover(id, None) { Some(hitch) } else { None };
    ShovelRoute { from: source.map(|node| topology.subject(node)), to, key: key.filter(|_| stall.is_none()), stall }
}

fn are_alike<'a>(old: &ShovelRoute<'a>, new: &ShovelRoute<'a>) -> bool {
    // A hitch holds ids, which differ between the sides, so only its kind is compared.
    let stall_alike = old.stall.as_ref().map(discriminant) == new.stall.as_ref().map(discriminant);
    old.from == new.from && old.to == new.to && old.key == new.key && stall_alike
}
