//! Shovels that may declare a queue, without its settings, before an import gets to it.

use crate::audit::rule::{Blame, Context, Findings, Rule, Violation};
use crate::facts::Form;
use crate::settings::QueueKind;
use crate::text;
use crate::topology::{Destination, Presence, Queue, Shovel, Side, Topology};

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

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    if cx.cluster().facts.form == Form::Capture {
        return;
    }
    let is_imported = |shovel: &&Shovel| {
        let origin = &shovel.entry.origin;
        origin.cluster == cx.cluster().name && cx.topology.anchor(origin.place).is_none()
    };
    for shovel in cx.topology.shovels.iter().filter(is_imported) {
        let ends: Vec<_> = Side::BOTH.into_iter().filter_map(|side| end_at_risk(cx.topology, shovel, side)).collect();
        if !ends.is_empty() {
            found.report(&Race { shovel, ends });
        }
    }
}

/// One end of a shovel, if the shovel would declare its queue otherwise than the file does.
fn end_at_risk<'a>(topology: &'a Topology, shovel: &Shovel, side: Side) -> Option<End<'a>> {
    let queue = match (side, &shovel.destination) {
        (Side::Source, _) => &topology[shovel.queue?],
        (Side::Destination, Destination::Queue(queue)) => &topology[*queue],
        (Side::Destination, _) => return None,
    };
    // Another cluster's queue is no part of the same import.
    if queue.presence != Presence::Declared || queue.entry.origin.cluster != shovel.entry.origin.cluster {
        return None;
    }
    let shovels_own = shovel.end(side).declared_queue()?;
    let kind = QueueKind::on_declaring(&shovels_own, topology.vhosts[queue.vhost].default_queue_kind);
    let loses_argument =
        queue.arguments().any(|(name, value)| name != "x-queue-type" && shovels_own.arguments[name] != *value);
    (kind != queue.kind || loses_argument).then_some(End { side, queue })
}

struct End<'a> {
    side: Side,
    queue: &'a Queue,
}

struct Race<'a> {
    shovel: &'a Shovel,
    ends: Vec<End<'a>>,
}

impl Violation for Race<'_> {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.at_shovel(self.shovel, self.ends[0].side, "queue").about(self.ends.iter().map(|end| end.queue.subject()));
    }

    fn message(&self, _: &Context<'_>) -> String {
        let shovel = self.shovel.entry.subject();
        let queues = text::list(self.ends.iter().map(|end| end.queue.name()));
        format!("on import, {shovel} may declare {queues} first, with the default type and no arguments")
    }

    fn help(&self, _: &Context<'_>) -> String {
        format!("Set {} to true.", text::list(self.ends.iter().map(|end| end.side.key("predeclared"))))
    }
}
