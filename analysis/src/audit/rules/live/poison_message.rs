//! Messages that consumers put back again and again.

use lagomorph_core::rules::DeliveryLimit;
use lagomorph_core::status::{Part, Redeliveries};

use super::statistics;
use crate::audit::rule::{Blame, Context, Findings, NextStep, Rule, Violation};
use crate::live::wording::{Consumers, count, each_second};
use crate::live::{Backlog, Evidence};

pub(super) const RULE: Rule = Rule {
    id: "poison-message",
    severity: "warning",
    summary: "Messages are redelivered over and over, and few are acknowledged.",
    details: "A consumer requeues a message that it cannot handle, or crashes on it, and gets it again at once. The \
        rule wants redeliveries that go on, and more than two for each acknowledgement. So it passes a consumer that \
        restarts and gets its messages a second time.",
    fix: "Have the consumer reject the message without requeueing it, or use a quorum queue with a delivery limit \
        and a dead-letter exchange. To get going now, stop the consumers, then save the message and remove it.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let needed = [Evidence::Depths, Evidence::Rates, Evidence::Part(Part::History)];
    let Some(live) = statistics(cx, found, &needed) else { return };
    for backlog in &live.backlogs {
        if let Some(redeliveries) = backlog.seen.endless_redeliveries() {
            found.report(&Poisoned { backlog, redeliveries, consumers: Consumers::of(live, backlog) });
        }
    }
}

struct Poisoned<'a> {
    backlog: &'a Backlog<'a>,
    redeliveries: Redeliveries,
    consumers: Consumers<'a>,
}

impl Violation for Poisoned<'_> {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([self.backlog.queue.subject()]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let queue = self.backlog.queue;
        let acknowledged = match self.redeliveries.acknowledged_each_second {
            0.0 => "none is acknowledged".into(),
            rate => format!("only {} are acknowledged", each_second(rate)),
        };
        let end = match cx.topology.queue_settings(queue).delivery_limit() {
            DeliveryLimit::Returns(limit) => {
                let fate = if queue.behaviour.dead_letter.is_some() { "dead-lettered" } else { "dropped" };
                format!("; each is {fate} after {}", count(limit, "return"))
            }
            DeliveryLimit::Unlimited => "; no delivery limit will end that".into(),
            _ => String::new(),
        };
        let whom = if self.consumers.listed.is_empty() {
            "its clients".into()
        } else {
            format!("its {}", self.consumers.phrase())
        };
        let rate = each_second(self.redeliveries.each_second);
        format!("`{}` redelivers messages to {whom} at {rate}, and {acknowledged}{end}", queue.name())
    }

    fn help(&self, _: &Context<'_>) -> String {
        RULE.fix.into()
    }

    fn next_steps(&self) -> Vec<NextStep> {
        let queue = self.backlog.queue.subject();
        vec![NextStep::ListConsumers(queue.clone()), NextStep::Peek(queue)]
    }
}
