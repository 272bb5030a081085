//! The declarations that clients make today, and that the broker will refuse with a 406.

use lagomorph_core::rules::redeclaration::{self, TYPE, Typed};

use super::comparison::Comparison;
use super::facts::{Clash, Fact};
use super::sides::{InVhost, Sides};
use crate::settings::QueueKind;
use crate::text::Groups;
use crate::topology::{Presence, Queue, Topology};

impl Comparison<'_> {
    pub(super) fn compare_declarations(&mut self) {
        let Sides { old: before, new: after } = self.sides;
        let mut all = Groups::default();
        let mut add = |vhost, what, subject| all.entry(InVhost { vhost, what }).or_default().push(subject);
        for ids in self.kept_queues() {
            let queues = Sides { old: &before[ids.old], new: &after[ids.new] };
            if let Some(clash) = clash_of_queue(self.sides, queues) {
                add(queues.old.vhost(), clash, queues.old.subject());
            }
        }
        for old in before.exchanges().filter(|old| !old.is_built_in() && self.vhosts.contains(old.vhost())) {
            let Some(new) = after.exchange(old.vhost(), old.name()) else { continue };
            let properties = redeclaration::of_exchange(&old.entry, &new.entry);
            if !properties.is_empty() {
                add(old.vhost(), Clash::Properties(properties), old.subject());
            }
        }
        for (clash, subjects) in all {
            self.facts.push(Fact::Redeclaration(clash.what, subjects));
        }
    }
}

fn clash_of_queue(topologies: Sides<&Topology>, queues: Sides<&Queue>) -> Option<Clash> {
    // A shovel takes a queue as it finds it.
    if queues.iter().any(|queue| queue.presence != Presence::Declared) {
        return None;
    }
    let typed = queues.map(|queue| Typed { queue: &queue.entry, kind: queue.kind });
    let properties = redeclaration::of_queue(typed.old, typed.new, topologies.new.home().rules_version);
    let defaults = Sides::from_fn(|side| topologies[side].vhosts[queues[side].vhost].default_queue_kind);
    // An export names every queue's type, so it does not show whether the clients do.
    let takes_no_type = Sides::from_fn(|side| kind_with_no_type(queues[side], defaults[side]) == queues[side].kind);
    match (takes_no_type.old, takes_no_type.new) {
        (true, true) if properties == [TYPE] => Some(Clash::StatedType(queues.old.kind)),
        _ if !properties.is_empty() => Some(Clash::Properties(properties)),
        (true, false) => Some(Clash::DefaultType(defaults.new)),
        _ => None,
    }
}

fn kind_with_no_type(queue: &Queue, vhost_default: QueueKind) -> QueueKind {
    if queue.entry.is_temporary() { QueueKind::Classic } else { vhost_default }
}
