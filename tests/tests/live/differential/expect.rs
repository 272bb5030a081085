//! What a trace predicts, in the terms in which a broker can be watched.

use lagomorph_analysis::{Branch, Cause, End, Hop, Publish, QueueName, SubjectKind, Topology, Trace};
use std::collections::BTreeSet;

/// A vhost and a name.
pub type Queue = (String, String);
pub type Queues = BTreeSet<Queue>;

/// The two differ only where a hash chooses.
#[derive(Debug)]
pub struct Bounds {
    pub must: Queues,
    pub may: Queues,
}

impl Bounds {
    pub fn allow(&self, seen: &Queues) -> bool {
        self.must.is_subset(seen) && seen.is_subset(&self.may)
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
    /// Whether the publisher gets a nack, and whether a copy circles. `None` if a hash decides.
    pub refused: Option<bool>,
    pub loops: Option<bool>,
}

impl Expected {
    /// Fails, with the reason, for a message that must not be published.
    pub fn of(topology: &Topology, publish: &Publish, version: (u32, u32)) -> Result<Self, &'static str> {
        let trace = topology.trace(publish).unwrap();
        assert!(!trace.truncated && trace.unknown.is_empty(), "{publish:?}: {:?}", trace.unknown);
        let way = |hop| way(&trace, hop);
        let hops = || trace.hops.iter().filter(|hop| hop.branch != Branch::Side);
        let ending = |end| hops().filter(move |hop| hop.end == Some(end));
        let sender = |hop| way(hop).find(|hop| is_death(hop) || is_shovel(hop));

        // A consumer can stop rejecting, but nothing brakes a shovel.
        if hops().any(is_shovel) && ending(End::Loops).next().is_some() {
            return Err("skipped: a shovel would spin");
        }
        if ending(End::Stuck).any(|hop| sender(hop).is_some_and(is_shovel)) {
            return Err("skipped: a shovel would retry for ever");
        }
        let dies_again = |hop| is_death(hop) && way(hop).skip_while(|hop| !is_shovel(hop)).any(is_death);
        if version < (4, 0) && hops().any(dies_again) {
            return Err("skipped: 3.13 keeps the history across a shovel");
        }

        let before = |hop: &Hop| &trace.hops[hop.parent.unwrap()];
        let first = || hops().filter(|hop| sender(hop).is_none());
        let routed = bounds(first().map(|hop| (hop, hop.branch)));
        let rejections = hops().filter(|hop| hop.cause == Cause::Rejection);
        let rejected = bounds(rejections.map(|hop| (before(hop), hop.branch)));
        let held = bounds(ending(End::Stuck).map(|hop| (before(sender(hop).unwrap()), hop.branch)));
        let mut rests = bounds(ending(End::Rests).map(|hop| (hop, hop.branch)));
        assert_eq!(named(&trace.rests_in), &rests.must | &held.must, "{publish:?}");
        rests.must = &named(&trace.rests_in) - &held.must;
        let (delivered, one_of) = (named(&trace.delivered_to), named(&trace.one_of));
        let refused = verdict(!routed.must.is_subset(&delivered), !routed.may.is_subset(&(&delivered | &one_of)));
        let loops = verdict(trace.loops, ending(End::Loops).next().is_some());
        Ok(Self { publish: publish.clone(), trace, routed, rejected, rests, held, refused, loops })
    }

    /// What the message exercises.
    pub fn features(&self) -> BTreeSet<String> {
        let hops = self.trace.hops.iter().filter(|hop| hop.branch == Branch::Certain);
        let causes = hops.map(|hop| format!("hop: {:?}", hop.cause));
        let losses = self.trace.drops.iter().map(|loss| format!("loss: {:?}", loss.reason));
        let others = [
            ("rests", !self.rests.must.is_empty()),
            ("rests after a move", !self.rests.must.is_subset(&self.routed.may)),
            ("rests in another vhost", self.rests.must.iter().any(|(vhost, _)| *vhost != self.publish.vhost)),
            ("one of", !self.trace.one_of.is_empty()),
            ("held at least once", !self.held.must.is_empty()),
            ("nack", self.refused == Some(true)),
            ("loop", self.trace.loops),
        ];
        causes.chain(losses).chain(others.iter().filter(|other| other.1).map(|other| other.0.into())).collect()
    }
}

fn verdict(surely: bool, perhaps: bool) -> Option<bool> {
    (surely || !perhaps).then_some(surely)
}

/// A hop, and then those that led to it.
fn way<'a>(trace: &'a Trace, hop: &'a Hop) -> impl Iterator<Item = &'a Hop> {
    std::iter::successors(Some(hop), |hop| Some(&trace.hops[hop.parent?]))
}

/// A binding leads straight to a shovel that reads from an exchange.
fn is_shovel(hop: &Hop) -> bool {
    hop.cause == Cause::Shovel || hop.to.as_ref().is_some_and(|to| to.kind == SubjectKind::Shovel)
}

fn is_death(hop: &Hop) -> bool {
    matches!(hop.cause, Cause::Expiry | Cause::Overflow | Cause::Rejection)
}

fn named(queues: &[QueueName]) -> Queues {
    queues.iter().map(|queue| (queue.vhost.clone(), queue.name.clone())).collect()
}

fn bounds<'a>(hops: impl Iterator<Item = (&'a Hop, Branch)>) -> Bounds {
    let (mut must, mut may) = (Queues::new(), Queues::new());
    for (hop, branch) in hops {
        let Some(to) = hop.to.as_ref().filter(|to| to.kind == SubjectKind::Queue) else { continue };
        let queue = (to.vhost.clone().unwrap(), to.name.clone());
        must.extend((branch == Branch::Certain).then(|| queue.clone()));
        may.insert(queue);
    }
    Bounds { must, may }
}
