//! Turns the facts of a walk into a trace, with names and sentences.

use lagomorph_core::model::Fields;
use lagomorph_core::rules::federation::Barrier;
use lagomorph_core::rules::{Death, keys};

use super::facts::{Deletion, Ending, Facts, Obstacle, Place, Step, Unknown, Why};
use super::report::{Branch, Cause, Copies, End, Hop, Loss, LossReason, QueueName, Trace};
use crate::routing::{Router, UNSEEN};
use crate::settings::origin;
use crate::text::{self, Map, Name};
use crate::topology::{ExchangeId, ExchangeKind, Node, Presence, QueueId, Topology};

pub(super) fn trace(router: &Router<'_>, facts: &Facts<'_>) -> Trace {
    let mut writer = Writer { topology: router.topology, router, near_misses: Map::default() };
    let mut trace = Trace { truncated: facts.truncated, ..Trace::default() };
    for step in &facts.steps {
        let mut hop = writer.hop(step);
        // A second copy in a queue where the first one rests is plainer to read as resting too.
        let first_ending = hop.same_as.and_then(|first| facts.steps[first].ending.as_ref());
        if let Some(ending @ (Ending::Rests | Ending::Redelivered)) = first_ending {
            hop.end = Some(End::Rests);
            hop.detail = writer.detail(ending, &step.key);
        }
        if matches!(hop.end, Some(End::Unknown | End::Leaves)) && step.branch != Branch::Side {
            trace.unknown.extend(hop.detail.clone());
        }
        trace.hops.push(hop);
        writer.sum_up(step, &mut trace);
    }
    for (queue, count) in facts.repeated_rests() {
        trace.copies.extend(writer.queue_name(queue).map(|queue| Copies { queue, count }));
    }
    tidy(&mut trace.copies);
    tidy(&mut trace.delivered_to);
    tidy(&mut trace.one_of);
    tidy(&mut trace.rests_in);
    tidy(&mut trace.redelivered_in);
    tidy(&mut trace.drops);
    tidy(&mut trace.unknown);
    trace
}

/// Why a step ends as it does.
pub(super) fn detail(router: &Router<'_>, step: &Step<'_>) -> Option<String> {
    Writer { topology: router.topology, router, near_misses: Map::default() }.detail(step.ending.as_ref()?, &step.key)
}

fn tidy<T: Ord>(list: &mut Vec<T>) {
    list.sort();
    list.dedup();
}

struct Writer<'w> {
    topology: &'w Topology,
    router: &'w Router<'w>,
    /// Finding the nearest binding is slow, and many copies can miss in the same way.
    near_misses: Map<Miss, String>,
}

/// A message that matches no binding of an exchange.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Miss {
    exchange: ExchangeId,
    key: Name,
    headers: Fields,
}

