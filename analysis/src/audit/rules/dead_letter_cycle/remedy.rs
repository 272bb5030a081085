//! Which setting on a ring is at fault, and whether it can be changed with no harm.

use lagomorph_core::rules::{Capacity, PolicyId};

use crate::audit::rule::Context;
use crate::fix::{Edit, Fix};
use crate::flow::MoveId;
use crate::flow::rings::Ring;
use crate::settings::{QueueKind, keys, origin};
use crate::text::Set;
use crate::topology::{ExchangeKind, Node, QueueId};

const WORDS_OF_WAIT_QUEUES: [&str; 6] = ["wait", "delay", "retry", "later", "backoff", "defer"];

/// The way to open a ring.
#[derive(Clone, Copy)]
pub(super) enum Remedy {
    /// This work queue on a retry ring lets a message go only when it is full.
    RefuseWhenFull(QueueId),
    /// This policy gives every queue on the ring its dead-letter exchange.
    NarrowPolicy(PolicyId),
    /// This queue's TTL closes the ring.
    RemoveTtl(QueueId),
    /// The ring turns by overflow alone.
    StopOverflowing,
    Unclear,
}

impl Remedy {
    pub fn choose(cx: &Context<'_>, lap: &[MoveId], common_policy: Option<PolicyId>, overflows: bool) -> Self {
        let with_a_ttl = cx.dying(lap).filter(|&queue| cx.topology[queue].waits());
        let hasty = with_a_ttl.min_by_key(|&queue| Likeness::to_a_wait_queue(cx, queue, lap));
        let only_when_full = cx.dying(lap).find(|&queue| !cx.topology[queue].kills_by_itself());
        match (hasty, only_when_full, common_policy) {
            (Some(_), Some(full), _) => Self::RefuseWhenFull(full),
            (_, _, Some(policy)) => Self::NarrowPolicy(policy),
            (Some(hasty), _, _) => Self::RemoveTtl(hasty),
            _ if overflows => Self::StopOverflowing,
            _ => Self::Unclear,
        }
    }

    pub fn fix(self, cx: &Context<'_>, rings: &[&Ring]) -> Option<Fix> {
        let [ring] = rings else { return None };
        let edit = match self {
            Self::RefuseWhenFull(queue) => refusal(cx, queue)?,
            Self::RemoveTtl(queue) if feeds_only_itself(cx, ring) => removal_of_ttl(cx, queue)?,
            _ => return None,
        };
        Fix::of([edit]).filter(|_| is_simple(cx, ring))
    }

    /// What to do where no fix is certain to be harmless.
    pub fn advice(self, cx: &Context<'_>) -> Option<String> {
        const OR_ELSEWHERE: &str = "or dead-letter to a queue that keeps its messages";
        let topology = cx.topology;
        Some(match self {
            Self::RefuseWhenFull(full) => {
                let setter = topology.queue_settings(&topology[full]).setter(keys::OVERFLOW);
                let object = setter.map_or(topology[full].subject(), |policy| policy.subject());
                format!("Set `overflow` of {object} to `reject-publish`.{}", self.outcome(cx))
            }
            Self::NarrowPolicy(policy) => {
                format!("Keep {} off the queue that should hold dead letters.", cx.policy(policy).subject())
            }
            Self::RemoveTtl(hasty) => {
                let by = origin(topology.queue_settings(&topology[hasty]), keys::MESSAGE_TTL);
                format!("Remove the TTL of `{}`, which is set {by}, {OR_ELSEWHERE}.", topology[hasty].name())
            }
            Self::StopOverflowing => format!("Set `overflow` to `reject-publish`, {OR_ELSEWHERE}."),
            Self::Unclear => return None,
        })
    }

