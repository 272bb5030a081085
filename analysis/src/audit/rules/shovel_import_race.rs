use super::*;
use crate::declared::Form;
use crate::settings::QueueKind;

pub(super) const RULE: Rule = Rule {
    id: "shovel-import-race",
    severity: "warning",
    summary: "A shovel may declare a queue before the import does, and lose its type and arguments.",
    details: "An import creates shovels before queues, and a shovel declares the queues that it misses. The import \
        then keeps that plain queue, and reports success. A capture is never imported, and is not judged.",
    fix: "Set `src-predeclared` and `dest-predeclared`, repeat the arguments in `src-queue-args` and \
        `dest-queue-args`, or import shovels last.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    let topology = cx.topology;
    for shovel in topology.shovels.iter().filter(|_| topology.declared.form != Form::Capture) {
        let destination = if let Destination::Queue(queue) = shovel.destination { Some(queue) } else { None };
        let ends = Side::BOTH
            .into_iter()
            .zip([shovel.queue, destination])
            .filter_map(|(side, queue)| Some((side, &topology[queue?])));
        let at_risk: Vec<_> = ends
            .filter(|(side, queue)| shovel.declares_queue(*side) && would_differ(topology, shovel, *side, queue))
            .collect();
        let Some((first, _)) = at_risk.first() else { continue };
        let queues = text::list(at_risk.iter().map(|(_, queue)| queue.name()));
        found
            .warning(format!(
                "on import, {} may declare {queues} first, with the default type and no arguments",
                shovel.entry.subject()
            ))
            .help(format!("Set {} to true.", text::list(at_risk.iter().map(|(side, _)| side.key("predeclared")))))
            .at_shovel(shovel, *first, "queue")
            .about(at_risk.iter().map(|(_, queue)| queue.subject()));
    }
}

fn would_differ(topology: &Topology, shovel: &Shovel, side: Side, queue: &Queue) -> bool {
    let given = shovel.setting(side, "queue-args");
    let kind = given["x-queue-type"].as_str().map_or(topology.vhosts[queue.vhost].default_queue_kind, QueueKind::named);
    let loses_argument = queue.arguments().any(|(name, value)| name != "x-queue-type" && given[name] != *value);
    queue.presence == Presence::Declared && (kind != queue.kind || loses_argument)
}
