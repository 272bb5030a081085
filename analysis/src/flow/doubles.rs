//! Messages that may come to one queue twice, over federation links and shovels.
//!
//! One publish gives a queue one copy. But every link and every shovel publishes anew, so each is a *leg* of the
//! message's way, and two legs that reach a queue with the same message give it two.

use std::collections::VecDeque;

use lagomorph_core::model::Fields;

use super::class::Class;
use super::spread::Arrived;
use super::step::Stepper;
use crate::budget::{Budget, TooHard};
use crate::keys::Keys;
use crate::routing::Handover;
use crate::text::{Groups, Map};
use crate::topology::{ExchangeId, LinkId, Node, QueueId, ShovelId, Topology};

/// What it costs to start a leg.
const STEPS_PER_LEG: usize = 32;

/// A message for which two legs meet. Only a trace can confirm it, since headers and hashes are taken at their best.
pub(crate) struct Meeting {
    pub queue: QueueId,
    pub key: String,
    pub headers: Fields,
    /// The links and the shovels on either way.
    pub carriers: Vec<Carrier>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Carrier {
    Link(LinkId),
    Shovel(ShovelId),
}

impl Carrier {
    /// A shovel within one cluster is that team's own plumbing, and so is not a link between brokers.
    fn is_a_link(self, topology: &Topology) -> bool {
        match self {
            Self::Link(_) => true,
            Self::Shovel(shovel) => topology.shovels[shovel].crosses_clusters(),
        }
    }
}

struct Leg {
    /// The links and the shovels that lead to it, in order. No two legs have the same.
    carriers: Vec<Carrier>,
    start: Node,
    batches: Vec<Batch>,
}

#[derive(Clone)]
struct Batch {
    class: Class,
    /// The keys that the client published with, if a shovel has replaced them.
    first_keys: Option<Keys>,
}

/// What one leg has brought to a queue.
struct Delivery {
    leg: usize,
    first_keys: Keys,
    headers: Fields,
}

/// Follows all that a client may publish to one exchange, the shortest ways first.
pub(crate) struct Doubles<'a> {
    stepper: Stepper<'a>,
    budget: &'a Budget,
    pending: VecDeque<Leg>,
    /// The carriers of each leg that has been followed.
    followed: Vec<Vec<Carrier>>,
    deliveries: Map<QueueId, Vec<Delivery>>,
}

impl<'a> Doubles<'a> {
    pub fn from(stepper: Stepper<'a>, exchange: ExchangeId) -> Self {
        let start = Node::Exchange(exchange);
        let batch = Batch { class: Class { came_through: Some(exchange), ..Class::any() }, first_keys: None };
        let pending = VecDeque::from([Leg { carriers: Vec::new(), start, batches: vec![batch] }]);
        Self { stepper, budget: stepper.budgets.at(start), pending, followed: Vec::new(), deliveries: Map::default() }
    }

    /// The meetings of the next leg that has any. There are none once every leg has been followed.
    pub fn next_meetings(&mut self) -> Result<Vec<Meeting>, TooHard> {
        let mut meetings = Vec::new();
        while meetings.is_empty()
            && let Some(leg) = self.pending.pop_front()
        {
            self.budget.spend(STEPS_PER_LEG + leg.carriers.len())?;
            self.followed.push(leg.carriers.clone());
            self.follow(&leg, &mut meetings)?;
        }
        Ok(meetings)
    }

    fn follow(&mut self, leg: &Leg, meetings: &mut Vec<Meeting>) -> Result<(), TooHard> {
        let topology = self.stepper.router.topology;
        let mut onward: Groups<(Carrier, Node), Batch> = Groups::default();
        for Batch { class, first_keys } in merged(&leg.batches) {
            let (arrivals, carried) = match leg.start {
                Node::Queue(queue) => (vec![Arrived { at: queue, class }], Vec::new()),
                Node::Exchange(exchange) => {
                    let spread = self.stepper.spread_up_to_links(exchange, &class);
                    (spread.arrivals, spread.carried)
                }
            };
            for Arrived { at: link, class } in carried {
                let batch = Batch { class, first_keys: first_keys.clone() };
                onward.entry((Carrier::Link(link), topology.federation[link].to)).or_default().push(batch);
            }
            for Arrived { at: queue, class } in arrivals {
                let batch = Batch { class, first_keys: first_keys.clone() };
                meetings.extend(self.deliver(queue, &batch)?);
                // A second lap through one shovel shows nothing that the first does not.
                for &id in
                    topology[queue].fed_shovels().iter().filter(|&&id| !leg.carriers.contains(&Carrier::Shovel(id)))
                {
                    if let Some((start, batch)) = self.shovelled(id, batch.clone()) {
                        onward.entry((Carrier::Shovel(id), start)).or_default().push(batch);
                    }
                }
            }
        }
        for ((carrier, start), batches) in onward {
            let carriers = leg.carriers.iter().copied().chain([carrier]).collect();
            self.pending.push_back(Leg { carriers, start, batches });
        }
        Ok(())
    }

    /// Where a shovel hands a batch on, and as what.
    fn shovelled(&self, shovel: ShovelId, mut batch: Batch) -> Option<(Node, Batch)> {
        match self.stepper.router.topology.handover_of_many(shovel, batch.class.came_through) {
            Handover::Enqueue(queue) => Some((Node::Queue(queue), batch)),
            Handover::Publish(exchange, key) => {
                batch.class.came_through = Some(exchange);
                if let Some(key) = key {
                    let replaced = std::mem::replace(&mut batch.class.keys, Keys::exact(key.clone()));
                    batch.first_keys.get_or_insert(replaced);
                }
                Some((Node::Exchange(exchange), batch))
            }
            _ => None,
        }
    }

    /// Records what the present leg brings to a queue, and says where that meets an earlier leg.
    fn deliver(&mut self, queue: QueueId, batch: &Batch) -> Result<Option<Meeting>, TooHard> {
        let leg = self.followed.len() - 1;
        let first_keys = batch.first_keys.as_ref().unwrap_or(&batch.class.keys).clone();
        let headers = batch.class.headers.clone();
        let deliveries = self.deliveries.entry(queue).or_default();
        let mut meeting = None;
        for earlier in deliveries.iter().take_while(|earlier| earlier.leg != leg) {
            self.budget.spend(1)?;
            let carriers = [&self.followed[earlier.leg][..], &self.followed[leg]].concat();
            if carriers.iter().any(|carrier| carrier.is_a_link(self.stepper.router.topology))
                && let Some(key) = earlier.first_keys.intersection(&first_keys, self.budget)?.example(self.budget)?
            {
                let both = earlier.headers.iter().chain(headers.iter());
                let headers = both.map(|(name, value)| (name.clone(), value.clone())).collect();
                meeting = Some(Meeting { queue, key, headers, carriers });
                break;
            }
        }
        deliveries.push(Delivery { leg, first_keys, headers });
        Ok(meeting)
    }
}

/// Joins the batches that differ only in their keys, so that a link with many bindings is followed once.
fn merged(batches: &[Batch]) -> Vec<Batch> {
    let mut by_kind: Groups<(Class, &Option<Keys>), Keys> = Groups::default();
    for Batch { class, first_keys } in batches {
        by_kind.entry((class.with_keys(Keys::All), first_keys)).or_default().push(class.keys.clone());
    }
    let join = |((kind, first_keys), keys): ((Class, &Option<Keys>), _)| Batch {
        class: kind.with_keys(Keys::any_of(keys)),
        first_keys: first_keys.clone(),
    };
    by_kind.into_iter().map(join).collect()
}
