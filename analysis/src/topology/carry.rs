//! Makes the bindings that federation links make at their upstreams.

use std::collections::VecDeque;

use lagomorph_core::model::Fields;
use lagomorph_core::rules::federation::{BOUND_FROM, Climb};

use super::Topology;
use super::builder::Builder;
use super::federation::{Carried, Federation, Link, LinkId};
use super::objects::{Binding, BindingId, ExchangeId, ExchangeKind, Node};
use crate::text::{Map, Name, OrderedMap, distinct};

/// How many ways up to one exchange are followed, where each avoids vhosts that the others pass.
const MOST_CLIMBS: usize = 64;

/// What tells two bindings of one link apart.
#[derive(PartialEq, Eq, Hash)]
struct Copy {
    link: LinkId,
    key: Name,
    arguments: Fields,
}

impl Builder {
    pub(super) fn carry_bindings(&mut self) {
        let topology = &mut self.topology;
        let mut copies: OrderedMap<Copy, BindingId> = OrderedMap::default();
        let mut doubted = Vec::new();
        for downstream in distinct(topology.federation.links.iter().filter_map(|link| link.to.exchange())) {
            let federation = &topology.federation;
            let usual = climb(federation, downstream, Climb::of(&Fields::default()));
            if topology.vhosts[topology[downstream].vhost].partly_unseen {
                doubted.extend(usual.iter().map(|&link| federation[link].from));
            }
            for &id in &topology[downstream].bindings {
                let Binding { key, arguments, .. } = &topology[id];
                // The link of a downstream that is not among the sources has made it, and it has used up some hops.
                let is_brought = arguments.contains_key(BOUND_FROM);
                let shorter = is_brought.then(|| climb(federation, downstream, Climb::of(arguments)));
                for &link in shorter.as_ref().unwrap_or(&usual) {
                    if !topology.is_spoilt_by(link, arguments) {
                        copies.entry(Copy { link, key: key.clone(), arguments: arguments.clone() }).or_insert(id);
                    }
                }
            }
        }
        copies.sort_by(|a, _, b, _| a.link.cmp(&b.link));
        for (copy, original) in copies {
            topology.add_copy(copy, original);
        }
        for upstream in doubted {
            topology.doubt_federation_from(upstream);
        }
    }
}

/// The links that a binding of an exchange travels up.
fn climb(federation: &Federation, downstream: ExchangeId, start: Climb) -> Vec<LinkId> {
    let mut links = Vec::new();
    let mut followed: Map<Node, Vec<Climb>> = Map::default();
    let mut pending = VecDeque::from([(Node::Exchange(downstream), start)]);
    while let Some((exchange, climb)) = pending.pop_front() {
        for &id in federation.entering(exchange) {
            let Some(onward) = climb.across(federation[id].crossing) else { continue };
            links.push(id);
            let earlier = followed.entry(federation[id].from).or_default();
            if earlier.len() < MOST_CLIMBS && !earlier.iter().any(|other| other.outdoes(&onward)) {
                earlier.push(onward.clone());
                pending.push_back((federation[id].from, onward));
            }
        }
    }
    distinct(links)
}

impl Topology {
    /// The link that makes a binding, and what it copies. `None` for a binding that is made in any other way.
    pub(crate) fn carried(&self, id: BindingId) -> Option<Carried> {
        let position = (id.0 as usize).checked_sub(self.own_bindings().len())?;
        self.federation.carried.get(position).copied()
    }

    pub(crate) fn link_of(&self, id: BindingId) -> Option<LinkId> {
        self.carried(id).map(|carried| carried.link)
    }

    /// The bindings without those that links make. Each is at the position of its id.
    pub(crate) fn own_bindings(&self) -> &[Binding] {
        &self.bindings[..self.bindings.len() - self.federation.carried.len()]
    }

    /// The same for one exchange.
    pub(crate) fn own_bindings_of(&self, exchange: ExchangeId) -> &[BindingId] {
        let all = &self[exchange].bindings;
        &all[..all.partition_point(|id| (id.0 as usize) < self.own_bindings().len())]
    }

    fn add_copy(&mut self, Copy { link, key, arguments }: Copy, original: BindingId) {
        let Link { from: Node::Exchange(source), to: destination, .. } = self.federation[link] else { return };
        let id = BindingId(self.bindings.len() as u32);
        self.bindings.push(Binding { source, destination, key, arguments, place: self[original].place });
        self.federation.carried.push(Carried { link, original });
        self[source].bindings.push(id);
    }

    /// Whether a binding would ask at the upstream for the argument that the link adds to it, which no message has.
    fn is_spoilt_by(&self, link: LinkId, arguments: &Fields) -> bool {
        let reads_headers =
            self.federation[link].from.exchange().is_some_and(|id| self[id].kind == ExchangeKind::Headers);
        reads_headers && arguments.text("x-match") == Some("all-with-x")
    }
}
