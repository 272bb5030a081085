//! What the rules about routes read beside the topology: the flow of some regions, and its rings.

use std::sync::Arc;

use crate::flow::Flow;
use crate::flow::rings::{self, Ring};
use crate::routing::{Budgets, Router};
use crate::topology::Region;

pub(super) struct Traffic<'a> {
    pub flow: Flow<'a>,
    pub rings: Vec<Ring>,
    /// They know where a search has given up so far.
    pub budgets: Budgets,
}

impl<'a> Traffic<'a> {
    /// No message passes from one region to another, so each half of them can be followed by a thread of its own.
    pub fn of(router: &Arc<Router<'a>>, regions: &[Region], effort: f64) -> Self {
        let (earlier, later) = regions.split_at(middle(regions));
        let follow_earlier = || Self::in_one_go(router, earlier, regions, effort);
        if later.is_empty() {
            return follow_earlier();
        }
        let follow_later = || Self::in_one_go(router, later, later, effort);
        let (earlier, later) = router.topology.threads().join(follow_earlier, follow_later);
        earlier.followed_by(later)
    }

    fn in_one_go(router: &Arc<Router<'a>>, regions: &[Region], room_for: &[Region], effort: f64) -> Self {
        let budgets = Budgets::for_each_part(router.layout(), effort);
        let flow = Flow::expected_with_room_for(room_for, router, regions, &budgets);
        budgets.renew();
        let rings = rings::find(&flow, &budgets);
        Self { flow, rings, budgets }
    }

    fn followed_by(mut self, later: Self) -> Self {
        rings::append(&mut self.rings, later.rings, self.flow.moves.len());
        self.flow.append(later.flow);
        self.budgets.absorb(&later.budgets);
        self
    }
}

/// How many regions it takes to have half of all their objects.
fn middle(regions: &[Region]) -> usize {
    let half = regions.iter().map(Region::size).sum::<usize>() / 2;
    let mut passed = 0;
    let reaches_half = |region: &Region| {
        passed += region.size();
        passed >= half
    };
    regions.iter().position(reaches_half).map_or(0, |last| last + 1)
}
