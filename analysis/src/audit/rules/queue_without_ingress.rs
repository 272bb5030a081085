use super::*;

pub(super) const RULE: Rule = Rule {
    id: "queue-without-ingress",
    severity: "note",
    summary: "Only the default exchange reaches a queue.",
    details: "It has no binding, and no dead-letter route or shovel names it. That is normal for a queue that \
        clients publish to by name.",
    fix: "Bind it, if it should get messages from an exchange.",
    needs: &["queues", "bindings"],
    reports_absence: true,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    let is_alone =
        |queue: &Queue| queue.inbound.is_empty() && !queue.is_named && !cx.topology.vhosts[queue.vhost].partly_unseen;
    for (_, queue) in cx.queues().filter(|(_, queue)| is_alone(queue)) {
        let finding = found
            .note(format!("{} has no bindings, so it gets only what is published to its name", queue.subject()))
            .help("Bind it, unless clients publish to it through the default exchange.")
            .about([queue.subject()])
            .at(queue.entry.place, &["name"]);
        if let Presence::MadeByShovel(shovel) = queue.presence {
            finding.help("Only a shovel declares it. Check the spelling.").at_shovel(
                &cx.topology.shovels[shovel],
                Side::Source,
                "queue",
            );
        }
    }
}
