use super::*;
use crate::flow::Flow;
use crate::trace::Publish;

pub(super) const RULE: Rule = Rule {
    id: "binding-never-matches",
    severity: "warning",
    summary: "No message that can arrive passes this binding.",
    details: "Three cases are certain: a headers binding with `x-match` `any` and nothing to compare; a shovel \
        that reads a direct or topic exchange with no `src-exchange-key`; and a binding of an internal \
        exchange whose key no route into that exchange lets through.",
    fix: "Correct the binding, or remove it.",
    needs: ROUTES_AND_SHOVELS,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    let (topology, router) = (cx.topology, &cx.flow.router);
    let possible = std::cell::LazyCell::new(|| Flow::possible(topology));
    let mut seen_whole = text::Map::default();
    for (id, exchange) in topology.each_exchange().filter(|(_, exchange)| exchange.presence.exists()) {
        let can_be_judged = std::cell::LazyCell::new(|| {
            let is_closed = exchange.is_internal() && exchange.kind.routes_by_key() && !exchange.is_fed_from_outside;
            is_closed && topology.gaps().iter().all(|gap| !ROUTES_AND_SHOVELS.contains(&&*gap.section))
        });
        let is_explained = found.explained.contains(&id);
        let never = exchange.bindings.iter().filter_map(|&binding| {
            let cause = match exchange.kind {
                ExchangeKind::Headers
                    if router.header_test(binding).pairs.is_empty() && !router.header_test(binding).needs_all =>
                {
                    Cause::NothingToCompare
                }
                ExchangeKind::Direct | ExchangeKind::Topic if *topology[binding].key == *PRIVATE_QUEUE => {
                    Cause::NoShovelKey
                }
                _ if is_explained || cx.flow.passed(binding).is_some() || !*can_be_judged => return None,
                _ if possible.entered(id).is_some()
                    && possible.passed(binding).is_none()
                    && *seen_whole.entry(exchange.vhost).or_insert_with(|| possible.sees_all_in(exchange.vhost)) =>
                {
                    Cause::NoSuchKey
                }
                _ => return None,
            };
            Some((cause, &topology[binding]))
        });
        for (cause, bindings) in grouped(never) {
            let destinations: Vec<_> = bindings.iter().map(|binding| binding.destination).collect();
            let (why, help, field) = match cause {
                Cause::NothingToCompare => (
                    "`x-match` asks for any of no headers".into(),
                    "Add a header to the binding. Names that start with `x-` count only under `any-with-x`.",
                    "arguments",
                ),
                Cause::NoShovelKey => (
                    "with no `src-exchange-key`, a shovel binds with a generated name".into(),
                    "Set `src-exchange-key`.",
                    "name",
                ),
                Cause::NoSuchKey => (
                    format!(
                        "the exchange is internal, and no route into it lets {} through",
                        text::key(&bindings[0].key)
                    ),
                    "Every hop tests the same key. Widen the binding before it, or correct this one.",
                    "routing_key",
                ),
            };
            let mut witness = Publish::new(exchange.name(), "x").vhost(exchange.vhost());
            witness.headers = bindings[0].arguments.to_map();
            witness.headers.remove("x-match");
            let witness = if exchange.is_internal() { cx.flow.witness_for(bindings[0]) } else { Some(witness) };
            found
                .warning(format!(
                    "no message on `{}` reaches {} by this binding: {why}",
                    exchange.name(),
                    cx.subjects(&destinations)
                        .take(3)
                        .map(|subject| subject.to_string())
                        .collect::<Vec<_>>()
                        .join(" or ")
                ))
                .help(help)
                .about([exchange.subject()])
                .about(cx.subjects(&destinations))
                .at(bindings[0].place, &[field])
                .shown_by(witness);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause {
    NothingToCompare,
    NoShovelKey,
    NoSuchKey,
}
