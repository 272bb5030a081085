//! Publishes that reach no queue, and that nobody is told of.

use lagomorph_core::api::{Channel, Exchange};
use lagomorph_core::model::{Fields, Subject, SubjectKind};
use lagomorph_core::status::{Part, VhostTraffic};

use super::statistics;
use crate::audit::rule::{Blame, Context, Findings, NextStep, Rule, Violation};
use crate::live::Evidence;
use crate::live::wording::{count, named, roughly};

/// The least share of a vhost's drops for which an exchange is named. Its two rates are never quite in step.
const LEAST_SHARE: f64 = 0.2;

pub(super) const RULE: Rule = Rule {
    id: "publishes-dropped",
    severity: "warning",
    summary: "Publishes have matched no binding in the last 15 seconds, and were dropped.",
    details: "The broker confirms such a publish, and returns it only if it is `mandatory`. The finding names the \
        channels that are still open, and each exchange that passes on fewer messages than it gets. One that also \
        copies messages to several queues does not show that way.",
    fix: "Correct the routing key or add the binding. An alternate exchange keeps what matches nothing.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let Some(live) = statistics(cx, found, &[Evidence::Rates, Evidence::Part(Part::Traffic)]) else { return };
    let vitals = live.vitals;
    for traffic in vitals.traffic.iter().filter(|traffic| traffic.dropped.growth() > 0) {
        let vhost = Some(traffic.vhost.as_str());
        let channels = vitals.channels.iter().filter(|channel| channel.vhost.as_deref() == vhost);
        let exchanges = vitals.exchanges.iter().filter(|exchange| exchange.vhost.as_deref() == vhost);
        let channels = channels.filter(|channel| rate(&channel.extra, "drop_unroutable") > 0.0);
        let exchanges = exchanges.filter(|exchange| loss_in(exchange) > LEAST_SHARE * traffic.dropped.rate());
        let exchanges = exchanges.map(|exchange| Subject::new(SubjectKind::Exchange, &traffic.vhost, &exchange.name));
        found.report(&Dropped { traffic, channels: channels.collect(), exchanges: exchanges.collect() });
    }
}

/// How fast a counter of a channel or an exchange moves. The broker leaves out one that never has.
pub(super) fn rate(fields: &Fields, counter: &str) -> f64 {
    fields["message_stats"][format!("{counter}_details")]["rate"].as_f64().unwrap_or_default()
}

/// How many more messages an exchange gets each second than it passes on.
fn loss_in(exchange: &Exchange) -> f64 {
    let total = |counter: &str| exchange.extra["message_stats"][counter].as_u64();
    if total("publish_in") <= total("publish_out") {
        return 0.0;
    }
    rate(&exchange.extra, "publish_in") - rate(&exchange.extra, "publish_out")
}

struct Dropped<'a> {
    traffic: &'a VhostTraffic,
    channels: Vec<&'a Channel>,
    exchanges: Vec<Subject>,
}

impl Violation for Dropped<'_> {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([Subject::vhost(&self.traffic.vhost)]).about(self.exchanges.clone());
    }

    fn message(&self, _: &Context<'_>) -> String {
        let VhostTraffic { vhost, dropped, .. } = self.traffic;
        let (number, time) = (count(dropped.growth(), "message"), roughly(dropped.span()));
        let mut message = format!("vhost `{vhost}` has dropped {number} in {time}, for matching no binding");
        if !self.exchanges.is_empty() {
            let names =
                self.exchanges.iter().map(|own| if own.name.is_empty() { "amq.default" } else { own.name.as_str() });
            message += &format!(" of {}", named("exchange", names));
        }
        if !self.channels.is_empty() {
            let names = named("channel", self.channels.iter().map(|channel| channel.name.as_str()));
            let users = named("user", self.channels.iter().filter_map(|channel| channel.user.as_deref()));
            message += &format!("; the publisher is not told, on {names} of {users}");
        }
        message
    }

    fn help(&self, _: &Context<'_>) -> String {
        RULE.fix.into()
    }

    fn next_steps(&self) -> Vec<NextStep> {
        let exchange = self.exchanges.iter().find(|exchange| !exchange.name.is_empty());
        let channels = NextStep::ListChannels(Subject::vhost(&self.traffic.vhost));
        exchange.cloned().map(NextStep::Explain).into_iter().chain([channels]).collect()
    }
}
