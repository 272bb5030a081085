//! The ways into each exchange from others, short of federation links.

use crate::text::{Map, Set};
use crate::topology::{BindingId, ExchangeId, Node, Topology};

/// An exchange that leads straight into another.
#[derive(Clone, Copy)]
pub(crate) struct Feeder {
    pub exchange: ExchangeId,
    /// `None` if the other is its alternate.
    pub binding: Option<BindingId>,
}

pub(crate) struct Feeders(Map<ExchangeId, Vec<Feeder>>);

impl Feeders {
    pub fn new(topology: &Topology) -> Self {
        let mut all: Map<ExchangeId, Vec<Feeder>> = Map::default();
        for (exchange, own) in topology.each_exchange() {
            for &binding in topology.own_bindings_of(exchange) {
                if let Node::Exchange(next) = topology[binding].destination {
                    all.entry(next).or_default().push(Feeder { exchange, binding: Some(binding) });
                }
            }
            if let Some(alternate) = own.alternate {
                all.entry(alternate).or_default().push(Feeder { exchange, binding: None });
            }
        }
        Self(all)
    }

    pub fn of(&self, exchange: ExchangeId) -> &[Feeder] {
        self.0.get(&exchange).map_or(&[], Vec::as_slice)
    }

    /// Some exchanges, and all that lead to one of them.
    pub fn leading_to(&self, mut pending: Vec<ExchangeId>) -> Set<ExchangeId> {
        let mut found = Set::default();
        while let Some(exchange) = pending.pop() {
            if found.insert(exchange) {
                pending.extend(self.of(exchange).iter().map(|feeder| feeder.exchange));
            }
        }
        found
    }
}
