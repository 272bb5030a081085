//! Where a dead letter has been, and what must be known to look at it or put it back without loss.

mod body;
mod cause;
mod filter;
mod frameworks;
mod groups;
mod history;
mod inbound;
mod moment;
mod obstacle;
mod returns;
mod room;
mod survey;
mod view;
mod way;

pub use body::{Inflated, MOST_INFLATED};
pub use cause::{Cause, Framework};
pub use filter::{Filter, HeaderValue, Search};
pub use frameworks::{Place, Wrapped, WrappedValue};
pub use groups::{Groups, Tally};
pub use history::{Death, History};
pub use inbound::Inbound;
pub use moment::parse_moment;
pub use obstacle::Obstacle;
pub use returns::ReturnsLeft;
pub use room::{Arrival, LONG_LIFE, Occupancy, Room};
pub use survey::{Contents, PRIVATE_TO, QueueFacts, Sending, Survey};
pub use view::View;
pub use way::{Stop, Way};

pub use crate::rules::DeliveryLimit;
