//! Runs the migrations of [`lagomorph_core::migrate`] on a real broker.

mod connections;
mod management;
mod migrator;
mod packing;

pub use management::Management;
pub use migrator::Migrator;
