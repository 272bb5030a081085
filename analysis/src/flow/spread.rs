//! One publish through the exchanges, for a whole class of messages at once.

use indexmap::IndexSet;
use lagomorph_core::model::Fields;

use super::class::Class;
use super::frontier::Frontier;
use super::step::{Stepper, Way};
use crate::budget::{Budget, TooHard};
use crate::keys::Keys;
use crate::topology::{ExchangeId, LinkId, Node, QueueId, Topology};

/// Where the messages of one publish end up.
#[derive(Default)]
pub(crate) struct Spread {
    /// A queue comes once for each binding by which something arrives.
    pub arrivals: Vec<Arrived<QueueId>>,
    /// What came to the exchanges that were not to be entered.
    pub stopped: Vec<Arrived<ExchangeId>>,
    /// What federation links took, if they were not to be followed.
    pub carried: Vec<Arrived<LinkId>>,
    /// Keys whose fate is unknown, or is another finding's matter.
    pub escaped: Vec<Keys>,
    /// The exchanges that were entered, in order.
    pub entered: Vec<ExchangeId>,
    /// Some binding that may pass compares headers that dead-lettering adds.
    pub reads_deaths: bool,
    /// A search gave up. The keys that it was about count as escaped.
    pub is_cut_short: bool,
}

/// A class at a queue, an exchange or a link.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Arrived<Id> {
    pub at: Id,
    pub class: Class,
}

impl Spread {
    /// Takes the queues that refuse every message out of the arrivals, and returns the first of them.
    pub fn drop_refused(&mut self, topology: &Topology) -> Option<QueueId> {
        let refusing =
            self.arrivals.iter().map(|arrived| arrived.at).find(|&queue| topology[queue].refuses_everything())?;
        self.arrivals.retain(|arrived| !topology[arrived.at].refuses_everything());
        Some(refusing)
    }

    /// The keys that are not lost when the message has just these headers.
    pub fn kept_keys(&self, headers: &Fields) -> Keys {
        let delivered = self.arrivals.iter().map(|arrived| &arrived.class).filter(|class| class.headers == *headers);
        Keys::any_of(delivered.map(|class| &class.keys).chain(&self.escaped).cloned())
    }

    /// The keys of `class` that reach no queue, unless a header is added.
    pub fn lost(&self, class: &Class, budget: &Budget) -> Result<Keys, TooHard> {
        class.keys.difference(&self.kept_keys(&class.headers), budget)
    }

    pub fn reaches_nothing(&self) -> bool {
        self.arrivals.is_empty() && self.escaped.is_empty()
    }
}

impl Stepper<'_> {
    /// Follows a class from an exchange to the queues that get it.
    pub fn spread(&self, exchange: ExchangeId, class: &Class) -> Spread {
        self.spread_up_to(exchange, class, |_| false)
    }

    /// The same, but it does not enter the exchanges that `stops_at` picks.
    pub fn spread_up_to(&self, exchange: ExchangeId, class: &Class, stops_at: impl Fn(ExchangeId) -> bool) -> Spread {
        self.walk(exchange, class, stops_at, Links::Followed)
    }

    /// The same, but it stops at federation links. So it is one publish to the broker, which gives a queue one copy.
    pub fn spread_up_to_links(&self, exchange: ExchangeId, class: &Class) -> Spread {
        self.walk(exchange, class, |_| false, Links::Listed)
    }

    fn walk(&self, exchange: ExchangeId, class: &Class, stops_at: impl Fn(ExchangeId) -> bool, links: Links) -> Spread {
        let mut walk = Walk { stepper: self, places: IndexSet::default(), frontier: Frontier::new() };
        let mut spread = Spread::default();
        walk.offer(exchange, class.clone());
        while spread.arrivals.len() < self.most_ways
            && let Some(place) = walk.frontier.next_place()
        {
            let Arrived { at, class: ref kind } = walk.places[place];
            let arrived = match walk.frontier.take(place, self.budgets.at(Node::Exchange(at))) {
                Ok(keys) if keys.is_nothing() => continue,
                Ok(keys) => kind.with_keys(keys),
                Err(TooHard) => {
                    spread.is_cut_short = true;
                    spread.escaped.push(class.keys.clone());
                    continue;
                }
            };
            let step = self.step(at, &arrived, |onward| {
                if let (Links::Listed, Way::Binding(binding)) = (links, onward.way)
                    && let Some(link) = self.router.topology.link_of(binding)
                {
                    spread.carried.push(Arrived { at: link, class: onward.class });
                    return;
                }
                match onward.to {
                    Node::Queue(queue) => spread.arrivals.push(Arrived { at: queue, class: onward.class }),
                    Node::Exchange(next) if stops_at(next) => {
                        spread.stopped.push(Arrived { at: next, class: onward.class })
                    }
                    Node::Exchange(next) => walk.offer(next, onward.class),
                }
            });
            spread.entered.push(at);
            spread.escaped.extend(step.escaped);
            spread.reads_deaths |= step.reads_deaths;
            spread.is_cut_short |= step.is_cut_short;
        }
        spread
    }
}

/// What a spread does at a federation link.
#[derive(Clone, Copy)]
enum Links {
    Followed,
    Listed,
}

struct Walk<'a> {
    stepper: &'a Stepper<'a>,
    /// Each exchange with each kind of class that has come to it.
    places: IndexSet<Arrived<ExchangeId>, foldhash::fast::RandomState>,
    frontier: Frontier<usize>,
}

impl Walk<'_> {
    fn offer(&mut self, exchange: ExchangeId, class: Class) {
        let (place, _) = self.places.insert_full(Arrived { at: exchange, class: class.kind() });
        self.frontier.offer(place, self.stepper.router.layout().rank(Node::Exchange(exchange)), class.keys);
    }
}
