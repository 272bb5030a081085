//! A wait queue that clients publish to, and that hands its messages to every subscriber of a fanout.

use crate::audit::rule::{Blame, Context, Findings, Severity, Violation};
use crate::settings::keys;
use crate::topology::{ExchangeId, ExchangeKind, Node, QueueId};
use crate::trace::Publish;

pub(super) fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    for (id, exchange) in topology
        .each_exchange()
        .filter(|(_, own)| own.kind == ExchangeKind::Fanout && !own.dead_letters_from.is_empty())
    {
        // Where the broker itself puts retries into the wait queue, they are a ring, and that is judged as one.
        let is_filled_by_clients = |queue: &QueueId| {
            let queue = &topology[*queue];
            queue.waits()
                && queue.kills_by_itself()
                && !queue.refuses_everything()
                && !topology.is_filled_by_the_broker(queue)
        };
        let waits =
            Vec::from_iter(exchange.dead_letters_from.iter().copied().filter(is_filled_by_clients).map(Node::Queue));
        let mut subscribers = Vec::from_iter(exchange.bindings.iter().map(|&own| topology[own].destination));
        subscribers.dedup();
        if !waits.is_empty() && subscribers.len() > 1 {
            found.report(&DelayedFanout { exchange: id, waits, subscribers });
        }
    }
}

struct DelayedFanout {
    exchange: ExchangeId,
    waits: Vec<Node>,
    subscribers: Vec<Node>,
}

impl Violation for DelayedFanout {
    /// A healthy delayed publish has the same shape.
    fn severity(&self) -> Severity {
        Severity::Note
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame
            .about(cx.subjects(&self.waits))
            .about_nodes([Node::Exchange(self.exchange)])
            .about(cx.subjects(&self.subscribers));
        blame.at_setting(self.waits[0], keys::DEAD_LETTER_EXCHANGE);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        format!(
            "if a consumer retries a message through {}, every subscriber gets it again: {} is a fanout, to {}",
            cx.names(&self.waits),
            cx.topology[self.exchange].subject(),
            cx.names(&self.subscribers)
        )
    }

    fn help(&self, _: &Context<'_>) -> String {
        "For retries, dead-letter to the default exchange, with the name of the consumer's queue as the key. A delayed publish needs no change.".into()
    }

    fn witness(&self, cx: &Context<'_>) -> Option<Publish> {
        let wait = &cx.topology[self.waits[0].queue()?];
        Some(Publish::to_queue(wait))
    }
}
