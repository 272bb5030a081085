//! Connects shovels to the objects at their local ends.

use lagomorph_core::model::{Fields, Parameter, QueueDefinition};
use lagomorph_core::rules::amqp10::{Conversion, Target};
use lagomorph_core::rules::shovel::{ShovelEnd, Side};

use super::admission::Admission;
use super::builder::Builder;
use super::endpoint::{Endpoint, NamedVhost, Unresolved};
use super::objects::{Binding, Node, Presence, QueueId, ShovelId, VhostId};
use super::shovel::{Destination, Shovel};
use crate::text::Name;

/// Stands for the name that the broker generates for a shovel's private queue.
pub(crate) const PRIVATE_QUEUE: &str = "amq.gen-…";

/// The exchange at an end, by its settings or by its AMQP 1.0 address.
struct ExchangeAt {
    name: Name,
    key: Option<Name>,
}

impl ExchangeAt {
    fn of(end: ShovelEnd<'_>) -> Option<Self> {
        match end.address().map(|address| address.target) {
            Some(Target::Exchange { name, key }) => Some(Self { name: name.into(), key: Some(key.into()) }),
            _ => Some(Self { name: end.exchange()?.into(), key: end.exchange_key().map(Name::from) }),
        }
    }
}

impl Builder {
    pub(super) fn add_shovels(&mut self) {
        let parameters = self.topology.declared.parameters.iter();
        let entries: Vec<Parameter> =
            parameters.filter(|entry| entry.is_shovel() && entry.value.is_object()).cloned().collect();
        let mut admission = Admission::default();
        for (id, entry) in (0..).map(ShovelId).zip(entries) {
            let mut shovel = self.connect(id, entry);
            for side in Side::BOTH {
                let refusal = admission.of_shovel(&self.topology, &shovel, side);
                shovel.is_refused |= refusal.is_some();
                self.topology.refused_links.extend(refusal);
            }
            self.topology.shovels.push(shovel);
        }
    }

    fn connect(&mut self, id: ShovelId, entry: Parameter) -> Shovel {
        let ends = Side::BOTH.map(|side| Endpoint::of_shovel(&entry, side, &self.topology));
        let destination_queue = ShovelEnd::of(&entry, Side::Destination).queue().map(Name::from);
        let mut shovel = Shovel {
            entry,
            destination_queue,
            ends,
            queue: None,
            source_exchange: None,
            // This stands in until the source is connected.
            destination: Destination::Unresolved(Unresolved::NoUri),
            conversion: Conversion::Whole,
            depends_on_headers: false,
            is_refused: false,
            missing_vhosts: Vec::new(),
        };
        shovel.conversion = self.topology.conversion_of(&shovel);
        if let Some(fault) = self.topology.amqp10_fault(&shovel, Side::Source) {
            return Shovel { destination: Destination::Unusable(fault), ..shovel };
        }
        if let Endpoint::Local(named) = shovel.ends[Side::Source as usize].clone() {
            match self.vhost_of_end(&named) {
                Some(vhost) => self.connect_source(&mut shovel, id, vhost),
                None => shovel.missing_vhosts.push((Side::Source, named)),
            }
        }
        if let Some(fault) = self.topology.amqp10_fault(&shovel, Side::Destination) {
            return Shovel { destination: Destination::Unusable(fault), ..shovel };
        }
        shovel.destination = match shovel.ends[Side::Destination as usize].clone() {
            Endpoint::Unconfirmed(elsewhere) => Destination::Elsewhere(elsewhere),
            Endpoint::Unresolved(why) => Destination::Unresolved(why),
            Endpoint::Local(named) => match self.vhost_of_end(&named) {
                Some(vhost) => self.connect_destination(&shovel, id, vhost),
                None => {
                    shovel.missing_vhosts.push((Side::Destination, named.clone()));
                    Destination::MissingVhost(named)
                }
            },
        };
        shovel
    }

    /// `None` if the sources show that there is no such vhost. One that they may not show is added as unseen.
    pub(super) fn vhost_of_end(&mut self, named: &NamedVhost) -> Option<VhostId> {
        if let Some(id) = self.topology.vhost_at(named) {
            return Some(id);
        }
        let cluster = &self.topology.clusters[named.cluster];
        let declared = cluster.own(&self.topology.declared.vhosts);
        let lists_all = !cluster.facts.per_vhost && !declared.is_empty() && cluster.gap("vhosts", None).is_none();
        // Resources are applied one by one, to a broker that may have any vhost.
        let lists_all = lists_all && cluster.facts.anchors.is_empty();
        // A person's file may count on the vhost that a new broker has.
        if lists_all && (named.name != "/" || cluster.is_from_broker()) {
            return None;
        }
        let id = self.vhost(named.cluster, &named.name);
        self.topology.vhosts[id].partly_unseen = true;
        Some(id)
    }

    fn connect_source(&mut self, shovel: &mut Shovel, id: ShovelId, vhost: VhostId) {
        let end = ShovelEnd::of(&shovel.entry, Side::Source);
        let queue = if let Some(name) = end.queue() {
            self.shovel_queue(end, id, vhost, &name)
        } else if let Some(ExchangeAt { name, key }) = ExchangeAt::of(end).filter(|at| !at.name.is_empty()) {
            let queue = self.add_queue(vhost, QueueDefinition::new(PRIVATE_QUEUE), Presence::Private(id));
            let source = self.exchange(vhost, &name);
            self.topology.bindings.push(Binding {
                source,
                destination: Node::Queue(queue),
                key: key.unwrap_or(PRIVATE_QUEUE.into()),
                arguments: Fields::default(),
                place: shovel.entry.origin.place,
            });
            shovel.source_exchange = Some(source);
            queue
        } else {
            return;
        };
        shovel.queue = Some(queue);
        self.topology[queue].shovels.push(id);
    }

    fn connect_destination(&mut self, shovel: &Shovel, id: ShovelId, vhost: VhostId) -> Destination {
        let end = shovel.end(Side::Destination);
        let is_from_outside = shovel.queue.is_none();
        let has_key = end.exchange().is_some() && end.exchange_key().is_some();
        if shovel.end(Side::Source).is_amqp10() && end.is_local() && !has_key {
            return Destination::Keyless;
        }
        if let Some(name) = end.queue() {
            let queue = self.shovel_queue(end, id, vhost, &name);
            self.topology[queue].is_named = true;
            self.topology[queue].is_fed_from_outside |= is_from_outside;
            Destination::Queue(queue)
        } else if let Some(ExchangeAt { name, key }) = ExchangeAt::of(end) {
            let exchange = self.exchange(vhost, &name);
            self.topology[exchange].is_fed |= !is_from_outside;
            self.topology[exchange].is_fed_from_outside |= is_from_outside;
            Destination::Exchange(exchange, key)
        } else {
            Destination::Original(vhost, end.exchange_key().map(Name::from))
        }
    }

    /// A shovel declares the queues that it misses.
    fn shovel_queue(&mut self, end: ShovelEnd<'_>, id: ShovelId, vhost: VhostId, name: &str) -> QueueId {
        let known = &self.topology.vhosts[vhost];
        let declared_by_address = match end.address().map(|address| address.target) {
            Some(Target::Queue { name, is_declared: true }) => Some(QueueDefinition::new(name)),
            _ => None,
        };
        match end.declared_queue().or(declared_by_address) {
            Some(entry) if !known.queues.contains_key(name) && !known.partly_unseen => {
                self.add_queue(vhost, entry, Presence::MadeByShovel(id))
            }
            _ => self.queue(vhost, name),
        }
    }
}