    /// The sentences that follow the advice, each after a space.
    pub fn outcome(self, cx: &Context<'_>) -> String {
        match self {
            Self::RefuseWhenFull(full) if cx.topology[full].kind == QueueKind::Classic => {
                " Publishers are then told that it is full. A full classic queue still loses the retries that return \
                to it, and a quorum queue does not."
                    .into()
            }
            Self::RefuseWhenFull(_) => " Publishers are then told that it is full.".into(),
            Self::RemoveTtl(hasty) => {
                format!(" A message then stays in `{}` until a consumer takes it.", cx.topology[hasty].name())
            }
            _ => String::new(),
        }
    }
}

/// Of several queues with a TTL, the one at fault is the work queue, which is the least like a wait queue.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    is_named_like_one: bool,
    takes_only_dead_letters: bool,
}

impl Likeness {
    fn to_a_wait_queue(cx: &Context<'_>, queue: QueueId, lap: &[MoveId]) -> Self {
        let queue = &cx.topology[queue];
        let is_on_lap = |exchange| lap.iter().any(|&id| cx.flow.end(id) == Node::Exchange(exchange));
        let name = queue.name().to_lowercase();
        Self {
            is_named_like_one: WORDS_OF_WAIT_QUEUES.iter().any(|word| name.contains(word)),
            takes_only_dead_letters: queue.inbound.iter().all(|&id| is_on_lap(cx.topology[id].source)),
        }
    }
}

fn refusal(cx: &Context<'_>, queue: QueueId) -> Option<Edit> {
    let queue = &cx.topology[queue];
    let settings = cx.topology.queue_settings(queue);
    // To change a policy would change its other queues too, and a strategy that is set would come into force.
    let is_set_already =
        [keys::OVERFLOW, keys::DEAD_LETTER_STRATEGY].iter().any(|key| settings.resolve(key).offer().is_some());
    let edit =
        Edit::Set { object: queue.subject(), key: keys::OVERFLOW.argument.into(), value: "reject-publish".into() };
    (!is_set_already).then_some(edit)
}

fn removal_of_ttl(cx: &Context<'_>, queue: QueueId) -> Option<Edit> {
    let queue = &cx.topology[queue];
    let settings = cx.topology.queue_settings(queue);
    let is_its_own = settings.resolve(keys::MESSAGE_TTL).offer()?.by.is_none();
    let is_its_only_limit =
        settings.offer(queue.policy.winner(), keys::MESSAGE_TTL).is_none() && !queue.kills_when_full();
    let edit = Edit::Remove { object: queue.subject(), key: keys::MESSAGE_TTL.argument.into() };
    (is_its_own && is_its_only_limit).then_some(edit)
}

/// Whether a ring is one lap, on which each queue has one way to let a message go.
fn is_simple(cx: &Context<'_>, ring: &Ring) -> bool {
    let has_one_way = |queue: &QueueId| {
        let queue = &cx.topology[*queue];
        queue.shovels.is_empty() && queue.behaviour.capacity != Capacity::Nothing
    };
    let on_lap = Set::from_iter(cx.dying(&ring.lap));
    let mut knotted = ring.knot.iter().filter_map(|&id| cx.flow.moves[id].death());
    knotted.all(|queue| on_lap.contains(&queue)) && on_lap.iter().all(has_one_way)
}

/// Whether no queue beside the lap can get what expires on it, so that none would miss that.
fn feeds_only_itself(cx: &Context<'_>, ring: &Ring) -> bool {
    let topology = cx.topology;
    let on_lap = Set::from_iter(cx.dying(&ring.lap));
    let mut routes = on_lap.iter().filter_map(|&queue| topology[queue].behaviour.dead_letter.as_ref());
    routes.all(|route| {
        let exchange = &topology[route.exchange];
        let may_name_any = exchange.kind == ExchangeKind::Default && route.key.is_none();
        let mut targets = exchange.bindings.iter().map(|&id| topology[id].destination.queue());
        let stays_on_lap = targets.all(|target| target.is_some_and(|queue| on_lap.contains(&queue)));
        !may_name_any && exchange.alternate.is_none() && stays_on_lap
    })
}
