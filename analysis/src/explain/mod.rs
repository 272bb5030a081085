//! Why a queue or an exchange behaves as it does.

mod arrivals;
mod facts;
mod outlook;
mod settings;
mod wording;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::slice;
use std::sync::Arc;

pub use arrivals::Arrival;
use arrivals::Arrivals;
pub use facts::Setter;
use lagomorph_core::error::TopologyError;
use lagomorph_core::model::{Subject, SubjectKind};
pub use outlook::Outlook;
use serde::Serialize;
pub(crate) use settings::explained_keys;
pub use settings::{Loser, PassedOver, PolicyChoice, Setting};

use crate::flow::leaks::Leaks;
use crate::flow::{Catchment, Flow, MoveKind, Stepper};
use crate::graph::{Link, Route};
use crate::keys::{KeySet, Keys};
use crate::routing::{Budgets, Router};
use crate::text::Map;
use crate::threads::Threads;
use crate::topology::{ExchangeId, Node, Presence, QueueId, Regions, Topology, VhostId};

/// Explains objects of one topology. It keeps what it works out, so ask one explainer about many.
///
/// ```
/// # use lagomorph_analysis::{Explainer, Setter, Topology};
/// let topology = Topology::parse(
///     "queues: [{name: jobs, arguments: {x-max-length: 5}}]\n\
///      policies: [{name: cap, pattern: '', definition: {max-length: 2}}]",
/// )?;
/// let max_length = Explainer::new(&topology).queue("/", "jobs")?.settings.remove(0);
/// assert_eq!(max_length.set_by, Some(Setter::Policy("cap".into())));
/// assert_eq!(max_length.losers[0].why, "the smaller value wins");
/// # Ok::<(), lagomorph_core::Error>(())
/// ```
pub struct Explainer<'a> {
    topology: &'a Topology,
    router: Arc<Router<'a>>,
    regions: Arc<Regions>,
    /// By the number of their region. A vhost that nobody asks about is never followed.
    flows: Vec<Flows<'a>>,
    budgets: OnceCell<Budgets>,
    links: OnceCell<Map<Node, Vec<Link>>>,
    most_exchanges: Option<usize>,
    lists_routes: bool,
    is_for_one_question: bool,
}

#[derive(Default)]
struct Flows<'a> {
    /// What they are kept to, if not their whole region.
    catchment: Option<Catchment>,
    expected: OnceCell<Box<Flow<'a>>>,
    possible: OnceCell<Box<Flow<'a>>>,
    /// Those of the expected flow.
    leaks: RefCell<Leaks<'a>>,
}

/// A part that was too hard to follow has only a partial answer, so each of its queues gets this share of the usual steps.
const EFFORT_WHEN_CUT_SHORT: f64 = 0.01;

/// An object's effective settings, and the ways into and out of it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The queue or the exchange.
    pub subject: Subject,
    /// Its type, such as `quorum` or `topic`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its policy.
    pub policy: PolicyChoice,
    /// A queue's operator policy.
    pub operator_policy: Option<PolicyChoice>,
    /// Every setting that something tries to give it.
    pub settings: Vec<Setting>,
    /// The routes that start or end at it.
    pub routes: Vec<Route>,
    /// The keys that can reach a queue, by the way that they come.
    pub arrivals: Vec<Arrival>,
    /// Where a queue's dead letters go, if it has a dead-letter exchange.
    pub dead_letters: Option<DeadLetters>,
    /// A search hit its limit, so keys may be missing.
    pub truncated: bool,
    /// The arrivals stop at [the nearest exchanges](Explainer::nearest_exchanges), and there are more.
    #[serde(skip)]
    pub abridged: bool,
}

/// Where the dead letters of a queue go next.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct DeadLetters {
    /// The dead-letter exchange.
    pub exchange: Subject,
    /// Whether that exists. `None` if the source would not show it.
    pub exchange_exists: Option<bool>,
    /// The key that they are given, if they do not keep their own.
    pub routing_key: Option<String>,
    /// The queues and shovels that they can reach.
    pub reach: Vec<Subject>,
    /// A key with which no queue takes one.
    pub lost_key: Option<String>,
}

impl Explanation {
    /// All keys that can reach the queue, in any way.
    pub fn keys(&self) -> KeySet {
        KeySet(Keys::any_of(self.arrivals.iter().map(|arrival| arrival.keys.0.clone())))
    }
}

impl<'a> Explainer<'a> {
    /// An explainer that has worked nothing out yet.
    pub fn new(topology: &'a Topology) -> Self {
        Self {
            topology,
            router: Arc::new(Router::new(topology)),
            regions: Arc::new(Regions::new(topology)),
            flows: topology.vhosts.iter().map(|_| Flows::default()).collect(),
            budgets: OnceCell::new(),
            links: OnceCell::new(),
            most_exchanges: None,
            lists_routes: true,
            is_for_one_question: false,
        }
    }

