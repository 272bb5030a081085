//! Consumers that hold messages and acknowledge none.

use std::time::Duration;

use lagomorph_core::status::{Part, Stall};

use super::statistics;
use crate::audit::rule::{Blame, Context, Findings, NextStep, Rule, Violation};
use crate::live::wording::{Consumers, count, roughly};
use crate::live::{Backlog, Evidence, Live};
use crate::text;

pub(super) const RULE: Rule = Rule {
    id: "consumers-stuck",
    severity: "warning",
    summary: "A queue's consumers hold messages and acknowledge none.",
    details: "They are judged by their own pace: they get three times their longest wait of the last ten minutes, \
        and at least 20 seconds. They get 15 seconds if they have never acknowledged, 2 minutes after a rest, and 5 \
        minutes if each has one message and no other waits. Consumers that reject are not stuck, and a standby behind \
        a single active consumer is not named. The finding says when the consumer timeout will close their channels. \
        If the queue is filling up as well, `queue-filling` says all of it.",
    fix: "Find what they are waiting for, or close their connections, which puts the messages back for others.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let needed = [Evidence::Depths, Evidence::Rates, Evidence::Part(Part::History)];
    let Some(live) = statistics(cx, found, &needed) else { return };
    let mut undecided = Vec::new();
    for backlog in &live.backlogs {
        match backlog.seen.stall() {
            Some(stall) if stall.is_stuck() => {
                found.report_consumers(backlog.id, &Stuck::new(live, backlog, stall));
            }
            Some(stall) if stall.is_undecided() => undecided.push(backlog.queue.name()),
            _ => {}
        }
    }
    if !undecided.is_empty() {
        found.skip_too(format!("it is too early to tell slow consumers from stuck ones on {}", text::list(undecided)));
    }
}

pub(super) struct Stuck<'a> {
    backlog: &'a Backlog<'a>,
    stall: Stall,
    consumers: Consumers<'a>,
}

impl<'a> Stuck<'a> {
    pub fn new(live: &Live<'a>, backlog: &'a Backlog<'a>, stall: Stall) -> Self {
        Self { backlog, stall, consumers: Consumers::of(live, backlog) }
    }

    /// "have acknowledged nothing for 2 minutes", with their connections and the consumer timeout.
    pub fn stall_in_words(&self) -> String {
        format!(
            "{} acknowledged nothing for {}{}{}{}",
            self.consumers.verb("has", "have"),
            if self.stall.may_be_longer() { "at least " } else { "" },
            roughly(self.stall.time),
            self.consumers.connections(),
            self.timeout().unwrap_or_default(),
        )
    }

    fn timeout(&self) -> Option<String> {
        let timeouts = self.consumers.listed.iter().filter_map(|consumer| consumer.extra["consumer_timeout"].as_u64());
        let left = Duration::from_millis(timeouts.min()?).saturating_sub(self.stall.time);
        let when = match left {
            Duration::ZERO => "is due".into(),
            _ if self.stall.may_be_longer() => format!("strikes within {}", roughly(left)),
            _ => format!("strikes in about {}", roughly(left)),
        };
        Some(format!("; the consumer timeout {when}"))
    }
}

impl Violation for Stuck<'_> {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([self.backlog.queue.subject()]);
    }

    fn message(&self, _: &Context<'_>) -> String {
        let Backlog { queue, depth, .. } = self.backlog;
        let consumers = &self.consumers;
        format!(
            "`{}` is held up, with {} waiting: its {} {} {} and {}",
            queue.name(),
            count(depth.ready, "message"),
            consumers.phrase(),
            consumers.verb("holds", "hold"),
            depth.unacknowledged,
            self.stall_in_words(),
        )
    }

    fn help(&self, cx: &Context<'_>) -> String {
        if cx.live.is_some_and(|live| !live.vitals.alarms.is_empty()) {
            return "Clear the alarm first: a connection that also publishes is blocked, and cannot acknowledge."
                .into();
        }
        RULE.fix.into()
    }

    fn next_steps(&self) -> Vec<NextStep> {
        let queue = self.backlog.queue.subject();
        vec![NextStep::ListConsumers(queue.clone()), NextStep::CloseConsumers(queue)]
    }
}
