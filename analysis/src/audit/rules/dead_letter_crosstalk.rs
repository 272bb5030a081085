use super::*;
use crate::flow::rings::Fate;
use crate::flow::{Evidence, MoveId, MoveKind, Sender};
use crate::settings::keys;

pub(super) const RULE: Rule = Rule {
    id: "dead-letter-crosstalk",
    severity: "warning",
    summary: "A queue's dead letters reach queues meant for another.",
    details: "A fanout exchange ignores keys, so a key for each queue sorts nothing. And a retry that goes back \
        through the exchange that it was published to is a new delivery to every subscriber, not just to the \
        one that failed.",
    fix: "Make the dead-letter exchange direct. Send retries back through the default exchange, with the work \
        queue's name as the key.",
    needs: ROUTES,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    keys_on_a_fanout(cx, found);
    shared_retries(cx, found);
}

fn keys_on_a_fanout(cx: &Context<'_>, found: &mut Findings) {
    let (flow, topology) = (cx.flow, cx.topology);
    for exchange in topology
        .exchanges()
        .filter(|exchange| exchange.kind == ExchangeKind::Fanout && !exchange.dead_letters_from.is_empty())
    {
        let keyed =
            exchange.bindings.iter().map(|&id| &topology[id]).filter(|binding| !matches!(&*binding.key, "" | "#") && binding.destination != Node::Exchange(binding.source));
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

fn shared_retries(cx: &Context<'_>, found: &mut Findings) {
    let (flow, topology) = (cx.flow, cx.topology);
    let rings = cx.rings(Fate::Retry).chain(cx.rings(Fate::HotRetry)).filter(|ring| ring.is_shown);
    let strays = rings.flat_map(|ring| ring.knot.iter().map(move |&back| (ring, back))).filter_map(|(ring, back)| {
        let (exchange, others) = other_subscribers(cx, back)?;
        Some((exchange, (ring, back, others)))
    });
    for (exchange, strays) in grouped(strays) {
        let (_, back, others) = &strays[0];
        let Some(work) = flow.queue_after(*back) else { continue };
        let subscribers = |others: &[MoveId]| {
            others.iter().filter_map(|&id| flow.queue_after(id)).map(Node::Queue).collect::<Vec<_>>()
        };
        let (name, to) = (topology[work].name(), cx.names(&subscribers(others)));
        let shared_key = flow
            .class_of(others[0])
            .keys
            .intersection(&flow.class_of(*back).keys)
            .and_then(|keys| keys.example().key());
        let rejection = flow.dead_letter_move(flow.moves[*back].to);
        let finding = found
            .warning(format!(
                "every retry of `{name}` is delivered again to {to}: it goes back through {}, which they share",
                topology[exchange].subject()
            ))
            .help(format!("Send retries back through the default exchange, with the dead-letter routing key `{name}`."))
            .about([topology[work].subject(), topology[exchange].subject()])
            .shown_by(rejection.and_then(|death| flow.witness(&[*back, death], shared_key.as_deref(), false)));
        for (ring, knot_moves) in
            grouped(strays.iter().map(|(ring, back, others)| (ring.lap[0], (*ring, back, others))))
                .into_iter()
                .map(|(_, all)| (all[0].0, all))
        {
            finding.about(cx.involved(&ring.knot));
            knot_moves.into_iter().for_each(|(.., others)| _ = finding.about(cx.subjects(&subscribers(others))));
        }
        let into_exchange = strays[0].0.knot.iter().copied().filter(|&id| flow.moves[id].to == flow.moves[*back].from);
        if let Some(last) = cx.dying(&into_exchange.collect::<Vec<_>>()).next() {
            finding.at_setting(topology, Node::Queue(last), keys::DEAD_LETTER_EXCHANGE);
        }
    }
}

/// If a move brings a retry back to its work queue the way that new messages come: the moves that take it elsewhere too.
fn other_subscribers(cx: &Context<'_>, back: MoveId) -> Option<(ExchangeId, Vec<MoveId>)> {
    let (flow, topology) = (cx.flow, cx.topology);
    let (stage, work) = (&flow.stages[flow.moves[back].from], flow.queue_after(back)?);
    let Node::Exchange(exchange) = stage.at else { return None };
    let is_only_way_in = || topology[work].inbound.iter().all(|&id| topology[id].source == exchange);
    let is_return = flow.moves[back].kind == MoveKind::Route
        && stage.sender == Some(Sender::DeadLetter)
        && !topology[work].kills_by_itself();
    if !is_return
        || topology[exchange].kind == ExchangeKind::ConsistentHash
        || !(flow.entered(exchange) == Some(Sender::Client) || is_only_way_in())
    {
        return None;
    }
    let class = flow.class_of(back);
    let is_shared = |&id: &MoveId| {
        let other = flow.class_of(id);
        let is_shown = other.evidence != Evidence::Supposed && other.headers == class.headers;
        flow.queue_after(id) != Some(work) && is_shown && other.keys.intersection(&class.keys).is_some()
    };
    // A few are enough to show it, and a busy exchange would otherwise cost the square of its subscribers.
    let others: Vec<_> = stage.moves.clone().filter(is_shared).take(20).collect();
    (!others.is_empty()).then_some((exchange, others))
}
