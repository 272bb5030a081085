//! The state of a migration, which the broker keeps as a global parameter.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::shovel::DivertedShovel;
use crate::error::Result;
use crate::model::{Fields, QueueDefinition};
use crate::stored::Format;

/// How far a migration has come. Each phase can be begun again at any point.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// Makes the holding queues, and listens for clients that publish by the queue's name.
    Preparing,
    /// Moves the queue's bindings to the gate, which is still open.
    Diverting,
    /// Shuts the gate, and moves the queue's messages out until it is exactly empty.
    Draining,
    /// Deletes the queue and declares the new one. Once that exists, there is no going back.
    Swapping,
    /// Moves the backlog in, and then most of what has come since.
    Refilling,
    /// Opens the gate, moves the rest, and gives the queue its bindings.
    Reopening,
    /// Removes the scaffolding.
    Cleaning,
}

impl Phase {
    /// All, in their order.
    pub const ALL: [Self; 7] = [
        Self::Preparing,
        Self::Diverting,
        Self::Draining,
        Self::Swapping,
        Self::Refilling,
        Self::Reopening,
        Self::Cleaning,
    ];

    /// What it does, in the imperative.
    pub fn step(self) -> &'static str {
        match self {
            Self::Preparing => "make holding queues, and listen for clients that publish by the queue's name",
            Self::Diverting => "divert its bindings, so that new messages are held",
            Self::Draining => "move its messages to a holding queue, until none is left",
            Self::Swapping => "delete it and declare the new queue, while publishes by name are refused",
            Self::Refilling => "move the backlog in, and then what has come since",
            Self::Reopening => "give the new queue the bindings",
            Self::Cleaning => "remove all that was made, and restore every permission",
        }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Preparing => "preparing",
            Self::Diverting => "diverting",
            Self::Draining => "draining",
            Self::Swapping => "swapping",
            Self::Refilling => "refilling",
            Self::Reopening => "reopening",
            Self::Cleaning => "cleaning up",
        })
    }
}

/// What a later run must know, and cannot read from the scaffolding itself.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// The queue as it was, with its vhost and its type.
    pub from: QueueDefinition,
    /// The queue as it is to be.
    pub to: QueueDefinition,
    /// How far it has come.
    pub phase: Phase,
    /// Whether it was given up, so that the remaining phases restore the old queue.
    pub is_going_back: bool,
    /// Whether it may hold clients off.
    pub pauses_clients: bool,
    /// Whether the queue had no consumer when the migration began.
    pub(crate) was_unread: bool,
    /// Whether the backlog is held in bundles.
    pub(crate) has_bundles: bool,
    pub(crate) diverted_shovels: Vec<DivertedShovel>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    vhost: String,
    from: StoredQueue,
    to: StoredQueue,
    phase: Phase,
    going_back: bool,
    pauses_clients: bool,
    was_unread: bool,
    has_bundles: bool,
    diverted_shovels: Vec<DivertedShovel>,
}

#[derive(Serialize, Deserialize)]
struct StoredQueue {
    name: String,
    durable: bool,
    arguments: Fields,
}

impl Record {
    /// The marker and version of the parameter's value.
    pub const FORMAT: Format = Format { marker: "lagomorph_migration", version: 1 };

    /// Reads the value of the global parameter.
    pub fn from_value(value: &Value) -> Result<Self> {
        Self::FORMAT.check(value[Self::FORMAT.marker].as_u64())?;
        let stored: Stored = Self::FORMAT.decode(value)?;
        let queue = |StoredQueue { name, durable, arguments }| QueueDefinition {
            vhost: Some(stored.vhost.clone()),
            durable,
            arguments,
            ..QueueDefinition::new(name)
        };
        Ok(Self {
            from: queue(stored.from),
            to: queue(stored.to),
            phase: stored.phase,
            is_going_back: stored.going_back,
            pauses_clients: stored.pauses_clients,
            was_unread: stored.was_unread,
            has_bundles: stored.has_bundles,
            diverted_shovels: stored.diverted_shovels,
        })
    }

    /// The value of the global parameter.
    pub fn to_value(&self) -> Value {
        let queue = |queue: &QueueDefinition| StoredQueue {
            name: queue.name.clone(),
            durable: queue.durable,
            arguments: queue.arguments.clone(),
        };
        let mut value = json!(Stored {
            vhost: self.from.vhost_name().into(),
            from: queue(&self.from),
            to: queue(&self.to),
            phase: self.phase,
            going_back: self.is_going_back,
            pauses_clients: self.pauses_clients,
            was_unread: self.was_unread,
            has_bundles: self.has_bundles,
            diverted_shovels: self.diverted_shovels.clone(),
        });
        value[Self::FORMAT.marker] = Self::FORMAT.version.into();
        value
    }

    pub(super) fn is_a_rename(&self) -> bool {
        self.to.name != self.from.name
    }

    /// A pause holds them off, but after a rename they would have nowhere to go.
    pub(super) fn refuses_publishers_by_name(&self) -> bool {
        !self.pauses_clients || self.is_a_rename()
    }

    /// The queue that gets the messages in the end.
    pub fn destination(&self) -> &QueueDefinition {
        if self.is_going_back { &self.from } else { &self.to }
    }
}
