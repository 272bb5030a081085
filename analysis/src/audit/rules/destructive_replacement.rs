//! What a Terraform plan destroys by deleting an object to make it again.

use lagomorph_core::model::SubjectKind;

use crate::audit::rule::{Blame, Context, Findings, Rule, Severity, Violation};
use crate::facts::Replacement;

pub(super) const RULE: Rule = Rule {
    id: "destructive-replacement",
    severity: "error; warning for an exchange whose bindings are made again",
    summary: "A Terraform plan replaces a queue, an exchange or a vhost, which destroys its messages or its bindings.",
    details: "Any change to a queue or an exchange replaces it. The broker deletes its bindings too, and Terraform \
        notices that only in its next run. Only `diff PLAN.json` reports this.",
    fix: "Migrate the queue before the apply, or make the change with a policy. Give each binding a \
        `replace_triggered_by` for its queue and its exchange.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    for replacement in &cx.cluster().facts.replacements {
        found.report(replacement);
    }
}

impl Violation for Replacement {
    fn severity(&self) -> Severity {
        let is_brief = self.subject.kind == SubjectKind::Exchange && self.not_made_again.is_empty();
        if is_brief { Severity::Warning } else { Severity::Error }
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([self.subject.clone()]);
    }

    fn message(&self, _: &Context<'_>) -> String {
        let lost = if self.subject.kind == SubjectKind::Exchange { "are published to" } else { "are in" };
        format!("the messages that {lost} {} are lost as `{}` is replaced", self.subject, self.address)
    }

    fn help(&self, _: &Context<'_>) -> String {
        RULE.fix.into()
    }
}
