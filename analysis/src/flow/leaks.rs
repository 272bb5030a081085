//! Dead letters and shovelled messages that reach no queue.

use super::spread::spread;
use super::{Evidence, Flow, MoveId, MoveKind, StageId};
use crate::keys::Example;
use crate::text::Map;
use crate::topology::{ExchangeId, Node, QueueId};
use crate::trace::{Loss, Publish};

#[derive(Debug, Clone)]
pub(crate) struct Leak {
    pub extent: Extent,
    /// The move by which a class with a lost key leaves its queue.
    pub exit: MoveId,
    pub key: String,
    pub witness: Publish,
    /// The exchanges that such a message passes.
    pub through: Vec<ExchangeId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Extent {
    Everything,
    /// Some of the keys that bindings let into the queue.
    SomeShown,
    /// Some keys or headers, where any may arrive.
    SomeSupposed,
}

#[derive(Clone, Default)]
pub(crate) struct Outcome {
    delivers_some: bool,
    needs_trace: bool,
    lost: Option<Lost>,
}

/// How much, an example key, and the exchanges that it passes.
type Lost = (Extent, String, Vec<ExchangeId>);

const MOST_TRACES: usize = 500;

/// Finds leaks. Many queues share a dead-letter exchange and key, so it remembers what it has worked out.
pub(crate) struct Leaks<'a> {
    flow: &'a Flow<'a>,
    pub outcomes: Map<StageId, Outcome>,
    traces: usize,
    /// Some set of keys was too hard to decide.
    pub truncated: bool,
}

impl<'a> Leaks<'a> {
    pub fn new(flow: &'a Flow<'a>) -> Self {
        Self { flow, outcomes: Map::default(), traces: 0, truncated: false }
    }

    pub fn of(&mut self, queue: QueueId) -> Option<Leak> {
        self.by(queue, MoveKind::DeadLetter(queue))
    }

    /// The worst leak among the messages that leave a queue in one way.
    pub fn by(&mut self, queue: QueueId, kind: MoveKind) -> Option<Leak> {
        let (flow, mut delivers_some, mut worst) = (self.flow, self.flow.truncated, None::<Leak>);
        let exits = flow.stages_in(queue).iter().flat_map(|&stage| flow.stages[stage].moves());
        for exit in exits.filter(|&id| flow.moves[id].kind == kind && flow.class_of(id).evidence != Evidence::Supposed)
        {
            let outcome = self.outcome(flow.moves[exit].to);
            delivers_some |= outcome.delivers_some;
            let is_worse = |(extent, ..): &Lost| worst.as_ref().is_none_or(|worst| *extent < worst.extent);
            let Some((extent, key, through)) = outcome.lost.filter(is_worse) else { continue };
            // The cycle rule may keep every such message from ever getting here.
            let witness = flow.witness(&[exit], Some(&key), false);
            let witness = witness.filter(|witness| !outcome.needs_trace || self.is_lost(witness, &through));
            worst = witness.map(|witness| Leak { extent, exit, key, through, witness }).or(worst);
        }
        worst.map(|leak| if delivers_some { leak } else { Leak { extent: Extent::Everything, ..leak } })
    }

    fn is_lost(&mut self, witness: &Publish, through: &[ExchangeId]) -> bool {
        let topology = self.flow.topology;
        self.traces += 1;
        self.truncated |= self.traces > MOST_TRACES;
        let is_here = |loss: &Loss| {
            through.iter().any(|&id| (topology[id].vhost(), topology[id].name()) == (&loss.vhost, &loss.at))
        };
        self.traces <= MOST_TRACES && topology.trace(witness).is_ok_and(|trace| trace.drops.iter().any(is_here))
    }

    fn outcome(&mut self, stage: StageId) -> Outcome {
        let (flow, class) = (self.flow, self.flow.class_at(stage));
        let (Node::Exchange(exchange), false) = (flow.stages[stage].at, flow.stages[stage].plainly_delivered) else {
            return Outcome { delivers_some: true, ..Outcome::default() };
        };
        let work_out = || {
            let mut spread = spread(&flow.router, exchange, class, false);
            let delivers_some = !spread.reaches_nothing();
            let header_would_help = spread.arrivals.iter().any(|(_, arrived)| arrived.headers != class.headers);
            // A class does not know why it died, so only a trace can tell whether such a binding takes it.
            let needs_trace = spread.reads_deaths;
            spread.arrivals.retain(|(_, arrived)| !needs_trace || arrived.evidence != Evidence::Supposed);
            let examples = spread
                .lost(class)
                .map_or(vec![Example::Undecided], |lost| lost.iter().map(|keys| keys.example()).collect());
            self.truncated |= examples.contains(&Example::Undecided);
            let is_shown = (class.evidence == Evidence::Shown || needs_trace) && !header_would_help;
            let extent = if is_shown { Extent::SomeShown } else { Extent::SomeSupposed };
            let lost = examples.into_iter().find_map(Example::key).map(|key| (extent, key, spread.entered));
            Outcome { delivers_some, needs_trace, lost }
        };
        self.outcomes.entry(stage).or_insert_with(work_out).clone()
    }
}
