//! Dead letters that reach queues meant for another's.

mod delayed_fanout;
mod keyed_fanout;
mod shared_key;
mod shared_retry;
mod shared_wait;

use crate::audit::rule::{Context, Findings, ROUTES, Rule};

pub(super) const RULE: Rule = Rule {
    id: "dead-letter-crosstalk",
    severity: "warning; note if it may be a delayed publish",
    summary: "A queue's dead letters reach queues meant for another.",
    details: "A fanout exchange ignores keys, so a key for each queue sorts nothing. And a retry that goes back \
        through the exchange that it was published to is a new delivery to every subscriber, not just to the \
        one that failed. Dead letters with one key also reach every dead-letter queue that is bound with it; that \
        counts where those are named after their queues.",
    fix: "Make the dead-letter exchange direct. Give each work queue a wait queue that returns to it by \
        name, through the default exchange.",
    needs: ROUTES,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    keyed_fanout::check(cx, found);
    shared_retry::check(cx, found);
    shared_wait::check(cx, found);
    shared_key::check(cx, found);
    delayed_fanout::check(cx, found);
}
