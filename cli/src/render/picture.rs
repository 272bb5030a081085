//! What every picture of a graph says, whatever its format.

use std::collections::BTreeMap;

use lagomorph_analysis::{Graph, GraphNode, Route, RouteKind};

use super::json_table;

pub fn name(node: &GraphNode) -> &str {
    if node.subject.name.is_empty() { "(default)" } else { &node.subject.name }
}

/// What tells a route from the others of its kind: its shovel, key and arguments.
pub fn detail(route: &Route) -> String {
    let parts = [
        route.shovel.as_ref().or(route.upstream.as_ref()).map(|carrier| carrier.name.clone()),
        route.routing_key.clone().filter(|key| !key.is_empty()),
        json_table(&route.arguments),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// The kind and the detail, for a picture that has no legend.
pub fn caption(route: &Route) -> String {
    let kind = match route.kind {
        RouteKind::DeadLetter => "dead letters",
        RouteKind::Alternate => "alternate",
        RouteKind::Shovel => "shovel",
        RouteKind::Federation => "federation",
        _ => return detail(route),
    };
    let detail = detail(route);
    if detail.is_empty() { kind.into() } else { format!("{kind}: {detail}") }
}

/// The positions of each vhost's nodes in the graph.
pub type Vhosts<'a> = BTreeMap<&'a str, Vec<usize>>;

/// The vhosts of each joined cluster. Those of a single source are under `None`.
pub fn by_cluster(graph: &Graph) -> BTreeMap<Option<&str>, Vhosts<'_>> {
    let mut clusters: BTreeMap<_, Vhosts<'_>> = BTreeMap::new();
    for (position, GraphNode { subject, .. }) in graph.nodes.iter().enumerate() {
        let vhosts = clusters.entry(subject.cluster.as_deref()).or_default();
        vhosts.entry(subject.vhost.as_deref().unwrap_or_default()).or_default().push(position);
    }
    clusters
}
