//! The parts, contracts and policy patterns on which a search gave up.

use lagomorph_core::error::Position;
use lagomorph_core::rules::PolicyId;

use crate::audit::rule::{Blame, Context, Findings, Rule, Severity, Violation};
use crate::gate::{Contract, Placed};
use crate::routing::Part;
use crate::settings::Pattern;
use crate::text::Groups;
use crate::topology::Node;

pub(super) const RULE: Rule = Rule {
    id: "search-incomplete",
    severity: "error",
    summary: "A search hit its limit, so a part of the topology was not checked.",
    details: "Each set of queues and exchanges that routes connect has a budget of its own, and so has each contract \
        and each policy's pattern. The rest is checked in full. What is reported about the part holds, but it may \
        have further faults.",
    fix: "Raise `--effort`, or simplify the part: use fewer overlapping patterns with `#`, or give its dead letters a \
        routing key of their own.",
    needs: &[],
    reports_absence: false,
    check,
};

/// Runs after every rule that searches, since it reads what their budgets have recorded.
fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let mut all: Vec<_> = cx.budgets.unfinished_parts(cx.topology).into_iter().map(Unchecked::Routes).collect();
    for &number in &found.memo.unfinished_contracts {
        let Placed { value: contract, position } = &cx.options.gate.contracts[number];
        all.push(Unchecked::Contract(contract, *position));
    }
    for (policy, objects) in undecided_policies(cx) {
        // A pattern that cannot be read at all has hit no limit. `policy-unused` lists it as skipped.
        if Pattern::new(&cx.policy(policy).pattern).matches("").is_some() {
            all.push(Unchecked::Settings { policy, objects });
        }
    }
    found.memo.is_incomplete = !all.is_empty();
    for unchecked in &all {
        found.report(unchecked);
    }
}

/// Each policy whose pattern could not be evaluated, with the objects on whose names that was so.
fn undecided_policies(cx: &Context<'_>) -> Groups<PolicyId, Node> {
    let mut undecided = Groups::default();
    for &id in cx.purview.regions.iter().flat_map(|region| &region.queues) {
        let queue = &cx.topology[id];
        for policy in queue.policy.undecided().chain(queue.operator_policy.undecided()) {
            undecided.entry(policy).or_default().push(Node::Queue(id));
        }
    }
    for id in cx.exchanges() {
        for policy in cx.topology[id].policy.undecided() {
            undecided.entry(policy).or_default().push(Node::Exchange(id));
        }
    }
    undecided
}

enum Unchecked<'a> {
    Routes(Part),
    Contract(&'a Contract, Position),
    Settings { policy: PolicyId, objects: Vec<Node> },
}

impl Violation for Unchecked<'_> {
    fn severity(&self) -> Severity {
        Severity::Error
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        match self {
            Self::Routes(part) => blame.about(part.subjects.clone()).at(part.place, &["name"]),
            Self::Contract(contract, position) => {
                blame.about(contract.subjects(cx.topology)).in_gate(*position, contract)
            }
            Self::Settings { policy, objects } => blame.at_policy(*policy, &["pattern"]).about(cx.subjects(objects)),
        };
    }

    fn message(&self, cx: &Context<'_>) -> String {
        match self {
            Self::Routes(part) => {
                format!("the routes {part} are not fully checked: following their keys took too many steps")
            }
            Self::Contract(contract, _) => {
                format!("it is not checked whether {contract}: following its keys took too many steps")
            }
            Self::Settings { policy, objects } => format!(
                "the settings of {} are not checked: the pattern of {} takes too many steps on their names",
                cx.names(objects),
                cx.policy(*policy).subject()
            ),
        }
    }

    fn help(&self, _: &Context<'_>) -> String {
        String::from(match self {
            Self::Routes(_) => RULE.fix,
            Self::Contract(..) => "Raise `--effort`, or narrow the contract's keys.",
            Self::Settings { .. } => "Write the pattern without nested repetition, lookaround or backreferences.",
        })
    }
}
