//! Publishes that reach other queues than before.

use std::cmp::Reverse;

use lagomorph_core::model::Fields;

use super::changed::Changed;
use super::comparison::{Comparison, hides};
use super::facts::{Detour, Fact};
use super::horizon::Horizon;
use super::reach::{Entry, Reach, Said, Shift, shifts};
use super::sides::{Address, Side, Sides};
use crate::budget::TooHard;
use crate::flow::{Class, Stepper};
use crate::keys::Keys;
use crate::text::Set;
use crate::topology::{ExchangeId, ExchangeKind, Node, Topology};

/// An exchange that takes publishes after the change.
#[derive(Clone, Copy)]
struct Entrance {
    /// Its namesake, if that took publishes before.
    old: Option<ExchangeId>,
    new: ExchangeId,
}

/// Where the messages with some headers go on each side, and what differs.
struct Compared {
    reaches: Sides<Reach>,
    shifts: Vec<Shift>,
}

impl Comparison<'_> {
    pub(super) fn compare_routes(&mut self, changed: &Changed<'_>) {
        let mut entrances = self.entrances(changed);
        // Downstream first, so that a change is said where it is made before it is said for what leads there.
        entrances.sort_by_key(|entrance| Reverse(self.routers.new.layout().rank(Node::Exchange(entrance.new))));
        let mut horizon = Horizon::new(self.sides);
        let mut told = Set::default();
        for entrance in entrances {
            // The budget records a comparison that is too hard.
            if let Ok(reaches) = self.compare_publishes(entrance, changed, &horizon) {
                told.insert(self.address(Side::New, entrance.new));
                horizon.record(&reaches, |exchange| told.contains(&exchange) || !changed.reachable.contains(&exchange));
            }
        }
    }

    /// The entrances that lead to a change. It also reports the changed exchanges that cannot be followed.
    fn entrances(&mut self, changed: &Changed<'_>) -> Vec<Entrance> {
        let Sides { old: before, new: after } = self.sides;
        let mut entrances = Vec::new();
        for (new, exchange) in after.each_exchange() {
            let address = Address::of_exchange(exchange);
            let is_compared = exchange.kind != ExchangeKind::Default
                && (self.vhosts.contains(exchange.vhost()) || self.is_an_upstream(address));
            if !is_compared || !exchange.presence.exists() || !changed.reachable.contains(&address) {
                continue;
            }
            let old = address.exchange_in(before);
            let is_new_and_unbound = old.is_none() && exchange.bindings.is_empty();
            let is_opaque = exchange.kind == ExchangeKind::Unknown && self.vhosts.contains(exchange.vhost());
            if is_opaque && changed.own.contains(&address) && !is_new_and_unbound {
                self.facts.push(Fact::OpaqueRoutes(exchange));
            }
            if exchange.takes_publishes() {
                entrances.push(Entrance { old: old.filter(|&old| before[old].takes_publishes()), new });
            }
        }
        entrances
    }

    /// Whether federation links read from an exchange, and so may take its messages to a vhost that is asked about.
    fn is_an_upstream(&self, address: Address<'_>) -> bool {
        let has_links = |topology: &Topology| {
            address.exchange_in(topology).is_some_and(|id| !topology.federation.leaving(Node::Exchange(id)).is_empty())
        };
        self.sides.iter().any(|side| has_links(side)) && !self.sides.iter().any(|side| hides(side, address.vhost))
    }

    /// Reports what differs for publishes to one exchange, and returns where those with no headers go.
    fn compare_publishes(
        &mut self,
        entrance: Entrance,
        changed: &Changed<'_>,
        horizon: &Horizon<'_>,
    ) -> Result<Sides<Reach>, TooHard> {
        let no_headers = Fields::default();
        let plain = self.compare(entrance, &no_headers, &Said::default(), changed, Some(horizon))?;
        for shift in &plain.shifts {
            self.report(entrance, shift.clone(), &no_headers, horizon);
        }
        let said = Said::by(&plain.shifts);
        for headers in telling_headers(&plain.reaches) {
            for shift in self.compare(entrance, headers, &said, changed, Some(horizon))?.shifts {
                self.report(entrance, shift, headers, horizon);
            }
        }
        Ok(plain.reaches)
    }

    fn compare(
        &self,
        entrance: Entrance,
        headers: &Fields,
        said: &Said<'_>,
        changed: &Changed<'_>,
        horizon: Option<&Horizon<'_>>,
    ) -> Result<Compared, TooHard> {
        let class = Class { headers: headers.clone(), ..Class::shown(Keys::All) };
        let reach = |side: Side, exchange: Option<ExchangeId>| {
            let Some(exchange) = exchange else { return Ok(Reach::default()) };
            let stepper = Stepper { only_to: Some(&changed.on_the_way[side]), ..self.stepper(side) };
            let stops_at = |id| horizon.is_some_and(|horizon| horizon.is_closed(side, id));
            Reach::of(stepper, &Entry { exchange, key: None }, &class, stops_at)
        };
        let reaches = Sides { old: reach(Side::Old, entrance.old)?, new: reach(Side::New, Some(entrance.new))? };
        let shifts = shifts(&reaches, said, self.budgets.new.at(Node::Exchange(entrance.new)))?;
        if entrance.old.is_some() && horizon.is_some_and(|horizon| horizon.casts_doubt_on(&shifts, &reaches)) {
            return self.compare(entrance, headers, said, changed, None);
        }
        Ok(Compared { reaches, shifts })
    }

    fn report(&mut self, entrance: Entrance, mut shift: Shift, headers: &Fields, horizon: &Horizon<'_>) {
        let exchange = &self.sides.new[entrance.new];
        if !self.vhosts.contains(exchange.vhost()) {
            shift.targets.retain(|target| target.home().is_some_and(|vhost| self.vhosts.contains(vhost)));
            if shift.targets.is_empty() {
                return;
            }
        }
        let arrived_before = |exchange| {
            let stops_at = |id| horizon.is_closed(Side::Old, id);
            self.arrived_before(&Entry { exchange, key: None }, &shift.example, headers, stops_at)
        };
        let is_additional = shift.is_sure_gain() && entrance.old.is_some_and(arrived_before);
        self.facts.push(Fact::Route { exchange, headers: headers.clone(), detour: Detour { shift, is_additional } });
    }
}

/// The headers that take a message somewhere on only one side.
fn telling_headers(reaches: &Sides<Reach>) -> Vec<&Fields> {
    let mut telling = Vec::new();
    let mut seen = Set::default();
    for side in Side::BOTH {
        let on_other_side: Set<_> = reaches[side.other()].with_headers.iter().collect();
        for arrival in &reaches[side].with_headers {
            if !on_other_side.contains(arrival) && seen.insert(&arrival.headers) {
                telling.push(&arrival.headers);
            }
        }
    }
    telling
}
