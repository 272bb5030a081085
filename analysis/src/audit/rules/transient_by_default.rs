//! Queues and exchanges that do not outlast a restart, because their tool's default says so.

use super::transient_route;
use crate::audit::rule::{Blame, Context, Findings, Rule, Violation};
use crate::fix::{Edit, Fix};
use crate::settings::QueueKind;
use crate::text::Groups;
use crate::topology::Node;

pub(super) const RULE: Rule = Rule {
    id: "transient-by-default",
    severity: "warning",
    summary: "A Kubernetes or Terraform resource does not say `durable`, so its queue or exchange is transient.",
    details: "Both tools default to `false`, unlike an import. A restart can remove such an object, with its bindings \
        and messages, until the tool runs again. An auto-delete object is meant to go, and so is one that says \
        `false`. A Terraform state does not show what was said, so there each transient object counts.",
    fix: "Set `durable` to true, or to false if that is meant.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let facts = &cx.cluster().facts;
    if facts.anchors.is_empty() {
        return;
    }
    let is_unsaid = |place| facts.anchor(place).is_some_and(|anchor| anchor.omits_durable);
    let mut by_vhost = Groups::default();
    for (id, exchange) in cx.declared_exchanges() {
        let entry = &exchange.entry;
        let is_reported = !transient_route::dependents(cx.topology, exchange).is_empty();
        if !entry.durable && !entry.auto_delete && is_unsaid(entry.origin.place) && !is_reported {
            by_vhost.entry(("exchange", exchange.vhost)).or_default().push(Node::Exchange(id));
        }
    }
    // The broker refuses a transient queue of any other type, which is another finding.
    for (id, queue) in cx.queues().filter(|(_, queue)| queue.kind == QueueKind::Classic) {
        let entry = &queue.entry;
        if !entry.durable && !entry.auto_delete && is_unsaid(entry.origin.place) {
            by_vhost.entry(("queue", queue.vhost)).or_default().push(Node::Queue(id));
        }
    }
    for ((noun, _), objects) in by_vhost {
        found.report(&Transient { noun, objects });
    }
}

struct Transient {
    noun: &'static str,
    objects: Vec<Node>,
}

impl Violation for Transient {
    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about(cx.subjects(&self.objects)).at_node(self.objects[0], &["durable"]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let contents = if self.noun == "queue" { "messages and bindings" } else { "bindings" };
        let (plural, their) = if self.objects.len() > 1 { ("s", "their") } else { ("", "its") };
        let names = cx.names(&self.objects);
        format!(
            "a restart can remove {}{plural} {names}, with {their} {contents}: `durable` is not set, and defaults to false",
            self.noun
        )
    }

    fn fix(&self, cx: &Context<'_>) -> Option<Fix> {
        // A durable queue that names no type would get its vhost's default.
        let keeps_its_type =
            |node: &Node| cx.topology.vhosts[cx.topology.vhost_of(*node)].default_queue_kind == QueueKind::Classic;
        Fix::of(cx.subjects(&self.objects).map(|object| Edit::MakeDurable { object }))
            .filter(|_| self.objects.iter().all(keeps_its_type))
    }

    fn help(&self, _: &Context<'_>) -> String {
        RULE.fix.into()
    }

    fn help_with_fix(&self, _: &Context<'_>, fix: &Fix) -> String {
        format!("{fix} If it is meant to be temporary, set `durable` to false.")
    }
}
