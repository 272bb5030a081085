//! Policies that match nothing.

use lagomorph_core::rules::PolicyId;

use crate::audit::rule::{Blame, Context, Findings, POLICIES, Rule, Severity, Violation};

pub(super) const RULE: Rule = Rule {
    id: "policy-unused",
    severity: "note",
    summary: "A policy matches nothing.",
    details: "No queue or exchange here fits its pattern and its `apply-to`. That is normal if clients declare \
        them later. Patterns are regular expressions, not globs.",
    fix: "Correct the pattern, or delete the policy.",
    needs: POLICIES,
    reports_absence: true,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    let policies = &topology.declared.policies;
    let queue_choices = cx.queues().flat_map(|(_, queue)| [&queue.policy, &queue.operator_policy]);
    let exchanges = cx.cluster().exchanges.iter().map(|&id| &topology[id]);
    let exchange_choices = exchanges.map(|exchange| &exchange.policy);
    let mut is_used = vec![false; policies.len()];
    let mut doubtful = None;
    for choice in queue_choices.chain(exchange_choices) {
        for policy in choice.matches.iter().map(|matched| matched.policy).chain(choice.winner()) {
            is_used[policy] = true;
        }
        doubtful = doubtful.or_else(|| choice.matches.iter().find(|matched| !matched.sure));
    }
    if let Some(doubtful) = doubtful {
        found.skip(format!("the pattern of {} cannot be evaluated", policies[doubtful.policy].subject()));
    }
    for (id, policy) in cx.policies() {
        let sees = |section| cx.cluster().gap(section, Some(policy.vhost_name())).is_none();
        if !is_used[id] && sees("queues") && sees("exchanges") {
            found.report(&Unused { policy: id });
        }
    }
}

struct Unused {
    policy: PolicyId,
}

impl Violation for Unused {
    fn severity(&self) -> Severity {
        Severity::Note
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.at_policy(self.policy, &["pattern"]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let policy = cx.policy(self.policy);
        let subject = policy.subject();
        format!(
            "{subject} matches nothing: its pattern is `{}`, and it applies to `{}`",
            policy.pattern,
            policy.apply_to.as_str()
        )
    }

    fn help(&self, _: &Context<'_>) -> String {
        "Correct the pattern, unless clients declare its queues later.".into()
    }
}
