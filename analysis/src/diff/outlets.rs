//! Dead letters and shovelled messages that reach other queues than before.

use std::cell::LazyCell;

use super::changed::{Changed, address};
use super::effect::names;
use super::reach::Entry;
use super::{Comparison, Effect, EffectKind};
use crate::flow::Flow;
use crate::keys::{KeySet, Term};
use crate::subject::{Subject, SubjectKind};
use crate::table::Table;
use crate::text::{self, Map, grouped};
use crate::topology::{Destination, QueueId, Shovel};

/// A queue's dead-letter route or a shovel, which both sides have.
struct Outlet {
    subject: Subject,
    entries: [Entry; 2],
    /// The queue that the messages leave.
    queues: [Option<QueueId>; 2],
}

impl Comparison<'_> {
    pub(super) fn outlets(&mut self, changed: &Changed<'_>) {
        let sides = self.sides;
        let flows = sides.map(|side| LazyCell::new(move || Flow::expected(side)));
        let may_differ = |outlet: &Outlet| {
            let [old, new] =
                [0, 1].map(|side| outlet.entries[side].as_ref().map(|(id, key)| (address(&sides[side][*id]), key)));
            old.zip(new).is_some_and(|(old, new)| old != new || changed.reachable.contains(&new.0))
        };
        let alike = self.kept_outlets().into_iter().filter(may_differ).map(|Outlet { subject, entries, queues }| {
            // Only keys that the queue can hold matter, and none does if both sides replace it.
            let keeps_key = [1, 0].into_iter().find(|&side| matches!(entries[side], Some((_, None))));
            let held = keeps_key.and_then(|side| Some((&*flows[side], queues[side]?))).map(|(flow, queue)| {
                KeySet::of(flow.stages_in(queue).iter().map(|&stage| flow.class_at(stage).keys.clone()))
            });
            ((subject.kind, entries, held.unwrap_or_else(KeySet::all).terms), subject)
        });
        let mut found = Vec::new();
        for ((kind, entries, keys), subjects) in grouped(alike) {
            let none = Table::default();
            let reaches = [0, 1].map(|side| self.reach(side, &entries[side], &keys, &none));
            for shift in self.shifts(&reaches, &[]) {
                let also = shift.is_gain && self.arrived_before(&entries[0], &shift.example, &none);
                let is_all = shift.keys.terms == keys || shift.keys.terms == [Term::default()];
                let with = if is_all { String::new() } else { format!(" with {}", text::key(&shift.example)) };
                let effect = match (shift.is_sure, shift.is_gain) {
                    (false, _) => EffectKind::Unknown,
                    (true, false) => EffectKind::ForwardingLost,
                    (true, true) => EffectKind::ForwardingGained,
                };
                let words = format!("{with} {}", shift.words(also));
                let keys = (!is_all).then_some(shift.keys.terms);
                found.push(((effect, kind, words, keys, shift.targets), subjects.clone()));
            }
        }
        for ((effect, kind, words, keys, targets), subjects) in grouped(found) {
            let mut subjects = subjects.concat();
            subjects.sort();
            let what = if kind == SubjectKind::Shovel { "messages from shovel" } else { "dead letters of" };
            let message = format!("{what} {}{words}", names(&subjects));
            subjects.extend(targets);
            self.diff.effects.push(Effect { keys: keys.map(KeySet::of), ..Effect::new(effect, message, subjects) });
        }
    }

    fn kept_outlets(&self) -> Vec<Outlet> {
        let sides = self.sides;
        let dead_letters = self.kept_queues().into_iter().map(|ids| {
            let route = |side: usize| sides[side][ids[side]].behaviour.dead_letter.as_ref();
            let entries = [0, 1].map(|side| route(side).map(|route| (route.exchange, route.key.clone())));
            Outlet { subject: sides[1][ids[1]].subject(), entries, queues: ids.map(Some) }
        });
        let old: Map<_, _> = sides[0].shovels.iter().map(|shovel| (shovel.entry.subject(), shovel)).collect();
        let compared = sides[1].shovels.iter().filter(|shovel| self.vhosts.contains(&*shovel.entry.vhost));
        let shovels = compared.filter_map(|new| {
            let subject = new.entry.subject();
            let both: [&Shovel; 2] = [old.get(&subject)?, new];
            let entries = both.map(|shovel| match &shovel.destination {
                Destination::Exchange(exchange, key) => Some((*exchange, key.clone())),
                _ => None,
            });
            Some(Outlet { subject, entries, queues: both.map(|shovel| shovel.queue) })
        });
        dead_letters.chain(shovels).collect()
    }
}
