//! Which exchanges may route differently, and to which queues, so that the rest need not be followed.

use std::hash::Hash;
use std::iter::zip;

use lagomorph_core::model::Fields;

use super::sides::{Address, Namesakes, Side, Sides};
use crate::text::{Map, Set};
use crate::topology::{BindingId, Exchange, ExchangeId, ExchangeKind, Node, Presence, Topology};

pub(super) struct Changed<'a> {
    /// Exchanges whose own routes differ.
    pub own: Set<Address<'a>>,
    /// Those, and the exchanges that lead to them.
    pub reachable: Set<Address<'a>>,
    /// The queues that a differing route leads to, and the exchanges from which they can be reached.
    pub on_the_way: Sides<Set<Node>>,
}

/// For each exchange, those that lead straight into it.
type Feeders = Map<ExchangeId, Vec<ExchangeId>>;

impl<'a> Changed<'a> {
    pub fn between(sides: Sides<&'a Topology>, untouched: &Set<&str>) -> Self {
        let mut own = Set::default();
        let mut affected = Set::default();
        for side in Side::BOTH {
            affected.extend(affected_queues(sides[side], sides[side.other()], untouched, &mut own));
        }
        let feeders = sides.map(feeders);
        let reachable = closure(own.iter().copied().collect(), |address, pending| {
            for side in Side::BOTH {
                let feeding = address.exchange_in(sides[side]).and_then(|id| feeders[side].get(&id));
                pending.extend(feeding.into_iter().flatten().map(|&id| Address::of_exchange(&sides[side][id])));
            }
        });
        let on_the_way = Sides::from_fn(|side| {
            let topology = sides[side];
            let is_goal = |&node: &Node| match node {
                Node::Queue(_) => affected.contains(&Target::of(topology, node)),
                // A walk can stop at an exchange. It must then get there on both sides, whatever lies behind it on each.
                Node::Exchange(id) => {
                    is_blind(&topology[id]) || reachable.contains(&Address::of_exchange(&topology[id]))
                }
            };
            leading_to(topology, topology.nodes().filter(is_goal).collect(), &feeders[side])
        });
        Self { own, reachable, on_the_way }
    }
}

/// The queues behind the routes that `other` lacks. The exchanges that have such routes are added to `differing`.
fn affected_queues<'a>(
    topology: &'a Topology,
    other: &Topology,
    untouched: &Set<&str>,
    differing: &mut Set<Address<'a>>,
) -> Vec<Target<'a>> {
    let mut ends = Vec::new();
    let may_differ = Vec::from_iter(topology.vhosts.iter().map(|vhost| !untouched.contains(vhost.name.as_str())));
    for (id, exchange) in topology.each_exchange().filter(|(_, own)| may_differ[own.vhost] && own.presence.exists()) {
        if let Some(own_ends) = differing_routes(topology, id, other) {
            differing.insert(Address::of_exchange(exchange));
            ends.extend(own_ends);
        }
    }
    // The default exchange routes by the names of the queues.
    let mut namesakes = Namesakes::among(other);
    let queues = topology.queues().filter(|queue| may_differ[queue.vhost]);
    for queue in queues.filter(|queue| namesakes.of(queue).is_none()) {
        differing.insert(Address { vhost: queue.vhost(), name: "" });
    }
    let downstream = closure(ends, |node, pending| {
        if let Node::Exchange(id) = node {
            pending.extend(topology.onward(id));
        }
    });
    downstream.into_iter().filter(|node| node.queue().is_some()).map(|node| Target::of(topology, node)).collect()
}

/// The goals, and the exchanges that lead to one of them.
fn leading_to(topology: &Topology, goals: Vec<Node>, feeders: &Feeders) -> Set<Node> {
    closure(goals, |node, pending| match node {
        Node::Queue(id) => {
            pending.extend(topology[id].inbound.iter().map(|&binding| Node::Exchange(topology[binding].source)));
        }
        Node::Exchange(id) => pending.extend(feeders.get(&id).into_iter().flatten().copied().map(Node::Exchange)),
    })
}

/// Whether messages may go on from an exchange to any queue, unseen.
pub(super) fn is_blind(exchange: &Exchange) -> bool {
    exchange.alternate_is_unknown
        || exchange.presence == Presence::Unseen
        || (exchange.presence.exists() && exchange.kind == ExchangeKind::Unknown)
}

