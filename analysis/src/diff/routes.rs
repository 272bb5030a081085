//! Publishes that reach other queues than before.

use super::changed::{Changed, address};
use super::reach::{Entry, Reach, Shift, key_in_words};
use super::{Comparison, Effect, EffectKind, exchange_id};
use crate::keys::Term;
use crate::table::Table;
use crate::text::Set;
use crate::topology::{Exchange, ExchangeKind};
use crate::trace::Publish;

impl Comparison<'_> {
    pub(super) fn routes(&mut self, changed: &Changed<'_>) {
        let [before, after] = self.sides;
        for (id, exchange) in after.each_exchange() {
            let is_compared = self.vhosts.contains(exchange.vhost()) && exchange.kind != ExchangeKind::Default;
            if !is_compared || !exchange.presence.exists() || !changed.reachable.contains(&address(exchange)) {
                continue;
            }
            let old = exchange_id(before, exchange.vhost(), exchange.name());
            let is_opaque = |exchange: &Exchange| matches!(exchange.kind, ExchangeKind::Unknown);
            let has_bindings = !exchange.bindings.is_empty() || old.is_some();
            if changed.own.contains(&address(exchange)) && is_opaque(exchange) && has_bindings {
                let (name, kind) = (exchange.name(), exchange.kind());
                let message =
                    format!("the routes of `{name}` change, with unknown effect, because its type is `{kind}`");
                self.diff.effects.push(Effect::new(EffectKind::Unknown, message, vec![exchange.subject()]));
            }
            if exchange.takes_publishes() {
                let old = old.filter(|&old| before[old].takes_publishes());
                self.publishes(exchange, &[old.map(|old| (old, None)), Some((id, None))]);
            }
        }
    }

    fn publishes(&mut self, exchange: &Exchange, entries: &[Entry; 2]) {
        let (every_key, none) = ([Term::default()], Table::default());
        let plain = [0, 1].map(|side| self.reach(side, &entries[side], &every_key, &none));
        let said = self.shifts(&plain, &[]);
        said.iter().for_each(|shift| self.report(exchange, &entries[0], shift, &none));
        for headers in telling_headers(&plain) {
            let reaches = [0, 1].map(|side| self.reach(side, &entries[side], &every_key, headers));
            for shift in self.shifts(&reaches, &said) {
                self.report(exchange, &entries[0], &shift, headers);
            }
        }
    }

    fn report(&mut self, exchange: &Exchange, old: &Entry, shift: &Shift, headers: &Table) {
        let kind = match (shift.is_sure, shift.is_gain) {
            (false, _) => EffectKind::Unknown,
            (true, false) => EffectKind::RouteLost,
            (true, true) => EffectKind::RouteGained,
        };
        let also = shift.is_gain && self.arrived_before(old, &shift.example, headers);
        let pairs: Vec<_> = headers.iter().map(|(name, value)| format!("`{name}` = {value}")).collect();
        let with = if pairs.is_empty() { String::new() } else { format!(" with headers {}", pairs.join(" and ")) };
        let message = format!("{}{with} on `{}` {}", key_in_words(&shift.example), exchange.name(), shift.words(also));
        let mut witness = Publish::new(exchange.name(), &shift.example).vhost(exchange.vhost());
        witness.headers = headers.to_map();
        let subjects = [exchange.subject()].into_iter().chain(shift.targets.iter().cloned()).collect();
        self.diff.effects.push(Effect {
            kind,
            message,
            subjects,
            keys: Some(shift.keys.clone()),
            witness: Some(witness),
        });
    }
}

/// The headers that take a message somewhere on only one side.
fn telling_headers(reaches: &[Reach; 2]) -> Vec<&Table> {
    let sets = reaches.each_ref().map(|reach| reach.with_headers.iter().collect::<Set<_>>());
    let all = reaches.iter().flat_map(|reach| &reach.with_headers);
    let mut seen = Set::default();
    let one_sided = all.filter(|arrival| !sets.iter().all(|set| set.contains(arrival)));
    one_sided.map(|(_, _, headers)| headers).filter(|headers| seen.insert(*headers)).collect()
}
