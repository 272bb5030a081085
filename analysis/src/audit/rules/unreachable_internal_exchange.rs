//! Internal exchanges that nothing leads into.

use crate::audit::rule::{Blame, Context, Findings, ROUTES_AND_SHOVELS, Rule, Violation};
use crate::text::Set;
use crate::topology::{ExchangeId, ExchangeKind, Node};

pub(super) const RULE: Rule = Rule {
    id: "unreachable-internal-exchange",
    severity: "warning",
    summary: "Nothing leads into an internal exchange.",
    details: "Clients may not publish to an internal exchange. With no binding, alternate, dead-letter route, \
        or shovel into it, it never sees a message. A policy does not federate it.",
    fix: "Bind it to another exchange, or make it not internal.",
    needs: ROUTES_AND_SHOVELS,
    reports_absence: true,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    let unsure_queues = topology.queues().filter(|queue| queue.behaviour.unknown.is_some());
    let unsure_exchanges = topology.exchanges().filter(|exchange| exchange.alternate_is_unknown);
    let mut unsure_vhosts: Set<_> = unsure_queues.map(|queue| queue.vhost).collect();
    unsure_vhosts.extend(unsure_exchanges.map(|exchange| exchange.vhost));

    for (id, exchange) in cx.declared_exchanges().filter(|(_, exchange)| exchange.is_internal()) {
        let is_fed = exchange.is_fed || exchange.is_fed_from_outside || exchange.kind == ExchangeKind::FederationLink;
        if is_fed || found.memo.explained_exchanges.contains(&id) {
            continue;
        }
        if unsure_vhosts.contains(&exchange.vhost) || topology.vhosts[exchange.vhost].partly_unseen {
            found.skip(format!("some routes in vhost `{}` are not certain", exchange.vhost()));
        } else {
            found.report(&Unreachable { exchange: id });
        }
    }
}

struct Unreachable {
    exchange: ExchangeId,
}

impl Violation for Unreachable {
    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        let exchange = Node::Exchange(self.exchange);
        blame.about_nodes([exchange]).at_node(exchange, &["internal"]);
        blame.about_nodes(cx.topology.bound_queues(&cx.topology[self.exchange]).map(Node::Queue));
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let exchange = cx.topology[self.exchange].subject();
        format!("no message can reach {exchange}: it is internal, and nothing leads into it")
    }

    fn help(&self, _: &Context<'_>) -> String {
        "Bind it to another exchange, or set `internal` to false if clients publish to it.".into()
    }
}
