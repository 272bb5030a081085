//! Shovels whose destination exchange loses or refuses what they publish.

use lagomorph_core::rules::amqp10;

use crate::audit::rule::{Blame, Context, Findings, ROUTES_AND_SHOVELS, Rule, Severity, Violation};
use crate::flow::MoveKind;
use crate::flow::leaks::{Extent, Leak, Leaks};
use crate::routing::{Handover, Hitch};
use crate::text;
use crate::topology::{Destination, ExchangeId, Node, QueueId, Shovel, Side};
use crate::trace::Publish;

pub(super) const RULE: Rule = Rule {
    id: "shovel-unroutable",
    severity: "warning; note if only some keys, or if the exchange has no bindings yet",
    summary: "What a shovel publishes reaches no queue.",
    details: "A shovel acknowledges a message that its destination exchange cannot route, so the message is lost. An \
        internal exchange refuses an `amqp091` shovel altogether, and the messages pile up at the source. So they do \
        where an AMQP 1.0 destination cannot route them, and where an AMQP 1.0 end cannot work.",
    fix: "Bind the keys that the shovel publishes with, or set `dest-exchange-key`.",
    needs: ROUTES_AND_SHOVELS,
    reports_absence: true,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let mut leaks = Leaks::default();
    for (id, shovel) in cx.topology.each_shovel() {
        if let Destination::Unusable(fault) = shovel.destination {
            found.report(&Unusable { shovel, fault });
        }
        let Some(queue) = shovel.queue else { continue };
        let Destination::Exchange(exchange, _) = shovel.destination else { continue };
        let fault = if let Handover::Stalls(Hitch::Internal(_)) = cx.topology.handover(id, None) {
            Fault::Refused
        } else if let Some(leak) = leaks.of(cx.flow, queue, MoveKind::Shovel(id), cx.budgets) {
            found.memo.explained_exchanges.insert(exchange);
            // Consumers may bind queues of their own to an exchange that has none.
            let is_certain = leak.extent == Extent::Everything && !cx.topology[exchange].bindings.is_empty();
            Fault::Lost { leak: Box::new(leak), is_certain }
        } else {
            continue;
        };
        found.report(&Unroutable { shovel, queue, exchange, fault });
    }
}

struct Unroutable<'a> {
    shovel: &'a Shovel,
    queue: QueueId,
    exchange: ExchangeId,
    fault: Fault,
}

enum Fault {
    /// The exchange is internal.
    Refused,
    Lost {
        leak: Box<Leak>,
        is_certain: bool,
    },
}

impl Violation for Unroutable<'_> {
    fn severity(&self) -> Severity {
        if let Fault::Lost { is_certain: false, .. } = self.fault { Severity::Note } else { Severity::Warning }
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.at_shovel(self.shovel, Side::Destination, "exchange");
        blame.about_nodes([Node::Exchange(self.exchange), Node::Queue(self.queue)]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let shovel = self.shovel.entry.subject();
        let exchange = cx.topology[self.exchange].subject();
        match &self.fault {
            Fault::Refused => {
                format!("{shovel} moves nothing: {exchange:#} is internal, and refuses the shovel's publishes")
            }
            Fault::Lost { leak, .. } => {
                let fate = if self.shovel.keeps_unroutable() { "takes stays in its source" } else { "moves is lost" };
                let which = if leak.extent == Extent::Everything { "what" } else { "some of what" };
                format!("{which} {shovel} {fate}: {} on {exchange:#} reaches no queue", text::key(&leak.key))
            }
        }
    }

    fn help(&self, _: &Context<'_>) -> String {
        match self.fault {
            Fault::Refused => "Publish to an exchange that is not internal.".into(),
            Fault::Lost { .. } if self.shovel.end(Side::Destination).is_amqp10() => {
                "Bind a queue with that key, or end `dest-address` with a key that is bound.".into()
            }
            Fault::Lost { .. } => "Bind a queue with that key, or set a `dest-exchange-key` that is bound.".into(),
        }
    }

    fn witness(&self, _: &Context<'_>) -> Option<Publish> {
        if let Fault::Lost { leak, .. } = &self.fault { Some(leak.witness.clone()) } else { None }
    }
}

/// A shovel with an AMQP 1.0 end that cannot work.
struct Unusable<'a> {
    shovel: &'a Shovel,
    fault: amqp10::Fault,
}

impl Violation for Unusable<'_> {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        // A source that cannot work is not connected to its queue.
        let is_the_source = self.shovel.queue.is_none() && self.shovel.end(Side::Source).is_amqp10();
        blame.at_shovel(self.shovel, if is_the_source { Side::Source } else { Side::Destination }, "address");
    }

    fn message(&self, _: &Context<'_>) -> String {
        format!("{} moves nothing: {}", self.shovel.entry.subject(), self.fault)
    }

    fn help(&self, _: &Context<'_>) -> String {
        match self.fault {
            amqp10::Fault::NoKey => "Set `dest-queue`, or both `dest-exchange` and `dest-exchange-key`.".into(),
            amqp10::Fault::NoPrivateQueue => "Bind a queue to the exchange, and read it as `/amq/queue/NAME`.".into(),
            _ => "Write the address as `/amq/queue/NAME` or `/exchange/NAME/KEY`, which every version takes.".into(),
        }
    }
}
