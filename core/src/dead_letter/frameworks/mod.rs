//! Reads the records that frameworks leave on a failed message, and undoes them. Each framework has a file.

mod easynetq;
mod masstransit;
mod nservicebus;
mod php;
mod reading;
mod rebus;
mod spring;
mod symfony;
#[cfg(test)]
mod tests;

pub use easynetq::{Wrapped, WrappedValue};
pub use reading::Place;

use super::cause::{Cause, Framework};
use super::history::Death;
use super::obstacle::Obstacle;
use super::view::View;

/// Those that wrap or rewrite the body come first, since such a message may also carry another's headers.
const READERS: [fn(View<'_>, Place<'_>) -> Option<Cause>; 6] =
    [easynetq::read, symfony::read, nservicebus::read, masstransit::read, rebus::read, spring::read];

impl Cause {
    /// What a message records. It is `None` for one with no history.
    ///
    /// A framework's record counts before `x-death`, which on such a message mostly tells of the waits between its
    /// retries. The exception is a consumer's rejection that came after that record.
    pub fn of(message: View<'_>, place: Place<'_>) -> Option<Self> {
        let death = message.history.origin();
        let Some(failure) = READERS.iter().find_map(|read| read(message, place)) else {
            return death.map(Self::from);
        };
        match death.filter(|death| matches!(death.reason.as_str(), "rejected" | "delivery_limit")) {
            Some(rejection) if failure.came_before(rejection) => Some(rejection.into()),
            Some(rejection) if failure.candidates.contains(&rejection.queue) => {
                Some(failure.among(vec![rejection.queue.clone()]))
            }
            _ => Some(failure),
        }
    }

    /// Where the times cannot tell, a failure is taken as the earlier if it cannot have been in the same queue.
    fn came_before(&self, rejection: &Death) -> bool {
        match (self.time, rejection.time) {
            (Some(failed), Some(rejected)) => failed < rejected,
            _ => self.queue.as_ref() != Some(&rejection.queue) && !self.candidates.contains(&rejection.queue),
        }
    }
}

impl Framework {
    /// Whether this header records a failure or counts attempts, so that a fresh message does not have it.
    pub fn is_failure_header(self, name: &str) -> bool {
        match self {
            Self::Spring => spring::is_failure_header(name),
            Self::MassTransit => masstransit::is_failure_header(name),
            Self::NServiceBus => nservicebus::is_failure_header(name),
            Self::Rebus => rebus::is_failure_header(name),
            Self::Symfony => symfony::is_failure_header(name),
            Self::EasyNetQ => false,
        }
    }

    /// The message that failed, if the framework has put it inside another.
    pub fn unwrap(self, message: View<'_>) -> Option<Wrapped> {
        if self == Self::EasyNetQ { easynetq::unwrap(message) } else { None }
    }

    /// The body without the record of its failure, if the framework keeps that there.
    pub fn fresh_body(self, message: View<'_>) -> Result<Option<Vec<u8>>, Obstacle> {
        if self == Self::Symfony { symfony::fresh_body(message) } else { Ok(None) }
    }
}
