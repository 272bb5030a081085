use super::*;

pub(super) const RULE: Rule = Rule {
    id: "policy-tie",
    severity: "warning",
    summary: "Two policies match at the same priority.",
    details: "The broker picks one of them, and does not say which. Unless a capture shows the winner, settings on \
        which they differ are unknown. Policies that would have the same effect are not reported.",
    fix: "Give them different priorities, or patterns that do not overlap.",
    needs: POLICIES,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    let policies = &cx.topology.declared.policies;
    let ties = cx.configured().flat_map(|(node, settings)| {
        [Some(settings.policy), settings.operator_policy].into_iter().flatten().filter_map(move |choice| {
            let effect = |policy: usize| policies[policy].definition.iter().filter(move |(key, _)| settings.heeds(key));
            let first = choice.best().next()?.policy;
            let differ = choice.best().any(|other| !effect(other.policy).eq(effect(first)));
            differ.then(|| (choice.best().map(|tied| tied.policy).collect::<Vec<_>>(), node))
        })
    });
    for (tied, nodes) in grouped(ties) {
        let (names, priority) = (text::list(tied.iter().map(|&id| &policies[id].name)), policies[tied[0]].priority);
        let finding = found
            .warning(format!(
                "policies {names} match {} at priority {priority}, and the broker may pick any one",
                cx.names(&nodes)
            ))
            .help("Give them different priorities, or patterns that do not overlap.");
        tied.iter().for_each(|&id| _ = finding.at_policy(&policies[id], &["priority"]));
        finding.about(cx.subjects(&nodes));
    }
}
