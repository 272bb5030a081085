//! Users who may do anything in a vhost.

use lagomorph_core::model::{Permission, Subject};

use crate::audit::rule::{Blame, Context, Findings, Rule, Severity, Violation};
use crate::text::{self, Groups};

pub(super) const RULE: Rule = Rule {
    id: "unrestricted-permissions",
    severity: "warning; note for administrators",
    summary: "A user may configure, write and read everything in a vhost.",
    details: "A fault or a leaked password in one service can then delete or drain every other service's queues. \
        An administrator can grant itself the same, so there it is only a note.",
    fix: "Limit the three patterns to the user's own names, such as `^billing\\.`.",
    needs: &["permissions", "users"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let users = cx.cluster().own(cx.topology.users());
    let mut by_user = Groups::default();
    for permission in cx.cluster().own(cx.topology.permissions()) {
        if permission.is_unrestricted() {
            by_user.entry(&*permission.user).or_default().push(permission);
        }
    }
    for (user, permissions) in by_user {
        let is_administrator = match users.binary_search_by(|entry| (*entry.name).cmp(user)) {
            Ok(position) => users[position].is_administrator(),
            Err(_) => user == "guest",
        };
        found.report(&Unrestricted { user, is_administrator, permissions });
    }
}

struct Unrestricted<'a> {
    user: &'a str,
    is_administrator: bool,
    permissions: Vec<&'a Permission>,
}

impl Violation for Unrestricted<'_> {
    fn severity(&self) -> Severity {
        if self.is_administrator { Severity::Note } else { Severity::Warning }
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([Subject::user(self.user)]).at(self.permissions[0].origin.place, &["configure"]);
        blame.about(self.permissions.iter().map(|permission| Subject::vhost(permission.vhost_name())));
    }

    fn message(&self, _: &Context<'_>) -> String {
        let role = if self.is_administrator { "administrator" } else { "user" };
        let vhosts = text::list(self.permissions.iter().map(|permission| permission.vhost_name()));
        format!("{role} `{}` may delete, publish to and drain everything in vhost {vhosts}", self.user)
    }

    fn help(&self, _: &Context<'_>) -> String {
        "Limit `configure`, `write` and `read` to the names that it needs.".into()
    }
}
