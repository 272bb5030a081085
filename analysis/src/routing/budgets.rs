//! A budget for each part of a topology, so that one hard part costs the others nothing.

use std::cell::Cell;
use std::sync::Arc;

use lagomorph_core::model::{Place, Subject};

use super::layout::Layout;
use crate::budget::Budget;
use crate::text::Groups;
use crate::topology::{Node, Topology};

/// The steps that one question about a part of this many objects and routes may take.
///
/// A small part may be intricate, as a delay ladder is. A large one is made by a program, and repeats itself.
fn limit(size: usize, effort: f64) -> u64 {
    let size = size as u64;
    let usual = 1_000_000 * size.min(20) + 20_000 * size.min(1_000) + 1_000 * size;
    (usual as f64 * effort) as u64
}

pub(crate) struct Budgets {
    layout: Arc<Layout>,
    /// One for each part, or one for all.
    budgets: Vec<Budget>,
    spent_earlier: Cell<u64>,
}

impl Budgets {
    /// For a question about the whole topology. `effort` scales the usual limits.
    pub fn for_each_part(layout: &Arc<Layout>, effort: f64) -> Self {
        let budgets = layout.sizes().iter().map(|&size| Budget::new(limit(size, effort))).collect();
        Self { layout: layout.clone(), budgets, spent_earlier: Cell::new(0) }
    }

    /// For a question about one object. It gets the budget of that object's part, wherever the answer lies.
    pub fn for_one(layout: &Arc<Layout>, node: Node, effort: f64) -> Self {
        Self::for_size(layout, layout.sizes()[layout.part(node)], effort)
    }

    /// For one question that may touch this many objects and routes.
    pub fn for_size(layout: &Arc<Layout>, size: usize, effort: f64) -> Self {
        let budget = Budget::new(limit(size, effort));
        Self { layout: layout.clone(), budgets: vec![budget], spent_earlier: Cell::new(0) }
    }

    /// The budget for work at a queue or an exchange.
    pub fn at(&self, node: Node) -> &Budget {
        &self.budgets[self.layout.part(node).min(self.budgets.len() - 1)]
    }

    /// Starts another question, so that a part which was too hard for one still gets its easier answers.
    pub fn renew(&self) {
        let spent: u64 = self.budgets.iter().map(Budget::renew).sum();
        self.spent_earlier.set(self.spent_earlier.get() + spent);
    }

    /// Takes over what has happened to budgets for the same parts, as if it had happened to these.
    pub fn absorb(&self, other: &Self) {
        self.spent_earlier.set(self.spent_earlier.get() + other.spent_earlier.get());
        for (own, other) in self.budgets.iter().zip(&other.budgets) {
            own.absorb(other);
        }
    }

    /// The parts in which some search gave up.
    pub fn unfinished_parts(&self, topology: &Topology) -> Vec<Part> {
        if !self.budgets.iter().any(Budget::gave_up) {
            return Vec::new();
        }
        let mut parts = Groups::default();
        for node in topology.nodes().filter(|&node| self.at(node).gave_up()) {
            parts.entry(self.layout.part(node)).or_default().push(node);
        }
        parts.values().map(|nodes| Part::new(topology, nodes)).collect()
    }

    /// The steps of all questions so far.
    pub fn spent(&self) -> u64 {
        self.spent_earlier.get() + self.budgets.iter().map(Budget::spent).sum::<u64>()
    }

    /// The steps that one question may take in all parts together.
    pub fn limit(&self) -> u64 {
        self.budgets.iter().map(Budget::limit).fold(0, u64::saturating_add)
    }
}

/// A part of a topology, as a reader knows it: by its exchanges, or by its queues if it has none.
pub(crate) struct Part {
    pub subjects: Vec<Subject>,
    /// Where the first of them is declared.
    pub place: Option<Place>,
}

impl Part {
    /// `nodes` has the exchanges first.
    fn new(topology: &Topology, nodes: &[Node]) -> Self {
        let exchanges = nodes.partition_point(|node| node.exchange().is_some());
        let named = if exchanges > 0 { &nodes[..exchanges] } else { nodes };
        let place = named.iter().find_map(|&node| match node {
            Node::Exchange(id) => topology[id].entry.origin.place,
            Node::Queue(id) => topology[id].entry.origin.place,
        });
        Self { subjects: named.iter().map(|&node| topology.subject(node)).collect(), place }
    }
}
