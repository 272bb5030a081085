//! One publish through the exchanges: each is visited once, and each queue gets one copy.

use std::collections::VecDeque;

use lagomorph_core::model::Fields;
use lagomorph_core::rules::federation::{self, Barrier, Passage};
use lagomorph_core::rules::routing::Onward;

use super::facts::{Deletion, Ending, Obstacle, Place, StepId, Unknown, Why};
use super::forks::Forks;
use super::message::Message;
use super::report::Branch;
use super::walk::{Detail, Walk};
use crate::text::Set;
use crate::topology::{Exchange, ExchangeId, ExchangeKind, LinkId, Node, Presence, QueueId};

/// Where one publish ends up.
#[derive(Default)]
pub(super) struct Routed {
    pub arrivals: Vec<Arrival>,
    pub dead_ends: Vec<DeadEnd>,
    pub crossed: Vec<Crossed>,
    pub forks: Forks,
    /// A copy may go where the topology cannot see.
    escapes: bool,
}

impl Routed {
    /// Whether the publish reaches a queue without crossing a link, or may.
    pub fn may_be_kept(&self) -> bool {
        self.escapes || !self.arrivals.is_empty()
    }

    fn note_escape(&mut self, from: ExchangeId) {
        self.escapes = true;
        self.forks.note_escape(from);
    }

    /// Where the loss is shown, if the publish to `start` can reach no queue.
    pub fn fatal_dead_end(&self, start: ExchangeId) -> Option<&DeadEnd> {
        if self.dead_ends.is_empty() {
            return None;
        }
        let in_vain = self.in_vain(start, |_| true);
        self.dead_ends.iter().find(|dead_end| in_vain.contains(&Node::Exchange(dead_end.exchange)))
    }

    /// All that the message can visit in a publish that reaches no queue which takes it.
    pub fn in_vain(&self, start: ExchangeId, takes_it: impl Fn(QueueId) -> bool) -> Set<Node> {
        let takers = self.arrivals.iter().map(|arrival| arrival.queue).filter(|&queue| takes_it(queue));
        self.forks.in_vain(Node::Exchange(start), takers.map(Node::Queue))
    }
}

/// A copy at the door of a queue.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub queue: QueueId,
    pub step: StepId,
}

/// A copy that a federation link is about to publish to its downstream exchange.
pub(super) struct Crossed {
    pub link: LinkId,
    pub exchange: ExchangeId,
    pub step: StepId,
    pub passage: Passage,
}

#[derive(Clone)]
pub(super) struct DeadEnd {
    pub exchange: ExchangeId,
    pub step: StepId,
    pub obstacle: Obstacle,
}

/// A way on from an exchange.
struct Way {
    to: Node,
    why: Why,
}

/// A way that is taken unless its destination has been reached by then.
struct Pending {
    parent: StepId,
    way: Way,
    branch: Branch,
}

/// The progress of one publish.
struct Routing {
    routed: Routed,
    /// The branch of the publish itself.
    branch: Branch,
    certain: VecDeque<Pending>,
    /// These go last, so that a queue that is reached both ways counts as certain.
    chosen_by_hash: VecDeque<Pending>,
}

