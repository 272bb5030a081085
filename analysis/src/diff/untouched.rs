//! The vhosts in which a change cannot make any message go otherwise, so that no key need be followed there.

use std::iter::zip;

use lagomorph_core::model::{Parameter, Policy};

use super::sides::Sides;
use crate::text::Set;
use crate::topology::{BindingId, Exchange, Node, Queue, Region, Regions, Topology, VhostId};

/// The names of the vhosts that have the same objects on both sides, and that no shovel or link touches.
pub(super) fn vhosts(sides: Sides<&Topology>) -> Set<&str> {
    let mut untouched = Set::default();
    if sides.new.vhosts.len() < 2 || !are_of_one_kind(sides) {
        return untouched;
    }
    let regions = sides.map(Regions::new);
    let views = Sides::from_fn(|side| View::new(sides[side], &regions[side]));
    for (name, &new) in &sides.new.home().vhost_ids {
        if let Some(&old) = sides.old.home().vhost_ids.get(name)
            && are_alike(&views, Sides { old, new })
        {
            untouched.insert(name.as_str());
        }
    }
    untouched
}

/// Whether the same entries mean the same on both sides, with nothing hidden and nothing that a broker has reported.
fn are_of_one_kind(sides: Sides<&Topology>) -> bool {
    let Sides { old, new } = sides.map(Topology::home);
    let is_plain = |topology: &&Topology| {
        let facts = &topology.home().facts;
        facts.gaps.is_empty() && facts.observations.is_empty() && facts.anchors.is_empty() && facts.base.is_none()
    };
    old.stated_version == new.stated_version && old.facts.form == new.facts.form && sides.iter().all(is_plain)
}

fn are_alike(views: &Sides<View<'_>>, ids: Sides<VhostId>) -> bool {
    let Sides { old, new } = views;
    let Some(regions) = Sides::from_fn(|side| views[side].region_of_only(ids[side])).both() else { return false };
    let queues = zip(&regions.old.queues, &regions.new.queues);
    let exchanges = zip(&regions.old.exchanges, &regions.new.exchanges);
    regions.old.queues.len() == regions.new.queues.len()
        && regions.old.exchanges.len() == regions.new.exchanges.len()
        && old.topology.vhosts[ids.old].partly_unseen == new.topology.vhosts[ids.new].partly_unseen
        && old.topology.vhosts[ids.old].default_queue_kind == new.topology.vhosts[ids.new].default_queue_kind
        && old.policies_in(ids.old) == new.policies_in(ids.new)
        && queues.into_iter().all(|(&was, &is)| is_same_queue(&old.topology[was], &new.topology[is]))
        && exchanges.into_iter().all(|(&was, &is)| is_same_exchange(views, &old.topology[was], &new.topology[is]))
}

fn is_same_queue(old: &Queue, new: &Queue) -> bool {
    let is_unlinked = |queue: &Queue| queue.shovels.is_empty() && !queue.feeds_federation && !queue.is_fed_from_outside;
    old.presence == new.presence
        && old.kind == new.kind
        && is_unlinked(old)
        && is_unlinked(new)
        && old.entry == new.entry
}

fn is_same_exchange(views: &Sides<View<'_>>, old: &Exchange, new: &Exchange) -> bool {
    let is_same_binding = |(&was, &is): (&BindingId, &BindingId)| {
        let (was, is) = (&views.old.topology[was], &views.new.topology[is]);
        views.old.position(was.destination) == views.new.position(is.destination)
            && was.key == is.key
            && was.arguments == is.arguments
    };
    let are_same = |old: &[BindingId], new: &[BindingId]| old.len() == new.len() && zip(old, new).all(is_same_binding);
    old.presence == new.presence
        && old.feeds_federation == new.feeds_federation
        && old.is_fed_from_outside == new.is_fed_from_outside
        && old.entry == new.entry
        && are_same(&old.bindings, &new.bindings)
        && are_same(&old.dangling, &new.dangling)
}

/// One side, in terms that do not depend on its other vhosts.
struct View<'a> {
    topology: &'a Topology,
    regions: &'a Regions,
    /// By [`Node::number`], the position of each object in its region.
    positions: Vec<u32>,
    /// The vhosts that have a shovel or an upstream.
    with_links: Set<&'a str>,
}

impl<'a> View<'a> {
    fn new(topology: &'a Topology, regions: &'a Regions) -> Self {
        let mut positions = vec![0; topology.node_numbers()];
        for region in regions.iter() {
            let queues = region.queues.iter().copied().map(Node::Queue);
            for (node, position) in queues.chain(region.exchanges.iter().copied().map(Node::Exchange)).zip(0..) {
                positions[node.number() as usize] = position;
            }
        }
        let links = topology.parameters().iter().filter(|parameter| parameter.component != Parameter::VHOST_LIMITS);
        Self { topology, regions, positions, with_links: links.map(Parameter::vhost_name).collect() }
    }

    fn position(&self, node: Node) -> u32 {
        self.positions[node.number() as usize]
    }

    /// The region of a vhost that has no link of its own, and that no other's link joins.
    fn region_of_only(&self, vhost: VhostId) -> Option<&'a Region> {
        let region = self.regions.of(vhost);
        let has_links = self.with_links.contains(self.topology.vhosts[vhost].name.as_str());
        (!has_links && region.vhosts(self.topology).all(|own| own == vhost)).then_some(region)
    }

    fn policies_in(&self, vhost: VhostId) -> &'a [Policy] {
        let (all, name) = (self.topology.policies(), self.topology.vhosts[vhost].name.as_str());
        let first = all.partition_point(|policy| policy.vhost_name() < name);
        &all[first..all.partition_point(|policy| policy.vhost_name() <= name)]
    }
}
