//! What is scaled, and one round of reading, deciding and setting.

use std::time::SystemTime;

use super::decision::Decision;
use super::load::{Load, UnknownLoad};
use super::settings::Autoscaler;
use super::state::State;

/// Something that runs consumers. One that is async needs no trait: call [`Autoscaler::decide`] between its own calls.
pub trait Target {
    /// How many replicas it is set to.
    fn replicas(&mut self) -> Result<u32, TargetError>;
    /// Sets the count. If it can tell that the count is no longer `from`, it fails with [`TargetError::Changed`].
    fn scale(&mut self, from: u32, to: u32) -> Result<(), TargetError>;
}

/// Why a [`Target`] was not read or set.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    /// Somebody else has set the count to this.
    #[error("somebody else has set the replica count to {0}")]
    Changed(u32),
    /// It was unreachable, refused, or answered nonsense.
    #[error("{0}")]
    Failed(String),
}

impl Autoscaler {
    /// Reads the target's count, decides, and carries that out. A change by somebody else is left as it is.
    pub fn tick(
        &self,
        state: &State,
        target: &mut dyn Target,
        load: &Result<Load, UnknownLoad>,
        now: SystemTime,
    ) -> Result<Decision, TargetError> {
        let decision = self.decide(state, target.replicas()?, load, now);
        if decision.to == decision.from {
            return Ok(decision);
        }
        match target.scale(decision.from, decision.to) {
            Err(changed @ TargetError::Changed(count)) => {
                Ok(Decision { from: count, to: count, reason: changed.to_string(), ..decision })
            }
            outcome => outcome.map(|()| decision),
        }
    }
}
