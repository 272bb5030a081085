use super::*;
use crate::flow::rings::{Fate, Ring};
use crate::flow::{Evidence, MoveId, Sender};
use crate::settings::keys;
use crate::trace::Publish;

pub(super) const RULE: Rule = Rule {
    id: "dead-letter-crosstalk",
    severity: "warning",
    summary: "A queue's dead letters reach queues meant for another.",
    details: "A fanout exchange ignores keys, so a key for each queue sorts nothing. And a retry that goes back \
        through the exchange that it was published to is a new delivery to every subscriber, not just to the \
        one that failed.",
    fix: "Make the dead-letter exchange direct. Give each work queue a wait queue that returns to it by \
        name, through the default exchange.",
    needs: ROUTES,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    keys_on_a_fanout(cx, found);
    shared_retries(cx, found);
    shared_waits(cx, found);
}

fn keys_on_a_fanout(cx: &Context<'_>, found: &mut Findings) {
    let (flow, topology) = (cx.flow, cx.topology);
    for exchange in topology
        .exchanges()
        .filter(|exchange| exchange.kind == ExchangeKind::Fanout && !exchange.dead_letters_from.is_empty())
    {
        let keyed = exchange.bindings.iter().map(|&id| &topology[id]).filter(|binding| {
            !matches!(&*binding.key, "" | "#") && binding.destination != Node::Exchange(binding.source)
        });
        let by_key: text::Map<_, _> =
            grouped(keyed.clone().map(|binding| (&binding.key, binding.destination))).into_iter().collect();
        let takes_all: text::Set<_> = exchange
            .bindings
            .iter()
            .map(|&id| &topology[id])
            .filter(|binding| !by_key.contains_key(&binding.key))
            .map(|binding| binding.destination)
            .collect();
        let deaths = exchange
            .dead_letters_from
            .iter()
            .flat_map(|&queue| flow.stages_in(queue))
            .filter_map(|&stage| flow.dead_letter_move(stage));
        let strays = deaths.filter_map(|death| {
            let key = flow.class_of(death).keys.as_exact()?;
            let meant = by_key.get(key)?;
            let other = keyed
                .clone()
                .find(|binding| !meant.contains(&binding.destination) && !takes_all.contains(&binding.destination))?;
            Some((death, key, other))
        });
        let strays: Vec<_> = strays.collect();
        let Some(&(death, key, other)) = strays.first() else { continue };
        let (from, to) = (cx.names(&[flow.stages[flow.moves[death].from].at]), cx.names(&[other.destination]));
        found
            .warning(format!(
                "dead letters from {from} with {} also reach {to}, which is bound with {}: {} is a fanout, and ignores keys",
                text::key(key),
                text::key(&other.key),
                exchange.subject()
            ))
            .help(format!("Make `{}` a direct exchange.", exchange.name()))
            .about([exchange.subject()])
            .about(cx.involved(strays.iter().map(|(death, ..)| death)))
            .about(keyed.map(|binding| topology.subject(binding.destination)))
            .at(exchange.entry.place, &["type"])
            .at(other.place, &["routing_key"])
            .shown_by(flow.witness(&[death], None, false));
    }
}

/// A retry that comes back to its work queue the way that new messages come, and so reaches other subscribers too.
struct SharedRetry {
    back: MoveId,
    work: QueueId,
    others: Vec<Node>,
    witness: Publish,
}

fn shared_retries(cx: &Context<'_>, found: &mut Findings) {
    let (flow, topology) = (cx.flow, cx.topology);
    for ring in cx.rings(Fate::Retry).chain(cx.rings(Fate::HotRetry)).filter(|ring| ring.is_shown) {
        for (exchange, retries) in grouped(ring.knot.iter().filter_map(|&back| shared_retry(cx, ring, back))) {
            let SharedRetry { back, work, others, witness } = &retries[0];
            let (name, to, through) = (topology[*work].name(), cx.names(others), topology[exchange].subject());
            let finding = found
                .warning(format!("every retry of `{name}` is delivered again to {to}: it goes back through {through}, which they share"))
                .help(format!("Give `{name}` a wait queue of its own, which dead-letters to the default exchange with the key `{name}`."))
                .about([topology[*work].subject(), through])
                .about(retries.iter().flat_map(|retry| cx.subjects(&retry.others)))
                .about(cx.involved(&ring.knot))
                .shown_by(Some(witness.clone()));
            let returning: Vec<_> =
                ring.knot.iter().copied().filter(|&id| flow.moves[id].to == flow.moves[*back].from).collect();
            cx.dying(&returning)
                .for_each(|queue| _ = finding.at_setting(topology, Node::Queue(queue), keys::DEAD_LETTER_EXCHANGE));
        }
    }
}

