//! Takes a copy into a queue and out again. What the queue does is for its `Behaviour` to say.

use lagomorph_core::rules::amqp10::Conversion;
use lagomorph_core::rules::{self, Admission, Consumer, Death};

use super::exchanges::{Arrival, Routed};
use super::facts::{Deletion, Ending, Obstacle, Place, StepId, Unknown, Why};
use super::message::Message;
use super::report::Branch;
use super::walk::{Detail, Parcel, Sender, Task, Walk, Work};
use crate::routing::{Handover, Hitch};
use crate::text::Name;
use crate::topology::{ExchangeId, Node, Presence, QueueId, ShovelId, Side};

impl Walk<'_, '_> {
    /// Routes a copy that has reached an exchange by `step`, and gives the queues theirs.
    pub(super) fn publish(&mut self, step: StepId, exchange: ExchangeId, mut parcel: Parcel) {
        parcel.message.came_through = Some(exchange);
        let routed = self.route(step, exchange, &parcel.message);
        if let Some(dead_end) = routed.fatal_dead_end(exchange) {
            // A publish is confirmed even if it reaches no queue, except over AMQP 1.0 and for an at-least-once dead letter.
            let keeper = self.keeper(parcel.sender).filter(|_| match parcel.sender {
                Sender::OverAmqp10(shovel, _) => self.topology.shovels[shovel].keeps_unroutable(),
                sender => matches!(sender, Sender::DeadLetter(_)),
            });
            self.turn_back(dead_end.step, Node::Exchange(dead_end.exchange), dead_end.obstacle.clone(), keeper);
        }
        self.enqueue(exchange, &routed, &parcel);
        self.cross_links(routed, &parcel);
    }

    /// Gives the same queues a copy that has another key, and has come through no exchange of the topology.
    pub(super) fn slip_in(&mut self, step: StepId, exchange: ExchangeId, parcel: Parcel, key: &Name) {
        let routed = self.route(step, exchange, &parcel.message);
        self.enqueue(exchange, &routed, &Parcel { message: parcel.message.rekeyed(Some(key)), ..parcel });
    }

    pub(super) fn enqueue(&mut self, exchange: ExchangeId, routed: &Routed, parcel: &Parcel) {
        let keeper = self.keeper(parcel.sender);
        // One queue that takes a dead letter is enough for its source to let it go.
        let in_vain = keeper.map(|_| routed.in_vain(exchange, |queue| !self.closes_cycle(queue, parcel)));
        // Tasks are done last to first.
        for &Arrival { queue, step } in routed.arrivals.iter().rev() {
            if self.closes_cycle(queue, parcel) {
                self.merging.cut(queue, &parcel.message, keeper.is_none());
                let is_in_vain = in_vain.as_ref().is_some_and(|nodes| nodes.contains(&Node::Queue(queue)));
                self.turn_back(step, Node::Queue(queue), Obstacle::Cycle, keeper.filter(|_| is_in_vain));
            } else {
                self.admit(queue, step, parcel);
            }
        }
    }

    fn closes_cycle(&self, queue: QueueId, parcel: &Parcel) -> bool {
        matches!(parcel.sender, Sender::DeadLetter(_)) && self.deaths.counts(parcel.history, queue)
    }

    pub(super) fn admit(&mut self, queue: QueueId, step: StepId, parcel: &Parcel) {
        let keeper = self.keeper(parcel.sender);
        let sender = match parcel.sender {
            Sender::DeadLetter(source) => self.topology[source].behaviour.as_sender(),
            Sender::Client | Sender::Shovel(_) | Sender::OverAmqp10(..) | Sender::Link { .. } => {
                rules::Sender::Publisher
            }
        };
        let passes_on_refusals = matches!(parcel.sender, Sender::OverAmqp10(id, _) if self.topology.shovels[id].end(Side::Source).is_amqp10());
        let passed_on = || Ending::Unknown(Unknown::Shovel(Hitch::PassesOnRefusal));
        match self.topology[queue].behaviour.admit(sender, self.premise.fill(queue)) {
            Admission::Refused if passes_on_refusals => return self.end(step, passed_on()),
            Admission::RefusedAndDeadLettered if passes_on_refusals => {
                // Whatever the shovel makes of the nack, the queue has dead-lettered its copy.
                let refusal = self.repeat(step);
                self.end(refusal, passed_on());
            }
            Admission::Refused if parcel.sender == (Sender::Link { awaits_confirms: true }) => {
                return self.end(step, Ending::HeldByLink);
            }
            Admission::Refused => return self.turn_back(step, Node::Queue(queue), Obstacle::Refused, keeper),
            Admission::RefusedAndDeadLettered if keeper.is_some() => {
                // The sender gets a nack as well, so it keeps its own copy and tries again.
                let refusal = self.repeat(step);
                self.turn_back(refusal, Node::Queue(queue), Obstacle::Refused, keeper);
            }
            Admission::RefusedAndDeadLettered => {}
            Admission::Taken | Admission::Forced => {
                self.facts.steps[step].is_delivery = parcel.sender == Sender::Client
            }
        }
        self.tasks.push(Task { work: Work::Hold, queue, arrival: step, parcel: parcel.clone() });
    }

