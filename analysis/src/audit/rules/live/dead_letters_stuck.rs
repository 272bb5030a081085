//! At-least-once dead letters that no queue will take.

use std::time::Duration;

use lagomorph_core::rules::Overflow;
use lagomorph_core::status::Part;

use super::statistics;
use crate::audit::rule::{Blame, Context, Findings, NextStep, Rule, Severity, Violation};
use crate::live::wording::{count, roughly};
use crate::live::{Backlog, Evidence, Live};
use crate::topology::{ExchangeId, Presence, QueueId};

/// Dead letters that have a way out are gone long before this.
const LONGEST_HANDOVER: Duration = Duration::from_secs(30);
/// The routes may lack a policy or a key, so it takes a wait to prove that they lead nowhere.
const SHORT_WAIT: Duration = Duration::from_secs(5);

pub(super) const RULE: Rule = Rule {
    id: "dead-letters-stuck",
    severity: "error",
    summary: "At-least-once dead letters cannot leave their queue.",
    details: "A quorum queue keeps such a dead letter until every queue on its route confirms it. Meanwhile nobody \
        can consume it, and it counts towards the queue's limit. The route may lack its exchange or a binding, or end \
        in a queue that is full or down.",
    fix: "Mend the dead-letter route. The broker tries again by itself, within three minutes by default.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let needed = [Evidence::Depths, Evidence::Statistics, Evidence::Part(Part::History)];
    let Some(live) = statistics(cx, found, &needed) else { return };
    for backlog in live.backlogs.iter().filter(|backlog| backlog.depth.pending_dead_letters > 0) {
        if let Some(obstacle) = Obstacle::of(live, backlog) {
            found.report(&Stuck { backlog, obstacle });
        }
    }
}

#[derive(Clone, Copy)]
enum Obstacle {
    MissingExchange(ExchangeId),
    NoQueue(ExchangeId),
    Full(QueueId),
    Down(QueueId),
    /// The routes show none, but no dead letter has left for this long.
    Unseen(Duration),
}

impl Obstacle {
    fn of(live: &Live<'_>, backlog: &Backlog<'_>) -> Option<Self> {
        let exchange = backlog.queue.behaviour.dead_letter.as_ref().map(|route| route.exchange);
        if let Some(exchange) = exchange.filter(|&id| live.topology[id].presence == Presence::Missing) {
            return Some(Self::MissingExchange(exchange));
        }
        let targets = live.dead_letters.targets_of(backlog.id);
        let pending = backlog.seen.history.as_ref()?.pending_dead_letters.newest_while(|sample| sample.value > 0);
        let recent = pending.last(LONGEST_HANDOVER);
        if recent.span() < SHORT_WAIT || recent.has_fallen() {
            return None;
        }
        let refuses =
            |own: &&Backlog<'_>| own.queue.behaviour.overflow != Overflow::DropHead && own.is_full(live.topology);
        if let Some(full) = live.backlogs.iter().filter(|own| targets.contains(&own.id)).find(refuses) {
            Some(Self::Full(full.id))
        } else if let Some(&down) = targets.iter().find(|&&id| live.seen(id).is_some_and(|seen| seen.is_down())) {
            Some(Self::Down(down))
        } else if let Some(exchange) = exchange.filter(|_| targets.is_empty() && !live.vitals.lacks(Part::Routes)) {
            Some(Self::NoQueue(exchange))
        } else {
            (recent.span() >= LONGEST_HANDOVER).then_some(Self::Unseen(pending.span()))
        }
    }
}

struct Stuck<'a> {
    backlog: &'a Backlog<'a>,
    obstacle: Obstacle,
}

impl Violation for Stuck<'_> {
    fn severity(&self) -> Severity {
        Severity::Error
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([self.backlog.queue.subject()]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let topology = cx.topology;
        let cause = match self.obstacle {
            Obstacle::MissingExchange(id) => format!("its dead-letter {} does not exist", topology[id].subject()),
            Obstacle::NoQueue(id) => format!("{} routes them to no queue", topology[id].subject()),
            Obstacle::Full(id) => format!("{} is full and refuses them", topology[id].subject()),
            Obstacle::Down(id) => format!("{} is down", topology[id].subject()),
            Obstacle::Unseen(time) => format!("no queue has confirmed them for {}", roughly(time)),
        };
        let letters = count(self.backlog.depth.pending_dead_letters, "dead letter");
        let queue = self.backlog.queue.name();
        format!(
            "`{queue}` cannot hand over {letters}, because {cause}; nobody can consume them, and they fill the queue"
        )
    }

    fn help(&self, _: &Context<'_>) -> String {
        let remedy = match self.obstacle {
            Obstacle::MissingExchange(_) => "Declare the exchange, and bind a queue to it.",
            Obstacle::NoQueue(_) => "Give them a queue that their routing key reaches.",
            Obstacle::Full(_) => "Make room in that queue, or raise its limit.",
            Obstacle::Down(_) => "Bring that queue's node back.",
            Obstacle::Unseen(_) => "Check that their routing key reaches a queue that takes them.",
        };
        format!("{remedy} The broker tries again by itself, within three minutes by default.")
    }

    fn next_steps(&self) -> Vec<NextStep> {
        vec![NextStep::Explain(self.backlog.queue.subject())]
    }
}
