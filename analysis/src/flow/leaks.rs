//! Dead letters that reach no queue.

use super::spread::spread;
use super::{Evidence, Flow, MoveId, StageId};
use crate::keys::Example;
use crate::text::Map;
use crate::topology::{ExchangeId, Node, QueueId};
use crate::trace::Publish;

#[derive(Debug, Clone)]
pub(crate) struct Leak {
    pub extent: Extent,
    /// The dead-lettering of a class with a lost key.
    pub death: MoveId,
    pub key: String,
    pub witness: Publish,
    /// The exchanges that such a dead letter passes, of which the first is the dead-letter exchange.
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
struct Outcome {
    delivers_some: bool,
    lost: Option<(Extent, String, Vec<ExchangeId>)>,
}

/// Finds leaks. Many queues share a dead-letter exchange and key, so it remembers what it has worked out.
pub(crate) struct Leaks<'a> {
    flow: &'a Flow<'a>,
    outcomes: Map<StageId, Outcome>,
    /// Some set of keys was too hard to decide.
    pub truncated: bool,
}

impl<'a> Leaks<'a> {
    pub fn new(flow: &'a Flow<'a>) -> Self {
        Self { flow, outcomes: Map::default(), truncated: false }
    }

    pub fn of(&mut self, queue: QueueId) -> Option<Leak> {
        let (flow, mut delivers_some, mut worst) = (self.flow, self.flow.truncated, None::<Leak>);
        let deaths = flow.stages_in(queue).iter().filter_map(|&stage| flow.dead_letter_move(stage));
        for death in deaths.filter(|&death| flow.class_of(death).evidence != Evidence::Supposed) {
            let outcome = self.outcome(flow.moves[death].to);
            delivers_some |= outcome.delivers_some;
            if let Some((extent, key, through)) =
                outcome.lost.filter(|(extent, ..)| worst.as_ref().is_none_or(|worst| *extent < worst.extent))
            {
                // The cycle rule may keep every such message from ever getting here.
                let witness = flow.witness(&[death], Some(&key), false);
                worst = witness.map(|witness| Leak { extent, death, key, through, witness }).or(worst);
            }
        }
        worst.map(|leak| if delivers_some { leak } else { Leak { extent: Extent::Everything, ..leak } })
    }

    fn outcome(&mut self, stage: StageId) -> Outcome {
        let (flow, class) = (self.flow, self.flow.class_at(stage));
        let (Node::Exchange(exchange), false) = (flow.stages[stage].at, flow.stages[stage].plainly_delivered) else {
            return Outcome { delivers_some: true, lost: None };
        };
        let work_out = || {
            let spread = spread(&flow.router, exchange, class, false);
            let examples = spread
                .lost(class)
                .map_or(vec![Example::Undecided], |lost| lost.iter().map(|keys| keys.example()).collect());
            self.truncated |= examples.contains(&Example::Undecided);
            let header_would_help = spread.arrivals.iter().any(|(_, arrived)| arrived.headers != class.headers);
            let extent = if class.evidence == Evidence::Shown && !header_would_help {
                Extent::SomeShown
            } else {
                Extent::SomeSupposed
            };
            let delivers_some = !spread.reaches_nothing();
            Outcome {
                delivers_some,
                lost: examples.into_iter().find_map(Example::key).map(|key| (extent, key, spread.entered)),
            }
        };
        self.outcomes.entry(stage).or_insert_with(work_out).clone()
    }
}
