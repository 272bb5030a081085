//! What all the parts of a comparison share.

use std::sync::Arc;

use lagomorph_core::model::Fields;

use super::facts::Fact;
use super::reach::Entry;
use super::sides::{Address, Namesakes, Side, Sides};
use crate::flow::{Class, Stepper};
use crate::keys::Keys;
use crate::routing::{Budgets, Router};
use crate::text::Set;
use crate::topology::{ExchangeId, QueueId, Region, Regions, Topology};

/// A comparison follows a part from each of its exchanges, where an audit follows it once.
const EFFORT: f64 = 8.0;

/// So many ways on from one exchange are enough to tell that a message arrives somewhere.
const ENOUGH_WAYS: usize = 64;

pub(super) struct Comparison<'a> {
    pub sides: Sides<&'a Topology>,
    pub routers: Sides<Arc<Router<'a>>>,
    /// What a question about the vhosts has to follow.
    pub regions: Sides<Vec<Region>>,
    pub budgets: Sides<Budgets>,
    /// The vhosts that are asked about, and that both sides show.
    pub vhosts: Set<&'a str>,
    /// The old side's queues in those of them that the change touches, each with its namesake on the new side.
    pub queues: Vec<(QueueId, Option<QueueId>)>,
    pub facts: Vec<Fact<'a>>,
}

impl<'a> Comparison<'a> {
    pub fn new(routers: Sides<Arc<Router<'a>>>, untouched: &Set<&str>, only: Option<&str>, effort: f64) -> Self {
        let sides = Sides::from_fn(|side| routers[side].topology);
        let all = sides.old.vhosts().chain(sides.new.vhosts());
        let asked_about = all.filter(|vhost| only.is_none_or(|only| only == *vhost));
        let (hidden, vhosts): (Set<_>, Set<_>) =
            asked_about.partition(|vhost| sides.iter().any(|topology| hides(topology, vhost)));
        let mut queues = Vec::new();
        let mut namesakes = Namesakes::among(sides.new);
        let may_differ = |name: &str| vhosts.contains(name) && !untouched.contains(name);
        let may_differ = Vec::from_iter(sides.old.vhosts.iter().map(|vhost| may_differ(&vhost.name)));
        for (id, queue) in sides.old.each_queue() {
            if queue.is_listed() && may_differ[queue.vhost] {
                queues.push((id, namesakes.of(queue)));
            }
        }
        let regions = sides.map(|topology| {
            let mut regions = Regions::around(topology, only);
            regions.retain(|region| !region.is_within(topology, untouched));
            regions
        });
        Self {
            sides,
            regions,
            budgets: Sides::from_fn(|side| Budgets::for_each_part(routers[side].layout(), EFFORT * effort)),
            routers,
            vhosts,
            queues,
            facts: hidden.into_iter().map(Fact::HiddenVhost).collect(),
        }
    }

    pub fn stepper(&self, side: Side) -> Stepper<'_> {
        Stepper::for_client(&self.routers[side], &self.budgets[side])
    }

    pub fn address(&self, side: Side, exchange: ExchangeId) -> Address<'a> {
        Address::of_exchange(&self.sides[side][exchange])
    }

    /// Whether the old side takes such a message anywhere, short of the exchanges that `stops_at` picks.
    pub fn arrived_before(
        &self,
        entry: &Entry,
        key: &str,
        headers: &Fields,
        stops_at: impl Fn(ExchangeId) -> bool,
    ) -> bool {
        let key = Keys::exact(entry.key.clone().unwrap_or_else(|| key.into()));
        let class = Class { headers: headers.clone(), ..Class::shown(key) };
        let stepper = Stepper { most_ways: ENOUGH_WAYS, is_for_few_keys: true, ..self.stepper(Side::Old) };
        let spread = stepper.spread_up_to(entry.exchange, &class, stops_at);
        spread.arrivals.iter().any(|arrived| arrived.class.headers == *headers)
    }

    /// The queues that both sides have.
    pub fn kept_queues(&self) -> impl Iterator<Item = Sides<QueueId>> {
        self.queues.iter().filter_map(|&(old, new)| Some(Sides { old, new: new? }))
    }

    /// Records the parts in which a search gave up.
    pub fn note_unfinished_parts(&mut self) {
        let mut named = Set::default();
        for side in Side::BOTH {
            for part in self.budgets[side].unfinished_parts(self.sides[side]) {
                if named.insert(part.subjects.clone()) {
                    self.facts.push(Fact::Unfinished(part));
                }
            }
        }
    }
}

/// Whether a topology may lack routes that a vhost has.
pub(super) fn hides(topology: &Topology, vhost: &str) -> bool {
    let shows_other_vhosts_only = topology.home().facts.per_vhost && !topology.home().vhost_ids.contains_key(vhost);
    let has_gap = |section| topology.gap(section, Some(vhost)).is_some();
    shows_other_vhosts_only || ["exchanges", "queues", "bindings"].into_iter().any(has_gap)
}