impl Writer<'_> {
    /// Adds a step's outcome to the lists of a trace.
    fn sum_up(&self, step: &Step<'_>, trace: &mut Trace) {
        let queue = if let Place::Object(Node::Queue(queue)) = step.to { Some(queue) } else { None };
        let is_certain = step.branch == Branch::Certain;
        if step.is_delivery {
            let list = if is_certain { &mut trace.delivered_to } else { &mut trace.one_of };
            list.extend(queue.and_then(|queue| self.queue_name(queue)));
        }
        match &step.ending {
            _ if !is_certain => {}
            Some(Ending::Loops) => trace.loops = true,
            Some(Ending::Rests) => trace.rests_in.extend(queue.and_then(|queue| self.queue_name(queue))),
            Some(Ending::Redelivered) => {
                let name = queue.and_then(|queue| self.queue_name(queue));
                trace.rests_in.extend(name.clone());
                trace.redelivered_in.extend(name);
            }
            Some(Ending::Stuck { keeper, .. } | Ending::Stalled { keeper, .. }) => {
                trace.rests_in.extend(self.queue_name(*keeper));
            }
            Some(Ending::Lost { obstacle, at }) => {
                let at = self.topology.subject(*at);
                trace.drops.push(Loss {
                    reason: reason(obstacle),
                    at: at.name,
                    vhost: at.vhost.unwrap_or_default(),
                    cluster: at.cluster,
                });
            }
            _ => {}
        }
    }

    /// A shovel's private queue has no name that lasts.
    fn queue_name(&self, queue: QueueId) -> Option<QueueName> {
        let queue = &self.topology[queue];
        let is_private = matches!(queue.presence, Presence::Private(_));
        (!is_private).then(|| QueueName::of(queue))
    }

    fn hop(&mut self, step: &Step<'_>) -> Hop {
        Hop {
            parent: step.parent,
            to: match step.to {
                Place::Object(node) => Some(self.topology.subject(node)),
                Place::Shovel(id) => Some(self.topology.shovels[id].entry.subject()),
                Place::Nowhere => None,
            },
            cause: cause(step.why),
            because: self.because(step),
            routing_key: step.key.to_string(),
            branch: step.branch,
            end: step.ending.as_ref().map(end),
            detail: step.ending.as_ref().and_then(|ending| self.detail(ending, &step.key)),
            same_as: if let Some(Ending::Repeats(first)) = step.ending { Some(first) } else { None },
        }
    }

    fn because(&self, step: &Step<'_>) -> String {
        match step.why {
            Why::Published | Why::Republished => format!("published with {}", text::key(&step.key)),
            Why::Bound(binding) => format!("bound with {}", self.router.condition(binding)),
            Why::Named => "its name is the key".into(),
            Why::AlternateOf(exchange) => {
                let settings = self.topology.exchange_settings(&self.topology[exchange]);
                format!("no binding matches; alternate exchange, {}", origin(settings, keys::ALTERNATE_EXCHANGE))
            }
            Why::Died { queue, death, is_supposed, own_ttl } => {
                let subject = if is_supposed { "if it" } else { "it" };
                let death = match own_ttl.filter(|_| death == Death::Expiry) {
                    Some(ttl) => format!("expires after {}, by its own TTL", text::duration(ttl)),
                    None => self.death(queue, death),
                };
                format!("{subject} {death}{}", self.dead_lettering(queue))
            }
            Why::Deleted(Node::Queue(queue), Deletion::Expiry(time)) => {
                let by = origin(self.topology.queue_settings(&self.topology[queue]), keys::EXPIRES);
                let lead =
                    if step.branch == Branch::Side { "if the queue has" } else { "the queue expires once it has had" };
                format!("{lead} no consumer for {}, {by}", text::duration(time))
            }
            Why::Deleted(_, Deletion::LastConsumer) => {
                "if its last consumer leaves, since the queue is auto-delete".into()
            }
            Why::Deleted(..) => "if a restart removes it, since it is not durable".into(),
            Why::Federated => "it is a federation upstream".into(),
            Why::Carried(link, binding) => {
                let upstream = self.topology.federation.subject(link).name;
                format!("federated from upstream `{upstream}`, for {}", self.router.condition(binding))
            }
            Why::Pulled(link) => {
                let upstream = self.topology.federation.subject(link).name;
                let lead = if step.branch == Branch::Side { "if a consumer waits" } else { "a consumer waits" };
                format!("{lead} here; federated from upstream `{upstream}`")
            }
            Why::Consumed => "it consumes the queue".into(),
            Why::Enqueued => "its destination".into(),
        }
    }

    /// The words that follow "it".
    fn death(&self, queue: QueueId, death: Death) -> String {
        let queue = &self.topology[queue];
        let settings = self.topology.queue_settings(queue);
        match death {
            Death::Expiry => {
                let ttl = text::duration(queue.behaviour.ttl.unwrap_or_default());
                format!("expires after {ttl}, {}", origin(settings, keys::MESSAGE_TTL))
            }
            Death::Overflow => {
                let length = settings.number(keys::MAX_LENGTH).set();
                let has_no_bytes = settings.number(keys::MAX_LENGTH_BYTES).set() == Some(0);
                let is_by_length = length == Some(0) || (length.is_some() && !has_no_bytes);
                let limit = if is_by_length { keys::MAX_LENGTH } else { keys::MAX_LENGTH_BYTES };
                format!("overflows, {}", origin(settings, limit))
            }
            Death::Rejection => "is rejected".into(),
            Death::DeliveryLimit => format!("is requeued past {}", settings.delivery_limit()),
        }
    }

    /// The clause that follows a death, if the queue has a dead-letter exchange.
    fn dead_lettering(&self, queue: QueueId) -> String {
        let queue = &self.topology[queue];
        let Some(route) = &queue.behaviour.dead_letter else { return String::new() };
        let by = origin(self.topology.queue_settings(queue), keys::DEAD_LETTER_EXCHANGE);
        let key = route.key.as_deref().map_or("its own key".into(), text::key);
        format!("; dead-lettered here {by}, with {key}")
    }

    fn detail(&mut self, ending: &Ending<'_>, key: &Name) -> Option<String> {
        Some(match ending {
            Ending::Rests => return None,
            Ending::Redelivered => "it is redelivered without end, since the queue has no delivery limit".into(),
            Ending::Repeats(_) => "it goes on as the other copy here does".into(),
            Ending::Loops => "it is back where it was, and circles for ever".into(),
            Ending::DeadEnd(obstacle) | Ending::Lost { obstacle, .. } => self.obstacle(obstacle, key),
            Ending::Stuck { obstacle, keeper } => {
                format!(
                    "{}; it stays in {:#}",
                    self.obstacle(obstacle, key),
                    self.topology.subject(Node::Queue(*keeper))
                )
            }
            Ending::Stalled { hitch, .. } => hitch.describe(self.topology),
            Ending::HeldByLink => "the queue is full, and refuses it; the link keeps it and tries again".into(),
            Ending::Shovelled(host) => format!("leaves this cluster for {host}"),
            Ending::Federated => "leaves this cluster over a federation link".into(),
            Ending::Unknown(unknown) => self.unknown(*unknown),
            Ending::Truncated => "the step limit is reached".into(),
        })
    }

    fn obstacle(&mut self, obstacle: &Obstacle, key: &Name) -> String {
        match obstacle {
            Obstacle::Visited => "this publish has passed here already".into(),
            Obstacle::Missing(exchange) => format!("{} does not exist", self.topology[*exchange].subject()),
            Obstacle::Unmatched { exchange, headers } => {
                let miss = Miss { exchange: *exchange, key: key.clone(), headers: headers.clone() };
                self.near_misses.entry(miss).or_insert_with_key(|miss| near_miss(self.router, miss)).clone()
            }
            Obstacle::Cycle => {
                "it was dead-lettered from here before, with no rejection since, so the broker cuts the cycle".into()
            }
            Obstacle::Refused => "the queue is full, and refuses it".into(),
            Obstacle::Barred { barrier: Barrier::BeenThere, .. } => {
                "it was federated from this vhost before, so the link does not take it back".into()
            }
            Obstacle::Barred { barrier: Barrier::OutOfHops, hops, max_hops } => {
                format!("this would be hop {}, and `max-hops` is {max_hops}", u64::from(*hops) + 1)
            }
            Obstacle::Died(_) => "the queue has no dead-letter exchange".into(),
            Obstacle::Deleted(Node::Queue(_)) => "the queue is deleted with its messages, and dead-letters none".into(),
            Obstacle::Deleted(Node::Exchange(_)) => "its bindings go with it, so later messages reach no queue".into(),
        }
    }

    fn unknown(&self, unknown: Unknown<'_>) -> String {
        let topology = self.topology;
        match unknown {
            Unknown::Object(node) => format!("{:#} {UNSEEN}", topology.subject(node)),
            Unknown::BindingsOf(id) => format!("a binding of {:#} {UNSEEN}", topology[id].subject()),
            Unknown::AlternateOf(id) => {
                format!("the alternate of {:#} depends on a policy that is not certain", topology[id].subject())
            }
            Unknown::TypeOf(id) => {
                format!("{:#} has the type `{}`, which is not modelled", topology[id].subject(), topology[id].kind())
            }
            Unknown::SettingOf(id, doubt) => format!("the {doubt} of {:#} is not certain", topology[id].subject()),
            Unknown::ShovelsOf(id) => {
                format!("it rests in {:#} unless a shovel takes it, and shovels are not seen", topology[id].subject())
            }
            Unknown::FederationFrom(node) => {
                let verb = if node.queue().is_some() { "take" } else { "copy" };
                format!("a federation link may {verb} it from {}", topology.subject(node))
            }
            Unknown::Shovel(hitch) => hitch.describe(topology),
        }
    }
}

