//! Queues that are at their limit, or soon will be.

use lagomorph_core::rules::{Capacity, Overflow};
use lagomorph_core::status::Part;

use super::consumers_stuck::Stuck;
use super::statistics;
use crate::audit::rule::{Blame, Context, Findings, NextStep, Rule, Violation};
use crate::live::wording::{Consumers, count, each_second, roughly};
use crate::live::{Backlog, Evidence, Filling, Live};

pub(super) const RULE: Rule = Rule {
    id: "queue-filling",
    severity: "warning",
    summary: "A queue is at its length limit, or grows so that it will be within an hour.",
    details: "The finding says when, and whether the queue then drops, dead-letters or refuses messages. Growth is \
        measured by the queue's length, so dead letters count. A single burst is no growth, nor is the wavering of a \
        busy queue, nor a backlog that a TTL will keep below the limit. If its consumers are absent or stuck, this one \
        finding says so too.",
    fix: "Add consumers or mend the ones that it has, slow the publishers, or raise the limit.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let needed = [Evidence::Depths, Evidence::Statistics, Evidence::Part(Part::History)];
    let Some(live) = statistics(cx, found, &needed) else { return };
    for backlog in live.backlogs.iter().filter(|backlog| backlog.queue.behaviour.capacity == Capacity::Limited) {
        if let Some(filling) = backlog.filling(cx.topology) {
            let stall = backlog.seen.stall().filter(|stall| stall.is_stuck());
            let stuck = stall.map(|stall| Stuck::new(live, backlog, stall));
            found.report_with_consumers(backlog.id, &Fills { live, backlog, filling, stuck });
        } else if !live.vitals.has_rates() && backlog.is_full(cx.topology) {
            found.skip_too(format!("`{}` is full, and nothing counts what comes to it", backlog.queue.name()));
        }
    }
}

struct Fills<'a> {
    live: &'a Live<'a>,
    backlog: &'a Backlog<'a>,
    filling: Filling,
    stuck: Option<Stuck<'a>>,
}

impl Fills<'_> {
    fn consequence(&self) -> &'static str {
        let behaviour = &self.backlog.queue.behaviour;
        match (behaviour.overflow, behaviour.dead_letter.is_some()) {
            (Overflow::DropHead, false) => "drops its oldest messages",
            (Overflow::DropHead, true) => "dead-letters its oldest messages",
            (Overflow::RefuseAndDeadLetter, true) => "refuses and dead-letters new messages",
            (Overflow::Refuse | Overflow::RefuseAndDeadLetter, _) => "refuses new messages",
        }
    }

    fn cause(&self) -> Option<String> {
        if self.backlog.seen.now.consumers? == 0 {
            return Some("it has no consumer".into());
        }
        let consumers = Consumers::of(self.live, self.backlog);
        let what = if let Some(stuck) = &self.stuck {
            stuck.stall_in_words()
        } else {
            format!("{} only {}", consumers.verb("takes", "take"), each_second(self.backlog.seen.rate_out()?))
        };
        Some(format!("its {} {what}", consumers.phrase()))
    }
}

impl Violation for Fills<'_> {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([self.backlog.queue.subject()]);
    }

    fn message(&self, _: &Context<'_>) -> String {
        let Filling { room, time_left, growth } = self.filling;
        let (queue, ready, consequence) = (self.backlog.queue.name(), self.backlog.depth.ready, self.consequence());
        let cause = self.cause().map(|cause| format!("; {cause}")).unwrap_or_default();
        if time_left.is_zero() {
            return format!("`{queue}` is full with {}, and {consequence}{cause}", count(ready, "message"));
        }
        format!(
            "`{queue}` is full in {}, and then {consequence}; it holds {ready} of {room} and gains {}{cause}",
            roughly(time_left),
            each_second(growth),
        )
    }

    fn help(&self, cx: &Context<'_>) -> String {
        self.stuck.as_ref().map_or(RULE.fix.into(), |stuck| stuck.help(cx))
    }

    fn next_steps(&self) -> Vec<NextStep> {
        let queue = self.backlog.queue.subject();
        if let Some(stuck) = &self.stuck {
            stuck.next_steps()
        } else if self.backlog.seen.now.consumers > Some(0) {
            vec![NextStep::ListConsumers(queue.clone()), NextStep::Watch(queue)]
        } else {
            vec![NextStep::Watch(queue)]
        }
    }
}
