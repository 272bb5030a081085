use super::*;
use crate::settings::{Key, Settings, keys};

pub(super) const RULE: Rule = Rule {
    id: "policy-shadowed",
    severity: "warning",
    summary: "A higher policy hides a lower one whose keys it does not set.",
    details: "Only one policy applies to an object, and policies never merge. Keys that the object sets by \
        argument, or that mean nothing to it, are not counted.",
    fix: "Copy the hidden keys into the higher policy, or narrow its pattern.",
    needs: POLICIES,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    let policies = &cx.topology.declared.policies;
    let hidden = cx.configured().flat_map(|(node, settings)| {
        let choices = [Some(settings.policy), settings.operator_policy].into_iter().flatten();
        let pairs = choices.filter_map(|choice| Some((choice.winner()?, choice))).flat_map(|(winner, choice)| {
            choice
                .eligible()
                .filter(move |lower| lower.priority < policies[winner].priority)
                .map(move |lower| (winner, lower.policy))
        });
        pairs.filter_map(move |(winner, lower)| {
            let is_lost = |key: &&str| policies[winner].definition.get(key).is_none() && is_missed(cx, settings, key);
            let lost: Vec<_> = policies[lower].definition.keys().filter(is_lost).collect();
            (!lost.is_empty()).then_some(((winner, lower), (node, lost)))
        })
    });
    for ((winner, lower), victims) in grouped(hidden) {
        let (winner, lower) = (&policies[winner], &policies[lower]);
        let (nodes, lost): (Vec<_>, _) = (victims.iter().map(|(node, _)| *node).collect(), text::list(&victims[0].1));
        found
            .warning(format!(
                "{} does not set {lost} on {}: `{}` has a higher priority, and only one policy applies",
                lower.subject(),
                cx.names(&nodes),
                winner.name
            ))
            .help(format!("Copy {lost} into `{}`, or narrow its pattern.", winner.name))
            .about([lower.subject()])
            .at_policy(winner, &["pattern"])
            .about(cx.subjects(&nodes));
    }
}

fn is_missed(cx: &Context<'_>, settings: Settings<'_>, name: &str) -> bool {
    let is_gone = keys::MIRRORING_KEYS.contains(&name) && cx.target.major >= 4;
    settings.heeds(name) && !is_gone && Key::of_policy(name).is_none_or(|key| settings.argument(key).is_none())
}
