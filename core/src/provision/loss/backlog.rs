//! Whether the messages that are in a queue, or on their way to it, are more than it can keep.

use super::risk::{Allowance, Feeder, Outflow, Risk};
use super::watch::{Sight, Watch};
use crate::api::{Depth, QueueType};
use crate::model::{ObjectId, ObjectKind as Kind};
use crate::provision::refusal::{Evidence, Harm};

/// A length limit is set within moments of the last count. This much of the queue's growth must fit all the same.
const MARGIN_SECONDS: f64 = 60.0;
/// The part of the limit that the backlog and that growth may fill, which leaves room for a burst.
const MOST_OF_LIMIT: f64 = 0.5;

/// Messages that would be lost.
pub(super) struct Excess<'a> {
    /// The queue that holds them now.
    pub holder: &'a ObjectId,
    pub evidence: Evidence,
    /// Whether more watching would change nothing.
    pub is_certain: bool,
}

/// What one queue adds to the messages at risk.
struct Load<'a> {
    holder: &'a ObjectId,
    /// `None` for the queue at risk itself.
    feeder: Option<&'a Feeder>,
    depth: Depth,
    messages: u64,
    /// The size of all that the holder has.
    bytes: Option<u64>,
    /// Whether it only takes up room, and cannot be lost itself.
    is_safe: bool,
    is_certain: bool,
}

pub(super) fn excess<'a>(watch: &Watch, risk: &'a Risk) -> Option<Excess<'a>> {
    let allowance = Allowance::under(risk.harm);
    let mut loads = Vec::new();
    for holder in risk.watched().filter(|id| id.kind == Kind::Queue) {
        let Some(sight) = watch.sights.get(holder) else { continue };
        if risk.feeders.get(holder).is_some_and(Feeder::sends_only_by_own_ttl) && watch.has_consumers(holder) {
            continue;
        }
        let Some(depth) = depth_of(sight, risk.harm) else {
            let is_certain = sight.kind == Some(QueueType::Stream) && risk.harm != Harm::Retention;
            return Some(Excess { holder, evidence: Evidence::UnknownMessages, is_certain });
        };
        let load = Load::new(watch, risk, holder, sight, depth);
        if risk.harm == Harm::PendingDropped {
            let evidence = Evidence::PendingDeadLetters(depth.pending_dead_letters);
            return (depth.pending_dead_letters > 0).then_some(Excess {
                holder,
                evidence,
                is_certain: load.is_certain,
            });
        }
        if load.messages > 0 {
            loads.push(load);
        }
        // A queue's own backlog is the plainest reason to give, if it is reason enough.
        if *holder == risk.object && !risk.is_of_crowding() && overflows(&loads, allowance) {
            break;
        }
    }
    if !overflows(&loads, allowance) {
        return None;
    }
    let culprit = if risk.is_of_crowding() {
        loads.iter().find(|load| load.is_displaced())?
    } else {
        loads.iter().max_by_key(|load| load.feeder.map(|_| load.messages))?
    };
    let is_certain = loads.iter().all(|load| load.is_certain);
    Some(Excess { holder: culprit.holder, evidence: Evidence::Messages(culprit.depth.total()), is_certain })
}

/// Whether a length limit is so far above a backlog, and above all that is coming, that traffic cannot overtake the count.
pub(super) fn is_well_within_limit(watch: &Watch, risk: &Risk) -> bool {
    let (Harm::MaxLength(limit) | Harm::RefusesDeadLetters(Some(limit)) | Harm::MaxLengthBytes(limit)) = risk.harm
    else {
        return false;
    };
    let in_all: Option<f64> = risk.watched().map(|holder| expected(watch, risk, holder)).sum();
    in_all.is_some_and(|in_all| limit > 0 && in_all <= limit as f64 * MOST_OF_LIMIT)
}

/// Whether a backlog may be about to reach a limit that drops it, as it does behind a consumer that has stalled.
pub(super) fn may_outgrow_limit(watch: &Watch, risk: &Risk) -> bool {
    let (Harm::MaxLength(limit) | Harm::MaxLengthBytes(limit)) = risk.harm else { return false };
    let has_backlog =
        watch.sights.get(&risk.object).and_then(|sight| sight.depth).is_some_and(|depth| depth.total() > 0);
    has_backlog && expected(watch, risk, &risk.object).is_none_or(|size| size > limit as f64)
}

