//! A message in one queue.

use std::sync::Arc;

use lagomorph_core::rules::QueueKind;

use crate::channel::{Arrival, FieldValue};
use crate::links::memory::machine::ids::Moment;
use crate::links::memory::machine::letter::Letter;

/// The header in which a quorum queue says how often a message has gone back to it.
const RETURNS: &str = "x-delivery-count";

/// A message, with what its queue knows of it.
pub struct Entry {
    pub letter: Arc<Letter>,
    /// A message that came later has a higher one.
    pub number: u64,
    /// It stays the same when the message goes back.
    pub(super) expires: Option<Moment>,
    /// How often it has gone back.
    pub(super) returns: u64,
}

impl Entry {
    pub(super) fn size(&self) -> u64 {
        self.letter.body.len() as u64
    }

    pub(super) fn priority(&self) -> u8 {
        self.letter.properties.priority.unwrap_or(0)
    }

    /// The message as a client gets it from a queue of this type.
    pub fn to_arrival(&self, tag: u64, kind: QueueKind) -> Arrival {
        let Letter { exchange, routing_key, properties, body, .. } = self.letter.as_ref();
        let mut properties = properties.clone();
        if kind == QueueKind::Quorum && self.returns > 0 {
            let count = FieldValue::Integer(self.returns.try_into().unwrap_or(i64::MAX));
            // This fails only for a name that is too long.
            drop(properties.headers.get_or_insert_default().insert(RETURNS, &count));
        }
        Arrival {
            tag,
            redelivered: self.returns > 0,
            exchange: exchange.clone(),
            routing_key: routing_key.clone(),
            properties,
            body: body.to_vec(),
        }
    }
}
