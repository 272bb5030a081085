use super::*;
use crate::settings::keys;

pub(super) const RULE: Rule = Rule {
    id: "at-least-once-ineffective",
    severity: "warning",
    summary: "The `at-least-once` strategy is set, but its preconditions are not met.",
    details: "It needs a quorum queue, a dead-letter exchange, and `reject-publish` as the overflow that is in \
        force. Otherwise the broker accepts it, and dead-letters at most once.",
    fix: "Set `overflow` to `reject-publish`, and a dead-letter exchange.",
    needs: POLICIES,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    let topology = cx.topology;
    let ineffective = cx
        .queues()
        .filter(|(_, queue)| !queue.behaviour.at_least_once && queue.behaviour.unknown.is_none())
        .filter_map(|(id, queue)| {
            let strategy = topology
                .queue_settings(queue)
                .resolve(keys::DEAD_LETTER_STRATEGY)
                .offer()
                .filter(|offer| offer.value == "at-least-once")?;
            Some(((strategy.by.ok_or(id), queue.behaviour.dead_letter.is_some()), Node::Queue(id)))
        });
    for ((_, has_exchange), nodes) in grouped(ineffective) {
        let (lack, help) = match has_exchange {
            true => (
                "`overflow` is not `reject-publish`",
                "Set `overflow` to `reject-publish`. On a quorum queue, a policy's value beats the argument.",
            ),
            false => {
                ("there is no dead-letter exchange", "Set a dead-letter exchange, and `overflow` to `reject-publish`.")
            }
        };
        found
            .warning(format!("dead letters from {} can be lost in spite of `at-least-once`: {lack}", cx.names(&nodes)))
            .help(help)
            .about(cx.subjects(&nodes))
            .at_setting(topology, nodes[0], keys::DEAD_LETTER_STRATEGY);
    }
}
