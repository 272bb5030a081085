//! The topology as a plain graph, in which a route is an edge whether or not any key takes it.

pub(crate) mod components;
pub(crate) mod cycles;
mod drawing;
mod links;

pub use drawing::{Graph, GraphEdge, GraphNode};
use lagomorph_core::model::Subject;
pub(crate) use links::{Link, Via};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::text::Set;
use crate::topology::{Destination, Node, Side, Topology};

/// A way from one exchange or queue to another.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Route {
    /// What makes it.
    pub kind: RouteKind,
    /// Where it starts.
    pub from: Subject,
    /// Where it ends. A route by name through the default exchange ends at the queue that it names, or at that
    /// exchange if its keys may name any queue.
    pub to: Subject,
    /// A binding's key, or the key that a dead letter or a shovelled message is given.
    pub routing_key: Option<String>,
    /// A binding's arguments.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub arguments: Map<String, Value>,
    /// The shovel, for a shovel's hop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shovel: Option<Subject>,
    /// The upstream, for a federation link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upstream: Option<Subject>,
}

/// The kinds of [`Route`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RouteKind {
    /// A binding.
    Binding,
    /// A queue's effective dead-letter exchange.
    DeadLetter,
    /// An exchange's effective alternate.
    Alternate,
    /// A shovel whose ends are both confirmed to be in this cluster.
    Shovel,
    /// A federation link, from its upstream to its downstream.
    Federation,
}

/// Elementary cycles, each as its routes in order.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Cycles {
    /// At most as many as were asked for.
    pub cycles: Vec<Vec<Route>>,
    /// True exactly when there are more.
    pub truncated: bool,
}

impl Topology {
    /// Every route whose ends exist.
    pub fn routes(&self) -> impl Iterator<Item = Route> {
        self.links().into_iter().map(|link| self.route(link))
    }

    /// The strongly connected components. Each queue and exchange is in exactly one.
    pub fn components(&self) -> Vec<Vec<Subject>> {
        let cyclic = self.cyclic_nodes();
        let in_cycles: Set<_> = cyclic.iter().flatten().copied().collect();
        let alone = self.nodes().filter(|node| self.is_drawn(*node) && !in_cycles.contains(node));
        let mut alone: Vec<_> = alone.collect();
        alone.sort();
        let singletons = alone.into_iter().map(|node| vec![node]);
        cyclic.into_iter().chain(singletons).map(|nodes| self.subjects(nodes)).collect()
    }

    /// The strongly connected components that have a cycle.
    pub fn cyclic_components(&self) -> Vec<Vec<Subject>> {
        self.cyclic_nodes().into_iter().map(|nodes| self.subjects(nodes)).collect()
    }

    /// Elementary cycles of the graph, whether or not a message can take them.
    pub fn structural_cycles(&self, max_cycles: usize) -> Cycles {
        self.cycles(|_| true, max_cycles)
    }

    /// The cycles that cross a dead-letter route or a shovel. Only on those can a message come round again.
    pub fn loop_candidates(&self, max_cycles: usize) -> Cycles {
        self.cycles(|link| matches!(link.via, Via::DeadLetter(_) | Via::Shovel(_)), max_cycles)
    }

    fn cycles(&self, wanted: impl Fn(&Link) -> bool, most: usize) -> Cycles {
        let found = cycles::find(&self.links(), wanted, most);
        let routes = |links: Vec<Link>| links.into_iter().map(|link| self.route(link)).collect();
        Cycles { cycles: found.cycles.into_iter().map(routes).collect(), truncated: found.has_more }
    }

    fn cyclic_nodes(&self) -> Vec<Vec<Node>> {
        components::cyclic(self.links(), Link::numbers).iter().map(|links| nodes_of(links)).collect()
    }

    fn subjects(&self, nodes: Vec<Node>) -> Vec<Subject> {
        nodes.into_iter().map(|node| self.subject(node)).collect()
    }

    pub(crate) fn route(&self, link: Link) -> Route {
        let route = |kind, key: Option<&str>| Route {
            kind,
            from: self.subject(link.from),
            to: self.subject(link.to),
            routing_key: key.map(String::from),
            arguments: Map::new(),
            shovel: None,
            upstream: None,
        };
        match link.via {
            Via::Alternate => route(RouteKind::Alternate, None),
            Via::DeadLetter(queue) => {
                let dead_letter = self[queue].behaviour.dead_letter.as_ref();
                route(RouteKind::DeadLetter, dead_letter.and_then(|dead_letter| dead_letter.key.as_deref()))
            }
            Via::Binding(id) => {
                Route { arguments: self[id].arguments.to_map(), ..route(RouteKind::Binding, Some(&self[id].key)) }
            }
            Via::Federation(id) => {
                Route { upstream: Some(self.federation.subject(id)), ..route(RouteKind::Federation, None) }
            }
            Via::Shovel(id) => {
                let shovel = &self.shovels[id];
                let key = match &shovel.destination {
                    Destination::Exchange(_, key) => key.as_deref(),
                    _ => shovel.setting(Side::Destination, "exchange-key").as_str(),
                };
                Route { shovel: Some(shovel.entry.subject()), ..route(RouteKind::Shovel, key) }
            }
        }
    }
}

/// The members of a cyclic component, in order.
pub(crate) fn nodes_of(links: &[Link]) -> Vec<Node> {
    let mut nodes: Vec<_> = links.iter().map(|link| link.from).collect();
    nodes.sort();
    nodes.dedup();
    nodes
}
