//! Chooses the policies of a topology's objects, and heeds what a broker has reported about them.

use std::sync::Arc;

use lagomorph_core::model::AppliedPolicy;
use lagomorph_core::rules::{Choice, Chooser, QueueKind};

use super::Topology;
use super::objects::{Replicas, Vhost, VhostId};
use crate::facts::{Observation, Observed};
use crate::text::Map;

/// For each vhost that has been asked about, what chooses among its policies.
#[derive(Default)]
pub(super) struct Choosers(Vec<Option<OfVhost>>);

struct OfVhost {
    policies: Chooser,
    operator_policies: Chooser,
}

/// The policies of a queue, with the type that they were chosen for.
pub(super) struct QueuePolicies {
    pub kind: QueueKind,
    pub policy: Arc<Choice>,
    pub operator_policy: Arc<Choice>,
    pub replicas: Option<Box<Replicas>>,
}

/// A round of choices.
pub(super) struct Choosing<'a> {
    topology: &'a Topology,
    choosers: &'a mut Choosers,
    /// For each cluster, what its broker has reported. Objects that no broker can have seen need none.
    reports: Vec<Map<Observed<'a>, &'a Observation>>,
}

impl<'a> Choosing<'a> {
    /// For objects that a broker may have reported on.
    pub fn with_reports(topology: &'a Topology, choosers: &'a mut Choosers) -> Self {
        let mut choosing = Self::by_patterns(topology, choosers);
        for cluster in &topology.clusters {
            choosing.reports.push(cluster.facts.observations.iter().map(|seen| (seen.key(), seen)).collect());
        }
        choosing
    }

    pub fn by_patterns(topology: &'a Topology, choosers: &'a mut Choosers) -> Self {
        choosers.0.resize_with(topology.vhosts.len(), || None);
        Self { topology, choosers, reports: Vec::new() }
    }

    pub fn for_exchange(&mut self, vhost: VhostId, name: &str) -> Arc<Choice> {
        let policies = self.topology.policies();
        let said = self.report_on(vhost, name, true).map_or(&AppliedPolicy::Unknown, |seen| &seen.policy);
        self.of_vhost(vhost).policies.choose_shared(policies, name, None, said)
    }

    /// `kind` counts unless the broker has reported another.
    pub fn for_queue(&mut self, vhost: VhostId, name: &str, kind: QueueKind) -> QueuePolicies {
        let policies = self.topology.policies();
        let seen = self.report_on(vhost, name, false);
        let kind = seen.and_then(|seen| seen.kind.as_deref()).map_or(kind, QueueKind::named);
        let (policy, operator_policy) = match seen {
            Some(seen) => (&seen.policy, &seen.operator_policy),
            None => (&AppliedPolicy::Unknown, &AppliedPolicy::Unknown),
        };
        let own = self.of_vhost(vhost);
        QueuePolicies {
            kind,
            policy: own.policies.choose_shared(policies, name, Some(kind), policy),
            operator_policy: own.operator_policies.choose_shared(policies, name, Some(kind), operator_policy),
            replicas: seen.and_then(|seen| Some(Box::new(Replicas { members: seen.members?, online: seen.online }))),
        }
    }

    fn report_on(&self, vhost: VhostId, name: &str, is_exchange: bool) -> Option<&'a Observation> {
        let vhost = &self.topology.vhosts[vhost];
        self.reports.get(vhost.cluster)?.get(&Observed { vhost: &vhost.name, name, is_exchange }).copied()
    }

    fn of_vhost(&mut self, vhost: VhostId) -> &mut OfVhost {
        self.choosers.0[vhost].get_or_insert_with(|| OfVhost::new(self.topology, &self.topology.vhosts[vhost]))
    }
}

impl OfVhost {
    fn new(topology: &Topology, vhost: &Vhost) -> Self {
        let policies = topology.policies();
        let cluster = &topology.clusters[vhost.cluster];
        let of_cluster = cluster.positions(policies);
        let (start, of_cluster) = (of_cluster.start, &policies[of_cluster]);
        let first = start + of_cluster.partition_point(|policy| policy.vhost_name() < vhost.name.as_str());
        let end = start + of_cluster.partition_point(|policy| policy.vhost_name() <= vhost.name.as_str());
        let chooser = |section, operator| {
            let own = (first..end).filter(|&id| policies[id].is_operator == operator);
            Chooser::new(cluster.rules_version, policies, own)
                .partial(cluster.gap(section, Some(&vhost.name)).is_some())
        };
        Self { policies: chooser("policies", false), operator_policies: chooser("operator_policies", true) }
    }
}
