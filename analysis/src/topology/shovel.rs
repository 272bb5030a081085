use serde_json::Value;

use super::endpoint::Endpoint;
use super::objects::{ExchangeId, QueueId, VhostId};
use crate::declared::ParameterEntry;
use crate::text::Name;

#[derive(Debug)]
pub(crate) struct Shovel {
    pub entry: ParameterEntry,
    /// The source's, then the destination's.
    pub ends: [Endpoint; 2],
    /// The queue that it consumes, if that is in this topology.
    pub queue: Option<QueueId>,
    /// The exchange that `queue` is bound to, if that is its own private one.
    pub source_exchange: Option<ExchangeId>,
    pub destination: Destination,
    /// Vhosts that a local end names and that do not exist, each with its side.
    pub missing_vhosts: Vec<(Side, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Side {
    Source,
    Destination,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Source, Self::Destination];

    /// The key of one of this side's settings.
    pub fn key(self, setting: &str) -> String {
        format!("{}-{setting}", if self == Self::Source { "src" } else { "dest" })
    }

    pub fn word(self) -> &'static str {
        if self == Self::Source { "source" } else { "destination" }
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Destination {
    Queue(QueueId),
    /// With the key that replaces the message's own.
    Exchange(ExchangeId, Option<Name>),
    /// The exchange of this vhost that has the name of the one that the message came through.
    Original(VhostId, Option<Name>),
    /// A host that is not known to be this cluster.
    Elsewhere(String),
    /// Why the shovel cannot run, so that messages stay where they are.
    Broken(String),
    /// Why nothing can be said.
    Unknown(String),
}

impl Shovel {
    pub fn setting(&self, side: Side, setting: &str) -> &Value {
        &self.entry.value[side.key(setting)]
    }

    pub fn protocol(&self, side: Side) -> &str {
        self.setting(side, "protocol").as_str().unwrap_or("amqp091")
    }

    pub fn declares_queue(&self, side: Side) -> bool {
        self.protocol(side) != "amqp10" && self.setting(side, "predeclared") != true
    }

    /// Whether it hands messages on inside the broker, and not as a client that publishes them anew.
    pub fn delivers_locally(&self) -> bool {
        self.protocol(Side::Destination) == "local"
    }

    pub fn keeps_history(&self) -> bool {
        self.delivers_locally() && self.protocol(Side::Source) == "local"
    }
}
