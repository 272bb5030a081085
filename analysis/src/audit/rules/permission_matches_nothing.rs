//! Patterns that cover no queue and no exchange.

use lagomorph_core::rules::permissions::{Grant, GrantSet, Resource};

use crate::audit::rule::{Blame, Context, Findings, Rule, Severity, Violation};
use crate::audit::scoped::{self, Scope};

pub(super) const RULE: Rule = Rule {
    id: "permission-matches-nothing",
    severity: "note",
    summary: "A pattern that is not the empty one matches no queue and no exchange.",
    details: "It may be misspelt, or be left from objects that are gone. It may also be for those that a client \
        declares as it starts. A pattern for server-named queues is not reported, nor is any in a vhost that \
        declares nothing.",
    fix: "Correct the pattern, or make it empty.",
    needs: &["permissions", "queues", "exchanges"],
    reports_absence: true,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    for (id, scopes) in scoped::scopes(cx, |_| true) {
        let vhost = &cx.topology.vhosts[id];
        if vhost.partly_unseen || (vhost.declared_queues.is_empty() && vhost.declared_exchanges.is_empty()) {
            continue;
        }
        let patterns = GrantSet::new(scopes.iter().map(|scope| scope.pattern));
        let mut unmatched = Vec::from_iter(scopes.iter().map(Some));
        let mut left = unmatched.len();
        for object in scoped::objects(cx.topology, id) {
            left -= patterns.covering(object.name).iter().filter_map(|cover| unmatched[cover.position].take()).count();
            if left == 0 {
                break;
            }
        }
        for scope in unmatched.into_iter().flatten().filter(|scope| !is_for_the_brokers_own_names(scope.pattern)) {
            found.report(&Idle(scope));
        }
    }
}

/// No export has the queues that the broker names, or those of federation links.
fn is_for_the_brokers_own_names(pattern: &str) -> bool {
    Grant::new(pattern).covers_resource(&Resource::Queue(String::new())) != Some(false)
        || pattern.contains("federation")
}

struct Idle<'a>(&'a Scope<'a>);

impl Violation for Idle<'_> {
    fn severity(&self) -> Severity {
        Severity::Note
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        self.0.blame(blame);
    }

    fn message(&self, _: &Context<'_>) -> String {
        format!("{} matches no queue and no exchange in vhost `{}`", self.0.in_words(), self.0.permission.vhost_name())
    }

    fn help(&self, _: &Context<'_>) -> String {
        "Unless a client declares such objects as it starts, correct the pattern or make it empty.".into()
    }
}
