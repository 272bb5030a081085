//! Takes messages from a queue and sends them on, so that none is lost whenever the process ends.
//!
//! | Part | Job |
//! |---|---|
//! | [`Source`] | Takes messages in batches, holds those that are not moved, and gives them back in order |
//! | [`Anchors`] | Lets a source hold messages for longer than the consumer timeout |
//! | [`Conveyor`] | Takes messages as a steady consumer, and has a mover send each on while others await their confirms |
//! | [`Mover`] | Publishes copies, and acknowledges an original only once its copy is routed and confirmed |
//! | [`Keeper`] | Leaves messages in their queue, and swaps those near its delivery limit for fresh copies |

mod anchor;
mod cargo;
mod conveyor;
mod keeper;
mod mover;
mod occupancy;
mod side_door;
mod source;

pub(crate) use anchor::Anchors;
pub(crate) use cargo::Packer;
pub(crate) use conveyor::{Allowance, Conveyor};
pub(crate) use keeper::Keeper;
pub(crate) use mover::{Move, Mover, Parcel, is_astray, survivable};
pub(crate) use occupancy::{occupancy, pause};
pub(crate) use side_door::SideDoors;
pub(crate) use source::{BATCH_BYTES, InHand, LARGEST_BATCH, Source};
