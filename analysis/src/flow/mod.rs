//! Every class of message that can be at every queue and exchange, and the moves between them.
//!
//! All the keys that come to one object with the same headers share one stage, whichever way they came. So a flow is
//! about as large as its topology, but a path through it is a real way only if one key passes every hop. `upstream`
//! finds such keys, and `witness` and `laps` the ways that they take.

mod approaches;
mod catchment;
mod class;
mod delays;
mod deliveries;
pub(crate) mod doubles;
mod entrances;
mod explore;
mod frontier;
mod graph;
mod laps;
pub(crate) mod leaks;
mod names;
mod pulls;
pub(crate) mod rings;
mod spread;
mod stage;
mod step;
mod turns;
mod upstream;
mod witness;

pub(crate) use approaches::{Aid, Approaches, Waypoint};
pub(crate) use catchment::Catchment;
pub(crate) use class::{Class, Sender};
pub use deliveries::Deliveries;
pub(crate) use graph::Flow;
pub(crate) use pulls::{Consumers, Pull};
pub(crate) use spread::Arrived;
pub(crate) use stage::{MoveId, MoveKind, StageId};
pub(crate) use step::Stepper;
