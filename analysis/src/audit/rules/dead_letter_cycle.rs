//! Rings of expiry or overflow, which the broker cuts by dropping the message.

use lagomorph_core::rules::{Capacity, Death, PolicyId};

use crate::audit::rule::{Blame, Context, Findings, ROUTES, Rule, Severity, Violation};
use crate::fix::{Edit, Fix};
use crate::flow::MoveId;
use crate::flow::rings::{Fate, Ring};
use crate::keys::Keys;
use crate::settings::{Key, QueueKind, Settings, keys, origin};
use crate::text::{self, Groups, Map, Set, distinct};
use crate::topology::{ExchangeKind, Node, QueueId};
use crate::trace::Publish;

pub(super) const RULE: Rule = Rule {
    id: "dead-letter-cycle",
    severity: "error; warning if it takes a full queue on a retry ring; note if only some keys may",
    summary: "Expiry or overflow sends a message back to a queue that it died in.",
    details: "The broker drops a dead letter that would enter a queue it has died in, unless a consumer has \
        rejected it since. Under at-least-once it sticks in its queue instead. The usual cause is a policy \
        whose pattern also covers the dead-letter queue.",
    fix: "Let the last queue keep its messages: remove its TTL or limit, exclude it from the policy, or \
        dead-letter it elsewhere.",
    needs: ROUTES,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let mut by_cause = Groups::default();
    for (number, ring) in cx.rings(Fate::Cut).enumerate() {
        let cause = match common_policy(cx, ring) {
            Some(policy) => Cause::Policy { policy, is_shown: ring.is_shown },
            None => Cause::Ring(number),
        };
        by_cause.entry(cause).or_default().push(ring);
    }
    for (cause, rings) in by_cause {
        let lap = &rings[0].lap;
        let Some(home) = cx.dying(lap).next() else { continue };
        let last = cx.dying(lap).last().unwrap_or(home);
        let overflows = cx.topology[home].natural_death() != Some(Death::Expiry);
        let waits = |queue: &QueueId| cx.topology[*queue].waits();
        let full = cx.dying(lap).find(|&queue| !cx.topology[queue].kills_by_itself());
        let full_work_queue = full.filter(|_| cx.dying(lap).any(|queue| waits(&queue)));
        let hasty = cx.dying(lap).filter(waits).min_by_key(|&queue| looks_like_a_wait_queue(cx, queue, lap));
        found.report(&Cycle { cause, rings, home, last, overflows, full_work_queue, hasty });
    }
}

/// Of several queues with a TTL, the one at fault is the work queue, and that is the one that looks least like this.
fn looks_like_a_wait_queue(cx: &Context<'_>, queue: QueueId, lap: &[MoveId]) -> (bool, bool) {
    let queue = &cx.topology[queue];
    let is_on_lap = |exchange| lap.iter().any(|&id| cx.flow.end(id) == Node::Exchange(exchange));
    let takes_only_dead_letters = queue.inbound.iter().all(|&id| is_on_lap(cx.topology[id].source));
    let name = queue.name().to_lowercase();
    (
        ["wait", "delay", "retry", "later", "backoff", "defer"].iter().any(|word| name.contains(word)),
        takes_only_dead_letters,
    )
}

/// The policy that gives every queue on a ring its dead-letter exchange, if one does.
fn common_policy(cx: &Context<'_>, ring: &Ring) -> Option<PolicyId> {
    let setter =
        |queue| cx.topology.queue_settings(&cx.topology[queue]).resolve(keys::DEAD_LETTER_EXCHANGE).offer()?.by;
    let mut setters = cx.dying(&ring.lap).map(setter);
    let first = setters.next()??;
    setters.all(|other| other == Some(first)).then_some(first)
}

/// The rings that one policy makes are one finding. Any other ring is a finding of its own.
#[derive(PartialEq, Eq, Hash)]
enum Cause {
    Policy { policy: PolicyId, is_shown: bool },
    Ring(usize),
}

