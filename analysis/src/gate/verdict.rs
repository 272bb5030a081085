//! What is found out about a contract, as facts.

use lagomorph_core::error::TopologyError;
use lagomorph_core::model::Subject;

use crate::access::{Caveat, Principal};
use crate::trace::{Loss, Publish, QueueName, Trace};

/// Whether a [`Contract`](super::Contract) holds.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "There is one for each contract, and a box would be in its user's way.")]
pub enum Verdict {
    /// It holds for every key.
    Holds,
    /// It does not.
    #[non_exhaustive]
    Broken {
        /// What happens instead.
        why: String,
        /// A message that breaks it. There is none if the contract is about readers, or names what does not exist.
        counterexample: Option<Publish>,
        /// The users who can reach the queue, and should not.
        users: Vec<Principal>,
        /// Whether the contract names something that does not exist, or that takes no publishes.
        is_invalid: bool,
        /// Which of those users a misspelt name in the contract may stand for.
        hint: Option<String>,
    },
    /// The topology does not say enough, for this reason.
    Undecided(String),
}

/// A [`Verdict`] before it is put into words.
#[expect(clippy::large_enum_variant, reason = "There is one for each contract, and it does not last.")]
pub(super) enum Ruling {
    Holds,
    Broken(Breach),
    Undecided(Doubt),
}

/// How a contract is broken.
pub(super) enum Breach {
    /// It names something that does not exist, or that takes no publishes.
    Invalid(TopologyError),
    /// A message that should get to the queue does not. `key` is the one that it has where the promise starts.
    Misses { key: String, fate: Fate, message: Publish },
    /// A message that should never get to the queue does.
    Arrives { message: Publish },
    /// What is rejected in this queue is dropped.
    NoDeadLetterExchange { queue: Subject, message: Publish },
    /// Other users can get a message into the queue. The first of them may send this one.
    OthersWrite { users: Vec<Principal>, message: Publish, hint: Option<String> },
    /// Other users may consume from the queue. The first of them has this pattern, which covers either the queue
    /// itself or the one `through` which they get its messages.
    OthersRead { users: Vec<Principal>, pattern: String, through: Option<Subject>, hint: Option<String> },
}

/// What becomes of a message that misses its queue.
pub(super) enum Fate {
    Circles,
    Lost(Loss),
    Leaves,
    RestsIn(Vec<QueueName>),
}

/// Why a contract is neither shown to hold nor shown to be broken.
pub(super) enum Doubt {
    SearchLimit,
    /// The user was not allowed to read some routes.
    PartialSource,
    /// The pattern has this word, such as `payment*`, which looks like a wildcard and is none.
    MistakenWildcard(String),
    DependsOnHeaders,
    /// A hash or a race between shovels picks the way.
    DependsOnChance,
    /// Messages with this key may get to where the promise starts, but none was found to trace.
    NoWitnessForKey(String),
    /// A route leads to the forbidden queue, but no message was found that takes it.
    NoWitnessForRoute,
    /// A trace stopped short, for this reason.
    UnknownHop(String),
    /// The routes out of this object are not known.
    BlindSpot(Subject),
    UncertainSetting {
        queue: Subject,
        setting: String,
    },
    /// Nothing can be rejected in this queue, since nothing gets there.
    NeverEntered(Subject),
    /// Something is not known about who has access.
    Access(Caveat),
    /// Only a topic permission keeps this user out, and the broker does not hold the keys in headers to it.
    UncheckedCopyKeys(Principal),
}

impl Breach {
    pub fn users(&self) -> &[Principal] {
        match self {
            Self::OthersWrite { users, .. } | Self::OthersRead { users, .. } => users,
            _ => &[],
        }
    }

    pub fn hint(&self) -> Option<&str> {
        match self {
            Self::OthersWrite { hint, .. } | Self::OthersRead { hint, .. } => hint.as_deref(),
            _ => None,
        }
    }

    pub fn into_counterexample(self) -> Option<Publish> {
        match self {
            Self::Invalid(_) | Self::OthersRead { .. } => None,
            Self::Misses { message, .. }
            | Self::Arrives { message }
            | Self::OthersWrite { message, .. }
            | Self::NoDeadLetterExchange { message, .. } => Some(message),
        }
    }
}

impl Fate {
    pub fn of(trace: Trace) -> Self {
        if trace.loops {
            Self::Circles
        } else if trace.rests_in.is_empty() {
            trace.drops.into_iter().next().map_or(Self::Leaves, Self::Lost)
        } else {
            Self::RestsIn(trace.rests_in)
        }
    }
}
