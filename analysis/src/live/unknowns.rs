//! Why a live rule lacks some of its evidence.

use lagomorph_core::status::{Blind, Part};

use super::wording::count;
use super::{Live, is_judged};
use crate::text;

/// What a live rule can rest on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Evidence {
    /// The objects of every vhost.
    Vhosts,
    /// How many messages each queue holds.
    Depths,
    /// What only the metrics collector knows, such as consumers and policies.
    Statistics,
    /// The counts of publishes, deliveries and acknowledgements.
    Rates,
    Part(Part),
}

impl Live<'_> {
    /// The reasons for which some of this evidence is missing.
    pub fn doubts(&self, needed: &[Evidence]) -> Vec<String> {
        let lacks = |blind: &&Blind| needed.iter().any(|evidence| hides(blind, *evidence));
        let mut reasons: Vec<_> = self.vitals.blind.iter().filter(lacks).map(reason).collect();
        if needed.contains(&Evidence::Depths) {
            let queues = self.vitals.queues.iter();
            let unmeasured = queues.filter(|seen| seen.now.depth().is_none() && is_judged(self.topology, seen));
            let names = text::list(unmeasured.map(|seen| &seen.now.name));
            if !names.is_empty() {
                reasons
                    .push(format!("there are no statistics for {names}, as for any queue that is seconds old or down"));
            }
            let migrating = text::list(self.topology.home().facts.migrations.iter().map(|migration| &migration.queue));
            if !migrating.is_empty() {
                reasons.push(format!("a migration of {migrating} is under way, or was cut off"));
            }
        }
        text::distinct(reasons)
    }
}

fn hides(blind: &Blind, evidence: Evidence) -> bool {
    match blind {
        Blind::NoStatistics => matches!(evidence, Evidence::Statistics | Evidence::Rates),
        Blind::NoRates => evidence == Evidence::Rates,
        Blind::NotMonitoring => matches!(evidence, Evidence::Part(Part::Nodes | Part::Traffic)),
        Blind::ClosedVhosts(_) => matches!(evidence, Evidence::Vhosts | Evidence::Depths),
        Blind::NoHistory(_) => evidence == Evidence::Part(Part::History),
        Blind::NoPlugin(_) | Blind::UnlistedShovels => evidence == Evidence::Part(Part::Links),
        Blind::Failed { part, .. } => evidence == Evidence::Part(*part),
        _ => true,
    }
}

fn reason(blind: &Blind) -> String {
    match blind {
        Blind::NoStatistics => "the broker's metrics collector is disabled".into(),
        Blind::NoRates => "the broker counts no messages, since its `rates_mode` is `none`".into(),
        Blind::NotMonitoring => "the user lacks the `monitoring` tag".into(),
        Blind::ClosedVhosts(vhosts) => {
            let noun = if vhosts.len() == 1 { "vhost" } else { "vhosts" };
            format!("the user has no permissions in {noun} {}", text::list(vhosts))
        }
        Blind::NoHistory(queues) => format!("the history of {} in doubt was not read", count(*queues as u64, "queue")),
        Blind::NoPlugin(plugin) => format!("the plugin `{plugin}` is not enabled"),
        Blind::UnlistedShovels => {
            "this version may not list a shovel that cannot start, and only a `policymaker` sees which are declared"
                .into()
        }
        Blind::Failed { reason, .. } => reason.clone(),
        _ => "some statistics could not be read".into(),
    }
}
