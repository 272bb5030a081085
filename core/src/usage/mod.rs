//! What connected clients are seen doing, user by user.
//!
//! It is a picture of one moment, from statistics that trail by seconds. It lacks clients that are not connected, and
//! whatever a client did that left no mark, such as declaring a durable queue as it started.
//!
//! ```no_run
//! # use lagomorph_core as lagomorph;
//! # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
//! for presence in client.usage().call()?.presences {
//!     for sighting in presence.sightings.iter().filter(|sighting| sighting.is_certain) {
//!         println!("{} is seen to {}", presence.user, sighting.activity);
//!     }
//! }
//! # Ok(()) }
//! ```

mod gather;
mod seen;

pub use seen::{Presence, Sighting, Usage};
