//! What an autoscaler is told, and which settings cannot work together.

use std::time::Duration;

use crate::error::{Error, Result};

/// How a load becomes a number of replicas.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// A step up above one depth, and a step down below another.
    #[non_exhaustive]
    Watermarks {
        /// The depth above which it scales up.
        up_above: u64,
        /// The depth below which it scales down. With 0, it never does.
        down_below: u64,
        /// The replicas to add or remove.
        step: u32,
    },
    /// One replica for each share of the backlog and of what is about to arrive.
    #[non_exhaustive]
    Backlog {
        /// The messages that one replica should answer for: about what it consumes during `lookahead`.
        per_replica: u64,
        /// How many seconds' worth of arrivals count as backlog.
        lookahead: Duration,
    },
}

impl Strategy {
    /// [Watermarks](Self::Watermarks).
    pub fn watermarks(up_above: u64, down_below: u64, step: u32) -> Self {
        Self::Watermarks { up_above, down_below, step }
    }

    /// A [target backlog](Self::Backlog) that counts 30 seconds of arrivals.
    pub fn backlog(per_replica: u64) -> Self {
        Self::backlog_over(per_replica, Duration::from_secs(30))
    }

    /// A [target backlog](Self::Backlog) with any lookahead.
    pub fn backlog_over(per_replica: u64, lookahead: Duration) -> Self {
        Self::Backlog { per_replica, lookahead }
    }
}

/// What an [`Autoscaler`] is made from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// How a load becomes a number of replicas.
    pub strategy: Strategy,
    /// The fewest replicas; 1 by default. Even with 0, one stays while any message does.
    pub min: u32,
    /// The most replicas; 10 by default.
    pub max: u32,
    /// The least time between two changes; 30 seconds by default.
    pub cooldown: Duration,
    /// A replica goes only if it was not needed for this long; 5 minutes by default.
    pub down_window: Duration,
}

impl Settings {
    /// The defaults, with this strategy.
    pub fn new(strategy: Strategy) -> Self {
        Self { strategy, min: 1, max: 10, cooldown: Duration::from_secs(30), down_window: Duration::from_secs(300) }
    }

    /// Says why these settings cannot work, if they cannot.
    pub fn check(&self) -> Result<(), Contradiction> {
        if self.min > self.max {
            return Err(Contradiction::MinAboveMax { min: self.min, max: self.max });
        }
        if self.max == 0 {
            return Err(Contradiction::NoReplicas);
        }
        match self.strategy {
            Strategy::Watermarks { up_above, down_below, .. } if down_below >= up_above && down_below > 0 => {
                Err(Contradiction::Flapping { up_above, down_below })
            }
            Strategy::Watermarks { step: 0, .. } => Err(Contradiction::NoStep),
            Strategy::Backlog { per_replica: 0, .. } => Err(Contradiction::NoBacklog),
            _ => Ok(()),
        }
    }
}

/// Why [`Settings`] cannot work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Contradiction {
    /// No count lies between the bounds.
    #[error("the minimum of {min} replicas is above the maximum of {max}")]
    MinAboveMax {
        /// The fewest replicas.
        min: u32,
        /// The most replicas.
        max: u32,
    },
    /// The maximum is 0.
    #[error("a maximum of 0 replicas would leave every message unconsumed")]
    NoReplicas,
    /// The watermarks have no gap between them.
    #[error(
        "scaling up above {up_above} and down below {down_below} would add and remove replicas in turn: leave a gap between the two depths"
    )]
    Flapping {
        /// The high watermark.
        up_above: u64,
        /// The low watermark.
        down_below: u64,
    },
    /// The step is 0.
    #[error("a step of 0 replicas would never scale")]
    NoStep,
    /// The backlog for each replica is 0.
    #[error("the backlog for each replica must be above 0 messages")]
    NoBacklog,
}

/// Settings that agree with each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Autoscaler(pub(super) Settings);

impl Autoscaler {
    /// Refuses settings that fail their [check](Settings::check).
    pub fn new(settings: Settings) -> Result<Self> {
        settings.check().map_err(|contradiction| Error::InvalidInput(contradiction.to_string()))?;
        Ok(Self(settings))
    }
}
