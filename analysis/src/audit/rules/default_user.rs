//! The user that every new broker has.

use lagomorph_core::model::{Place, Subject};

use crate::audit::rule::{Blame, Context, Findings, Rule, Violation};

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

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    if let Some(guest) = cx.cluster().own(cx.topology.users()).iter().find(|user| user.name == "guest") {
        found.report(&Guest { place: guest.origin.place });
    }
}

struct Guest {
    place: Option<Place>,
}

impl Violation for Guest {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([Subject::user("guest")]).at(self.place, &["name"]);
    }

    fn message(&self, _: &Context<'_>) -> String {
        "the well-known user `guest` exists".into()
    }

    fn help(&self, _: &Context<'_>) -> String {
        RULE.fix.into()
    }
}
