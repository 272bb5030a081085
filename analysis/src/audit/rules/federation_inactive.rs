//! Policies that ask for federation, and get none.

use lagomorph_core::model::Parameter;
use lagomorph_core::rules::PolicyId;
use lagomorph_core::rules::federation::{Absent, Selector, UPSTREAM_SET};

use crate::audit::rule::{Blame, Context, Findings, Rule, Severity, Violation};
use crate::text::{self, Groups, is_placeholder};
use crate::topology::{Node, Presence};

pub(super) const RULE: Rule = Rule {
    id: "federation-inactive",
    severity: "warning; note for an exception to a policy that federates everything",
    summary: "A policy asks for federation, and no link starts.",
    details: "The broker accepts a policy or a set that names an upstream which does not exist, and reports no link \
        and no error. Upstreams count only in the policy's own vhost. Only one policy applies to an object, so a \
        higher one that selects no upstream turns federation off there.",
    fix: "Correct the name, declare the upstream in that vhost, or copy the federation key into the higher policy.",
    needs: &["policies", "parameters"],
    reports_absence: true,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    let mut is_asked_for = false;
    for (id, policy) in topology.policies().iter().enumerate() {
        let Some(selector) = Selector::of(&policy.definition) else { continue };
        is_asked_for = true;
        if topology.owner(&policy.origin).gap("parameters", Some(policy.vhost_name())).is_some() {
            continue;
        }
        let selection = selector.select(topology.parameters_beside(policy));
        let is_templated = |(Absent::Upstream(name) | Absent::Set(name)): &Absent| is_placeholder(name);
        let is_at_fault = selection.upstreams.is_empty() || !selection.absent.is_empty();
        if is_at_fault && !selection.absent.iter().any(is_templated) {
            found.report(&Unmet { policy: id, selector, absent: selection.absent });
        }
    }
    if is_asked_for {
        for (pair, objects) in outranked(cx) {
            let is_an_exception = is_an_exception(cx, &pair);
            found.report(&Outranked { pair, objects, is_an_exception });
        }
    }
}

/// The objects on which a policy with no upstream beats one that has some.
fn outranked<'a>(cx: &Context<'a>) -> Groups<Pair, Node> {
    let topology = cx.topology;
    let federates = |id| Selector::of(&cx.policy(id).definition).is_some();
    let is_unused =
        |node: Node| node.exchange().is_some_and(|id| topology[id].is_built_in() && topology[id].bindings.is_empty());
    let mut by_pair = Groups::default();
    for object in topology.nodes().filter(|&node| !is_unused(node)) {
        let Some(choice) = topology.choice_of_downstream(object) else { continue };
        let Some(winner) = choice.winner().filter(|&winner| !federates(winner)) else { continue };
        for lower in choice.eligible().filter(|lower| federates(lower.policy)) {
            by_pair.entry(Pair { winner, lower: lower.policy }).or_default().push(object);
        }
    }
    by_pair
}

/// Whether federation is for everything, and the winner picks out some objects by name and leaves others federated.
fn is_an_exception(cx: &Context<'_>, pair: &Pair) -> bool {
    let is_for_all = |id| cx.policy(id).is_for_all();
    let still_wins = |node| cx.topology.choice_of_downstream(node).is_some_and(|own| own.winner() == Some(pair.lower));
    let is_declared = |node: &Node| cx.topology.presence(*node) == Presence::Declared;
    is_for_all(pair.lower) && !is_for_all(pair.winner) && cx.topology.nodes().filter(is_declared).any(still_wins)
}

/// A policy that names what does not exist, or that selects nothing.
struct Unmet<'a> {
    policy: PolicyId,
    selector: Selector<'a>,
    absent: Vec<Absent>,
}

impl Violation for Unmet<'_> {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.at_policy(self.policy, &["definition", self.selector.key()]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let policy = cx.policy(self.policy);
        let (subject, vhost) = (policy.subject(), policy.vhost_name());
        let names = text::list(self.absent.iter().map(|(Absent::Upstream(name) | Absent::Set(name))| name));
        match (self.selector, self.absent.first()) {
            (Selector::Set(set), Some(Absent::Upstream(_))) => {
                format!("{subject} starts no link to {names}, of set `{set}`: vhost `{vhost}` has no such upstream")
            }
            (_, Some(Absent::Upstream(_))) => {
                format!("{subject} starts no link: vhost `{vhost}` has no upstream {names}")
            }
            (_, Some(Absent::Set(_))) => {
                format!("{subject} starts no link: vhost `{vhost}` has no upstream set {names}")
            }
            (Selector::Set(set), None) => format!("{subject} starts no link: set `{set}` is empty"),
            (Selector::Pattern(pattern), None) => {
                format!("{subject} starts no link: no upstream of vhost `{vhost}` matches `{pattern}`")
            }
            (_, None) => format!("{subject} starts no link: vhost `{vhost}` has no upstreams"),
        }
    }

    fn items(&self, _: &Context<'_>) -> Vec<String> {
        text::beyond_a_list("upstream", self.absent.iter().map(|(Absent::Upstream(name) | Absent::Set(name))| name))
    }

    fn help(&self, cx: &Context<'_>) -> String {
        let parameters = cx.topology.parameters_beside(cx.policy(self.policy));
        let names = |component| parameters.iter().filter(move |own| own.component == component).map(|own| &*own.name);
        let hint = match self.absent.first() {
            Some(Absent::Upstream(name)) => text::did_you_mean(name, names(Parameter::UPSTREAM)),
            Some(Absent::Set(name)) => text::did_you_mean(name, names(UPSTREAM_SET)),
            None => return "Declare an upstream that it selects in that vhost, or remove the key.".into(),
        };
        format!("{hint}Correct the name, or declare it in that vhost.")
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Pair {
    winner: PolicyId,
    lower: PolicyId,
}

struct Outranked {
    pair: Pair,
    objects: Vec<Node>,
    is_an_exception: bool,
}

impl Violation for Outranked {
    fn severity(&self) -> Severity {
        if self.is_an_exception { Severity::Note } else { Severity::Warning }
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([cx.policy(self.pair.lower).subject()]).at_policy(self.pair.winner, &["pattern"]);
        blame.about(cx.subjects(&self.objects));
    }

    fn message(&self, cx: &Context<'_>) -> String {
        format!(
            "{} does not federate {}: `{}` applies instead, and selects no upstream",
            cx.policy(self.pair.lower).subject(),
            cx.names(&self.objects),
            cx.policy(self.pair.winner).name
        )
    }

    fn help(&self, cx: &Context<'_>) -> String {
        let key = Selector::of(&cx.policy(self.pair.lower).definition).map_or(Parameter::UPSTREAM, Selector::key);
        format!(
            "If they should be federated, copy `{key}` into `{}`, or narrow its pattern.",
            cx.policy(self.pair.winner).name
        )
    }
}
