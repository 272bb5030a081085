use super::*;
use crate::subject::Subject;

pub(super) const RULE: Rule = Rule {
    id: "default-user",
    severity: "warning",
    summary: "The user `guest` exists.",
    details: "Its name and its first password are the same on every broker. Only the `loopback_users` setting \
        keeps it off the network, and the official container image turns that off.",
    fix: "Create an administrator of your own, and delete `guest`.",
    needs: &["users"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    if let Some(guest) = cx.topology.declared.users.iter().find(|user| &*user.name == "guest") {
        found
            .warning("the well-known user `guest` exists")
            .help("Create an administrator of your own, and delete `guest`.")
            .about([Subject::user("guest")])
            .at(guest.place, &["name"]);
    }
}
