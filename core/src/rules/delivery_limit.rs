//! How often a message may go back to its queue.

use std::fmt;

use super::keys::{DEFAULT_DELIVERY_LIMIT, DELIVERY_LIMIT};
use super::queue_kind::QueueKind;
use super::resolve::{Resolved, Settings};
use super::versions::{V4_0, V4_1_4};

/// How often a message may go back to its queue before the broker removes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeliveryLimit {
    /// Without end, as in any classic queue.
    Unlimited,
    /// This many times.
    Returns(u64),
    /// It could not be found out.
    Unknown,
}

impl DeliveryLimit {
    /// A limit that no message reaches. Unlike -1, which RabbitMQ 3.13 takes for "no returns", it is safe on any version.
    pub const OUT_OF_REACH: u64 = i32::MAX as u64;
}

impl fmt::Display for DeliveryLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unlimited => f.write_str("no delivery limit"),
            Self::Returns(most) => write!(f, "a delivery limit of {most}"),
            Self::Unknown => f.write_str("an unknown delivery limit"),
        }
    }
}

impl Settings<'_> {
    /// The delivery limit in force, be it set or the broker's default.
    pub fn delivery_limit(&self) -> DeliveryLimit {
        match self.kind {
            Some(QueueKind::Quorum) => {}
            Some(QueueKind::Other) => return DeliveryLimit::Unknown,
            Some(QueueKind::Classic | QueueKind::Stream) | None => return DeliveryLimit::Unlimited,
        }
        let default = DeliveryLimit::Returns(DEFAULT_DELIVERY_LIMIT);
        let limit = match self.contest(DELIVERY_LIMIT) {
            Resolved::Unknown => return DeliveryLimit::Unknown,
            Resolved::Unset if self.version < V4_0 => return DeliveryLimit::Unlimited,
            Resolved::Unset => return default,
            Resolved::Set(winner) if !winner.value.is_i64() && self.version >= V4_1_4 => return default,
            Resolved::Set(winner) => winner.value.as_f64(),
        };
        match limit {
            // No count of returns ever exceeds a limit that is not a number.
            None => DeliveryLimit::Unlimited,
            // Before 4.0, -1 is a number like any other, and the first return exceeds it.
            Some(..0.0) if self.version < V4_0 => DeliveryLimit::Returns(0),
            Some(..0.0) => DeliveryLimit::Unlimited,
            Some(most) if most >= DeliveryLimit::OUT_OF_REACH as f64 => DeliveryLimit::Unlimited,
            Some(most) => DeliveryLimit::Returns(most as u64),
        }
    }
}
