//! What a comparison found, before any of it is put into words.

use lagomorph_core::model::{Fields, Right, Subject};
use serde_json::Value;

use super::reach::Shift;
use super::sides::Sides;
use crate::explain::Setter;
use crate::routing::{Hitch, Part};
use crate::settings::QueueKind;
use crate::topology::Exchange;
use crate::topology::endpoint::Elsewhere;
use crate::trace::Publish;
use lagomorph_core::rules::DeliveryLimit;

/// One thing that a change does to messages.
pub(super) enum Fact<'a> {
    /// A source does not show all of this vhost.
    HiddenVhost(&'a str),
    /// Following the keys of this part took too many steps.
    Unfinished(Part),
    Removed(Removal, Vec<Subject>),
    Setting(SettingChange<'a>, Vec<Subject>),
    /// A client that declares these as it does today is refused.
    Redeclaration(Clash, Vec<Subject>),
    Shovel(Subject, Box<Sides<Option<ShovelRoute<'a>>>>),
    /// What a user may do changes, in a vhost or in the whole cluster.
    Access {
        user: &'a str,
        vhost: Option<&'a str>,
        change: AccessChange<'a>,
    },
    /// By a change of routes, these users can or can no longer get a message into a queue.
    Writers {
        queue: Subject,
        direction: GainOrLoss,
        users: Vec<String>,
        witness: Box<Publish>,
    },
    /// Who can get a message into these queues was not compared.
    UnknownWriters(Vec<Subject>),
    /// One side has this shovel, and a source would not show it on the other.
    HiddenShovel(Subject),
    /// The routes of an exchange differ, and its type is not modelled.
    OpaqueRoutes(&'a Exchange),
    /// Publishes with these headers reach other targets.
    Route {
        exchange: &'a Exchange,
        headers: Fields,
        detour: Detour,
    },
    /// The dead letters of some queues, or the messages of some shovels, reach other targets.
    Forwarding {
        outlets: Vec<Subject>,
        detour: Detour,
        is_for_all_keys: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum GainOrLoss {
    Loss,
    Gain,
}

pub(super) enum AccessChange<'a> {
    /// The user may connect, and has no right to any object yet.
    EntersVhost,
    LeavesVhost,
    Administrator(GainOrLoss),
    Rights {
        direction: GainOrLoss,
        rights: Vec<Right>,
        objects: Vec<Subject>,
    },
    /// The pattern for the keys of a topic exchange changes. With none, every key is allowed.
    Keys {
        exchange: &'a str,
        right: Right,
        patterns: Sides<Option<&'a str>>,
    },
}

/// Why the broker will refuse a declaration.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Clash {
    /// These flags and arguments change.
    Properties(Vec<&'static str>),
    /// The queue changes from this type, and its vhost's default with it, so only a client that names the type fails.
    StatedType(QueueKind),
    /// The queue stays, and its vhost gets this default type, so only a client that names no type fails.
    DefaultType(QueueKind),
}

/// A shift, and whether its targets come on top of others.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Detour {
    pub shift: Shift,
    pub is_additional: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Removal {
    Queue,
    Exchange,
    InternalExchange,
    /// The exchange stays, but takes no more publishes.
    MadeInternal,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum SettingChange<'a> {
    QueueType(Sides<QueueKind>),
    /// Another version gives a quorum queue another limit, where nothing sets one.
    DefaultDeliveryLimit(DeliveryLimit),
    MirroringEnds,
    Unknown {
        name: &'a str,
        is_unknown: Sides<bool>,
    },
    Lost {
        name: &'a str,
        lapse: Lapse,
    },
    Gained {
        name: &'a str,
        value: &'a Value,
        by: Setter,
    },
    Changed {
        name: &'a str,
        values: Sides<&'a Value>,
        by: Setter,
    },
}

/// Why a setting is no longer in force.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Lapse {
    NoLongerSets(Setter),
    NoLongerApplies(Setter),
    NowWins(Setter),
}

/// Where a shovel moves messages on one side.
pub(super) struct ShovelRoute<'a> {
    /// `None` if the source is outside the topology.
    pub from: Option<Subject>,
    pub to: ShovelTarget<'a>,
    /// The key that replaces the message's own.
    pub key: Option<&'a str>,
    /// Why nothing gets there.
    pub stall: Option<Hitch<'a>>,
}

#[derive(PartialEq)]
pub(super) enum ShovelTarget<'a> {
    Object(Subject),
    /// The exchange of this vhost that has the name of the one that a message came through.
    OriginalIn(&'a str),
    Host(&'a Elsewhere),
    MissingVhost(&'a str),
    Unknown,
}
