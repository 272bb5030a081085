//! Durable queues whose routes go through an exchange that a restart removes.

use crate::audit::rule::{Blame, Context, Findings, ROUTES, Rule, Violation};
use crate::fix::{Edit, Fix};
use crate::settings::keys;
use crate::text::distinct;
use crate::topology::{Exchange, ExchangeId, Node, Topology};

pub(super) const RULE: Rule = Rule {
    id: "transient-route",
    severity: "warning",
    summary: "A durable queue depends on a transient exchange, for its bindings or its dead letters.",
    details: "A restart removes a transient exchange with its bindings, unless the broker keeps its metadata in Khepri, \
        as a new 4.2 does. The queue survives, and gets nothing until somebody binds it again. A queue that is \
        auto-delete, or that asks to expire, is taken to be a client's, which declares its routes as it starts.",
    fix: "Make the exchange durable.",
    needs: ROUTES,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    for (id, exchange) in cx.declared_exchanges() {
        let queues = dependents(cx.topology, exchange);
        if !queues.is_empty() {
            found.report(&Transient { exchange: id, queues });
        }
    }
}

/// The lasting queues that a transient exchange routes to, directly or through others, or that dead-letter to it.
pub(super) fn dependents(topology: &Topology, exchange: &Exchange) -> Vec<Node> {
    if exchange.entry.durable {
        return Vec::new();
    }
    let bound = |exchange: &Exchange| {
        // A federation link binds again by itself.
        let lasting = exchange.bindings.iter().filter(|&&id| topology.link_of(id).is_none());
        Vec::from_iter(lasting.map(|&id| topology[id].destination))
    };
    let mut nodes = bound(exchange);
    // A further transient exchange is a finding of its own.
    let next =
        nodes.iter().filter_map(|node| node.exchange()).map(|id| &topology[id]).filter(|next| next.entry.durable);
    nodes.extend(Vec::from_iter(next.flat_map(bound)));
    nodes.extend(exchange.dead_letters_from.iter().copied().map(Node::Queue));
    nodes.retain(|node| {
        let queue = node.queue().map(|id| &topology[id]);
        queue.is_some_and(|own| {
            own.is_listed()
                && own.entry.durable
                && !own.entry.auto_delete
                && !own.entry.arguments.contains_key(keys::EXPIRES.argument)
        })
    });
    distinct(nodes)
}

struct Transient {
    exchange: ExchangeId,
    queues: Vec<Node>,
}

impl Violation for Transient {
    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        let exchange = Node::Exchange(self.exchange);
        blame.about_nodes([exchange]).about(cx.subjects(&self.queues)).at_node(exchange, &["durable"]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let exchange = &cx.topology[self.exchange];
        let (senders, bound): (Vec<_>, Vec<_>) = self
            .queues
            .iter()
            .partition(|node| node.queue().is_some_and(|id| exchange.dead_letters_from.contains(&id)));
        let mut effects = Vec::new();
        effects.extend((!bound.is_empty()).then(|| format!("its messages no longer reach {}", cx.names(&bound))));
        effects.extend((!senders.is_empty()).then(|| format!("dead letters from {} are lost", cx.names(&senders))));
        let is_unsaid = cx.topology.anchor(exchange.entry.origin.place).is_some_and(|anchor| anchor.omits_durable);
        let cause = if is_unsaid { "`durable` is not set, and defaults to false" } else { "it is not durable" };
        format!("if a restart removes {}, {}: {cause}", exchange.subject(), effects.join(", and "))
    }

    fn fix(&self, cx: &Context<'_>) -> Option<Fix> {
        Fix::of([Edit::MakeDurable { object: cx.topology[self.exchange].subject() }])
    }

    fn help(&self, _: &Context<'_>) -> String {
        RULE.fix.into()
    }
}
