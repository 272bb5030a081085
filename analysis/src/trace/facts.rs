//! What a walk found, before any of it is put into words.

use lagomorph_core::model::Fields;
use lagomorph_core::rules::federation::Barrier;
use lagomorph_core::rules::{Death, Doubt};

use super::report::Branch;
use crate::routing::Hitch;
use crate::text::Name;
use crate::topology::endpoint::Elsewhere;
use crate::topology::{BindingId, ExchangeId, LinkId, Node, QueueId, ShovelId};

/// A position among the steps of a walk.
pub(super) type StepId = usize;

#[derive(Default)]
pub(crate) struct Facts<'a> {
    /// A tree, in which a parent comes before its children.
    pub(super) steps: Vec<Step<'a>>,
    pub truncated: bool,
    /// One copy stands for others with another past, so the copies cannot be counted.
    pub(super) is_merged: bool,
}

/// One move of a copy.
#[derive(Clone)]
pub(super) struct Step<'a> {
    pub parent: Option<StepId>,
    pub to: Place,
    pub why: Why,
    /// The copy's routing key on arrival.
    pub key: Name,
    pub branch: Branch,
    /// Whether a queue takes the client's own publish with this step.
    pub is_delivery: bool,
    pub ending: Option<Ending<'a>>,
}

/// Where a step leads.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Object(Node),
    Shovel(ShovelId),
    Nowhere,
}

/// What makes a copy take a step.
#[derive(Clone, Copy)]
pub(super) enum Why {
    Published,
    Bound(BindingId),
    /// The default exchange finds the queue by its name.
    Named,
    /// This exchange matches no binding.
    AlternateOf(ExchangeId),
    Died {
        queue: QueueId,
        death: Death,
        /// True if the premise does not say that it happens.
        is_supposed: bool,
        /// The message's own TTL, if that is what runs out.
        own_ttl: Option<u64>,
    },
    /// The object that it is in, or has come through, goes.
    Deleted(Node, Deletion),
    /// A link that is not certain may take it.
    Federated,
    /// A link between exchanges has made this binding.
    Carried(LinkId, BindingId),
    /// A link between queues takes it to a consumer.
    Pulled(LinkId),
    /// A shovel takes it from a queue.
    Consumed,
    /// A `local` shovel puts it straight into a queue.
    Enqueued,
    /// A shovel publishes it.
    Republished,
}

/// Why a queue or an exchange goes by itself.
#[derive(Clone, Copy)]
pub(super) enum Deletion {
    /// After so many milliseconds without a consumer.
    Expiry(u64),
    LastConsumer,
    Restart,
}

/// How a copy's way ends.
#[derive(Clone)]
pub(super) enum Ending<'a> {
    Rests,
    /// It stays in a queue whose consumer puts it back, and nothing ends that.
    Redelivered,
    /// It is in the state of the copy at this step, and so has the same future.
    Repeats(StepId),
    Loops,
    /// This way leads nowhere, but the same publish takes another.
    DeadEnd(Obstacle),
    Lost {
        obstacle: Obstacle,
        at: Node,
    },
    /// Its sender gets no confirm, so it stays in `keeper`.
    Stuck {
        obstacle: Obstacle,
        keeper: QueueId,
    },
    /// A shovel cannot deliver it, so it stays in `keeper`.
    Stalled {
        hitch: Hitch<'a>,
        keeper: QueueId,
    },
    /// A queue refuses it, so the federation link keeps it at the upstream.
    HeldByLink,
    /// A shovel takes it to this host.
    Shovelled(&'a Elsewhere),
    /// It enters a federation link whose downstream is not among the sources.
    Federated,
    Unknown(Unknown<'a>),
    Truncated,
}

/// Why a copy gets no further.
#[derive(Clone)]
pub(super) enum Obstacle {
    /// One publish enters each exchange only once.
    Visited,
    Missing(ExchangeId),
    Unmatched {
        exchange: ExchangeId,
        headers: Fields,
    },
    /// The broker's cycle rule keeps it out of a queue.
    Cycle,
    Refused,
    /// A federation link does not take it, after so many hops.
    Barred {
        barrier: Barrier,
        hops: u32,
        max_hops: u64,
    },
    /// It dies in a queue that has no dead-letter exchange.
    Died(Death),
    /// It goes with this object.
    Deleted(Node),
}

/// Why the sources do not say what becomes of a copy.
#[derive(Clone, Copy)]
pub(super) enum Unknown<'a> {
    Object(Node),
    BindingsOf(ExchangeId),
    AlternateOf(ExchangeId),
    TypeOf(ExchangeId),
    SettingOf(QueueId, Doubt),
    ShovelsOf(QueueId),
    FederationFrom(Node),
    Shovel(Hitch<'a>),
}

impl Step<'_> {
    /// Whether the copy is let into the object that it has come to.
    pub fn gets_in(&self) -> bool {
        let obstacle = match &self.ending {
            Some(Ending::Lost { obstacle, .. } | Ending::Stuck { obstacle, .. }) => obstacle,
            Some(Ending::DeadEnd(obstacle)) => obstacle,
            Some(Ending::HeldByLink) => return false,
            _ => return true,
        };
        !matches!(obstacle, Obstacle::Cycle | Obstacle::Refused | Obstacle::Barred { .. })
    }
}

impl Facts<'_> {
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// Whether some copy gets into a queue, or may by chance.
    pub fn enters(&self, queue: QueueId) -> bool {
        self.steps.iter().any(|step| matches!(step.to, Place::Object(to) if to == Node::Queue(queue)) && step.gets_in())
    }

    /// Whether some copy certainly stays with its sender, since one of these exchanges cannot route it.
    pub fn is_returned_by(&self, is_wanted: impl Fn(ExchangeId) -> bool) -> bool {
        let mut certain = self.steps.iter().filter(|step| step.branch == Branch::Certain);
        certain.any(|step| {
            matches!(step.ending, Some(Ending::Stuck { obstacle: Obstacle::Unmatched { exchange, .. }, .. }) if is_wanted(exchange))
        })
    }

    /// Whether some copy is certainly lost at one of the objects that `is_wanted` picks.
    pub fn loses_at(&self, is_wanted: impl Fn(Node) -> bool) -> bool {
        let mut certain = self.steps.iter().filter(|step| step.branch == Branch::Certain);
        certain.any(|step| matches!(step.ending, Some(Ending::Lost { at, .. }) if is_wanted(at)))
    }
}
