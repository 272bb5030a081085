//! Queues whose dead letters have the same key, and so reach the dead-letter queue of each.

use crate::audit::rule::{Blame, Context, Findings, Violation};
use crate::flow::MoveId;
use crate::settings::keys;
use crate::text::{self, Map, Set, distinct};
use crate::topology::{Exchange, ExchangeId, ExchangeKind, Node, QueueId, Topology};
use crate::trace::Publish;

/// So many make the point. Looking for all would cost the square of their number.
const MOST_STRAYS: usize = 20;

pub(super) fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    for (id, exchange) in topology.each_exchange().filter(|(_, own)| is_shared(own)) {
        // A fanout whose queues are bound with keys has a finding of its own.
        let is_unkeyed = || exchange.bindings.iter().all(|&binding| matches!(&*topology[binding].key, "" | "#"));
        if !(exchange.kind.routes_by_key() || (exchange.kind == ExchangeKind::Fanout && is_unkeyed())) {
            continue;
        }
        if cx.flow.entered(id).is_none() || keeps_keys_apart(topology, exchange) {
            continue;
        }
        let owners = owners(topology, exchange);
        if distinct(owners.values()).len() < 2 {
            continue;
        }
        let deaths = exchange.dead_letters_from.iter().flat_map(|&queue| cx.flow.deaths_in(queue));
        let strays = Vec::from_iter(deaths.filter_map(|death| Stray::after(cx, id, death, &owners)).take(MOST_STRAYS));
        if !strays.is_empty() {
            found.report(&SharedKey { exchange: id, strays });
        }
    }
}

/// Whether several queues dead-letter to an exchange, and it has more than one way on.
fn is_shared(exchange: &Exchange) -> bool {
    exchange.dead_letters_from.len() > 1 && exchange.bindings.len() > 1
}

/// Whether no key can pass two bindings of an exchange.
fn keeps_keys_apart(topology: &Topology, exchange: &Exchange) -> bool {
    let keys = exchange.bindings.iter().map(|&binding| &topology[binding].key);
    exchange.kind == ExchangeKind::Direct && Set::from_iter(keys).len() == exchange.bindings.len()
}

/// The queue that each of an exchange's queues is named after, as `mailer.dead` is after `mailer`.
///
/// Nothing but the names tells a queue for each from an archive that is meant to get everything.
fn owners(topology: &Topology, exchange: &Exchange) -> Map<QueueId, QueueId> {
    let senders: Map<_, _> = exchange.dead_letters_from.iter().map(|&id| (stem(topology[id].name()), id)).collect();
    let targets = exchange.bindings.iter().filter_map(|&binding| topology[binding].destination.queue());
    targets
        .filter_map(|id| Some((id, *senders.get(&stem(topology[id].name())).filter(|&&owner| owner != id)?)))
        .collect()
}

/// A name without the words that say what kind of queue it is, so that `mailerQueue` and `mailer.dlq` have the same.
fn stem(name: &str) -> String {
    const KINDS: [&str; 13] = [
        "queue", "dlq", "dlx", "dead", "letters", "letter", "errors", "error", "parking", "parked", "lot", "failed",
        "poison",
    ];
    let mut stem = name.to_lowercase();
    stem.retain(|character| !matches!(character, '.' | '-' | '_' | ':'));
    while let Some(rest) = KINDS.iter().find_map(|kind| stem.strip_suffix(kind).or(stem.strip_prefix(kind))) {
        stem = rest.into();
    }
    stem
}

/// A dead letter that reaches its queue's own dead-letter queue, and another's too.
struct Stray {
    death: MoveId,
    sender: QueueId,
    key: String,
    other: QueueId,
}

impl Stray {
    fn after(cx: &Context<'_>, exchange: ExchangeId, death: MoveId, owners: &Map<QueueId, QueueId>) -> Option<Self> {
        let sender = cx.flow.moves[death].death().filter(|_| !cx.flow.kind_of(death).is_supposed())?;
        let budget = cx.budgets.at(cx.flow.start(death));
        let key = cx.flow.keys_after(death, budget).ok()?.example(budget).ok()??;
        let matching = cx.flow.router.matching(exchange, &[key.as_str().into()], &Default::default());
        let reached =
            Vec::from_iter(matching.into_iter().filter_map(|binding| cx.topology[binding].destination.queue()));
        let other = *reached.iter().find(|queue| owners.get(queue).is_some_and(|owner| *owner != sender))?;
        reached.iter().any(|queue| owners.get(queue) == Some(&sender)).then_some(Self { death, sender, key, other })
    }
}

struct SharedKey {
    exchange: ExchangeId,
    strays: Vec<Stray>,
}

impl Violation for SharedKey {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about_nodes([Node::Exchange(self.exchange)]);
        blame.about_nodes(self.strays.iter().flat_map(|stray| [stray.sender, stray.other]).map(Node::Queue));
        blame.at_setting(Node::Queue(self.strays[0].sender), keys::DEAD_LETTER_EXCHANGE);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let Stray { sender, key, other, .. } = &self.strays[0];
        format!(
            "a dead letter from `{}` also reaches `{}`, which is another queue's: both are bound to {} for {}",
            cx.topology[*sender].name(),
            cx.topology[*other].name(),
            cx.topology[self.exchange].subject(),
            text::key(key)
        )
    }

    fn help(&self, _: &Context<'_>) -> String {
        "Give each queue its own name as its dead-letter routing key, and bind each dead-letter queue with only that key, on a direct exchange.".into()
    }

    fn witness(&self, cx: &Context<'_>) -> Option<Publish> {
        let Stray { death, key, sender, .. } = &self.strays[0];
        let has_own_key = cx.topology[*sender].behaviour.dead_letter.as_ref().is_some_and(|route| route.key.is_some());
        cx.flow.witness(&[*death], (!has_own_key).then_some(key.as_str()), false, cx.budgets)
    }
}
