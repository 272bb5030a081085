//! From sources to the model.
//!
//! [`document`] parses a source and tells its kind. Each kind has a reader, which gives a [`Reading`](crate::facts::Reading):
//! [`definitions`], [`capture`], [`listing`] and [`stored`]. The [`Loader`] joins those into a topology, and [`desired`]
//! reads definitions strictly, for a plan. [`offline`] reads what stands in for a broker.

mod capture;
mod definitions;
mod desired;
mod document;
mod duplicates;
mod entries;
mod json;
mod listing;
mod loader;
pub(crate) mod locate;
mod migrations;
mod offline;
mod part;
mod secrets;
mod slips;
mod spans;
mod stored;
mod syntax;

pub use loader::Loader;