fn feeders(topology: &Topology) -> Feeders {
    let mut feeders = Feeders::default();
    for (id, _) in topology.each_exchange() {
        for next in topology.onward(id).filter_map(Node::exchange) {
            feeders.entry(next).or_default().push(id);
        }
    }
    feeders
}

/// Some items, and all that `add_next` leads to from them.
fn closure<T: Copy + Eq + Hash>(mut pending: Vec<T>, add_next: impl Fn(T, &mut Vec<T>)) -> Set<T> {
    let mut found = Set::default();
    while let Some(item) = pending.pop() {
        if found.insert(item) {
            add_next(item, &mut pending);
        }
    }
    found
}

/// The ends of an exchange's routes that its namesake lacks or takes otherwise. `None` if the two route alike.
fn differing_routes(topology: &Topology, id: ExchangeId, other: &Topology) -> Option<Vec<Node>> {
    let exchange = &topology[id];
    let namesake = Address::of_exchange(exchange).exchange_in(other).map(|id| &other[id]);
    let Some(namesake) = namesake.filter(|namesake| Manner::of(topology, exchange) == Manner::of(other, namesake))
    else {
        return Some(topology.onward(id).collect());
    };
    // Both lists are sorted, so a small change leaves them alike at their starts and at their ends.
    let is_alike = |&(&own, &its): &(&BindingId, &BindingId)| Route::of(topology, own) == Route::of(other, its);
    let start = zip(&exchange.bindings, &namesake.bindings).take_while(is_alike).count();
    let (own, its) = (&exchange.bindings[start..], &namesake.bindings[start..]);
    let end = zip(own.iter().rev(), its.iter().rev()).take_while(is_alike).count();
    let (own, its) = (&own[..own.len() - end], &its[..its.len() - end]);

    let other_routes: Set<_> = its.iter().map(|&id| Route::of(other, id)).collect();
    let lacking = own.iter().filter(|&&id| !other_routes.contains(&Route::of(topology, id)));
    let mut ends: Vec<_> = lacking.map(|&id| topology[id].destination).collect();
    let is_only_reordered = ends.is_empty() && other_routes.len() == own.len();
    if is_only_reordered {
        return None;
    }
    // Any binding that comes or goes changes what is left for the alternate.
    ends.extend(exchange.alternate.map(Node::Exchange));
    Some(ends)
}

/// All that decides what one exchange does with a publish, apart from its bindings.
#[derive(PartialEq)]
struct Manner<'a> {
    kind: &'a str,
    is_internal: bool,
    alternate: Option<&'a str>,
    alternate_is_unknown: bool,
    /// The arguments of a plugin's exchange, which may steer it.
    arguments: Option<&'a Fields>,
}

impl<'a> Manner<'a> {
    fn of(topology: &'a Topology, exchange: &'a Exchange) -> Self {
        Self {
            kind: exchange.kind(),
            is_internal: exchange.is_internal(),
            alternate: exchange.alternate.map(|id| topology[id].name()),
            alternate_is_unknown: exchange.alternate_is_unknown,
            arguments: (exchange.kind == ExchangeKind::Unknown).then_some(&exchange.entry.arguments),
        }
    }
}

/// A binding, in terms that are the same on both sides.
#[derive(PartialEq, Eq, Hash)]
struct Route<'a> {
    to: Target<'a>,
    key: &'a str,
    arguments: &'a Fields,
    /// That of the federation link which makes it.
    max_hops: Option<u32>,
}

impl<'a> Route<'a> {
    fn of(topology: &'a Topology, id: BindingId) -> Self {
        let binding = &topology[id];
        let max_hops = topology.link_of(id).map(|link| topology.federation[link].crossing.max_hops);
        Self {
            to: Target::of(topology, binding.destination),
            key: &binding.key,
            arguments: &binding.arguments,
            max_hops,
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Target<'a> {
    Queue(Address<'a>),
    Exchange(Address<'a>),
    Shovel(Address<'a>),
}

impl<'a> Target<'a> {
    fn of(topology: &'a Topology, node: Node) -> Self {
        match (node, topology.presence(node)) {
            (_, Presence::Private(id)) => {
                let shovel = &topology.shovels[id].entry;
                Self::Shovel(Address { vhost: shovel.vhost_name(), name: &shovel.name })
            }
            (Node::Queue(id), _) => Self::Queue(Address::of_queue(&topology[id])),
            (Node::Exchange(id), _) => Self::Exchange(Address::of_exchange(&topology[id])),
        }
    }
}
