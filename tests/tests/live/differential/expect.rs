//! What a trace predicts, in the terms in which a broker can be watched.

use std::collections::{BTreeMap, BTreeSet};

use lagomorph_analysis::{Branch, Cause, End, Hop, Publish, QueueKind, QueueName, SubjectKind, Topology, Trace};

use super::case::Queue;

/// How many copies of one message each queue has.
pub type Copies = BTreeMap<Queue, usize>;

/// The two differ only where a hash chooses, or where a copy circles.
#[derive(Debug, Default)]
pub struct Bounds {
    pub least: Copies,
    pub most: Copies,
}

impl Bounds {
    pub fn allow(&self, seen: &Copies) -> bool {
        let is_within =
            |fewer: &Copies, more: &Copies| fewer.iter().all(|(queue, count)| more.get(queue) >= Some(count));
        is_within(&self.least, seen) && is_within(seen, &self.most)
    }

    fn add(&mut self, queue: Queue, copies: usize, branch: Branch) {
        if branch == Branch::Certain {
            *self.least.entry(queue.clone()).or_default() += copies;
        }
        *self.most.entry(queue).or_default() += copies;
    }

    /// Keeps only which queues have copies, for a message that makes new ones for as long as it circles.
    fn forget_counts(&mut self) {
        for count in self.least.values_mut() {
            *count = 1;
        }
        for count in self.most.values_mut() {
            *count = usize::from(u16::MAX);
        }
    }
}

pub struct Expected {
    pub publish: Publish,
    pub trace: Trace,
    /// Where the publish itself is routed, taken or not.
    pub routed: Bounds,
    pub rejected: Bounds,
    pub rests: Bounds,
    /// The at-least-once queues that keep it as a dead letter.
    pub held: Bounds,
    /// Whether the publisher gets a nack. `None` if a hash decides.
    pub refused: Option<bool>,
    /// Whether a copy circles. `None` if a hash decides.
    pub loops: Option<bool>,
}

impl Expected {
    /// Fails, with the reason, for a message that must not be published.
    pub fn of(topology: &Topology, publish: &Publish, version: (u32, u32)) -> Result<Self, &'static str> {
        let trace = topology.trace(publish).unwrap();
        assert!(!trace.truncated, "{publish:?}");
        if let Some(reason) = reason_to_skip(&trace, version) {
            return Err(reason);
        }
        let may_loop = happening(&trace).any(|hop| hop.end == Some(End::Loops));
        let mut expected = Self {
            publish: publish.clone(),
            trace: trace.clone(),
            routed: Bounds::default(),
            rejected: Bounds::default(),
            rests: Bounds::default(),
            held: Bounds::default(),
            refused: None,
            loops: verdict(trace.loops, may_loop),
        };
        expected.count_copies(&trace);
        if may_loop {
            expected.rejected.forget_counts();
            expected.rests.forget_counts();
            expected.held.forget_counts();
        }
        let staying = expected.rests.least.keys().chain(expected.held.least.keys());
        let staying: BTreeSet<_> = staying.cloned().collect();
        assert_eq!(named(&trace.rests_in), staying, "{publish:?}");

        let certain = named(&trace.delivered_to);
        let possible = &certain | &named(&trace.one_of);
        let must_refuse = expected.routed.least.keys().any(|queue| !certain.contains(queue));
        let may_refuse = expected.routed.most.keys().any(|queue| !possible.contains(queue));
        expected.refused = verdict(must_refuse, may_refuse);
        Ok(expected)
    }

    fn count_copies(&mut self, trace: &Trace) {
        let mut counts = vec![None; trace.hops.len()];
        // A dead letter can be stuck on several ways, and its queue still keeps only one.
        let mut held_deaths = BTreeSet::new();
        for (position, hop) in trace.hops.iter().enumerate().filter(|(_, hop)| hop.branch != Branch::Side) {
            if let (Some(queue), None) = (queue_at(hop), sender(trace, position)) {
                self.routed.add(queue, 1, hop.branch);
            }
            if hop.same_as.is_some() {
                continue;
            }
            let copies = copies(trace, position, &mut counts);
            if hop.cause == Cause::Rejection {
                self.rejected.add(queue_before(trace, position), copies, hop.branch);
            }
            match hop.end {
                Some(End::Rests) => self.rests.add(queue_at(hop).unwrap(), copies, hop.branch),
                Some(End::Stuck) => {
                    let death = sender(trace, position).unwrap();
                    if held_deaths.insert((death, hop.branch)) {
                        self.held.add(queue_before(trace, death), copies, hop.branch);
                    }
                }
                _ => {}
            }
        }
    }

    /// What the message exercises.
    pub fn features(&self, topology: &Topology) -> BTreeSet<String> {
        let certain = self.trace.hops.iter().filter(|hop| hop.branch == Branch::Certain);
        let mut features: BTreeSet<_> = certain.map(|hop| format!("hop: {:?}", hop.cause)).collect();
        features.extend(self.trace.drops.iter().map(|loss| format!("loss: {:?}", loss.reason)));
        let resting = || self.rests.least.keys();
        let is_stream = |queue: &Queue| topology.queue(&queue.vhost, &queue.name).unwrap().kind() == QueueKind::Stream;
        let passes_amqp10 = |setting: &str| {
            let mut shovels = topology.parameters().iter().filter(|shovel| shovel.value[setting] == "amqp10");
            shovels.any(|shovel| happening(&self.trace).any(|hop| hop.to == Some(shovel.subject())))
        };
        let others = [
            ("rests", resting().next().is_some()),
            ("rests after a move", resting().any(|queue| !self.routed.most.contains_key(queue))),
            ("rests in another vhost", resting().any(|queue| queue.vhost != self.publish.vhost)),
            ("rests in a stream", resting().any(is_stream)),
            ("several copies in a queue", self.rests.least.values().any(|&count| count > 1)),
            ("from AMQP 1.0", passes_amqp10("src-protocol")),
            ("to AMQP 1.0", passes_amqp10("dest-protocol")),
            ("one of", !self.trace.one_of.is_empty()),
            ("held at least once", !self.held.least.is_empty()),
            ("nack", self.refused == Some(true)),
            ("loop", self.trace.loops),
        ];
        features.extend(others.into_iter().filter(|(_, applies)| *applies).map(|(name, _)| name.to_owned()));
        features
    }
}

