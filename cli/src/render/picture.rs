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
pub fn by_vhost(graph: &Graph) -> BTreeMap<&str, Vec<usize>> {
    let mut vhosts: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (position, node) in graph.nodes.iter().enumerate() {
        vhosts.entry(node.subject.vhost.as_deref().unwrap_or_default()).or_default().push(position);
    }
    vhosts
}