    /// Adds a second step like this one, for a copy that meets two fates in one place.
    fn repeat(&mut self, step: StepId) -> StepId {
        self.facts.steps.push(self.facts.steps[step].clone());
        self.facts.steps.len() - 1
    }

    /// The queue that keeps a copy until its sender gets a confirm.
    fn keeper(&self, sender: Sender) -> Option<QueueId> {
        match sender {
            Sender::Client | Sender::Link { .. } => None,
            Sender::DeadLetter(source) => self.topology[source].behaviour.at_least_once.then_some(source),
            Sender::Shovel(source) => source,
            Sender::OverAmqp10(_, source) => Some(source),
        }
    }

    /// Ends a step at an obstacle. The copy is lost, unless a queue keeps it.
    fn turn_back(&mut self, step: StepId, at: Node, obstacle: Obstacle, keeper: Option<QueueId>) {
        match keeper {
            Some(keeper) => self.end(step, Ending::Stuck { obstacle, keeper }),
            None => self.end(step, Ending::Lost { obstacle, at }),
        }
    }

    /// Decides which ways a copy takes out of a queue, and schedules them.
    pub(super) fn hold(&mut self, task: &Task) {
        let queue = &self.topology[task.queue];
        if queue.presence == Presence::Unseen {
            return self.end(task.arrival, Ending::Unknown(Unknown::Object(Node::Queue(task.queue))));
        }
        if queue.feeds_federation {
            self.federate(task.arrival, Node::Queue(task.queue), &task.parcel.message);
        }
        if let Some(doubt) = queue.behaviour.unknown {
            return self.end(task.arrival, Ending::Unknown(Unknown::SettingOf(task.queue, doubt)));
        }

        let branch = self.branch(task.arrival);
        let (pulling, idle): (Vec<_>, Vec<_>) =
            self.links_out_of(task.queue).into_iter().partition(|&link| self.is_pulling(link));
        let shown_consumer = if pulling.is_empty() { queue.consumer() } else { Consumer::Acknowledges };
        let consumer = self.premise.client(task.queue).unwrap_or(shown_consumer);
        let own_ttl = task.parcel.message.ttl;
        let death = queue.behaviour.death_with_own_ttl(consumer, self.premise.fill(task.queue), own_ttl.is_some());
        let ttl = [queue.behaviour.ttl, own_ttl].into_iter().flatten().min();
        if let (Some(Death::Expiry), Consumer::Absent, Some(ttl)) = (death, consumer, ttl)
            && let Some(expires) = self.topology.expiry_before(queue, ttl)
        {
            return self.delete(
                task.arrival,
                Node::Queue(task.queue),
                Deletion::Expiry(expires),
                &task.parcel.message,
                branch,
            );
        }
        let compete = queue.behaviour.consumers_compete();
        let takers = queue.shovels.len() + pulling.len();
        let taker_branch = if compete && takers > 1 { branch.max(Branch::OneOf) } else { branch };
        let mut ways_out = match death {
            Some(death) => vec![Work::Die(death, branch)],
            None if pulling.is_empty() => queue.shovels.iter().map(|&id| Work::Shovel(id, taker_branch)).collect(),
            None => pulling.iter().map(|&link| Work::Pull(link, taker_branch)).collect(),
        };

        let rests = ways_out.is_empty() || !compete;
        if rests {
            let may_be_drained = compete && self.topology.gap_in("parameters", queue.vhost).is_some();
            let ending = if may_be_drained {
                Ending::Unknown(Unknown::ShovelsOf(task.queue))
            } else if compete && consumer == Consumer::Requeues {
                Ending::Redelivered
            } else {
                Ending::Rests
            };
            self.end(task.arrival, ending);
        }
        let is_fresh = matches!(task.parcel.sender, Sender::Client | Sender::Link { .. });
        // A queue that a client publishes to may be a work queue with a TTL. Later queues with one only wait.
        let may_be_consumed = rests || (is_fresh && death == Some(Death::Expiry));
        if self.detail == Detail::SideBranches && branch == Branch::Certain && may_be_consumed {
            ways_out.extend(queue.possible_deaths().map(|death| Work::Die(death, Branch::Side)));
            for link in idle {
                self.suppose_pull(task, link);
            }
        }

        if self.detail == Detail::SideBranches && branch == Branch::Certain && queue.presence == Presence::Declared {
            for deletion in self.possible_deletions(task.queue, rests) {
                self.delete(task.arrival, Node::Queue(task.queue), deletion, &task.parcel.message, Branch::Side);
            }
        }

        let parcel = Parcel { depth: task.parcel.depth + 1, ..task.parcel.clone() };
        for work in ways_out.into_iter().rev() {
            self.tasks.push(Task { work, parcel: parcel.clone(), ..*task });
        }
    }