impl<'a> Walk<'_, 'a> {
    /// `step` is the message's arrival at `exchange`.
    pub(super) fn route(&mut self, step: StepId, exchange: ExchangeId, message: &Message) -> Routed {
        let mut routing = Routing {
            routed: Routed::default(),
            branch: self.branch(step),
            certain: VecDeque::new(),
            chosen_by_hash: VecDeque::new(),
        };
        let mut reached = Set::from_iter([Node::Exchange(exchange)]);
        self.visit(step, exchange, message, &mut routing);
        while let Some(next) = routing.certain.pop_front().or_else(|| routing.chosen_by_hash.pop_front()) {
            let Pending { parent, way: Way { to, why }, branch } = next;
            if self.is_spent() {
                self.end(parent, Ending::Truncated);
                routing.routed.note_escape(exchange);
                break;
            }
            if let (Why::Carried(link, _), Node::Exchange(downstream)) = (why, to) {
                let step = self.step(parent, Place::Object(to), why, message, branch);
                self.enter_link(step, link, downstream, message, &mut routing.routed);
                continue;
            }
            let is_new = reached.insert(to);
            if !is_new && to.queue().is_some() {
                continue;
            }
            let step = self.step(parent, Place::Object(to), why, message, branch);
            match to {
                Node::Queue(queue) => routing.routed.arrivals.push(Arrival { queue, step }),
                Node::Exchange(exchange) if is_new => self.visit(step, exchange, message, &mut routing),
                Node::Exchange(exchange) => {
                    self.stop(step, exchange, Ending::DeadEnd(Obstacle::Visited), &mut routing.routed);
                }
            }
        }
        routing.routed
    }

    /// Hands a copy to a link, which takes it unless it has crossed too many, or would go back.
    fn enter_link(&mut self, step: StepId, link: LinkId, exchange: ExchangeId, message: &Message, routed: &mut Routed) {
        let own = self.topology.federation[link];
        match message.passage.across(own.crossing) {
            Ok(passage) => {
                routed.forks.note_escape(exchange);
                routed.crossed.push(Crossed { link, exchange, step, passage });
            }
            Err(barrier) => {
                let max_hops = own.crossing.max_hops.into();
                let obstacle = Obstacle::Barred { barrier, hops: message.passage.hops(), max_hops };
                self.stop(step, own.from.exchange().unwrap_or(exchange), Ending::DeadEnd(obstacle), routed);
            }
        }
    }

    fn visit(&mut self, step: StepId, id: ExchangeId, message: &Message, routing: &mut Routing) {
        let exchange = &self.topology[id];
        if exchange.feeds_federation {
            self.federate(step, Node::Exchange(id), message);
            routing.routed.note_escape(id);
        }
        let ways = match self.ways_on(id, message) {
            Ok(ways) => ways,
            Err(ending) => return self.stop(step, id, ending, &mut routing.routed),
        };
        let mut branch = self.branch(step);
        if self.detail == Detail::SideBranches
            && branch == Branch::Certain
            && !exchange.entry.durable
            && !exchange.entry.auto_delete
        {
            self.delete(step, Node::Exchange(id), Deletion::Restart, message, Branch::Side);
        }
        let takes_one = exchange.kind == ExchangeKind::ConsistentHash && ways.len() > 1;
        if takes_one {
            branch = branch.max(Branch::OneOf);
        }
        routing.routed.forks.note_ways(id, ways.iter().map(|way| way.to).collect(), takes_one);
        let pending = if branch == routing.branch { &mut routing.certain } else { &mut routing.chosen_by_hash };
        pending.extend(ways.into_iter().map(|way| Pending { parent: step, way, branch }));
    }

    /// The ways on from an exchange, or how the message's way ends if there are none.
    fn ways_on(&self, id: ExchangeId, message: &Message) -> Result<Vec<Way>, Ending<'a>> {
        let topology = self.topology;
        let exchange = &topology[id];
        match (exchange.presence, exchange.kind) {
            (Presence::Missing, _) => return Err(Ending::DeadEnd(Obstacle::Missing(id))),
            (_, ExchangeKind::FederationLink) => return Err(leaving_by(exchange, message)),
            (Presence::Unseen, _) => return Err(Ending::Unknown(Unknown::Object(Node::Exchange(id)))),
            (_, ExchangeKind::Unknown) => return Err(Ending::Unknown(Unknown::TypeOf(id))),
            _ => {}
        }
        let headers =
            if exchange.kind == ExchangeKind::Headers { message.headers(topology) } else { Fields::default() };
        let mut ways: Vec<_> = if exchange.kind == ExchangeKind::Default {
            let named = message.keys().iter().filter_map(|key| topology.queue_in(exchange.vhost, key));
            named.map(|queue| Way { to: Node::Queue(queue), why: Why::Named }).collect()
        } else {
            let why = |id| topology.link_of(id).map_or(Why::Bound(id), |link| Why::Carried(link, id));
            let matching = self.router.matching(id, message.keys(), &headers).into_iter();
            matching.map(|binding| Way { to: topology[binding].destination, why: why(binding) }).collect()
        };
        ways.dedup_by_key(|way| (way.to, matches!(way.why, Why::Carried(..))));
        match Onward::of(ways, exchange.alternate) {
            Onward::Bound(ways) => Ok(ways),
            _ if topology.vhosts[exchange.vhost].partly_unseen => Err(Ending::Unknown(Unknown::BindingsOf(id))),
            Onward::Alternate(alternate) => Ok(vec![Way { to: Node::Exchange(alternate), why: Why::AlternateOf(id) }]),
            Onward::Nowhere if exchange.alternate_is_unknown => Err(Ending::Unknown(Unknown::AlternateOf(id))),
            Onward::Nowhere => Err(Ending::DeadEnd(Obstacle::Unmatched { exchange: id, headers })),
        }
    }

    /// Ends a way at an exchange.
    fn stop(&mut self, step: StepId, exchange: ExchangeId, ending: Ending<'a>, routed: &mut Routed) {
        match &ending {
            Ending::DeadEnd(obstacle) => routed.dead_ends.push(DeadEnd { exchange, step, obstacle: obstacle.clone() }),
            _ => routed.note_escape(exchange),
        }
        self.end(step, ending);
    }

    /// Notes that a federation link which is not certain may get the copy that has come to its upstream by `step`.
    pub(super) fn federate(&mut self, step: StepId, upstream: Node, message: &Message) {
        let link = self.step(step, Place::Nowhere, Why::Federated, message, self.branch(step));
        self.end(link, Ending::Unknown(Unknown::FederationFrom(upstream)));
    }
}

/// How a copy's way ends at the exchange of a link whose downstream is not among the sources.
fn leaving_by(link: &Exchange, message: &Message) -> Ending<'static> {
    let hops = message.passage.hops();
    match federation::max_hops_of(&link.entry).filter(|&max_hops| u64::from(hops) >= max_hops) {
        Some(max_hops) => Ending::DeadEnd(Obstacle::Barred { barrier: Barrier::OutOfHops, hops, max_hops }),
        None => Ending::Federated,
    }
}
