//! Entries that an import refuses or skips. What the broker refuses is [`validity`]'s to say.

mod refused;
mod terse;
mod undeclared;

use std::collections::BTreeSet;

use lagomorph_core::rules::validity::{self, Flaw, ShovelFlaw};
use lagomorph_core::rules::{Choice, built_in};
use refused::{Entry, Refused};

use crate::audit::remarks;
use crate::audit::rule::{Context, Findings, Rule};
use crate::facts::Form;
use crate::remark::Effect;
use crate::text::Groups;
use crate::topology::{Binding, Exchange, ExchangeKind, Presence, Queue};

pub(super) const RULE: Rule = Rule {
    id: "import-fails",
    severity: "error; warning if the file may be one part of several",
    summary: "The broker refuses an entry or silently skips it, and leaves the import half done.",
    details: "An import is not atomic. It creates users, vhosts, permissions, exchanges, policies, parameters, \
        queues and bindings in that order, and stops after the stage that fails. So one bad queue leaves a \
        broker with no bindings. A Kubernetes or Terraform resource fails by itself. A capture is never imported, and \
        is not judged.",
    fix: "Correct the entry, and import again.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    if cx.cluster().facts.form == Form::Capture {
        return;
    }
    remarks::report(cx, found, Effect::ImportFails);
    undeclared::check(cx, found);
    for permission in cx.cluster().own(topology.permissions()) {
        if let Some(flaw) = validity::permission(permission) {
            found.report(&Refused::new(cx, Entry::Permission(permission), flaw));
        }
    }
    check_exchanges(cx, found);
    for (id, policy) in cx.policies() {
        for flaw in validity::policy(policy, cx.target()).into_iter().filter(is_ours) {
            found.report(&Refused::new(cx, Entry::Policy(id), flaw));
        }
    }
    check_parameters(cx, found);
    check_queues(cx, found);
    check_bindings(cx, found);
    terse::check(cx, found);
}

/// Removed features have a rule of their own, and the reader has already remarked on nulls and empty definitions.
fn is_ours(flaw: &Flaw) -> bool {
    !matches!(flaw, Flaw::Removed(_) | Flaw::NullArgument | Flaw::EmptyDefinition) && !flaw.is_in_placeholder()
}

fn exchange_called<'a>(cx: &Context<'a>, vhost: &str, name: &str) -> Option<&'a Exchange> {
    let topology = cx.topology;
    topology.exchange_in(*cx.cluster().vhost_ids.get(vhost)?, name).map(|id| &topology[id])
}

fn check_exchanges(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    for entry in topology.exchange_entries(cx.cluster()) {
        let Some(exchange) = exchange_called(cx, entry.vhost_name(), &entry.name) else { continue };
        let is_reserved = built_in::is_reserved(&entry.name) || entry.name.is_empty();
        let repeats_built_in =
            exchange.is_built_in() && exchange.kind() == entry.kind.as_str() && entry.arguments.is_empty();
        let flaw = if is_reserved && !repeats_built_in && !cx.cluster().is_from_broker() {
            Some(Flaw::ReservedName)
        } else {
            // Unlike a declaration, an import does not look at an exchange's arguments.
            let flaws = validity::exchange(entry, &BTreeSet::new());
            let is_declared = topology.anchor(entry.origin.place).is_some();
            flaws.into_iter().find(|flaw| is_ours(flaw) && (is_declared || !matches!(flaw, Flaw::BadValue(_))))
        };
        if let Some(flaw) = flaw {
            found.report(&Refused::new(cx, Entry::Exchange(entry), flaw));
        }
    }
}

fn check_parameters(cx: &Context<'_>, found: &mut Findings<'_>) {
    for parameter in cx.cluster().own(cx.topology.parameters()) {
        for flaw in validity::parameter(parameter, cx.target()).into_iter().filter(is_ours) {
            // A broker that exported a setting has accepted it, and may know more of them than the rules do.
            let is_about_a_setting = matches!(flaw, Flaw::BadValue(_) | Flaw::Shovel(ShovelFlaw::UnknownKey(..)));
            if is_about_a_setting && cx.cluster().is_from_broker() {
                continue;
            }
            let refused = Refused::new(cx, Entry::Parameter(parameter), flaw);
            found.report(&refused);
            // Both sides of a shovel usually need the newer broker, and once is enough to say so.
            if refused.needs_newer_broker() {
                break;
            }
        }
    }
}

fn check_queues(cx: &Context<'_>, found: &mut Findings<'_>) {
    let mut by_flaw = Groups::default();
    for (_, queue) in cx.queues().filter(|(_, queue)| queue.presence == Presence::Declared) {
        if let Some(flaw) = queue_flaw(cx, queue) {
            by_flaw.entry(flaw).or_default().push(queue);
        }
    }
    for (flaw, queues) in by_flaw {
        found.report(&Refused::new(cx, Entry::Queues(queues), flaw));
    }
}

fn queue_flaw(cx: &Context<'_>, queue: &Queue) -> Option<Flaw> {
    if built_in::is_reserved(queue.name()) {
        let is_brokers_own = cx.cluster().is_from_broker() || built_in::is_server_named(queue.name());
        return (!is_brokers_own).then_some(Flaw::ReservedName);
    }
    let own_flaw = validity::queue(&queue.entry, queue.kind, cx.cluster().rules_version).into_iter().find(is_ours);
    let winner = |choice: &Choice| choice.winner().map(|id| cx.policy(id));
    own_flaw.or_else(|| validity::merged_policies(winner(&queue.policy)?, winner(&queue.operator_policy)?))
}

fn check_bindings(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    // Bindings of the other types have nothing for this rule to find, and there can be millions of them.
    let may_be_refused = |binding: &Binding| {
        matches!(topology[binding.source].kind, ExchangeKind::Headers | ExchangeKind::ConsistentHash)
    };
    for binding in topology.binding_entries(cx.cluster(), may_be_refused) {
        let source = exchange_called(cx, binding.vhost_name(), &binding.source);
        // An import lets the default exchange be a destination, and every queue is bound to it by name anyway.
        let loses_a_route = binding.source.is_empty() && binding.routing_key != binding.destination;
        let flaws = validity::binding(&binding, source.map(|exchange| &exchange.entry.kind), cx.target());
        let flaw =
            flaws.into_iter().find(|flaw| is_ours(flaw) && (*flaw != Flaw::BindsDefaultExchange || loses_a_route));
        if let Some(flaw) = flaw {
            found.report(&Refused::new(cx, Entry::Binding(&binding), flaw));
        }
    }
}
