//! Who can reach a queue, what a user can do, and why the broker refuses something.
//!
//! | To learn | Ask |
//! |---|---|
//! | Who can write to a queue, read it, or get copies | [`Topology::access_to`](crate::Topology::access_to) |
//! | All that a user can do | [`Topology::access_of`](crate::Topology::access_of) |
//! | Which permissions cover just what a user is seen doing | [`Topology::narrowest`](crate::Topology::narrowest) |
//! | Whether a user may do one thing | [`Topology::permits`](crate::Topology::permits) |
//!
//! [`lagomorph_core::rules::permissions`] says which rights each activity takes. This joins that with the routes: a flow
//! gives the keys that lead from each exchange to a queue, and a trace confirms each witness.

mod caveat;
mod copies;
mod decision;
mod directory;
mod fitting;
mod gathered;
mod inquiry;
mod narrowest;
mod onward;
mod principal;
mod queue;
mod snippet;
mod unseen;
mod user;
mod writing;

pub use caveat::Caveat;
pub use decision::{Check, Decision};
pub(crate) use inquiry::Inquiry;
pub use narrowest::{Narrowest, Observed};
pub use principal::Principal;
pub use queue::{Eavesdropper, IndirectReader, QueueAccess, Reader, Writer};
pub use snippet::Snippet;
pub use user::{UserAccess, VhostAccess};
