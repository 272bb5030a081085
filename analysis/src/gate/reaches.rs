//! Decides the promises that every message of some kind gets to a queue.

use super::search::{MOST_TRACES, Publishes, Search, Stop};
use super::verdict::{Breach, Doubt, Fate, Ruling};
use crate::flow::{Class, Flow, MoveId, MoveKind};
use crate::keys::Keys;
use crate::routing::Budgets;
use crate::settings::QueueKind;
use crate::topology::{ExchangeId, LinkId, Node, Queue, QueueId};
use crate::trace::{Branch, End, Publish, Trace};

/// The queue that some messages must get to.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub queue: QueueId,
    /// Whether they must stay there too.
    pub must_rest: bool,
}

/// Whether every message of a class gets from an exchange to the goal.
///
/// `message_with` gives a publish that arrives at the exchange with a key, if there is one.
pub(super) fn all_reach(
    search: &Search<'_>,
    exchange: ExchangeId,
    class: Class,
    goal: Goal,
    message_with: impl Fn(&str) -> Option<Publish>,
    budgets: &Budgets,
) -> Result<Ruling, Stop> {
    let budget = budgets.at(Node::Exchange(exchange));
    let Publishes { class, flow, starts, .. } = &*search.follow(vec![exchange], class, budgets);
    let ends = flow.stages_in(goal.queue).iter().map(|&stage| (stage, Keys::All));
    let leading = flow.keys_leading_from(starts[0], ends, |id| is_sure(flow, id), budget)?;
    let sure = class.keys.intersection(&leading, budget)?;
    let doubtful = class.keys.difference(&leading, budget)?;

    let mut doubt = if doubtful.is_nothing() { None } else { Some(Doubt::DependsOnHeaders) };
    let samples = doubtful.parts().iter().take(MOST_TRACES).chain(sure.parts().iter().take(MOST_TRACES));
    for keys in samples {
        let Some(key) = keys.example(budget)? else { continue };
        let Some(message) = message_with(&key) else {
            doubt = Some(Doubt::NoWitnessForKey(key.to_string()));
            continue;
        };
        let trace = search.trace(&message, budget)?;
        if arrives(search, &trace, goal, Branch::Certain) {
            continue;
        }
        if let Some(why) = trace.unknown.first() {
            doubt = Some(Doubt::UnknownHop(why.clone()));
        } else if trace.truncated {
            return Err(Stop::TooHard);
        } else if arrives(search, &trace, goal, Branch::OneOf) {
            doubt = Some(Doubt::DependsOnChance);
        } else {
            return Ok(Ruling::Broken(Breach::Misses { key: key.to_string(), fate: Fate::of(trace), message }));
        }
    }
    match doubt {
        None => Ok(Ruling::Holds),
        Some(_) if flow.is_cut_short() || budget.gave_up() => Err(Stop::TooHard),
        Some(doubt) => Ok(Ruling::Undecided(doubt)),
    }
}

/// Whether everything that is rejected in one queue rests in another. `flow` is that of the expected messages.
pub(super) fn rejections_end<'a>(
    search: &Search<'a>,
    flow: &Flow<'a>,
    rejected_in: QueueId,
    ends_in: QueueId,
    budgets: &Budgets,
) -> Result<Ruling, Stop> {
    let source = &search.topology[rejected_in];
    let Some(route) = &source.behaviour.dead_letter else { return Ok(without_dead_letter_route(source)) };
    let budget = budgets.at(Node::Queue(rejected_in));
    let goal = Goal { queue: ends_in, must_rest: true };

    let mut is_entered = false;
    let mut doubt = None;
    for death in flow.deaths_in(rejected_in) {
        if flow.kind_of(death).is_supposed() {
            continue;
        }
        is_entered = true;
        let class = flow.kind_of(death).with_keys(flow.keys_after(death, budget)?);
        let message_with = |key: &str| Some(rejected_by(source, flow.witness(&[death], Some(key), false, budgets)?));
        match all_reach(search, route.exchange, class, goal, message_with, budgets)? {
            Ruling::Holds => {}
            Ruling::Undecided(latest) => doubt = Some(latest),
            broken @ Ruling::Broken(_) => return Ok(broken),
        }
    }
    if flow.is_cut_short_at(Node::Queue(rejected_in)) {
        return Err(Stop::TooHard);
    }
    if !is_entered {
        return Ok(Ruling::Undecided(Doubt::NeverEntered(source.subject())));
    }
    Ok(doubt.map_or(Ruling::Holds, Ruling::Undecided))
}

fn without_dead_letter_route(queue: &Queue) -> Ruling {
    if let Some(setting) = queue.behaviour.unknown {
        return Ruling::Undecided(Doubt::UncertainSetting { queue: queue.subject(), setting: setting.to_string() });
    }
    let message = rejected_by(queue, Publish::to_queue(queue));
    Ruling::Broken(Breach::NoDeadLetterExchange { queue: queue.subject(), message })
}

fn rejected_by(queue: &Queue, publish: Publish) -> Publish {
    if publish.reject.iter().any(|name| name == queue.name()) { publish } else { publish.reject(queue.name()) }
}

/// Whether a trace meets the goal on a branch of this kind.
fn arrives(search: &Search<'_>, trace: &Trace, goal: Goal, branch: Branch) -> bool {
    let queue = Some(search.topology[goal.queue].subject());
    let mut arrivals = trace.hops.iter().filter(|hop| hop.branch == branch && hop.to == queue);
    if goal.must_rest {
        arrivals.any(|hop| hop.end == Some(End::Rests))
    } else {
        arrivals.any(|hop| !matches!(hop.end, Some(End::Stuck | End::Dropped)))
    }
}

/// Whether a message makes a move whatever its headers, with no consumer's help and no luck.
fn is_sure(flow: &Flow<'_>, id: MoveId) -> bool {
    let Node::Queue(queue) = flow.start(id) else { return !flow.kind_of(id).is_supposed() };
    let queue = &flow.topology[queue];
    let is_taken = match flow.moves[id].kind {
        MoveKind::DeadLetter(_) => queue.kills_by_itself(),
        MoveKind::Pull(link) => {
            let federation = &flow.topology.federation;
            let has_shovel = |link| federation[link].to.queue().is_some_and(|to| !flow.topology[to].shovels.is_empty());
            let is_the_only_one = |&other: &LinkId| has_shovel(other) == (other == link);
            queue.shovels.is_empty() && federation.leaving(flow.start(id)).iter().all(is_the_only_one)
        }
        _ => queue.shovels.len() == 1 || queue.kind == QueueKind::Stream,
    };
    is_taken && queue.behaviour.unknown.is_none()
}
