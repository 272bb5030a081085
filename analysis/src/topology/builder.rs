//! A topology under construction: it adds objects, and stands in for those that are only named.

use std::collections::BTreeMap;
use std::sync::Arc;

use lagomorph_core::Version;
use lagomorph_core::model::{ClusterName, Definitions, ExchangeDefinition, ExchangeType, Origin, QueueDefinition};
use lagomorph_core::rules::{Choice, NEWEST_TESTED, QueueKind, built_in};

use super::Topology;
use super::cluster::{Cluster, ClusterId};
use super::objects::{Behaviour, Exchange, ExchangeId, ExchangeKind, Presence, Queue, QueueId, Vhost, VhostId};
use crate::facts::{Form, Reading};
use crate::kept_source::KeptSource;
use crate::packed::PackedBindings;
use crate::text::Map;

pub(super) struct Builder {
    pub topology: Topology,
    /// For each cluster, the bindings that are not among the entries.
    pub packed: Vec<PackedBindings>,
    /// Stands in until policies are chosen, and stays for objects that do not exist.
    no_policy: Arc<Choice>,
}

/// What a cluster is built from.
pub(super) struct Member {
    pub name: Option<ClusterName>,
    pub hosts: Vec<String>,
    pub rules_version: Version,
    pub reading: Reading,
    /// The bindings that the reading lacks.
    pub packed: PackedBindings,
}

impl Member {
    /// A cluster by itself, on the version that its sources state.
    pub fn of(reading: Reading) -> Self {
        let stated = reading.definitions.rabbit_version.as_ref().and_then(|version| version.parse().ok());
        let rules_version = stated.unwrap_or(NEWEST_TESTED);
        Self { name: None, hosts: Vec::new(), rules_version, reading, packed: PackedBindings::default() }
    }
}

impl Builder {
    /// There is at least one member, and they are in name order.
    pub fn new(members: Vec<Member>, sources: Vec<KeptSource>) -> Self {
        let mut declared: Option<Definitions> = None;
        let mut clusters = Vec::new();
        let mut all_packed = Vec::new();
        for (id, Member { name, hosts, rules_version, reading, packed }) in members.into_iter().enumerate() {
            all_packed.push(packed);
            let Reading { mut definitions, facts } = reading;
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
        let bindings = declared.bindings.len() + all_packed.iter().map(PackedBindings::len).sum::<usize>();
        let topology = Topology {
            gaps: clusters.iter().flat_map(|cluster| cluster.facts.gaps.clone()).collect(),
            clusters,
            focus: None,
            vhosts: Vec::new(),
            exchanges: Vec::new(),
            queues: Vec::new(),
            bindings: Vec::with_capacity(bindings),
            shovels: Vec::new(),
            refused_links: Vec::new(),
            federation: Default::default(),
            declared,
            sources,
        };
        Self { topology, packed: all_packed, no_policy: Arc::new(Choice::certain(None)) }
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

    pub fn add_queue(&mut self, vhost: VhostId, mut entry: QueueDefinition, presence: Presence) -> QueueId {
        let id = QueueId(self.topology.queues.len() as u32);
        let own_vhost = &mut self.topology.vhosts[vhost];
        entry.vhost.get_or_insert_with(|| own_vhost.name.to_string());
        let cluster = &mut self.topology.clusters[own_vhost.cluster];
        cluster.queues.push(id);
        entry.origin.cluster = entry.origin.cluster.or_else(|| cluster.name.clone());
        let is_private = matches!(presence, Presence::Private(_));
        // A declared queue is in the map already.
        if !is_private && presence != Presence::Declared {
            own_vhost.queues.insert(entry.name.as_str().into(), id);
        }
        // `rabbitmqctl` exports the type that a queue really has beside its arguments.
        let exported_type = entry.extra.text("type").filter(|_| cluster.facts.form == Form::CtlExport);
        let kind = match exported_type {
            _ if is_private => QueueKind::Classic,
            Some(named) if !entry.arguments.contains_key("x-queue-type") => QueueKind::named(named),
            _ => QueueKind::on_declaring(&entry, own_vhost.default_queue_kind),
        };
        self.topology.queues.push(Queue {
            entry,
            vhost,
            presence,
            kind,
            policy: self.no_policy.clone(),
            operator_policy: self.no_policy.clone(),
            behaviour: Behaviour::plain(),
            expires_first: false,
            inbound: Default::default(),
            shovels: Vec::new(),
            is_named: false,
            is_fed_from_outside: false,
            feeds_federation: false,
            is_drained_by_link: false,
            replicas: None,
        });
        id
    }
}
