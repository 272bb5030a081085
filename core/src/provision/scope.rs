//! The part of the broker that a plan's changes can reach.

use std::collections::{BTreeMap, BTreeSet};

use super::delta::Delta;
use super::inventory::{self, Inventory};
use super::object::{Key, Object};
use crate::model::{Definitions, Parameter};
use crate::rules::shovel::{ShovelEnd, Side, alternatives, uris_in};
use crate::rules::uri::AmqpUri;

/// Those of the objects that are of the whole cluster, or in a vhost that the changes can reach.
pub(super) fn reached_part(delta: &Delta, objects: &Inventory) -> Definitions {
    let vhosts = vhosts_reached(delta);
    let reached = objects.iter().filter(|object| object.key().own_vhost().is_none_or(|vhost| vhosts.contains(vhost)));
    let reached = Vec::from_iter(reached);
    Definitions {
        rabbit_version: delta.before.version.clone(),
        ..inventory::to_definitions(reached.into_iter().map(Object::to_public))
    }
}

fn vhosts_reached(delta: &Delta) -> BTreeSet<String> {
    let mut neighbours = BTreeMap::<String, BTreeSet<String>>::new();
    for object in delta.before.objects.iter().chain(delta.after.iter()) {
        let Object::Parameter(parameter) = object else { continue };
        for other in vhosts_in_uris(parameter) {
            neighbours.entry(parameter.vhost_name().into()).or_default().insert(other.clone());
            neighbours.entry(other).or_default().insert(parameter.vhost_name().into());
        }
    }
    let changed: BTreeSet<&str> =
        delta.changes.iter().filter_map(|change| Key::from(&change.object).own_vhost()).collect();
    let mut pending: Vec<String> = changed.into_iter().map(Into::into).collect();
    let mut reached = BTreeSet::new();
    while let Some(vhost) = pending.pop() {
        pending.extend(neighbours.remove(&vhost).unwrap_or_default());
        reached.insert(vhost);
    }
    reached
}

/// Every vhost that the URIs of a shovel or an upstream may name, on whichever host.
fn vhosts_in_uris(parameter: &Parameter) -> impl Iterator<Item = String> {
    let of_shovel = Side::BOTH.into_iter().flat_map(|side| ShovelEnd::of(parameter, side).possible_vhosts());
    // Each member of a set of upstreams may have a URI of its own.
    let uris = alternatives(&parameter.value).iter().flat_map(|upstream| uris_in(&upstream["uri"]));
    let of_upstream = uris.filter_map(|uri| AmqpUri::parse(uri)?.upstream_vhost(parameter.vhost_name()).ok());
    of_shovel.chain(of_upstream)
}
