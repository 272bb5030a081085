//! Entries that leave out a field which RabbitMQ 4.2 fills in, and which an earlier version needs.

use lagomorph_core::Version;

use crate::audit::rule::{Blame, Context, Findings, Severity, Violation};
use crate::text::Groups;
use crate::topology::{Binding, ExchangeKind, Node};

/// It made Khepri the default store. Mnesia, which came before, fails on fields that are missing.
const V4_2: Version = Version::new(4, 2, 0);

pub(super) fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    if cx.target() >= V4_2 {
        return;
    }
    let mut by_vhost = Groups::default();
    for (id, exchange) in cx.declared_exchanges() {
        if cx.cluster().facts.is_terse(exchange.entry.origin.place) {
            by_vhost.entry(exchange.vhost).or_default().push(Node::Exchange(id));
        }
    }
    for exchanges in by_vhost.into_values() {
        found.report(&Terse::WithoutDurable(exchanges));
    }
    for binding in topology.bindings_in(cx.cluster()) {
        if topology[binding.source].kind == ExchangeKind::Topic && cx.cluster().facts.is_terse(binding.place) {
            found.report(&Terse::WithoutKey(binding));
        }
    }
}

enum Terse<'a> {
    WithoutDurable(Vec<Node>),
    WithoutKey(&'a Binding),
}

impl Violation for Terse<'_> {
    fn severity(&self) -> Severity {
        Severity::Error
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        match self {
            Self::WithoutDurable(exchanges) => blame.about(cx.subjects(exchanges)).at_node(exchanges[0], &["durable"]),
            Self::WithoutKey(binding) => blame
                .about_nodes([binding.destination, Node::Exchange(binding.source)])
                .at(binding.place, &["routing_key"]),
        };
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let failure = match self {
            Self::WithoutDurable(exchanges) => {
                format!("exchange {}, and creates no queues: `durable` is needed", cx.names(exchanges))
            }
            Self::WithoutKey(binding) => {
                let destination = cx.topology.subject(binding.destination);
                format!("the binding of {destination}: a topic exchange needs a `routing_key`")
            }
        };
        format!("on RabbitMQ {} the import fails at {failure}", cx.release())
    }

    fn help(&self, _: &Context<'_>) -> String {
        match self {
            Self::WithoutDurable(_) => "Give it `durable` as `true` or `false`, without quotes.".into(),
            Self::WithoutKey(_) => "Give it one, which may be empty.".into(),
        }
    }
}
