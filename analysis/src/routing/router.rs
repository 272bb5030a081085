//! Which bindings of an exchange a message passes, with indexes for the exchanges that have many.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use lagomorph_core::model::Fields;
use lagomorph_core::rules::routing::HeaderTest;

use super::header_index::HeaderIndex;
use super::layout::Layout;
use crate::budget::{Budget, TooHard};
use crate::keys::{Index, Keys, Pattern};
use crate::text::{self, Name};
use crate::topology::{
    Binding, BindingId, Destination, Exchange, ExchangeId, ExchangeKind, QueueId, Region, Topology, VhostId,
};

/// An index of an exchange's keys costs about as much as trying each of its bindings this many times.
const SCANS_PER_INDEX: usize = 4;

pub(crate) struct Router<'a> {
    pub topology: &'a Topology,
    /// One for each exchange. They are boxed and lazy, since few exchanges are large enough to need any.
    lookups: Vec<OnceLock<Box<Lookups>>>,
    layout: OnceLock<Arc<Layout>>,
    /// Whether any shovel sends a message to the exchange that it came through, which must then be remembered.
    pub republishes: bool,
}

/// What is worked out about one exchange when it is first needed.
#[derive(Default)]
struct Lookups {
    by_key: OnceLock<Index<BindingId>>,
    /// How often single keys have been matched here.
    scans: AtomicUsize,
    by_headers: OnceLock<HeaderIndex>,
    by_name: OnceLock<Index<QueueId>>,
    unbound_keys: OnceLock<Keys>,
}

impl<'a> Router<'a> {
    pub fn new(topology: &'a Topology) -> Self {
        let republishes = topology.shovels.iter().any(|shovel| matches!(shovel.destination, Destination::Original(..)));
        let lookups = topology.exchanges.iter().map(|_| OnceLock::new()).collect();
        Self { topology, lookups, layout: OnceLock::new(), republishes }
    }

    /// One for questions that stay within a region.
    pub fn for_region(topology: &'a Topology, region: &Region) -> Self {
        Self { layout: Arc::new(Layout::of_region(topology, region)).into(), ..Self::new(topology) }
    }

    pub fn layout(&self) -> &Arc<Layout> {
        self.layout.get_or_init(|| Arc::new(Layout::new(self.topology)))
    }

    fn lookups(&self, exchange: ExchangeId) -> &Lookups {
        self.lookups[exchange.0 as usize].get_or_init(Box::default)
    }

    /// The keys that a binding of a direct or topic exchange accepts.
    pub fn pattern(&self, id: BindingId) -> Pattern {
        let Binding { source, key, .. } = &self.topology[id];
        if self.topology[*source].kind == ExchangeKind::Topic {
            Pattern::topic(key.clone())
        } else {
            Pattern::exact(key.clone())
        }
    }

