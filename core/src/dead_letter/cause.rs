//! Where and why a message became a dead letter.

use std::fmt;

use serde::Serialize;

use super::history::Death;

/// Where and why a message became a dead letter, as the broker or a framework recorded it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cause {
    /// The queue that it came from, if that is known.
    pub queue: Option<String>,
    /// If that is not known, the queues that it may have come from.
    pub candidates: Vec<String>,
    /// One of the [reasons](Self::REASONS).
    pub reason: String,
    /// The exchange that it had come through.
    pub exchange: Option<String>,
    /// The routing key that it had there.
    pub routing_key: Option<String>,
    /// The type and the message of what its consumer raised. The broker records none.
    pub error: Option<String>,
    /// When it happened, in seconds since 1970.
    pub time: Option<u64>,
    /// Who recorded this, if not the broker.
    pub framework: Option<Framework>,
}

/// A framework that publishes a failed message to an error queue by itself, with a record of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Framework {
    /// Spring AMQP, with its `RepublishMessageRecoverer`.
    Spring,
    /// MassTransit.
    MassTransit,
    /// NServiceBus.
    NServiceBus,
    /// Rebus.
    Rebus,
    /// EasyNetQ.
    EasyNetQ,
    /// Symfony Messenger, with a failure transport on AMQP.
    Symfony,
}

impl Cause {
    /// A framework gave up on it.
    pub const FAILED: &str = "failed";
    /// A framework had no consumer for its type.
    pub const SKIPPED: &str = "skipped";
    /// Every reason that a dead letter can have: [the broker's](Death::REASONS), and those of frameworks.
    pub const REASONS: [&str; 6] = {
        let [rejected, expired, maxlen, delivery_limit] = Death::REASONS;
        [rejected, expired, maxlen, delivery_limit, Self::FAILED, Self::SKIPPED]
    };

    pub(super) fn failure_in(framework: Framework) -> Self {
        Self { reason: Self::FAILED.into(), framework: Some(framework), ..Self::default() }
    }

    /// The same, from one of these queues. Its origin is known if there is only one.
    pub(super) fn among(self, mut queues: Vec<String>) -> Self {
        if queues.len() == 1 {
            Self { queue: queues.pop(), candidates: Vec::new(), ..self }
        } else {
            Self { queue: None, candidates: queues, ..self }
        }
    }
}

impl From<&Death> for Cause {
    fn from(death: &Death) -> Self {
        Self {
            queue: Some(death.queue.clone()),
            reason: death.reason.clone(),
            exchange: death.exchange.clone(),
            routing_key: death.routing_keys.first().cloned(),
            time: death.time,
            ..Self::default()
        }
    }
}

impl fmt::Display for Framework {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Spring => "Spring AMQP",
            Self::MassTransit => "MassTransit",
            Self::NServiceBus => "NServiceBus",
            Self::Rebus => "Rebus",
            Self::EasyNetQ => "EasyNetQ",
            Self::Symfony => "Symfony Messenger",
        })
    }
}
