//! Applies the broker's rules for AMQP 1.0 to a shovel, whose ends may be on other versions than it is.

use lagomorph_core::Version;
use lagomorph_core::rules::QueueKind;
use lagomorph_core::rules::amqp10::{Conversion, Fault, Target, has_plugin};
use lagomorph_core::rules::shovel::Side;

use super::Topology;
use super::endpoint::Endpoint;
use super::objects::{ExchangeKind, VhostId};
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
        if let Endpoint::Local(named) = &shovel.ends[side as usize]
            && let Some(vhost) = self.vhost_at(named).filter(|_| has_plugin(version) && !address.is_v2)
            && let Some(fault) = self.fault_of_plugin(&address.target, side, vhost)
        {
            return Some(fault);
        }
        match side {
            Side::Source => address.fault_as_source(version),
            Side::Destination => address.fault_as_destination(version),
        }
    }

    /// Why the plugin fails to declare the queue that an end needs.
    fn fault_of_plugin(&self, target: &Target, side: Side, vhost: VhostId) -> Option<Fault> {
        match target {
            Target::Queue { name, is_declared: true } => {
                let mut arguments = self[self.queue_in(vhost, name)?].arguments();
                let differs = arguments.any(|(name, value)| name != "x-queue-type" || value != "classic");
                differs.then_some(Fault::QueueHasArguments)
            }
            Target::Exchange { .. } if side == Side::Source => {
                (self.vhosts[vhost].default_queue_kind != QueueKind::Classic).then_some(Fault::NoPrivateQueue)
            }
            _ => None,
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
