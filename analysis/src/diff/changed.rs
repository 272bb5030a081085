//! Which exchanges may route differently, so that the rest need not be followed.

use super::{exchange_id, queue_id};
use crate::table::Table;
use crate::text::{Map, Set};
use crate::topology::{Exchange, ExchangeKind, Node, Presence, Topology};

/// A vhost and a name.
pub(super) type Address<'a> = (&'a str, &'a str);

#[derive(Default)]
pub(super) struct Changed<'a> {
    /// Exchanges whose own routes differ.
    pub own: Set<Address<'a>>,
    /// Those, and the exchanges that lead to them.
    pub reachable: Set<Address<'a>>,
}

pub(super) fn address(exchange: &Exchange) -> Address<'_> {
    (exchange.vhost(), exchange.name())
}

pub(super) fn exchanges<'a>(sides: [&'a Topology; 2]) -> Changed<'a> {
    let (mut own, mut feeders) = (Set::default(), Map::<Address<'a>, Vec<Address<'a>>>::default());
    for (is_old, side, other) in [(true, sides[0], sides[1]), (false, sides[1], sides[0])] {
        for exchange in side.exchanges() {
            let namesake = exchange_id(other, exchange.vhost(), exchange.name());
            if namesake.is_none_or(|id| is_old && routes(side, exchange) != routes(other, &other[id])) {
                own.insert(address(exchange));
            }
            let bound = exchange.bindings.iter().filter_map(|&id| match side[id].destination {
                Node::Exchange(next) => Some(next),
                Node::Queue(_) => None,
            });
            for next in bound.chain(exchange.alternate) {
                feeders.entry(address(&side[next])).or_default().push(address(exchange));
            }
        }
        // The default exchange routes by the names of the queues.
        own.extend(side.queues().filter(|queue| queue_id(other, queue).is_none()).map(|queue| (queue.vhost(), "")));
    }
    let (mut reachable, mut pending) = (own.clone(), Vec::from_iter(own.iter().copied()));
    while let Some(next) = pending.pop() {
        pending.extend(feeders.get(&next).into_iter().flatten().filter(|&&from| reachable.insert(from)));
    }
    Changed { own, reachable }
}

/// All that decides what one exchange does with a publish.
#[derive(PartialEq)]
struct Routes<'a> {
    kind: &'a str,
    is_internal: bool,
    alternate: Option<&'a str>,
    alternate_is_unknown: bool,
    /// The arguments of a plugin's exchange, which may steer it.
    arguments: Option<&'a Table>,
    bindings: Set<(Target<'a>, &'a str, &'a Table)>,
}

#[derive(PartialEq, Eq, Hash)]
enum Target<'a> {
    Queue(&'a str),
    Exchange(&'a str),
    Shovel(&'a str, &'a str),
}

fn routes<'a>(side: &'a Topology, exchange: &'a Exchange) -> Routes<'a> {
    let target = |node| match (node, side.presence(node)) {
        (_, Presence::Private(id)) => Target::Shovel(&side.shovels[id].entry.vhost, &side.shovels[id].entry.name),
        (Node::Queue(id), _) => Target::Queue(side[id].name()),
        (Node::Exchange(id), _) => Target::Exchange(side[id].name()),
    };
    let bindings = exchange.bindings.iter().map(|&id| &side[id]);
    Routes {
        kind: exchange.kind(),
        is_internal: exchange.is_internal(),
        alternate: exchange.alternate.map(|id| side[id].name()),
        alternate_is_unknown: exchange.alternate_is_unknown,
        arguments: (exchange.kind == ExchangeKind::Unknown).then_some(&exchange.entry.arguments),
        bindings: bindings.map(|binding| (target(binding.destination), &*binding.key, &binding.arguments)).collect(),
    }
}
