//! Why a message is not replayed.

use std::time::Duration;

use crate::error::Error;
use crate::text;

/// Why a message stays where it is. The wording speaks of the queue that it would have gone to as "it".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Obstacle {
    /// It has no history, and no other queue was named.
    #[error("no death history names a queue to go back to")]
    NoOrigin,
    /// A framework recorded its failure, but too little to tell the queue.
    #[error("{}. Name the destination with `Replay::to`", unclear_origin(candidates))]
    UnclearOrigin {
        /// The queues that it may have failed in, if any are known.
        candidates: Vec<String>,
    },
    /// A framework has wrapped it as text, and replaced the bytes that were not.
    #[error("its envelope holds the body as text, with replacement characters where binary data seems to be lost")]
    RuinedBody,
    /// A framework has wrapped it as text that may be the body itself, or its base64.
    #[error("its envelope holds a text that may be the body, or may be the body in base64")]
    MayBeBase64,
    /// It is signed or unreadable, so it would keep a mark for which its framework drops it at the next failure.
    #[error("its mark of failure cannot be taken out, so its framework would drop it if it failed again")]
    MarkedAsFailed,
    /// It died in the queue that it is in.
    #[error("the death history names this very queue")]
    OwnOrigin,
    /// The destination is at a length or byte limit.
    #[error("it is full")]
    Full,
    /// The destination would drop its oldest messages at a byte limit, and the size of those is not known.
    #[error("it has a byte limit, and its statistics do not yet show how near that is")]
    UnknownSize,
    /// The destination was not in the survey, or one of its settings cannot be told.
    #[error("its limits are not known")]
    UnknownLimits,
    /// The destination would drop it, or be deleted with it, before any consumer is likely to take it.
    #[error("{}", expiry(*after))]
    Expires {
        /// How soon.
        after: Duration,
    },
    /// The destination would pass it on by itself, to a queue that cannot safely take it.
    #[error("it would pass the message on to `{queue}`, which cannot take it: {obstacle}")]
    Onward {
        /// That queue.
        queue: String,
        /// What stands in the way there.
        obstacle: Box<Obstacle>,
    },
    /// The destination would pass it on by itself, and it would reach no queue.
    #[error("it would pass the message on{}, to be dropped at `{at}`", with_key(key.as_deref()))]
    DroppedOnward {
        /// The exchange that has no route for it, or the queue that it cannot enter.
        at: String,
        /// Its key by then, if something has replaced the one that it was sent with.
        key: Option<String>,
    },
    /// The destination would pass it on by itself, to where the routing model cannot follow.
    #[error("it would pass the message on through `{at}`, and what happens from there is not known")]
    UnknownWay {
        /// The last exchange, queue or shovel that is known.
        at: String,
    },
    /// One of the destination's consumers may be a shovel that the survey could not read.
    #[error(
        "one of its consumers may be a shovel, and this user may not read where shovels lead. \
         A client that has just subscribed is recognised within ten seconds"
    )]
    UnseenShovel,
    /// If it died again, it would have no route.
    #[error("a second death would have no route at `{at}` and be lost. Give the queue a dead-letter routing key")]
    SecondDeathUnroutable {
        /// The exchange.
        at: String,
    },
    /// If it died again, the broker would drop it as part of a cycle.
    #[error("a second death would be dropped as a cycle at `{at}`. Give the queue a dead-letter routing key")]
    SecondDeathCycles {
        /// The queue.
        at: String,
    },
    /// A shovel would publish it again to the exchange that it came through, so that cannot be a private one.
    #[error("the shovel `{shovel}` would publish the message to the exchange that it came through")]
    NeedsItsExchange {
        /// That shovel.
        shovel: String,
    },
    /// It can go only by the destination's name, and then meets this obstacle.
    #[error("the routing key cannot be kept, and with the queue's name in its place, {0}")]
    ByName(Box<Obstacle>),
    /// The broker refused the copy, for this reason.
    #[error("{0}")]
    Refused(String),
    /// The caller's own check objected, in these words.
    #[error("{0}")]
    Objection(String),
}

impl Obstacle {
    /// Whether it is a risk that the caller can choose to take, and not a certain failure.
    pub fn is_a_risk(&self) -> bool {
        if let Self::ByName(obstacle) = self {
            return obstacle.is_a_risk();
        }
        matches!(
            self,
            Self::RuinedBody
                | Self::MayBeBase64
                | Self::MarkedAsFailed
                | Self::UnknownSize
                | Self::UnknownLimits
                | Self::Expires { .. }
                | Self::Onward { .. }
                | Self::DroppedOnward { .. }
                | Self::UnknownWay { .. }
                | Self::UnseenShovel
                | Self::SecondDeathUnroutable { .. }
                | Self::SecondDeathCycles { .. }
        )
    }

    /// The same obstacle, met in a queue beyond the destination.
    pub fn onward(self, queue: &str) -> Self {
        Self::Onward { queue: queue.to_owned(), obstacle: Box::new(self) }
    }
}

fn unclear_origin(candidates: &[String]) -> String {
    if candidates.is_empty() {
        "the record of the failure leads to no queue".into()
    } else {
        format!("the record of the failure fits {}, and only one of them is to get the message", text::list(candidates))
    }
}

fn with_key(key: Option<&str>) -> String {
    key.map_or(String::new(), |key| format!(", with the routing key `{key}`"))
}

fn expiry(after: Duration) -> String {
    if after.is_zero() {
        "a message expires there at once and is lost, unless a consumer is waiting for it".into()
    } else {
        format!("a message expires there after {after:?} and is lost, and no consumer is keeping up")
    }
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        match error {
            Error::Amqp(refusal) => Self::Refused(refusal.reason),
            other => Self::Refused(other.to_string()),
        }
    }
}
