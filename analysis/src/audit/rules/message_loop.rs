//! Rings through a shovel, which nothing stops.

use crate::audit::rule::{Blame, Context, Findings, ROUTES_AND_SHOVELS, Rule, Severity, Violation};
use crate::flow::rings::{Fate, Ring};
use crate::flow::{Class, MoveId, MoveKind, Stepper};
use crate::text::{self, Set};
use crate::topology::{Node, QueueId};
use crate::trace::Publish;

pub(super) const RULE: Rule = Rule {
    id: "message-loop",
    severity: "error; note if only some keys may",
    summary: "A message circles for ever with no consumer involved.",
    details: "The broker checks only dead-letter hops for cycles, and an `amqp091` shovel wipes a message's \
        history. A ring that holds a shovel therefore has no brake, and makes thousands of laps a second \
        unless a TTL slows it. A federation link between queues is no brake either. One between exchanges ends the \
        ring after `max-hops` laps, which is `federation-duplicates`.",
    fix: "Give the shovel a destination key that does not lead back, or narrow a binding on the ring.",
    needs: ROUTES_AND_SHOVELS,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    for ring in cx.rings(Fate::Endless) {
        found.report(&Loop::on(cx, ring));
    }
}

struct Loop<'a> {
    ring: &'a Ring,
    /// A lap leaves more copies on the ring than it began with.
    multiplies: bool,
    /// The other queues that get a copy on every lap.
    flooded: Vec<Node>,
}

impl<'a> Loop<'a> {
    fn on(cx: &Context<'_>, ring: &'a Ring) -> Self {
        let in_knot: Set<_> = ring.knot.iter().filter_map(|&id| cx.flow.end(id).queue()).collect();
        let mut multiplies = false;
        let mut flooded = Vec::new();
        // Each stretch leaves one queue and ends in the next.
        for stretch in ring.lap.chunk_by(|_, &next| cx.flow.moves[next].is_route()) {
            let others = other_receivers(cx, stretch);
            multiplies |= others.iter().any(|queue| in_knot.contains(queue)) || is_read_twice(cx, ring, stretch[0]);
            flooded.extend(others.into_iter().map(Node::Queue));
        }
        flooded.sort();
        flooded.dedup();
        Self { ring, multiplies, flooded }
    }
}

/// The queues that also get a copy of what a stretch of a lap delivers.
fn other_receivers(cx: &Context<'_>, stretch: &[MoveId]) -> Vec<QueueId> {
    let flow = cx.flow;
    let last = stretch[stretch.len() - 1];
    let Node::Exchange(exchange) = flow.end(stretch[0]) else { return Vec::new() };
    let Ok(keys) = flow.keys_after(last, cx.budgets.at(flow.end(last))) else { return Vec::new() };
    let class = Class { headers: flow.kind_of(last).headers.clone(), ..Class::shown(keys) };
    let arrivals = Stepper::for_broker(&flow.router, cx.budgets).spread(exchange, &class).arrivals;
    let sure = arrivals.into_iter().filter(|arrived| !arrived.class.is_supposed()).map(|arrived| arrived.at);
    sure.filter(|&queue| Node::Queue(queue) != flow.end(last)).collect()
}

/// Whether a move leaves a stream that another shovel on the ring reads too. Each of them gets every message.
fn is_read_twice(cx: &Context<'_>, ring: &Ring, exit: MoveId) -> bool {
    let flow = cx.flow;
    let is_shared = flow.start(exit).queue().is_some_and(|queue| !cx.topology[queue].behaviour.consumers_compete());
    let is_another =
        |&other: &MoveId| flow.moves[other].kind != flow.moves[exit].kind && ring.knot.binary_search(&other).is_ok();
    is_shared && flow.moves_from(flow.moves[exit].from).iter().any(is_another)
}

impl Violation for Loop<'_> {
    fn severity(&self) -> Severity {
        if self.ring.is_shown { Severity::Error } else { Severity::Note }
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about(cx.involved(self.ring.lap.iter().chain(&self.ring.knot)));
        if let MoveKind::Shovel(shovel) = cx.flow.moves[self.ring.lap[0]].kind {
            blame.at(cx.topology.shovels[shovel].entry.origin.place, &["name"]);
        }
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let growth = if self.multiplies {
            "; its copies multiply on every lap".into()
        } else if self.flooded.is_empty() {
            String::new()
        } else {
            format!("; every lap adds a copy to {}", cx.names(&self.flooded))
        };
        format!("{} circles for ever: {}{growth}", text::a_message(self.ring.is_shown), cx.describe(&self.ring.lap))
    }

    fn help(&self, _: &Context<'_>) -> String {
        "Give the shovel a destination, or a `dest-exchange-key`, that does not lead back to its source.".into()
    }

    fn witness(&self, cx: &Context<'_>) -> Option<Publish> {
        cx.witness(&self.ring.lap)
    }
}
