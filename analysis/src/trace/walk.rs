//! The depth-first walk over all copies of a message, and how it tells that a copy is nothing new.

use lagomorph_core::rules::Death;

use super::facts::{Deletion, Ending, Facts, Obstacle, Place, Step, StepId, Why};
use super::history::{Deaths, History};
use super::merging::Merging;
use super::message::Message;
use super::premise::Premise;
use super::report::Branch;
use crate::routing::Router;
use crate::text::Map;
use crate::topology::{LinkId, Node, QueueId, ShovelId, Topology};

/// How much of a message's future a walk follows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    /// Also what would happen if a consumer rejected it, or a queue were full.
    SideBranches,
    EveryCopy,
    /// One copy for each queue, whichever queues the others have died in.
    OneCopyEach,
}

/// One copy of the message, with its past.
#[derive(Clone)]
pub(super) struct Parcel {
    pub message: Message,
    pub history: History,
    pub sender: Sender,
    /// How many queues it has been in.
    pub depth: usize,
}

/// Who handed a copy on last.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sender {
    Client,
    DeadLetter(QueueId),
    /// A shovel, or a federation link between queues. With its source, unless it does not wait for confirms.
    Shovel(Option<QueueId>),
    /// A shovel that has an AMQP 1.0 end, and awaits confirms before this queue lets the copy go.
    OverAmqp10(ShovelId, QueueId),
    /// A federation link between exchanges.
    Link {
        awaits_confirms: bool,
    },
}

/// Something that is still to happen to a copy in a queue.
#[derive(Clone)]
pub(super) struct Task {
    pub work: Work,
    pub queue: QueueId,
    /// The copy's arrival in the queue.
    pub arrival: StepId,
    pub parcel: Parcel,
}

#[derive(Clone, Copy)]
pub(super) enum Work {
    /// Find out how it leaves the queue.
    Hold,
    Die(Death, Branch),
    Shovel(ShovelId, Branch),
    Pull(LinkId, Branch),
}

/// All that decides the future of a copy in a queue.
#[derive(PartialEq, Eq, Hash)]
struct State {
    queue: QueueId,
    message: Message,
    history: u128,
    branch: Branch,
}

/// When a copy was first in some state.
#[derive(Clone, Copy)]
struct Visit {
    arrival: StepId,
    depth: usize,
}

pub(super) struct Walk<'w, 'a> {
    pub topology: &'a Topology,
    pub router: &'w Router<'a>,
    pub premise: &'w Premise,
    pub detail: Detail,
    pub facts: Facts<'a>,
    /// A stack, so the last is done first.
    pub tasks: Vec<Task>,
    pub deaths: Deaths,
    pub merging: Merging,
    most_steps: usize,
    reads_deaths: bool,
    /// The steps by which the present copy entered each queue on its way.
    way: Vec<StepId>,
    seen: Map<State, Visit>,
}

impl<'w, 'a> Walk<'w, 'a> {
    pub fn new(
        router: &'w Router<'a>,
        premise: &'w Premise,
        detail: Detail,
        most_steps: usize,
        reads_deaths: bool,
    ) -> Self {
        Self {
            topology: router.topology,
            router,
            premise,
            detail,
            facts: Facts::default(),
            tasks: Vec::new(),
            deaths: Deaths::default(),
            merging: Merging::default(),
            most_steps,
            reads_deaths,
            way: Vec::new(),
            seen: Map::default(),
        }
    }

    pub fn run(mut self) -> Facts<'a> {
        let Premise { exchange, message, kept_key, .. } = self.premise;
        self.facts.steps.push(Step {
            parent: None,
            to: Place::Object(Node::Exchange(*exchange)),
            why: Why::Published,
            key: message.key().clone(),
            branch: Branch::Certain,
            is_delivery: false,
            ending: None,
        });
        let parcel = Parcel { message: message.clone(), history: History::default(), sender: Sender::Client, depth: 0 };
        match kept_key {
            Some(key) => self.slip_in(0, *exchange, parcel, key),
            None => self.publish(0, *exchange, parcel),
        }
        while let Some(task) = self.tasks.pop() {
            self.perform(&task);
        }
        self.facts.is_merged = self.detail == Detail::OneCopyEach;
        self.facts.truncated |= self.facts.is_merged && !self.merging.loses_nothing();
        self.facts
    }

    fn perform(&mut self, task: &Task) {
        self.deaths.rewind(task.parcel.history);
        self.way.truncate(task.parcel.depth);
        match task.work {
            Work::Hold => match self.repetition(task) {
                Some(ending) => self.end(task.arrival, ending),
                None => {
                    self.way.push(task.arrival);
                    self.hold(task);
                }
            },
            _ if self.is_spent() => self.end(task.arrival, Ending::Truncated),
            Work::Die(death, branch) => {
                self.merging.died(task.queue, &task.parcel.message, death);
                self.die(task, death, branch);
            }
            Work::Shovel(shovel, branch) => {
                self.merging.shovelled();
                self.shovel(task, shovel, branch);
            }
            Work::Pull(link, branch) => {
                self.merging.shovelled();
                self.pull(task, link, branch);
            }
        }
    }

    /// How the copy's way ends, if it or another copy has been in this very state before.
    fn repetition(&mut self, task: &Task) -> Option<Ending<'a>> {
        let Parcel { message, history, depth, .. } = &task.parcel;
        // Facts that no route reads would only put off seeing a loop.
        let mut message = message.clone();
        if !self.reads_deaths {
            message.deaths = None;
            message.came_through = message.came_through.filter(|_| self.router.republishes);
        }
        let history = if self.detail == Detail::OneCopyEach { 0 } else { history.digest };
        let state = State { queue: task.queue, message, history, branch: self.branch(task.arrival) };
        let first = *self.seen.entry(state).or_insert(Visit { arrival: task.arrival, depth: *depth });
        if first.arrival == task.arrival {
            return None;
        }
        let is_on_own_way = self.way.get(first.depth) == Some(&first.arrival);
        Some(if is_on_own_way { Ending::Loops } else { Ending::Repeats(first.arrival) })
    }

    /// Whether the walk has as many steps as it may. From then on it counts as truncated.
    pub fn is_spent(&mut self) -> bool {
        self.facts.truncated |= self.facts.steps.len() >= self.most_steps;
        self.facts.truncated
    }

    pub fn step(&mut self, parent: StepId, to: Place, why: Why, message: &Message, branch: Branch) -> StepId {
        let key = message.key().clone();
        self.facts.steps.push(Step { parent: Some(parent), to, why, key, branch, is_delivery: false, ending: None });
        self.facts.steps.len() - 1
    }

    /// Ends a copy's way with the object that it has come to by `step`.
    pub fn delete(&mut self, step: StepId, object: Node, deletion: Deletion, message: &Message, branch: Branch) {
        let last = self.step(step, Place::Nowhere, Why::Deleted(object, deletion), message, branch);
        self.end(last, Ending::Lost { obstacle: Obstacle::Deleted(object), at: object });
    }

    pub fn branch(&self, step: StepId) -> Branch {
        self.facts.steps[step].branch
    }

    pub fn end(&mut self, step: StepId, ending: Ending<'a>) {
        self.facts.steps[step].ending = Some(ending);
    }
}
