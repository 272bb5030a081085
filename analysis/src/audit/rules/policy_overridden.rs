use super::*;
use crate::settings::Key;

pub(super) const RULE: Rule = Rule {
    id: "policy-overridden",
    severity: "warning",
    summary: "An argument and a policy give one setting different values.",
    details: "The argument does not always win. For TTLs and limits the smaller value holds, and for `overflow` a \
        quorum queue follows the policy. An operator policy is a ceiling, so it is reported only when it \
        overrides the argument.",
    fix: "Set it in one place. An argument can be changed only by deleting the queue, so prefer the policy.",
    needs: POLICIES,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    let policies = &cx.topology.declared.policies;
    let with_both = cx.configured().filter(|(_, settings)| !settings.arguments.is_empty());
    let conflicts = with_both.flat_map(|(node, settings)| {
        let winners =
            [Some(settings.policy), settings.operator_policy].into_iter().filter_map(|choice| choice?.winner());
        let offers = winners.flat_map(|policy| {
            policies[policy].definition.keys().filter_map(Key::of_policy).map(move |key| (policy, key))
        });
        offers.filter_map(move |(policy, key)| {
            let (argument, offered) = (settings.argument(key)?, settings.offer(Some(policy), key)?);
            let winner = settings.resolve(key).offer()?;
            let policy_wins = winner.by == Some(policy);
            let matters = policy_wins || (winner.by.is_none() && !policies[policy].operator);
            (argument.value != offered.value && matters)
                .then_some(((policy, key.argument, policy_wins), (node, key, argument.value, offered.value)))
        })
    });
    for ((policy, argument, policy_wins), conflicts) in grouped(conflicts) {
        let (policy, (first, key, own, offered)) = (&policies[policy], conflicts[0]);
        let nodes: Vec<_> = conflicts.iter().map(|(node, ..)| *node).collect();
        let (names, example) =
            (cx.names(&nodes), if conflicts.iter().all(|conflict| conflict.2 == own) { "" } else { "for the first, " });
        let (setting, subject) = (key.name(), policy.subject());
        let message = match policy_wins {
            true => format!(
                "{subject} wins over the argument `{argument}` of {names}: {example}`{setting}` is {offered}, not {own}"
            ),
            false => format!(
                "the argument `{argument}` of {names} wins over {subject}: {example}`{setting}` is {own}, not {offered}"
            ),
        };
        found
            .warning(message)
            .help("Set it in one place. `lagomorph explain` shows why this one wins.")
            .about(cx.subjects(&nodes))
            .at_setting(cx.topology, first, key)
            .about([subject]);
    }
}
