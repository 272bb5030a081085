//! A topology under construction: it adds objects, and stands in for those that are only named.

use std::collections::BTreeMap;
use std::sync::Arc;

use lagomorph_core::Version;
use lagomorph_core::model::{ClusterName, Definitions, ExchangeDefinition, ExchangeType, Origin, QueueDefinition};
use lagomorph_core::rules::{Choice, NEWEST_TESTED, QueueKind, built_in};

use super::Topology;
use super::choosing::{Choosers, QueuePolicies};
use super::cluster::{Cluster, ClusterId};
use super::objects::{Behaviour, Exchange, ExchangeId, ExchangeKind, Presence, Queue, QueueId, Vhost, VhostId};
use crate::facts::{Contents, Form, Reading};
use crate::kept_source::KeptSource;
use crate::packed::PackedBindings;
use crate::text::Map;

pub(super) struct Builder {
    pub topology: Topology,
    /// For each cluster, the bindings that are not among the entries.
    pub packed: Vec<PackedBindings>,
    pub choosers: Choosers,
    /// Stands in until policies are chosen, and stays for objects that do not exist.
    no_policy: Arc<Choice>,
}

/// What a cluster is built from.
pub(super) struct Member {
    pub name: Option<ClusterName>,
    pub hosts: Vec<String>,
    pub rules_version: Version,
    pub contents: Contents,
}

impl Member {
    /// A cluster by itself, on the version that its sources state.
    pub fn of(contents: Contents) -> Self {
        let stated = contents.reading.definitions.rabbit_version.as_ref().and_then(|version| version.parse().ok());
        let rules_version = stated.unwrap_or(NEWEST_TESTED);
        Self { name: None, hosts: Vec::new(), rules_version, contents }
    }
}

impl Builder {
    /// There is at least one member, and they are in name order.
    pub fn new(members: Vec<Member>, sources: Vec<KeptSource>) -> Self {
        let mut declared: Option<Definitions> = None;
        let mut clusters = Vec::new();
        let mut all_packed = Vec::new();
        for (id, Member { name, hosts, rules_version, contents }) in members.into_iter().enumerate() {
            let Contents { reading: Reading { mut definitions, facts }, packed } = contents;
            all_packed.push(packed);
            clusters.push(Cluster {
                id,
                name,
                hosts,
                stated_version: definitions.rabbit_version.take(),
                rules_version,
                facts,
                vhost_ids: BTreeMap::new(),
                exchanges: Vec::new(),
                queues: Vec::new(),
                bindings: Vec::new(),
            });
            match &mut declared {
                Some(earlier) => earlier.append(definitions),
                None => declared = Some(definitions),
            }
        }
        let declared = declared.unwrap_or_default();
        let topology = Topology {
            gaps: clusters.iter().flat_map(|cluster| cluster.facts.gaps.clone()).collect(),
            clusters,
            focus: None,
            vhosts: Vec::new(),
            exchanges: Vec::new(),
            queues: Vec::new(),
            bindings: Vec::new(),
            shovels: Vec::new(),
            refused_links: Vec::new(),
            federation: Default::default(),
            declared,
            sources,
        };
        Self { topology, packed: all_packed, choosers: Choosers::default(), no_policy: Arc::new(Choice::certain(None)) }
    }

    /// The vhost of this name in the cluster of an entry.
    pub fn vhost_for(&mut self, origin: &Origin, name: &str) -> VhostId {
        self.vhost(self.topology.owner(origin).id, name)
    }

    /// The vhost of this name, which is added with its built-in exchanges if it is new.
    pub fn vhost(&mut self, cluster: ClusterId, name: &str) -> VhostId {
        let topology = &mut self.topology;
        let cluster = &mut topology.clusters[cluster];
        if let Some(&id) = cluster.vhost_ids.get(name) {
            return id;
        }
        let id = topology.vhosts.len();
        cluster.vhost_ids.insert(name.into(), id);
        topology.vhosts.push(Vhost {
            cluster: cluster.id,
            name: name.into(),
            declared: false,
            partly_unseen: ["queues", "exchanges", "bindings"]
                .iter()
                .any(|section| cluster.gap(section, Some(name)).is_some()),
            default_queue_kind: QueueKind::Classic,
            default_exchange: ExchangeId(topology.exchanges.len() as u32),
            exchanges: Map::default(),
            queues: Map::default(),
            declared_queues: 0..0,
            declared_exchanges: 0..0,
        });
        for name in built_in::EXCHANGES {
            self.exchange(id, name);
        }
        id
    }

