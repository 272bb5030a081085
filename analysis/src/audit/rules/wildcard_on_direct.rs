//! Topic patterns that are bound on a direct exchange.

use crate::audit::rule::{Blame, Context, Findings, Rule, Violation};
use crate::fix::{Edit, Fix};
use crate::keys::{Pattern, has_wildcard};
use crate::text::{self, Name, Set};
use crate::topology::{BindingId, Destination, ExchangeId, ExchangeKind, Node, Topology};
use crate::trace::Publish;

pub(super) const RULE: Rule = Rule {
    id: "wildcard-on-direct",
    severity: "warning",
    summary: "`*` or `#` is bound on a direct exchange.",
    details: "A direct exchange compares keys as plain text, so such a binding matches only a key that is spelt \
        with those very characters. The rule stays quiet if a dead-letter route or a shovel uses exactly \
        that key. A federation link makes the bindings of its downstream at its upstream, so they count there.",
    fix: "Make it a topic exchange, or bind each key.",
    needs: &["exchanges", "bindings"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    let literal = wildcards_sent_as_keys(topology);
    for (id, exchange) in topology.each_exchange().filter(|(_, exchange)| exchange.kind == ExchangeKind::Direct) {
        let is_mistaken = |binding: &BindingId| {
            let key = &topology[*binding].key;
            // The copy that a federation link makes is a fault of its own only if the original works.
            let original = topology.carried(*binding).map(|carried| topology[carried.original].source);
            has_wildcard(key)
                && original.is_none_or(|source| topology[source].kind == ExchangeKind::Topic)
                && !literal.contains(&SentKey { exchange: id, key })
                && !found.memo.explained_bindings.contains(binding)
        };
        let bindings: Vec<_> = exchange.bindings.iter().copied().filter(is_mistaken).collect();
        if let Some(&first) = bindings.first() {
            let missed_key = Pattern::topic(topology[first].key.clone()).filled("x", true);
            found.report(&Wildcards { exchange: id, bindings, missed_key });
            found.memo.explained_exchanges.insert(id);
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct SentKey<'a> {
    exchange: ExchangeId,
    key: &'a Name,
}

/// The keys with `*` or `#` in them that shovels and dead-letter routes really publish with.
fn wildcards_sent_as_keys(topology: &Topology) -> Set<SentKey<'_>> {
    let shovelled = topology.shovels.iter().filter_map(|shovel| match &shovel.destination {
        Destination::Exchange(exchange, Some(key)) => Some(SentKey { exchange: *exchange, key }),
        _ => None,
    });
    let routes = topology.queues().filter_map(|queue| queue.behaviour.dead_letter.as_ref());
    let dead_lettered = routes.filter_map(|route| Some(SentKey { exchange: route.exchange, key: route.key.as_ref()? }));
    shovelled.chain(dead_lettered).filter(|sent| has_wildcard(sent.key)).collect()
}

struct Wildcards {
    exchange: ExchangeId,
    bindings: Vec<BindingId>,
    /// A key that the first binding would match on a topic exchange.
    missed_key: String,
}

impl Violation for Wildcards {
    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about_nodes([Node::Exchange(self.exchange)]);
        blame.about_nodes(self.bindings.iter().map(|&id| cx.topology[id].destination));
        blame.at_binding(self.bindings[0], &["routing_key"]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let binding = &cx.topology[self.bindings[0]];
        format!(
            "a message with {} on `{}` does not reach {}: on a direct exchange, `{}` is plain text",
            text::key(&self.missed_key),
            cx.topology[self.exchange].name(),
            cx.topology.subject(binding.destination),
            binding.key
        )
    }

    fn fix(&self, cx: &Context<'_>) -> Option<Fix> {
        let exchange = &cx.topology[self.exchange];
        let is_harmless = |&id: &BindingId| {
            !has_wildcard(&cx.topology[id].key) || cx.resting_place(cx.topology[id].destination).is_some()
        };
        let is_safe =
            !exchange.is_built_in() && exchange.alternate.is_none() && exchange.bindings.iter().all(is_harmless);
        Fix::of(is_safe.then(|| Edit::SetType { object: exchange.subject(), kind: "topic".into() }))
    }

    fn help(&self, cx: &Context<'_>) -> String {
        format!("Make `{}` a topic exchange, or bind each key.", cx.topology[self.exchange].name())
    }

    fn help_with_fix(&self, _: &Context<'_>, fix: &Fix) -> String {
        format!("{fix} Or bind each key.")
    }

    fn witness(&self, cx: &Context<'_>) -> Option<Publish> {
        cx.publish(self.exchange, &self.missed_key)
    }
}
