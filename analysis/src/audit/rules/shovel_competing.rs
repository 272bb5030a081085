use super::*;
use crate::settings::QueueKind;

pub(super) const RULE: Rule = Rule {
    id: "shovel-competing",
    severity: "warning",
    summary: "Several shovels drain one queue that is not a stream.",
    details: "Shovels are consumers, so each message goes to just one of them. Those that read a stream each get \
        every message.",
    fix: "To copy messages, give each shovel a queue of its own, or let each read from the exchange.",
    needs: &["parameters"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    for (_, queue) in cx.queues().filter(|(_, queue)| queue.shovels.len() > 1 && queue.kind != QueueKind::Stream) {
        let shovels = queue.shovels.iter().map(|&id| &cx.topology.shovels[id]);
        let names = text::list(shovels.clone().map(|shovel| &shovel.entry.name));
        let finding = found
            .warning(format!("shovels {names} compete for {}, so each gets only some of its messages", queue.subject()))
            .help("If each should get every message, give each its own queue.")
            .about([queue.subject()]);
        shovels.for_each(|shovel| _ = finding.at_shovel(shovel, Side::Source, "queue"));
    }
}
