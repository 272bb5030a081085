use lagomorph_core::error::TopologyError;

use super::spread::{Class, Evidence, spread};
use crate::keys::KeySet;
use crate::routing::Router;
use crate::subject::Subject;
use crate::topology::{Node, Topology};

/// Where the keys of a set go in one publish with no headers.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Deliveries {
    /// Each queue or shovel that some keys reach, with those keys. Behind a consistent-hash exchange, they may reach it.
    pub reached: Vec<(Subject, KeySet)>,
    /// The keys that reach nothing.
    pub lost: KeySet,
    /// The keys that may go further than the topology shows, or that were too hard to follow.
    pub unknown: KeySet,
}

impl Topology {
    /// Routes every key of a set at once.
    pub fn deliveries(&self, vhost: &str, exchange: &str, keys: &KeySet) -> Result<Deliveries, TopologyError> {
        let (router, exchange) = (Router::new(self), self.find_exchange(vhost, exchange)?);
        let (mut reached, mut lost, mut unknown) =
            (std::collections::BTreeMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
        for term in &keys.terms {
            let class = Class { keys: term.clone(), evidence: Evidence::Shown, ..Class::default() };
            let spread = spread(&router, exchange, &class, true);
            match spread.lost(&class) {
                Some(terms) => lost.extend(terms),
                None => unknown.push(term.clone()),
            }
            unknown.extend(spread.escaped);
            for (queue, class) in spread.arrivals.into_iter().filter(|(_, class)| class.headers.is_empty()) {
                reached.entry(queue).or_default().push(class.keys);
            }
        }
        let reached =
            reached.into_iter().map(|(queue, terms)| (self.subject(Node::Queue(queue)), KeySet::of(terms))).collect();
        Ok(Deliveries { reached, lost: KeySet::of(lost), unknown: KeySet::of(unknown) })
    }
}
