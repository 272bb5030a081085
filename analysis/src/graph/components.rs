//! Strongly connected components of a list of edges.

use petgraph::graph::{DiGraph, NodeIndex};
use std::hash::Hash;

use crate::text::{Map, grouped};

/// For each component that has a cycle, its edges, in their given order.
pub(crate) fn cyclic<E: Copy, N: Hash + Eq>(
    edges: impl IntoIterator<Item = E>,
    ends: impl Fn(E) -> (N, N),
) -> Vec<Vec<E>> {
    let (mut graph, mut numbers) = (DiGraph::<(), E>::new(), Map::<N, NodeIndex>::default());
    for edge in edges {
        let (from, to) = ends(edge);
        let [from, to] = [from, to].map(|node| *numbers.entry(node).or_insert_with(|| graph.add_node(())));
        graph.add_edge(from, to, edge);
    }
    let mut component_of = vec![0; graph.node_count()];
    // Unlike Tarjan's, this one does not recurse.
    for (number, members) in petgraph::algo::kosaraju_scc(&graph).into_iter().enumerate() {
        members.into_iter().for_each(|node| component_of[node.index()] = number);
    }
    let inner = graph.raw_edges().iter().filter_map(|edge| {
        let [from, to] = [edge.source(), edge.target()].map(|node| component_of[node.index()]);
        (from == to).then_some((from, edge.weight))
    });
    grouped(inner).into_iter().map(|(_, edges)| edges).collect()
}
