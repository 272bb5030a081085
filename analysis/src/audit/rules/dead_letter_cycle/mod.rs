//! Rings of expiry or overflow, which the broker cuts by dropping the message.

mod remedy;

use lagomorph_core::rules::{Death, PolicyId};

use self::remedy::Remedy;
use crate::audit::rule::{Blame, Context, Findings, ROUTES, Rule, Severity, Violation};
use crate::fix::Fix;
use crate::flow::MoveId;
use crate::flow::rings::{Fate, Ring};
use crate::keys::Keys;
use crate::settings::{Key, Settings, keys, origin};
use crate::text::{self, Groups, Map, distinct};
use crate::topology::{Node, QueueId};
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
        let policy = match cause {
            Cause::Policy { policy, .. } => Some(policy),
            Cause::Ring(_) => None,
        };
        let remedy = Remedy::choose(cx, lap, policy, overflows);
        found.report(&Cycle { rings, home, last, overflows, remedy });
    }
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
    rings: Vec<&'a Ring>,
    /// The queue on the first ring that the message is sent back to.
    home: QueueId,
    /// The queue that sends it back.
    last: QueueId,
    /// It dies in `home` by overflow, not by expiry.
    overflows: bool,
    remedy: Remedy,
}

impl Cycle<'_> {
    fn moves(&self) -> impl Iterator<Item = &MoveId> {
        self.rings.iter().flat_map(|ring| ring.lap.iter().chain(&ring.knot))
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
        match (self.rings[0].is_shown, self.remedy) {
            (true, Remedy::RefuseWhenFull(_)) => Severity::Warning,
            (true, _) => Severity::Error,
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
        if let Remedy::RefuseWhenFull(full) = self.remedy {
            let settings = cx.topology.queue_settings(&cx.topology[full]);
            return format!(
                "when `{}` is full, by a limit that is set {}, {} that it pushes out comes round to it again, and {fate}: {}",
                cx.topology[full].name(),
                origin(settings, limit_of(settings)),
                text::a_message(self.rings[0].is_shown),
                cx.describe(&self.rings[0].lap)
            );
        }
        let cause = match self.remedy {
            Remedy::RemoveTtl(queue) if queue != self.home => {
                format!("`{}` has a TTL too: ", cx.topology[queue].name())
            }
            _ => String::new(),
        };
        format!(
            "{cause}{} that {} `{}` is sent back there, so {fate}: {}",
            text::a_message(self.rings[0].is_shown),
            if self.overflows { "overflows" } else { "expires in" },
            cx.topology[self.home].name(),
            cx.describe(&self.rings[0].lap)
        )
    }

    fn fix(&self, cx: &Context<'_>) -> Option<Fix> {
        self.remedy.fix(cx, &self.rings)
    }

    fn help(&self, cx: &Context<'_>) -> String {
        self.remedy.advice(cx).unwrap_or_else(|| RULE.fix.into())
    }

    fn help_with_fix(&self, cx: &Context<'_>, fix: &Fix) -> String {
        format!("{fix}{}", self.remedy.outcome(cx))
    }

    fn witness(&self, cx: &Context<'_>) -> Option<Publish> {
        cx.flow.witness(&self.rings[0].lap, None, true, cx.budgets)
    }
}

/// The limit that makes a queue full.
fn limit_of(settings: Settings<'_>) -> &'static Key {
    if settings.number(keys::MAX_LENGTH).set().is_some() { keys::MAX_LENGTH } else { keys::MAX_LENGTH_BYTES }
}