    /// An explainer that follows only the messages that can reach a queue, and keeps nothing for the next one.
    ///
    /// That is much quicker for one queue among many, and much slower for all of them.
    pub fn for_one_question(topology: &'a Topology) -> Self {
        Self { is_for_one_question: true, ..Self::new(topology) }
    }

    /// Lists a queue's arrivals from at most this many exchanges beyond those that it is bound to, and with at most
    /// 100 senders for each.
    ///
    /// On a long chain of exchanges, explaining every queue in full would cost the square of its length.
    #[must_use]
    pub fn nearest_exchanges(self, most: usize) -> Self {
        Self { most_exchanges: Some(most), ..self }
    }

    /// Leaves each explanation's [`routes`](Explanation::routes) empty, for a caller that has the graph.
    #[must_use]
    pub fn without_routes(self) -> Self {
        Self { lists_routes: false, ..self }
    }

    /// Explains a queue.
    pub fn queue(&self, vhost: &str, name: &str) -> Result<Explanation, TopologyError> {
        Ok(self.queue_within(self.topology.find_queue(vhost, name)?, self.most_exchanges))
    }

    /// Explains the queue or the exchange that a finding, a trace or a graph refers to, in whichever cluster it is.
    pub fn object(&self, subject: &Subject) -> Result<Explanation, TopologyError> {
        self.object_within(subject, self.most_exchanges)
    }

    /// The same, with all of a queue's arrivals.
    pub fn object_in_full(&self, subject: &Subject) -> Result<Explanation, TopologyError> {
        self.object_within(subject, None)
    }

    fn object_within(&self, subject: &Subject, most_exchanges: Option<usize>) -> Result<Explanation, TopologyError> {
        let clusters = self.topology.within(subject.cluster.as_deref())?;
        let vhost = subject.home().unwrap_or_default();
        Ok(match subject.kind {
            SubjectKind::Exchange => {
                self.exchange_at(self.topology.find_exchange_among(clusters, vhost, &subject.name)?)
            }
            _ => self.queue_within(self.topology.find_queue_among(clusters, vhost, &subject.name)?, most_exchanges),
        })
    }

    /// Explains a queue with all of its arrivals, even if [only the nearest](Self::nearest_exchanges) were asked for.
    pub fn queue_in_full(&self, vhost: &str, name: &str) -> Result<Explanation, TopologyError> {
        Ok(self.queue_within(self.topology.find_queue(vhost, name)?, None))
    }

    fn queue_within(&self, id: QueueId, most_exchanges: Option<usize>) -> Explanation {
        if self.is_for_one_question {
            return self.queue_alone(id, most_exchanges);
        }
        self.queue_by(&self.flows[self.regions.number(self.topology[id].vhost)], id, most_exchanges)
    }

    /// Looks at nothing outside the queue's region, and at first only at its catchment.
    fn queue_alone(&self, id: QueueId, most_exchanges: Option<usize>) -> Explanation {
        let topology = self.topology;
        let region = self.regions.of(topology[id].vhost);
        let (router, catchment) = Threads::for_objects(region.size())
            .join(|| Router::for_region(topology, region), || Catchment::of(topology, region, id));
        let own = Self {
            router: Arc::new(router),
            regions: self.regions.clone(),
            flows: Vec::new(),
            budgets: OnceCell::new(),
            links: OnceCell::new(),
            ..*self
        };
        let explanation = own.queue_by(&Flows { catchment: Some(catchment), ..Flows::default() }, id, most_exchanges);
        // Which key is the example of a loss depends on the dead letters of other queues too.
        if explanation.dead_letters.as_ref().is_none_or(|route| route.lost_key.is_none()) {
            return explanation;
        }
        own.flow_budgets().renew();
        own.queue_by(&Flows::default(), id, most_exchanges)
    }

    fn queue_by(&self, flows: &Flows<'a>, id: QueueId, most_exchanges: Option<usize>) -> Explanation {
        let queue = &self.topology[id];
        let sources = self.topology.queue_settings(queue);
        let node = Node::Queue(id);
        let possible = self.possible_flow(flows, queue.vhost);
        let mut truncated = possible.is_cut_short_at(node);
        let effort = if truncated { EFFORT_WHEN_CUT_SHORT } else { 1.0 };
        let budgets = Budgets::for_one(self.router.layout(), node, effort);
        let dead_letters = self.dead_letters(flows, id, &budgets);
        truncated |= dead_letters.is_some() && self.expected_flow(flows, queue.vhost).is_cut_short_at(node);
        budgets.renew();
        let mut arrivals = Arrivals::new(possible, most_exchanges, budgets.at(node));
        truncated |= arrivals.search(id).is_err() || budgets.at(node).gave_up();
        Explanation {
            subject: queue.subject(),
            kind: queue.kind.name().into(),
            policy: settings::policy_choice(sources, &queue.policy),
            operator_policy: Some(settings::policy_choice(sources, &queue.operator_policy)),
            settings: settings::settings(sources),
            routes: self.routes(node),
            truncated,
            abridged: arrivals.is_abridged,
            arrivals: arrivals.into_list(),
            dead_letters,
        }
    }

