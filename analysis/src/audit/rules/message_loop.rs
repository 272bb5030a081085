use super::*;
use crate::flow::rings::{Fate, Ring};
use crate::flow::{MoveId, MoveKind};

pub(super) const RULE: Rule = Rule {
    id: "message-loop",
    severity: "error; note if only some keys may",
    summary: "A message circles for ever with no consumer involved.",
    details: "The broker checks only dead-letter hops for cycles, and an `amqp091` shovel wipes a message's \
        history. A ring that holds a shovel therefore has no brake, and makes thousands of laps a second \
        unless a TTL slows it.",
    fix: "Give the shovel a destination key that does not lead back, or narrow a binding on the ring.",
    needs: ROUTES_AND_SHOVELS,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    for ring in cx.rings(Fate::Endless) {
        let (severity, which) = if ring.is_shown {
            (Severity::Error, "a message")
        } else {
            (Severity::Note, "depending on what is published, a message")
        };
        let finding = found
            .add(severity, format!("{which} circles for ever: {}{}", cx.describe(&ring.lap), growth(cx, ring)))
            .help("Give the shovel a destination, or a `dest-exchange-key`, that does not lead back to its source.")
            .about(cx.involved(ring.lap.iter().chain(&ring.knot)))
            .shown_by(cx.flow.witness(&ring.lap, None, false));
        if let MoveKind::Shovel(shovel) = cx.flow.moves[ring.lap[0]].kind {
            finding.at(cx.topology.shovels[shovel].entry.place, &["name"]);
        }
    }
}

/// What each lap adds, where a publish on the ring reaches more than one queue with the same key.
fn growth(cx: &Context<'_>, ring: &Ring) -> String {
    let (flow, topology) = (cx.flow, cx.topology);
    let (mut multiplies, mut flooded) = (false, Vec::new());
    for &id in &ring.lap {
        let copies = match (flow.moves[id].kind, flow.stages[flow.moves[id].from].at) {
            (MoveKind::Route, Node::Exchange(exchange)) => topology[exchange].kind != ExchangeKind::ConsistentHash,
            (MoveKind::Shovel(_), Node::Queue(queue)) => topology[queue].kind == crate::settings::QueueKind::Stream,
            _ => false,
        };
        let is_another_copy = |&other: &MoveId| {
            let to_elsewhere =
                other != id && (flow.queue_after(other).is_none() || flow.queue_after(other) != flow.queue_after(id));
            copies
                && to_elsewhere
                && flow.class_of(other).headers == flow.class_of(id).headers
                && flow.class_of(other).keys.intersection(&flow.class_of(id).keys).is_some()
        };
        for other in flow.stages[flow.moves[id].from].moves().filter(is_another_copy) {
            multiplies |= ring.knot.contains(&other);
            flooded.extend(flow.queue_after(other).map(Node::Queue));
        }
    }
    flooded.sort();
    flooded.dedup();
    match (multiplies, flooded.is_empty()) {
        (true, _) => "; its copies multiply on every lap".into(),
        (false, false) => format!("; every lap adds a copy to {}", cx.names(&flooded)),
        (false, true) => String::new(),
    }
}
