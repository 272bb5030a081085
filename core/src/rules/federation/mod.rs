//! What the federation plugin does.
//!
//! A policy makes an exchange or a queue the *downstream* of one link for each *upstream* that it selects.
//!
//! - A link between exchanges binds a queue of its own at the upstream, with the downstream's bindings, and publishes
//!   what arrives there to the downstream. [`Climb`] says how far bindings travel, and [`Passage`] how far messages do.
//! - A link between queues consumes from the upstream while the downstream has a consumer that is not itself a link.
//!   [`Demand`] says when it gets a message.
//!
//! A link declares its upstream object if that is missing, in the likeness of the downstream one.

mod demand;
mod hops;
mod link_objects;
mod upstream;

pub use demand::Demand;
pub use hops::{Barrier, Climb, Crossing, Passage, Site};
pub use link_objects::{BOUND_FROM, LINK_TYPE, LinkName, is_link_object, max_hops_of};
pub use upstream::{Absent, POLICY_KEYS, Selection, Selector, UPSTREAM_SET, Upstream, can_federate};
