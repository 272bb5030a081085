use super::*;
use crate::keys::{Pattern, has_wildcard};
use crate::trace::Publish;

pub(super) const RULE: Rule = Rule {
    id: "wildcard-on-direct",
    severity: "warning",
    summary: "`*` or `#` is bound on a direct exchange.",
    details: "A direct exchange compares keys as plain text, so such a binding matches only a key that is spelt \
        with those very characters. The rule stays quiet if a dead-letter route or a shovel uses exactly \
        that key.",
    fix: "Make it a topic exchange, or bind each key.",
    needs: &["exchanges", "bindings"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    let topology = cx.topology;
    let shovelled = topology.shovels.iter().filter_map(|shovel| {
        if let Destination::Exchange(to, key) = &shovel.destination { Some((*to, key.as_ref()?)) } else { None }
    });
    let dead_lettered = topology
        .queues()
        .filter_map(|queue| queue.behaviour.dead_letter.as_ref())
        .filter_map(|route| Some((route.exchange, route.key.as_ref()?)));
    let literal: text::Set<_> = shovelled.chain(dead_lettered).filter(|(_, key)| has_wildcard(key)).collect();
    for (id, exchange) in topology.each_exchange().filter(|(_, exchange)| exchange.kind == ExchangeKind::Direct) {
        let bindings = exchange
            .bindings
            .iter()
            .filter(|binding| !found.explained_bindings.contains(binding))
            .map(|&binding| &topology[binding]);
        let wild: Vec<_> =
            bindings.filter(|binding| has_wildcard(&binding.key) && !literal.contains(&(id, &binding.key))).collect();
        let Some(first) = wild.first() else { continue };
        let (key, to) = (Pattern::topic(first.key.clone()).filled("x", true), topology.subject(first.destination));
        found
            .warning(format!(
                "a message with {} on `{}` does not reach {to}: on a direct exchange, `{}` is plain text",
                text::key(&key),
                exchange.name(),
                first.key
            ))
            .help(format!("Make `{}` a topic exchange, or bind each key.", exchange.name()))
            .about([exchange.subject()])
            .about(wild.iter().map(|binding| topology.subject(binding.destination)))
            .at(first.place, &["routing_key"])
            .at(first.place, &["value", "src-exchange-key"])
            .shown_by(exchange.takes_publishes().then(|| Publish::new(exchange.name(), key).vhost(exchange.vhost())));
        found.explained.insert(id);
    }
}