struct Cycle<'a> {
    cause: Cause,
    rings: Vec<&'a Ring>,
    /// The queue on the first ring that the message is sent back to.
    home: QueueId,
    /// The queue that sends it back.
    last: QueueId,
    /// It dies in `home` by overflow, not by expiry.
    overflows: bool,
    /// The queue on a retry ring that lets a message go only when it is full.
    full_work_queue: Option<QueueId>,
    /// The queue whose TTL closes the ring.
    hasty: Option<QueueId>,
}

impl Cycle<'_> {
    fn moves(&self) -> impl Iterator<Item = &MoveId> {
        self.rings.iter().flat_map(|ring| ring.lap.iter().chain(&ring.knot))
    }

    /// Whether it is one lap, on which each queue has one way to let a message go.
    fn is_simple(&self, cx: &Context<'_>) -> bool {
        let has_one_way = |queue: QueueId| {
            cx.topology[queue].shovels.is_empty() && cx.topology[queue].behaviour.capacity != Capacity::Nothing
        };
        let on_lap = Set::from_iter(cx.dying(&self.rings[0].lap));
        let knotted = self.moves().filter_map(|&id| cx.flow.moves[id].death());
        self.rings.len() == 1
            && knotted.into_iter().all(|queue| on_lap.contains(&queue))
            && on_lap.iter().all(|&queue| has_one_way(queue))
    }

    /// Whether no queue beside the lap can get what expires on it, so that none would miss that.
    fn feeds_only_the_ring(&self, cx: &Context<'_>) -> bool {
        let topology = cx.topology;
        let on_lap = Set::from_iter(cx.dying(&self.rings[0].lap));
        let mut routes = on_lap.iter().filter_map(|&queue| topology[queue].behaviour.dead_letter.as_ref());
        routes.all(|route| {
            let exchange = &topology[route.exchange];
            let mut targets = exchange.bindings.iter().map(|&id| topology[id].destination.queue());
            let may_name_any = exchange.kind == ExchangeKind::Default && route.key.is_none();
            !may_name_any
                && exchange.alternate.is_none()
                && targets.all(|own| own.is_some_and(|queue| on_lap.contains(&queue)))
        })
    }

    /// The queues whose dead letters go the way that the rings' own do.
    fn victims(&self, cx: &Context<'_>) -> Vec<QueueId> {
        let flow = cx.flow;
        let budget = |id| cx.budgets.at(flow.start(id));
        let keys_after = |id| flow.keys_after(id, budget(id)).unwrap_or_default();

        let mut by_stage = Groups::default();
        for &death in self.moves().filter(|&&id| !flow.moves[id].is_route()) {
            by_stage.entry(flow.moves[death].to).or_default().push(keys_after(death));
        }
        let circling: Map<_, _> = by_stage.into_iter().map(|(stage, keys)| (stage, Keys::any_of(keys))).collect();
        let joins_ring = |death: MoveId| {
            let Some(circling) = circling.get(&flow.moves[death].to) else { return false };
            keys_after(death).intersection(circling, budget(death)).is_ok_and(|shared| !shared.is_nothing())
        };

        let exchanges = distinct(self.moves().filter_map(|&id| flow.end(id).exchange()));
        let senders = exchanges.into_iter().flat_map(|exchange| &cx.topology[exchange].dead_letters_from);
        senders.copied().filter(|&queue| flow.deaths_in(queue).any(joins_ring)).collect()
    }
}

