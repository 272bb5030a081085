//! A wait queue that sends everything back to one work queue, while others use it too.

use std::collections::BTreeMap;

use crate::audit::rule::{Blame, Context, Findings, Violation};
use crate::budget::TooHard;
use crate::flow::MoveId;
use crate::flow::rings::Fate;
use crate::keys::Keys;
use crate::settings::keys;
use crate::text::{self, Set};
use crate::topology::{ExchangeKind, Node, QueueId};
use crate::trace::Publish;

pub(super) fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let mut seen = Set::default();
    for ring in cx.rings(Fate::Retry).filter(|ring| ring.is_shown) {
        let Some(work) = cx.dying(&ring.lap).next() else { continue };
        if cx.dying(&ring.knot).count() != 2 {
            continue;
        }
        let wait = cx.dying(&ring.knot).find(|&queue| queue != work).unwrap_or(work);
        let has_fixed_key = cx.topology[wait].behaviour.dead_letter.as_ref().is_some_and(|route| route.key.is_some());
        // A queue that needs a consumer to reject returns nothing by itself.
        if !has_fixed_key || !cx.topology[wait].kills_by_itself() || !seen.insert(wait) {
            continue;
        }
        // Another queue's messages may lack the headers that bring the ring's own back.
        let mut passed = ring.lap.iter().filter_map(|&id| cx.flow.start(id).exchange());
        if passed.any(|id| cx.topology[id].kind == ExchangeKind::Headers) {
            continue;
        }
        let strays = strays(cx, wait, work).unwrap_or_default();
        if !strays.is_empty() {
            found.report(&SharedWait { wait, work, strays });
        }
    }
}

/// The queues other than `work` whose rejections go to `wait`, each with a message that does.
fn strays(cx: &Context<'_>, wait: QueueId, work: QueueId) -> Result<BTreeMap<QueueId, Publish>, TooHard> {
    let flow = cx.flow;
    let budget = cx.budgets.at(Node::Queue(wait));
    let homes = flow.stages_in(wait);
    let mut strays = BTreeMap::new();

    // Nearly every wait queue is one step behind its work queue and nothing else, which takes no search to see.
    let last_moves = homes.iter().flat_map(|&home| flow.moves_into(home));
    let mut moves_before = last_moves.flat_map(|&id| flow.moves_into(flow.moves[id].from));
    if moves_before.all(|&id| flow.moves[id].death() == Some(work)) {
        return Ok(strays);
    }

    let is_shown_route = |id: MoveId| flow.moves[id].is_route() && !flow.kind_of(id).is_supposed();
    for (stage, keys) in flow.keys_leading_to(homes.iter().map(|&home| (home, Keys::All)), is_shown_route, budget)? {
        for &death in flow.moves_into_with(stage, &keys, budget)?.iter().filter(|&&id| flow.needs_help(id)) {
            if let Some(queue) = flow.moves[death].death()
                && queue != work
                && !strays.contains_key(&queue)
                && let Some(way) = flow.lap(death, homes, &Keys::All, is_shown_route, budget)?
                && let Some(witness) = cx.witness(&way.moves)
            {
                strays.insert(queue, witness);
            }
        }
    }
    Ok(strays)
}

struct SharedWait {
    wait: QueueId,
    work: QueueId,
    strays: BTreeMap<QueueId, Publish>,
}

impl Violation for SharedWait {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about_nodes(self.strays.keys().copied().chain([self.wait, self.work]).map(Node::Queue));
        blame.at_setting(Node::Queue(self.wait), keys::DEAD_LETTER_KEY);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        format!(
            "what is rejected in {} goes to `{}`, and never comes back: `{}` returns every retry there",
            text::list(self.strays.keys().map(|&queue| cx.topology[queue].name())),
            cx.topology[self.work].name(),
            cx.topology[self.wait].name()
        )
    }

    fn help(&self, _: &Context<'_>) -> String {
        "Give each work queue a wait queue of its own.".into()
    }

    fn witness(&self, _: &Context<'_>) -> Option<Publish> {
        self.strays.values().next().cloned()
    }
}