fn near_miss(router: &Router<'_>, Miss { exchange, key, headers }: &Miss) -> String {
    let topology = router.topology;
    let kind = topology[*exchange].kind;
    if kind == ExchangeKind::Default {
        return match text::nearest(key, topology.queue_names(topology[*exchange].vhost)) {
            Some(nearest) => format!("no queue is named `{key}`; the nearest is `{nearest}`"),
            None => format!("no queue is named `{key}`"),
        };
    }
    let Some(nearest) = router.nearest_binding(*exchange, key, headers) else { return "it has no bindings".into() };
    let what = if kind == ExchangeKind::Headers { "the headers".into() } else { text::key(key) };
    let to = topology.subject(topology[nearest].destination);
    let hint =
        if kind == ExchangeKind::Headers { format!(": {}", router.why_not(nearest, headers)) } else { String::new() };
    format!("no binding matches {what}; the nearest is {}, to {to}{hint}", router.condition(nearest))
}

fn cause(why: Why) -> Cause {
    match why {
        Why::Published => Cause::Publish,
        Why::Bound(_) | Why::Named => Cause::Binding,
        Why::AlternateOf(_) => Cause::Alternate,
        Why::Died { death: Death::Expiry, .. } => Cause::Expiry,
        Why::Died { death: Death::Overflow, .. } => Cause::Overflow,
        Why::Died { death: Death::Rejection, .. } => Cause::Rejection,
        Why::Died { death: Death::DeliveryLimit, .. } => Cause::DeliveryLimit,
        Why::Deleted(..) => Cause::Deletion,
        Why::Federated | Why::Carried(..) | Why::Pulled(_) => Cause::Federation,
        Why::Consumed | Why::Enqueued | Why::Republished => Cause::Shovel,
    }
}

