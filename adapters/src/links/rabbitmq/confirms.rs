//! Giving each publish its own verdict.
//!
//! A confirm carries the number of its publish. A return does not, and several may come before one confirm that covers
//! them all, so a returned message is recognised by its content.

use std::collections::{BTreeMap, HashMap};

use futures_channel::oneshot;
use lagomorph_core::Result;

use crate::channel::{Confirm, Properties, Publish, Verdict, hash_of};

/// Hashes by which a message is recognised when it comes back.
#[derive(Clone, Copy)]
pub struct Fingerprint {
    /// Of the parts that the broker never changes.
    rough: u64,
    /// Of those and the headers, to which a broker can be set to add its own.
    exact: u64,
}

impl Fingerprint {
    pub fn of(message: &Publish<'_>) -> Self {
        let Properties { message_id, correlation_id, headers, .. } = message.properties;
        let rough = hash_of((message.exchange, message.routing_key, message.body, message_id, correlation_id));
        // The broker takes `BCC` out before it returns a message.
        let headers = headers.as_ref().map_or(0, |headers| headers.hash_without("BCC"));
        Self { rough, exact: hash_of((rough, headers)) }
    }
}

/// The publishes of one channel that await their verdict.
#[derive(Default)]
pub struct Unconfirmed {
    last_number: u64,
    waiting: BTreeMap<u64, Waiting>,
    /// For the hash of each returned message, the number of the last publish that it can have been.
    ///
    /// Messages that cannot be told apart are all taken for returned. They are routed alike unless a binding changes
    /// between them, and then a duplicate is better than a loss.
    returned: HashMap<u64, u64>,
}

struct Waiting {
    /// Only a mandatory message has one.
    fingerprint: Option<Fingerprint>,
    caller: oneshot::Sender<Result<Verdict>>,
}

impl Unconfirmed {
    /// Notes the channel's next publish.
    pub fn add(&mut self, fingerprint: Option<Fingerprint>) -> Confirm {
        let (caller, verdict) = oneshot::channel();
        self.last_number += 1;
        self.waiting.insert(self.last_number, Waiting { fingerprint, caller });
        Confirm::Awaited(verdict)
    }

    pub fn note_return(&mut self, returned: Fingerprint) {
        let mut candidates = self.waiting.values().filter_map(|publish| publish.fingerprint);
        let is_unchanged = candidates.any(|candidate| candidate.exact == returned.exact);
        let hash = if is_unchanged { returned.exact } else { returned.rough };
        self.returned.insert(hash, self.last_number);
    }

    pub fn confirm(&mut self, number: u64, and_earlier: bool, is_ack: bool) {
        let first = if and_earlier { 0 } else { number };
        for (number, publish) in self.waiting.extract_if(first..=number, |_, _| true) {
            let came_back = |hash| self.returned.get(&hash).is_some_and(|last| number <= *last);
            let verdict = match publish.fingerprint {
                _ if !is_ack => Verdict::Nacked,
                Some(own) if came_back(own.exact) || came_back(own.rough) => Verdict::Returned,
                _ => Verdict::Confirmed,
            };
            // The caller may have stopped waiting.
            drop(publish.caller.send(Ok(verdict)));
        }
        // Returns that no waiting publish can match are dropped, but only now and then, since that reads them all.
        if self.returned.len() > 2 * self.waiting.len() {
            let oldest = self.waiting.keys().next().copied().unwrap_or(u64::MAX);
            self.returned.retain(|_, last| *last >= oldest);
        }
    }

    pub fn fail_all(&mut self, error: &lagomorph_core::Error) {
        for publish in std::mem::take(&mut self.waiting).into_values() {
            drop(publish.caller.send(Err(error.clone())));
        }
    }
}

#[cfg(test)]
mod tests {
    use Verdict::{Confirmed, Returned};
    use serde_json::{Value, json};

    use super::*;
    use crate::channel::{ShortBytes, Table};

    fn fingerprint(body: &str, headers: Value) -> Fingerprint {
        let headers = Some(Table::from_json(headers.as_object().unwrap()).unwrap());
        let properties = &Properties { headers, ..Properties::default() };
        let name = &ShortBytes::default();
        Fingerprint::of(&Publish {
            exchange: name,
            routing_key: name,
            mandatory: true,
            properties,
            body: body.as_bytes(),
        })
    }

    fn verdicts(published: &[Fingerprint], returned: Fingerprint) -> Vec<Verdict> {
        let mut unconfirmed = Unconfirmed::default();
        let confirms: Vec<_> = published.iter().map(|own| unconfirmed.add(Some(*own))).collect();
        unconfirmed.note_return(returned);
        unconfirmed.confirm(published.len() as u64, true, true);
        assert!(unconfirmed.returned.is_empty());
        confirms.into_iter().map(|confirm| smol::block_on(confirm).unwrap()).collect()
    }

    #[test]
    fn a_return_goes_to_the_publish_with_its_headers() {
        let published = [1, 2, 3].map(|tier| fingerprint("a", json!({ "tier": tier })));
        assert_eq!(verdicts(&published, published[1]), [Confirmed, Returned, Confirmed]);
    }

    #[test]
    fn a_return_that_the_broker_has_changed_is_not_taken_for_a_confirm() {
        let published = [fingerprint("a", json!({})), fingerprint("b", json!({}))];
        assert_eq!(verdicts(&published, fingerprint("b", json!({"x-routed-by": "node"}))), [Confirmed, Returned]);
    }
}
