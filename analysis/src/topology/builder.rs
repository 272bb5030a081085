//! A topology under construction: it adds objects, and stands in for those that are only named.

use std::collections::BTreeMap;
use std::sync::Arc;

use lagomorph_core::Version;
use lagomorph_core::model::{ExchangeDefinition, ExchangeType, QueueDefinition};
use lagomorph_core::rules::{Choice, QueueKind, built_in};

use super::Topology;
use super::objects::{Behaviour, Exchange, ExchangeId, ExchangeKind, Presence, Queue, QueueId, Vhost, VhostId};
use crate::facts::{Form, Reading};
use crate::source::Source;
use crate::text::Map;

pub(super) struct Builder {
    pub topology: Topology,
    /// Stands in until policies are chosen, and stays for objects that do not exist.
    no_policy: Arc<Choice>,
}

impl Builder {
    pub fn new(rules_version: Version, Reading { definitions, facts }: Reading, sources: Vec<Source>) -> Self {
        let topology = Topology {
            rules_version,
            vhosts: Vec::new(),
            vhost_ids: BTreeMap::new(),
            exchanges: Vec::new(),
            queues: Vec::new(),
            bindings: Vec::with_capacity(definitions.bindings.len()),
            shovels: Vec::new(),
            federation: Default::default(),
            declared: definitions,
            facts,
            sources,
        };
        Self { topology, no_policy: Arc::new(Choice::certain(None)) }
    }

    /// The vhost of this name, which is added with its built-in exchanges if it is new.
    pub fn vhost(&mut self, name: &str) -> VhostId {
        let topology = &mut self.topology;
        if let Some(&id) = topology.vhost_ids.get(name) {
            return id;
        }
        let id = topology.vhosts.len();
        topology.vhost_ids.insert(name.into(), id);
        topology.vhosts.push(Vhost {
            name: name.into(),
            declared: false,
            partly_unseen: ["queues", "exchanges", "bindings"]
                .iter()
                .any(|section| topology.gap(section, Some(name)).is_some()),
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
        let Vhost { name, partly_unseen, .. } = &self.topology.vhosts[vhost];
        let lacks = |section| self.topology.gap(section, Some(name)).is_some();
        let lacks_only_bindings = *partly_unseen && lacks("bindings") && !lacks("queues") && !lacks("exchanges");
        let may_exist = (*partly_unseen && !lacks_only_bindings) || self.topology.facts.form == Form::CtlExport;
        if may_exist { Presence::Unseen } else { Presence::Missing }
    }

    pub fn add_exchange(&mut self, vhost: VhostId, mut entry: ExchangeDefinition, presence: Presence) -> ExchangeId {
        let id = ExchangeId(self.topology.exchanges.len() as u32);
        let own_vhost = &mut self.topology.vhosts[vhost];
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
        let is_private = matches!(presence, Presence::Private(_));
        // A declared queue is in the map already.
        if !is_private && presence != Presence::Declared {
            own_vhost.queues.insert(entry.name.as_str().into(), id);
        }
        // `rabbitmqctl` exports the type that a queue really has beside its arguments.
        let exported_type = entry.extra.text("type").filter(|_| self.topology.facts.form == Form::CtlExport);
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
