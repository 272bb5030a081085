//! A plan, and what came of it.

mod attempt;
mod changes;
mod refusals;
mod reviewed;
mod surroundings;

pub use attempt::Attempt;
pub use reviewed::Reviewed;
