use super::*;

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

fn check(cx: &Context<'_>, found: &mut Findings) {
    let topology = cx.topology;
    let choices = topology
        .queues()
        .flat_map(|queue| [&queue.policy, &queue.operator_policy])
        .chain(topology.exchanges().map(|exchange| &exchange.policy));
    let mut used = vec![false; topology.declared.policies.len()];
    for choice in choices {
        choice.matches.iter().map(|found| found.policy).chain(choice.winner()).for_each(|policy| used[policy] = true);
        if let Some(doubtful) = choice.matches.iter().find(|found| !found.sure) {
            found.skipped.get_or_insert_with(|| {
                format!("the pattern of {} cannot be evaluated", topology.declared.policies[doubtful.policy].subject())
            });
        }
    }
    for (policy, _) in topology.declared.policies.iter().zip(used).filter(|(_, used)| !used) {
        if topology.gap("queues", Some(&policy.vhost)).is_none()
            && topology.gap("exchanges", Some(&policy.vhost)).is_none()
        {
            found
                .note(format!(
                    "{} matches nothing: its pattern is `{}`, and it applies to `{}`",
                    policy.subject(),
                    policy.pattern,
                    policy.apply_to
                ))
                .help("Correct the pattern, unless clients declare its queues later.")
                .at_policy(policy, &["pattern"]);
        }
    }
}
