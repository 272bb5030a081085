//! Finds the queues that a publish reached, for a dead letter that records only its exchange and its key.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use lagomorph_core::model::{Fields, SubjectKind};

use super::way::MOST_HOPS;
use crate::topology::{ExchangeKind, Topology};
use crate::trace::{End, Hop, Publish, Trace, Tracer};

/// Every message may have a key of its own, so only this many are remembered.
const MOST_KNOWN: usize = 10_000;

#[derive(Debug, Default)]
pub(super) struct Subscribers(Mutex<HashMap<Address, Vec<String>>>);

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub exchange: String,
    pub key: String,
}

impl Subscribers {
    /// There are none if a part of the route is unknown, since the queue that is sought may lie there.
    pub fn of(&self, topology: &Topology, vhost: &str, address: Address, headers: &Fields) -> Vec<String> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let has_more_keys = headers.contains_key("CC");
        if let Some(queues) = known.get(&address).filter(|_| !has_more_keys) {
            return queues.clone();
        }
        let mut publish = Publish::new(&address.exchange, &address.key).vhost(vhost);
        publish.headers = headers.to_map();
        let Ok(trace) = Tracer::new(topology).trace(&publish, MOST_HOPS) else { return Vec::new() };

        let route = hops_of_the_publish(&trace);
        let mut queues = Vec::new();
        if !trace.truncated && route.iter().all(|hop| hop.end != Some(End::Unknown)) {
            queues.extend(trace.delivered_to.iter().chain(&trace.one_of).map(|queue| queue.name.clone()));
            queues.sort();
            queues.dedup();
        }
        let mut exchanges = route.iter().filter_map(|hop| topology.exchange(vhost, exchange_of(hop)?));
        if !has_more_keys && exchanges.all(|exchange| exchange.kind != ExchangeKind::Headers) {
            if known.len() >= MOST_KNOWN {
                known.clear();
            }
            known.insert(address, queues.clone());
        }
        queues
    }
}

/// The hops to exchanges that come before any queue.
fn hops_of_the_publish(trace: &Trace) -> Vec<&Hop> {
    let mut is_on_route = Vec::with_capacity(trace.hops.len());
    let mut route = Vec::new();
    for hop in &trace.hops {
        let follows_route = hop.parent.is_none_or(|parent| is_on_route[parent]);
        let belongs = follows_route && exchange_of(hop).is_some();
        is_on_route.push(belongs);
        route.extend(belongs.then_some(hop));
    }
    route
}

fn exchange_of(hop: &Hop) -> Option<&str> {
    hop.to.as_ref().filter(|subject| subject.kind == SubjectKind::Exchange).map(|subject| subject.name.as_str())
}
