//! Where the model says that the copies of one message come to rest.

use std::collections::BTreeMap;

use lagomorph_analysis::{Branch, Cause, End, Hop, Publish, QueueName, SubjectKind, Topology, Trace};

use super::brokers::Broker;
use super::estate::Site;

/// What must happen to several messages, for agreement to mean something.
pub const FEATURES: [&str; 11] = [
    "crosses a link",
    "crosses three links",
    "crosses a link between queues",
    "crosses a link after a shovel",
    "crosses a link after expiring",
    "is shovelled after a link",
    "is out of hops",
    "has been there",
    "takes an alternate",
    "rests several times in a queue",
    "rests on another broker",
];

/// More would only keep the brokers busy.
const MOST_COPIES: u64 = 100;

/// How many copies each queue holds.
pub type Rests = BTreeMap<(Site, String), u64>;

#[derive(Debug, Clone)]
pub struct Message {
    pub site: Site,
    pub publish: Publish,
}

pub struct Prediction {
    pub message: Message,
    pub trace: Trace,
    pub rests: Rests,
}

impl Prediction {
    /// Fails, with the reason, for a message that has no one outcome to compare.
    pub fn of(
        topology: &Topology,
        brokers: &[Broker],
        message: &Message,
        version: (u32, u32),
    ) -> Result<Self, &'static str> {
        let trace = topology.trace(&message.publish).unwrap();
        assert!(trace.unknown.is_empty(), "{message:?}: {:?}", trace.unknown);
        let site_of = |queue: &QueueName| {
            let broker = brokers.iter().position(|broker| broker.name == queue.cluster).unwrap();
            Site { broker, vhost: queue.vhost.clone() }
        };
        let mut rests = Rests::from_iter(trace.rests_in.iter().map(|queue| ((site_of(queue), queue.name.clone()), 1)));
        rests.extend(trace.copies.iter().map(|own| ((site_of(&own.queue), own.queue.name.clone()), own.count)));
        let prediction = Self { message: message.clone(), trace, rests };
        let Self { trace, rests, .. } = &prediction;
        if trace.hops.iter().any(|hop| hop.branch == Branch::OneOf) {
            Err("left out: consumers compete for it")
        } else if trace.loops || trace.truncated || rests.values().sum::<u64>() > MOST_COPIES {
            Err("left out: it circles for long")
        } else if version < (4, 0) && prediction.expires_again_after_a_publish() {
            Err("left out: 3.13 keeps the history of deaths")
        } else {
            Ok(prediction)
        }
    }

    pub fn features(&self) -> Vec<&'static str> {
        let says = |words| self.happening().any(|hop| hop.detail.as_ref().is_some_and(|detail| detail.contains(words)));
        let crossings =
            || self.happening().filter(|hop| hop.cause == Cause::Federation && hop.end != Some(End::DeadEnd));
        let count_before = |hop, cause| self.before(hop).filter(|earlier| earlier.cause == cause).count();
        let shown = [
            crossings().next().is_some(),
            crossings().any(|hop| count_before(hop, Cause::Federation) >= 2),
            crossings().any(|hop| hop.to.as_ref().is_some_and(|to| to.kind == SubjectKind::Queue)),
            crossings().any(|hop| count_before(hop, Cause::Shovel) > 0),
            crossings().any(|hop| count_before(hop, Cause::Expiry) > 0),
            self.happening().any(|hop| hop.cause == Cause::Shovel && count_before(hop, Cause::Federation) > 0),
            says("`max-hops` is"),
            says("does not take it back"),
            self.happening().any(|hop| hop.cause == Cause::Alternate),
            !self.trace.copies.is_empty(),
            self.rests.keys().any(|(site, _)| site.broker != self.message.site.broker),
        ];
        let features = FEATURES.into_iter().zip(shown).filter_map(|(feature, is_shown)| is_shown.then_some(feature));
        features.chain(["messages"]).collect()
    }

    fn expires_again_after_a_publish(&self) -> bool {
        let is_a_publish = |hop: &Hop| matches!(hop.cause, Cause::Federation | Cause::Shovel);
        let mut deaths = self.happening().filter(|hop| hop.cause == Cause::Expiry);
        deaths.any(|hop| self.before(hop).skip_while(|hop| !is_a_publish(hop)).any(|hop| hop.cause == Cause::Expiry))
    }

    fn happening(&self) -> impl Iterator<Item = &Hop> {
        self.trace.hops.iter().filter(|hop| hop.branch == Branch::Certain)
    }

    /// The hops that lead to one, from the last to the first.
    fn before<'a>(&'a self, hop: &'a Hop) -> impl Iterator<Item = &'a Hop> {
        std::iter::successors(Some(hop), |hop| hop.parent.map(|parent| &self.trace.hops[parent])).skip(1)
    }
}
