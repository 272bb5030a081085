//! The graph, or a part of it, in the form that a picture needs.

use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::model::Subject;
use serde::Serialize;

use super::{Link, Route};
use crate::text::{Map, Set, did_you_mean};
use crate::topology::{Node, Presence, Topology};

/// Queues and exchanges with the routes between them. A built-in exchange that no route touches is left out.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Graph {
    /// The exchanges, then the queues.
    pub nodes: Vec<GraphNode>,
    /// The routes.
    pub edges: Vec<GraphEdge>,
}

/// A queue or an exchange in a [`Graph`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct GraphNode {
    /// Which one.
    #[serde(flatten)]
    pub subject: Subject,
    /// Its type, such as `quorum` or `topic`. One that is not declared is `missing`, or `unseen` if the source could omit it.
    #[serde(rename = "type")]
    pub kind: String,
    /// False if it is drawn only because a route names it.
    #[serde(skip)]
    pub exists: bool,
}

/// A route in a [`Graph`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct GraphEdge {
    /// The positions of its start and its end among the nodes.
    #[serde(skip)]
    pub ends: (usize, usize),
    /// The route.
    #[serde(flatten)]
    pub route: Route,
}

impl Topology {
    /// Everything, or one vhost with the far ends of the shovels that enter or leave it.
    pub fn graph(&self, vhost: Option<&str>) -> Graph {
        let mut links = self.drawn_links();
        links.retain(|link| self.is_in(link.from, vhost) || self.is_in(link.to, vhost));
        let is_declared = |node| matches!(self.presence(node), Presence::Declared | Presence::MadeByShovel(_));
        let mut wanted: Set<_> = self.nodes().filter(|&node| is_declared(node) && self.is_in(node, vhost)).collect();
        wanted.extend(links.iter().flat_map(|link| [link.from, link.to]));
        self.drawing(&wanted, &links)
    }

    /// What lies within `depth` routes, followed either way, of each queue and exchange that has this name.
    ///
    /// ```
    /// # use lagomorph_analysis::Topology;
    /// let topology = Topology::parse(
    ///     "exchanges: [{name: dlx, type: fanout}]\n\
    ///      queues: [{name: orders, arguments: {x-dead-letter-exchange: dlx}}, {name: mail}]",
    /// )?;
    /// let graph = topology.graph_around("orders", None, 1)?;
    /// assert_eq!((graph.nodes.len(), graph.edges.len()), (2, 1));
    /// # Ok::<(), lagomorph_core::Error>(())
    /// ```
    pub fn graph_around(&self, name: &str, vhost: Option<&str>, depth: usize) -> Result<Graph, TopologyError> {
        let candidates = self.drawn_nodes().filter(|&node| self.is_in(node, vhost));
        let mut outermost: Vec<_> = candidates.clone().filter(|&node| self.name_of(node) == name).collect();
        if outermost.is_empty() {
            let hint = did_you_mean(name, candidates.map(|node| self.name_of(node)));
            let within = vhost.map(|vhost| format!(" in vhost `{vhost}`")).unwrap_or_default();
            let message = format!("there is no queue or exchange `{name}`{within}. {hint}");
            return Err(TopologyError::new(TopologyErrorKind::Analysis, message.trim_end()));
        }
        let links = self.drawn_links();
        let mut neighbours = Map::<Node, Vec<Node>>::default();
        for link in &links {
            neighbours.entry(link.from).or_default().push(link.to);
            neighbours.entry(link.to).or_default().push(link.from);
        }
        let mut near: Set<_> = outermost.iter().copied().collect();
        for _ in 0..depth.min(links.len()) {
            let next = outermost.iter().filter_map(|node| neighbours.get(node)).flatten().copied();
            outermost = next.filter(|&node| near.insert(node)).collect();
        }
        Ok(self.drawing(&near, &links))
    }

    /// A shovel's private queue is left out, since the shovel's own edge stands for it. So are a link's objects.
    fn drawn_nodes(&self) -> impl Iterator<Item = Node> + Clone {
        self.nodes().filter(|&node| !self.is_private(node))
    }

    /// The routes that lack an end are drawn too, after the others: a broken route is what a reader most needs to see.
    fn drawn_links(&self) -> Vec<Link> {
        let mut links = Vec::new();
        self.each_link(|_| true, &mut |link| links.push(link));
        links.retain(|link| !self.is_private(link.from) && !self.is_private(link.to));
        links.sort_by_key(|link| !self.is_drawn(link.from) || !self.is_drawn(link.to));
        links
    }

    fn is_private(&self, node: Node) -> bool {
        matches!(self.presence(node), Presence::Private(_)) || self.federation.superseded.contains(&node)
    }

    /// With no vhost, every node of the clusters in view counts.
    fn is_in(&self, node: Node, vhost: Option<&str>) -> bool {
        self.is_asked_about(self.vhost_of(node), vhost)
    }

    fn name_of(&self, node: Node) -> &str {
        match node {
            Node::Queue(id) => self[id].name(),
            Node::Exchange(id) => self[id].name(),
        }
    }

    fn drawing(&self, wanted: &Set<Node>, links: &[Link]) -> Graph {
        let mut graph = Graph { nodes: Vec::with_capacity(wanted.len()), edges: Vec::with_capacity(links.len()) };
        let mut positions = Map::default();
        for node in self.drawn_nodes().filter(|node| wanted.contains(node)) {
            positions.insert(node, graph.nodes.len());
            graph.nodes.push(self.graph_node(node));
        }
        for link in links {
            if let (Some(&from), Some(&to)) = (positions.get(&link.from), positions.get(&link.to)) {
                graph.edges.push(GraphEdge { ends: (from, to), route: self.route(*link) });
            }
        }
        graph
    }

    fn graph_node(&self, node: Node) -> GraphNode {
        let presence = self.presence(node);
        let kind = match (presence, node) {
            (Presence::Missing, _) => "missing",
            (Presence::Unseen, _) => "unseen",
            (_, Node::Queue(id)) => self[id].kind.name(),
            (_, Node::Exchange(id)) => self[id].kind(),
        };
        GraphNode { subject: self.subject(node), kind: kind.into(), exists: presence.exists() }
    }
}
