//! A vhost's exchanges and their bindings, and the queues that they lead a message to.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use lagomorph_core::Result;
use lagomorph_core::model::{ExchangeDefinition, ExchangeType, Fields};
use lagomorph_core::rules::KeyPattern;
use lagomorph_core::rules::routing::{HeaderTest, Onward};

use super::ids::QueueId;
use super::letter::Letter;
use super::refusal::Object;
use crate::channel::escaped;

/// Every exchange but the default one, which has no bindings.
#[derive(Default)]
pub struct Exchanges {
    by_name: HashMap<String, Exchange>,
    /// The same bindings by where they lead, so that they can go with their destination.
    inbound: HashMap<Destination, BTreeSet<Bond>>,
}

pub struct Exchange {
    pub definition: ExchangeDefinition,
    /// The alternate in force, from its argument or from a policy.
    pub alternate: Option<String>,
    /// The bindings of which it is the source, by their keys. No set is empty.
    outbound: BTreeMap<String, BTreeSet<Bond>>,
}

/// A binding between two objects that exist.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bond {
    pub source: String,
    pub destination: Destination,
    pub key: String,
    pub arguments: Fields,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Destination {
    Queue(QueueId),
    Exchange(String),
}

impl Exchanges {
    pub fn get(&self, name: &str) -> Option<&Exchange> {
        self.by_name.get(name)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Exchange> {
        self.by_name.values_mut()
    }

    pub fn add(&mut self, definition: ExchangeDefinition, alternate: Option<String>) {
        self.by_name.insert(definition.name.clone(), Exchange { definition, alternate, outbound: BTreeMap::new() });
    }

    /// Deletes an exchange, with the bindings from it and to it.
    pub fn remove(&mut self, name: &str) {
        let Some(exchange) = self.by_name.remove(name) else { return };
        for bond in exchange.outbound.values().flatten() {
            self.forget_inbound(bond);
        }
        self.unbind_all_to(&Destination::Exchange(name.into()));
    }

    pub fn has(&self, bond: &Bond) -> bool {
        self.inbound.get(&bond.destination).is_some_and(|bonds| bonds.contains(bond))
    }

    #[cfg(test)]
    pub fn remembers(&self, destination: &Destination) -> bool {
        self.inbound.contains_key(destination)
    }

    pub fn bind(&mut self, bond: Bond) {
        let Some(source) = self.by_name.get_mut(&bond.source) else { return };
        source.outbound.entry(bond.key.clone()).or_default().insert(bond.clone());
        self.inbound.entry(bond.destination.clone()).or_default().insert(bond);
    }

    pub fn unbind_all_to(&mut self, destination: &Destination) {
        let bonds = self.inbound.remove(destination).unwrap_or_default();
        self.unbind(Vec::from_iter(bonds));
    }

    /// Removes bindings. An auto-delete exchange goes with its last one, and takes along the bindings that lead to it.
    pub fn unbind(&mut self, mut bonds: Vec<Bond>) {
        while let Some(bond) = bonds.pop() {
            self.forget_inbound(&bond);
            let Some(source) = self.by_name.get_mut(&bond.source) else { continue };
            if source.forget(&bond) && source.definition.auto_delete && !source.is_in_use() {
                self.by_name.remove(&bond.source);
                bonds.extend(self.inbound.remove(&Destination::Exchange(bond.source)).unwrap_or_default());
            }
        }
    }

    fn forget_inbound(&mut self, bond: &Bond) {
        if let Some(bonds) = self.inbound.get_mut(&bond.destination)
            && bonds.remove(bond)
            && bonds.is_empty()
        {
            self.inbound.remove(&bond.destination);
        }
    }

    /// The queues that a message reaches from this exchange, each once. It fails at an exchange of a plugin's type.
    pub fn route(&self, start: &str, letter: &Letter) -> Result<BTreeSet<QueueId>> {
        let mut queues = BTreeSet::new();
        let mut visited = HashSet::default();
        let mut pending = vec![start];
        while let Some(name) = pending.pop() {
            let Some(exchange) = self.get(name).filter(|_| visited.insert(name)) else { continue };
            match Onward::of(exchange.passed_by(letter)?, exchange.alternate.as_deref()) {
                Onward::Bound(bonds) => {
                    for bond in bonds {
                        match &bond.destination {
                            Destination::Queue(queue) => queues.extend([queue]),
                            Destination::Exchange(next) => pending.push(next),
                        }
                    }
                }
                Onward::Alternate(alternate) => pending.push(alternate),
                Onward::Nowhere => {}
            }
        }
        Ok(queues)
    }
}

impl Exchange {
    /// Whether it is the source of a binding.
    pub fn is_in_use(&self) -> bool {
        !self.outbound.is_empty()
    }

    /// Removes a binding, and says whether it was there.
    fn forget(&mut self, bond: &Bond) -> bool {
        let Some(bonds) = self.outbound.get_mut(&bond.key) else { return false };
        let was_there = bonds.remove(bond);
        if bonds.is_empty() {
            self.outbound.remove(&bond.key);
        }
        was_there
    }

    /// The bindings that a message passes.
    fn passed_by(&self, letter: &Letter) -> Result<Vec<&Bond>> {
        let all = self.outbound.values().flatten();
        let mut passed = Vec::new();
        match &self.definition.kind {
            ExchangeType::Fanout => passed.extend(all),
            ExchangeType::Direct => {
                for key in letter.keys().map(escaped) {
                    passed.extend(self.outbound.get(key.as_ref()).into_iter().flatten());
                }
            }
            ExchangeType::Topic => {
                for key in letter.keys().map(escaped) {
                    let matching = self.outbound.iter().filter(|(pattern, _)| KeyPattern::topic(pattern).matches(&key));
                    passed.extend(matching.flat_map(|(_, bonds)| bonds));
                }
            }
            ExchangeType::Headers => {
                let headers = letter.headers();
                let from_export = false;
                passed.extend(all.filter(|bond| HeaderTest::new(&bond.arguments, from_export).passes(&headers)));
            }
            other => return Err(Object::Exchange(&self.definition.name).is_not_run(other.as_str())),
        }
        Ok(passed)
    }
}
