//! A tie between policies that a broker has settled stays settled while the change leaves those policies alone.

use lagomorph_core::model::{AppliedPolicy, Policy};

use crate::facts::Observation;
use crate::settings::Choice;
use crate::text::Map;
use crate::topology::Topology;

/// `own` with the winners that `other` reports for the ties that both have. `None` if there are none.
pub(super) fn settle(own: &Topology, other: &Topology) -> Option<Topology> {
    let mut settled = reported_winners(own, other);
    if settled.is_empty() {
        return None;
    }
    let observed: Map<_, _> = own.home().facts.observations.iter().map(|seen| (seen.key(), seen)).collect();
    for winners in &mut settled {
        let Some(&seen) = observed.get(&winners.key()) else { continue };
        let or_winner = |seen: &AppliedPolicy, winner: &AppliedPolicy| {
            if seen.is_unknown() { winner.clone() } else { seen.clone() }
        };
        *winners = Observation {
            policy: or_winner(&seen.policy, &winners.policy),
            operator_policy: or_winner(&seen.operator_policy, &winners.operator_policy),
            ..seen.clone()
        };
    }
    let mut reading = own.to_reading();
    // Of two observations of one object, the later counts.
    reading.facts.observations.extend(settled);
    Some(Topology::build(reading, own.sources.clone()))
}

fn reported_winners(own: &Topology, other: &Topology) -> Vec<Observation> {
    let mut settled = Vec::new();
    if other.home().facts.observations.is_empty() {
        return settled;
    }
    let winner = |tied: &Choice, reported: &Choice| match reported.winner() {
        Some(id)
            if reported.reported
                && tied.candidates.len() > 1
                && is_same_tie(&contenders(own, tied), &contenders(other, reported)) =>
        {
            AppliedPolicy::Named(other.declared.policies[id].name.clone())
        }
        _ => AppliedPolicy::Unknown,
    };
    for queue in own.queues() {
        let Some(seen) = other.queue(queue.vhost(), queue.name()) else { continue };
        settled.push(Observation {
            vhost: queue.vhost().into(),
            name: queue.name().into(),
            policy: winner(&queue.policy, &seen.policy),
            operator_policy: winner(&queue.operator_policy, &seen.operator_policy),
            ..Observation::default()
        });
    }
    for exchange in own.exchanges() {
        let Some(seen) = other.exchange(exchange.vhost(), exchange.name()) else { continue };
        settled.push(Observation {
            vhost: exchange.vhost().into(),
            name: exchange.name().into(),
            is_exchange: true,
            policy: winner(&exchange.policy, &seen.policy),
            ..Observation::default()
        });
    }
    settled.retain(|winners| !winners.policy.is_unknown() || !winners.operator_policy.is_unknown());
    settled
}

fn is_same_tie(own: &[&Policy], other: &[&Policy]) -> bool {
    let is_same =
        |(a, b): (&&Policy, &&Policy)| a.name == b.name && a.pattern == b.pattern && a.definition == b.definition;
    own.len() == other.len() && own.iter().zip(other).all(is_same)
}

/// The policies that may win by their patterns and priorities.
fn contenders<'a>(side: &'a Topology, choice: &Choice) -> Vec<&'a Policy> {
    choice.contenders().map(|found| &side.declared.policies[found.policy]).collect()
}
