//! Where and why a message became a dead letter.

use serde::Serialize;

use super::history::Death;
use super::view::View;

/// Where and why a message became a dead letter.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cause {
    /// The queue that it came from, if that is known.
    pub queue: Option<String>,
    /// One of the [reasons](Self::REASONS).
    pub reason: String,
    /// The exchange that it had come through.
    pub exchange: Option<String>,
    /// The routing key that it had there.
    pub routing_key: Option<String>,
    /// What its consumer raised.
    pub error: Option<String>,
    /// When it happened, in seconds since 1970.
    pub time: Option<u64>,
}

impl Cause {
    /// Every reason that a dead letter can have.
    pub const REASONS: [&str; 4] = Death::REASONS;

    /// What a message records. It is `None` for one with no history.
    pub fn of(message: View<'_>) -> Option<Self> {
        message.history.origin().map(Self::from)
    }
}

impl From<&Death> for Cause {
    fn from(death: &Death) -> Self {
        Self {
            queue: Some(death.queue.clone()),
            reason: death.reason.clone(),
            exchange: death.exchange.clone(),
            routing_key: death.routing_keys.first().cloned(),
            error: None,
            time: death.time,
        }
    }
}
