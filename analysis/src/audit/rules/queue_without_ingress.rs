//! Queues that no route leads to.

use crate::audit::rule::{Blame, Context, Findings, Rule, Severity, Violation};
use crate::topology::{Node, Presence, QueueId, Side};

pub(super) const RULE: Rule = Rule {
    id: "queue-without-ingress",
    severity: "note",
    summary: "Only the default exchange reaches a queue.",
    details: "It has no binding, and no dead-letter route, shovel or federation link names it. That is normal for a queue that \
        clients publish to by name.",
    fix: "Bind it, if it should get messages from an exchange.",
    needs: &["queues", "bindings"],
    reports_absence: true,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    for (id, queue) in cx.queues() {
        let is_linked =
            queue.presence == Presence::MadeByLink || !cx.topology.federation.entering(Node::Queue(id)).is_empty();
        if queue.inbound.is_empty() && !queue.is_named && !is_linked && !cx.topology.vhosts[queue.vhost].partly_unseen {
            found.report(&Unbound { queue: id });
        }
    }
}

struct Unbound {
    queue: QueueId,
}

impl Violation for Unbound {
    fn severity(&self) -> Severity {
        Severity::Note
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        let queue = Node::Queue(self.queue);
        blame.about_nodes([queue]).at_node(queue, &["name"]);
        if let Presence::MadeByShovel(shovel) = cx.topology[self.queue].presence {
            blame.at_shovel(&cx.topology.shovels[shovel], Side::Source, "queue");
        }
    }

    fn message(&self, cx: &Context<'_>) -> String {
        format!("{} has no bindings, so it gets only what is published to its name", cx.topology[self.queue].subject())
    }

    fn help(&self, cx: &Context<'_>) -> String {
        match cx.topology[self.queue].presence {
            Presence::MadeByShovel(_) => "Only a shovel declares it. Check the spelling.".into(),
            _ => "Bind it, unless clients publish to it through the default exchange.".into(),
        }
    }
}
