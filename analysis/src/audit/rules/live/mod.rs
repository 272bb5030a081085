//! The rules that judge a running broker by its statistics.

mod connection_churn;
mod consumers_stuck;
mod dead_letters_stuck;
mod dead_letters_waiting;
mod link_down;
mod node_down;
mod poison_message;
mod publishes_dropped;
mod queue_filling;
mod queue_unconsumed;
mod resource_alarm;

use crate::audit::rule::{Context, Findings, Rule};
use crate::live::{Evidence, Live};

pub(super) const RULES: &[Rule] = &[
    resource_alarm::RULE,
    node_down::RULE,
    link_down::RULE,
    dead_letters_stuck::RULE,
    // It comes before the rules whose findings it can stand for.
    queue_filling::RULE,
    consumers_stuck::RULE,
    poison_message::RULE,
    queue_unconsumed::RULE,
    publishes_dropped::RULE,
    dead_letters_waiting::RULE,
    connection_churn::RULE,
];

/// The statistics for a rule, which is listed as skipped for whatever they lack of its evidence.
fn statistics<'a>(cx: &Context<'a>, found: &mut Findings<'_>, needed: &[Evidence]) -> Option<&'a Live<'a>> {
    let live = cx.live?;
    for reason in live.doubts(needed) {
        found.skip_too(reason);
    }
    Some(live)
}
