//! All that one user can do.

use std::collections::BTreeSet;
use std::sync::Arc;

use lagomorph_core::error::TopologyError;
use lagomorph_core::model::{Permission, Right, Subject, TopicPermission};
use lagomorph_core::rules::built_in;
use lagomorph_core::rules::permissions::Grant;
use serde::Serialize;

use super::caveat::Caveat;
use super::directory::{Account, Directory};
use super::fitting::Fitter;
use super::inquiry::USUAL_EFFORT;
use super::principal::Principal;
use super::writing::{WaysIn, Writing};
use crate::flow::Flow;
use crate::routing::{Budgets, Router};
use crate::topology::{ExchangeId, ExchangeKind, Node, QueueId, Topology};
use crate::trace::Tracer;

/// What one of the broker's own users can do to the objects that exist.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct UserAccess {
    /// The user.
    #[serde(flatten)]
    pub who: Principal,
    /// Their tags. `None` if the source has only their permissions.
    pub tags: Option<Vec<String>>,
    /// Whether they can grant themselves anything.
    pub is_administrator: bool,
    /// The vhosts that they may enter. `None` if the source says nothing of permissions.
    pub vhosts: Option<Vec<VhostAccess>>,
    /// What may hide further rights.
    pub unknown: Vec<Caveat>,
    /// Whether a search hit its limit.
    pub truncated: bool,
}

/// What a user can do in one vhost. Each list is in name order, and has the default exchange as `amq.default`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct VhostAccess {
    /// The vhost.
    pub vhost: String,
    /// Their patterns.
    pub permission: Permission,
    /// The limits on their keys.
    pub topic_permissions: Vec<TopicPermission>,
    /// The exchanges that they may publish to.
    pub publish: Vec<String>,
    /// The queues, here or elsewhere, that those publishes can get into.
    pub reaches: Vec<Subject>,
    /// The queues that they may consume from and purge.
    pub consume: Vec<String>,
    /// The exchanges that they may bind something to.
    pub bind_to: Vec<String>,
    /// The queues that they may bind.
    pub bind_queues: Vec<String>,
    /// The queues that they may declare and delete.
    pub configure_queues: Vec<String>,
    /// The exchanges that they may declare and delete.
    pub configure_exchanges: Vec<String>,
}

impl Topology {
    /// All that a user can do: in one vhost, or with `None` in every vhost.
    pub fn access_of(&self, user: &str, vhost: Option<&str>) -> Result<UserAccess, TopologyError> {
        let directory = Directory::new(self);
        let home = directory.find_home_of(user, vhost)?;
        directory.require_user(home, user)?;
        let vhosts = Vec::from_iter(directory.vhosts_beside(home).filter(|&id| vhost.is_none() || id == home));
        let router = Arc::new(Router::new(self));
        let mut survey = Survey { router, tracer: Tracer::new(self), unknown: BTreeSet::new(), truncated: false };
        survey.unknown.extend(vhosts.iter().filter_map(|&id| directory.caveat(id)));
        let accounts = vhosts.iter().filter_map(|&id| directory.account(id, user));
        let entered = Vec::from_iter(accounts.map(|account| survey.of(&account)));
        let is_silent = vhosts.iter().all(|&id| directory.is_silent_on(id));
        Ok(UserAccess {
            who: directory.principal(home, user),
            tags: directory.users(home).iter().find(|own| own.name == user).map(|own| own.tags.clone()),
            is_administrator: directory.is_administrator(home, user),
            vhosts: (!is_silent).then_some(entered),
            unknown: survey.unknown.into_iter().collect(),
            truncated: survey.truncated,
        })
    }
}

struct Survey<'a> {
    router: Arc<Router<'a>>,
    tracer: Tracer<'a>,
    unknown: BTreeSet<Caveat>,
    truncated: bool,
}

impl Survey<'_> {
    fn of(&mut self, account: &Account<'_>) -> VhostAccess {
        let topology = self.router.topology;
        let vhost = &topology.vhosts[account.vhost];
        let [configure, write, read] = Right::ALL.map(|right| account.grants.on_names(right));
        let listed = vhost.queues.values().map(|&id| &topology[id]).filter(|queue| queue.is_listed());
        let queues = BTreeSet::from_iter(listed.map(|queue| queue.name()));
        let mut exchanges = Vec::from_iter(vhost.exchanges.values().copied());
        exchanges.retain(|&id| topology[id].presence.exists());
        let name_of = |&id: &ExchangeId| built_in::spelt_out(topology[id].name());
        exchanges.sort_by_key(name_of);

        let mut open = exchanges.clone();
        open.retain(|id| topology[*id].takes_publishes() && self.covers(write, name_of(id)));
        let bindable = exchanges.iter().filter(|&&id| topology[id].kind != ExchangeKind::Default);
        let deletable = exchanges.iter().filter(|&&id| !topology[id].is_built_in());
        VhostAccess {
            vhost: vhost.name.to_string(),
            permission: account.permission.clone(),
            topic_permissions: account.topic_permissions.iter().copied().cloned().collect(),
            publish: open.iter().map(|id| name_of(id).into()).collect(),
            reaches: self.reached_from(&open, account),
            consume: self.covered(read, queues.iter().copied()),
            bind_to: self.covered(read, bindable.map(name_of)),
            bind_queues: self.covered(write, queues.iter().copied()),
            configure_queues: self.covered(configure, queues.iter().copied()),
            configure_exchanges: self.covered(configure, deletable.map(name_of)),
        }
    }

    fn covers(&mut self, grant: &Grant, name: &str) -> bool {
        let verdict = grant.covers(name);
        if verdict.is_none() {
            self.unknown.insert(Caveat::Pattern(grant.text().into()));
        }
        verdict == Some(true)
    }

    fn covered<'n>(&mut self, grant: &Grant, names: impl Iterator<Item = &'n str>) -> Vec<String> {
        names.filter(|name| self.covers(grant, name)).map(String::from).collect()
    }

    fn reached_from(&mut self, exchanges: &[ExchangeId], account: &Account<'_>) -> Vec<Subject> {
        let topology = self.router.topology;
        let size = topology.queues.len() + topology.exchanges.len() + topology.bindings.len();
        let budgets = Budgets::for_size(self.router.layout(), size, USUAL_EFFORT);
        let flow = Flow::published_to(&self.router, exchanges, None, &budgets);
        self.unknown.extend(flow.blind_spots.iter().map(|&node| Caveat::BlindSpot(topology.subject(node))));
        budgets.renew();

        let default_exchange = topology.vhosts[account.vhost].default_exchange;
        let fitter = Fitter::new(budgets.at(Node::Exchange(default_exchange)));
        let may_name_any = exchanges.contains(&default_exchange);
        let candidates: BTreeSet<QueueId> = flow.stages.iter().filter_map(|stage| stage.at.queue()).collect();
        let mut reached = Vec::new();
        for id in candidates.into_iter().filter(|&id| topology[id].is_listed()) {
            if may_name_any && topology[id].vhost == account.vhost {
                reached.push(topology[id].subject());
                continue;
            }
            match WaysIn::new(&flow, &self.tracer, id, &fitter).map(|ways| ways.judge(account)) {
                Ok(Writing::Can(_)) => reached.push(topology[id].subject()),
                Ok(Writing::Unknown) => drop(self.unknown.insert(Caveat::MayReach(topology[id].subject()))),
                Ok(Writing::Cannot | Writing::CanWithCopyKey(_)) => {}
                Err(_) => self.truncated = true,
            }
        }
        self.truncated |= flow.is_cut_short() || fitter.budget.gave_up();
        reached.sort();
        reached
    }
}
