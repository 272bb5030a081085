//! Connects shovels to the objects at their local ends.

use lagomorph_core::model::{Fields, Parameter, QueueDefinition};
use lagomorph_core::rules::shovel::{ShovelEnd, Side};

use super::builder::Builder;
use super::endpoint::{Endpoint, NamedVhost};
use super::objects::{Binding, Node, Presence, QueueId, ShovelId, VhostId};
use super::shovel::{Destination, Shovel};
use crate::text::Name;

/// Stands for the name that the broker generates for a shovel's private queue.
pub(crate) const PRIVATE_QUEUE: &str = "amq.gen-…";

impl Builder {
    pub(super) fn add_shovels(&mut self) {
        let parameters = self.topology.declared.parameters.iter();
        let entries: Vec<Parameter> =
            parameters.filter(|entry| entry.is_shovel() && entry.value.is_object()).cloned().collect();
        for (id, entry) in (0..).map(ShovelId).zip(entries) {
            let shovel = self.connect(id, entry);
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
            destination: Destination::OverAmqp10,
            missing_vhosts: Vec::new(),
        };
        if let Endpoint::Local(named) = shovel.ends[Side::Source as usize].clone() {
            match self.vhost_of_end(&named) {
                Some(vhost) => self.connect_source(&mut shovel, id, vhost),
                None => shovel.missing_vhosts.push((Side::Source, named)),
            }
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
        } else if let Some(name) = end.exchange().filter(|name| !name.is_empty()) {
            let queue = self.add_queue(vhost, QueueDefinition::new(PRIVATE_QUEUE), Presence::Private(id));
            let source = self.exchange(vhost, name);
            self.topology.bindings.push(Binding {
                source,
                destination: Node::Queue(queue),
                key: end.exchange_key().unwrap_or(PRIVATE_QUEUE).into(),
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
        let key = end.exchange_key().map(Name::from);
        let destination = if let Some(name) = end.queue() {
            let queue = self.shovel_queue(end, id, vhost, &name);
            self.topology[queue].is_named = true;
            self.topology[queue].is_fed_from_outside |= is_from_outside;
            Destination::Queue(queue)
        } else if let Some(name) = end.exchange() {
            let exchange = self.exchange(vhost, name);
            self.topology[exchange].is_fed |= !is_from_outside;
            self.topology[exchange].is_fed_from_outside |= is_from_outside;
            Destination::Exchange(exchange, key)
        } else {
            Destination::Original(vhost, key)
        };
        if Side::BOTH.into_iter().any(|side| shovel.end(side).is_amqp10()) {
            Destination::OverAmqp10
        } else {
            destination
        }
    }

    /// A shovel declares the queues that it misses.
    fn shovel_queue(&mut self, end: ShovelEnd<'_>, id: ShovelId, vhost: VhostId, name: &str) -> QueueId {
        let known = &self.topology.vhosts[vhost];
        match end.declared_queue() {
            Some(entry) if !known.queues.contains_key(name) && !known.partly_unseen => {
                self.add_queue(vhost, entry, Presence::MadeByShovel(id))
            }
            _ => self.queue(vhost, name),
        }
    }
}
