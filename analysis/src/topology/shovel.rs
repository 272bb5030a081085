//! A shovel, with the objects at its local ends.

use lagomorph_core::model::Parameter;
use lagomorph_core::rules::amqp10::{Conversion, Fault};
use lagomorph_core::rules::shovel::{ShovelEnd, Side};
use serde_json::Value;

use super::endpoint::{Elsewhere, Endpoint, NamedVhost, Unresolved};
use super::objects::{ExchangeId, QueueId, VhostId};
use crate::text::Name;

#[derive(Debug)]
pub(crate) struct Shovel {
    pub entry: Parameter,
    /// The source's, then the destination's.
    pub ends: [Endpoint; 2],
    /// The queue that it consumes, if that is in this topology.
    pub queue: Option<QueueId>,
    /// The exchange that `queue` is bound to, if that is its own private one.
    pub source_exchange: Option<ExchangeId>,
    pub destination: Destination,
    /// The name of the queue at its destination, which is the key that it then publishes with.
    pub destination_queue: Option<Name>,
    pub conversion: Conversion,
    /// Whether what it does with a message may depend on headers that it drops or stops at. Only a trace, which
    /// knows all of a message's headers, can then follow it.
    pub depends_on_headers: bool,
    /// Whether the user at one of its ends lacks a right that it needs.
    pub is_refused: bool,
    /// Vhosts that a local end names and that do not exist, each with its side.
    pub missing_vhosts: Vec<(Side, NamedVhost)>,
}

#[derive(Debug, Clone)]
pub(crate) enum Destination {
    Queue(QueueId),
    /// With the key that replaces the message's own.
    Exchange(ExchangeId, Option<Name>),
    /// The exchange of this vhost that has the name of the one that the message came through.
    Original(VhostId, Option<Name>),
    /// A host that is not known to be this cluster.
    Elsewhere(Elsewhere),
    /// This vhost does not exist, so the shovel cannot run and messages stay where they are.
    MissingVhost(NamedVhost),
    Unresolved(Unresolved),
    /// One of its ends speaks AMQP 1.0 in a way that cannot work, so messages stay where they are.
    Unusable(Fault),
    /// A `local` end is handed messages from an AMQP 1.0 source, which have no key, and gives them none.
    Keyless,
}

impl Shovel {
    pub fn end(&self, side: Side) -> ShovelEnd<'_> {
        ShovelEnd::of(&self.entry, side)
    }

    pub fn setting(&self, side: Side, setting: &str) -> &Value {
        self.end(side).setting(setting)
    }

    /// Whether it hands messages on inside the broker, and not as a client that publishes them anew.
    pub fn delivers_locally(&self) -> bool {
        self.end(Side::Destination).is_local()
    }

    /// Whether a message that its destination cannot route stays in its source. Any other shovel loses it.
    pub fn keeps_unroutable(&self) -> bool {
        let end = self.end(Side::Destination);
        end.is_amqp10() && end.awaits_confirms()
    }

    /// Whether its ends are in two different clusters of the topology.
    pub fn crosses_clusters(&self) -> bool {
        matches!(&self.ends, [Endpoint::Local(from), Endpoint::Local(to)] if from.cluster != to.cluster)
    }

    pub fn keeps_history(&self) -> bool {
        self.delivers_locally() && self.end(Side::Source).is_local()
    }
}
