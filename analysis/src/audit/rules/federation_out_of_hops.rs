//! Queues that are bound further downstream than `max-hops` lets a message go.

use std::collections::VecDeque;

use lagomorph_core::model::Subject;
use lagomorph_core::rules::federation::{Barrier, Crossing, Passage};

use crate::audit::rule::{Blame, Context, Findings, ROUTES_AND_SHOVELS, Rule, Violation};
use crate::budget::{Budget, TooHard};
use crate::flow::{Arrived, Class, Stepper};
use crate::keys::Keys;
use crate::routing::Feeders;
use crate::text::{self, OrderedMap, Set, distinct};
use crate::topology::{ExchangeId, LinkId, Node, QueueId};
use crate::trace::{Branch, End, Publish, Tracer};

pub(super) const RULE: Rule = Rule {
    id: "federation-out-of-hops",
    severity: "warning",
    summary: "A queue's binding is further from the publisher than `max-hops` allows.",
    details: "A link takes a message only if it has crossed fewer links than the link's `max-hops`, which is 1 unless \
        it is set. So by default a chain of links carries nothing from one end to the other. The rule stays quiet \
        if the message gets there by another way, as it does in a full mesh. A link also stops a message \
        that has left a cluster with the same `cluster_name` as its own, in a vhost of the same name.",
    fix: "Raise `max-hops` on the later links, or federate from the publisher's broker directly.",
    needs: ROUTES_AND_SHOVELS,
    reports_absence: true,
    check,
};

/// A trace is a step of a search here, so it has a limit of its own.
const MOST_HOPS: usize = 10_000;
const STEPS_PER_HOP: usize = 20;
/// For how many of the queues behind one way a message is traced.
const MOST_TRACES: usize = 4;

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    let federation = &topology.federation;
    if federation.carried.is_empty() {
        return;
    }
    let search = Search { cx, feeders: Feeders::new(topology), tracer: Tracer::new(topology) };
    let mut by_upstream: OrderedMap<Subject, OutOfHops> = OrderedMap::default();
    for downstream in cx.exchanges().filter(|&id| !federation.entering(Node::Exchange(id)).is_empty()) {
        // The budget records a search that is too hard.
        for fault in search.faults_at(downstream).unwrap_or_default() {
            match by_upstream.get_mut(&federation.subject(fault.link)) {
                Some(first) => first.absorb(fault),
                None => drop(by_upstream.insert(federation.subject(fault.link), fault)),
            }
        }
    }
    for fault in by_upstream.values() {
        found.report(fault);
    }
}

struct Search<'a> {
    cx: &'a Context<'a>,
    feeders: Feeders,
    tracer: Tracer<'a>,
}

/// A way from an exchange down to a federated one.
struct Way {
    start: ExchangeId,
    /// The links on it, in the order that a message meets them.
    links: Vec<LinkId>,
    /// The keys that pass the bindings between those links.
    keys: Keys,
}

/// A link that refuses what comes along a way.
struct Shortfall {
    link: LinkId,
    /// Its place among the links of the way, from 1.
    hop: u32,
    barrier: Barrier,
}

