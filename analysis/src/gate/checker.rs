//! Picks the search that decides a contract, and weighs its answer against what the source could not show.

use std::cell::OnceCell;
use std::sync::Arc;

use lagomorph_core::error::{TopologyError, TopologyErrorKind};

use super::contract::{Contract, Promise};
use super::never::none_reach;
use super::only::{only_readers, only_writers};
use super::reaches::{Goal, all_reach, rejections_end};
use super::search::{Search, Stop};
use super::verdict::{Breach, Doubt, Ruling, Verdict};
use crate::access::Inquiry;
use crate::budget::TooHard;
use crate::flow::{Class, Flow};
use crate::keys::Pattern;
use crate::routing::{Budgets, Router};
use crate::text::Set;
use crate::topology::{Node, Regions, Topology, VhostId};
use crate::trace::Publish;

const USUAL_EFFORT: f64 = 1.0;

impl Topology {
    /// Decides a contract.
    pub fn check(&self, contract: &Contract) -> Verdict {
        let router = Arc::new(Router::new(self));
        let expected = OnceCell::new();
        let expected_in = |vhost: VhostId| {
            let regions = Regions::around(self, Some(&self.vhosts[vhost].name));
            let budgets = Budgets::for_each_part(router.layout(), USUAL_EFFORT);
            expected.get_or_init(|| Flow::expected(&router, &regions, &budgets))
        };
        match Checker::new(&router, USUAL_EFFORT).check(contract, expected_in) {
            Ok(verdict) => verdict,
            Err(TooHard) => Ruling::Undecided(Doubt::SearchLimit).into(),
        }
    }

    /// For a test: fails unless the contract is shown to hold.
    pub fn require(&self, contract: &Contract) -> Result<(), TopologyError> {
        let message = match self.check(contract) {
            Verdict::Holds => return Ok(()),
            Verdict::Broken { why, is_invalid, hint, .. } => {
                let breach = contract.breach_in_words(&why, is_invalid);
                hint.map(|hint| format!("{breach}. {hint}")).unwrap_or(breach)
            }
            Verdict::Undecided(why) => format!("it cannot be decided whether {contract}: {why}"),
        };
        Err(TopologyError::new(TopologyErrorKind::Analysis, message))
    }
}

/// Decides many contracts on one topology, each at the cost of what it touches. Each has a budget of its own.
pub(crate) struct Checker<'a> {
    search: Search<'a>,
    effort: f64,
    regions: OnceCell<Regions>,
    inquiry: OnceCell<Inquiry<'a>>,
    /// Every word of every binding's key.
    bound_words: OnceCell<Set<&'a str>>,
}

impl<'a> Checker<'a> {
    pub fn new(router: &Arc<Router<'a>>, effort: f64) -> Self {
        Self {
            search: Search::new(router),
            effort,
            regions: OnceCell::new(),
            inquiry: OnceCell::new(),
            bound_words: OnceCell::new(),
        }
    }