    /// How a queue may be deleted with a copy that rests in it, or that only waits there.
    fn possible_deletions(&self, queue: QueueId, rests: bool) -> Vec<Deletion> {
        let queue = &self.topology[queue];
        if !rests {
            return Vec::from_iter(self.topology.expiry_while_waiting(queue).map(Deletion::Expiry));
        }
        let mut deletions = Vec::from_iter(self.topology.expiry_of(queue).map(Deletion::Expiry));
        if queue.entry.auto_delete {
            deletions.push(Deletion::LastConsumer);
        }
        if !queue.entry.durable {
            deletions.push(Deletion::Restart);
        }
        deletions
    }

    pub(super) fn die(&mut self, task: &Task, death: Death, branch: Branch) {
        let Task { queue, arrival, ref parcel, .. } = *task;
        let own_ttl = parcel.message.ttl.filter(|own| self.topology[queue].behaviour.ttl.is_none_or(|ttl| *own < ttl));
        let why = Why::Died { queue, death, is_supposed: branch != self.branch(arrival), own_ttl };
        let Some(route) = &self.topology[queue].behaviour.dead_letter else {
            let step = self.step(arrival, Place::Nowhere, why, &parcel.message, branch);
            return self.end(step, Ending::Lost { obstacle: Obstacle::Died(death), at: Node::Queue(queue) });
        };
        let history =
            if death.resets_cycle() { parcel.history.forgotten() } else { self.deaths.add(parcel.history, queue) };
        let message = parcel.message.dead_lettered(queue, death, route.key.as_ref());
        let step = self.step(arrival, Place::Object(Node::Exchange(route.exchange)), why, &message, branch);
        self.publish(step, route.exchange, Parcel { message, history, sender: Sender::DeadLetter(queue), ..*parcel });
    }

    pub(super) fn shovel(&mut self, task: &Task, id: ShovelId, branch: Branch) {
        let shovel = &self.topology.shovels[id];
        let mut parcel = task.parcel.clone();
        let at_shovel = match self.topology[task.queue].presence {
            // The step into a private queue is already shown as one to its shovel.
            Presence::Private(_) => task.arrival,
            _ => self.step(task.arrival, Place::Shovel(id), Why::Consumed, &parcel.message, branch),
        };
        let awaits_confirms = shovel.end(Side::Destination).awaits_confirms();
        parcel.sender = if awaits_confirms && Side::BOTH.into_iter().any(|side| shovel.end(side).is_amqp10()) {
            Sender::OverAmqp10(id, task.queue)
        } else {
            Sender::Shovel(awaits_confirms.then_some(task.queue))
        };
        if !shovel.keeps_history() {
            parcel.history = parcel.history.forgotten();
        }
        let handover = self.topology.handover(id, parcel.message.came_through);
        match converted(handover, shovel.conversion, &mut parcel.message) {
            Handover::Leaves(host) => self.end(at_shovel, Ending::Shovelled(host)),
            Handover::Unknown(hitch) => self.end(at_shovel, Ending::Unknown(Unknown::Shovel(hitch))),
            Handover::Stalls(hitch) => self.end(at_shovel, Ending::Stalled { hitch, keeper: task.queue }),
            Handover::Enqueue(queue) => {
                let to = Place::Object(Node::Queue(queue));
                let step = self.step(at_shovel, to, Why::Enqueued, &parcel.message, branch);
                self.admit(queue, step, &parcel);
            }
            Handover::Publish(exchange, key) => {
                let message = &parcel.message;
                parcel.message =
                    if shovel.delivers_locally() { message.rekeyed(key) } else { message.republished(key) };
                let to = Place::Object(Node::Exchange(exchange));
                let step = self.step(at_shovel, to, Why::Republished, &parcel.message, branch);
                self.publish(step, exchange, parcel);
            }
        }
    }
}

/// Converts a message that a shovel is about to publish, unless that is what stops it.
fn converted<'a>(handover: Handover<'a>, conversion: Conversion, message: &mut Message) -> Handover<'a> {
    match conversion {
        _ if !matches!(handover, Handover::Publish(..)) => handover,
        Conversion::Stripped { stops_at_lists: true, .. } if message.has_a_list() => {
            Handover::Stalls(Hitch::ListHeader)
        }
        Conversion::Stripped { keeps_ttl, .. } => {
            message.strip(keeps_ttl);
            handover
        }
        Conversion::Unknown if message.has_headers_or_ttl() => Handover::Unknown(Hitch::UnknownConversion),
        _ => handover,
    }
}
