use super::*;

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

fn check(cx: &Context<'_>, found: &mut Findings) {
    for (id, exchange) in cx.declared_exchanges() {
        let has_way_out =
            !exchange.bindings.is_empty() || !exchange.dangling.is_empty() || exchange.alternate.is_some();
        let may_have_one = exchange.alternate_is_unknown
            || exchange.feeds_federation
            || cx.topology.vhosts[exchange.vhost].partly_unseen
            || matches!(exchange.kind, ExchangeKind::Unknown | ExchangeKind::FederationLink);
        if !has_way_out && !may_have_one && !found.explained.contains(&id) {
            found
                .note(format!("{} drops every message: it has no bindings and no alternate", exchange.subject()))
                .help("Bind a queue to it, unless consumers bind their own.")
                .about([exchange.subject()])
                .at(exchange.entry.place, &["name"])
                .shown_by(
                    exchange
                        .takes_publishes()
                        .then(|| crate::trace::Publish::new(exchange.name(), "x").vhost(exchange.vhost())),
                );
        }
    }
}