/// What a queue will hold once the margin has passed, in the unit of the risk's limit.
fn expected(watch: &Watch, risk: &Risk, holder: &ObjectId) -> Option<f64> {
    let Some(sight) = watch.sights.get(holder) else { return Some(0.0) };
    let messages = sight.depth?.total() as f64 + sight.growth(watch.has_consumers(holder))? * MARGIN_SECONDS;
    let is_in_bytes = matches!(risk.harm, Harm::MaxLengthBytes(_));
    if is_in_bytes && messages > 0.0 { Some(messages * usual_size(sight)?) } else { Some(messages) }
}

/// The mean size of the messages that a queue held when it last reported.
fn usual_size(sight: &Sight) -> Option<f64> {
    let statistics = sight.statistics.as_ref()?;
    let messages = statistics.messages.filter(|messages| *messages > 0)?;
    Some(statistics.extra.get("message_bytes")?.as_f64()? / messages as f64)
}

fn overflows(loads: &[Load<'_>], allowance: Allowance) -> bool {
    if loads.iter().all(|load| load.is_safe) {
        return false;
    }
    match allowance {
        Allowance::Messages(most) => loads.iter().map(|load| load.messages).fold(0, u64::saturating_add) > most,
        Allowance::Bytes(most) => {
            loads.iter().map(|load| load.bytes.unwrap_or(u64::MAX)).fold(0, u64::saturating_add) > most
        }
    }
}

impl<'a> Load<'a> {
    fn new(watch: &Watch, risk: &'a Risk, holder: &'a ObjectId, sight: &Sight, depth: Depth) -> Self {
        let bytes = bytes_of(sight, depth);
        let awaits_bytes = bytes.is_none() && risk.needs_size_of(holder);
        let mut load = Self {
            holder,
            feeder: risk.feeders.get(holder),
            depth,
            messages: depth.total(),
            bytes,
            is_safe: matches!(risk.harm, Harm::RefusesDeadLetters(_)),
            is_certain: (sight.kind == Some(QueueType::Classic) || watch.are_statistics_fresh()) && !awaits_bytes,
        };
        if let Some(feeder) = load.feeder {
            let has_consumers = watch.has_consumers(holder);
            let leaving = feeder.outflows.iter().map(|outflow| load.leaving_by(*outflow, has_consumers));
            load.messages = leaving.max().unwrap_or_default();
            load.is_safe = feeder.sends_copies;
            // A consumer takes a while to show in the statistics.
            let may_have_consumers = watch.has_clients(holder) && !watch.are_statistics_fresh();
            load.is_certain &= !(feeder.outflows.contains(&Outflow::ByOwnTtl) && may_have_consumers);
        }
        load
    }

    fn leaving_by(&self, outflow: Outflow, has_consumers: bool) -> u64 {
        match outflow {
            Outflow::ByOwnTtl if has_consumers => 0,
            Outflow::Evicted(Allowance::Messages(most)) => self.depth.total().saturating_sub(most),
            Outflow::Evicted(Allowance::Bytes(most)) if self.bytes.is_some_and(|bytes| bytes <= most) => 0,
            _ => self.depth.total(),
        }
    }

    /// Whether the plan is why any of its messages leave.
    fn is_displaced(&self) -> bool {
        let Some(feeder) = self.feeder else { return false };
        let displaces = |outflow: &Outflow| outflow.is_by_plan() && self.leaving_by(*outflow, false) > 0;
        feeder.feeds_displacement || feeder.outflows.iter().any(displaces)
    }
}

/// Only the statistics count a stream. They will do for retention, which drops whole old segments and so spares what
/// has just arrived.
fn depth_of(sight: &Sight, harm: Harm) -> Option<Depth> {
    if sight.depth.is_some() || harm != Harm::Retention {
        return sight.depth;
    }
    Some(Depth::new(sight.statistics.as_ref()?.messages?, 0))
}

/// The size of a backlog, if the statistics have caught up with its count.
fn bytes_of(sight: &Sight, depth: Depth) -> Option<u64> {
    let statistics = sight.statistics.as_ref().filter(|queue| queue.messages == Some(depth.total()))?;
    statistics.extra.get("message_bytes")?.as_u64()
}
