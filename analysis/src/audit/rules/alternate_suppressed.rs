use super::*;
use crate::flow::Class;
use crate::flow::spread::spread;
use crate::trace::Publish;

pub(super) const RULE: Rule = Rule {
    id: "alternate-suppressed",
    severity: "warning; note if the binding delivers some keys",
    summary: "A binding that leads nowhere keeps the alternate exchange from firing.",
    details: "An alternate fires when its own exchange matches no binding, whether or not the message reaches a \
        queue. A binding to an exchange that cannot route the message, or to itself, counts as a match.",
    fix: "Remove the binding, or give the exchange behind it an alternate too.",
    needs: ROUTES_AND_SHOVELS,
    reports_absence: true,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    let (topology, router) = (cx.topology, &cx.flow.router);
    for (id, exchange) in topology.each_exchange().filter(|(_, exchange)| exchange.takes_publishes()) {
        let Some(alternate) = exchange.alternate else { continue };
        let suppressing = exchange.bindings.iter().filter_map(|&binding| {
            let Node::Exchange(next) = topology[binding].destination else { return None };
            let mut class = Class::default();
            match exchange.kind {
                ExchangeKind::Direct | ExchangeKind::Topic => class.keys = class.keys.and(&router.pattern(binding))?,
                ExchangeKind::Headers if !router.header_test(binding).passes(&class.headers) => {
                    class.headers = router.header_test(binding).completions(&class.headers).into_iter().next()?;
                }
                _ => {}
            }
            let behind = spread(router, next, &class, true);
            let leads_nowhere = next == id || behind.reaches_nothing();
            // Most bindings deliver all that they pass, and need no second look.
            let lost = if behind.plainly_delivers(&class) {
                Vec::new()
            } else {
                spread(router, id, &class, true).lost(&class)?
            };
            let rescued = lost
                .into_iter()
                .flat_map(|keys| spread(router, alternate, &Class { keys, ..class.clone() }, true).arrivals);
            let key = rescued
                .filter(|(_, arrived)| arrived.headers == class.headers)
                .find_map(|(_, arrived)| arrived.keys.example().key())?;
            Some(((next, leads_nowhere), (binding, key, class.headers)))
        });
        for ((next, leads_nowhere), bindings) in grouped(suppressing) {
            let (binding, key, headers) = &bindings[0];
            let mut witness = Publish::new(exchange.name(), key).vhost(exchange.vhost());
            witness.headers = headers.to_map();
            let (own, behind, rescuer) = (exchange.name(), topology[next].name(), topology[alternate].name());
            let message = format!(
                "a message with {} on `{own}` is lost, and its alternate `{rescuer}` does not fire: the binding to `{behind}` matches, and leads to no queue",
                text::key(key)
            );
            found
                .add(if leads_nowhere { Severity::Warning } else { Severity::Note }, message)
                .help(if next == id {
                    "Remove the binding.".into()
                } else {
                    format!("Remove the binding, or give `{behind}` the same alternate exchange.")
                })
                .about([id, next, alternate].map(|id| topology[id].subject()))
                .at(topology[*binding].place, &["destination"])
                .shown_by(Some(witness));
        }
    }
}
