//! Wait queues that are deleted before their messages are due.

use lagomorph_core::rules::Capacity;

use crate::audit::rule::{Blame, Context, Findings, POLICIES, Rule, Setter, Violation};
use crate::fix::Fix;
use crate::settings::{keys, origin};
use crate::text::{self, Groups};
use crate::topology::{ExchangeKind, Node, Queue, QueueId};
use crate::trace::Publish;

/// How much longer than its messages a wait queue is advised to last, in milliseconds.
const MARGIN: u64 = 60_000;

pub(super) const RULE: Rule = Rule {
    id: "expires-with-messages",
    severity: "warning",
    summary: "A wait queue expires before its messages do, and they are deleted with it.",
    details: "Only a consumer or a declaration keeps a queue from expiring; a publish does not. A queue that expires \
        dead-letters nothing. Frameworks set `expires` above the TTL and declare the queue before each publish, \
        which is fine.",
    fix: "Remove `expires` from the wait queue, or set it above the TTL and declare the queue before each publish.",
    needs: POLICIES,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let mut by_setter = Groups::default();
    for (id, queue) in cx.users_queues() {
        if let Some(ttl) =
            queue.behaviour.ttl.filter(|_| queue.behaviour.capacity != Capacity::Nothing && queue.shovels.is_empty())
            && let Some(expires) = cx.topology.expiry_before(queue, ttl)
            && let Some(offer) = cx.topology.queue_settings(queue).resolve(keys::EXPIRES).offer()
        {
            by_setter.entry(Setter::of(offer, id)).or_default().push(Early { queue: id, ttl, expires });
        }
    }
    for queues in by_setter.into_values() {
        found.report(&ExpiresFirst(queues));
    }
}

/// Whether the dead letters that a fix would set free stay where they first arrive, and so cannot come round again.
fn is_safe_to_mend(cx: &Context<'_>, queue: &Queue) -> bool {
    let topology = cx.topology;
    // A later expiry helps only where a publisher declares the queue again.
    let Some(route) = queue.behaviour.dead_letter.as_ref().filter(|_| !topology.is_filled_by_the_broker(queue)) else {
        return false;
    };
    let exchange = &topology[route.exchange];
    let mut targets = Vec::from_iter(exchange.bindings.iter().map(|&id| topology[id].destination.queue()));
    if exchange.kind == ExchangeKind::Default {
        targets.push(route.key.as_ref().and_then(|name| topology.queue_in(queue.vhost, name)));
    }
    let stays = |own: &Queue| {
        own.behaviour.ttl.is_none() && own.behaviour.capacity == Capacity::Unlimited && own.shovels.is_empty()
    };
    exchange.alternate.is_none() && targets.into_iter().all(|target| target.is_some_and(|id| stays(&topology[id])))
}

struct Early {
    queue: QueueId,
    ttl: u64,
    expires: u64,
}

struct ExpiresFirst(Vec<Early>);

impl ExpiresFirst {
    fn nodes(&self) -> Vec<Node> {
        self.0.iter().map(|early| Node::Queue(early.queue)).collect()
    }
}

impl Violation for ExpiresFirst {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about_nodes(self.nodes()).at_setting(Node::Queue(self.0[0].queue), keys::EXPIRES);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let Early { queue, ttl, expires } = self.0[0];
        format!(
            "messages that wait in {} are deleted, and never dead-lettered: with no consumer, `{}` expires after {}, and their TTL is {}",
            cx.names(&self.nodes()),
            cx.topology[queue].name(),
            text::duration(expires),
            text::duration(ttl)
        )
    }

    fn fix(&self, cx: &Context<'_>) -> Option<Fix> {
        if !self.0.iter().all(|early| is_safe_to_mend(cx, &cx.topology[early.queue])) {
            return None;
        }
        let long_enough = self.0.iter().map(|early| early.ttl.saturating_add(MARGIN)).max()?;
        let mut edits = Vec::new();
        // The smallest offer wins, so each one that is too small must change.
        for Early { queue, ttl, .. } in &self.0 {
            let queue = &cx.topology[*queue];
            let settings = cx.topology.queue_settings(queue);
            let policies = [&queue.policy, &queue.operator_policy].map(|choice| choice.winner());
            let offers = policies.into_iter().map(|policy| settings.offer(policy, keys::EXPIRES));
            for offer in offers
                .chain([settings.argument(keys::EXPIRES)])
                .flatten()
                .filter(|own| own.value.as_u64() <= Some(*ttl))
            {
                edits.push(cx.change_offer(queue, keys::EXPIRES, offer, long_enough.into()));
            }
        }
        Fix::of(edits)
    }

    fn help(&self, cx: &Context<'_>) -> String {
        let queue = &cx.topology[self.0[0].queue];
        let by = origin(cx.topology.queue_settings(queue), keys::EXPIRES);
        format!("Remove `expires` from `{}`, where it is set {by}.", queue.name())
    }

    fn help_with_fix(&self, _: &Context<'_>, fix: &Fix) -> String {
        format!("{fix} That is in milliseconds. Then declare the queue before each publish, or let it never expire.")
    }

    fn witness(&self, cx: &Context<'_>) -> Option<Publish> {
        let queue = &cx.topology[self.0[0].queue];
        Some(Publish::to_queue(queue))
    }
}
