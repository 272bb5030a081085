//! Rings that a message goes round each time that a consumer rejects it.

use crate::audit::rule::{Blame, Context, Findings, ROUTES, Rule, Severity, Violation};
use crate::flow::rings::{Fate, Ring};
use crate::settings::keys;
use crate::text;
use crate::topology::{Node, QueueId};
use crate::trace::Publish;

pub(super) const RULE: Rule = Rule {
    id: "retry-ring",
    severity: "note; warning if nothing on it waits",
    summary: "A message comes back for as long as a consumer rejects it.",
    details: "A rejection resets the broker's cycle check, and a quorum queue's delivery limit does not end the \
        ring either. With a wait queue, whose TTL may also be each message's own, this is the usual retry design. \
        Without one, a message that always fails spins at full speed.",
    fix: "Have the consumer count attempts in `x-death` and park the message after a set number. Put a queue with a TTL \
        on the ring.",
    needs: ROUTES,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    for ring in cx.rings(Fate::HotRetry).chain(cx.rings(Fate::Retry)) {
        if let Some(rejecting) = cx.dying(&ring.lap).next() {
            found.report(&RetryRing { ring, rejecting, wait: Wait::on(cx, ring) });
        }
    }
}

struct RetryRing<'a> {
    ring: &'a Ring,
    rejecting: QueueId,
    wait: Wait,
}

/// What holds a message up on its way round.
enum Wait {
    /// This queue has no TTL, so only the message's own expiration or another rejection moves it on.
    Untimed(QueueId),
    Millis(u64),
    /// It passes other queues, and none of them holds it.
    Zero,
    /// It passes no other queue.
    None,
}

impl Wait {
    fn on(cx: &Context<'_>, ring: &Ring) -> Self {
        let ttls = cx.dying(&ring.lap).filter_map(|queue| cx.topology[queue].behaviour.ttl);
        let millis = ttls.fold(0, u64::saturating_add);
        let others = || cx.dying(&ring.lap).skip(1);
        match others().find(|&queue| !cx.topology[queue].kills_by_itself()) {
            Some(queue) if millis == 0 => Self::Untimed(queue),
            _ if ring.fate == Fate::Retry => Self::Millis(millis),
            _ if others().next().is_some() => Self::Zero,
            _ => Self::None,
        }
    }
}

impl Violation for RetryRing<'_> {
    fn severity(&self) -> Severity {
        if self.ring.is_shown && self.ring.fate == Fate::HotRetry { Severity::Warning } else { Severity::Note }
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about(cx.involved(self.ring.lap.iter().chain(&self.ring.knot)));
        blame.at_setting(Node::Queue(self.rejecting), keys::DEAD_LETTER_EXCHANGE);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let when = match self.wait {
            Wait::Untimed(queue) => format!("if it expires or is rejected in `{}`", cx.topology[queue].name()),
            Wait::Millis(millis) => format!("after {}", text::duration(millis)),
            Wait::Zero => "with no wait".into(),
            Wait::None => "at once".into(),
        };
        format!(
            "{} that is rejected in `{}` comes back {when}, as often as it is rejected: {}",
            text::a_message(self.ring.is_shown),
            cx.topology[self.rejecting].name(),
            cx.describe(&self.ring.lap)
        )
    }

    fn help(&self, _: &Context<'_>) -> String {
        String::from(match self.wait {
            Wait::Untimed(_) => {
                "Dead-lettering removes a message's own expiration, so publish each retry to the wait queue with one, \
                 or give that queue a TTL."
            }
            Wait::Millis(_) => "Have the consumer count attempts in `x-death`, and give up after a set number.",
            Wait::Zero => "Give the wait queue a TTL above zero.",
            Wait::None => {
                "Dead-letter it elsewhere, or not at all. If a policy sets this, keep the policy off this queue."
            }
        })
    }

    fn witness(&self, cx: &Context<'_>) -> Option<Publish> {
        cx.witness(&self.ring.lap)
    }
}
