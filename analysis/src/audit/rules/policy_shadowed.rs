//! Policies whose keys are lost because a higher policy applies instead.

use lagomorph_core::rules::PolicyId;
use lagomorph_core::rules::federation::POLICY_KEYS;

use crate::audit::rule::{Blame, Context, Findings, POLICIES, Rule, Violation, choices};
use crate::settings::{Key, Settings, keys};
use crate::text::{self, OrderedMap};
use crate::topology::Node;

pub(super) const RULE: Rule = Rule {
    id: "policy-shadowed",
    severity: "warning",
    summary: "A higher policy hides a lower one whose keys it does not set.",
    details: "Only one policy applies to an object, and policies never merge. Keys that the object sets by \
        argument, or that mean nothing to it, are not counted. A hidden upstream is `federation-inactive`.",
    fix: "Copy the hidden keys into the higher policy, or narrow its pattern.",
    needs: POLICIES,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let mut by_policies = OrderedMap::default();
    for (object, settings) in cx.configured() {
        for choice in choices(settings) {
            let Some(winner) = choice.winner() else { continue };
            for lower in choice.eligible().filter(|lower| lower.priority < cx.policy(winner).rank()) {
                let pair = Pair { winner, lower: lower.policy };
                let mut lost = pair.lost_keys(cx, settings).peekable();
                if lost.peek().is_some() {
                    let first = || Shadowed { pair, lost: lost.collect(), objects: Vec::new() };
                    by_policies.entry(pair).or_insert_with(first).objects.push(object);
                }
            }
        }
    }
    for shadowed in by_policies.values() {
        found.report(shadowed);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pair {
    winner: PolicyId,
    lower: PolicyId,
}

impl Pair {
    /// The keys that only the lower policy has, and that would make a difference to an object.
    fn lost_keys<'a>(self, cx: &Context<'a>, settings: Settings<'a>) -> impl Iterator<Item = &'a str> {
        cx.policy(self.lower).definition.keys().map(String::as_str).filter(move |name| {
            let is_gone = keys::MIRRORING_KEYS.contains(name) && cx.target().major >= 4;
            let is_set_anyway = cx.policy(self.winner).definition.contains_key(name)
                || Key::of_policy(name).is_some_and(|key| settings.argument(key).is_some());
            settings.heeds(name) && !POLICY_KEYS.contains(name) && !is_gone && !is_set_anyway
        })
    }
}

struct Shadowed<'a> {
    pair: Pair,
    /// The keys that the first object goes without.
    lost: Vec<&'a str>,
    objects: Vec<Node>,
}

impl Violation for Shadowed<'_> {
    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([cx.policy(self.pair.lower).subject()]).at_policy(self.pair.winner, &["pattern"]);
        blame.about(cx.subjects(&self.objects));
    }

    fn message(&self, cx: &Context<'_>) -> String {
        format!(
            "{} does not set {} on {}: `{}` has a higher priority, and only one policy applies",
            cx.policy(self.pair.lower).subject(),
            text::list(&self.lost),
            cx.names(&self.objects),
            cx.policy(self.pair.winner).name
        )
    }

    fn items(&self, _: &Context<'_>) -> Vec<String> {
        text::beyond_a_list("setting", &self.lost)
    }

    fn help(&self, cx: &Context<'_>) -> String {
        format!("Copy {} into `{}`, or narrow its pattern.", text::list(&self.lost), cx.policy(self.pair.winner).name)
    }
}