    /// The exchange of this name, or a stand-in for it.
    pub fn exchange(&mut self, vhost: VhostId, name: &str) -> ExchangeId {
        if let Some(&id) = self.topology.vhosts[vhost].exchanges.get(name) {
            return id;
        }
        match built_in::exchange(name) {
            Some(entry) => self.add_exchange(vhost, entry, Presence::BuiltIn),
            None => {
                let stand_in = ExchangeDefinition::new(name, ExchangeType::Other(String::new()));
                self.add_exchange(vhost, stand_in, self.absence(vhost))
            }
        }
    }

    /// The queue of this name, or a stand-in for it.
    pub fn queue(&mut self, vhost: VhostId, name: &str) -> QueueId {
        match self.topology.vhosts[vhost].queues.get(name) {
            Some(&id) => id,
            None => self.add_queue(vhost, QueueDefinition::new(name), self.absence(vhost)),
        }
    }

    fn absence(&self, vhost: VhostId) -> Presence {
        let Vhost { partly_unseen, .. } = &self.topology.vhosts[vhost];
        let lacks = |section| self.topology.gap_in(section, vhost).is_some();
        let lacks_only_bindings = *partly_unseen && lacks("bindings") && !lacks("queues") && !lacks("exchanges");
        let may_exist =
            (*partly_unseen && !lacks_only_bindings) || self.topology.cluster_of(vhost).facts.form == Form::CtlExport;
        if may_exist { Presence::Unseen } else { Presence::Missing }
    }

    pub fn add_exchange(&mut self, vhost: VhostId, mut entry: ExchangeDefinition, presence: Presence) -> ExchangeId {
        let id = ExchangeId(self.topology.exchanges.len() as u32);
        let own_vhost = &mut self.topology.vhosts[vhost];
        let cluster = &mut self.topology.clusters[own_vhost.cluster];
        cluster.exchanges.push(id);
        entry.origin.cluster = entry.origin.cluster.or_else(|| cluster.name.clone());
        own_vhost.exchanges.insert(entry.name.as_str().into(), id);
        entry.vhost.get_or_insert_with(|| own_vhost.name.to_string());
        self.topology.exchanges.push(Exchange {
            kind: ExchangeKind::of(&entry),
            // The broker itself publishes to its internal exchanges.
            is_fed_from_outside: presence == Presence::BuiltIn && entry.internal,
            entry,
            vhost,
            presence,
            policy: self.no_policy.clone(),
            alternate: None,
            alternate_is_unknown: false,
            bindings: Vec::new(),
            dangling: Vec::new(),
            dead_letters_from: Vec::new(),
            is_fed: false,
            feeds_federation: false,
        });
        id
    }

    /// Adds a queue that nobody has declared.
    pub fn add_queue(&mut self, vhost: VhostId, mut entry: QueueDefinition, presence: Presence) -> QueueId {
        let id = QueueId(self.topology.queues.len() as u32);
        let own_vhost = &mut self.topology.vhosts[vhost];
        entry.vhost.get_or_insert_with(|| own_vhost.name.to_string());
        let cluster = &mut self.topology.clusters[own_vhost.cluster];
        cluster.queues.push(id);
        entry.origin.cluster = entry.origin.cluster.or_else(|| cluster.name.clone());
        let kind = if let Presence::Private(_) = presence {
            QueueKind::Classic
        } else {
            own_vhost.queues.insert(entry.name.as_str().into(), id);
            self.topology.kind_of(&entry, vhost)
        };
        let no_policy = || self.no_policy.clone();
        let policies = QueuePolicies { kind, policy: no_policy(), operator_policy: no_policy(), replicas: None };
        self.topology.queues.push(Queue::new(entry, vhost, presence, policies));
        id
    }
}

impl Topology {
    /// The type of a queue, as far as its entry tells.
    pub(super) fn kind_of(&self, entry: &QueueDefinition, vhost: VhostId) -> QueueKind {
        // `rabbitmqctl` exports the type that a queue really has beside its arguments.
        let exported_type = entry.extra.text("type").filter(|_| self.cluster_of(vhost).facts.form == Form::CtlExport);
        match exported_type {
            Some(named) if !entry.arguments.contains_key("x-queue-type") => QueueKind::named(named),
            _ => QueueKind::on_declaring(entry, self.vhosts[vhost].default_queue_kind),
        }
    }
}

impl Queue {
    /// A queue that no route touches yet, and whose settings are still to be applied.
    pub(super) fn new(entry: QueueDefinition, vhost: VhostId, presence: Presence, policies: QueuePolicies) -> Self {
        let QueuePolicies { kind, policy, operator_policy, replicas } = policies;
        Self {
            entry,
            vhost,
            presence,
            kind,
            policy,
            operator_policy,
            behaviour: Behaviour::plain(),
            expires_first: false,
            inbound: Default::default(),
            shovels: Vec::new(),
            is_named: false,
            is_fed_from_outside: false,
            feeds_federation: false,
            is_drained_by_link: false,
            replicas,
        }
    }
}
