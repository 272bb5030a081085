//! What one exchange or one shovel does with a message. Traces and flows are both built on this.

mod budgets;
mod feeders;
mod handover;
mod header_index;
pub(crate) mod headers;
mod layout;
mod router;
mod upstream;
mod wording;

pub(crate) use budgets::{Budgets, Part};
pub(crate) use feeders::Feeders;
pub(crate) use handover::{Handover, Hitch};
pub(crate) use layout::PartId;
pub(crate) use router::Router;
pub(crate) use upstream::Predecessors;
pub(crate) use wording::UNSEEN;
