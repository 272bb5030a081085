//! Whether one user can get a message into one queue.

use std::cell::RefCell;

use lagomorph_core::model::Right;
use lagomorph_core::rules::built_in;
use lagomorph_core::rules::permissions::{Grant, checks_copy_keys};

use super::directory::Account;
use super::fitting::Fitter;
use crate::budget::{Budget, TooHard};
use crate::flow::{Aid, Approaches, Flow, StageId, Waypoint};
use crate::keys::{Example, Keys, Sought};
use crate::text::{Groups, Map};
use crate::topology::{Exchange, ExchangeKind, QueueId, VhostId};
use crate::trace::{Publish, Tracer};

const MOST_HOPS: usize = 1_000_000;
const STEPS_PER_HOP: usize = 10;

/// What is found out about one user.
pub(super) enum Writing {
    /// This publish is allowed, and arrives.
    Can(Publish),
    /// The same, but it gets round a topic permission with a key in a header, which the broker does not check.
    CanWithCopyKey(Publish),
    Cannot,
    Unknown,
}

/// The ways into one queue, to be held against many users.
pub(super) struct WaysIn<'f, 'a> {
    flow: &'f Flow<'a>,
    tracer: &'f Tracer<'a>,
    queue: QueueId,
    fitter: &'f Fitter<'f>,
    /// The ways that take nothing but a key come first, since they make the plainest witnesses.
    tiers: Vec<Tier<'f, 'a>>,
}

struct Tier<'f, 'a> {
    approaches: Approaches<'f, 'a>,
    entrances: Groups<VhostId, Waypoint>,
    /// The confirmed witness, if any, for each entrance and key that was tried. Many users share one.
    tried: RefCell<Map<(StageId, String), Option<Publish>>>,
}

impl<'f, 'a> WaysIn<'f, 'a> {
    pub fn new(
        flow: &'f Flow<'a>,
        tracer: &'f Tracer<'a>,
        queue: QueueId,
        fitter: &'f Fitter<'f>,
    ) -> Result<Self, TooHard> {
        let mut tiers = vec![Tier::new(flow, queue, Aid::None, fitter.budget)?];
        if tiers[0].approaches.passed_over_some {
            tiers.push(Tier::new(flow, queue, Aid::Any, fitter.budget)?);
        }
        Ok(Self { flow, tracer, queue, fitter, tiers })
    }

    /// The vhosts in which a publish can lead to the queue.
    pub fn vhosts(&self) -> impl Iterator<Item = VhostId> {
        self.tiers.last().into_iter().flat_map(|tier| tier.entrances.keys().copied())
    }

    /// Every exchange on a way.
    pub fn waypoints(&self, budget: &Budget) -> Result<Vec<Waypoint>, TooHard> {
        self.tiers.last().map_or(Ok(Vec::new()), |tier| tier.approaches.waypoints(budget))
    }

    pub fn judge(&self, account: &Account<'_>) -> Writing {
        let mut best = Writing::Cannot;
        for tier in &self.tiers {
            for entrance in tier.entrances.get(&account.vhost).into_iter().flatten() {
                match self.judge_at(tier, entrance, account).unwrap_or(Writing::Unknown) {
                    found @ Writing::Can(_) => return found,
                    Writing::Cannot => {}
                    found if matches!(best, Writing::Cannot) => best = found,
                    _ => {}
                }
            }
        }
        best
    }

    fn judge_at(&self, tier: &Tier<'_, '_>, entrance: &Waypoint, account: &Account<'_>) -> Result<Writing, TooHard> {
        let exchange = &self.flow.topology[entrance.exchange];
        let may_publish = account.grants.on_names(Right::Write).covers(built_in::spelt_out(exchange.name()));
        if may_publish == Some(false) {
            return Ok(Writing::Cannot);
        }
        let limit = key_limit(account, exchange, Right::Write);
        Ok(match (self.fitter.key(&entrance.keys, limit, Sought::Key), may_publish) {
            (Example::Key(key), Some(true)) => {
                self.witness(tier, entrance, key)?.map_or(Writing::Unknown, Writing::Can)
            }
            (Example::None, Some(true)) if !checks_copy_keys(account.version) => {
                self.witness_with_copy_key(tier, entrance, limit)?.map_or(Writing::Cannot, Writing::CanWithCopyKey)
            }
            (Example::None, _) => Writing::Cannot,
            _ => Writing::Unknown,
        })
    }

    fn witness(&self, tier: &Tier<'_, '_>, entrance: &Waypoint, key: String) -> Result<Option<Publish>, TooHard> {
        let attempt = (entrance.stage, key);
        if let Some(known) = tier.tried.borrow().get(&attempt) {
            return Ok(known.clone());
        }
        let witness = match tier.approaches.witness(entrance, &attempt.1, self.fitter.budget)? {
            Some(publish) => self.if_it_arrives(publish)?,
            None => None,
        };
        tier.tried.borrow_mut().insert(attempt, witness.clone());
        Ok(witness)
    }

    /// A publish with a key that the user may use, and the one that leads to the queue in its `CC` header.
    fn witness_with_copy_key(
        &self,
        tier: &Tier<'_, '_>,
        entrance: &Waypoint,
        limit: Option<&Grant>,
    ) -> Result<Option<Publish>, TooHard> {
        let Some(leading) = entrance.keys.example(self.fitter.budget)? else { return Ok(None) };
        let Some(allowed) = self.fitter.key(&Keys::All, limit, Sought::Key).key() else { return Ok(None) };
        match self.witness(tier, entrance, leading.clone())? {
            Some(plain) => self.if_it_arrives(Publish { routing_key: allowed, ..plain }.cc(leading)),
            None => Ok(None),
        }
    }

    /// A flow does not know the broker's rule for cycles, nor which consumer wins, so a trace has the last word.
    fn if_it_arrives(&self, publish: Publish) -> Result<Option<Publish>, TooHard> {
        let Ok(facts) = self.tracer.facts(&publish, MOST_HOPS) else { return Ok(None) };
        self.fitter.budget.spend(STEPS_PER_HOP * facts.len())?;
        Ok(facts.enters(self.queue).then_some(publish))
    }
}

impl<'f, 'a> Tier<'f, 'a> {
    fn new(flow: &'f Flow<'a>, queue: QueueId, aid: Aid, budget: &Budget) -> Result<Self, TooHard> {
        let approaches = Approaches::new(flow, queue, aid, budget)?;
        let mut sorted = approaches.entrances();
        sorted.sort_by_key(|entrance| flow.topology[entrance.exchange].name());
        let mut entrances = Groups::default();
        for entrance in sorted {
            entrances.entry(flow.topology[entrance.exchange].vhost).or_default().push(entrance);
        }
        Ok(Self { approaches, entrances, tried: RefCell::default() })
    }
}

/// The topic permission that limits a user's keys on an exchange. The broker ignores one on any other type.
pub(super) fn key_limit<'g>(account: &'g Account<'_>, exchange: &Exchange, right: Right) -> Option<&'g Grant> {
    account.grants.on_keys(right, exchange.name()).filter(|_| exchange.kind == ExchangeKind::Topic)
}