    /// `expected_in` gives the flow of the messages that are expected in a vhost.
    pub fn check<'f>(
        &self,
        contract: &Contract,
        expected_in: impl FnOnce(VhostId) -> &'f Flow<'a>,
    ) -> Result<Verdict, TooHard>
    where
        'a: 'f,
    {
        let ruling = match self.decide(contract, expected_in) {
            Ok(ruling) => ruling,
            Err(Stop::Invalid(error)) => Ruling::Broken(Breach::Invalid(error)),
            Err(Stop::TooHard) => return Err(TooHard),
        };
        let ruling = self.doubt_about(&contract.promise, &ruling).map_or(ruling, Ruling::Undecided);
        Ok(ruling.into())
    }

    fn decide<'f>(&self, contract: &Contract, expected_in: impl FnOnce(VhostId) -> &'f Flow<'a>) -> Result<Ruling, Stop>
    where
        'a: 'f,
    {
        let search = &self.search;
        let topology = search.topology;
        let layout = search.router.layout();
        let vhost = contract.vhost.as_str();
        let queue = contract.find_queue(topology)?;
        let clusters = contract.starts_among(topology)?;
        match &contract.promise {
            Promise::Reaches { exchange, keys } => {
                let start = topology.find_exchange_among(clusters, vhost, exchange)?;
                let budgets = Budgets::for_one(layout, Node::Exchange(start), self.effort);
                let message_with = |key: &str| {
                    Some(Publish { exchange: exchange.clone(), ..Publish::to_exchange(&topology[start], key) })
                };
                all_reach(search, start, class_of(keys), Goal { queue, must_rest: false }, message_with, &budgets)
            }
            Promise::NeverReaches { exchange: Some(exchange), keys } => {
                let start = topology.find_exchange_among(clusters, vhost, exchange)?;
                let budgets = Budgets::for_one(layout, Node::Exchange(start), self.effort);
                none_reach(search, vec![start], class_of(keys), queue, &budgets)
            }
            Promise::NeverReaches { exchange: None, keys } => {
                // Where no cluster is named, the promise is about the vhost of this name in each of them.
                let mut vhosts = Vec::from_iter(clusters.iter().filter_map(|own| own.vhost_ids.get(vhost).copied()));
                if vhosts.is_empty() {
                    vhosts.push(topology.find_vhost_among(clusters, vhost)?);
                }
                let regions = self.regions.get_or_init(|| Regions::new(topology));
                let mut starts = Vec::new();
                let mut size = 0;
                for vhost in vhosts {
                    let region = regions.of(vhost);
                    starts.extend(
                        region
                            .exchanges
                            .iter()
                            .filter(|&&id| topology[id].vhost == vhost && topology[id].takes_publishes()),
                    );
                    size += region.exchanges.len() + region.queues.len();
                }
                let budgets = Budgets::for_size(layout, size, self.effort);
                none_reach(search, starts, class_of(keys), queue, &budgets)
            }
            Promise::EndsIn { rejected_in } => {
                let start = topology.find_queue_among(clusters, vhost, rejected_in)?;
                let budgets = Budgets::for_one(layout, Node::Queue(start), self.effort);
                rejections_end(search, expected_in(topology[start].vhost), start, queue, &budgets)
            }
            Promise::OnlyWriters { users } => only_writers(self.inquiry(), queue, users),
            Promise::OnlyReaders { users } => only_readers(self.inquiry(), queue, users),
        }
    }

    fn inquiry(&self) -> &Inquiry<'a> {
        self.inquiry.get_or_init(|| Inquiry::new(&self.search.router, self.effort))
    }

    /// A reason not to trust what the routes that were seen say.
    fn doubt_about(&self, promise: &Promise, ruling: &Ruling) -> Option<Doubt> {
        // What is unseen can only add objects and routes. So it can break a "never", and mend anything else.
        let is_never =
            matches!(promise, Promise::NeverReaches { .. } | Promise::OnlyWriters { .. } | Promise::OnlyReaders { .. });
        let unseen_could_overturn = match ruling {
            Ruling::Holds => is_never,
            Ruling::Broken(Breach::Invalid(_)) => true,
            Ruling::Broken(_) => !is_never,
            Ruling::Undecided(_) => false,
        };
        if unseen_could_overturn && self.lacks_routes() {
            return Some(Doubt::PartialSource);
        }
        if let (Ruling::Holds, Promise::NeverReaches { keys, .. }) = (ruling, promise) {
            return self.mistaken_wildcard(keys).map(|word| Doubt::MistakenWildcard(word.to_owned()));
        }
        None
    }

    fn lacks_routes(&self) -> bool {
        let sections = ["exchanges", "queues", "bindings", "parameters"];
        sections.into_iter().any(|section| self.search.topology.gap(section, None).is_some())
    }

    /// A word such as `payment*` that no binding has. It would keep a "never" by covering no real key.
    fn mistaken_wildcard<'k>(&self, keys: &'k str) -> Option<&'k str> {
        keys.split('.').find(|word| word.len() > 1 && word.contains(['*', '#']) && !self.is_bound(word))
    }

    fn is_bound(&self, word: &str) -> bool {
        let bindings = &self.search.topology.bindings;
        let words = self.bound_words.get_or_init(|| bindings.iter().flat_map(|own| own.key.split('.')).collect());
        words.contains(word)
    }
}

/// The messages whose key matches a topic pattern.
fn class_of(pattern: &str) -> Class {
    Class::shown(Pattern::topic(pattern.into()).into())
}
