//! Turns the model into objects that refer to each other.

use std::collections::BTreeSet;
use std::mem;

use lagomorph_core::Version;
use lagomorph_core::model::{self, AppliedPolicy, DEFAULT_VHOST, Definitions};
use lagomorph_core::rules::{QueueKind, share_rules};

use super::Topology;
use super::builder::{Builder, Member};
use super::cluster::ClusterId;
use super::objects::{Binding, BindingId, ExchangeId, Node, Presence, QueueId, Vhost};
use crate::facts::Reading;
use crate::source::Source;
use crate::text::Name;
use crate::threads::Threads;

impl Topology {
    /// Every object of the reading must name its vhost, and be there only once.
    pub(crate) fn build(reading: Reading, sources: Vec<Source>) -> Self {
        Self::build_of(vec![Member::of(reading)], sources)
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
            members.push(Member { name: cluster.name.clone(), hosts: cluster.hosts.clone(), rules_version, reading });
        }
        Some(Self { focus: self.focus, ..Self::build_of(members, self.sources.clone()) })
    }

    /// How many threads are worth starting for work on all of it.
    pub(crate) fn threads(&self) -> Threads {
        Threads::for_objects(self.queues.len() + self.bindings.len())
    }

    pub(super) fn build_of(mut members: Vec<Member>, sources: Vec<Source>) -> Self {
        for Member { reading, .. } in &mut members {
            unwrap_operator_policies(&mut reading.definitions);
            sort(&mut reading.definitions);
        }
        let mut builder = Builder::new(members, sources);
        builder.add_vhosts();
        builder.add_exchanges();
        builder.number_queues();
        builder.add_bindings_of_declared_objects();
        builder.add_queues();
        for cluster in 0..builder.topology.clusters.len() {
            builder.add_used_vhosts(cluster);
        }
        builder.add_shovels();
        builder.add_other_bindings();
        // Settings do not depend on bindings, so those can be sorted meanwhile.
        let threads = builder.topology.threads();
        let mut bindings = mem::take(&mut builder.topology.bindings);
        let work_out_settings = || {
            builder.choose_policies();
            builder.apply_settings();
        };
        threads.join(work_out_settings, || sort_bindings(&mut bindings));
        builder.index_bindings(bindings);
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
    definitions.exchanges.sort_unstable_by(|a, b| (&a.vhost, &a.name).cmp(&(&b.vhost, &b.name)));
    definitions.queues.sort_unstable_by(|a, b| (&a.vhost, &a.name).cmp(&(&b.vhost, &b.name)));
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

    fn add_exchanges(&mut self) {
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

    /// Gives each declared queue its id, which is the position of its entry.
    fn number_queues(&mut self) {
        let entries = mem::take(&mut self.topology.declared.queues);
        let mut first = 0;
        for run in entries.chunk_by(|a, b| a.vhost == b.vhost && a.origin == b.origin) {
            let id = self.vhost_for(&run[0].origin, run[0].vhost_name());
            let vhost = &mut self.topology.vhosts[id];
            vhost.declared_queues = first..first + run.len();
            let names = run.iter().map(|entry| Name::from(&entry.name));
            vhost.queues.extend(names.zip((first as u32..).map(QueueId)));
            first += run.len();
        }
        self.topology.declared.queues = entries;
    }

    /// The entries of bindings take more memory than anything else, so most of them go before the queues take theirs.
    fn add_bindings_of_declared_objects(&mut self) {
        let topology = &mut self.topology;
        let mut vhost: Option<&Vhost> = None;
        for entry in mem::take(&mut topology.declared.bindings) {
            // Entries come in long runs of one vhost, so most need no lookup.
            if vhost.is_none_or(|vhost| {
                vhost.name != entry.vhost_name() || topology.clusters[vhost.cluster].name != entry.origin.cluster
            }) {
                vhost = topology.owner(&entry.origin).vhost_ids.get(entry.vhost_name()).map(|&id| &topology.vhosts[id]);
            }
            match vhost.and_then(|vhost| known_ends(vhost, &entry)) {
                Some((source, destination)) => topology.bindings.push(binding(source, destination, entry)),
                None => topology.declared.bindings.push(entry),
            }
        }
    }

    fn add_queues(&mut self) {
        let entries = mem::take(&mut self.topology.declared.queues);
        self.topology.queues.reserve_exact(entries.len());
        for entry in entries {
            let vhost = self.vhost_for(&entry.origin, entry.vhost_name());
            self.add_queue(vhost, entry, Presence::Declared);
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

    /// Adds the bindings that are left, with a stand-in for each end that nothing makes.
    fn add_other_bindings(&mut self) {
        for entry in mem::take(&mut self.topology.declared.bindings) {
            if names_default_exchange(&entry) {
                self.topology.declared.bindings.push(entry);
                continue;
            }
            let vhost = self.vhost_for(&entry.origin, entry.vhost_name());
            let source = self.exchange(vhost, &entry.source);
            let destination = if entry.is_to_queue() {
                Node::Queue(self.queue(vhost, &entry.destination))
            } else {
                Node::Exchange(self.exchange(vhost, &entry.destination))
            };
            self.topology.bindings.push(binding(source, destination, entry));
        }
    }

    /// Lists each binding in its cluster, and at both its ends.
    fn index_bindings(&mut self, bindings: Vec<Binding>) {
        let topology = &mut self.topology;
        let mut first = 0;
        for run in bindings.chunk_by(|a, b| a.source == b.source) {
            let cluster = topology.vhosts[topology[run[0].source].vhost].cluster;
            let own = &mut topology.clusters[cluster].bindings;
            let start = own.pop_if(|last| last.end == first).map_or(first, |last| last.start);
            first += run.len();
            own.push(start..first);
        }
        topology.bindings = bindings;
        for id in (0..topology.bindings.len() as u32).map(BindingId) {
            let Binding { source, destination, .. } = topology[id];
            if [Node::Exchange(source), destination].iter().any(|end| topology.presence(*end) == Presence::Missing) {
                topology[source].dangling.push(id);
            } else {
                topology[source].bindings.push(id);
            }
            match destination {
                Node::Queue(queue) => topology[queue].inbound.push(id),
                Node::Exchange(exchange) => topology[exchange].is_fed |= exchange != source,
            }
        }
    }
}

/// Sorts bindings by their ends, and drops those that are repeated.
fn sort_bindings(bindings: &mut Vec<Binding>) {
    // Sorting by the ends alone compares only numbers, and leaves few bindings to compare by their text.
    let ends = |binding: &Binding| (binding.source, binding.destination);
    bindings.sort_unstable_by_key(ends);
    for parallel in bindings.chunk_by_mut(|a, b| ends(a) == ends(b)) {
        parallel.sort_unstable_by(|a, b| (&a.key, &a.arguments, a.place).cmp(&(&b.key, &b.arguments, b.place)));
    }
    bindings.dedup_by(|a, b| ends(a) == ends(b) && a.key == b.key && a.arguments == b.arguments);
}

/// The default exchange takes no bindings, from either side.
fn names_default_exchange(entry: &model::Binding) -> bool {
    entry.source.is_empty() || (!entry.is_to_queue() && entry.destination.is_empty())
}

/// The source and the destination of a binding, if the vhost has both and they can be bound.
fn known_ends(vhost: &Vhost, entry: &model::Binding) -> Option<(ExchangeId, Node)> {
    if names_default_exchange(entry) {
        return None;
    }
    let destination = if entry.is_to_queue() {
        Node::Queue(*vhost.queues.get(&*entry.destination)?)
    } else {
        Node::Exchange(*vhost.exchanges.get(&*entry.destination)?)
    };
    Some((*vhost.exchanges.get(&*entry.source)?, destination))
}

fn binding(source: ExchangeId, destination: Node, entry: model::Binding) -> Binding {
    let key = Name::from(&entry.routing_key);
    Binding { source, destination, key, arguments: entry.arguments, place: entry.origin.place }
}

/// Makes a run of positions end with this one.
fn stretch(run: &mut std::ops::Range<usize>, position: usize) {
    if run.start == run.end {
        run.start = position;
    }
    run.end = position + 1;
}