    pub fn header_test(&self, id: BindingId) -> HeaderTest<'a> {
        let topology = self.topology;
        let binding = &topology[id];
        HeaderTest::new(&binding.arguments, topology.cluster_of(topology[binding.source].vhost).is_from_broker())
    }

    /// The keys that a binding lets through, if the headers and the hash allow.
    pub fn bound_keys(&self, id: BindingId) -> Keys {
        if self.topology[self.topology[id].source].kind.routes_by_key() { self.pattern(id).into() } else { Keys::All }
    }

    /// The keys that an exchange may hand to its alternate.
    pub fn unbound_keys(&self, id: ExchangeId) -> Keys {
        let exchange = &self.topology[id];
        if !exchange.kind.routes_by_key() {
            return Keys::All;
        }
        let work_out = || Keys::any_of(exchange.bindings.iter().map(|&binding| self.bound_keys(binding))).complement();
        self.lookups(id).unbound_keys.get_or_init(work_out).clone()
    }

    /// The bindings of an exchange, in order, less some that no message with these keys and headers passes.
    ///
    /// It keeps at least `most_guesses` of the bindings that further headers would pass, if there are so many.
    pub fn candidates(
        &self,
        id: ExchangeId,
        keys: &Keys,
        headers: &Fields,
        most_guesses: usize,
        budget: &Budget,
    ) -> Result<Cow<'a, [BindingId]>, TooHard> {
        let Exchange { bindings, kind, .. } = &self.topology[id];
        let found = match kind {
            _ if bindings.len() <= Index::<BindingId>::FEW => None,
            ExchangeKind::Direct | ExchangeKind::Topic if *keys != Keys::All => {
                keys.candidates_in(self.key_index(id), budget)?
            }
            ExchangeKind::Headers => Some(self.header_index(id).candidates(headers, most_guesses, budget)?),
            _ => None,
        };
        Ok(found.map_or(Cow::Borrowed(bindings), Cow::Owned))
    }

    fn key_index(&self, exchange: ExchangeId) -> &Index<BindingId> {
        self.lookups(exchange).by_key.get_or_init(|| {
            let mut index = Index::new();
            for &binding in &self.topology[exchange].bindings {
                index.add(binding, &self.pattern(binding));
            }
            index
        })
    }

    fn header_index(&self, exchange: ExchangeId) -> &HeaderIndex {
        self.lookups(exchange).by_headers.get_or_init(|| {
            let mut index = HeaderIndex::default();
            for &binding in &self.topology[exchange].bindings {
                index.add(binding, &self.header_test(binding));
            }
            index
        })
    }

    /// The queues of a vhost, in order, less some whose names are not among these keys.
    pub fn named_candidates(&self, vhost: VhostId, keys: &Keys, budget: &Budget) -> Result<Vec<QueueId>, TooHard> {
        let topology = self.topology;
        let vhost = &topology.vhosts[vhost];
        let all = || {
            let mut queues: Vec<_> =
                vhost.queues.values().copied().filter(|&id| topology[id].presence.exists()).collect();
            queues.sort_unstable();
            queues
        };
        if *keys == Keys::All {
            return Ok(all());
        }
        let index = self.lookups(vhost.default_exchange).by_name.get_or_init(|| {
            let mut index = Index::new();
            for queue in all() {
                index.add(queue, &Pattern::exact(topology[queue].name().into()));
            }
            index
        });
        Ok(keys.candidates_in(index, budget)?.unwrap_or_else(all))
    }

    /// The bindings that a message with any of these keys passes.
    pub fn matching(&self, exchange: ExchangeId, keys: &[Name], headers: &Fields) -> Vec<BindingId> {
        let candidates =
            |keys: &Keys| self.candidates(exchange, keys, headers, 0, &Budget::unlimited()).unwrap_or_default();
        let mut found = Vec::new();
        match self.topology[exchange].kind {
            ExchangeKind::Direct | ExchangeKind::Topic => {
                for key in keys {
                    let near = if self.is_matched_often(exchange) { Keys::exact(key.clone()) } else { Keys::All };
                    let candidates = candidates(&near);
                    found.extend(candidates.iter().filter(|&&id| self.pattern(id).matches(key)));
                }
                found.sort_unstable();
                found.dedup();
            }
            ExchangeKind::Headers => {
                found.extend(candidates(&Keys::All).iter().filter(|&&id| self.header_test(id).passes(headers)));
            }
            _ => found.extend(&self.topology[exchange].bindings),
        }
        found
    }

    /// Counts one match, and says whether an index pays by now. It does not for the one message of a trace.
    fn is_matched_often(&self, exchange: ExchangeId) -> bool {
        self.topology[exchange].bindings.len() > Index::<BindingId>::FEW
            && self.lookups(exchange).scans.fetch_add(1, Ordering::Relaxed) >= SCANS_PER_INDEX
    }

    /// The binding that a message came closest to passing.
    pub fn nearest_binding(&self, exchange: ExchangeId, key: &str, headers: &Fields) -> Option<BindingId> {
        let Exchange { bindings, kind, .. } = &self.topology[exchange];
        let distance = |&id: &BindingId| {
            let bound = &self.topology[id].key;
            if *kind == ExchangeKind::Headers {
                let test = self.header_test(id);
                test.pairs.iter().filter(|pair| !test.holds(**pair, headers)).count()
            } else if Pattern::topic(bound.clone()).matches(key) {
                0
            } else {
                let start = |text: &'_ str| text.chars().take(255).collect::<String>();
                strsim::levenshtein(&start(bound), &start(key))
            }
        };
        bindings.iter().copied().take(text::MOST_CANDIDATES).min_by_key(distance)
    }
}
