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
    /// How often a client of a quorum queue has rejected it, or has lost its channel while it held it.
    pub(super) failures: u64,
}

impl Entry {
    pub(super) fn size(&self) -> u64 {
        self.letter.body.len() as u64
    }

    pub(super) fn priority(&self) -> u8 {
        self.letter.properties.priority.unwrap_or(0)
    }

    /// The message as it leaves for another queue, with its failures.
    pub(super) fn into_letter(mut self) -> Arc<Letter> {
        if self.letter.failures != self.failures {
            Arc::make_mut(&mut self.letter).failures = self.failures;
        }
        self.letter
    }

    /// The message as a client gets it from a queue of this type.
    pub fn to_arrival(&self, tag: u64, kind: QueueKind) -> Arrival {
        let Letter { exchange, routing_key, properties, body, .. } = self.letter.as_ref();
        let mut properties = properties.clone();
        // Until a dead letter has gone back here, a quorum queue shows the failures that it has had in others.
        let earlier = if kind == QueueKind::Quorum && self.returns == 0 { self.failures } else { self.returns };
        if kind == QueueKind::Quorum && earlier > 0 {
            let count = FieldValue::Integer(earlier.try_into().unwrap_or(i64::MAX));
            // This fails only for a name that is too long.
            drop(properties.headers.get_or_insert_default().insert(RETURNS, &count));
        }
        Arrival {
            tag,
            redelivered: earlier > 0,
            exchange: exchange.clone(),
            routing_key: routing_key.clone(),
            properties,
            body: body.to_vec(),
        }
    }
}
