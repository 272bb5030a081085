//! Shovels and federation links whose user lacks a right.

use lagomorph_core::model::{Subject, SubjectKind};
use lagomorph_core::rules::permissions::{Resource, widened};

use crate::audit::rule::{Blame, Context, Findings, Rule, Severity, Violation};
use crate::text::Set;
use crate::topology::{Lack, LinkRefusal};

pub(super) const RULE: Rule = Rule {
    id: "shovel-refused",
    severity: "error",
    summary: "The user in a shovel's or an upstream's URI lacks a right that it needs.",
    details: "The broker takes such a shovel or upstream, and it then \
        starts, is refused and starts again. A user who is not among the definitions of the \
        cluster at that end may come from LDAP or OAuth, and is not judged.",
    fix: "Widen the user's pattern to the object that the finding names.",
    needs: &["parameters", "users", "permissions"],
    reports_absence: true,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    // All the links to one upstream log in alike, so they make one finding.
    let mut reported = Set::default();
    for refusal in &cx.topology.refused_links {
        if reported.insert((&refusal.link, &refusal.setting)) {
            found.report(refusal);
        }
    }
}

impl Violation for LinkRefusal {
    fn severity(&self) -> Severity {
        Severity::Error
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        let user = Subject::user(&self.user).in_cluster(cx.topology.cluster_of(self.vhost).name());
        blame.about([self.link.clone(), user]).at(self.place, &["value", &self.setting]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let link = if self.link.kind == SubjectKind::Shovel { "shovel" } else { "the link to upstream" };
        let place =
            format!("vhost `{}`{}", cx.topology.vhosts[self.vhost].name, cx.topology.cluster_of(self.vhost).suffix());
        let lack = match &self.lack {
            Lack::Vhost => format!("has no permission in {place}"),
            Lack::Right { need, .. } => format!("lacks {need} in {place}"),
        };
        format!("{link} `{}` cannot work: its user `{}` {lack}", self.link.name, self.user)
    }

    fn help(&self, _: &Context<'_>) -> String {
        let Lack::Right { need, pattern } = &self.lack else {
            return "Give the user a permission in that vhost.".into();
        };
        if need.resource.is_a_links_own() {
            return "A link keeps a queue and an exchange of its own there. Add `^federation: ` to all three patterns."
                .into();
        }
        let kind = if matches!(need.resource, Resource::Topic { .. }) { "topic pattern" } else { "pattern" };
        let change =
            format!("Set the user's `{}` {kind} to `{}`.", need.right.name(), widened(pattern, &need.resource));
        if need.resource == Resource::Exchange(String::new()) {
            return format!("{change} That opens every queue of the vhost to it, which a `dest-exchange` would not.");
        }
        change
    }
}