impl Violation for Cycle<'_> {
    fn severity(&self) -> Severity {
        match (self.rings[0].is_shown, self.full_work_queue) {
            (true, None) => Severity::Error,
            (true, Some(_)) => Severity::Warning,
            (false, _) => Severity::Note,
        }
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about(cx.involved(self.moves())).about_nodes(self.victims(cx).into_iter().map(Node::Queue));
        blame.at_setting(Node::Queue(self.last), keys::DEAD_LETTER_EXCHANGE);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let last = &cx.topology[self.last];
        let fate = if last.behaviour.at_least_once {
            format!("it sticks in `{}`", last.name())
        } else {
            "the broker drops it".into()
        };
        if let Some(full) = self.full_work_queue {
            let settings = cx.topology.queue_settings(&cx.topology[full]);
            return format!(
                "when `{}` is full, by a limit that is set {}, {} that it pushes out comes round to it again, and {fate}: {}",
                cx.topology[full].name(),
                origin(settings, limit_of(settings)),
                text::a_message(self.rings[0].is_shown),
                cx.describe(&self.rings[0].lap)
            );
        }
        let culprit = self.hasty.filter(|hasty| *hasty != self.home && matches!(self.cause, Cause::Ring(_)));
        let cause = culprit.map(|hasty| format!("`{}` has a TTL too: ", cx.topology[hasty].name())).unwrap_or_default();
        format!(
            "{cause}{} that {} `{}` is sent back there, so {fate}: {}",
            text::a_message(self.rings[0].is_shown),
            if self.overflows { "overflows" } else { "expires in" },
            cx.topology[self.home].name(),
            cx.describe(&self.rings[0].lap)
        )
    }

    fn fix(&self, cx: &Context<'_>) -> Option<Fix> {
        let topology = cx.topology;
        if let Some(full) = self.full_work_queue {
            let queue = &topology[full];
            let settings = topology.queue_settings(queue);
            // A policy would change its other queues too. At-least-once dead-lettering would come into force with it.
            let has_a_say =
                [keys::OVERFLOW, keys::DEAD_LETTER_STRATEGY].iter().any(|key| settings.resolve(key).offer().is_some());
            let edit = Edit::Set {
                object: queue.subject(),
                key: keys::OVERFLOW.argument.into(),
                value: "reject-publish".into(),
            };
            return Fix::of([edit]).filter(|_| self.is_simple(cx) && !has_a_say);
        }
        let queue = &topology[self.hasty.filter(|_| matches!(self.cause, Cause::Ring(_)))?];
        let settings = topology.queue_settings(queue);
        let is_its_only_limit =
            settings.offer(queue.policy.winner(), keys::MESSAGE_TTL).is_none() && !queue.kills_when_full();
        let is_its_own = settings.resolve(keys::MESSAGE_TTL).offer()?.by.is_none();
        let edit = Edit::Remove { object: queue.subject(), key: keys::MESSAGE_TTL.argument.into() };
        Fix::of([edit])
            .filter(|_| is_its_own && is_its_only_limit && self.is_simple(cx) && self.feeds_only_the_ring(cx))
    }

    fn help(&self, cx: &Context<'_>) -> String {
        let name = |queue: QueueId| cx.topology[queue].name();
        match (self.fix(cx), self.full_work_queue, self.hasty, &self.cause) {
            (fix, Some(full), ..) => {
                let setter = cx.topology.queue_settings(&cx.topology[full]).setter(keys::OVERFLOW);
                let object = setter.map_or(cx.topology[full].subject(), |policy| policy.subject());
                let advice =
                    fix.map_or(format!("Set `overflow` of {object} to `reject-publish`."), |fix| fix.to_string());
                let rest = match cx.topology[full].kind {
                    QueueKind::Classic => {
                        ". A full classic queue still loses the retries that return to it, and a quorum queue does not"
                    }
                    _ => "",
                };
                format!("{advice} Publishers are then told that it is full{rest}.")
            }
            (Some(fix), None, Some(hasty), _) => {
                format!("{fix} A message then stays in `{}` until a consumer takes it.", name(hasty))
            }
            (.., Cause::Policy { policy, .. }) => {
                format!("Keep {} off the queue that should hold dead letters.", cx.policy(*policy).subject())
            }
            (_, _, Some(hasty), _) => {
                let by = origin(cx.topology.queue_settings(&cx.topology[hasty]), keys::MESSAGE_TTL);
                format!(
                    "Remove the TTL of `{}`, which is set {by}, or dead-letter to a queue that keeps its messages.",
                    name(hasty)
                )
            }
            _ if self.overflows => {
                "Set `overflow` to `reject-publish`, or dead-letter to a queue that keeps its messages.".into()
            }
            _ => RULE.fix.into(),
        }
    }

    fn witness(&self, cx: &Context<'_>) -> Option<Publish> {
        cx.flow.witness(&self.rings[0].lap, None, true, cx.budgets)
    }
}

/// The limit that makes a queue full.
fn limit_of(settings: Settings<'_>) -> &'static Key {
    if settings.number(keys::MAX_LENGTH).set().is_some() { keys::MAX_LENGTH } else { keys::MAX_LENGTH_BYTES }
}
