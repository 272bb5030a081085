//! Migrations before they start, and what came of them.

mod outcome;
mod remark;
#[cfg(feature = "amqp")]
mod report;

pub use outcome::write_outcomes;
#[cfg(feature = "amqp")]
pub use report::{Preview, Results};
