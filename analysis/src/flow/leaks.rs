//! Dead letters and shovelled messages that no queue takes.

use super::class::{Class, Evidence, Sender};
use super::delays::{Delay, Delays};
use super::graph::Flow;
use super::spread::Spread;
use super::stage::{MoveId, MoveKind, StageId};
use super::step::{HeaderGuesses, Stepper};
use crate::budget::TooHard;
use crate::keys::Keys;
use crate::routing::Budgets;
use crate::text::Map;
use crate::topology::{ExchangeId, ExchangeKind, Node, QueueId};
use crate::trace::{Publish, Tracer};

/// A trace is a step of a search here, so it has a limit of its own.
const MOST_HOPS: usize = 10_000;
const STEPS_PER_HOP: usize = 100;

#[derive(Debug, Clone)]
pub(crate) struct Leak {
    pub extent: Extent,
    /// The move by which a class with a lost key leaves its queue.
    pub exit: MoveId,
    pub key: String,
    pub witness: Publish,
    /// The exchanges that such a message passes.
    pub through: Vec<ExchangeId>,
    /// A queue that it is routed to, and that refuses every message. `None` if it is routed nowhere.
    pub refused_by: Option<QueueId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Extent {
    Everything,
    /// Some of the keys that bindings let into the queue.
    SomeShown,
    /// Some keys or headers, where any may arrive.
    SomeSupposed,
}

/// What becomes of the messages that are sent to one stage of an exchange.
#[derive(Clone)]
struct Outcome {
    /// The keys that reach a queue with no further header.
    kept: Keys,
    /// Those, and the keys that do so with one.
    routable: Keys,
    /// The extent of a loss that spares some keys.
    extent: Extent,
    /// A class does not know why it died, so only a trace can tell whether a binding on that takes it.
    needs_trace: bool,
}

/// What is known so far about the messages that leave one queue.
struct Search {
    /// Whether any of them reaches a queue, or may.
    delivers_some: bool,
    worst: Option<Leak>,
}

/// Finds the leaks of one flow. Many queues share a dead-letter exchange, so it remembers what it has worked out.
#[derive(Default)]
pub(crate) struct Leaks<'a> {
    outcomes: Map<StageId, Outcome>,
    delays: Delays,
    tracer: Option<Tracer<'a>>,
}

impl Flow<'_> {
    /// For each queue, whether its dead letters may leak. One pass tells that for all of them, and few can.
    pub fn may_leak_dead_letters(&self) -> Vec<bool> {
        let mut may_leak = vec![false; self.topology.queues.len()];
        for own in &self.moves {
            if let Some(queue) = own.death() {
                may_leak[queue.0 as usize] |= self.stages[own.to].may_lose;
            }
        }
        may_leak
    }
}

impl<'a> Leaks<'a> {
    /// The worst leak among the messages that leave a queue in one way. The budget records one that is too hard to tell.
    pub fn of(&mut self, flow: &Flow<'a>, queue: QueueId, kind: MoveKind, budgets: &Budgets) -> Option<Leak> {
        let exits = flow.stages_in(queue).iter().flat_map(|&stage| flow.moves_from(stage)).copied();
        let exits = exits.filter(|&id| flow.moves[id].kind == kind && !flow.kind_of(id).is_supposed());
        let mut search = Search { delivers_some: false, worst: None };
        for exit in exits {
            // The keys that were not followed may all arrive, unless the route gives them one key.
            search.delivers_some |= flow.is_cut_short_at(Node::Queue(queue)) && !flow.moves[exit].replaces_key;
            if self.look_at(flow, exit, &mut search, budgets).is_err() {
                search.delivers_some = true;
            }
        }
        let leak = search.worst?;
        Some(if search.delivers_some { leak } else { Leak { extent: Extent::Everything, ..leak } })
    }

