//! A queue that is part of the way through a migration.

use lagomorph_core::migrate::Unfinished;
use lagomorph_core::model::{Subject, SubjectKind};

use crate::audit::finding::Severity;
use crate::audit::rule::{Blame, Context, Findings, Rule, Violation};

pub(super) const RULE: Rule = Rule {
    id: "unfinished-migration",
    severity: "error",
    summary: "A migration of a queue is under way, or was cut off.",
    details: "Until it ends, the queue's messages may wait in holding queues that nobody consumes from, and some \
        permissions are narrowed. The other rules see the queue as it was before the migration began.",
    fix: "If no run is at work on it, run the same command again to finish the migration, or abort it.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    for migration in &cx.cluster().facts.migrations {
        found.report(migration);
    }
}

impl Violation for Unfinished {
    fn severity(&self) -> Severity {
        Severity::Error
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([Subject::new(SubjectKind::Queue, &self.vhost, &self.queue)]).at(self.origin.place, &["name"]);
    }

    fn message(&self, _: &Context<'_>) -> String {
        self.to_string()
    }

    fn help(&self, _: &Context<'_>) -> String {
        RULE.fix.into()
    }
}
