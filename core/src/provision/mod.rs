//! Brings a broker to a state that is written down, with single calls that can be run again.
//!
//! [`Plan::new`] compares, and [`Client::apply`](crate::Client::apply) makes the changes. Between them they do every
//! check, so a plan that is unsafe ends in a [`Refusal`] with no other call.
//!
//! ```no_run
//! # use lagomorph_core::api::{Definitions, NewQueue};
//! # use lagomorph_core::provision::{Plan, PlanOptions};
//! # fn run(client: lagomorph_core::Client<lagomorph_core::replay::Replay>) -> lagomorph_core::Result<()> {
//! let mut desired = Definitions::default();
//! desired.queues.push(NewQueue::quorum("orders").into());
//! let plan = Plan::new(&desired, &client.snapshot().call()?, &PlanOptions::default())?;
//! let outcome = client.apply(&plan, |step| println!("{step}")).call()?;
//! assert!(outcome.is_complete());
//! # Ok(())
//! # }
//! ```

pub mod variables;

mod access;
mod apply;
mod basis;
mod caller;
mod change;
mod compare;
mod cut_off;
mod delta;
mod desired;
mod export;
mod fences;
mod foresee;
mod foresight;
mod interference;
mod inventory;
mod loss;
mod migrations;
mod object;
mod order;
mod ownership;
mod plan;
mod refusal;
mod requests;
mod saved;
mod scope;
mod snapshot;
mod step;
mod transient;
mod unmanaged;
mod vhost_names;

pub use apply::Outcome;
pub use change::{Action, Change, FieldChange, NotCompared, Note};
pub use cut_off::{CutOff, Lapse};
pub use delta::PlanOptions;
pub use export::{Document, Export, ExportOptions};
pub use foresight::Foresight;
pub use interference::Interference;
pub use migrations::Migrate;
pub use ownership::Ownership;
pub use plan::Plan;
pub use refusal::{Evidence, Harm, Loss, Obstacle, Refusal, Staleness};
pub use saved::SavedPlan;
pub use snapshot::Snapshot;
pub use step::{Step, StepKind};
pub use unmanaged::{Standing, Unmanaged};

pub use crate::model::{ObjectId, ObjectKind};
