use super::*;

pub(super) const RULE: Rule = Rule {
    id: "unreachable-internal-exchange",
    severity: "warning",
    summary: "Nothing leads into an internal exchange.",
    details: "Clients may not publish to an internal exchange. With no binding, alternate, dead-letter route, \
        shovel or federation link into it, it never sees a message.",
    fix: "Bind it to another exchange, or make it not internal.",
    needs: ROUTES_AND_SHOVELS,
    reports_absence: true,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    let topology = cx.topology;
    let unsure_queues = topology.queues().filter(|queue| queue.behaviour.unknown.is_some()).map(|queue| queue.vhost);
    let unsure_exchanges =
        topology.exchanges().filter(|exchange| exchange.alternate_is_unknown).map(|exchange| exchange.vhost);
    let unsure: text::Set<_> = unsure_queues.chain(unsure_exchanges).collect();
    for (id, exchange) in cx.declared_exchanges() {
        if found.explained.contains(&id)
            || !exchange.is_internal()
            || exchange.is_fed
            || exchange.is_fed_from_outside
            || exchange.kind == ExchangeKind::FederationLink
        {
            continue;
        }
        if unsure.contains(&exchange.vhost) || topology.vhosts[exchange.vhost].partly_unseen {
            found.skipped = Some(format!("some routes in vhost `{}` are not certain", exchange.vhost()));
            continue;
        }
        found
            .warning(format!("no message can reach {}: it is internal, and nothing leads into it", exchange.subject()))
            .help("Bind it to another exchange, or set `internal` to false if clients publish to it.")
            .about([exchange.subject()])
            .about(topology.bound_queues(exchange).map(|queue| topology.subject(Node::Queue(queue))))
            .at(exchange.entry.place, &["internal"]);
    }
}
