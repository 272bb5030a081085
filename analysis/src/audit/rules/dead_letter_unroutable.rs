//! Dead letters that their exchange cannot route.

use crate::audit::rule::{Blame, Context, Findings, ROUTES, Rule, Severity, Violation};
use crate::fix::{Edit, Fix};
use crate::flow::MoveKind;
use crate::flow::leaks::{Extent, Leak, Leaks};
use crate::keys::Pattern;
use crate::settings::keys;
use crate::text::{self, Groups, Name, distinct};
use crate::topology::{BindingId, ExchangeId, ExchangeKind, Node, Presence, QueueId};
use crate::trace::Publish;

pub(super) const RULE: Rule = Rule {
    id: "dead-letter-unroutable",
    severity: "error; warning if only some keys; note if any key may arrive",
    summary: "The dead-letter exchange exists, but the keys that leave the queue reach no queue.",
    details: "A dead letter keeps the key that it was published with, unless the queue sets a dead-letter routing \
        key. If that key matches no binding, the broker drops the message without a trace. Under \
        at-least-once it stays in the queue instead, out of consumers' reach. The rule follows the keys that \
        bindings let into the queue. Where a wait queue is bound like `30s.#` and the rest of the key picks the \
        destination, a key that picks none is the publisher's mistake: that is a note, and on a delay ladder such as \
        Celery's only a missing digit is reported. Exports leave out exclusive queues, so an exchange that feeds only \
        those looks unbound.",
    fix: "Bind a queue to the dead-letter exchange with those keys, set a dead-letter routing key that is \
        bound, or give the exchange an alternate.",
    needs: ROUTES,
    reports_absence: true,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let mut leaks = Leaks::default();
    let mut by_dead_end = Groups::default();
    let may_leak = cx.flow.may_leak_dead_letters();
    for (id, queue) in cx.queues().filter(|(id, _)| may_leak[id.0 as usize]) {
        let Some(route) = &queue.behaviour.dead_letter else { continue };
        let Some(leak) = leaks.of(cx.flow, id, MoveKind::DeadLetter(id), cx.budgets) else { continue };
        let Some(&exchange) = leak.through.last() else { continue };
        let queue_name = route.key.as_ref().filter(|_| cx.topology[exchange].kind == ExchangeKind::Default);
        let dead_end = DeadEnd { exchange, extent: leak.extent, queue_name, refused_by: leak.refused_by };
        by_dead_end.entry(dead_end).or_default().push(Leaking { queue: id, has_own_key: route.key.is_some(), leak });
    }
    for (DeadEnd { exchange, extent, .. }, leaking) in by_dead_end {
        let cause = Cause::of(cx, exchange, &leaking[0].leak);
        if extent != Extent::SomeSupposed && !matches!(cause, Cause::Refused(_)) {
            found.memo.explained_exchanges.insert(exchange);
            if let Cause::WildcardIsText(binding) = cause {
                found.memo.explained_bindings.insert(binding);
            }
        }
        found.report(&Unroutable { exchange, extent, cause, leaking });
    }
}

/// The queues whose dead letters meet the same dead end make one finding.
#[derive(PartialEq, Eq, Hash)]
struct DeadEnd<'a> {
    exchange: ExchangeId,
    extent: Extent,
    /// The default exchange cannot be at fault, so there each dead-letter key is a dead end of its own.
    queue_name: Option<&'a Name>,
    refused_by: Option<QueueId>,
}

struct Leaking {
    queue: QueueId,
    /// The queue sets a dead-letter routing key.
    has_own_key: bool,
    leak: Leak,
}

/// Why dead letters come to rest in no queue. A binding is the one that comes nearest to matching.
#[derive(Clone, Copy, PartialEq)]
enum Cause {
    /// They are routed, but to a queue that refuses everything.
    Refused(QueueId),
    NoSuchQueue,
    NoBindings,
    HeadersUnbound(BindingId),
    KeyUnbound(BindingId),
    /// The binding would match if the exchange were a topic exchange.
    WildcardIsText(BindingId),
    LeadsNowhere,
}

