//! The queues, exchanges and bindings of a topology.

use std::sync::Arc;

use lagomorph_core::model::{ExchangeDefinition, Fields, Place, QueueDefinition, Subject, SubjectKind};
use lagomorph_core::rules::federation::{LINK_TYPE, is_link_object};
use lagomorph_core::rules::{self, Admission, Consumer, Death, Fill, Sender};
use serde::Serialize;
use serde_json::Value;

use crate::settings::{Choice, QueueKind};
use crate::text::{Map, Name};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct QueueId(pub u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ExchangeId(pub u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct BindingId(pub u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ShovelId(pub u32);

pub(crate) type VhostId = usize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Node {
    Queue(QueueId),
    Exchange(ExchangeId),
}

impl Node {
    pub fn queue(self) -> Option<QueueId> {
        if let Self::Queue(queue) = self { Some(queue) } else { None }
    }

    pub fn exchange(self) -> Option<ExchangeId> {
        if let Self::Exchange(exchange) = self { Some(exchange) } else { None }
    }

    /// A small number that no other node has.
    pub fn number(self) -> u32 {
        match self {
            Self::Queue(id) => 2 * id.0,
            Self::Exchange(id) => 2 * id.0 + 1,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Vhost {
    /// The position of its cluster.
    pub cluster: usize,
    pub name: Name,
    pub declared: bool,
    /// The sources may lack some of its objects.
    pub partly_unseen: bool,
    pub default_queue_kind: QueueKind,
    pub default_exchange: ExchangeId,
    pub exchanges: Map<Name, ExchangeId>,
    pub queues: Map<Name, QueueId>,
    /// Their positions among the topology's queues, which are in name order.
    pub declared_queues: std::ops::Range<usize>,
    pub declared_exchanges: std::ops::Range<usize>,
}

/// Why an object is in the topology.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    Declared,
    BuiltIn,
    MadeByShovel(ShovelId),
    /// A federation link declares it, since it is the link's upstream and is missing.
    MadeByLink,
    /// The queue through which a shovel reads an exchange.
    Private(ShovelId),
    /// Something names it, and it does not exist.
    Missing,
    /// Something names it, and the sources would not show it if it existed.
    Unseen,
}

impl Presence {
    pub fn exists(self) -> bool {
        !matches!(self, Self::Missing | Self::Unseen)
    }
}

/// A queue or a stream, with its effective settings.
#[derive(Debug)]
pub struct Queue {
    pub(crate) entry: QueueDefinition,
    pub(crate) vhost: VhostId,
    pub(crate) presence: Presence,
    pub(crate) kind: QueueKind,
    pub(crate) policy: Arc<Choice>,
    pub(crate) operator_policy: Arc<Choice>,
    pub(crate) behaviour: Behaviour,
    /// With no consumer it is deleted before any message can expire in it.
    pub(crate) expires_first: bool,
    /// The bindings that lead to it.
    pub(crate) inbound: smallvec::SmallVec<[BindingId; 4]>,
    /// The shovels that consume from it.
    pub(crate) shovels: Vec<ShovelId>,
    /// A dead-letter route or a shovel names it.
    pub(crate) is_named: bool,
    /// A shovel fills it from another cluster.
    pub(crate) is_fed_from_outside: bool,
    /// A federation link that is not certain may take its messages.
    pub(crate) feeds_federation: bool,
    /// A federation link takes its messages to a queue that a shovel consumes.
    pub(crate) is_drained_by_link: bool,
    /// Boxed, since few queues have them.
    pub(crate) replicas: Option<Box<Replicas>>,
}

/// How many members a quorum queue or a stream was seen to have.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Replicas {
    /// All members.
    pub members: usize,
    /// Those that were running, if the broker said.
    pub online: Option<usize>,
}

/// What a queue does with a message, with its dead-letter route resolved in the topology.
pub(crate) type Behaviour = rules::Behaviour<DeadLetter>;

#[derive(Debug, Clone)]
pub(crate) struct DeadLetter {
    pub exchange: ExchangeId,
    /// The key that replaces the message's own.
    pub key: Option<Name>,
}

impl Queue {
    /// Its cluster, where several are joined.
    pub fn cluster(&self) -> Option<&str> {
        self.entry.origin.cluster.as_deref()
    }

    /// Its vhost.
    pub fn vhost(&self) -> &str {
        self.entry.vhost_name()
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.entry.name
    }

    /// Its type: as observed, else from `x-queue-type`, else the vhost's default.
    pub fn kind(&self) -> QueueKind {
        self.kind
    }

    /// Its arguments as declared. [`Explainer`](crate::Explainer) gives the settings that are in force.
    pub fn arguments(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.entry.arguments.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Its members, if a capture or a listing showed them.
    pub fn replicas(&self) -> Option<Replicas> {
        self.replicas.as_deref().copied()
    }

    /// A reference to it.
    pub fn subject(&self) -> Subject {
        Subject::new(SubjectKind::Queue, self.vhost(), self.name()).in_cluster(self.cluster())
    }

    /// Whether it exists under a name of its own: somebody declared it, or a shovel or a link will.
    pub(crate) fn is_listed(&self) -> bool {
        matches!(self.presence, Presence::Declared | Presence::MadeByShovel(_) | Presence::MadeByLink)
    }

    /// The consumers that the topology shows, which are its shovels, and the links that feed shovels.
    pub(crate) fn consumer(&self) -> Consumer {
        if self.shovels.is_empty() && !self.is_drained_by_link { Consumer::Absent } else { Consumer::Acknowledges }
    }

    /// Who sends the message makes no difference, since only a queue that can fill up is ever forced to take one.
    pub(crate) fn refuses_everything(&self) -> bool {
        self.behaviour.admit(Sender::Publisher, Fill::Empty) == Admission::Refused
    }

    /// How every message dies here when no client consumes.
    pub(crate) fn natural_death(&self) -> Option<Death> {
        self.behaviour
            .death(self.consumer(), Fill::Empty)
            .filter(|death| *death != Death::Expiry || !self.expires_first)
    }

    pub(crate) fn kills_by_itself(&self) -> bool {
        self.natural_death().is_some()
    }

    pub(crate) fn kills_when_full(&self) -> bool {
        self.behaviour.death(self.consumer(), Fill::Full) == Some(Death::Overflow)
    }

    /// The deaths that a consumer or a backlog can bring about.
    pub(crate) fn possible_deaths(&self) -> impl Iterator<Item = Death> {
        let rejection = self.behaviour.death(Consumer::Rejects, Fill::Empty);
        rejection.into_iter().chain(self.kills_when_full().then_some(Death::Overflow))
    }

    /// The shovels that get its messages. None does if every message dies on arrival.
    pub(crate) fn fed_shovels(&self) -> &[ShovelId] {
        if self.kills_by_itself() { &[] } else { &self.shovels }
    }

    /// Whether it holds an unconsumed message for a while and then lets it go.
    pub(crate) fn waits(&self) -> bool {
        let expires = self.behaviour.death(Consumer::Absent, Fill::Empty) == Some(Death::Expiry);
        self.behaviour.ttl > Some(0) && expires && !self.expires_first
    }
}

/// An exchange, declared or built in.
#[derive(Debug)]
pub struct Exchange {
    pub(crate) entry: ExchangeDefinition,
    pub(crate) vhost: VhostId,
    pub(crate) presence: Presence,
    pub(crate) kind: ExchangeKind,
    pub(crate) policy: Arc<Choice>,
    pub(crate) alternate: Option<ExchangeId>,
    pub(crate) alternate_is_unknown: bool,
    pub(crate) bindings: Vec<BindingId>,
    /// Its bindings to missing objects, which a broker would not have.
    pub(crate) dangling: Vec<BindingId>,
    pub(crate) dead_letters_from: Vec<QueueId>,
    /// A route of this topology leads into it.
    pub(crate) is_fed: bool,
    /// Federation, a remote shovel or the broker itself publishes to it.
    pub(crate) is_fed_from_outside: bool,
    /// Federation links may have bindings here that the topology does not show.
    pub(crate) feeds_federation: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ExchangeKind {
    Default,
    Direct,
    Fanout,
    Topic,
    Headers,
    ConsistentHash,
    /// The upstream end of a federation link.
    FederationLink,
    Unknown,
}

impl ExchangeKind {
    pub fn of(entry: &ExchangeDefinition) -> Self {
        match entry.kind.as_str() {
            _ if entry.name.is_empty() => Self::Default,
            // An upstream without the plugin has a fanout for a link, and `rabbitmqctl` shows only the name.
            "fanout" | "" if is_link_object(&entry.name) => Self::FederationLink,
            "direct" => Self::Direct,
            "fanout" => Self::Fanout,
            "topic" => Self::Topic,
            "headers" => Self::Headers,
            "x-consistent-hash" => Self::ConsistentHash,
            LINK_TYPE => Self::FederationLink,
            _ => Self::Unknown,
        }
    }

    pub fn routes_by_key(self) -> bool {
        matches!(self, Self::Direct | Self::Topic)
    }
}

impl Exchange {
    /// Its cluster, where several are joined.
    pub fn cluster(&self) -> Option<&str> {
        self.entry.origin.cluster.as_deref()
    }

    /// Its vhost.
    pub fn vhost(&self) -> &str {
        self.entry.vhost_name()
    }

    /// Its name. The default exchange's is empty.
    pub fn name(&self) -> &str {
        &self.entry.name
    }

    /// Its type, such as `topic`.
    pub fn kind(&self) -> &str {
        self.entry.kind.as_str()
    }

    /// Whether clients may not publish to it.
    pub fn is_internal(&self) -> bool {
        self.entry.internal
    }

    /// Whether every vhost has it.
    pub fn is_built_in(&self) -> bool {
        self.presence == Presence::BuiltIn
    }

    /// Its arguments as declared.
    pub fn arguments(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.entry.arguments.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// A reference to it.
    pub fn subject(&self) -> Subject {
        Subject::new(SubjectKind::Exchange, self.vhost(), self.name()).in_cluster(self.cluster())
    }

    pub(crate) fn takes_publishes(&self) -> bool {
        self.presence.exists() && !self.entry.internal
    }
}

#[derive(Debug)]
pub(crate) struct Binding {
    pub source: ExchangeId,
    pub destination: Node,
    pub key: Name,
    pub arguments: Fields,
    pub place: Option<Place>,
}
