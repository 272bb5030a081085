//! Messages that have failed, and wait for a person.

use std::time::Duration;

use lagomorph_core::status::Part;

use super::statistics;
use crate::audit::rule::{Blame, Context, Findings, NextStep, Rule, Violation};
use crate::live::wording::{count, each_second, roughly};
use crate::live::{Backlog, Evidence, Live, Role};
use crate::text;

pub(super) const RULE: Rule = Rule {
    id: "dead-letters-waiting",
    severity: "warning",
    summary: "A dead-letter queue holds messages, and has no consumer.",
    details: "A dead-letter queue is one that gets the dead letters of a queue which is no wait queue. Frameworks also \
        republish failures themselves, so a name such as `orders.dlq`, `orders.parked` or `orders_error` counts too.",
    fix: "See why they failed, and mend that. Then replay them, or discard them.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let needed = [Evidence::Depths, Evidence::Statistics, Evidence::Part(Part::Routes)];
    let Some(live) = statistics(cx, found, &needed) else { return };
    for backlog in &live.backlogs {
        let is_left = backlog.depth.ready > 0 && backlog.seen.now.consumers == Some(0);
        if is_left && live.role(backlog.id) == Role::DeadLetters {
            found.report(&Waiting { live, backlog });
        }
    }
}

struct Waiting<'a> {
    live: &'a Live<'a>,
    backlog: &'a Backlog<'a>,
}

impl Violation for Waiting<'_> {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([self.backlog.queue.subject()]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let Backlog { id, queue, depth, seen } = self.backlog;
        let mut message = format!("`{}` holds {}", queue.name(), count(depth.ready, "dead letter"));
        let sources = text::list(self.live.failing_into(*id).map(|source| cx.topology[source].name()));
        if !sources.is_empty() {
            message += &format!(", and is where those of {sources} go");
        }
        if seen.growth() > 0.0 {
            message += &format!("; more come at {}", each_second(seen.growth()));
        }
        message += &match queue.behaviour.ttl.filter(|_| queue.behaviour.dead_letter.is_none()) {
            Some(ttl) => format!("; each is dropped after {}", roughly(Duration::from_millis(ttl))),
            None if self.backlog.is_full(cx.topology) => "; it is full, so it cannot keep the next one too".into(),
            None => "; their work stays undone until they are replayed".into(),
        };
        message
    }

    fn help(&self, _: &Context<'_>) -> String {
        RULE.fix.into()
    }

    fn next_steps(&self) -> Vec<NextStep> {
        let queue = self.backlog.queue.subject();
        vec![NextStep::Summarize(queue.clone()), NextStep::Replay(queue)]
    }
}
