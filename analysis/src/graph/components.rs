//! Strongly connected components of a list of edges.

use petgraph::graph::DiGraph;

use crate::id_map::IdMap;

/// With more node numbers than this for each edge, a table of all nodes costs more than it saves.
const MOST_NODES_PER_EDGE: usize = 64;

/// How often the edges that lead from or to a dead end are dropped before the search.
const PRUNING_ROUNDS: usize = 4;

/// The numbers of the nodes at the two ends of an edge.
#[derive(Clone, Copy)]
pub(crate) struct Ends {
    pub from: u32,
    pub to: u32,
}

/// For each component that has a cycle, its edges, in their given order.
pub(crate) fn cyclic<E: Copy>(edges: impl IntoIterator<Item = E>, ends: impl Fn(E) -> Ends) -> Vec<Vec<E>> {
    let edges = Vec::from_iter(edges);
    let ends = edges.iter().copied().map(ends).collect();
    cyclic_by_ends(edges, ends)
}

pub(crate) fn has_cycle(edges: Vec<Ends>) -> bool {
    !cyclic_by_ends(vec![(); edges.len()], edges).is_empty()
}

fn cyclic_by_ends<E>(mut edges: Vec<E>, mut ends: Vec<Ends>) -> Vec<Vec<E>> {
    start_at_zero(&mut ends);
    drop_dead_ends(&mut edges, &mut ends);
    let nodes = renumber(&mut ends);

    let mut graph = DiGraph::<(), ()>::with_capacity(nodes, ends.len());
    graph.extend_with_edges(ends.iter().map(|ends| (ends.from, ends.to)));
    let mut leader_of = vec![0; nodes];
    // Unlike Tarjan's algorithm, this one does not recurse.
    for members in petgraph::algo::kosaraju_scc(&graph) {
        for node in &members {
            leader_of[node.index()] = members[0].index() as u32;
        }
    }

    let mut position_of: Vec<Option<u32>> = vec![None; nodes];
    let mut components: Vec<Vec<E>> = Vec::new();
    for (edge, Ends { from, to }) in edges.into_iter().zip(ends) {
        let leader = leader_of[from as usize];
        if leader == leader_of[to as usize] {
            let position = *position_of[leader as usize].get_or_insert(components.len() as u32) as usize;
            if position == components.len() {
                components.push(Vec::new());
            }
            components[position].push(edge);
        }
    }
    components
}

/// The edges of one region may have high numbers that lie close together, and a table of their nodes should be small.
fn start_at_zero(all: &mut [Ends]) {
    let lowest = all.iter().map(|ends| ends.from.min(ends.to)).min().unwrap_or(0);
    for ends in all {
        *ends = Ends { from: ends.from - lowest, to: ends.to - lowest };
    }
}

/// Numbers the nodes without gaps, so that the search is in proportion to those that are left. Returns how many there are.
fn renumber(all: &mut [Ends]) -> usize {
    let mut numbers = IdMap::with_capacity_and_hasher(all.len(), Default::default());
    for Ends { from, to } in all {
        for node in [from, to] {
            let next = numbers.len() as u32;
            *node = *numbers.entry(*node).or_insert(next);
        }
    }
    numbers.len()
}

/// Drops edges that cannot be on a cycle, since a node of theirs has no way in or no way out. Most edges are like that.
fn drop_dead_ends<E>(edges: &mut Vec<E>, all: &mut Vec<Ends>) {
    let nodes = all.iter().map(|ends| ends.from.max(ends.to) as usize + 1).max().unwrap_or(0);
    if nodes > MOST_NODES_PER_EDGE * all.len() {
        return;
    }
    for _ in 0..PRUNING_ROUNDS {
        let before = all.len();
        let mut is_entered = vec![false; nodes];
        let mut is_left = vec![false; nodes];
        for ends in all.iter() {
            is_left[ends.from as usize] = true;
            is_entered[ends.to as usize] = true;
        }
        let goes_on = |ends: &Ends| is_entered[ends.from as usize] && is_left[ends.to as usize];
        let mut is_kept = all.iter().map(goes_on);
        edges.retain(|_| is_kept.next().unwrap_or(true));
        all.retain(goes_on);
        if all.len() == before {
            break;
        }
    }
}