    /// Adds to the search what becomes of the messages that make one move.
    fn look_at(
        &mut self,
        flow: &Flow<'a>,
        exit: MoveId,
        search: &mut Search,
        budgets: &Budgets,
    ) -> Result<(), TooHard> {
        let stage = flow.moves[exit].to;
        let Some(exchange) = flow.stages[stage].at.exchange().filter(|_| flow.stages[stage].may_lose) else {
            search.delivers_some = true;
            return Ok(());
        };
        let budget = budgets.at(flow.start(exit));
        let delay = flow.moves[exit].death().and_then(|queue| self.delays.of(&flow.router, queue));
        let mut keys = flow.keys_after(exit, budget)?;
        // The outcome speaks only of the keys that were followed into the exchange, and the others may all arrive.
        if flow.stages[stage].has_many_keys && flow.is_cut_short_at(Node::Exchange(exchange)) {
            search.delivers_some = true;
            keys = keys.intersection(&flow.keys_at(stage), budget)?;
        }
        if let Some(Delay::Rung { stranded }) = &delay {
            search.delivers_some = true;
            keys = keys.intersection(stranded, budget)?;
            if keys.is_nothing() {
                return Ok(());
            }
        }
        let outcome = self.outcomes.entry(stage).or_insert_with(|| outcome(flow, stage, exchange, budgets)).clone();
        let extent = if matches!(delay, Some(Delay::Plain)) { Extent::SomeSupposed } else { outcome.extent };
        let lost = keys.difference(&outcome.kept, budget)?;
        if !search.delivers_some {
            search.delivers_some = lost.is_nothing() || !keys.intersection(&outcome.routable, budget)?.is_nothing();
        }
        if search.worst.as_ref().is_some_and(|worst| worst.extent <= extent) {
            return Ok(());
        }

        let Some(key) = lost.example(budget)? else { return Ok(()) };
        // The cycle rule may keep every such message from ever getting here.
        let Some(witness) = flow.witness(&[exit], Some(&key), false, budgets) else { return Ok(()) };
        let one_message = flow.kind_at(stage).with_keys(Keys::exact(key.as_str().into()));
        let mut spread = spread(flow, exchange, &one_message, budgets);
        spread.arrivals.retain(|arrived| arrived.class.headers == one_message.headers);
        let refused_by = spread.drop_refused(flow.topology);
        let leak = Leak { extent, exit, key, witness, through: spread.entered, refused_by };
        if !leak.through.is_empty() && (!outcome.needs_trace || self.is_lost(flow, &leak, budgets)?) {
            search.worst = Some(leak);
        }
        Ok(())
    }

    /// Whether a trace of the witness shows the loss.
    fn is_lost(&mut self, flow: &Flow<'a>, leak: &Leak, budgets: &Budgets) -> Result<bool, TooHard> {
        let topology = flow.topology;
        let budget = budgets.at(flow.start(leak.exit));
        budget.spend(STEPS_PER_HOP)?;
        let tracer = self.tracer.get_or_insert_with(|| Tracer::new(topology));
        let Ok(facts) = tracer.facts(&leak.witness, MOST_HOPS) else { return Ok(false) };
        budget.spend(STEPS_PER_HOP * facts.len())?;
        let is_lost = facts.loses_at(|node| match node {
            Node::Exchange(id) => leak.through.contains(&id),
            Node::Queue(id) => leak.refused_by == Some(id),
        });
        let is_of_a_shovel = matches!(flow.moves[leak.exit].kind, MoveKind::Shovel(_));
        let is_lost = is_lost || (is_of_a_shovel && facts.is_returned_by(|id| leak.through.contains(&id)));
        if !is_lost && facts.truncated { Err(budget.give_up()) } else { Ok(is_lost) }
    }
}

fn outcome(flow: &Flow<'_>, stage: StageId, exchange: ExchangeId, budgets: &Budgets) -> Outcome {
    let class = flow.class_at(stage);
    let mut spread = spread(flow, exchange, &class, budgets);
    // A shovel keeps what a queue refuses, and tries again.
    if flow.stages[stage].sender == Some(Sender::DeadLetter) {
        spread.drop_refused(flow.topology);
    }
    let arrived = || spread.arrivals.iter().map(|arrived| &arrived.class);
    let routable = Keys::any_of(arrived().map(|arrived| &arrived.keys).chain(&spread.escaped).cloned());
    let header_would_help = arrived().any(|arrived: &Class| arrived.headers != class.headers);
    let needs_trace = spread.reads_deaths;
    spread.arrivals.retain(|arrived| !needs_trace || !arrived.class.is_supposed());
    let is_shown = (class.evidence == Evidence::Shown || needs_trace) && !header_would_help;
    let extent = if is_shown { Extent::SomeShown } else { Extent::SomeSupposed };
    Outcome { kept: spread.kept_keys(&class.headers), routable, extent, needs_trace }
}

/// Follows a class from an exchange.
///
/// It is enough to know of one header that would get a message through, so all are supposed only if a few lead nowhere.
fn spread(flow: &Flow<'_>, exchange: ExchangeId, class: &Class, budgets: &Budgets) -> Spread {
    let thorough = Stepper::for_broker(&flow.router, budgets);
    let spread = Stepper { guesses: HeaderGuesses::Few, ..thorough }.spread(exchange, class);
    let reads_headers = spread.entered.iter().any(|&id| flow.topology[id].kind == ExchangeKind::Headers);
    if reads_headers && spread.reaches_nothing() { thorough.spread(exchange, class) } else { spread }
}
