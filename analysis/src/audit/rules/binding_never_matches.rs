//! Bindings that no message can pass.

use std::cell::OnceCell;

use crate::audit::rule::{Blame, Context, Findings, ROUTES_AND_SHOVELS, Rule, Violation};
use crate::flow::Flow;
use crate::keys::Pattern;
use crate::text::{self, Groups, Map, Set};
use crate::topology::{BindingId, ExchangeId, ExchangeKind, Node, PRIVATE_QUEUE, Topology, VhostId};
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

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    let survey = Survey::default();
    let mut gaps = topology.gaps_around(cx.options.vhost.as_deref());
    gaps.retain(|gap| ROUTES_AND_SHOVELS.contains(&&*gap.section));
    for id in cx.exchanges().filter(|&id| topology[id].presence.exists()) {
        let exchange = &topology[id];
        let is_closed = exchange.is_internal() && exchange.kind.routes_by_key() && !exchange.is_fed_from_outside;
        let sees_all_routes = gaps.iter().all(|gap| gap.cluster.as_deref() != exchange.cluster());
        let judges_keys = is_closed && sees_all_routes && !found.memo.explained_exchanges.contains(&id);
        let mut by_cause = Groups::default();
        for &binding in topology.own_bindings_of(id) {
            let cause = if exchange.kind == ExchangeKind::Headers && compares_nothing(cx, binding) {
                Cause::NothingToCompare
            } else if exchange.kind.routes_by_key() && *topology[binding].key == *PRIVATE_QUEUE {
                Cause::NoShovelKey
            } else if judges_keys && cx.flow.passed(binding).is_none() && survey.no_key_passes(cx, binding) {
                Cause::NoSuchKey
            } else {
                continue;
            };
            by_cause.entry(cause).or_default().push(binding);
        }
        for (cause, bindings) in by_cause {
            found.report(&NeverMatches { exchange: id, bindings, cause, entrances: &survey.entrances });
        }
    }
}

fn compares_nothing(cx: &Context<'_>, binding: BindingId) -> bool {
    let test = cx.flow.router.header_test(binding);
    test.pairs.is_empty() && !test.needs_all
}

/// Answers about the whole topology. Few audits need them, so each is worked out when it is first asked for.
#[derive(Default)]
struct Survey<'a> {
    possible: OnceCell<Flow<'a>>,
    unsure_vhosts: OnceCell<Set<VhostId>>,
    entrances: OnceCell<Map<ExchangeId, ExchangeId>>,
}

impl<'a> Survey<'a> {
    /// Whether messages can enter a binding's exchange, and it is certain that none of them passes the binding.
    fn no_key_passes(&self, cx: &Context<'a>, binding: BindingId) -> bool {
        let exchange = cx.topology[binding].source;
        let possible = self.possible.get_or_init(|| Flow::possible(&cx.flow.router, &cx.purview.regions, cx.budgets));
        let unsure_vhosts = self.unsure_vhosts.get_or_init(|| vhosts_with_unseen_keys(cx.topology));
        possible.entered(exchange).is_some()
            && possible.passed(binding).is_none()
            && !possible.is_cut_short_at(Node::Exchange(exchange))
            && !unsure_vhosts.contains(&cx.topology[exchange].vhost)
    }
}

/// The vhosts in which keys that no flow follows may enter an exchange.
fn vhosts_with_unseen_keys(topology: &Topology) -> Set<VhostId> {
    let unsure_queues = topology.queues().filter(|queue| queue.behaviour.unknown.is_some());
    let mut vhosts: Set<_> = unsure_queues.map(|queue| queue.vhost).collect();
    for exchange in &topology.exchanges {
        let is_opaque =
            exchange.kind == ExchangeKind::Unknown || (exchange.is_fed_from_outside && exchange.is_internal());
        if exchange.alternate_is_unknown || (is_opaque && !exchange.bindings.is_empty()) {
            vhosts.insert(exchange.vhost);
        }
    }
    vhosts
}

/// For each exchange that has one, the first that takes publishes and leads straight into it.
fn entrances(topology: &Topology) -> Map<ExchangeId, ExchangeId> {
    let mut entrances = Map::default();
    for (id, exchange) in topology.each_exchange().filter(|(_, exchange)| exchange.takes_publishes()) {
        let bound = exchange.bindings.iter().filter_map(|&id| topology[id].destination.exchange());
        for next in bound.chain(exchange.alternate) {
            entrances.entry(next).or_insert(id);
        }
    }
    entrances
}

struct NeverMatches<'a> {
    exchange: ExchangeId,
    bindings: Vec<BindingId>,
    cause: Cause,
    entrances: &'a OnceCell<Map<ExchangeId, ExchangeId>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause {
    NothingToCompare,
    NoShovelKey,
    NoSuchKey,
}

impl Violation for NeverMatches<'_> {
    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        let field = match self.cause {
            Cause::NothingToCompare => "arguments",
            Cause::NoShovelKey => "name",
            Cause::NoSuchKey => "routing_key",
        };
        blame.about_nodes([Node::Exchange(self.exchange)]);
        blame.about_nodes(self.bindings.iter().map(|&id| cx.topology[id].destination));
        blame.at_binding(self.bindings[0], &[field]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let topology = cx.topology;
        let why = match self.cause {
            Cause::NothingToCompare => {
                "`x-match` needs one header to match, and the binding has none to compare".into()
            }
            Cause::NoShovelKey => "with no `src-exchange-key`, a shovel binds with a generated name".into(),
            Cause::NoSuchKey => {
                let key = text::key(&topology[self.bindings[0]].key);
                format!("the exchange is internal, and no route into it lets {key} through")
            }
        };
        let destinations = self.bindings.iter().map(|&id| topology.subject(topology[id].destination).to_string());
        let destinations = destinations.take(3).collect::<Vec<_>>().join(" or ");
        format!("no message on `{}` reaches {destinations} by this binding: {why}", topology[self.exchange].name())
    }

    fn help(&self, _: &Context<'_>) -> String {
        String::from(match self.cause {
            Cause::NothingToCompare => {
                "Add a header to the binding. Names that start with `x-` count only under `any-with-x`."
            }
            Cause::NoShovelKey => "Set `src-exchange-key`.",
            Cause::NoSuchKey => "Every hop tests the same key. Widen the binding before it, or correct this one.",
        })
    }

    /// The message comes as near to the first binding as one can.
    fn witness(&self, cx: &Context<'_>) -> Option<Publish> {
        let binding = &cx.topology[self.bindings[0]];
        if let Some(mut witness) = cx.publish(self.exchange, "x") {
            witness.headers = binding.arguments.to_map();
            witness.headers.remove("x-match");
            return Some(witness);
        }
        if let Some(&entrance) = self.entrances.get_or_init(|| entrances(cx.topology)).get(&self.exchange) {
            return cx.publish(entrance, &Pattern::topic(binding.key.clone()).filled("x", false));
        }
        let senders = cx.topology[self.exchange].dead_letters_from.iter();
        senders.flat_map(|&queue| cx.flow.deaths_in(queue)).find_map(|death| cx.witness(&[death]))
    }
}
