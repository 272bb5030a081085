//! A copy of a message, as far as routing can see it.

use lagomorph_core::model::Fields;
use lagomorph_core::rules::Death;
use lagomorph_core::rules::federation::Passage;
use lagomorph_core::rules::routing::{BCC, CC, DeathNote, death_headers};
use serde_json::Value;

use super::publish::Publish;
use crate::text::Name;
use crate::topology::{ExchangeId, QueueId, Topology};

/// Stands for the name of a private exchange, which no binding expects.
const PRIVATE_EXCHANGE: &str = "(private)";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Message {
    /// The routing key, then those of `CC` and `BCC`.
    keys: Vec<Name>,
    headers: Fields,
    /// The exchange that it was last published or dead-lettered to, unless that is a private one.
    pub came_through: Option<ExchangeId>,
    pub deaths: Option<DeathHeaders>,
    /// Its own TTL, which it loses as it is dead-lettered.
    pub ttl: Option<u64>,
    pub passage: Passage,
}

/// The two deaths that a headers exchange can route by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct DeathHeaders {
    first: DeathRecord,
    last: DeathRecord,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct DeathRecord {
    queue: QueueId,
    death: Death,
    came_through: Option<ExchangeId>,
}

impl Message {
    pub fn new(publish: &Publish) -> Self {
        let mut keys = vec![Name::from(&*publish.routing_key)];
        keys.extend(listed_keys(publish.headers.get(CC)));
        keys.extend(listed_keys(publish.headers.get(BCC)));
        Self {
            keys,
            headers: publish.headers.clone().into(),
            came_through: None,
            deaths: None,
            ttl: publish.expiration,
            passage: Passage::default(),
        }
    }

    pub fn key(&self) -> &Name {
        &self.keys[0]
    }

    pub fn keys(&self) -> &[Name] {
        &self.keys
    }

    /// Its headers, with those that dead-lettering has added.
    pub fn headers(&self, topology: &Topology) -> Fields {
        let Some(DeathHeaders { first, last }) = self.deaths else { return self.headers.clone() };
        let note = |record: DeathRecord| DeathNote {
            queue: topology[record.queue].name(),
            death: record.death,
            exchange: record.came_through.map_or(PRIVATE_EXCHANGE, |id| topology[id].name()),
        };
        let mut headers = self.headers.clone();
        headers.extend(death_headers(note(first), note(last)).map(|(name, value)| (name.into(), value.into())));
        headers
    }

    pub fn dead_lettered(&self, queue: QueueId, death: Death, key: Option<&Name>) -> Self {
        let last = DeathRecord { queue, death, came_through: self.came_through };
        let first = self.deaths.map_or(last, |deaths| deaths.first);
        let mut message = Self { deaths: Some(DeathHeaders { first, last }), ttl: None, ..self.clone() };
        if let Some(key) = key {
            // The `CC` header stays, and routes again if a shovel publishes the message anew.
            message.keys = vec![key.clone()];
        }
        message
    }

    /// As the `local` protocol hands it on.
    pub fn rekeyed(&self, key: Option<&Name>) -> Self {
        Self { keys: key.map_or_else(|| self.keys.clone(), |key| vec![key.clone()]), ..self.clone() }
    }

    /// As a federation link between queues publishes it: by the queue's name, and with `CC` under another name.
    pub fn addressed_to(&self, queue: &str) -> Self {
        let others = self.headers.iter().filter(|(name, _)| *name != CC);
        let headers = others.map(|(name, value)| (name.clone(), value.clone())).collect();
        Self { keys: vec![queue.into()], headers, ..self.clone() }
    }

    /// Whether it has more than its keys.
    pub fn has_headers_or_ttl(&self) -> bool {
        !self.headers.is_empty() || self.deaths.is_some() || self.ttl.is_some()
    }

    /// Whether a consumer sees a header that is a list, as the `x-death` of a dead letter is.
    pub fn has_a_list(&self) -> bool {
        self.deaths.is_some() || self.headers.iter().any(|(name, value)| value.is_array() && name != BCC)
    }

    pub fn strip(&mut self, keeps_ttl: bool) {
        self.headers = Fields::default();
        self.deaths = None;
        self.ttl = self.ttl.filter(|_| keeps_ttl);
    }

    /// As a client publishes it again: `CC` routes once more, and `BCC` was never shown to it.
    pub fn republished(&self, key: Option<&Name>) -> Self {
        let mut keys = vec![key.unwrap_or(self.key()).clone()];
        keys.extend(listed_keys(self.headers.get(CC)));
        Self { keys, ..self.clone() }
    }
}

/// The keys in the header `CC` or `BCC`.
fn listed_keys(header: Option<&Value>) -> impl Iterator<Item = Name> {
    header.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).map(Name::from)
}
