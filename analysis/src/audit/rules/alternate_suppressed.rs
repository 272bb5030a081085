//! A binding that matches, leads to no queue, and so keeps an alternate exchange from firing.

use lagomorph_core::model::Fields;

use crate::audit::rule::{Blame, Context, Findings, ROUTES_AND_SHOVELS, Rule, Severity, Violation};
use crate::budget::TooHard;
use crate::flow::{Class, Stepper};
use crate::keys::Keys;
use crate::routing::headers;
use crate::text::{self, Set};
use crate::topology::{BindingId, ExchangeId, ExchangeKind, Node};
use crate::trace::Publish;

pub(super) const RULE: Rule = Rule {
    id: "alternate-suppressed",
    severity: "warning; note if the binding delivers some keys",
    summary: "A binding that leads nowhere keeps the alternate exchange from firing.",
    details: "An alternate fires when its own exchange matches no binding, whether or not the message reaches a \
        queue. A binding to an exchange that cannot route the message, or to itself, counts as a match. So does one that a federation link makes.",
    fix: "Remove the binding, or give the exchange behind it an alternate too.",
    needs: ROUTES_AND_SHOVELS,
    reports_absence: true,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    for exchange in cx.exchanges().filter(|&id| topology[id].takes_publishes()) {
        let Some(alternate) = topology[exchange].alternate else { continue };
        // Several bindings to one exchange make at most one finding of each severity.
        let mut reported = Set::default();
        for &binding in &topology[exchange].bindings {
            if let Node::Exchange(next) = topology[binding].destination
                && let Ok(Some(suppressed)) = suppressed_by(cx, binding, next, alternate)
                && reported.insert((next, suppressed.severity()))
            {
                found.report(&suppressed);
            }
        }
    }
}

fn suppressed_by(
    cx: &Context<'_>,
    binding: BindingId,
    next: ExchangeId,
    alternate: ExchangeId,
) -> Result<Option<Suppressed>, TooHard> {
    let router = &*cx.flow.router;
    let exchange = cx.topology[binding].source;
    let budget = cx.budgets.at(Node::Exchange(exchange));
    let mut class = Class::any().with_keys(router.bound_keys(binding));
    if cx.topology[exchange].kind == ExchangeKind::Headers {
        let passing = headers::completions(&router.header_test(binding), &class.headers, &class.headers);
        let Some(headers) = passing.into_iter().next() else { return Ok(None) };
        class.headers = headers;
    }
    let stepper = Stepper::for_client(router, cx.budgets);
    let behind = stepper.spread(next, &class);
    // Most bindings deliver all that they pass, and need no second look.
    let doubtful = class.with_keys(behind.lost(&class, budget)?);
    if doubtful.keys.is_nothing() {
        return Ok(None);
    }
    let lost = class.with_keys(stepper.spread(exchange, &doubtful).lost(&doubtful, budget)?);
    if lost.keys.is_nothing() {
        return Ok(None);
    }
    let rescued = stepper.spread(alternate, &lost).arrivals.into_iter().map(|arrived| arrived.class);
    let rescued = Keys::any_of(rescued.filter(|arrived| arrived.headers == class.headers).map(|arrived| arrived.keys));
    let Some(key) = rescued.example(budget)? else { return Ok(None) };
    let leads_nowhere = next == exchange || behind.reaches_nothing();
    Ok(Some(Suppressed { exchange, binding, next, alternate, key, headers: class.headers, leads_nowhere }))
}

/// A message that one binding keeps from the alternate, which would have delivered it.
struct Suppressed {
    exchange: ExchangeId,
    binding: BindingId,
    /// The exchange that the binding leads to.
    next: ExchangeId,
    alternate: ExchangeId,
    key: String,
    headers: Fields,
    /// The binding delivers no message at all.
    leads_nowhere: bool,
}

impl Violation for Suppressed {
    fn severity(&self) -> Severity {
        if self.leads_nowhere { Severity::Warning } else { Severity::Note }
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about_nodes([self.exchange, self.next, self.alternate].map(Node::Exchange));
        blame.at_binding(self.binding, &["destination"]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        format!(
            "a message with {} on `{}` is lost, and its alternate `{}` does not fire: the binding to `{}` matches, and \
             leads to no queue",
            text::key(&self.key),
            cx.topology[self.exchange].name(),
            cx.topology[self.alternate].name(),
            cx.topology[self.next].name()
        )
    }

    fn help(&self, cx: &Context<'_>) -> String {
        if cx.topology.link_of(self.binding).is_some() {
            let downstream = cx.located(Node::Exchange(self.next));
            return format!("A federation link makes that binding. Route the key at {downstream}, or unbind it there.");
        }
        if self.next == self.exchange {
            return "Remove the binding.".into();
        }
        format!("Remove the binding, or give `{}` the same alternate exchange.", cx.topology[self.next].name())
    }

    fn witness(&self, cx: &Context<'_>) -> Option<Publish> {
        let mut witness = cx.publish(self.exchange, &self.key)?;
        witness.headers = self.headers.to_map();
        Some(witness)
    }
}
