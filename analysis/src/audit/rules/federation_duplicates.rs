//! One publish that reaches a queue more than once, with a federation link or a shovel between clusters on the way.

use crate::audit::rule::{Blame, Context, Findings, ROUTES_AND_SHOVELS, Rule, Violation};
use crate::budget::TooHard;
use crate::flow::Stepper;
use crate::flow::doubles::{Carrier, Doubles, Meeting};
use crate::routing::Feeders;
use crate::text::{self, Set, distinct};
use crate::topology::{ExchangeId, Node, QueueId};
use crate::trace::{Publish, Tracer};

pub(super) const RULE: Rule = Rule {
    id: "federation-duplicates",
    severity: "warning",
    summary: "One publish reaches a queue by two paths of links.",
    details: "A link only refuses a message that has used up `max-hops`, or that was federated from its own vhost. \
        Nothing notices two copies that meet. That happens in a mesh with `max-hops` above 1, in a diamond, beside \
        a shovel that takes the same way, and where a shovel brings the message back upstream. Shovels \
        between two clusters count as links.",
    fix: "Leave one path: set `max-hops` to 1 in a full mesh, or remove a link or the shovel.",
    needs: ROUTES_AND_SHOVELS,
    reports_absence: false,
    check,
};

/// A trace is a step of a search here, so it has a limit of its own.
const MOST_HOPS: usize = 10_000;
const STEPS_PER_HOP: usize = 20;

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    let mut starts = Vec::from_iter(topology.federation.links.iter().filter_map(|link| link.from.exchange()));
    for queue in topology.shovels.iter().filter(|shovel| shovel.crosses_clusters()).filter_map(|shovel| shovel.queue) {
        starts.extend(topology[queue].inbound.iter().map(|&binding| topology[binding].source));
    }
    if starts.is_empty() {
        return;
    }
    let entrances = Feeders::new(topology).leading_to(starts);
    let tracer = Tracer::new(topology);
    // Every exchange of a mesh has the same fault, so a path that shares a link with a known one is not told again.
    let mut blamed = Set::default();
    for exchange in cx.exchanges().filter(|id| entrances.contains(id) && topology[*id].takes_publishes()) {
        // The budget records a search that is too hard.
        let Ok(Some(duplicate)) = first_duplicate(cx, &tracer, exchange) else { continue };
        let is_new = duplicate.carriers.iter().all(|carrier| !blamed.contains(carrier));
        blamed.extend(duplicate.carriers.iter().copied());
        for &carrier in &duplicate.carriers {
            if let Carrier::Link(link) = carrier {
                let siblings = topology.federation.entering(topology.federation[link].to);
                blamed.extend(siblings.iter().copied().map(Carrier::Link));
            }
        }
        if is_new {
            found.report(&duplicate);
        }
    }
}

fn first_duplicate(cx: &Context<'_>, tracer: &Tracer<'_>, exchange: ExchangeId) -> Result<Option<Duplicate>, TooHard> {
    let budget = cx.budgets.at(Node::Exchange(exchange));
    let mut doubles = Doubles::from(Stepper::for_client(&cx.flow.router, cx.budgets), exchange);
    let mut tried = Set::default();
    loop {
        let meetings = doubles.next_meetings()?;
        if meetings.is_empty() {
            return Ok(None);
        }
        for Meeting { queue, key, headers, carriers } in meetings {
            let Some(mut witness) = cx.publish(exchange, &key) else { continue };
            witness.headers = headers.to_map();
            if !tried.insert((queue, key, headers)) {
                continue;
            }
            let Ok(facts) = tracer.facts(&witness, MOST_HOPS) else { continue };
            budget.spend(STEPS_PER_HOP * facts.len())?;
            let arrivals = facts.repeated_arrivals();
            if let Some(&copies) = arrivals.get(&queue) {
                let others = arrivals.into_keys().filter(|&other| other != queue).collect();
                let is_exact = !facts.truncated;
                return Ok(Some(Duplicate {
                    exchange,
                    queue,
                    copies,
                    is_exact,
                    others,
                    carriers: distinct(carriers),
                    witness,
                }));
            }
        }
    }
}

struct Duplicate {
    exchange: ExchangeId,
    queue: QueueId,
    copies: u64,
    /// False if there are more copies than a trace counts.
    is_exact: bool,
    /// The other queues that get the witness more than once.
    others: Vec<QueueId>,
    carriers: Vec<Carrier>,
    witness: Publish,
}

impl Violation for Duplicate {
    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about_nodes([Node::Exchange(self.exchange), Node::Queue(self.queue)]);
        blame.about_nodes(self.others.iter().copied().map(Node::Queue));
        for &carrier in self.carriers.iter().rev() {
            match carrier {
                Carrier::Link(link) => blame.at_upstream(cx.topology.federation[link].upstream, "max-hops"),
                Carrier::Shovel(shovel) => blame.about([cx.topology.shovels[shovel].entry.subject()]),
            };
        }
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let name = |carrier: &Carrier| match *carrier {
            Carrier::Link(link) => format!("upstream `{}`", cx.topology.federation.subject(link).name),
            Carrier::Shovel(shovel) => cx.topology.shovels[shovel].entry.subject().to_string(),
        };
        format!(
            "a message with {} on {} reaches {} {}{} times, by way of {}",
            text::key(&self.witness.routing_key),
            cx.located(Node::Exchange(self.exchange)),
            cx.located(Node::Queue(self.queue)),
            if self.is_exact { "" } else { "at least " },
            self.copies,
            distinct(self.carriers.iter().map(name)).join(", ")
        )
    }

    fn help(&self, _: &Context<'_>) -> String {
        if self.carriers.iter().all(|carrier| matches!(carrier, Carrier::Shovel(_))) {
            return "Leave these keys to one of the shovels.".into();
        }
        if self.carriers.iter().any(|carrier| matches!(carrier, Carrier::Shovel(_))) {
            return "Leave these keys to either the shovel or federation.".into();
        }
        "Leave one path: lower `max-hops`, which is 1 for a full mesh, or remove a link.".into()
    }

    fn witness(&self, _: &Context<'_>) -> Option<Publish> {
        Some(self.witness.clone())
    }
}
