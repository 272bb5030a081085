//! The queues to which shovels and federation take the messages of one queue.

use std::collections::VecDeque;
use std::sync::Arc;

use super::caveat::Caveat;
use crate::budget::{Budget, TooHard};
use crate::flow::{Class, Consumers, Flow, Pull, Sender};
use crate::keys::Keys;
use crate::routing::{Budgets, Handover, Router};
use crate::text::{Map, Set};
use crate::topology::{ExchangeId, Node, QueueId};

const STEPS_PER_STOP: usize = 10;

/// Follows messages from queue to queue. Unlike a flow, it leaves out dead letters.
pub(super) struct Onward<'s, 'a> {
    router: &'s Arc<Router<'a>>,
    budgets: &'s Budgets,
    budget: &'s Budget,
    pending: VecDeque<Held>,
    /// The queues that the messages get into, with the nearest first. Some come twice.
    pub reached: Vec<QueueId>,
    /// The places where the messages could not be followed.
    pub unknown: Vec<Caveat>,
}

/// Some messages in a queue.
struct Held {
    queue: QueueId,
    class: Class,
}

impl<'s, 'a> Onward<'s, 'a> {
    pub fn new(router: &'s Arc<Router<'a>>, budgets: &'s Budgets, budget: &'s Budget) -> Self {
        Self { router, budgets, budget, pending: VecDeque::new(), reached: Vec::new(), unknown: Vec::new() }
    }

    /// Follows these messages out of a queue. What it has found stays, even if it gives up.
    pub fn follow(&mut self, start: QueueId, classes: Vec<Class>) -> Result<(), TooHard> {
        self.pending.extend(classes.into_iter().map(|class| Held { queue: start, class }));
        let mut seen: Map<(QueueId, Class), Keys> = Map::default();
        while let Some(Held { queue, class }) = self.pending.pop_front() {
            self.budget.spend(STEPS_PER_STOP)?;
            let known = seen.entry((queue, class.kind())).or_default();
            let new = class.keys.parts_beyond(known, self.budget)?;
            if new.is_nothing() {
                continue;
            }
            *known = Keys::any_of([known.clone(), new.clone()]);
            if queue != start {
                self.reached.push(queue);
            }
            self.leave(queue, &class.with_keys(new))?;
        }
        Ok(())
    }

    fn leave(&mut self, id: QueueId, class: &Class) -> Result<(), TooHard> {
        let topology = self.router.topology;
        let queue = &topology[id];
        if queue.feeds_federation {
            self.unknown.push(Caveat::BlindSpot(queue.subject()));
        }
        for Pull { to, .. } in Consumers::Any.pulls(topology, id, class) {
            // A link between queues publishes by the name of its downstream.
            let class = Class { came_through: None, ..class.with_keys(Keys::exact(topology[to].name().into())) };
            self.pending.push_back(Held { queue: to, class });
        }
        for &shovel in queue.fed_shovels() {
            match topology.handover_of_many(shovel, class.came_through) {
                Handover::Publish(exchange, None) => self.publish(exchange, class)?,
                Handover::Publish(exchange, Some(key)) => {
                    self.publish(exchange, &class.with_keys(Keys::exact(key.clone())))?;
                }
                Handover::Enqueue(to) => self.pending.push_back(Held { queue: to, class: class.clone() }),
                Handover::Leaves(_) | Handover::Unknown(_) => self.unknown.push(Caveat::BlindSpot(queue.subject())),
                Handover::Stalls(_) => {}
            }
        }
        Ok(())
    }

    /// Takes messages from an exchange as far as the first queues.
    fn publish(&mut self, exchange: ExchangeId, class: &Class) -> Result<(), TooHard> {
        let (flow, _) = Flow::assumed(self.router, &[exchange], class, self.budgets);
        let routing = flow.stages.iter().filter(|stage| stage.sender == Some(Sender::Assumed));
        let passed = Set::from_iter(routing.map(|stage| stage.at));
        let opaque = flow.blind_spots.iter().filter(|node| passed.contains(*node));
        self.unknown.extend(opaque.map(|&node| Caveat::BlindSpot(flow.topology.subject(node))));

        for id in flow.each_move() {
            let is_of_this_publish = flow.stages[flow.moves[id].from].sender == Some(Sender::Assumed);
            if is_of_this_publish && let Node::Queue(queue) = flow.end(id) {
                let class = flow.kind_of(id).with_keys(flow.keys_after(id, self.budget)?);
                self.pending.push_back(Held { queue, class });
            }
        }
        if flow.is_cut_short() { Err(TooHard) } else { Ok(()) }
    }
}
