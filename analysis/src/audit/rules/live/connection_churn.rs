//! Clients that open a connection or a channel for each message.

use lagomorph_core::model::Subject;
use lagomorph_core::status::{Churn, Part, VhostTraffic, Vitals};

use super::publishes_dropped::rate;
use super::statistics;
use crate::audit::rule::{Blame, Context, Findings, NextStep, Rule, Violation};
use crate::live::Evidence;
use crate::live::wording::{each_second, named};

/// This many channels each second are a burden even if no vhost can be blamed for them.
const HEAVY: f64 = 20.0;
/// A vhost's rate and those of its channels are measured at different moments, and differ by up to this share.
const NOISE: f64 = 0.1;
/// A channel that lives for more messages than this is not opened for each.
const MOST_MESSAGES_EACH: f64 = 3.0;

pub(super) const RULE: Rule = Rule {
    id: "connection-churn",
    severity: "warning",
    summary: "A client opens a connection or a channel for nearly every message.",
    details: "Opening one costs the broker far more than a message does. The broker counts them for the whole cluster, \
        and they are gone before it lists them. So the rule names the vhosts that get about as many publishes from \
        channels that are no longer open. It starts at 2 a second, or at 20 if it can name no vhost.",
    fix: "Have the client keep one connection and one channel open. The broker's log names each connection's user and host.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let Some(live) = statistics(cx, found, &[Evidence::Rates, Evidence::Part(Part::Traffic)]) else { return };
    let vitals = live.vitals;
    let Some(churn) = vitals.churn.filter(|churn| churn.is_notable() && !vitals.lacks(Part::Traffic)) else { return };
    let blamed = vitals.traffic.iter().filter(|traffic| explains(vitals, traffic, churn));
    let vhosts: Vec<_> = blamed.map(|traffic| Subject::vhost(&traffic.vhost)).collect();
    if !vhosts.is_empty() || (churn.channels >= HEAVY && vitals.vhost.is_none()) {
        found.report(&Churning { churn, vhosts });
    }
}

/// Whether a vhost keeps getting publishes that its open channels do not account for, and about one for each channel.
fn explains(vitals: &Vitals, traffic: &VhostTraffic, churn: Churn) -> bool {
    let published = &traffic.published;
    let is_steady = published.samples.len() > 2 && published.rises().len() == published.samples.len() - 1;
    if !is_steady {
        return false;
    }
    let channels = vitals.channels.iter().filter(|channel| channel.vhost.as_ref() == Some(&traffic.vhost));
    let by_open_channels: f64 = channels.map(|channel| rate(&channel.extra, "publish")).sum();
    let by_closed_channels = published.rate() - by_open_channels;
    let least = (NOISE * published.rate()).max(churn.channels / 4.0).max(1.0);
    (least..=MOST_MESSAGES_EACH * churn.channels).contains(&by_closed_channels)
}

struct Churning {
    churn: Churn,
    vhosts: Vec<Subject>,
}

impl Violation for Churning {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about(self.vhosts.clone());
    }

    fn message(&self, _: &Context<'_>) -> String {
        let Churn { connections, channels, .. } = self.churn;
        let (what, rate) =
            if connections >= channels / 2.0 { ("connections", connections) } else { ("channels", channels) };
        let mut message = format!("clients open and close {what} at {}", each_second(rate));
        if !self.vhosts.is_empty() {
            let vhosts = named("vhost", self.vhosts.iter().map(|vhost| vhost.name.as_str()));
            message += &format!(", about one for each message that they publish to {vhosts}");
        }
        message + "; that slows them and the broker"
    }

    fn help(&self, _: &Context<'_>) -> String {
        RULE.fix.into()
    }

    fn next_steps(&self) -> Vec<NextStep> {
        vec![NextStep::ListConnections(self.vhosts.first().cloned())]
    }
}
