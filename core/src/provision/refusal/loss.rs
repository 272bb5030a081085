//! A change that would destroy messages, and the words for it.

use std::fmt;

use crate::model::{ObjectId, ObjectKind};

/// A change that would destroy messages.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// The queue or the exchange that the change harms.
    pub object: ObjectId,
    /// What would happen to it.
    pub harm: Harm,
    /// The object whose change does the harm, if that is another.
    pub cause: Option<ObjectId>,
    /// Why the messages that the change displaces would find no safe place.
    pub obstacle: Option<Obstacle>,
    /// Whether a later step would undo the harm, though not the loss.
    pub is_passing: bool,
    /// Why there are messages to lose.
    pub evidence: Evidence,
    /// The queue or exchange that the evidence is about, if it is one whose messages are on their way to the object.
    pub feeder: Option<ObjectId>,
    /// Whether it was found only after the first write.
    pub is_late: bool,
}

/// What a step does that can destroy messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Harm {
    /// The queue is deleted.
    Deleted,
    /// The queue or exchange is deleted and declared again, and takes no messages in between.
    Replaced,
    /// The queue gets a shorter `expires`.
    Expires,
    /// The queue deletes itself once it is unused, and the shovel that uses it stops.
    Abandoned,
    /// Messages expire sooner, and are not sure to be dead-lettered to a queue that keeps them.
    MessageTtl,
    /// The queue drops all but this many messages.
    MaxLength(u64),
    /// The queue drops all but this many bytes.
    MaxLengthBytes(u64),
    /// The queue keeps its backlog, but turns away the dead letters that find it full. The limit is given if it is one
    /// of messages, not bytes.
    RefusesDeadLetters(Option<u64>),
    /// Messages are dropped after fewer returns.
    DeliveryLimit,
    /// The stream keeps less.
    Retention,
    /// The quorum queue stops dead-lettering at least once, and forgets the dead letters that it has not passed on.
    PendingDropped,
    /// Dead letters that now reach a queue, or wait for one, are no longer sure to be kept.
    DeadLettersLost,
    /// A shovel moves the messages to where no queue is sure to keep them.
    ShovelledAway,
}

impl Harm {
    pub(in crate::provision) fn is_removal(self) -> bool {
        matches!(self, Self::Deleted | Self::Replaced)
    }

    /// Whether it is a limit under which the queue gives up messages.
    pub(in crate::provision) fn is_limit(self) -> bool {
        matches!(
            self,
            Self::Expires | Self::MessageTtl | Self::MaxLength(_) | Self::MaxLengthBytes(_) | Self::DeliveryLimit
        )
    }
}

/// Why messages that are dead-lettered or shovelled are not sure to be kept.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle {
    /// They can have a key that has no lasting route.
    NoRoute {
        /// The exchange that they are sent to.
        exchange: ObjectId,
        /// The key, or a topic pattern of keys.
        key: String,
    },
    /// They get to this queue, which may drop them.
    Drops(ObjectId),
    /// They get to this queue, which a later step deletes.
    Deleted(ObjectId),
    /// They come back to this queue.
    Cycle(ObjectId),
    /// A shovel takes them to this host, which is not known to be this cluster, and nothing shows that it keeps them.
    UnknownHost(String),
}

/// Why a queue or an exchange cannot be taken to be empty and idle.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Evidence {
    /// It holds this many messages.
    Messages(u64),
    /// It holds this many dead letters that no queue has taken yet.
    PendingDeadLetters(u64),
    /// It has consumers.
    Consumers,
    /// It was used while it was being watched.
    Traffic,
    /// It has been published to, and this user, who may do so, is connected and has been publishing.
    Publisher(String),
    /// It has been published to, and the user may not see whether a publisher is still connected.
    HiddenPublishers,
    /// The broker gave no count of its messages.
    UnknownMessages,
    /// Clients are connected, and the broker did not say what they do.
    UnknownClients,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { object, harm, evidence, .. } = self;
        let now = if self.is_late { "now " } else { "" };
        match &self.feeder {
            None => write!(f, "{object} {now}{evidence}, and {harm}")?,
            Some(feeder) => {
                let kind = if feeder.kind == ObjectKind::Queue { "queue" } else { "exchange" };
                write!(f, "{kind} `{}` {now}{evidence}, and feeds {object}, which {harm}", feeder.name)?;
            }
        }
        if self.is_passing {
            f.write_str(", between two changes of policy")?;
        }
        if let Some(obstacle) = &self.obstacle {
            write!(f, ": {obstacle}")?;
            if matches!(obstacle, Obstacle::NoRoute { key, .. } if *key == object.name) {
                f.write_str(", which a message has if it was published by the queue's name")?;
            }
        }
        match &self.cause {
            Some(cause) => write!(f, "; see the change to {cause}"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Harm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Deleted => f.write_str("would be deleted"),
            Self::Replaced => f.write_str("would be deleted and declared again"),
            Self::Expires => f.write_str("would delete itself sooner when it is unused"),
            Self::Abandoned => f.write_str("would delete itself when its shovel stops"),
            Self::MessageTtl => f.write_str("would get a `message-ttl` that is new or tighter"),
            Self::MaxLength(most) => write!(f, "would drop its oldest messages beyond a `max-length` of {most}"),
            Self::MaxLengthBytes(most) => {
                write!(f, "would drop its oldest messages beyond a `max-length-bytes` of {most}")
            }
            Self::RefusesDeadLetters(_) => f.write_str("would get a length limit that turns dead letters away"),
            Self::DeliveryLimit => f.write_str("would get a `delivery-limit` that is new or tighter"),
            Self::Retention => f.write_str("would get a retention that is new or tighter"),
            Self::PendingDropped => f.write_str("would stop dead-lettering at least once"),
            Self::DeadLettersLost => f.write_str("would have no sure route for what expires or is rejected in it"),
            Self::ShovelledAway => f.write_str("would be shovelled to where no queue is sure to keep its messages"),
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRoute { exchange, key } if exchange.name.is_empty() => {
                write!(f, "the default exchange of `{}` has no sure route for the key `{key}`", exchange.vhost())
            }
            Self::NoRoute { exchange, key } => write!(f, "{exchange} has no sure route for the key `{key}`"),
            Self::Drops(queue) => write!(f, "they would get to {queue}, which may drop them"),
            Self::Deleted(queue) => write!(f, "they would get to {queue}, which would be deleted"),
            Self::Cycle(queue) => write!(f, "they would come back to {queue}"),
            Self::UnknownHost(host) => {
                write!(f, "they would go to `{host}`, which is not among the local hosts and cannot be looked into")
            }
        }
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Messages(1) => f.write_str("holds 1 message"),
            Self::Messages(count) => write!(f, "holds {count} messages"),
            Self::PendingDeadLetters(1) => f.write_str("holds 1 pending dead letter"),
            Self::PendingDeadLetters(count) => write!(f, "holds {count} pending dead letters"),
            Self::Consumers => f.write_str("has consumers"),
            Self::Traffic => f.write_str("has traffic"),
            Self::Publisher(user) => write!(f, "has been published to while publisher `{user}` is still connected"),
            Self::HiddenPublishers => f.write_str("has been published to by clients that this user may not see"),
            Self::UnknownMessages => f.write_str("holds an unknown number of messages"),
            Self::UnknownClients => f.write_str("may have clients, of which the broker has no statistics"),
        }
    }
}