fn end(ending: &Ending<'_>) -> End {
    match ending {
        Ending::Rests | Ending::Redelivered => End::Rests,
        Ending::Repeats(_) => End::Repeats,
        Ending::Loops => End::Loops,
        Ending::DeadEnd(_) => End::DeadEnd,
        Ending::Lost { .. } => End::Dropped,
        Ending::Stuck { .. } | Ending::Stalled { .. } | Ending::HeldByLink => End::Stuck,
        Ending::Shovelled(_) | Ending::Federated => End::Leaves,
        Ending::Unknown(_) => End::Unknown,
        Ending::Truncated => End::Truncated,
    }
}

fn reason(obstacle: &Obstacle) -> LossReason {
    match obstacle {
        Obstacle::Visited | Obstacle::Missing(_) | Obstacle::Unmatched { .. } | Obstacle::Barred { .. } => {
            LossReason::Unroutable
        }
        Obstacle::Deleted(_) => LossReason::QueueExpired,
        Obstacle::Cycle => LossReason::Cycle,
        Obstacle::Refused | Obstacle::Died(Death::Overflow) => LossReason::Overflow,
        Obstacle::Died(Death::Expiry) => LossReason::Expired,
        Obstacle::Died(Death::Rejection) => LossReason::Rejected,
        Obstacle::Died(Death::DeliveryLimit) => LossReason::DeliveryLimit,
    }
}
