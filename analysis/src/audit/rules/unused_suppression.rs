//! The gate's suppressions that hide nothing.

use crate::audit::rule::{Blame, Context, Findings, Rule, Violation};
use crate::gate::Suppression;

pub(super) const RULE: Rule = Rule {
    id: "unused-suppression",
    severity: "warning",
    summary: "A suppression in `lagomorph.toml` hides nothing.",
    details: "Left in place, it would hide the fault if that came back. A finding is hidden only when suppressions cover \
        all of its subjects of one kind, such as all of its queues. One for a live rule, or for a rule that was \
        skipped, is not judged, and an audit of one vhost judges only those that name it.",
    fix: "Remove it, or correct its vhost and name.",
    needs: &[],
    reports_absence: false,
    check,
};

/// Runs last, when every finding that a suppression could hide has been reported.
fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let unused = found.close_suppressions();
    if found.memo.is_incomplete && !unused.is_empty() {
        found.skip("the finding that a suppression hides may be in a part that was not checked");
        return;
    }
    for position in unused {
        let suppression = &cx.options.gate.suppressions[position];
        let may_be_about_another_vhost = cx.options.vhost.is_some() && suppression.vhost != cx.options.vhost;
        let may_be_about_another_cluster = match cx.topology.looked_at() {
            Some(cluster) => suppression.cluster.as_deref() != Some(cluster),
            None => suppression.cluster.is_some() && !cx.topology.is_joined(),
        };
        let is_for_a_status = Rule::find(&suppression.rule).is_ok_and(Rule::is_live);
        if !may_be_about_another_vhost
            && !may_be_about_another_cluster
            && !is_for_a_status
            && !found.was_skipped(&suppression.rule)
        {
            found.report(&Unused { suppression });
        }
    }
}

struct Unused<'a> {
    suppression: &'a Suppression,
}

impl Violation for Unused<'_> {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.in_gate(self.suppression.position, self.suppression);
    }

    fn message(&self, _: &Context<'_>) -> String {
        format!("this suppression of `{}` hides no finding", self.suppression.rule)
    }

    fn help(&self, _: &Context<'_>) -> String {
        RULE.fix.into()
    }
}
