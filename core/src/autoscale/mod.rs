//! Decides how many consumers a queue needs.
//!
//! [`Autoscaler::decide`] is a pure function. [`Autoscaler::tick`] runs it between reading and setting a [`Target`].
//!
//! ```
//! # use lagomorph_core::api::Depth;
//! # use lagomorph_core::autoscale::{Load, Autoscaler, Settings, State, Strategy};
//! # use std::time::SystemTime;
//! let autoscaler = Autoscaler::new(Settings::new(Strategy::backlog(100)))?;
//! let load = Ok(Load::new(Depth::new(420, 30), None));
//! let decision = autoscaler.decide(&State::default(), 1, &load, SystemTime::UNIX_EPOCH);
//! assert_eq!(decision.to, 5);
//! # Ok::<(), lagomorph_core::Error>(())
//! ```

mod controller;
mod decision;
mod identity;
mod load;
mod settings;
mod state;
mod target;

pub use controller::{Action, Controller, Schedule, Turn};
pub use decision::Decision;
pub use identity::state_name;
pub use load::{Load, Sharing, UnknownLoad};
pub use settings::{Autoscaler, Contradiction, Settings, Strategy};
pub use state::State;
pub use target::{Target, TargetError};