fn reason_to_skip(trace: &Trace, version: (u32, u32)) -> Option<&'static str> {
    // A consumer can stop rejecting, but nothing brakes a shovel.
    if happening(trace).any(is_shovel) && happening(trace).any(|hop| hop.end == Some(End::Loops)) {
        return Some("skipped: a shovel would spin");
    }
    for (position, hop) in trace.hops.iter().enumerate().filter(|(_, hop)| hop.branch != Branch::Side) {
        if hop.end == Some(End::Stuck) && sender(trace, position).is_some_and(|at| is_shovel(&trace.hops[at])) {
            return Some("skipped: a shovel would retry for ever");
        }
        if hop.end == Some(End::Unknown) && hop.detail.as_ref().is_some_and(|why| why.contains("AMQP 1.0")) {
            return Some("skipped: the model does not know what AMQP 1.0 does here");
        }
        let mut before_a_shovel = way_back(trace, position).map(|at| &trace.hops[at]).skip_while(|hop| !is_shovel(hop));
        if version < (4, 0) && is_death(hop) && before_a_shovel.any(is_death) {
            return Some("skipped: 3.13 keeps the history across a shovel");
        }
    }
    None
}

/// How many copies take a hop, or take a later one that the trace leaves to this one. `known` has the counts so far.
fn copies(trace: &Trace, position: usize, known: &mut [Option<usize>]) -> usize {
    if let Some(count) = known[position] {
        return count;
    }
    let mut count = trace.hops[position].parent.map_or(1, |parent| copies(trace, parent, known));
    for (other, hop) in trace.hops.iter().enumerate() {
        if hop.same_as == Some(position) {
            count += copies(trace, other, known);
        }
    }
    known[position] = Some(count);
    count
}

fn verdict(surely: bool, perhaps: bool) -> Option<bool> {
    (surely || !perhaps).then_some(surely)
}

fn happening(trace: &Trace) -> impl Iterator<Item = &Hop> {
    trace.hops.iter().filter(|hop| hop.branch != Branch::Side)
}

/// The position of a hop, and then of those that led to it.
fn way_back(trace: &Trace, position: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(position), |&at| trace.hops[at].parent)
}

/// The latest death or shovel on the way to a hop. `None` for the hops of the client's own publish.
fn sender(trace: &Trace, position: usize) -> Option<usize> {
    way_back(trace, position).find(|&at| is_death(&trace.hops[at]) || is_shovel(&trace.hops[at]))
}

/// A binding leads straight to a shovel that reads from an exchange.
fn is_shovel(hop: &Hop) -> bool {
    hop.cause == Cause::Shovel || hop.to.as_ref().is_some_and(|to| to.kind == SubjectKind::Shovel)
}

fn is_death(hop: &Hop) -> bool {
    matches!(hop.cause, Cause::Expiry | Cause::Overflow | Cause::Rejection | Cause::DeliveryLimit)
}

fn queue_at(hop: &Hop) -> Option<Queue> {
    Queue::of(hop.to.as_ref()?)
}

/// The queue in which the death at this position happens.
fn queue_before(trace: &Trace, death: usize) -> Queue {
    queue_at(&trace.hops[trace.hops[death].parent.unwrap()]).unwrap()
}

fn named(queues: &[QueueName]) -> BTreeSet<Queue> {
    queues.iter().map(|queue| Queue::new(&queue.vhost, &queue.name)).collect()
}
