//! Strongly connected components of a list of edges.

use petgraph::graph::DiGraph;

use crate::text::Map;

/// For each component that has a cycle, its edges, in their given order. `ends` gives the numbers of an edge's nodes.
pub(crate) fn cyclic<E: Copy>(edges: impl IntoIterator<Item = E>, ends: impl Fn(E) -> (u32, u32)) -> Vec<Vec<E>> {
    numbered(edges, ends).chunk_by(|a, b| a.0 == b.0).map(|own| own.iter().map(|(_, edge)| *edge).collect()).collect()
}

/// The same edges in one list.
pub(crate) fn on_cycles<E: Copy>(edges: impl IntoIterator<Item = E>, ends: impl Fn(E) -> (u32, u32)) -> Vec<E> {
    numbered(edges, ends).into_iter().map(|(_, edge)| edge).collect()
}

/// The edges that lie on cycles, sorted by a number for their component.
fn numbered<E: Copy>(edges: impl IntoIterator<Item = E>, ends: impl Fn(E) -> (u32, u32)) -> Vec<(u32, E)> {
    let mut edges = Vec::from_iter(edges);
    let mut arcs: Vec<_> = edges.iter().copied().map(ends).collect();
    let nodes = arcs.iter().map(|&(from, to)| from.max(to) as usize + 1).max().unwrap_or(0);
    let is_dense = nodes <= 64 * arcs.len();
    if is_dense {
        drop_dead_ends(nodes, &mut edges, &mut arcs);
    }
    // The nodes that are left are numbered afresh, so that the search is in proportion to them.
    let mut numbers = Map::with_capacity_and_hasher(arcs.len(), Default::default());
    for end in arcs.iter_mut().flat_map(|(from, to)| [from, to]) {
        let next = numbers.len() as u32;
        *end = *numbers.entry(*end).or_insert(next);
    }
    let graph = DiGraph::<(), ()>::from_edges(&arcs);
    let mut component_of = vec![0; numbers.len()];
    // Unlike Tarjan's, this one does not recurse.
    for members in petgraph::algo::kosaraju_scc(&graph) {
        members.iter().for_each(|node| component_of[node.index()] = members[0].index());
    }
    // A component's number is the position of its first edge.
    let mut firsts = vec![None; numbers.len()];
    let inner = (0..).zip(arcs).zip(edges).filter_map(|((position, (from, to)), edge)| {
        let [from, to] = [from, to].map(|node| component_of[node as usize]);
        (from == to).then(|| (*firsts[from].get_or_insert(position), edge))
    });
    let mut inner: Vec<_> = inner.collect();
    inner.sort_by_key(|(component, _)| *component);
    inner
}

/// Drops edges that cannot be on a cycle, since a node of theirs has no way in or no way out. Most graphs are mostly that.
fn drop_dead_ends<E>(nodes: usize, edges: &mut Vec<E>, arcs: &mut Vec<(u32, u32)>) {
    const ROUNDS: usize = 4;
    for _ in 0..ROUNDS {
        let before = arcs.len();
        let (mut is_entered, mut is_left) = (vec![false; nodes], vec![false; nodes]);
        arcs.iter().for_each(|&(from, to)| (is_left[from as usize], is_entered[to as usize]) = (true, true));
        let goes_on = |&(from, to): &(u32, u32)| is_entered[from as usize] && is_left[to as usize];
        let mut kept = arcs.iter().map(goes_on);
        edges.retain(|_| kept.next().unwrap_or(true));
        arcs.retain(goes_on);
        if arcs.len() == before {
            break;
        }
    }
}
