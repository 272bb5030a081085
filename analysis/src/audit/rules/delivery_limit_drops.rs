use super::*;
use crate::settings::{QueueKind, Resolved, keys};

pub(super) const RULE: Rule = Rule {
    id: "delivery-limit-drops",
    severity: "note",
    summary: "A quorum queue has a delivery limit and no dead-letter route.",
    details: "From RabbitMQ 4.0 the limit is 20 unless it is set. A message that is returned to the queue more \
        often than that is dropped.",
    fix: "Set a dead-letter exchange, or `delivery-limit` to -1.",
    needs: POLICIES,
    reports_absence: true,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    let topology = cx.topology;
    let unguarded = cx.queues().filter(|(_, queue)| {
        queue.kind == QueueKind::Quorum && queue.behaviour.dead_letter.is_none() && queue.behaviour.unknown.is_none()
    });
    let limited = unguarded.filter_map(|(id, queue)| {
        let (limit, by) = match topology.queue_settings(queue).resolve(keys::DELIVERY_LIMIT) {
            Resolved::Set(offer) => (offer.value.as_u64()?, offer.by),
            Resolved::Unset if cx.target.major >= 4 => (keys::DEFAULT_DELIVERY_LIMIT, None),
            _ => return None,
        };
        Some(((queue.vhost, limit, by), Node::Queue(id)))
    });
    for ((_, limit, _), nodes) in grouped(limited) {
        found
            .note(format!(
                "a message that returns to {} more than {limit} times is dropped: there is no dead-letter exchange",
                cx.names(&nodes)
            ))
            .help("Set a dead-letter exchange, or `delivery-limit` to -1.")
            .about(cx.subjects(&nodes))
            .at_setting(topology, nodes[0], keys::DELIVERY_LIMIT);
    }
}
