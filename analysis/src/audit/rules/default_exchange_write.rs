//! Users who are kept to some names, and can still publish to every queue.

use lagomorph_core::model::{Permission, Right, Subject};
use lagomorph_core::rules::permissions::{Grant, Resource};

use crate::audit::rule::{Blame, Context, Findings, Rule, Severity, Violation};
use crate::audit::scoped;
use crate::text::Set;

pub(super) const RULE: Rule = Rule {
    id: "default-exchange-write",
    severity: "note",
    summary: "A user whose rights are otherwise scoped may write to `amq.default`, and so to every queue.",
    details: "The default exchange leads to each queue of the vhost by its name, and the broker checks no right on \
        the queue. A client that answers requests, or that publishes by a queue's name, needs it.",
    fix: "Have the client publish through an exchange of its own, and take `amq.default` out of the pattern.",
    needs: &["permissions", "users"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let users = cx.cluster().own(cx.topology.users());
    let administrators: Set<&str> =
        users.iter().filter(|user| user.is_administrator()).map(|user| &*user.name).collect();
    let default_exchange = Resource::Exchange(String::new());
    for scope in scoped::scopes(cx, |_| true).into_values().flatten() {
        if scope.rights.contains(&Right::Write)
            && !administrators.contains(&*scope.permission.user)
            && Grant::new(scope.pattern).covers_resource(&default_exchange) == Some(true)
        {
            found.report(&WritesEverywhere(scope.permission));
        }
    }
}

struct WritesEverywhere<'a>(&'a Permission);

impl Violation for WritesEverywhere<'_> {
    fn severity(&self) -> Severity {
        Severity::Note
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame
            .about([Subject::user(&self.0.user), Subject::vhost(self.0.vhost_name())])
            .at(self.0.origin.place, &["write"]);
    }

    fn message(&self, _: &Context<'_>) -> String {
        format!(
            "user `{}` can publish to every queue in vhost `{}` by its name, since the `write` pattern `{}` matches `amq.default`",
            self.0.user,
            self.0.vhost_name(),
            self.0.write
        )
    }

    fn help(&self, _: &Context<'_>) -> String {
        "Unless it answers requests, give it an exchange of its own, and take `amq.default` out of the pattern.".into()
    }
}
