//! Headers bindings that compare nothing, and so make a selective one beside them pointless.

use crate::audit::rule::{Blame, Context, Findings, Rule, Violation};
use crate::text;
use crate::topology::{BindingId, ExchangeId, ExchangeKind, Node};
use crate::trace::Publish;

pub(super) const RULE: Rule = Rule {
    id: "binding-matches-everything",
    severity: "warning",
    summary: "A headers binding compares nothing, beside a selective one for the same destination.",
    details: "A headers exchange ignores keys, and with `x-match` `all` a binding that names no header matches every \
        message. Some clients \
        make such a binding by default. By itself it is a catch-all, which may well be meant.",
    fix: "Remove the binding that compares nothing.",
    needs: &["bindings"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    let test = |id: BindingId| cx.flow.router.header_test(id);
    for (exchange, _) in topology.each_exchange().filter(|(_, own)| own.kind == ExchangeKind::Headers) {
        let mut pairs = Vec::new();
        // The bindings of an exchange are in the order of their destinations.
        for parallel in
            topology.own_bindings_of(exchange).chunk_by(|a, b| topology[*a].destination == topology[*b].destination)
        {
            // One whose headers all start with `x-` was meant to select, which another rule says.
            let names_none = |id: BindingId| topology[id].arguments.keys().all(|name| name == "x-match");
            let open = parallel.iter().find(|&&id| test(id).needs_all && names_none(id));
            let selective = parallel.iter().find(|&&id| !test(id).pairs.is_empty());
            pairs.extend(open.zip(selective).map(|(&open, &selective)| Pair { open, selective }));
        }
        if !pairs.is_empty() {
            found.report(&MatchesEverything { exchange, pairs });
        }
    }
}

struct Pair {
    open: BindingId,
    selective: BindingId,
}

struct MatchesEverything {
    exchange: ExchangeId,
    pairs: Vec<Pair>,
}

impl MatchesEverything {
    fn destinations(&self, cx: &Context<'_>) -> Vec<Node> {
        self.pairs.iter().map(|pair| cx.topology[pair.open].destination).collect()
    }
}

impl Violation for MatchesEverything {
    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about_nodes([Node::Exchange(self.exchange)]).about_nodes(self.destinations(cx));
        blame.at_binding(self.pairs[0].open, &["routing_key"]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        format!(
            "every message on {} reaches {}, and not only those with {}: a second binding compares no header",
            cx.topology[self.exchange].subject(),
            cx.names(&self.destinations(cx)),
            cx.flow.router.condition(self.pairs[0].selective)
        )
    }

    fn help(&self, cx: &Context<'_>) -> String {
        let key = text::key(&cx.topology[self.pairs[0].open].key);
        format!("Remove the binding with {key} and no headers. A headers exchange ignores keys.")
    }

    fn witness(&self, cx: &Context<'_>) -> Option<Publish> {
        cx.publish(self.exchange, "")
    }
}
