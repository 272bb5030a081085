//! Turns the model into objects that refer to each other.

use std::collections::BTreeSet;
use std::mem;
use std::ops::Range;

use lagomorph_core::Version;
use lagomorph_core::model::{self, AppliedPolicy, DEFAULT_VHOST, Definitions};
use lagomorph_core::rules::{QueueKind, share_rules};

use super::Topology;
use super::bindings;
use super::builder::{Builder, Member};
use super::cluster::ClusterId;
use super::objects::Presence;
use crate::facts::Contents;
use crate::kept_source::KeptSource;
use crate::threads::Threads;

impl Topology {
    /// Every object of the reading must name its vhost, and be there only once. The queues must be sorted.
    pub(crate) fn build(contents: impl Into<Contents>, sources: Vec<KeptSource>) -> Self {
        Self::build_of(vec![Member::of(contents.into())], sources)
    }

    /// This topology as brokers of another version would run it. `None` if that makes no difference to the rules.
    pub(crate) fn rebuilt_on(&self, version: Version) -> Option<Self> {
        if self.clusters.iter().all(|cluster| share_rules(cluster.rules_version, version)) {
            return None;
        }
        let mut members = Vec::new();
        for cluster in &self.clusters {
            let mut reading = self.reading_of(cluster);
            let mut rules_version = cluster.rules_version;
            if !share_rules(rules_version, version) {
                rules_version = version;
                // What one version reported as the policy that applies says nothing about another.
                for seen in &mut reading.facts.observations {
                    seen.policy = AppliedPolicy::Unknown;
                    seen.operator_policy = AppliedPolicy::Unknown;
                }
            }
            let (name, hosts) = (cluster.name.clone(), cluster.hosts.clone());
            members.push(Member { name, hosts, rules_version, ..Member::of(reading.into()) });
        }
        Some(Self { focus: self.focus, ..Self::build_of(members, self.sources.clone()) })
    }

    /// How many threads are worth starting for work on all of it.
    pub(crate) fn threads(&self) -> Threads {
        Threads::for_objects(self.queues.len() + self.bindings.len())
    }

    pub(super) fn build_of(mut members: Vec<Member>, sources: Vec<KeptSource>) -> Self {
        for Member { contents: Contents { reading, .. }, .. } in &mut members {
            unwrap_operator_policies(&mut reading.definitions);
            sort(&mut reading.definitions);
        }
        let mut builder = Builder::new(members, sources);
        builder.add_vhosts();
        let vhosts_of_queues = builder.add_exchanges_and_number_queues();
        let unsettled = builder.add_queues_and_their_bindings(&vhosts_of_queues);
        let declared_queues = builder.topology.queues.len();
        let sorted_bindings = builder.topology.bindings.len();
        for cluster in 0..builder.topology.clusters.len() {
            builder.add_used_vhosts(cluster);
        }
        builder.add_shovels();
        builder.add_other_bindings();
        if builder.topology.bindings.len() > sorted_bindings {
            bindings::sort_again(&mut builder.topology.bindings);
        }
        builder.index_bindings(declared_queues);
        builder.settle_the_rest(unsettled, declared_queues);
        builder.add_federation();
        builder.topology.mark_shovels_that_depend_on_headers();
        builder.topology
    }
}

/// Moves the operator policies from the parameters to the policies, so that one position identifies either kind.
fn unwrap_operator_policies(definitions: &mut Definitions) {
    for parameter in mem::take(&mut definitions.parameters) {
        match parameter.operator_policy() {
            Some(policy) => definitions.policies.push(policy),
            None => definitions.parameters.push(parameter),
        }
    }
}

/// An export's order varies from one to the next, and no answer may depend on it.
fn sort(definitions: &mut Definitions) {
    // The queues were sorted when their duplicates were removed, and there are too many to go over again.
    debug_assert!(definitions.queues.is_sorted_by_key(|queue| (&queue.vhost, &queue.name)));
    definitions.exchanges.sort_unstable_by(|a, b| (&a.vhost, &a.name).cmp(&(&b.vhost, &b.name)));
    definitions.policies.sort_by(|a, b| (&a.vhost, &a.name, a.is_operator).cmp(&(&b.vhost, &b.name, b.is_operator)));
    definitions.parameters.sort_by(|a, b| (&a.vhost, &a.name, &a.component).cmp(&(&b.vhost, &b.name, &b.component)));
    definitions
        .topic_permissions
        .sort_by(|a, b| (&a.user, &a.vhost, &a.exchange).cmp(&(&b.user, &b.vhost, &b.exchange)));
    definitions.vhosts.sort_by(|a, b| a.name.cmp(&b.name));
}

impl Builder {
    fn add_vhosts(&mut self) {
        for entry in self.topology.declared.vhosts.clone() {
            let id = self.vhost_for(&entry.origin, &entry.name);
            let vhost = &mut self.topology.vhosts[id];
            vhost.declared = true;
            // Several files may name a vhost that only one of them describes.
            if entry.stated_queue_type().is_some() {
                vhost.default_queue_kind = QueueKind::default_of(&entry);
            }
        }
    }

    pub(super) fn add_exchanges(&mut self) {
        self.topology.exchanges.reserve(with_stand_ins(self.topology.declared.exchanges.len()));
        for entry in mem::take(&mut self.topology.declared.exchanges) {
            let vhost = self.vhost_for(&entry.origin, entry.vhost_name());
            if self.topology.vhosts[vhost].exchanges.contains_key(entry.name.as_str()) {
                // A built-in exchange stays as it is, whatever a file says.
                self.topology.declared.exchanges.push(entry);
            } else {
                let position = self.add_exchange(vhost, entry, Presence::Declared).0 as usize;
                stretch(&mut self.topology.vhosts[vhost].declared_exchanges, position);
            }
        }
    }

    /// Adds the vhosts that only a policy, a parameter or a binding names.
    fn add_used_vhosts(&mut self, id: ClusterId) {
        let cluster = &self.topology.clusters[id];
        let Definitions { policies, parameters, bindings, .. } = &self.topology.declared;
        let mut used = BTreeSet::new();
        used.extend(cluster.own(policies).iter().map(model::Policy::vhost_name));
        used.extend(cluster.own(parameters).iter().map(model::Parameter::vhost_name));
        used.extend(cluster.own(bindings).chunk_by(|a, b| a.vhost == b.vhost).map(|run| run[0].vhost_name()));
        if used.is_empty() && cluster.vhost_ids.is_empty() {
            used.insert(DEFAULT_VHOST);
        }
        for name in Vec::from_iter(used.into_iter().map(String::from)) {
            self.vhost(id, &name);
        }
    }
}

/// Room for so many declared objects and a few others, so that adding one does not copy them all.
pub(super) fn with_stand_ins(declared: usize) -> usize {
    declared + declared / 8
}

/// Makes a run of positions end with this one.
fn stretch(run: &mut Range<usize>, position: usize) {
    if run.start == run.end {
        run.start = position;
    }
    run.end = position + 1;
}
