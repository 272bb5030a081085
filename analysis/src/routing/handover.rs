//! What a shovel does with a message.

use lagomorph_core::rules::amqp10::Fault;

use crate::text::Name;
use crate::topology::endpoint::{Elsewhere, NamedVhost, Unresolved};
use crate::topology::{Destination, ExchangeId, Node, Presence, QueueId, ShovelId, Topology, VhostId};

pub(crate) enum Handover<'a> {
    /// It publishes the message, with this key if not its own.
    Publish(ExchangeId, Option<&'a Name>),
    /// It puts the message straight into a queue.
    Enqueue(QueueId),
    /// It takes the message to this host.
    Leaves(&'a Elsewhere),
    /// The message stays in the source.
    Stalls(Hitch<'a>),
    Unknown(Hitch<'a>),
}

/// Why a shovel does not deliver a message, or cannot be said to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hitch<'a> {
    Unresolved(Unresolved),
    Unusable(Fault),
    Keyless,
    /// The user at one of its ends lacks a right.
    Refused,
    /// It stops at a header of the message that is a list.
    ListHeader,
    /// What it does with the message's headers is not known.
    UnknownConversion,
    /// A queue refuses the message, and the shovel passes that on to its AMQP 1.0 source as a rejection.
    PassesOnRefusal,
    MissingVhost(&'a NamedVhost),
    Missing(Node),
    Unseen(Node),
    Internal(ExchangeId),
    /// The vhost shows no exchange with the name of the one that the message came through.
    NoNamesake {
        vhost: VhostId,
        name: &'a str,
    },
}

impl Topology {
    /// A [`handover`](Self::handover) of messages that may have any headers besides those that are known.
    pub(crate) fn handover_of_many(&self, shovel: ShovelId, came_through: Option<ExchangeId>) -> Handover<'_> {
        match self.handover(shovel, came_through) {
            Handover::Publish(..) if self.shovels[shovel].depends_on_headers => {
                Handover::Unknown(Hitch::UnknownConversion)
            }
            handover => handover,
        }
    }

    /// `came_through` is the exchange that the message was last published or dead-lettered to.
    pub(crate) fn handover(&self, shovel: ShovelId, came_through: Option<ExchangeId>) -> Handover<'_> {
        let shovel = &self.shovels[shovel];
        if shovel.is_refused {
            return Handover::Stalls(Hitch::Refused);
        }
        let (node, key) = match &shovel.destination {
            Destination::Elsewhere(host) => return Handover::Leaves(host),
            Destination::Unresolved(why) => return Handover::Unknown(Hitch::Unresolved(*why)),
            Destination::Unusable(fault) => return Handover::Stalls(Hitch::Unusable(*fault)),
            Destination::Keyless => return Handover::Unknown(Hitch::Keyless),
            Destination::MissingVhost(named) => return Handover::Stalls(Hitch::MissingVhost(named)),
            Destination::Queue(queue) => (Node::Queue(*queue), None),
            Destination::Exchange(exchange, key) => (Node::Exchange(*exchange), key.as_ref()),
            Destination::Original(vhost, key) => {
                let name = came_through.map_or("", |id| self[id].name());
                let hitch = Hitch::NoNamesake { vhost: *vhost, name };
                match self.exchange_in(*vhost, name) {
                    Some(exchange) => (Node::Exchange(exchange), key.as_ref()),
                    None if self.vhosts[*vhost].partly_unseen => return Handover::Unknown(hitch),
                    None => return Handover::Stalls(hitch),
                }
            }
        };
        match (self.presence(node), node) {
            (Presence::Missing, _) => Handover::Stalls(Hitch::Missing(node)),
            (Presence::Unseen, _) => Handover::Unknown(Hitch::Unseen(node)),
            (_, Node::Queue(queue)) if shovel.delivers_locally() => Handover::Enqueue(queue),
            (_, Node::Queue(queue)) => {
                let queue = &self[queue];
                Handover::Publish(self.vhosts[queue.vhost].default_exchange, shovel.destination_queue.as_ref())
            }
            (_, Node::Exchange(exchange)) if self[exchange].is_internal() && !shovel.delivers_locally() => {
                Handover::Stalls(Hitch::Internal(exchange))
            }
            (_, Node::Exchange(exchange)) => Handover::Publish(exchange, key),
        }
    }
}