    /// Explains an exchange.
    pub fn exchange(&self, vhost: &str, name: &str) -> Result<Explanation, TopologyError> {
        Ok(self.exchange_at(self.topology.find_exchange(vhost, name)?))
    }

    fn exchange_at(&self, id: ExchangeId) -> Explanation {
        let exchange = &self.topology[id];
        let sources = self.topology.exchange_settings(exchange);
        Explanation {
            subject: exchange.subject(),
            kind: exchange.kind().into(),
            policy: settings::policy_choice(sources, &exchange.policy),
            operator_policy: None,
            settings: settings::settings(sources),
            routes: self.routes(Node::Exchange(id)),
            arrivals: Vec::new(),
            dead_letters: None,
            truncated: false,
            abridged: false,
        }
    }

    fn routes(&self, node: Node) -> Vec<Route> {
        if !self.lists_routes {
            return Vec::new();
        }
        if self.is_for_one_question {
            let region = self.regions.of(self.topology.vhost_of(node));
            let mut routes = Vec::new();
            self.topology.each_link_in(slice::from_ref(region), |link| {
                if link.from == node || link.to == node {
                    routes.push(self.topology.route(link));
                }
            });
            return routes;
        }
        let by_node = self.links.get_or_init(|| {
            let mut by_node = Map::<Node, Vec<Link>>::default();
            for link in self.topology.links() {
                by_node.entry(link.from).or_default().push(link);
                if link.to != link.from {
                    by_node.entry(link.to).or_default().push(link);
                }
            }
            by_node
        });
        by_node.get(&node).into_iter().flatten().map(|link| self.topology.route(*link)).collect()
    }

    fn expected_flow<'f>(&self, flows: &'f Flows<'a>, vhost: VhostId) -> &'f Flow<'a> {
        flows.expected.get_or_init(|| {
            Box::new(match &flows.catchment {
                Some(catchment) => Flow::expected_in(&self.router, catchment, self.flow_budgets()),
                None => Flow::expected(&self.router, slice::from_ref(self.regions.of(vhost)), self.flow_budgets()),
            })
        })
    }

    fn possible_flow<'f>(&self, flows: &'f Flows<'a>, vhost: VhostId) -> &'f Flow<'a> {
        flows.possible.get_or_init(|| {
            Box::new(match &flows.catchment {
                Some(catchment) => Flow::possible_in(&self.router, catchment, self.flow_budgets()),
                None => Flow::possible(&self.router, slice::from_ref(self.regions.of(vhost)), self.flow_budgets()),
            })
        })
    }

    /// A part is followed at most twice, once for each kind of flow, so twice its budget serves both.
    fn flow_budgets(&self) -> &Budgets {
        self.budgets.get_or_init(|| Budgets::for_each_part(self.router.layout(), 2.0))
    }

    fn dead_letters(&self, flows: &Flows<'a>, id: QueueId, budgets: &Budgets) -> Option<DeadLetters> {
        let topology = self.topology;
        let queue = &topology[id];
        let route = queue.behaviour.dead_letter.as_ref()?;
        let flow = self.expected_flow(flows, queue.vhost);
        let leak = flows.leaks.borrow_mut().of(flow, id, MoveKind::DeadLetter(id), budgets);
        let mut reach = BTreeSet::new();
        for death in flow.deaths_in(id) {
            let Ok(keys) = flow.keys_after(death, budgets.at(Node::Queue(id))) else { continue };
            let class = flow.kind_of(death).with_keys(keys);
            let mut spread = Stepper::for_broker(&self.router, budgets).spread(route.exchange, &class);
            spread.drop_refused(topology);
            reach.extend(spread.arrivals.into_iter().map(|arrived| arrived.at));
        }
        let mut reach: Vec<_> = reach.into_iter().map(|to| topology.subject(Node::Queue(to))).collect();
        reach.sort();
        let presence = topology[route.exchange].presence;
        Some(DeadLetters {
            exchange: topology[route.exchange].subject(),
            exchange_exists: (presence != Presence::Unseen).then(|| presence.exists()),
            routing_key: route.key.as_deref().map(Into::into),
            reach,
            lost_key: leak.map(|leak| leak.key),
        })
    }
}

impl std::fmt::Debug for Explainer<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Explainer").finish_non_exhaustive()
    }
}