impl Cause {
    fn of(cx: &Context<'_>, exchange: ExchangeId, leak: &Leak) -> Self {
        if let Some(queue) = leak.refused_by {
            return Self::Refused(queue);
        }
        let key = &leak.key;
        let kind = cx.topology[exchange].kind;
        if kind == ExchangeKind::Default {
            return Self::NoSuchQueue;
        }
        let Some(nearest) = cx.flow.router.nearest_binding(exchange, key, &Default::default()) else {
            return Self::NoBindings;
        };
        match kind {
            ExchangeKind::Headers => Self::HeadersUnbound(nearest),
            ExchangeKind::Direct if Pattern::topic(cx.topology[nearest].key.clone()).matches(key) => {
                Self::WildcardIsText(nearest)
            }
            ExchangeKind::Direct | ExchangeKind::Topic => Self::KeyUnbound(nearest),
            _ => Self::LeadsNowhere,
        }
    }
}

struct Unroutable {
    /// The last exchange that the dead letters enter.
    exchange: ExchangeId,
    extent: Extent,
    cause: Cause,
    leaking: Vec<Leaking>,
}

impl Unroutable {
    fn keys_in_prose(&self) -> String {
        match &distinct(self.leaking.iter().map(|leaking| &leaking.leak.key))[..] {
            [key] => text::key(key),
            keys => format!("keys {}", text::list(keys)),
        }
    }

    fn cause_in_prose(&self, cx: &Context<'_>) -> String {
        let first = &self.leaking[0];
        let exchange = cx.topology[self.exchange].subject();
        match self.cause {
            Cause::Refused(queue) => format!(
                "{} refuses every message, since its length limit is 0 and its overflow is `reject-publish`",
                cx.topology[queue].subject()
            ),
            Cause::NoSuchQueue => {
                format!("the default exchange routes by queue name, and no queue is named `{}`", first.leak.key)
            }
            Cause::NoBindings => format!("{exchange} has no bindings"),
            Cause::HeadersUnbound(nearest) => {
                let condition = cx.flow.router.condition(nearest);
                format!("{exchange} has no binding for their headers; the nearest asks for {condition}")
            }
            Cause::KeyUnbound(_) | Cause::WildcardIsText(_) => {
                let origin = if first.has_own_key { "" } else { ", which a dead letter keeps from its publish" };
                format!("{exchange} has no binding for {}{origin}", self.keys_in_prose())
            }
            Cause::LeadsNowhere => format!("{exchange} leads to no queue"),
        }
    }
}

impl Violation for Unroutable {
    fn severity(&self) -> Severity {
        match self.extent {
            Extent::Everything => Severity::Error,
            Extent::SomeShown => Severity::Warning,
            Extent::SomeSupposed => Severity::Note,
        }
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about_nodes(self.leaking.iter().map(|leaking| Node::Queue(leaking.queue)));
        if let Cause::Refused(queue) = self.cause {
            blame.about_nodes([Node::Queue(queue)]);
        }
        if cx.topology[self.exchange].kind != ExchangeKind::Default {
            blame.about_nodes([Node::Exchange(self.exchange)]);
        }
        let first = &self.leaking[0];
        let is_key_at_fault = first.has_own_key && self.cause != Cause::NoBindings;
        let setting = if is_key_at_fault { keys::DEAD_LETTER_KEY } else { keys::DEAD_LETTER_EXCHANGE };
        blame.at_setting(Node::Queue(first.queue), setting);
        blame.about(cx.involved(self.leaking.iter().map(|leaking| &leaking.leak.exit)));
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let which = match self.extent {
            Extent::Everything => "dead letters",
            Extent::SomeShown => "some dead letters",
            Extent::SomeSupposed => "depending on what is published, some dead letters",
        };
        let mut queues = self.leaking.iter().map(|leaking| &cx.topology[leaking.queue]);
        let names = text::list(queues.clone().map(|queue| queue.name()));
        let fate = if queues.all(|queue| queue.behaviour.at_least_once) { "stick in their queue" } else { "are lost" };
        format!("{which} from {names} {fate}: {}", self.cause_in_prose(cx))
    }

