//! From sources to the model.
//!
//! [`document`] parses a source and tells its kind, and [`gather`] sorts the sources by cluster. Each kind has a reader,
//! which gives a [`Reading`](crate::facts::Reading): [`definitions`], [`capture`], [`listing`] and [`stored`].
//! [`kubernetes`] and [`terraform`] give [`resources`], and the definitions that a manifest or [`helm`]'s values hold
//! are [`embedded`] sources of their own.
//!
//! The [`Loader`] joins readings into a topology, and [`desired`] reads strictly, for a plan. [`offline`] reads what
//! stands in for a broker.

mod alignment;
mod capture;
mod cluster;
mod definitions;
mod desired;
mod document;
mod duplicates;
mod embedded;
mod entries;
mod gather;
mod halves;
mod helm;
mod intake;
mod json;
mod kubernetes;
mod listing;
mod loader;
pub(crate) mod locate;
mod migrations;
mod offline;
mod part;
mod resources;
mod secrets;
mod slips;
mod spans;
mod stored;
mod syntax;
mod terraform;
mod unrendered;
mod vitals;

pub use kubernetes::Manifests;
pub use loader::Loader;
pub use offline::StandIn;
