//! Exchanges that drop everything.

use crate::audit::rule::{Blame, Context, Findings, ROUTES_AND_SHOVELS, Rule, Severity, Violation};
use crate::facts::Form;
use crate::topology::{ExchangeId, ExchangeKind, Node};
use crate::trace::Publish;

pub(super) const RULE: Rule = Rule {
    id: "black-hole-exchange",
    severity: "note",
    summary: "An exchange has no way out.",
    details: "It has no binding and no alternate, so it drops everything. That is normal if consumers bind queues \
        of their own when they start.",
    fix: "Bind a queue, set an alternate exchange, or delete it.",
    needs: ROUTES_AND_SHOVELS,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    for (id, exchange) in cx.declared_exchanges() {
        let has_way_out =
            !exchange.bindings.is_empty() || !exchange.dangling.is_empty() || exchange.alternate.is_some();
        let may_have_one = exchange.alternate_is_unknown
            || exchange.feeds_federation
            || !cx.topology.federation.leaving(Node::Exchange(id)).is_empty()
            || cx.topology.vhosts[exchange.vhost].partly_unseen
            || matches!(exchange.kind, ExchangeKind::Unknown | ExchangeKind::FederationLink);
        if !has_way_out && !may_have_one && !found.memo.explained_exchanges.contains(&id) {
            found.report(&BlackHole { exchange: id });
        }
    }
}

struct BlackHole {
    exchange: ExchangeId,
}

impl Violation for BlackHole {
    fn severity(&self) -> Severity {
        Severity::Note
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        let exchange = Node::Exchange(self.exchange);
        blame.about_nodes([exchange]).at_node(exchange, &["name"]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let exchange = cx.topology[self.exchange].subject();
        let unless = if cx.topology.cluster_of(cx.topology[self.exchange].vhost).facts.form == Form::Export {
            ", unless a client's exclusive queue is bound to it"
        } else {
            ""
        };
        format!("{exchange} drops every message{unless}: it has no bindings and no alternate")
    }

    fn help(&self, _: &Context<'_>) -> String {
        "Bind a queue to it, unless consumers bind their own.".into()
    }

    fn witness(&self, cx: &Context<'_>) -> Option<Publish> {
        cx.publish(self.exchange, "x")
    }
}
