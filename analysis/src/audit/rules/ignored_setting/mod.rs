//! Settings that the broker accepts, and does not act on as they are written.

mod stray_argument;
mod unusable_value;

use lagomorph_core::rules::Overflow;
use lagomorph_core::rules::routing::HeaderTest;

use crate::audit::remarks;
use crate::audit::rule::{Blame, Context, Findings, Rule, Setter, Violation};
use crate::remark::Effect;
use crate::settings::{QueueKind, keys};
use crate::text::Groups;
use crate::topology::{Binding, ExchangeKind, Node, QueueId};

pub(super) const RULE: Rule = Rule {
    id: "ignored-setting",
    severity: "warning",
    summary: "The broker accepts a setting and does something else.",
    details: "It stores any argument that it does not know, so a missing or extra `x-` or a misspelt key has no \
        effect. An import also ignores unknown sections, a queue's `type` field, and all but one of \
        duplicate entries. A quorum queue treats `reject-publish-dlx` as `drop-head`, and makes nothing of an \
        `x-delivery-limit` in quotes. Custom arguments and \
        comments are left alone.",
    fix: "Spell it as the finding says. To change the arguments of an existing queue, migrate it.",
    needs: &["queues", "exchanges", "bindings"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    remarks::report(cx, found, Effect::Ignored);
    stray_argument::check(cx, found);
    unusable_value::check(cx, found);
    check_type_fields(cx, found);
    check_overflows(cx, found);
    check_headers(cx, found);
}

/// An import reads `x-queue-type` and not `type`, even in an export by `rabbitmqctl`, which writes both.
fn check_type_fields(cx: &Context<'_>, found: &mut Findings<'_>) {
    for (id, queue) in cx.queues() {
        let Some(written) = queue.entry.extra.text("type").map(QueueKind::named) else { continue };
        let imported = QueueKind::on_declaring(&queue.entry, cx.topology.vhosts[queue.vhost].default_queue_kind);
        if written != imported && written != QueueKind::Other {
            found.report(&TypeField { queue: id, written, imported });
        }
    }
}

struct TypeField {
    queue: QueueId,
    written: QueueKind,
    imported: QueueKind,
}

impl Violation for TypeField {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        let queue = Node::Queue(self.queue);
        blame.about_nodes([queue]).at_node(queue, &["type"]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let Self { queue, written, imported } = *self;
        let queue = cx.topology[queue].subject();
        format!("an import makes {queue} a {imported}, not a {written}: the broker ignores a queue's `type` field")
    }

    fn help(&self, _: &Context<'_>) -> String {
        format!("Set the argument `x-queue-type` to `{}`.", self.written.name())
    }
}

fn check_overflows(cx: &Context<'_>, found: &mut Findings<'_>) {
    let mut by_setter = Groups::default();
    for (id, queue) in cx.queues() {
        if queue.kind == QueueKind::Quorum
            && queue.behaviour.overflow == Overflow::DropHead
            && let Some(overflow) = cx.topology.queue_settings(queue).resolve(keys::OVERFLOW).offer()
            && overflow.value == "reject-publish-dlx"
        {
            by_setter.entry(Setter::of(overflow, id)).or_default().push(Node::Queue(id));
        }
    }
    for queues in by_setter.into_values() {
        found.report(&DropsHead { queues });
    }
}

/// Quorum queues that ask for `reject-publish-dlx`.
struct DropsHead {
    queues: Vec<Node>,
}

impl Violation for DropsHead {
    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about(cx.subjects(&self.queues)).at_setting(self.queues[0], keys::OVERFLOW);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let names = cx.names(&self.queues);
        format!(
            "when {names} is full, its oldest messages go: a quorum queue treats `reject-publish-dlx` as `drop-head`"
        )
    }

    fn help(&self, _: &Context<'_>) -> String {
        "Use `reject-publish` or `drop-head`.".into()
    }
}

fn check_headers(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    for binding in
        topology.bindings_in(cx.cluster()).filter(|binding| topology[binding.source].kind == ExchangeKind::Headers)
    {
        let test = HeaderTest::new(&binding.arguments, false);
        // With nothing left to compare, `any` is reported as a binding that never matches.
        if !test.needs_all && test.pairs.is_empty() {
            continue;
        }
        let is_compared = |name: &str| test.pairs.iter().any(|(compared, _)| *compared == name);
        if let Some(header) = binding.arguments.keys().find(|&name| name != "x-match" && !is_compared(name)) {
            found.report(&UncomparedHeader { binding, header, needs_all: test.needs_all });
        }
    }
}

struct UncomparedHeader<'a> {
    binding: &'a Binding,
    header: &'a str,
    needs_all: bool,
}

impl Violation for UncomparedHeader<'_> {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about_nodes([self.binding.destination, Node::Exchange(self.binding.source)]);
        blame.at(self.binding.place, &["arguments", self.header]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        format!(
            "the binding of {} to `{}` does not compare `{}`, because the name starts with `x-`",
            cx.topology.subject(self.binding.destination),
            cx.topology[self.binding.source].name(),
            self.header
        )
    }

    fn help(&self, _: &Context<'_>) -> String {
        format!("Set `x-match` to `{}-with-x`.", if self.needs_all { "all" } else { "any" })
    }
}