fn shared_retry(cx: &Context<'_>, ring: &Ring, back: MoveId) -> Option<(ExchangeId, SharedRetry)> {
    let (flow, topology) = (cx.flow, cx.topology);
    let (stage, work) = (&flow.stages[flow.moves[back].from], flow.queue_after(back)?);
    let (Node::Exchange(exchange), Some(Sender::DeadLetter)) = (stage.at, stage.sender) else { return None };
    let is_only_way_in = || topology[work].inbound.iter().all(|&id| topology[id].source == exchange);
    let is_entrance = flow.entered(exchange) == Some(Sender::Client) || is_only_way_in();
    if !is_entrance || topology[work].kills_by_itself() || topology[exchange].kind == ExchangeKind::ConsistentHash {
        return None;
    }
    let class = flow.class_of(back);
    let shared = stage.moves().filter_map(|id| {
        let (other, to) = (flow.class_of(id), flow.queue_after(id).filter(|to| *to != work)?);
        let is_shown = other.evidence != Evidence::Supposed && other.headers == class.headers;
        Some((Node::Queue(to), other.keys.intersection(&class.keys).filter(|_| is_shown)?))
    });
    // A few are enough to show it, and a busy exchange would otherwise cost the square of its subscribers.
    let shared = grouped(shared.take(20));
    let key = shared.first()?.1[0].example().key()?;
    let rejection =
        flow.dead_letter_move(flow.moves[back].to).filter(|death| ring.knot.binary_search(death).is_ok())?;
    let witness = flow.witness(&[back, rejection], Some(&key), false)?;
    Some((exchange, SharedRetry { back, work, others: shared.into_iter().map(|(to, _)| to).collect(), witness }))
}

/// A wait queue that sends everything back to one work queue, while others use it too.
fn shared_waits(cx: &Context<'_>, found: &mut Findings) {
    let (flow, topology) = (cx.flow, cx.topology);
    let mut waits = text::Map::default();
    for ring in cx.rings(Fate::Retry).filter(|ring| ring.is_shown) {
        let has_fixed_key =
            |queue: QueueId| topology[queue].behaviour.dead_letter.as_ref().is_some_and(|route| route.key.is_some());
        let own: Vec<_> = cx.dying(&ring.knot).collect();
        if let (&[a, b], Some(work)) = (&own[..], cx.dying(&ring.lap).next()) {
            let wait = if a == work { b } else { a };
            // A queue that needs a consumer to reject returns nothing by itself.
            waits.extend((topology[wait].kills_by_itself() && has_fixed_key(wait)).then_some((wait, work)));
        }
    }
    let deaths = cx.queues().filter(|(_, queue)| !queue.kills_by_itself() && !waits.is_empty()).flat_map(|(id, _)| {
        flow.stages_in(id).iter().filter_map(move |&stage| Some((id, flow.dead_letter_move(stage)?)))
    });
    let strays = deaths
        .flat_map(|(queue, death)| flow.stages[flow.moves[death].to].moves().map(move |next| (queue, death, next)));
    let strays = strays.filter_map(|(queue, death, next)| {
        let wait = flow.queue_after(next).filter(|_| flow.class_of(next).evidence != Evidence::Supposed)?;
        let work = *waits.get(&wait).filter(|work| **work != queue)?;
        Some(((wait, work), (Node::Queue(queue), flow.witness(&[death, next], None, false)?)))
    });
    for ((wait, work), strays) in grouped(strays) {
        let victims: Vec<_> =
            grouped(strays.iter().map(|(queue, _)| (*queue, ()))).into_iter().map(|(queue, _)| queue).collect();
        let (from, through, to) = (cx.names(&victims), topology[wait].name(), topology[work].name());
        found
            .warning(format!(
                "what is rejected in {from} goes to `{to}`, and never comes back: `{through}` returns every retry there"
            ))
            .help("Give each work queue a wait queue of its own.")
            .about(cx.subjects(&victims))
            .about([wait, work].map(|queue| topology[queue].subject()))
            .at_setting(topology, Node::Queue(wait), keys::DEAD_LETTER_KEY)
            .shown_by(Some(strays[0].1.clone()));
    }
}
