//! Applies the broker's rules for AMQP 1.0 to a shovel, whose ends may be on other versions than it is.

use lagomorph_core::Version;
use lagomorph_core::rules::amqp10::{Conversion, Fault, Target, has_plugin};
use lagomorph_core::rules::shovel::Side;

use super::Topology;
use super::endpoint::Endpoint;
use super::objects::ExchangeKind;
use super::shovel::Shovel;
use crate::text::{Set, is_placeholder};

impl Topology {
    /// That of the broker at an end, if the end speaks AMQP 1.0 and is in this topology.
    fn amqp10_version(&self, shovel: &Shovel, side: Side) -> Option<Version> {
        let Endpoint::Local(named) = &shovel.ends[side as usize] else { return None };
        shovel.end(side).is_amqp10().then(|| self.clusters[named.cluster].rules_version)
    }

    pub(super) fn conversion_of(&self, shovel: &Shovel) -> Conversion {
        let [source, destination] = Side::BOTH.map(|side| self.amqp10_version(shovel, side));
        Conversion::of(self.owner(&shovel.entry.origin).rules_version, source, destination)
    }

    /// Why one end cannot work, where AMQP 1.0 is the reason.
    pub(super) fn amqp10_fault(&self, shovel: &Shovel, side: Side) -> Option<Fault> {
        let end = shovel.end(side);
        if side == Side::Destination && shovel.end(Side::Source).is_amqp10() && end.protocol() == "amqp091" {
            let has_key = end.queue().is_some() || (end.exchange().is_some() && end.exchange_key().is_some());
            return (!has_key).then_some(Fault::NoKey);
        }
        let version = self.amqp10_version(shovel, side)?;
        if end.setting("address").as_str().is_some_and(is_placeholder) {
            return None;
        }
        let Some(address) = end.address() else { return Some(Fault::NoSuchAddress) };
        if let Target::Queue { name, is_declared: true } = &address.target
            && let Endpoint::Local(named) = &shovel.ends[side as usize]
            && let Some(queue) = self.vhost_at(named).and_then(|vhost| self.queue_in(vhost, name))
            && has_plugin(version)
            && self[queue].arguments().any(|(name, value)| name != "x-queue-type" || value != "classic")
        {
            return Some(Fault::QueueHasArguments);
        }
        match side {
            Side::Source => address.fault_as_source(version),
            Side::Destination => address.fault_as_destination(version),
        }
    }

    /// Notes the shovels that sets of keys cannot be followed through. The routes must be complete.
    pub(super) fn mark_shovels_that_depend_on_headers(&mut self) {
        if self.shovels.iter().all(|shovel| shovel.conversion == Conversion::Whole) {
            return;
        }
        let reads_headers = self.exchanges().any(|own| own.kind == ExchangeKind::Headers && !own.bindings.is_empty());
        let dying = self.queues().filter(|queue| queue.behaviour.dead_letter.is_some());
        let vhosts_with_dead_letters: Set<_> = dying.map(|queue| queue.vhost).collect();
        for shovel in &mut self.shovels {
            let source = shovel.queue.map(|queue| self.queues[queue.0 as usize].vhost);
            let may_get_dead_letters = source.is_some_and(|vhost| vhosts_with_dead_letters.contains(&vhost));
            shovel.depends_on_headers = match shovel.conversion {
                Conversion::Whole => false,
                Conversion::Stripped { stops_at_lists: false, .. } => reads_headers,
                _ => reads_headers || may_get_dead_letters,
            };
        }
    }
}
