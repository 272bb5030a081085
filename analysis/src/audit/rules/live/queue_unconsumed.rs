//! Queues of work that nobody takes.

use std::time::Duration;

use lagomorph_core::rules::Capacity;
use lagomorph_core::status::{Part, QueueVitals};

use super::statistics;
use crate::audit::rule::{Blame, Context, Findings, NextStep, Rule, Violation};
use crate::live::wording::{count, each_second, roughly};
use crate::live::{Backlog, Evidence, Live, Role};

pub(super) const RULE: Rule = Rule {
    id: "queue-unconsumed",
    severity: "warning",
    summary: "A queue holds messages and has no consumer.",
    details: "It passes streams, wait queues, dead-letter and parking queues, the sessions of MQTT clients, the queues \
        of a migration, and a queue that a client has polled in the last two minutes. The source of a shovel that is \
        down is left to `link-down`, and a queue that is filling up to `queue-filling`.",
    fix: "Start its consumers. If nobody needs the queue any more, delete it.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let needed = [Evidence::Depths, Evidence::Statistics, Evidence::Part(Part::Routes), Evidence::Part(Part::History)];
    let Some(live) = statistics(cx, found, &needed) else { return };
    // Without the routes, any of them might be a wait queue.
    if live.vitals.lacks(Part::Routes) {
        return;
    }
    for backlog in &live.backlogs {
        let is_left = backlog.depth.ready > 0 && backlog.seen.now.consumers == Some(0) && !may_be_polled(backlog.seen);
        if is_left && live.role(backlog.id) == Role::Work && !waits_for_a_shovel(live, backlog) {
            found.report_consumers(backlog.id, &Unconsumed { backlog });
        }
    }
}

/// Only its history tells whether a client that once polled a queue still does.
fn may_be_polled(queue: &QueueVitals) -> bool {
    if queue.history.is_some() { queue.is_polled() } else { queue.has_been_polled() }
}

/// A shovel that is down has its own finding, and one that runs is a consumer which the statistics do not show yet.
fn waits_for_a_shovel(live: &Live<'_>, backlog: &Backlog<'_>) -> bool {
    !backlog.queue.shovels.is_empty() && live.doubts(&[Evidence::Part(Part::Links)]).is_empty()
}

struct Unconsumed<'a> {
    backlog: &'a Backlog<'a>,
}

impl Violation for Unconsumed<'_> {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([self.backlog.queue.subject()]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let Backlog { queue, depth, seen, .. } = self.backlog;
        let mut message = format!("`{}` holds {} and has no consumer", queue.name(), count(depth.ready, "message"));
        if seen.growth() > 0.0 {
            message += &format!("; more come at {}", each_second(seen.growth()));
        }
        let after = |millis| roughly(Duration::from_millis(millis));
        message += &match (queue.behaviour.ttl, cx.topology.expiry_of(queue)) {
            (Some(ttl), _) if !queue.expires_first => {
                let fate = if queue.behaviour.dead_letter.is_some() { "dead-lettered" } else { "dropped" };
                format!("; each is {fate} after {}", after(ttl))
            }
            (_, Some(expires)) => format!("; they are deleted with the queue once it is unused for {}", after(expires)),
            _ if queue.behaviour.capacity == Capacity::Limited => "; it keeps only what its limit allows".into(),
            _ if depth.ready == 1 => "; it stays until one comes".into(),
            _ => "; they stay until one comes".into(),
        };
        message
    }

    fn help(&self, _: &Context<'_>) -> String {
        RULE.fix.into()
    }

    fn next_steps(&self) -> Vec<NextStep> {
        vec![NextStep::Peek(self.backlog.queue.subject())]
    }
}