impl Search<'_> {
    /// At most one fault for each link, with the furthest publisher that it cuts off from this exchange's queues.
    fn faults_at(&self, downstream: ExchangeId) -> Result<Vec<OutOfHops>, TooHard> {
        let topology = self.cx.topology;
        let budget = self.cx.budgets.at(Node::Exchange(downstream));
        let mut faults: Vec<OutOfHops> = Vec::new();
        if topology.own_bindings_of(downstream).is_empty() {
            return Ok(faults);
        }
        for way in self.ways_to(downstream, budget)?.iter().rev().filter(|way| topology[way.start].takes_publishes()) {
            if let Some(shortfall) = self.shortfall(way)
                && faults.iter().all(|fault| fault.link != shortfall.link)
            {
                faults.extend(self.confirm(way, downstream, shortfall, budget)?);
            }
        }
        Ok(faults)
    }

    /// The shortest way from each exchange that has one and is an upstream, whatever `max-hops` says.
    fn ways_to(&self, downstream: ExchangeId, budget: &Budget) -> Result<Vec<Way>, TooHard> {
        let federation = &self.cx.topology.federation;
        let router = &self.cx.flow.router;
        let mut ways = Vec::new();
        let mut seen = Set::from_iter([downstream]);
        let mut pending = VecDeque::from([Way { start: downstream, links: Vec::new(), keys: Keys::All }]);
        while let Some(way) = pending.pop_front() {
            for &link in federation.entering(Node::Exchange(way.start)) {
                budget.spend(1 + way.links.len())?;
                if let Some(start) = federation[link].from.exchange().filter(|&start| seen.insert(start)) {
                    pending.push_back(Way { start, links: [&[link], &way.links[..]].concat(), keys: way.keys.clone() });
                }
            }
            // What leads into the downstream itself is the business of the links up there.
            for feeder in self.feeders.of(way.start).iter().filter(|_| !way.links.is_empty()) {
                budget.spend(1 + way.links.len())?;
                let Some(binding) = feeder.binding else { continue };
                let keys = way.keys.intersection(&router.bound_keys(binding), budget)?;
                if !keys.is_nothing() && seen.insert(feeder.exchange) {
                    pending.push_back(Way { start: feeder.exchange, links: way.links.clone(), keys });
                }
            }
            if way.links.first().is_some_and(|&link| federation[link].from == Node::Exchange(way.start)) {
                ways.push(way);
            }
        }
        Ok(ways)
    }

    /// `None` if the way is open, or if it leads back to a vhost, which the broker is right to refuse.
    fn shortfall(&self, way: &Way) -> Option<Shortfall> {
        let topology = self.cx.topology;
        let mut shortfall = None;
        let mut passage = Passage::default();
        let mut vhosts_left = Set::default();
        for (hop, &link) in (1..).zip(&way.links) {
            let own = topology.federation[link];
            if vhosts_left.contains(&topology.vhost_of(own.to)) {
                return None;
            }
            vhosts_left.insert(topology.vhost_of(own.from));
            // The last link that refuses needs the most hops.
            if let Err(barrier) = passage.across(own.crossing) {
                shortfall = Some(Shortfall { link, hop, barrier });
            }
            match passage.across(Crossing { max_hops: u32::MAX, ..own.crossing }) {
                Ok(onward) => passage = onward,
                Err(_) => break,
            }
        }
        shortfall
    }

    /// The fault, if a trace shows that a message which a queue is bound for gets there in no way.
    fn confirm(
        &self,
        way: &Way,
        downstream: ExchangeId,
        Shortfall { link, hop, barrier }: Shortfall,
        budget: &Budget,
    ) -> Result<Option<OutOfHops>, TooHard> {
        let cx = self.cx;
        let stepper = Stepper::for_client(&cx.flow.router, cx.budgets);
        let arrivals = stepper.spread_up_to_links(downstream, &Class::shown(way.keys.clone())).arrivals;
        for Arrived { at: queue, class } in arrivals.iter().take(MOST_TRACES) {
            let key = class.keys.example(budget)?;
            let Some(mut witness) = key.and_then(|key| cx.publish(way.start, &key)) else { continue };
            witness.headers = class.headers.to_map();
            let Ok(trace) = self.tracer.trace(&witness, MOST_HOPS) else { continue };
            budget.spend(STEPS_PER_HOP * trace.hops.len())?;
            let goal = Some(cx.topology.subject(Node::Queue(*queue)));
            let may_arrive = trace.hops.iter().any(|hop| {
                hop.branch != Branch::Side && (hop.to == goal || matches!(hop.end, Some(End::Unknown | End::Truncated)))
            });
            if !may_arrive {
                return Ok(Some(OutOfHops { link, hop, barrier, start: way.start, queues: vec![*queue], witness }));
            }
        }
        Ok(None)
    }
}

struct OutOfHops {
    link: LinkId,
    hop: u32,
    barrier: Barrier,
    /// The exchange that the witness is published to.
    start: ExchangeId,
    /// The first is the one that the witness is meant for.
    queues: Vec<QueueId>,
    witness: Publish,
}

impl OutOfHops {
    /// Takes in another fault of the same upstream. The one that needs more hops speaks for both.
    fn absorb(&mut self, mut other: Self) {
        if other.hop > self.hop {
            std::mem::swap(self, &mut other);
        }
        self.queues.extend(other.queues);
    }
}

impl Violation for OutOfHops {
    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about_nodes(distinct(self.queues.iter().copied().map(Node::Queue)));
        blame.about_nodes([Node::Exchange(self.start)]);
        blame.at_upstream(cx.topology.federation[self.link].upstream, "max-hops");
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let federation = &cx.topology.federation;
        let why = match self.barrier {
            Barrier::OutOfHops => {
                format!("is hop {}, and its `max-hops` is {}", self.hop, federation[self.link].crossing.max_hops)
            }
            Barrier::BeenThere => "takes it to be coming back, since two clusters on its way have one name".into(),
        };
        format!(
            "a message with {} on {} does not reach {}: the link from upstream `{}` {why}",
            text::key(&self.witness.routing_key),
            cx.located(Node::Exchange(self.start)),
            cx.located(Node::Queue(self.queues[0])),
            federation.subject(self.link).name,
        )
    }

    fn help(&self, cx: &Context<'_>) -> String {
        if self.barrier == Barrier::BeenThere {
            return "Give each cluster a `cluster_name` of its own.".into();
        }
        let upstream = cx.topology.federation.subject(self.link).name;
        format!("Set `max-hops` of `{upstream}` to {}, or federate from the publisher's exchange directly.", self.hop)
    }

    fn witness(&self, _: &Context<'_>) -> Option<Publish> {
        Some(self.witness.clone())
    }
}
