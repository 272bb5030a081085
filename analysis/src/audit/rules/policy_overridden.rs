//! Settings that an argument and a policy disagree on.

use lagomorph_core::rules::PolicyId;
use serde_json::Value;

use crate::audit::rule::{Blame, Context, Findings, POLICIES, Rule, Violation, choices};
use crate::settings::Key;
use crate::text::{self, Groups};
use crate::topology::Node;

pub(super) const RULE: Rule = Rule {
    id: "policy-overridden",
    severity: "warning",
    summary: "An argument and a policy give one setting different values.",
    details: "The argument does not always win. For TTLs and limits the smaller value holds, and for `overflow` a \
        quorum queue follows the policy. An operator policy is a ceiling, so it is reported only when it \
        overrides the argument.",
    fix: "Set it in one place. An argument can be changed only by replacing or migrating the queue, so prefer the policy.",
    needs: POLICIES,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let mut by_contest = Groups::default();
    for (object, settings) in cx.configured().filter(|(_, settings)| !settings.arguments.is_empty()) {
        for policy in choices(settings).filter_map(|choice| choice.winner()) {
            for key in cx.policy(policy).definition.keys().filter_map(|key| Key::of_policy(key)) {
                let Some(argument) = settings.argument(key) else { continue };
                let Some(offer) = settings.offer(Some(policy), key) else { continue };
                let Some(winner) = settings.resolve(key).offer() else { continue };
                let policy_wins = winner.by == Some(policy);
                // An operator policy is a ceiling, so an argument that stays under it is no conflict.
                let argument_wins = winner.by.is_none() && !cx.policy(policy).is_operator;
                if argument.value != offer.value && (policy_wins || argument_wins) {
                    let contest = Contest { policy, argument: key.argument, policy_wins };
                    let conflict = Conflict { object, key, own: argument.value, offered: offer.value };
                    by_contest.entry(contest).or_default().push(conflict);
                }
            }
        }
    }
    for (contest, conflicts) in by_contest {
        found.report(&Overridden { contest, conflicts });
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Contest {
    policy: PolicyId,
    argument: &'static str,
    policy_wins: bool,
}

struct Conflict<'a> {
    object: Node,
    key: &'static Key,
    own: &'a Value,
    offered: &'a Value,
}

struct Overridden<'a> {
    contest: Contest,
    conflicts: Vec<Conflict<'a>>,
}

impl Violation for Overridden<'_> {
    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        let first = &self.conflicts[0];
        blame.about_nodes(self.conflicts.iter().map(|conflict| conflict.object)).at_setting(first.object, first.key);
        blame.about([cx.policy(self.contest.policy).subject()]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let Conflict { key, own, offered, .. } = self.conflicts[0];
        let names = text::list(self.conflicts.iter().map(|conflict| cx.topology.subject(conflict.object).name));
        let argument = format!("the argument `{}` of {names}", key.argument);
        let policy = cx.policy(self.contest.policy).subject();
        let example =
            if self.conflicts.iter().all(|conflict| conflict.own == own) { "" } else { "for the first of them, " };
        if self.contest.policy_wins {
            format!("{policy} wins over {argument}: {example}`{}` is {offered}, not {own}", key.name())
        } else {
            format!("{argument} wins over {policy}: {example}`{}` is {own}, not {offered}", key.name())
        }
    }

    fn help(&self, _: &Context<'_>) -> String {
        "Set it in one place. `lagomorph explain` shows why this one wins.".into()
    }
}
