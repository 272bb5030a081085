//! Quorum queues that drop a message when it has been returned too often.

use lagomorph_core::rules::{Consumer, Death, DeliveryLimit, Fill, PolicyId};

use crate::audit::rule::{Blame, Context, Findings, POLICIES, Rule, Severity, Violation};
use crate::settings::keys;
use crate::text::Groups;
use crate::topology::{Node, VhostId};

pub(super) const RULE: Rule = Rule {
    id: "delivery-limit-drops",
    severity: "note; warning for -1 before 4.0",
    summary: "A quorum queue has a delivery limit and no dead-letter route.",
    details: "From RabbitMQ 4.0 the limit is 20 unless it is set. A message that is returned to the queue more \
        often than that is dropped. Before 4.0 there is no limit unless one is set, and -1 does not lift it: it drops \
        a message at its first return. A limit of 2147483647 or more counts as none.",
    fix: "Set a dead-letter exchange, or lift the limit: from 4.0 set `delivery-limit` to -1, and before that remove it.",
    needs: POLICIES,
    reports_absence: true,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let mut by_limit = Groups::default();
    for (id, queue) in cx.users_queues() {
        let behaviour = &queue.behaviour;
        let reaches_limit = behaviour.death(Consumer::Requeues, Fill::Empty) == Some(Death::DeliveryLimit);
        if !reaches_limit || behaviour.dead_letter.is_some() || behaviour.unknown.is_some() {
            continue;
        }
        let settings = cx.topology.queue_settings(queue);
        let DeliveryLimit::Returns(returns) = settings.delivery_limit() else { continue };
        let offer = settings.resolve(keys::DELIVERY_LIMIT).offer();
        let limit = Limit {
            vhost: queue.vhost,
            as_written: offer.and_then(|offer| offer.value.as_i64()).map_or(i128::from(returns), i128::from),
            policy: offer.and_then(|offer| offer.by),
        };
        by_limit.entry(limit).or_default().push(Node::Queue(id));
    }
    for (limit, queues) in by_limit {
        found.report(&Drops { queues, limit: limit.as_written });
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Limit {
    vhost: VhostId,
    as_written: i128,
    policy: Option<PolicyId>,
}

struct Drops {
    queues: Vec<Node>,
    /// It is negative only before 4.0, since from then on that means no limit.
    limit: i128,
}

impl Violation for Drops {
    fn severity(&self) -> Severity {
        if self.limit < 0 { Severity::Warning } else { Severity::Note }
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about(cx.subjects(&self.queues)).at_setting(self.queues[0], keys::DELIVERY_LIMIT);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let names = cx.names(&self.queues);
        match self.limit {
            limit @ ..0 => format!(
                "a message that returns to {names} even once is dropped: before RabbitMQ 4.0 a delivery limit of \
                 {limit} allows no return, and there is no dead-letter exchange"
            ),
            limit => format!(
                "a message that is requeued more than {limit} times in {names} is dropped: there is no dead-letter exchange"
            ),
        }
    }

    fn help(&self, cx: &Context<'_>) -> String {
        let lift = if cx.target().major < 4 { "remove the delivery limit" } else { "`delivery-limit` to -1" };
        format!("Set a dead-letter exchange, or {lift}.")
    }
}
