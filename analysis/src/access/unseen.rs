//! The places where messages may come from, or go on to a queue, without the routes showing it.

use lagomorph_core::rules::Doubt;

use super::caveat::Caveat;
use crate::flow::Flow;
use crate::text::Set;
use crate::topology::{Destination, ExchangeKind, Node, QueueId, Topology};

/// `upstream` has all that leads to the queue, and `flow` all that can be published there.
pub(super) fn caveats(flow: &Flow<'_>, queue: QueueId, upstream: &Set<Node>) -> Vec<Caveat> {
    let topology = flow.topology;
    let fed = fed_from_outside(topology).filter(|node| upstream.contains(node));
    let mut caveats = Vec::from_iter(fed.map(|node| Caveat::FedFromOutside(topology.subject(node))));

    let is_a_plugins = |node: &Node| {
        node.exchange().is_some_and(|id| topology[id].kind == ExchangeKind::Unknown && topology[id].presence.exists())
    };
    let by_unknown_name = flow.blind_spots.iter().copied().filter(|&node| topology.is_default_exchange(node));
    let opaque = upstream.iter().copied().filter(is_a_plugins).chain(by_unknown_name);
    caveats.extend(opaque.map(|node| Caveat::BlindSpot(topology.subject(node))));

    // A route that is itself unknown is not among those that lead to the queue, and may yet do so.
    let vhosts = Set::from_iter(upstream.iter().map(|&node| topology.vhost_of(node)));
    let has_unknown_route = |node: &Node| match *node {
        Node::Queue(id) => id != queue && matches!(topology[id].behaviour.unknown, Some(Doubt::DeadLetterRoute)),
        Node::Exchange(id) => topology[id].alternate_is_unknown,
    };
    let doubtful = topology.nodes().filter(has_unknown_route).filter(|&node| vhosts.contains(&topology.vhost_of(node)));
    caveats.extend(doubtful.map(|node| Caveat::BlindSpot(topology.subject(node))));
    for shovel in &topology.shovels {
        if matches!(shovel.destination, Destination::Unresolved(_) | Destination::Keyless) || shovel.depends_on_headers
        {
            caveats.push(Caveat::BlindSpot(shovel.entry.subject()));
        }
    }
    caveats
}

/// The objects that a shovel or a federation link fills from a place that the topology does not show.
fn fed_from_outside(topology: &Topology) -> impl Iterator<Item = Node> {
    let from_elsewhere = topology.shovels.iter().filter(|shovel| shovel.queue.is_none());
    let shovelled = from_elsewhere.filter_map(|shovel| match shovel.destination {
        Destination::Queue(queue) => Some(Node::Queue(queue)),
        Destination::Exchange(exchange, _) => Some(Node::Exchange(exchange)),
        Destination::Original(vhost, _) => Some(Node::Exchange(topology.vhosts[vhost].default_exchange)),
        _ => None,
    });
    shovelled.chain(topology.federation.with_unknown_upstreams.iter().copied())
}
