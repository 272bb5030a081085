//! What a broker is doing now, read in a few listings however many objects it has.
//!
//! These are the readings, and what they say of each queue's consumers. `lagomorph_analysis::Status` says what is wrong with them.
//!
//! ```no_run
//! # use lagomorph_core as lagomorph;
//! # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
//! let vitals = client.vitals_all_vhosts().call()?;
//! println!("{} alarms, {} queues", vitals.alarms.len(), vitals.queues.len());
//! # Ok(()) }
//! ```

mod consumption;
mod down_link;
mod gather;
mod history;
mod links;
mod newcomers;
mod queue;
mod sampling;
mod series;
mod traffic;
mod vitals;

pub use consumption::{Redeliveries, Stall};
pub(crate) use down_link::public_reason;
pub use down_link::{DownLink, LinkState};
pub use history::QueueHistory;
pub use queue::QueueVitals;
pub(crate) use sampling::add_histories;
pub use series::{Sample, Series};
pub use traffic::{Churn, VhostTraffic};
pub use vitals::{Blind, Part, Vitals};
