//! Whether a risk is a loss, going by what the watch has seen.

use serde_json::Value;

use super::backlog;
use super::risk::{Outflow, Risk};
use super::watch::{REPORTING_SECONDS, Sight, Watch};
use crate::api::QueueType;
use crate::model::{ObjectId, ObjectKind as Kind};
use crate::provision::access;
use crate::provision::delta::Delta;
use crate::provision::refusal::{Evidence, Harm, Loss};

/// A reason not to go on.
pub(super) struct Objection {
    pub loss: Loss,
    /// Whether more watching would not lift it.
    pub is_final: bool,
}

pub(super) fn objection(delta: &Delta, watch: &Watch, risk: &Risk) -> Option<Objection> {
    let case = Case { delta, watch, risk };
    if risk.is_out_of_sight {
        return case.object(&risk.object, Evidence::UnknownMessages, true);
    }
    if risk.awaits_overflow {
        return case.backlog().or_else(|| case.stale_size()).filter(|_| !case.has_taken_overflow());
    }
    if backlog::is_well_within_limit(watch, risk) {
        return case.stale_size();
    }
    case.backlog()
        .or_else(|| case.stale_size())
        .or_else(|| case.consumers())
        .or_else(|| case.traffic())
        .or_else(|| case.publisher())
}

struct Case<'a> {
    delta: &'a Delta,
    watch: &'a Watch,
    risk: &'a Risk,
}

impl Case<'_> {
    fn sights(&self) -> impl Iterator<Item = (&ObjectId, &Sight)> {
        self.risk.watched().filter_map(|id| Some((id, self.watch.sights.get(id)?)))
    }

    fn object(&self, about: &ObjectId, evidence: Evidence, is_final: bool) -> Option<Objection> {
        let is_final = is_final && !self.risk.awaits_overflow;
        Some(Objection { loss: self.risk.loss(about, evidence), is_final })
    }

    /// The statistics come from the queue's own process, so they show which policy it has taken in.
    fn has_taken_overflow(&self) -> bool {
        let statistics = self.watch.sights.get(&self.risk.object).and_then(|sight| sight.statistics.as_ref());
        let policy = statistics.and_then(|queue| queue.effective_policy_definition.as_ref());
        let overflow = policy.and_then(|policy| policy.get("overflow")).and_then(Value::as_str);
        overflow.is_some_and(|overflow| overflow != "drop-head")
    }

    fn backlog(&self) -> Option<Objection> {
        let excess = backlog::excess(self.watch, self.risk)?;
        self.object(excess.holder, excess.evidence, excess.is_certain)
    }

    /// The statistics can show a backlog's new count beside its old size, so one that seems to fit has to be waited for.
    fn stale_size(&self) -> Option<Objection> {
        let needs_exact_size = !backlog::is_well_within_limit(self.watch, self.risk);
        for (id, sight) in self.sights().filter(|(id, _)| self.risk.needs_size_of(id)) {
            let has_backlog = sight.depth.is_some_and(|depth| depth.total() > 0);
            let Some(first_seen) = sight.backlog_since.filter(|_| has_backlog) else { continue };
            // A queue that is consumed never stands still, and one with room to spare need not.
            let since = if needs_exact_size && !self.watch.has_consumers(id) { sight.still_since } else { first_seen };
            if !self.watch.do_statistics_show(since) {
                return self.object(id, Evidence::Traffic, false);
            }
        }
        None
    }

    fn consumers(&self) -> Option<Objection> {
        let id = &self.risk.object;
        if id.kind != Kind::Queue || !self.risk.harm.is_removal() {
            return None;
        }
        let sight = self.watch.sights.get(id)?;
        // Only a classic queue can be deleted on the condition that it is unused. For any other the count has to be sure.
        let may_be_stale = sight.kind != Some(QueueType::Classic) && !sight.is_counted_in_full();
        match sight.consumers {
            Some(1..) => self.object(id, Evidence::Consumers, self.watch.are_statistics_fresh()),
            Some(0) if may_be_stale && self.watch.has_clients(id) => self.object(id, Evidence::Traffic, false),
            None if self.watch.has_clients(id) => self.object(id, Evidence::UnknownClients, false),
            _ => None,
        }
    }

    /// Objects until nothing has moved for so long that the counts are sure to be whole.
    fn traffic(&self) -> Option<Objection> {
        let is_of_crowding = self.risk.is_of_crowding();
        for (id, sight) in self.sights() {
            let is_current = sight.kind == Some(QueueType::Classic);
            if is_current && sight.rate <= 0.0 && !self.watch.has_clients(id) {
                continue;
            }
            let is_settled = if self.may_be_busy(id, is_of_crowding) {
                is_current || self.watch.seconds >= REPORTING_SECONDS
            } else {
                self.watch.seconds >= sight.still_since + REPORTING_SECONDS
            };
            if !is_settled {
                return self.object(id, Evidence::Traffic, false);
            }
        }
        None
    }

    /// Whether the traffic of a watched queue adds nothing to the risk, so that only its count matters.
    fn may_be_busy(&self, id: &ObjectId, is_of_crowding: bool) -> bool {
        let refuses = matches!(self.risk.harm, Harm::RefusesDeadLetters(_));
        let is_lasting_limit = refuses || (self.risk.harm.is_limit() && !self.risk.is_passing);
        // Consumers that keep up hold a queue within a limit. A later backlog is what the limit is there for.
        let is_kept_short =
            self.watch.has_consumers(&self.risk.object) && !backlog::may_outgrow_limit(self.watch, self.risk);
        if is_lasting_limit && is_kept_short {
            return true;
        }
        let Some(feeder) = self.risk.feeders.get(id) else { return refuses || is_of_crowding };
        if feeder.sends_copies || (is_of_crowding && !feeder.is_displaced()) {
            return true;
        }
        // Consumers take a feeder's traffic before it can expire or overflow, but they share it with a shovel.
        let is_served = self.watch.has_consumers(id) && !feeder.outflows.contains(&Outflow::Shovelled);
        is_served && (is_lasting_limit || feeder.sends_only_by_own_ttl())
    }

    /// What is published between a deletion and the next declaration is confirmed and dropped. So a publisher that is
    /// only pausing is a reason not to replace something that has been published to.
    fn publisher(&self) -> Option<Objection> {
        let id = &self.risk.object;
        if self.risk.harm != Harm::Replaced || !self.watch.has_clients(id) {
            return None;
        }
        let Some(users) = self.watch.publishers.get(id.vhost()) else {
            return self.object(id, Evidence::UnknownClients, true);
        };
        let (used, _) = self.sights().find(|(_, sight)| sight.activity.published > 0)?;
        if !self.watch.sees_all_clients {
            return self.object(used, Evidence::HiddenPublishers, true);
        }
        let user = users.iter().find(|user| access::may_publish(self.delta, user, id.vhost(), &self.risk.ways_in))?;
        self.object(used, Evidence::Publisher(user.clone()), true)
    }
}
