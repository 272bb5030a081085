//! A message as the filters and the readers of its history see it.

use super::history::History;
use crate::model::Fields;

/// The parts of a message that say what it is and where it has been.
#[derive(Debug, Clone, Copy)]
pub struct View<'a> {
    /// The key that it has now.
    pub routing_key: &'a str,
    /// Its properties, by the broker's names for them, such as `message_id`.
    pub properties: &'a Fields,
    /// Its headers.
    pub headers: &'a Fields,
    /// Its deaths.
    pub history: &'a History,
    /// Its body.
    pub body: &'a [u8],
}