    fn items(&self, _: &Context<'_>) -> Vec<String> {
        text::beyond_a_list("key", distinct(self.leaking.iter().map(|leaking| &leaking.leak.key)))
    }

    /// It is clear where they belong only if the exchange leads to one queue.
    fn fix(&self, cx: &Context<'_>) -> Option<Fix> {
        let topology = cx.topology;
        let exchange = &topology[self.exchange];
        let (Cause::KeyUnbound(nearest) | Cause::WildcardIsText(nearest)) = self.cause else { return None };
        let queue = topology[cx.resting_place(topology[nearest].destination)?].name();
        let has_one_way = exchange.bindings.iter().all(|&id| topology[id].destination == topology[nearest].destination);
        let is_entered_directly = self.leaking.iter().all(|leaking| leaking.leak.through.len() == 1);
        if !has_one_way
            || !is_entered_directly
            || exchange.presence != Presence::Declared
            || self.extent == Extent::SomeSupposed
        {
            return None;
        }
        if self.leaking.iter().all(|leaking| leaking.has_own_key) {
            let keys = distinct(self.leaking.iter().map(|leaking| &leaking.leak.key));
            return Fix::of(keys.into_iter().map(|key| Edit::bind(exchange.subject(), queue, key)));
        }
        Fix::of([match exchange.kind {
            ExchangeKind::Topic => Edit::bind(exchange.subject(), queue, "#"),
            _ => Edit::SetType { object: exchange.subject(), kind: "fanout".into() },
        }])
    }

    fn help_with_fix(&self, cx: &Context<'_>, fix: &Fix) -> String {
        match self.cause {
            Cause::WildcardIsText(id) => {
                format!("On a direct exchange, `{}` is plain text. {fix}", cx.topology[id].key)
            }
            Cause::KeyUnbound(id) => {
                format!("{fix} Or dead-letter with {}, which is bound.", text::key(&cx.topology[id].key))
            }
            _ => fix.to_string(),
        }
    }

    fn help(&self, cx: &Context<'_>) -> String {
        let topology = cx.topology;
        let first = &self.leaking[0];
        let exchange = topology[self.exchange].name();
        match self.cause {
            Cause::NoSuchQueue => {
                let hint = text::did_you_mean(&first.leak.key, topology.queue_names(topology[self.exchange].vhost));
                if first.has_own_key {
                    format!("{hint}Correct the dead-letter routing key, or declare that queue.")
                } else {
                    format!("{hint}Set a dead-letter routing key that names a queue.")
                }
            }
            Cause::Refused(queue) => format!("Raise or remove the length limit of `{}`.", topology[queue].name()),
            Cause::NoBindings | Cause::LeadsNowhere => format!("Bind a queue to `{exchange}`."),
            Cause::HeadersUnbound(_) => {
                format!("Give `{exchange}` an alternate exchange, or a binding with no headers.")
            }
            Cause::WildcardIsText(nearest) => format!(
                "`{exchange}` is a direct exchange, where `{}` is plain text. Make it a topic or fanout exchange.",
                topology[nearest].key
            ),
            Cause::KeyUnbound(nearest) => format!(
                "The nearest binding is {}, to {}. Dead-letter with a key that is bound, or bind {}.",
                text::key(&topology[nearest].key),
                topology.subject(topology[nearest].destination),
                self.keys_in_prose()
            ),
        }
    }

    fn witness(&self, _: &Context<'_>) -> Option<Publish> {
        Some(self.leaking[0].leak.witness.clone())
    }
}
